// cut, slow, hold and disconnect, between nodes and with clients; and the request faults' way to the connections.
#include "tests/actors/cluster/fault_fixture.hpp"

namespace understudy {
namespace {

class LinkFaults : public FaultTest {
 protected:
  void SetUp() override { start(); }

  static ErrorCode answer(SimulatedCluster::Connection& connection) {
    return connection.receive<kafka::ProduceResponse>(version).topics.at(0).partitions.at(0).error_code;
  }
};

TEST_F(LinkFaults, ACutFollowerLeavesTheIsrButStaysRegistered) {
  const auto cut = fault("cut leader:orders-0 follower:orders-0");
  EXPECT_EQ(cut.text(), "cut broker:1 broker:2");
  EXPECT_EQ(obstacle(), "fault 1 is in force: cut broker:1 broker:2");
  EXPECT_GT(time_to_write("a"), 1s);
  EXPECT_EQ(partition().isr, (Ids{one, three}));
  EXPECT_EQ(cluster_->status().live_brokers.size(), 3);
  EXPECT_GT(undo(cut), 0);
  cluster_->wait();
}

TEST_F(LinkFaults, AOneWayCutLeavesTheOtherWayOpen) {
  const auto from_zookeeper = fault("cut zookeeper broker:3 --one-way");
  cluster_->pass(5s);
  EXPECT_EQ(cluster_->status().live_brokers.size(), 3);
  undo(from_zookeeper);
  fault("cut broker:3 zookeeper --one-way");
  await_isr(2);
  cluster_->heal();
}

TEST_F(LinkFaults, ALinkIsDownUntilItsLastCutHeals) {
  const auto first = fault("cut broker:3 zookeeper");
  const auto second = fault("isolate broker:3");
  await_isr(2);
  undo(second);
  cluster_->pass(5s);
  EXPECT_EQ(cluster_->status().live_brokers, (Ids{one, two}));
  undo(first);
  cluster_->wait();
}

TEST_F(LinkFaults, SlowLinksAddUpAndHealOneByOne) {
  const auto first = fault("slow broker:1 broker:2 --delay 100ms");
  const auto second = fault("slow broker:1 broker:2 --delay 300ms --one-way");
  EXPECT_EQ(obstacle({}, 5s), "");
  EXPECT_NEAR(time_to_write("a") / 1ms, 550, 50);
  EXPECT_LT(time_to_write("b", 1), 100ms);
  undo(second);
  cluster_->pass(2s);
  EXPECT_NEAR(time_to_write("c") / 1ms, 250, 50);
  undo(first);
  EXPECT_LT(time_to_write("d"), 100ms);
}

TEST_F(LinkFaults, HealingASlowLinkHurriesWhatIsOnIt) {
  const auto slow = fault("slow broker:1 all --delay 1h");
  auto connection = cluster_->connect(1);
  connection.send(writing("a"), version);
  cluster_->pass(200ms);
  undo(slow);
  const auto healed = now();
  EXPECT_EQ(answer(connection), none);
  EXPECT_LT(now() - healed, 100ms);
}

TEST_F(LinkFaults, BandwidthChargesByTheByte) {
  const std::string large(50'000, 'x');
  for (const auto* ends : {"broker:1 broker:2", "clients broker:1"}) {
    const auto slow = fault(fmt::format("slow {} --bandwidth 100KB", ends));
    EXPECT_LT(time_to_write("small"), 100ms) << ends;
    EXPECT_NEAR(time_to_write(large) / 1ms, 550, 50) << ends;
    undo(slow);
  }
}

TEST_F(LinkFaults, JitterKeepsTheOrder) {
  fault("slow all all --jitter 50ms");
  fault("slow clients all --jitter 500ms");
  auto connection = cluster_->connect(1);
  Values written;
  for (int number = 0; number < 30; ++number) {
    connection.send(writing(written.emplace_back(std::to_string(number))), version);
    cluster_->pass(10ms);
  }
  for (Offset offset = 0; offset < 30; ++offset) {
    EXPECT_EQ(connection.receive<kafka::ProduceResponse>(version).topics.at(0).partitions.at(0).base_offset, offset);
  }
  EXPECT_EQ(read(), written);
}

TEST_F(LinkFaults, AHoldKeepsOneTypeBackAndLetsOthersPass) {
  const auto hold = fault("hold broker:1 all --message FollowerFetchReply");
  auto connection = cluster_->connect(1);
  connection.send(writing("a"), version);
  EXPECT_EQ(obstacle({.kind = Condition::Kind::fired, .fault = hold.id, .count = 2}, 1s), "");
  EXPECT_FALSE(connection.receive_frame(1500ms));
  EXPECT_EQ(cluster_->status().live_brokers.size(), 3);
  EXPECT_EQ(undo(hold), 2);
  EXPECT_EQ(answer(connection), none);
}

TEST_F(LinkFaults, AMessageWaitsForEveryHoldOnIt) {
  const auto first = fault("hold broker:1 broker:2 --message FollowerFetchReply");
  auto connection = cluster_->connect(1);
  connection.send(writing("a"), version);
  cluster_->pass(200ms);
  const auto second = fault("hold broker:1 broker:2");
  undo(first);
  EXPECT_FALSE(connection.receive_frame(200ms));
  undo(second);
  EXPECT_TRUE(connection.receive_frame(200ms));
}

TEST_F(LinkFaults, ABrokerServesWhicheverOfItsFirstCommandsIsHeld) {
  const auto victim = cluster_->status().controller == three ? two : three;
  for (const auto* type : {"UpdateMetadata", "LeaderAndIsr"}) {
    const auto hold = fault(fmt::format("hold controller {} --message {}", node_name(victim), type));
    undo(fault("kill " + node_name(victim)));
    cluster_->pass(1s);
    EXPECT_EQ(state_of(victim), NodeState::starting);
    undo(hold);
    EXPECT_EQ(obstacle({}, 5s), "");
  }
}

TEST_F(LinkFaults, DiscardingLosesWhatADeadLeaderHadSent) {
  const auto hold = fault("hold broker:1 broker:2,3 --message FollowerFetchReply");
  EXPECT_EQ(write("lost", 1), none);
  cluster_->pass(100ms);
  fault("kill broker:1");
  undo(hold, true);
  await_other_leader(one);
  EXPECT_EQ(write("kept"), none);
  cluster_->heal();
  EXPECT_EQ(read(), Values{"kept"});
  EXPECT_TRUE(history().front().discarded);
}

TEST_F(LinkFaults, DiscardingResetsTheLinkSoThatItsEndsTryAgain) {
  const auto hold = fault("hold broker:1 broker:2");
  auto connection = cluster_->connect(1);
  connection.send(writing("a"), version);
  cluster_->pass(200ms);
  EXPECT_THROW(undo(fault("clock all --skew 1s"), true), ClusterError);
  undo(hold, true);
  EXPECT_TRUE(connection.receive_frame(500ms));
  EXPECT_EQ(partition().isr.size(), 3);
}

TEST_F(LinkFaults, ACutFromClientsStallsRequestsAndTheClusterNoticesNothing) {
  auto connection = cluster_->connect(1);
  const auto cut = fault("cut clients broker:1");
  connection.send(writing("a"), version);
  EXPECT_FALSE(connection.receive_frame(10s));
  EXPECT_TRUE(connection.is_open());
  EXPECT_EQ(cluster_->status().partition(orders())->leader.value().log_end, 0);
  EXPECT_EQ(cluster_->fetch(2, "orders", 0, 1).error_code, none);
  EXPECT_EQ(undo(cut), 1);
  EXPECT_EQ(answer(connection), none);
}

TEST_F(LinkFaults, ACutTowardsClientsKeepsOnlyTheAnswers) {
  const auto cut = fault("cut broker:1 clients --one-way");
  auto connection = cluster_->connect(1);
  connection.send(writing("a"), version);
  EXPECT_FALSE(connection.receive_frame(1s));
  EXPECT_EQ(cluster_->status().partition(orders())->leader.value().high_watermark, 1);
  undo(cut);
  EXPECT_EQ(answer(connection), none);
}

TEST_F(LinkFaults, MoreThanACutLinkBuffersWaitsWithTheClient) {
  const auto cut = fault("cut clients all");
  auto connection = cluster_->connect(1);
  for (int count = 0; count < 8; ++count) {
    connection.send(writing(std::string(600'000, 'x')), version);
    cluster_->pass(100ms);
  }
  EXPECT_EQ(undo(cut), 2);
  for (int count = 0; count < 8; ++count) EXPECT_EQ(answer(connection), none);
}

TEST_F(LinkFaults, DisconnectResetsTheTargetsConnectionsOnce) {
  auto first = cluster_->connect(1);
  auto second = cluster_->connect(2);
  cluster_->pass(100ms);
  const auto applied = fault("disconnect broker:1");
  EXPECT_FALSE(applied.in_force());
  EXPECT_EQ(applied.fired, 1);
  cluster_->pass(100ms);
  EXPECT_FALSE(first.is_open());
  EXPECT_TRUE(second.is_open());
  EXPECT_EQ(write("a"), none);
}

TEST_F(LinkFaults, RequestFaultsCountTheirFiringsAndHeal) {
  const auto error = fault("error --api Produce --code NOT_ENOUGH_REPLICAS --topic orders --partition 0 --after 1");
  EXPECT_EQ(error.nodes, (Ids{one, two, three}));
  EXPECT_EQ(write("a"), none);
  EXPECT_EQ(obstacle({.kind = Condition::Kind::fired, .fault = error.id}), "fault 1 has fired 0 times");
  EXPECT_EQ(write("b"), not_enough_replicas);
  EXPECT_EQ(cluster_->status().faults.at(0).fired, 1);
  EXPECT_EQ(undo(error), 1);
  EXPECT_EQ(obstacle({.kind = Condition::Kind::fired, .fault = error.id}), "");

  fault("delay broker:1 --api Produce --by 2s --for 3s");
  EXPECT_GT(time_to_write("c"), 2s);
  cluster_->pass(1s);
  fault("drop-response --api Produce");
  auto connection = cluster_->connect(1);
  connection.send(writing("d"), version);
  EXPECT_FALSE(connection.receive_frame());
  EXPECT_LT(time_to_write("e"), 1s);
  EXPECT_EQ(read(), (Values{"a", "c", "d", "e"}));
}

TEST_F(LinkFaults, AHoldWithClientsKeepsRequestsOrAnswers) {
  auto connection = cluster_->connect(1);
  const auto requests = fault("hold clients broker:1 --api Produce");
  const auto answers = fault("hold broker:1 clients --api Produce");
  connection.send(writing("a"), version);
  cluster_->pass(1s);
  EXPECT_EQ(read(), Values{});
  undo(requests);
  EXPECT_FALSE(connection.receive_frame(1s));
  EXPECT_EQ(read(), Values{"a"});
  undo(answers);
  EXPECT_EQ(answer(connection), none);
}

}  // namespace
}  // namespace understudy
