// Replicas as the controller moves them: throttles, reassignments, stale commands and the merged mailbox.
#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/messages/control.hpp"
#include "tests/actors/broker/operated_cluster.hpp"

namespace understudy {
namespace {

using Effect = FaultRule::Effect;

// Broker 1 holds 400 kB of `orders`, in four partitions. The parameter is the side that is throttled.
class Throttles : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int partitions = 4;

  Throttles() {
    cluster.create_topic("orders", {{1}, {1}, {1}, {1}}, {{"min.insync.replicas", "1"}});
    for (int count = 0; count < 10 * partitions; ++count) cluster.produce(1, "orders", batch(), -1, count % partitions);
  }

  static Batch batch() { return batch_of({std::string(10'000, 'x')}); }

  void set_rate(std::optional<std::string> rate) {
    cluster.set(ResourceType::broker, "", GetParam() + ".replication.throttled.rate", std::move(rate));
  }

  void set_replicas(const std::string& topic, std::optional<std::string> replicas) {
    cluster.set(ResourceType::topic, topic, GetParam() + ".replication.throttled.replicas", std::move(replicas));
  }

  void start_move() {
    for (int index = 0; index < partitions; ++index) cluster.reassign("orders", index, {1, 2});
  }

  Duration time_to_finish() {
    const auto start = cluster.runtime().elapsed();
    cluster.await([this] {
      return std::ranges::none_of(cluster.status().partitions,
                                  [](const auto& partition) { return partition.state.is_being_reassigned(); });
    });
    return cluster.runtime().elapsed() - start;
  }

  OperatedCluster cluster;
};

TEST_P(Throttles, OneRateCoversAllOfABrokersPartitions) {
  set_rate("40000");
  set_replicas("orders", "*");
  start_move();
  cluster.pass(5s);
  for (int index = 0; index < partitions; ++index) EXPECT_NEAR(cluster.log_end(2, "orders", index), 5, 1);
  EXPECT_NEAR(time_to_finish() / 1ms, 5000, 600);
  EXPECT_EQ(cluster.log_end(2, "orders"), 10);
}

TEST_P(Throttles, OnlyTheListedReplicasAreHeldBack) {
  set_rate("0");
  set_replicas("orders", GetParam() == "leader" ? "0:1,1:2" : "0:2,1:1");
  start_move();
  cluster.pass(10s);
  EXPECT_EQ(cluster.log_end(2, "orders", 0), 0);
  EXPECT_EQ(cluster.log_end(2, "orders", 1), 10);
  set_replicas("orders", std::nullopt);
  EXPECT_LT(time_to_finish(), 500ms);
}

TEST_P(Throttles, AChangedOrRemovedRateTakesEffectAtOnce) {
  set_rate("10");
  set_replicas("orders", "*");
  start_move();
  cluster.pass(10s);
  EXPECT_EQ(cluster.log_end(2, "orders", partitions - 1), 0);
  set_rate("100000");
  cluster.pass(2s);
  EXPECT_NEAR(cluster.log_end(2, "orders", partitions - 1), 5, 1);
  set_rate(std::nullopt);
  EXPECT_LT(time_to_finish(), 500ms);
}

TEST_P(Throttles, ReplicasInSyncAreSpared) {
  cluster.create_topic("busy");
  set_rate("0");
  set_replicas("busy", "*");
  const auto start = cluster.runtime().elapsed();
  for (int count = 0; count < 10; ++count) EXPECT_EQ(cluster.produce(1, "busy", batch()).error_code, ErrorCode::none);
  EXPECT_LT(cluster.runtime().elapsed() - start, 1s);
  EXPECT_EQ(cluster.state("busy").isr.size(), 3U);
}

TEST_P(Throttles, AThrottledCopyOutlivesLinkResetsAndARestart) {
  set_rate("100000");
  set_replicas("orders", "*");
  start_move();
  for (int count = 0; count < 10; ++count) {
    cluster.pass(101ms);
    cluster.runtime().reset_link(NodeId{1}, NodeId{2});
  }
  cluster.inject(FaultKind::power_cut, "broker:2");
  cluster.heal();
  EXPECT_LT(time_to_finish(), 1s);
  EXPECT_EQ(cluster.read(2, "orders").size(), 10U);
}

INSTANTIATE_TEST_SUITE_P(Sides, Throttles, testing::Values("leader", "follower"));

class MovingReplicas : public testing::TestWithParam<int> {
 protected:
  MovingReplicas() {
    cluster.create_topic("orders");
    cluster.produce(1, "orders", batch_of({"a", "b"}));
  }

  void await_replicas(const std::vector<int>& brokers) {
    cluster.await([&] { return cluster.state("orders").replicas == OperatedCluster::ids(brokers); });
    cluster.wait();
    cluster.pass(100ms);
  }

  OperatedCluster cluster{4, {{"offsets.topic.num.partitions", "1"}}, static_cast<std::uint64_t>(GetParam())};
};

TEST_P(MovingReplicas, ANewReplicaCopiesTheLogAndTheOldOneIsDeleted) {
  cluster.reassign("orders", 0, {2, 3, 4});
  await_replicas({2, 3, 4});
  EXPECT_EQ(cluster.read(4, "orders"), (Values{"a", "b"}));
  EXPECT_EQ(cluster.log_end(1, "orders"), -1);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"c"})).error_code, ErrorCode::not_leader_or_follower);
}

TEST_P(MovingReplicas, AReplicaGivenBackWhileItsLogIsBeingDeletedStartsFromNothing) {
  const auto slow = cluster.impose(Effect::disk_slow, 3, [](FaultRule& rule) { rule.delay = 300ms; });
  cluster.reassign("orders", 0, {1, 2});
  cluster.reassign("orders", 0, {1, 2, 3});
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"c"})).base_offset, 2);
  await_replicas({1, 2, 3});
  cluster.runtime().lift(slow, false);
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  cluster.pass(1s);
  EXPECT_EQ(cluster.read(3, "orders"), (Values{"a", "b", "c"}));
}

TEST_P(MovingReplicas, ACoordinatorFollowsItsPartitionWithItsOffsets) {
  const kafka::FindCoordinatorRequest find{.key = "billing"};
  cluster.await([&] { return cluster.call(1, find, 3).error_code == ErrorCode::none; });
  cluster.wait();
  const int old = raw(cluster.call(1, find, 3).node_id);
  const auto commit = [this](int broker, Offset offset) {
    const kafka::OffsetCommitRequest request{.group_id = "billing",
                                             .topics = {{.name = "orders", .partitions = {{0, offset}}}}};
    return cluster.call(broker, request, 7).topics.at(0).partitions.at(0).error_code;
  };
  EXPECT_EQ(commit(old, 2), ErrorCode::none);
  std::vector<int> others{1, 2, 3, 4};
  std::erase(others, old);
  cluster.reassign("__consumer_offsets", 0, others);
  cluster.await([&] { return cluster.log_end(old, "__consumer_offsets") == -1; });
  EXPECT_EQ(commit(old, 1), ErrorCode::not_coordinator);
  const kafka::OffsetFetchRequest fetch{.group_id = "billing", .topics = std::nullopt};
  const auto fetched = cluster.call(raw(cluster.call(1, find, 3).node_id), fetch, 7);
  EXPECT_EQ(fetched.topics.at(0).partitions.at(0).offset, 2);
}

TEST_P(MovingReplicas, ALateStopReplicaSparesAReplicaThatWasGivenBack) {
  const auto before = cluster.status();
  const auto state = before.partitions.at(0).state;
  cluster.reassign("orders", 0, {1, 3, 2});
  await_replicas({1, 3, 2});
  const ControllerStamp stamp{before.controller, before.controller_epoch, before.broker(NodeId{3})->view->epoch};
  const StopReplica late{stamp, {state.id}, {{state.id, state.leader_epoch}}};
  const Address broker{NodeId{3}, Role::broker};
  cluster.run([&](Script& script) -> Task<> {
    const auto stopped = co_await script.ask<ReplicasStopped>(broker, late, 1s);
    EXPECT_TRUE(stopped.value().partitions.empty());
  });
  EXPECT_EQ(cluster.log_end(3, "orders"), 2);
}

TEST_P(MovingReplicas, ALeaderThatIsRemovedAnswersItsWaitingProducersAndConsumers) {
  const auto held = cluster.impose(Effect::hold, 1, [](FaultRule& rule) { rule.message = "FollowerFetchReply"; });
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("orders", batch_of({"c"})), 12);
  auto consumer = cluster.connect(1);
  auto fetch = SimulatedCluster::fetch_request("orders", 2);
  fetch.max_wait_ms = 30'000;
  consumer.send(fetch, 12);
  cluster.pass(100ms);
  const auto start = cluster.runtime().elapsed();
  cluster.reassign("orders", 0, {2, 3});
  EXPECT_EQ(producer.receive<kafka::ProduceResponse>(12).topics.at(0).partitions.at(0).error_code,
            ErrorCode::not_leader_or_follower);
  EXPECT_EQ(consumer.receive<kafka::FetchResponse>(12).topics.at(0).partitions.at(0).error_code,
            ErrorCode::not_leader_or_follower);
  EXPECT_LT(cluster.runtime().elapsed() - start, 1s);
  EXPECT_GT(held->fired, 0);
}

TEST_P(MovingReplicas, CommandsFromAnEarlierControllerOrRegistrationAreRefused) {
  const auto now = cluster.status();
  const auto epoch = now.broker(NodeId{3})->view->epoch;
  const Address broker{NodeId{3}, Role::broker};
  const std::vector<ControllerStamp> stale{{now.controller, ControllerEpoch{raw(now.controller_epoch) - 1}, epoch},
                                           {now.controller, now.controller_epoch, BrokerEpoch{raw(epoch) - 1}}};
  // Obeyed, each of these would hide or delete the partition.
  for (const auto& stamp : stale) {
    cluster.runtime().post(broker, LeaderAndIsr{stamp, true});
    cluster.runtime().post(broker, UpdateMetadata{stamp, true});
    cluster.runtime().post(broker, StopReplica{stamp, {now.partitions.at(0).state.id}});
  }
  cluster.pass(1s);
  EXPECT_EQ(cluster.read(3, "orders"), (Values{"a", "b"}));
  cluster.runtime().post(broker, LeaderAndIsr{{now.controller, now.controller_epoch, epoch}, true});
  cluster.pass(1s);
  EXPECT_EQ(cluster.log_end(3, "orders"), -1);
}

TEST_P(MovingReplicas, ABrokerThatIsShuttingDownFetchesButNeverRejoins) {
  // It cannot hand this one over, so it goes on trying.
  cluster.create_topic("stuck", {{3, 4}});
  cluster.inject(FaultKind::kill, "broker:4");
  cluster.await([this] { return cluster.state("stuck").isr.size() == 1; });
  const Address broker{NodeId{3}, Role::broker};
  cluster.run([&](Script& script) -> Task<> { co_await script.ask_any(broker, ShutDownBroker{}, 100ms); });
  const auto left = cluster.state("orders");
  EXPECT_EQ(left.isr, OperatedCluster::ids({1, 2}));
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"c"})).base_offset, 2);
  cluster.pass(100ms);
  EXPECT_EQ(cluster.log_end(3, "orders"), 3);
  EXPECT_EQ(cluster.state("orders").partition_epoch, left.partition_epoch);
}

TEST_P(MovingReplicas, ATruncationThatDropsRecordsIsAnEvent) {
  cluster.inject(FaultKind::isolate, "broker:1");
  cluster.produce(1, "orders", batch_of({"lost", "too"}), 1);
  cluster.wait({Condition::Kind::leader, {"orders", 0}, NodeId{1}});
  EXPECT_FALSE(cluster.has_event("Dropped offsets"));
  cluster.heal();
  EXPECT_TRUE(cluster.has_event("orders-0: Dropped offsets 2 to 3 to match the leader, broker 2"));
}

INSTANTIATE_TEST_SUITE_P(Seeds, MovingReplicas, testing::Range(1, 4));

// Broker 1 has a write waiting for its slow disk when it is told to give up the lead.
ErrorCode answer_to_backlog(const std::string& separate) {
  OperatedCluster cluster(3, {{"control.plane.separate", separate}});
  cluster.create_topic("orders");
  cluster.reassign("orders", 0, {2, 1, 3});
  cluster.pass(1s);
  cluster.impose(Effect::disk_slow, 1, [](FaultRule& rule) { rule.delay = 500ms; });
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("orders", batch_of({"a"}), 1), 12);
  cluster.pass(20ms);
  cluster.call(2, kafka::ElectLeadersRequest{.topics = {{{"orders", {0}}}}});
  const auto error = producer.receive<kafka::ProduceResponse>(12).topics.at(0).partitions.at(0).error_code;
  cluster.wait();
  EXPECT_EQ(cluster.state("orders").leader, NodeId{2});
  return error;
}

TEST(ControlPlane, WhenSeparateALeaderStepsDownAheadOfItsBacklog) {
  EXPECT_EQ(answer_to_backlog("true"), ErrorCode::not_leader_or_follower);
}

TEST(ControlPlane, WhenMergedALeaderServesItsBacklogFirst) { EXPECT_EQ(answer_to_backlog("false"), ErrorCode::none); }

TEST(ControlPlane, WhenMergedACommandWaitsForASlowedRequestButNotForALongPoll) {
  OperatedCluster cluster(3, {{"control.plane.separate", "false"}});
  cluster.create_topic("orders");
  auto consumer = cluster.connect(1);
  auto fetch = SimulatedCluster::fetch_request("orders", 0);
  fetch.max_wait_ms = 50'000;
  consumer.send(fetch, 12);
  const Fault delay{.kind = FaultKind::delay, .target = parse_target("broker:1"), .api = "Produce", .by = 3s};
  cluster.create_topic("other");
  cluster.run([&](Script& script) -> Task<> { co_await inject_fault(script, delay); });
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("other", batch_of({"a"})), 12);
  cluster.pass(100ms);
  cluster.reassign("orders", 0, {2, 3});
  cluster.pass(2s);
  EXPECT_EQ(cluster.log_end(1, "orders"), 0);
  cluster.pass(1500ms);
  EXPECT_EQ(cluster.log_end(1, "orders"), -1);
}

}  // namespace
}  // namespace understudy
