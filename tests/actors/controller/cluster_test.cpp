#include "actors/zookeeper/ops.hpp"
#include "protocol/kafka/leadership.hpp"
#include "tests/actors/controller/test_cluster.hpp"

namespace understudy {
namespace {

using kafka::CreateTopicsRequest;
using kafka::DeleteTopicsRequest;

constexpr Duration session = 1s;
constexpr NodeId one{1};
constexpr NodeId two{2};
constexpr NodeId three{3};

// The brokers that are not the controller.
std::vector<NodeId> others(const TestCluster& cluster) {
  auto brokers = ids({1, 2, 3});
  std::erase(brokers, cluster.controller());
  return brokers;
}

Tag propose(TestCluster& cluster, NodeId controller, const PartitionState& state, const std::vector<NodeId>& isr) {
  IsrProposal proposal{state.id, state.leader_epoch, state.partition_epoch};
  for (const auto member : isr) proposal.isr.push_back({member, cluster.brokers[member].epoch});
  return cluster.send({controller, Role::controller}, AlterPartition{cluster.brokers[state.leader].epoch, {proposal}},
                      state.leader);
}

TEST(Controller, AClusterStartsWithOneElectionAndNoTimerOnItsPath) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    TestCluster cluster(seed);
    EXPECT_LT(cluster.runtime->elapsed(), session / 4);
    cluster.pass(10 * session);
    ASSERT_EQ(cluster.controllers.size(), 1);
    EXPECT_EQ(cluster.zookeeper(one, zk::get_data("/controller_epoch")).data, "1");
    EXPECT_EQ(cluster.brokers[one].epoch, BrokerEpoch{cluster.zookeeper(two, zk::exists("/brokers/ids/1")).stat.czxid});
    EXPECT_EQ(cluster.brokers[one].disk.cluster_id, cluster.brokers[three].disk.cluster_id);
  }
}

TEST(Controller, ASuccessorReloadsTheMetadataAndMovesTheDeadControllersLeadership) {
  TestCluster cluster;
  const auto old = cluster.controller();
  const auto next = others(cluster)[0];
  const auto id = cluster.create_on("t", {old, next});
  cluster.serve(CreateTopicsRequest{{{.name = "configured", .configs = {{"retention.ms", "5"}}}}});
  const auto allocate = [&] {
    return cluster.await<ProducerIdBlock>(
        cluster.send({cluster.controller(), Role::controller}, AllocateProducerIds{}));
  };
  EXPECT_EQ(allocate().value().first, 0);
  cluster.stop(old);
  const auto view = cluster.settle();
  EXPECT_EQ(view.epoch, ControllerEpoch{2});
  EXPECT_EQ(cluster.newest[id].isr, std::vector{next});
  EXPECT_EQ(std::ranges::find(view.topics, "configured", &TopicInfo::name)->overrides.at("retention.ms"), "5");
  EXPECT_EQ(allocate().value().first, 1000);
}

TEST(Controller, RestartingTheWholeClusterKeepsLeadersAndIsrsAndWaitsForNoSession) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    TestCluster cluster(seed, false);
    const auto id = cluster.create_on("t", {two, three, one});
    const auto began = cluster.runtime->elapsed();
    cluster.restart_all();
    cluster.settle();
    EXPECT_LT(cluster.runtime->elapsed() - began, session / 2);
    EXPECT_EQ(summary(cluster.newest[id]), "leader 2, epoch 1, isr 2,3,1");
  }
}

TEST(Controller, TheFirstElectionWaitsOneSessionForABrokerThatDoesNotCome) {
  TestCluster cluster;
  cluster.isolate(three, true);
  cluster.restart_all();
  cluster.pass(session / 2);
  EXPECT_EQ(cluster.controllers.size(), 1);
  cluster.pass(session);
  EXPECT_EQ(cluster.controllers.size(), 2);
}

TEST(Controller, RestartingZooKeeperAloneChangesNothing) {
  TestCluster cluster;
  const auto id = cluster.create_on("t", {one, two, three});
  const auto epoch = cluster.brokers[two].epoch;
  cluster.stop(zookeeper_node, Death::power_cut);
  cluster.pass(5 * session);
  cluster.start({zookeeper_node});
  cluster.pass(5 * session);
  EXPECT_EQ(cluster.settle().epoch, ControllerEpoch{1});
  EXPECT_EQ(cluster.brokers[two].epoch, epoch);
  EXPECT_EQ(summary(cluster.newest[id]), "leader 1, epoch 0, isr 1,2,3");
}

TEST(Controller, AZombieIsFencedWhileItsSessionStillLives) {
  TestCluster cluster;
  const auto zombie = cluster.controller();
  const auto peers = others(cluster);
  const auto id = cluster.create_on("t", peers);
  // The zombie can still write, but hears nothing of the election that replaces it.
  cluster.runtime->cut(zookeeper_node, zombie);
  cluster.runtime->cut(zombie, zookeeper_node);
  cluster.zookeeper(peers[0], zk::remove("/controller"));
  ASSERT_TRUE(cluster.runtime->run_until([&] { return cluster.controller() != zombie; }, session / 2));
  cluster.runtime->mend(zombie, zookeeper_node);
  const auto tag = propose(cluster, zombie, cluster.newest[id], {peers[0]});
  cluster.pass(session / 2);
  EXPECT_EQ(cluster.zookeeper(peers[0], zk::exists("/brokers/topics/t/partitions/0/state")).stat.version, 0);
  EXPECT_FALSE(cluster.replies.contains(tag));

  cluster.runtime->mend(zookeeper_node, zombie);
  EXPECT_EQ(cluster.await<AlterPartitionReply>(tag).value().error, ErrorCode::not_controller);
  cluster.settle();
  const auto retry = propose(cluster, cluster.controller(), cluster.newest[id], {peers[0]});
  EXPECT_EQ(cluster.await<AlterPartitionReply>(retry).value().outcomes.at(0).error, ErrorCode::none);
}

TEST(Controller, AZombieGivesNoAnswerFromItsOldMetadata) {
  TestCluster cluster;
  const auto zombie = cluster.controller();
  const auto peers = others(cluster);
  cluster.runtime->cut(zookeeper_node, zombie);
  cluster.zookeeper(peers[0], zk::remove("/controller"));
  ASSERT_TRUE(cluster.runtime->run_until([&] { return cluster.controller() != zombie; }, session / 2));
  cluster.pass(session / 10);
  const auto id = cluster.create_on("t", peers);
  const auto tag = cluster.send({zombie, Role::controller}, forwarded(DeleteTopicsRequest{{{std::nullopt, id.topic}}}));
  cluster.pass(session / 10);
  cluster.runtime->mend(zookeeper_node, zombie);
  EXPECT_EQ(cluster.await<ForwardedResponse>(tag).value().error, ErrorCode::not_controller);
}

TEST(Controller, AnIsolatedControllerDecidesNothingAndRejoinsAsABroker) {
  TestCluster cluster;
  const auto zombie = cluster.controller();
  const auto next = others(cluster)[0];
  const auto id = cluster.create_on("t", {zombie, next});
  const auto epoch = cluster.brokers[zombie].epoch;
  cluster.isolate(zombie, true);
  const auto tag = propose(cluster, zombie, cluster.newest[id], {zombie});
  cluster.pass(3 * session);
  EXPECT_FALSE(cluster.await<ControllerView>(cluster.send({zombie, Role::controller}, DescribeController{}))->active);
  cluster.isolate(zombie, false);
  EXPECT_EQ(cluster.await<AlterPartitionReply>(tag).value().error, ErrorCode::not_controller);
  EXPECT_EQ(cluster.settle().epoch, ControllerEpoch{2});
  EXPECT_EQ(cluster.newest[id].isr, std::vector{next});
  EXPECT_GT(cluster.brokers[zombie].epoch, epoch);
}

TEST(Controller, ABounceThatTheControllerNeverSawIsStillHandled) {
  TestCluster cluster(1, false);
  const auto peers = others(cluster);
  const auto shared = cluster.create_on("shared", peers);
  const auto alone = cluster.create_on("alone", {peers[0]});
  cluster.runtime->cut(zookeeper_node, cluster.controller());
  cluster.stop(peers[0]);
  cluster.start({peers[0]});
  cluster.pass(session / 2);
  EXPECT_NE(cluster.brokers[peers[0]].epoch, no_broker_epoch);
  EXPECT_TRUE(cluster.brokers[peers[0]].metadata.empty() && cluster.brokers[peers[0]].early.empty());
  cluster.runtime->mend(zookeeper_node, cluster.controller());
  cluster.settle();
  EXPECT_EQ(cluster.newest[shared].isr, std::vector{peers[1]});
  EXPECT_EQ(cluster.newest[alone].leader, peers[0]);
  EXPECT_EQ(cluster.newest[alone].leader_epoch, LeaderEpoch{1});
}

TEST(Controller, LostLogsLeaveTheirIsrsBeforeTheFirstElection) {
  TestCluster cluster;
  const auto wiped = cluster.create_on("wiped", {one, three});
  const auto damaged = cluster.create_on("damaged", {two});
  cluster.stop(zookeeper_node);
  cluster.stop(one);
  cluster.wipe(one);
  cluster.brokers[two].disk.damaged = {damaged};
  cluster.restart_all();
  cluster.settle();
  EXPECT_EQ(summary(cluster.newest[wiped]), "leader 3, epoch 1, isr 3");
  EXPECT_EQ(summary(cluster.newest[damaged]), "leader -1, epoch 1, isr ");
}

TEST(Controller, ABrokerIsRefusedByAnEmptyOrForeignZooKeeper) {
  TestCluster cluster;
  cluster.create_on("t", {one, two});
  cluster.settle();
  cluster.stop(zookeeper_node);
  cluster.runtime->wipe_disk(zookeeper_node);
  cluster.controllers.clear();  // The new cluster counts its epochs afresh.
  cluster.restart_all();
  cluster.pass(3 * session);
  EXPECT_NE(cluster.brokers[one].refusal.find("holds no cluster"), std::string::npos);

  cluster.stop(three);
  cluster.wipe(three);
  cluster.start({three});
  cluster.pass(session);
  cluster.stop(one);
  cluster.start({one});
  cluster.pass(session);
  EXPECT_NE(cluster.brokers[one].refusal.find(cluster.brokers[three].disk.cluster_id), std::string::npos);
  EXPECT_EQ(cluster.brokers[one].logs.size(), 1);
}

TEST(Controller, DeletionSurvivesAFailoverAndRemovesItsZnodes) {
  TestCluster cluster;
  const auto first = cluster.controller();
  const auto peers = others(cluster);
  cluster.create_on("t", {one, two, three});
  cluster.stop(peers[0]);
  cluster.settle();
  EXPECT_EQ(cluster.serve(DeleteTopicsRequest{{{"t"}}}).error_code, ErrorCode::none);
  cluster.stop(first);
  EXPECT_EQ(cluster.settle().topics_being_deleted, 1);
  cluster.start({first, peers[0]});
  cluster.pass(session);
  EXPECT_EQ(cluster.settle().topics_being_deleted, 0);
  for (const auto* path : {"/brokers/topics", "/config/topics", "/admin/delete_topics"}) {
    EXPECT_EQ(cluster.zookeeper(one, zk::exists(path)).stat.child_count, 0) << path;
  }
}

kafka::AlterPartitionReassignmentsRequest reassignment(const std::string& topic, std::int32_t partitions,
                                                       const std::optional<std::vector<NodeId>>& target) {
  kafka::AlterPartitionReassignmentsRequest request{.topics = {{topic}}};
  for (std::int32_t index = 0; index < partitions; ++index) request.topics[0].partitions.push_back({index, target});
  return request;
}

TEST(Controller, ReassignmentsAndOfflineReplicasAreStoredAndReloaded) {
  TestCluster cluster;
  const auto id = cluster.create_on("t", {one, two});
  cluster.serve(reassignment("t", 1, std::vector{three, one}));
  cluster.serve(kafka::CreatePartitionsRequest{{{"t", 2}}});
  const auto tag =
      cluster.send({cluster.controller(), Role::controller}, ReplicasFailed{cluster.brokers[two].epoch, {id}}, two);
  EXPECT_EQ(cluster.await<ReplicasFailedReply>(tag).value().error, ErrorCode::none);
  EXPECT_TRUE(cluster.zookeeper(one, zk::get_data("/brokers/topics/t"))
                  .data.ends_with(R"("adding_replicas":{"0":[3]},"removing_replicas":{"0":[2]}})"));
  cluster.zookeeper(one, zk::remove("/controller"));
  const auto state = cluster.settle().partitions.at(0);
  EXPECT_EQ(state.replicas, ids({3, 1, 2}));
  EXPECT_EQ(state.adding_replicas, ids({3}));
  EXPECT_EQ(state.removing_replicas, ids({2}));
  EXPECT_EQ(cluster.brokers[three].metadata.at(id).offline_replicas, ids({2}));
}

TEST(Controller, TenThousandPartitionsAreHandedOverAndReassignedWithOneWriteOfTheirTopic) {
  TestCluster cluster(2);
  cluster.serve(CreateTopicsRequest{{{"large", 10'000, 3}}});
  const auto tag =
      cluster.send({cluster.controller(), Role::controller}, ControlledShutdown{cluster.brokers[one].epoch}, one);
  EXPECT_TRUE(cluster.await<ControlledShutdownReply>(tag).value().still_led.empty());
  cluster.serve(reassignment("large", 10'000, std::vector{two, three}));
  cluster.settle();
  EXPECT_TRUE(cluster.brokers[one].logs.empty());
  EXPECT_EQ(cluster.zookeeper(two, zk::exists("/brokers/topics/large")).stat.version, 1);
}

// How many of a flood of creations are answered before a control request that was sent right behind them.
std::size_t answered_before_control(const char* separate) {
  TestCluster cluster(1, true, Profile::fast, {{"control.plane.separate", separate}});
  const Address controller{cluster.controller(), Role::controller};
  for (int count = 0; count < 500; ++count) {
    cluster.send(controller, forwarded(CreateTopicsRequest{{{"flood" + std::to_string(count), 1, 1}}}, 2),
                 controller.node);
  }
  cluster.await<ProducerIdBlock>(cluster.send(controller, AllocateProducerIds{}, controller.node)).value();
  const auto answered = cluster.replies.size();
  const auto view = cluster.settle();
  EXPECT_GT(view.data_mailbox.greatest_depth, 400);
  EXPECT_GT(view.data_mailbox.longest_wait_us, 0);
  return answered;
}

TEST(Controller, AControlRequestOvertakesAFloodUnlessTheMailboxesAreMerged) {
  EXPECT_LT(answered_before_control("true"), 70);
  EXPECT_EQ(answered_before_control("false"), 500);
}

TEST(Controller, AWriteThatFailsTakesTheLaterOnesWithItAndTheControllerReloads) {
  TestCluster cluster;
  const auto id = cluster.create_on("t", {cluster.controller(), others(cluster)[0]});
  cluster.zookeeper(one, zk::remove("/latest_producer_id_block"));
  const auto first =
      cluster.send({cluster.controller(), Role::controller}, AllocateProducerIds{}, cluster.controller());
  const auto second = propose(cluster, cluster.controller(), cluster.newest[id], {cluster.controller()});
  EXPECT_EQ(cluster.await<ProducerIdBlock>(first).value().error, ErrorCode::not_controller);
  EXPECT_EQ(cluster.await<AlterPartitionReply>(second).value().error, ErrorCode::not_controller);
  EXPECT_EQ(cluster.settle().partitions.at(0).partition_epoch, PartitionEpoch{0});
  EXPECT_EQ(cluster.zookeeper(one, zk::get_data("/latest_producer_id_block")).data, "");
}

TEST(Controller, ATopicThatWasStoredWithoutACopyKeepsItsIdAndState) {
  TestCluster cluster;
  const auto id = cluster.create_on("t", {one, two});
  const auto before = summary(cluster.newest[id]);
  cluster.zookeeper(one, zk::remove("/understudy/topics/t/0"));
  cluster.zookeeper(one, zk::remove("/understudy/topics/t"));
  for (int failover = 0; failover < 2; ++failover) {
    cluster.zookeeper(one, zk::remove("/controller"));
    cluster.pass(session);
    const auto state = cluster.settle().partitions.at(0);
    EXPECT_EQ(state.id, id);
    EXPECT_EQ(summary(state), before);
    EXPECT_TRUE(cluster.zookeeper(one, zk::exists("/understudy/topics/t/0")).ok());
  }
}

TEST(Controller, UnreadableMetadataIsNamed) {
  TestCluster cluster;
  cluster.create_on("t", {one});
  cluster.zookeeper(one, zk::set_data("/understudy/topics/t", "{"));
  cluster.zookeeper(one, zk::remove("/controller"));
  cluster.pass(session);
  EXPECT_NE(cluster.failures.at(0).find("/understudy/topics/t cannot be read"), std::string::npos);
}

TEST(Controller, AFloodOfClientRequestsIsBoundedAndDoesNotHoldUpAFailover) {
  TestCluster cluster;
  const auto peers = others(cluster);
  const auto id = cluster.create_on("t", peers);
  constexpr std::size_t flood = 1500;
  for (std::size_t count = 0; count < flood; ++count) {
    cluster.send({cluster.controller(), Role::controller},
                 forwarded(CreateTopicsRequest{{{"flood" + std::to_string(count), 1, 1}}}, 2), cluster.controller());
  }
  cluster.stop(peers[0]);
  ASSERT_TRUE(cluster.runtime->run_until([&] { return cluster.newest[id].leader == peers[1]; }, session));
  EXPECT_LT(cluster.newest.size(), 400);
  ASSERT_TRUE(cluster.runtime->run_until([&] { return cluster.replies.size() == flood; }, 10s));
  EXPECT_TRUE(std::ranges::any_of(cluster.replies, [](const auto& reply) {
    return reply.second.template get_if<ForwardedResponse>()->error == ErrorCode::throttling_quota_exceeded;
  }));
}

TEST(Controller, TenThousandPartitionsAreCreatedFailedOverAndDeleted) {
  TestCluster cluster(2);
  EXPECT_EQ(cluster.serve(CreateTopicsRequest{{{"large", 10'000, 3}}}).error_code, ErrorCode::none);
  cluster.stop(cluster.controller());
  cluster.pass(session);
  const auto view = cluster.settle();
  EXPECT_EQ(std::ranges::count(view.partitions, 2, [](const auto& state) { return state.isr.size(); }), 10'000);
  cluster.serve(DeleteTopicsRequest{{{"large"}}});
  cluster.create_on("large", {cluster.controller()});
  EXPECT_EQ(cluster.settle().partitions.size(), 1);
}

void send_some_operation(TestCluster& cluster, Random& random, const Address& controller, const std::string& topic) {
  const auto broker = random.pick(ids({1, 2, 3}));
  const auto kind = random.below(6);
  if (kind < 3) {
    auto target = ids({1, 2, 3});
    std::ranges::rotate(target, std::ranges::find(target, broker));
    target.resize(1 + random.below(3));
    cluster.send(controller, forwarded(reassignment(topic, 3, kind == 0 ? std::nullopt : std::optional(target))));
  } else if (kind == 3) {
    cluster.send(controller, forwarded(kafka::ElectLeadersRequest{static_cast<std::int8_t>(random.below(2))}));
  } else if (kind == 4) {
    cluster.send(controller, PreferLeader{topic, 0, broker});
  } else if (cluster.brokers[broker].context != nullptr) {
    cluster.send(controller, ControlledShutdown{cluster.brokers[broker].epoch}, broker);
  }
}

void send_some_request(TestCluster& cluster, Random& random) {
  const auto controller = random.one_in(4) ? random.pick(others(cluster)) : cluster.controller();
  const auto name = "t" + std::to_string(random.below(4));
  if (random.one_in(4)) {
    send_some_operation(cluster, random, {controller, Role::controller}, name);
  } else if (random.one_in(8)) {
    cluster.send({controller, Role::controller}, forwarded(DeleteTopicsRequest{{{name}}}));
  } else if (random.one_in(3)) {
    CreateTopicsRequest::Topic topic{name, 3, static_cast<std::int16_t>(random.between(1, 3))};
    if (random.one_in(3)) topic.configs.push_back({"unclean.leader.election.enable", "true"});
    cluster.send({controller, Role::controller}, forwarded(CreateTopicsRequest{{topic}}, 4));
  } else if (const auto id = random.pick(ids({1, 2, 3})); cluster.brokers[id].context != nullptr) {
    for (const auto& [partition, state] : cluster.brokers[id].metadata) {
      if (state.leader == id) propose(cluster, controller, state, random.one_in(4) ? std::vector{id} : state.replicas);
    }
  }
}

std::uint64_t run_faults(std::uint64_t seed) {
  TestCluster cluster(seed, seed % 3 != 0, seed % 4 < 2 ? Profile::fast : Profile::kafka);
  Random random(seed);
  const std::vector nodes{zookeeper_node, one, two, three};
  std::vector<std::pair<NodeId, NodeId>> cuts;
  const auto mend_all = [&] {
    for (const auto& [from, to] : std::exchange(cuts, {})) cluster.runtime->mend(from, to);
  };
  for (int round = 0; round < 80; ++round) {
    for (auto count = random.below(4); count > 0; --count) send_some_request(cluster, random);
    cluster.pass(random.between(0ms, random.one_in(5) ? 1500ms : 8ms));
    const auto node = random.pick(nodes);
    const auto peer = random.pick(nodes);
    const auto fault = random.below(12);
    if (!cluster.runs(node)) {
      if (node != zookeeper_node && random.one_in(8)) cluster.wipe(node);
      cluster.start({node});
    } else if (fault < 3) {
      cluster.stop(node, random.one_in(2) ? Death::kill : Death::power_cut);
      if (random.one_in(2)) cluster.start({node});
    } else if (fault < 6 && node != peer) {
      cluster.runtime->reset_link(node, peer);
    } else if (fault < 9 && node != peer) {
      cluster.runtime->cut(cuts.emplace_back(node, peer).first, peer);
    } else if (fault == 9 && random.one_in(3)) {
      cluster.restart_all();
    } else {
      mend_all();
    }
  }
  mend_all();
  for (const auto node : nodes) {
    if (!cluster.runs(node)) cluster.start({node});
  }
  cluster.pass(3 * session);
  // A broker that said it would stop must do so before it can lead again.
  for (const auto broker : cluster.settle().stopping_brokers) {
    cluster.stop(broker);
    cluster.start({broker});
    cluster.pass(3 * session);
  }
  const auto view = cluster.settle();
  EXPECT_EQ(view.topics_being_deleted, 0);
  for (const auto& state : view.partitions) EXPECT_TRUE(state.leader != no_node || state.isr.empty());
  EXPECT_EQ(cluster.failures, std::vector<std::string>{});
  return cluster.runtime->trace_hash();
}

TEST(Controller, KeepsItsPromisesThroughKillsCutsResetsAndPowerCuts) {
  for (std::uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_NO_THROW(run_faults(seed));
  }
}

TEST(Controller, ASeedReplays) { EXPECT_EQ(run_faults(7), run_faults(7)); }

}  // namespace
}  // namespace understudy
