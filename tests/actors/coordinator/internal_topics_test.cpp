#include "actors/coordinator/internal_topics.hpp"

#include <gtest/gtest.h>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using kafka::FindCoordinatorRequest;

const std::string offsets(offsets_topic);

TEST(InternalTopics, AreMadeByTheFirstFindCoordinatorWhichNamesThePartitionsLeader) {
  SimulatedCluster cluster;
  EXPECT_TRUE(cluster.status().topics.empty());
  const auto found = cluster.call(2, FindCoordinatorRequest{.coordinator_keys = {"a", "Hello World"}}).coordinators;

  const auto status = cluster.status();
  ASSERT_EQ(status.topics.size(), 1);
  EXPECT_EQ(status.topics[0].overrides.at("cleanup.policy"), "compact");
  ASSERT_EQ(status.partitions_of(offsets).size(), 50);
  EXPECT_EQ(status.partitions[0].state.replicas.size(), 3);
  EXPECT_EQ(found.at(0).node_id, status.partition({offsets, 'a' % 50})->state.leader);
  EXPECT_EQ(found.at(1).node_id, status.partition({offsets, 26})->state.leader);
  for (std::int16_t version = 0; version < 4; ++version) {
    EXPECT_EQ(cluster.call(3, FindCoordinatorRequest{"a"}, version).node_id, found[0].node_id);
  }
}

TEST(InternalTopics, TheFastProfileFitsThemToASmallCluster) {
  SimulatedCluster cluster(1);
  EXPECT_EQ(cluster.call(1, FindCoordinatorRequest{"id", 1}, 3).node_id, NodeId{1});
  EXPECT_EQ(cluster.status().topics.at(0).name, transaction_topic);
  EXPECT_EQ(first_use_topic(offsets_topic, make_settings(Profile::kafka, 1)).replication_factor, 3);
}

TEST(InternalTopics, NoCoordinatorIsAvailableWhileItsPartitionHasNoLeader) {
  SimulatedCluster cluster(3, {{"offsets.topic.replication.factor", "1"}});
  const auto first = raw(cluster.call(1, FindCoordinatorRequest{"a"}, 3).node_id);
  cluster.inject(FaultKind::kill, "broker:" + std::to_string(first));
  cluster.wait({Condition::Kind::offline, {offsets, 'a' % 50}});
  cluster.pass(100ms);
  const auto response = cluster.call(first % 3 + 1, FindCoordinatorRequest{"a"}, 3);
  EXPECT_EQ(response.error_code, ErrorCode::coordinator_not_available);
  EXPECT_EQ(response.node_id, no_node);
}

TEST(InternalTopics, AnUnknownKeyTypeIsRefusedAndMakesNothing) {
  SimulatedCluster cluster;
  EXPECT_EQ(cluster.call(1, FindCoordinatorRequest{"a", 9}, 3).error_code, ErrorCode::invalid_request);
  EXPECT_TRUE(cluster.status().topics.empty());
}

TEST(InternalTopics, MetadataMakesThemProperlyAndClientsCannotWriteToThem) {
  SimulatedCluster cluster;
  kafka::MetadataRequest request;
  request.topics = {{.name = offsets}};
  request.allow_auto_topic_creation = true;
  const auto topic = cluster.call(1, request).topics.at(0);
  EXPECT_TRUE(topic.is_internal);
  ASSERT_EQ(topic.partitions.size(), 50);
  EXPECT_EQ(cluster.produce(raw(topic.partitions[0].leader_id), offsets, batch_of({"x"})).error_code,
            ErrorCode::invalid_topic_exception);
}

}  // namespace
}  // namespace understudy
