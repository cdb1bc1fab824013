// Failures of a whole cluster, as a client on the wire sees them.
#include <gtest/gtest.h>

#include "protocol/kafka/offsets.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using Values = std::vector<std::string>;
using Kind = Condition::Kind;

class Replication : public testing::TestWithParam<int> {
 protected:
  Replication() { cluster.create_topic("orders"); }

  void wait_for_leader_other_than(int broker) { cluster.wait({Kind::leader, {"orders", 0}, NodeId{broker}}); }
  void wait_for_isr(int size) { cluster.wait({.kind = Kind::isr, .partition = {"orders", 0}, .size = size}); }
  int leader() { return raw(cluster.status().partitions.at(0).state.leader); }
  Values read(int broker) { return values_of(cluster.fetch(broker, "orders", 0).records); }

  void expect_everywhere(const Values& values) {
    cluster.pass(1s);
    for (const int broker : {1, 2, 3}) EXPECT_EQ(read(broker), values) << "on broker " << broker;
  }

  SimulatedCluster cluster{3, {}, static_cast<std::uint64_t>(GetParam())};
};

TEST_P(Replication, AnAcknowledgedRecordOutlivesItsLeader) {
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"a", "b"})).base_offset, 0);
  cluster.inject(FaultKind::power_cut, "broker:1");
  wait_for_leader_other_than(1);
  EXPECT_EQ(leader(), 2);
  EXPECT_EQ(cluster.produce(2, "orders", batch_of({"c"})).base_offset, 2);
  cluster.heal();
  expect_everywhere({"a", "b", "c"});
}

TEST_P(Replication, AnAcknowledgedRecordOutlivesAPowerCutOfEverything) {
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"a"})).error_code, ErrorCode::none);
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  expect_everywhere({"a"});
}

TEST_P(Replication, AcksAllIsRefusedBelowTheMinimumIsrAndAcksOneStaysHidden) {
  cluster.inject(FaultKind::kill, "broker:2,3");
  wait_for_isr(1);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"refused"})).error_code, ErrorCode::not_enough_replicas);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"hidden"}), 1).base_offset, 0);
  EXPECT_EQ(read(1), Values());
  cluster.heal();
  expect_everywhere({"hidden"});
}

TEST_P(Replication, AnIsolatedLeaderLosesItsAcksOneRecordsAndNeverAcknowledgesAcksAll) {
  cluster.produce(1, "orders", batch_of({"kept"}));
  cluster.inject(FaultKind::isolate, "broker:1");
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"lost"}), 1).base_offset, 1);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"unsure"})).error_code, ErrorCode::request_timed_out);
  wait_for_leader_other_than(1);
  EXPECT_EQ(cluster.produce(2, "orders", batch_of({"new"})).base_offset, 1);
  cluster.heal();
  expect_everywhere({"kept", "new"});
}

TEST_P(Replication, ADeposedLeaderFailsItsWaitingProducersAndNamesItsSuccessor) {
  cluster.inject(FaultKind::isolate, "broker:1");
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("orders", batch_of({"a"})), 12);
  wait_for_leader_other_than(1);
  cluster.heal();
  const auto response = producer.receive<kafka::ProduceResponse>(12);
  EXPECT_EQ(response.topics.at(0).partitions.at(0).error_code, ErrorCode::not_leader_or_follower);
  EXPECT_EQ(response.topics.at(0).partitions.at(0).current_leader.leader_id, NodeId{2});
  EXPECT_EQ(response.node_endpoints.at(0).node_id, NodeId{2});
}

TEST_P(Replication, ARetryIsRecognisedByTheNextLeaderAndAfterARestart) {
  const auto first = batch_of({"a"}, {.producer_id = 7, .producer_epoch = 0, .base_sequence = 0});
  const auto gap = batch_of({"c"}, {.producer_id = 7, .producer_epoch = 0, .base_sequence = 2});
  cluster.produce(1, "orders", batch_of({"plain"}));
  EXPECT_EQ(cluster.produce(1, "orders", first).base_offset, 1);
  for (const auto* victims : {"broker:1", "all"}) {
    cluster.inject(FaultKind::kill, victims);
    cluster.pass(1s);
    cluster.heal();
    EXPECT_EQ(cluster.produce(leader(), "orders", first).base_offset, 1);
    EXPECT_EQ(cluster.produce(leader(), "orders", gap).error_code, ErrorCode::out_of_order_sequence_number);
  }
  expect_everywhere({"plain", "a"});
}

TEST_P(Replication, AFollowerThatCannotFetchLeavesTheIsrAndRejoins) {
  cluster.create_topic("lagging", {{2, 3, 1}});
  const auto controller = cluster.status().controller;
  // A link that the controller does not use, so that only the leader's lag check can notice.
  const auto follower = controller == NodeId{3} ? NodeId{1} : NodeId{3};
  cluster.runtime().cut(follower, NodeId{2});
  const auto start = cluster.runtime().elapsed();
  EXPECT_EQ(cluster.produce(2, "lagging", batch_of({"a"})).error_code, ErrorCode::none);
  EXPECT_GE(cluster.runtime().elapsed() - start, 2s);
  EXPECT_LE(cluster.runtime().elapsed() - start, 3s);
  EXPECT_EQ(cluster.status().partition({"lagging", 0})->state.isr.size(), 2U);
  cluster.runtime().mend(follower, NodeId{2});
  cluster.wait();
}

TEST_P(Replication, ASilentFollowerOfAnIdlePartitionStaysInTheIsr) {
  cluster.produce(1, "orders", batch_of({"a"}));
  cluster.pass(1s);
  cluster.runtime().cut(NodeId{3}, NodeId{1});
  cluster.pass(1min);
  EXPECT_EQ(cluster.status().partitions.at(0).state.isr.size(), 3U);
}

TEST_P(Replication, ReplicationResumesAfterALinkReset) {
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("orders", batch_of({"a"})), 12);
  const auto epoch = cluster.status().partitions.at(0).state.partition_epoch;
  for (int count = 0; count < 20; ++count) {
    cluster.runtime().reset_link(NodeId{1}, NodeId{2});
    cluster.pass(300us);
  }
  EXPECT_EQ(producer.receive<kafka::ProduceResponse>(12).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  EXPECT_EQ(cluster.status().partitions.at(0).state.partition_epoch, epoch);
}

TEST_P(Replication, AWipedBrokerCopiesTheLogBeforeItCanLead) {
  const std::string large(100'000, 'x');
  for (int count = 0; count < 5; ++count) cluster.produce(1, "orders", batch_of({large}));
  cluster.inject(FaultKind::kill, "all");
  cluster.runtime().wipe_disk(NodeId{1});
  cluster.heal();
  EXPECT_NE(leader(), 1);
  expect_everywhere(Values(5, large));
}

TEST_P(Replication, ANewLeaderSaysWhereEachEpochEnds) {
  cluster.produce(1, "orders", batch_of({"a", "b"}));
  cluster.inject(FaultKind::kill, "broker:1");
  wait_for_leader_other_than(1);
  cluster.produce(2, "orders", batch_of({"c"}));
  const auto current = cluster.status().partitions.at(0).state.leader_epoch;
  const auto ask = [&](int broker, LeaderEpoch believed, LeaderEpoch epoch) {
    const kafka::OffsetForLeaderEpochRequest request{.topics = {{"orders", {{0, believed, epoch}}}}};
    return cluster.call(broker, request).topics.at(0).partitions.at(0);
  };
  EXPECT_EQ(ask(2, current, LeaderEpoch{0}).end_offset, 2);
  EXPECT_EQ(ask(2, current, current).end_offset, 3);
  EXPECT_EQ(ask(2, LeaderEpoch{0}, current).error_code, ErrorCode::fenced_leader_epoch);
  EXPECT_EQ(ask(2, successor(current), current).error_code, ErrorCode::unknown_leader_epoch);
  EXPECT_EQ(ask(3, current, current).error_code, ErrorCode::not_leader_or_follower);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Replication, testing::Range(1, 4));

}  // namespace
}  // namespace understudy
