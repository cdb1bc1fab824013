// `reset`, on a simulated cluster.
#include "tools/control/reset.hpp"

#include <gtest/gtest.h>

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/consumer_group.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_admin.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"
#include "runtime/text.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

class Reset : public testing::Test {
 protected:
  void reset(const std::optional<std::string>& prefix = std::nullopt) {
    cluster.run([&](Script& script) { return reset_cluster(script, prefix); });
  }

  int coordinator(const std::string& key, std::int8_t type = 0) {
    const kafka::FindCoordinatorRequest request{.key = key, .key_type = type};
    const auto broker = cluster.call(1, request, 3).node_id;
    cluster.pass(100ms);  // For a new internal topic to reach the other brokers.
    return raw(broker);
  }

  void commit(const std::string& group, const std::string& topic) {
    const kafka::OffsetCommitRequest request{.group_id = group, .topics = {{.name = topic, .partitions = {{0, 1}}}}};
    EXPECT_EQ(cluster.call(coordinator(group), request, 8).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  }

  Offset committed(const std::string& group, const std::string& topic) {
    const kafka::OffsetFetchRequest request{.group_id = group, .topics = {{{.name = topic, .partitions = {0}}}}};
    return cluster.call(coordinator(group), request, 7).topics.at(0).partitions.at(0).offset;
  }

  kafka::ConsumerGroupHeartbeatResponse join_consumer_group(const std::string& group) {
    kafka::ConsumerGroupHeartbeatRequest request{.group_id = group, .member_id = "m", .rebalance_timeout_ms = 1000};
    request.subscribed_topic_names.emplace(1, "orders");
    request.owned_partitions.emplace();
    return cluster.call(coordinator(group), request);
  }

  ProducerId begin_transactions() {
    const kafka::InitProducerIdRequest request{.transactional_id = "payments", .transaction_timeout_ms = 1000};
    const auto response = cluster.call(coordinator("payments", 1), request, 4);
    EXPECT_EQ(response.error_code, ErrorCode::none);
    return response.producer_id;
  }

  void set(ResourceType type, const std::string& name, const std::string& setting, const std::string& value) {
    const kafka::AlterConfigsRequest request{{{raw(type), name, {{setting, value}}}}};
    EXPECT_EQ(cluster.call(1, request).results.at(0).error_code, ErrorCode::none);
    cluster.pass(100ms);
  }

  std::string topics(int broker) {
    kafka::MetadataRequest request;
    request.topics.reset();
    std::vector<std::string> names;
    for (const auto& topic : cluster.call(broker, request).topics) names.push_back(topic.name.value_or(""));
    return join(names, " ");
  }

  std::string groups() {
    std::set<std::string> names;
    for (const int broker : {1, 2, 3}) {
      for (const auto& group : cluster.call(broker, kafka::ListGroupsRequest{}).groups) names.insert(group.group_id);
    }
    return join(names, " ");
  }

  SimulatedCluster cluster{3, {{"delete.topic.enable", "false"}, {"offsets.topic.num.partitions", "5"}}};
};

TEST_F(Reset, LeavesNothingButTheProducerIdsThatWereUsed) {
  cluster.create_topic("orders");
  cluster.produce(1, "orders", batch_of({"old"}));
  commit("readers", "orders");
  const auto producer = begin_transactions();
  set(ResourceType::broker, "", "message.max.bytes", "1");
  set(ResourceType::group, "readers", "consumer.heartbeat.interval.ms", "700");
  EXPECT_EQ(join_consumer_group("readers").heartbeat_interval_ms, 700);
  cluster.inject(FaultKind::kill, "controller");
  cluster.inject(FaultKind::isolate, "broker:3");

  reset();
  EXPECT_TRUE(cluster.status().faults.empty());
  for (const int broker : {1, 2, 3}) {
    EXPECT_EQ(topics(broker), "");
    EXPECT_TRUE(cluster.call(broker, kafka::ListTransactionsRequest{}).transactions.empty());
  }
  EXPECT_EQ(groups(), "");
  cluster.create_topic("orders");
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"new"})).base_offset, 0);
  EXPECT_EQ(committed("readers", "orders"), -1);
  EXPECT_EQ(join_consumer_group("readers").heartbeat_interval_ms, 500);
  EXPECT_NE(begin_transactions(), producer);
}

TEST_F(Reset, WithAPrefixTakesOnlyMatchingTopicsAndGroupsEvenThoseWithMembers) {
  for (const auto* topic : {"orders", "_t-orders"}) cluster.create_topic(topic);
  for (const auto* group : {"readers", "_t-idle"}) commit(group, "orders");
  ASSERT_EQ(join_consumer_group("_t-new").error_code, ErrorCode::none);
  const kafka::JoinGroupRequest request{"_t-classic", 10'000, 10'000, "", {}, "consumer", {{"range"}}};
  ASSERT_EQ(cluster.call(coordinator("_t-classic"), request, 3).error_code, ErrorCode::none);
  // The first member has not joined again, so this one waits.
  auto waiting = cluster.connect(coordinator("_t-classic"));
  waiting.send(request, 3);
  set(ResourceType::broker, "", "min.insync.replicas", "3");

  reset("_");
  EXPECT_EQ(waiting.receive<kafka::JoinGroupResponse>(3).error_code, ErrorCode::unknown_member_id);
  for (const bool restarted : {false, true}) {
    EXPECT_EQ(topics(2), "__consumer_offsets orders") << restarted;
    EXPECT_EQ(groups(), "readers");
    EXPECT_EQ(committed("readers", "orders"), 1);
    EXPECT_EQ(committed("_t-idle", "orders"), -1);
    cluster.inject(FaultKind::power_cut, "all");
    cluster.heal();
  }
  cluster.inject(FaultKind::kill, "follower:orders-0");
  cluster.wait({.kind = Condition::Kind::isr, .partition = {"orders", 0}, .size = 2});
  const auto leader = raw(cluster.status().partition({"orders", 0})->state.leader);
  EXPECT_EQ(cluster.produce(leader, "orders", batch_of({"x"})).error_code, ErrorCode::not_enough_replicas);
}

TEST_F(Reset, WithAPrefixHealsNothingAndWorksAroundADeadBroker) {
  cluster.create_topic("t-orders");
  commit("t-readers", "t-orders");
  cluster.inject(FaultKind::kill, "broker:" + std::to_string(coordinator("t-readers")));
  reset("t-");
  EXPECT_EQ(cluster.status().faults.size(), 1);
  cluster.heal();
  EXPECT_EQ(topics(1), "__consumer_offsets");
  EXPECT_EQ(groups(), "");
}

}  // namespace
}  // namespace understudy
