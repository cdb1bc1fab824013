// Operations on whole simulated clusters, with real brokers and records, and the controller failing in the middle.
#include "protocol/kafka/leadership.hpp"
#include "tests/actors/controller/core_fixture.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using kafka::AlterPartitionReassignmentsRequest;
using Numbers = std::vector<int>;

constexpr std::uint64_t seeds = 25;

AlterPartitionReassignmentsRequest reassignment(const std::optional<Numbers>& target) {
  AlterPartitionReassignmentsRequest::Partition partition;
  if (target) partition.replicas = ids(*target);
  return {.topics = {{"t", {partition}}}};
}

// Five brokers, and a topic t with one partition and some records.
class Stage {
 public:
  explicit Stage(std::uint64_t seed = 1, const Properties& settings = {}, const Numbers& replicas = {1, 2, 3})
      : cluster(5, settings, seed), random(seed) {
    id = {cluster.create_topic("t", {replicas}), 0};
    for (int count = 0; count < 3; ++count) write();
  }

  PartitionState state() { return cluster.status().partition({"t", 0})->state; }

  void write() {
    const auto value = std::to_string(written.size());
    ASSERT_EQ(cluster.produce(raw(state().leader), "t", batch_of({value})).error_code, ErrorCode::none);
    written.push_back(value);
  }

  void kill(NodeId broker) { cluster.inject(FaultKind::kill, node_name(broker)); }

  // Starts `operation`, kills the controller at some moment of it, and heals.
  void interrupt(const std::function<void(NodeId controller, int other)>& operation) {
    const auto controller = cluster.status().controller;
    operation(controller, controller == NodeId{2} ? 3 : 2);
    cluster.pass(random.between(0ms, random.one_in(3) ? 30ms : 4ms));
    kill(controller);
    cluster.pass(500ms);
    cluster.heal();
  }

  // Lets the answer go unread, as the broker sends the request to each controller until one answers.
  template <class Request>
  void interrupt_request(const Request& request) {
    std::optional<SimulatedCluster::Connection> connection;
    interrupt([&](NodeId /*controller*/, int other) {
      connection.emplace(cluster, cluster.status().broker(NodeId{other})->address);
      connection->send(request);
    });
  }

  template <class Reply, class Request>
  std::optional<Reply> ask(const Address& to, const Request& request) {
    std::optional<Reply> reply;
    cluster.run([&](Script& script) -> Task<> { reply = co_await script.ask<Reply>(to, request, 1min); });
    return reply;
  }

  void send(const Address& to, Message message) {
    cluster.run([&](Script& script) -> Task<> {
      script.context().send(to, std::move(message), 1);
      co_return;
    });
  }

  // The partition has these replicas and no broker holds another, and every replica has every record.
  void expect_on(const Numbers& replicas) {
    cluster.pass(500ms);
    cluster.wait();
    const auto status = cluster.status();
    const auto now = status.partition({"t", 0})->state;
    EXPECT_EQ(now.replicas, ids(replicas));
    EXPECT_FALSE(now.is_being_reassigned());
    for (const auto& broker : status.brokers) {
      const auto* replica = broker.replica(id);
      ASSERT_EQ(replica != nullptr, has_broker(now.replicas, broker.id)) << node_name(broker.id);
      if (replica != nullptr) EXPECT_EQ(replica->log_end, std::ssize(written));
    }
    EXPECT_EQ(values_of(cluster.fetch(raw(now.leader), "t", 0).records), written);
  }

  // Leaves broker 1 in the ISR, but not the leader.
  void displace_preferred() {
    kill(NodeId{1});
    cluster.pass(200ms);
    cluster.heal();
    ASSERT_NE(state().leader, NodeId{1});
  }

  SimulatedCluster cluster;
  Random random;
  PartitionId id;
  std::vector<std::string> written;
};

void for_each_seed(const std::function<void(Stage&)>& test) {
  for (std::uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Stage stage(seed, {{"auto.leader.rebalance.enable", "false"}});
    test(stage);
  }
}

TEST(InterruptedByFailover, AReassignmentFinishes) {
  for_each_seed([](Stage& stage) {
    stage.interrupt_request(reassignment(Numbers{4, 5, 3}));
    stage.expect_on({4, 5, 3});
  });
}

TEST(InterruptedByFailover, ACancelLeavesNoCopyBehind) {
  for_each_seed([](Stage& stage) {
    const auto controller = raw(stage.cluster.status().controller);
    // The move waits for a broker that is down, while the other new replica catches up.
    const int absent = controller == 5 ? 4 : 5;
    const int present = controller == 5 ? 5 : 4;
    stage.kill(NodeId{absent});
    stage.cluster.call(1, reassignment(Numbers{1, present, absent}));
    stage.cluster.pass(200ms);
    ASSERT_TRUE(has_broker(stage.state().isr, NodeId{present}));
    stage.interrupt_request(reassignment(std::nullopt));
    stage.expect_on({1, 2, 3});
  });
}

TEST(InterruptedByFailover, APreferredElectionIsHeldOrRefused) {
  for_each_seed([](Stage& stage) {
    stage.displace_preferred();
    const bool survives = stage.cluster.status().controller != NodeId{1};
    stage.interrupt_request(kafka::ElectLeadersRequest{});
    EXPECT_EQ(stage.state().leader == NodeId{1}, survives);
    stage.expect_on({1, 2, 3});
  });
}

TEST(InterruptedByFailover, PreferCanBeAskedAgain) {
  for_each_seed([](Stage& stage) {
    const PreferLeader request{"t", 0, NodeId{3}};
    stage.interrupt([&](NodeId controller, int /*other*/) { stage.send({controller, Role::controller}, request); });
    const Address controller{stage.cluster.status().controller, Role::controller};
    EXPECT_EQ(stage.ask<OperationOutcome>(controller, request).value().error, ErrorCode::none);
    stage.expect_on({3, 1, 2});
    EXPECT_EQ(stage.state().leader, NodeId{3});
  });
}

TEST(InterruptedByFailover, AControlledShutdownStillHandsOver) {
  for_each_seed([](Stage& stage) {
    const auto controller = stage.cluster.status().controller;
    const NodeId stopping{controller == NodeId{1} ? 2 : 1};
    stage.send({stopping, Role::broker}, ShutDownBroker{});
    stage.cluster.pass(stage.random.between(0ms, 3ms));
    stage.kill(controller);
    EXPECT_EQ(stage.ask<BrokerShutDown>({stopping, Role::broker}, ShutDownBroker{}).value().obstacle, "");
    stage.kill(stopping);
    stage.cluster.pass(200ms);
    stage.cluster.heal();
    stage.expect_on({1, 2, 3});
  });
}

TEST(Shutdown, TheControllerItselfHandsOverAndGivesUpItsSeatBeforeItIsStopped) {
  Stage stage;
  const auto controller = stage.cluster.status().controller;
  const int heir = (raw(controller) % 5) + 1;
  stage.cluster.create_topic("own", {{raw(controller), heir}});
  EXPECT_EQ(stage.ask<BrokerShutDown>({controller, Role::broker}, ShutDownBroker{}).value().obstacle, "");
  stage.cluster.pass(100ms);
  const auto status = stage.cluster.status();
  EXPECT_NE(status.controller, controller);
  EXPECT_EQ(status.live_brokers.size(), 4);
  EXPECT_EQ(summary(status.partition({"own", 0})->state), fmt::format("leader {0}, epoch 1, isr {0}", heir));
}

TEST(Shutdown, GivesUpAfterItsAttemptsIfNoReplicaCanTakeOver) {
  Stage stage(1, {{"controlled.shutdown.max.retries", "4"}, {"controlled.shutdown.retry.backoff.ms", "1000"}}, {1, 2});
  stage.kill(NodeId{2});
  stage.cluster.pass(200ms);
  const auto began = stage.cluster.runtime().elapsed();
  EXPECT_EQ(stage.ask<BrokerShutDown>({NodeId{1}, Role::broker}, ShutDownBroker{}).value().obstacle,
            "it leads 1 partition(s) with no other replica in sync");
  EXPECT_EQ((stage.cluster.runtime().elapsed() - began) / 1s, 3);
}

TEST(Shutdown, EndsWithoutZooKeeper) {
  Stage stage;
  stage.cluster.inject(FaultKind::kill, "zookeeper");
  EXPECT_EQ(stage.ask<BrokerShutDown>({NodeId{1}, Role::broker}, ShutDownBroker{}).value().obstacle,
            "no controller answered");
}

TEST(AutomaticRebalance, GivesLeadershipBackAtTheNextCheckUnlessItIsOff) {
  for (const bool enabled : {true, false}) {
    Stage stage(1, {{"auto.leader.rebalance.enable", enabled ? "true" : "false"},
                    {"leader.imbalance.check.interval.seconds", "20"}});
    // A failover would start the checks afresh.
    if (stage.cluster.status().controller == NodeId{1}) {
      stage.displace_preferred();
      stage.cluster.call(2, kafka::ElectLeadersRequest{});
    }
    stage.cluster.pass(6s);
    stage.displace_preferred();
    stage.cluster.pass(10s);
    EXPECT_NE(stage.state().leader, NodeId{1});
    stage.cluster.pass(10s);
    EXPECT_EQ(stage.state().leader == NodeId{1}, enabled);

    stage.cluster.pass(1min);
    const Address controller{stage.cluster.status().controller, Role::controller};
    const auto decisions = [&] {
      return stage.ask<ControllerView>(controller, DescribeController{})->control_mailbox.taken;
    };
    const auto before = decisions();
    stage.cluster.pass(2min);
    EXPECT_EQ(decisions(), before) << "an idle controller held a check";
  }
}

TEST(Reassignment, AReplicaThatWasRemovedWhileItsBrokerWasDownIsDeletedWhenItReturns) {
  Stage stage;
  stage.kill(NodeId{3});
  stage.cluster.call(1, reassignment(Numbers{1, 2, 4}));
  stage.cluster.pass(500ms);
  stage.write();
  stage.cluster.heal();
  stage.expect_on({1, 2, 4});
}

TEST(Reassignment, AReplicaThatIsRemovedAndAddedBackAtOnceCopiesTheLogAgain) {
  for_each_seed([](Stage& stage) {
    const Address controller{stage.cluster.status().controller, Role::controller};
    for (const auto& target : {Numbers{1, 2}, Numbers{1, 2, 3}})
      stage.send(controller, forwarded(reassignment(target)));
    stage.expect_on({1, 2, 3});
    stage.write();
    stage.cluster.inject(FaultKind::power_cut, "broker:3");
    stage.cluster.heal();
    stage.cluster.call(1, reassignment(Numbers{3}));
    stage.expect_on({3});
  });
}

TEST(Reassignment, ALateStopReplicaDoesNotDeleteAReplicaThatWasGivenBack) {
  Stage stage;
  stage.cluster.call(1, reassignment(Numbers{1, 2}));
  const auto removed_in = stage.state().leader_epoch;
  stage.cluster.call(1, reassignment(Numbers{1, 2, 3}));
  stage.expect_on({1, 2, 3});
  const auto status = stage.cluster.status();
  const ControllerStamp stamp{status.controller, status.controller_epoch, status.broker(NodeId{3})->view->epoch};
  stage.send({NodeId{3}, Role::broker}, StopReplica{stamp, {stage.id}, {{stage.id, removed_in}}});
  stage.expect_on({1, 2, 3});
}

}  // namespace
}  // namespace understudy
