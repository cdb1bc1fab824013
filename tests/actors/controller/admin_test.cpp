// The admin APIs, as a client of a whole cluster sees them.
#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/configs.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using enum ErrorCode;
using Edit = kafka::IncrementalAlterConfigsRequest::Config;
using Growth = kafka::CreatePartitionsRequest::Topic;

struct Resource {
  ResourceType type;
  std::string name;
};

const Resource orders{ResourceType::topic, "orders"};
const Resource all_brokers{ResourceType::broker, ""};
const Resource broker_1{ResourceType::broker, "1"};
const Resource broker_2{ResourceType::broker, "2"};

Edit edit(std::string name, std::optional<std::string> value, EditKind kind = EditKind::set) {
  return {std::move(name), raw(kind), std::move(value)};
}

Edit removal(std::string name) { return edit(std::move(name), std::nullopt, EditKind::remove); }

class Admin : public testing::Test {
 protected:
  Admin() { cluster.create_topic("orders"); }

  kafka::AlterConfigsResult try_alter(const Resource& resource, std::vector<Edit> edits, int broker = 1,
                                      bool validate_only = false) {
    const kafka::IncrementalAlterConfigsRequest request{{{raw(resource.type), resource.name, std::move(edits)}},
                                                        validate_only};
    auto result = cluster.call(broker, request).results.at(0);
    cluster.pass(100ms);  // For the other brokers to hear of it.
    return result;
  }

  void alter(const Resource& resource, std::vector<Edit> edits, int broker = 1) {
    const auto result = try_alter(resource, std::move(edits), broker);
    EXPECT_EQ(result.error_code, none) << result.error_message.value_or("");
  }

  std::vector<kafka::DescribeConfigsResponse::Config> describe(const Resource& resource, int broker = 1) {
    const kafka::DescribeConfigsRequest request{{{raw(resource.type), resource.name, std::nullopt}}, true};
    return cluster.call(broker, request).results.at(0).configs;
  }

  kafka::DescribeConfigsResponse::Config setting(const Resource& resource, const std::string& name, int broker = 1) {
    for (const auto& config : describe(resource, broker)) {
      if (config.name == name) return config;
    }
    throw std::runtime_error(name + " is not described");
  }

  // Each as SOURCE:VALUE.
  std::string synonyms(const Resource& resource, const std::string& name, int broker = 1) {
    std::vector<std::string> parts;
    for (const auto& each : setting(resource, name, broker).synonyms) {
      parts.push_back(std::to_string(each.source) + ":" + each.value.value_or("null"));
    }
    return join(parts, " ");
  }

  ErrorCode write(std::size_t bytes = 1, int broker = 1) {
    return cluster.produce(broker, "orders", batch_of({std::string(bytes, 'x')})).error_code;
  }

  ErrorCode grow(Growth growth, bool validate_only = false) {
    return cluster.call(2, kafka::CreatePartitionsRequest{{std::move(growth)}, 1000, validate_only})
        .topics.at(0)
        .error_code;
  }

  void restart() {
    cluster.inject(FaultKind::power_cut, "all");
    cluster.heal();
  }

  // Broker 1 is the last of the ISR and is down, and broker 3 is back.
  void lose_the_isr() {
    for (const auto size : {2, 1}) {
      cluster.inject(FaultKind::kill, "broker:" + std::to_string(size + 1));
      cluster.wait({.kind = Condition::Kind::isr, .partition = {"orders", 0}, .size = size});
    }
    cluster.inject(FaultKind::kill, "broker:1");
    cluster.inject(FaultKind::start, "broker:3");
    cluster.wait({.kind = Condition::Kind::offline, .partition = {"orders", 0}});
    cluster.pass(5s);
    ASSERT_EQ(leader(), no_node);
  }

  NodeId leader() { return cluster.status().partition({"orders", 0})->state.leader; }

  SimulatedCluster cluster{3, {{"message.max.bytes", "9000"}}};
};

TEST_F(Admin, AddedPartitionsTakeWritesAndSurviveARestart) {
  ASSERT_EQ(write(), none);
  ASSERT_EQ(grow({"orders", 3}), none);
  ASSERT_EQ(grow({"orders", 4, {{{{NodeId{3}, NodeId{1}, NodeId{2}}}}}}), none);
  cluster.wait();
  EXPECT_EQ(cluster.produce(3, "orders", batch_of({"new"}), -1, 3).error_code, none);
  restart();
  const auto status = cluster.status();
  std::vector<NodeId> preferred;
  preferred.reserve(status.partitions.size());
  for (const auto& partition : status.partitions) preferred.push_back(partition.state.replicas.front());
  ASSERT_EQ(join(preferred, ","), "1,2,3,3");
  EXPECT_EQ(status.partitions[0].leader->high_watermark, 1);
  EXPECT_EQ(status.partitions[3].leader->high_watermark, 1);
}

TEST_F(Admin, ARefusedOrOnlyValidatedGrowthChangesNothing) {
  const auto assigned = [](std::vector<NodeId> replicas, int count = 2) {
    return Growth{"orders", count, std::vector<kafka::CreatePartitionsRequest::Assignment>{{std::move(replicas)}}};
  };
  EXPECT_EQ(grow({"missing", 2}), unknown_topic_or_partition);
  EXPECT_EQ(grow({"orders", 1}), invalid_partitions);
  EXPECT_EQ(grow({"orders", INT32_MIN}), invalid_partitions);
  EXPECT_EQ(grow({"orders", INT32_MAX}), policy_violation);
  EXPECT_EQ(grow(assigned({NodeId{1}, NodeId{2}, NodeId{3}}, 3)), invalid_replica_assignment);
  EXPECT_EQ(grow(assigned({NodeId{1}, NodeId{2}})), invalid_replica_assignment);
  EXPECT_EQ(grow(assigned({NodeId{1}, NodeId{2}, NodeId{9}})), invalid_replica_assignment);
  EXPECT_EQ(grow({"orders", 2}, true), none);
  const auto twice = cluster.call(1, kafka::CreatePartitionsRequest{{{"orders", 2}, {"orders", 3}}});
  ASSERT_EQ(twice.topics.size(), 1);
  EXPECT_EQ(twice.topics[0].error_code, invalid_request);
  EXPECT_EQ(cluster.status().partitions.size(), 1);
}

TEST_F(Admin, EachLayerOfSettingsHidesTheOnesBelow) {
  EXPECT_EQ(write(8000), none);
  alter(all_brokers, {edit("message.max.bytes", "7000")});
  EXPECT_EQ(write(8000), message_too_large);
  alter(broker_1, {edit("message.max.bytes", "5000")});
  EXPECT_EQ(write(6000), message_too_large);
  alter(orders, {edit("max.message.bytes", "20000")});
  EXPECT_EQ(write(10'000), none);

  restart();
  EXPECT_EQ(synonyms(orders, "max.message.bytes"), "1:20000 2:5000 3:7000 4:9000 5:1048588");
  EXPECT_EQ(synonyms(broker_2, "message.max.bytes", 2), "3:7000 4:9000 5:1048588");
  EXPECT_EQ(synonyms(all_brokers, "message.max.bytes"), "3:7000");
  EXPECT_EQ(describe(all_brokers).size(), 1);

  alter(orders, {removal("max.message.bytes")});
  alter(broker_1, {removal("message.max.bytes")});
  EXPECT_EQ(setting(orders, "max.message.bytes").config_source, raw(SettingSource::dynamic_default));
  EXPECT_EQ(write(6000, raw(leader())), none);
  alter(all_brokers, {removal("message.max.bytes")});
  restart();
  EXPECT_EQ(synonyms(orders, "max.message.bytes"), "4:9000 5:1048588");
}

TEST_F(Admin, TheMinimumIsrChangesUnderARunningLeader) {
  cluster.inject(FaultKind::kill, "broker:3");
  cluster.wait({.kind = Condition::Kind::isr, .partition = {"orders", 0}, .size = 2});
  alter(all_brokers, {edit("min.insync.replicas", "3")});
  EXPECT_EQ(write(), not_enough_replicas);
  alter(orders, {edit("min.insync.replicas", "2")});
  EXPECT_EQ(write(), none);
}

TEST_F(Admin, ABrokerThatWasDownLearnsWhatChanged) {
  alter(all_brokers, {edit("log.retention.ms", "1000")});
  cluster.inject(FaultKind::isolate, "broker:2");
  cluster.pass(5s);
  alter(all_brokers, {removal("log.retention.ms"), edit("compression.type", "gzip")});
  cluster.heal();
  EXPECT_EQ(setting(orders, "compression.type", 2).value, "gzip");
  EXPECT_EQ(setting(orders, "retention.ms", 2).value, "604800000");
}

TEST_F(Admin, AllowingUncleanElectionOnATopicHoldsIt) {
  lose_the_isr();
  alter(orders, {edit("unclean.leader.election.enable", "true")}, 3);
  EXPECT_EQ(leader(), NodeId{3});
}

TEST_F(Admin, AllowingUncleanElectionOnTheBrokersHoldsItUnlessTheTopicForbids) {
  alter(orders, {edit("unclean.leader.election.enable", "false")});
  lose_the_isr();
  alter(all_brokers, {edit("unclean.leader.election.enable", "true")}, 3);
  EXPECT_EQ(leader(), no_node);
  alter(orders, {removal("unclean.leader.election.enable")}, 3);
  EXPECT_EQ(leader(), NodeId{3});
}

TEST_F(Admin, ListsAreEditedFromTheirDefault) {
  alter(orders, {edit("cleanup.policy", "compact,delete", EditKind::append)});
  EXPECT_EQ(setting(orders, "cleanup.policy").value, "delete,compact");
  EXPECT_EQ(write(), invalid_record);  // It has no key.
  alter(orders, {edit("cleanup.policy", "compact", EditKind::subtract)});
  EXPECT_EQ(write(), none);
  EXPECT_EQ(try_alter(orders, {edit("retention.ms", "1", EditKind::append)}).error_code, invalid_config);
}

TEST_F(Admin, AnIdleLogFollowsTheBrokersNewRetention) {
  ASSERT_EQ(write(), none);
  cluster.pass(1min);
  alter(all_brokers, {edit("log.retention.ms", "-1")});
  cluster.pass(10min);
  EXPECT_EQ(cluster.fetch(1, "orders", 0).error_code, none);
  alter(all_brokers, {edit("log.retention.ms", "1")});
  cluster.pass(10min);
  EXPECT_EQ(cluster.fetch(1, "orders", 0).error_code, offset_out_of_range);
}

TEST_F(Admin, TheCleanerFollowsItsNewBackoff) {
  alter(all_brokers, {edit("log.cleaner.backoff.ms", "86400000")});
  alter(orders, {edit("cleanup.policy", "compact"), edit("segment.ms", "1")});
  for (const Timestamp time : {1000, 2000, 3000}) {
    const std::vector<Record> records{{.timestamp = time, .key = Bytes::copy_of("key"), .value = Bytes::copy_of("x")}};
    ASSERT_EQ(cluster.produce(1, "orders", build_batch(records)).error_code, none);
    cluster.pass(1min);
  }
  EXPECT_EQ(values_of(cluster.fetch(1, "orders", 0).records).size(), 3);
  alter(all_brokers, {edit("log.cleaner.backoff.ms", "100")});
  cluster.pass(1min);
  EXPECT_LT(values_of(cluster.fetch(1, "orders", 0).records).size(), 3);
}

TEST_F(Admin, TheOlderApiReplacesAllOfAResourcesSettings) {
  alter(orders, {edit("retention.ms", "1000")});
  const kafka::AlterConfigsRequest request{{{raw(orders.type), orders.name, {{"segment.ms", "5000"}}}}};
  ASSERT_EQ(cluster.call(3, request).results.at(0).error_code, none);
  EXPECT_EQ(cluster.status().topic("orders")->overrides, (Properties{{"segment.ms", "5000"}}));
}

TEST_F(Admin, ARefusedOrOnlyValidatedChangeStoresNothing) {
  const auto good = edit("retention.ms", "1000");
  const auto error = [this](const Resource& resource, std::vector<Edit> edits) {
    return try_alter(resource, std::move(edits)).error_code;
  };
  EXPECT_EQ(error(orders, {good, edit("segment.ms", "soon")}), invalid_config);
  EXPECT_EQ(error(orders, {good, edit("no.such.setting", "1")}), invalid_config);
  EXPECT_EQ(error(orders, {good, good}), invalid_request);
  EXPECT_EQ(error(orders, {edit("retention.ms", std::nullopt)}), invalid_request);
  EXPECT_EQ(error(orders, {{"retention.ms", 9, "1"}}), invalid_request);
  EXPECT_EQ(error({ResourceType::topic, "missing"}, {good}), unknown_topic_or_partition);
  EXPECT_EQ(error({ResourceType{99}, "orders"}, {good}), invalid_request);
  EXPECT_EQ(error(broker_2, {edit("log.retention.ms", "1")}), invalid_request);  // Sent to broker 1.
  EXPECT_EQ(error(broker_1, {edit("log.retention.ms", "soon")}), invalid_request);
  EXPECT_EQ(error(all_brokers, {edit("ssl.protocol", "TLSv1.3")}), invalid_request);
  EXPECT_EQ(try_alter(orders, {good}, 1, true).error_code, none);
  EXPECT_TRUE(cluster.status().topic("orders")->overrides.empty());
  EXPECT_TRUE(describe(all_brokers).empty());
}

TEST_F(Admin, ReadOnlyBrokerSettingsAreRefusedAndDescribedAsSuch) {
  for (const std::string name : {"num.partitions", "log.retention.hours", "log.sync"}) {
    EXPECT_EQ(try_alter(broker_1, {edit(name, "1")}).error_message,
              "Cannot update these configs dynamically: [" + name + "]");
    EXPECT_TRUE(setting(broker_1, name).read_only);
  }
  EXPECT_FALSE(setting(broker_1, "log.retention.ms").read_only);
}

TEST_F(Admin, PasswordsAndUnknownBrokerSettingsAreNeverShown) {
  alter(broker_1,
        {edit("listener.name.a.ssl.key.password", "x"), edit("plugin.token", "x"), edit("num.io.threads", "9")});
  for (const auto* name : {"listener.name.a.ssl.key.password", "plugin.token"}) {
    EXPECT_TRUE(setting(broker_1, name).is_sensitive);
    EXPECT_EQ(setting(broker_1, name).value, std::nullopt);
    EXPECT_EQ(synonyms(broker_1, name), "2:null");
  }
  EXPECT_EQ(setting(broker_1, "num.io.threads").value, "9");
}

TEST_F(Admin, AGroupOfAnyNameKeepsItsSettings) {
  for (const auto* name : {".", "a/b %41 \xc3\xa9", "<default>"}) {
    const Resource group{ResourceType::group, name};
    EXPECT_EQ(try_alter(group, {edit("consumer.session.timeout.ms", "60001")}).error_code, invalid_config);
    EXPECT_EQ(try_alter(group, {edit("consumer.session.timeout.ms", "400")}).error_code, invalid_config);
    alter(group, {edit("consumer.session.timeout.ms", "50000")});
    restart();
    EXPECT_EQ(synonyms(group, "consumer.session.timeout.ms", 3), "8:50000 5:45000");
  }
}

TEST_F(Admin, TheCursorVisitsEveryPartitionOnce) {
  cluster.create_topic("clicks", {{1}, {2}, {3}, {1}});
  cluster.create_topic("views", {{1}, {2}});
  for (const auto limit : {-1, 2, 3, 7, 100}) {
    kafka::DescribeTopicPartitionsRequest request{.response_partition_limit = limit};
    std::string seen;
    do {
      const auto page = cluster.call(2, request);
      int count = 0;
      for (const auto& topic : page.topics) {
        for (const auto& partition : topic.partitions)
          seen += topic.name->substr(0, 1) + std::to_string(partition.index);
        count += static_cast<int>(topic.partitions.size());
      }
      EXPECT_LE(count, std::max(limit, 1));
      request.cursor = page.next_cursor;
    } while (request.cursor);
    EXPECT_EQ(seen, "c0c1c2c3o0v0v1") << limit;
  }
}

TEST_F(Admin, DescribedTopicsAndCursorsMustMakeSense) {
  kafka::DescribeTopicPartitionsRequest request{{{"orders"}, {"missing"}, {"a b"}}};
  const auto topics = cluster.call(1, request).topics;
  EXPECT_EQ(topics.at(0).error_code, invalid_topic_exception);
  EXPECT_EQ(topics.at(1).error_code, unknown_topic_or_partition);
  EXPECT_EQ(join(topics.at(2).partitions.at(0).isr_nodes, ","), "1,2,3");
  for (const auto& cursor : {kafka::PartitionCursor{"other", 0}, kafka::PartitionCursor{"orders", -1}}) {
    request.cursor = cursor;
    EXPECT_EQ(cluster.call(1, request).topics.at(0).error_code, invalid_request);
  }
}

TEST_F(Admin, ALogDirectoryGivesTheSizeOfEachReplicaThatItHolds) {
  cluster.create_topic("clicks", {{1}, {2}, {1}});
  const auto batch = batch_of({"some", "records"});
  for (int count = 0; count < 2; ++count) cluster.produce(1, "orders", batch);
  const auto sizes = [this](int broker, const kafka::DescribeLogDirsRequest& request) {
    std::map<std::string, std::size_t> found;
    const auto response = cluster.call(broker, request);
    for (const auto& topic : response.results.at(0).topics) {
      for (const auto& each : topic.partitions) found[topic.name + std::to_string(each.index)] = each.partition_size;
    }
    return found;
  };
  using Sizes = std::map<std::string, std::size_t>;
  EXPECT_EQ(sizes(2, {std::nullopt}), (Sizes{{"clicks1", 0}, {"orders0", 2 * batch.bytes.size()}}));
  kafka::DescribeLogDirsRequest some;
  some.topics.emplace();
  EXPECT_EQ(sizes(1, some), Sizes{});
  some.topics->push_back({"clicks", {1, 2, 7}});
  some.topics->push_back({"missing", {0}});
  EXPECT_EQ(sizes(1, some), (Sizes{{"clicks2", 0}}));
}

std::map<int, int> max_versions(const kafka::ApiVersionsResponse& response) {
  std::map<int, int> versions;
  for (const auto& api : response.api_keys) versions[api.api_key] = api.max_version;
  return versions;
}

TEST(KafkaVersion, AnOlderReleaseCapsWhatIsAdvertisedAndServed) {
  SimulatedCluster cluster(1, {{"kafka.version", "2.8.1"}});
  auto connection = cluster.connect(1);
  const kafka::ApiVersionsRequest request{"test", "1"};
  connection.send(request, 4);
  const auto refusal = connection.receive<kafka::ApiVersionsResponse>(0);
  EXPECT_EQ(refusal.error_code, unsupported_version);
  EXPECT_EQ(max_versions(refusal).at(18), 3);

  const auto response = connection.call(request, 3);
  EXPECT_EQ(max_versions(response).at(0), 9);
  EXPECT_EQ(max_versions(response).at(3), 11);
  EXPECT_FALSE(max_versions(response).contains(75));
  EXPECT_TRUE(response.finalized_features.empty());
  const kafka::DescribeConfigsRequest version{{{raw(ResourceType::broker), "1", {{"inter.broker.protocol.version"}}}}};
  EXPECT_EQ(connection.call(version).results.at(0).configs.at(0).value, "2.8-IV1");

  connection.send(kafka::MetadataRequest{}, 12);
  EXPECT_EQ(connection.receive_frame(), std::nullopt);
  EXPECT_FALSE(connection.is_open());
}

TEST(KafkaVersion, TheNewestReleaseCapsNothing) {
  SimulatedCluster cluster(1);
  const auto response = cluster.call(1, kafka::ApiVersionsRequest{"test", "1"});
  for (const auto& [key, version] : max_versions(response)) {
    EXPECT_EQ(version, kafka::find_api(static_cast<std::int16_t>(key))->max_version) << key;
  }
  EXPECT_EQ(std::ranges::count(response.finalized_features, "metadata.version",
                               &kafka::ApiVersionsResponse::FinalizedFeature::name),
            1);
  for (const auto* unknown : {"2.0", "2.9", "2", "2.8.", "2.8.x", "44"}) {
    EXPECT_THROW(std::ignore = make_settings(Profile::fast, 1, {{"kafka.version", unknown}}), std::invalid_argument);
  }
}

class Racks : public testing::Test {
 protected:
  Racks() {
    cluster.create_topic("orders", {{1, 2, 3, 4}});
    cluster.produce(1, "orders", batch_of({"a", "b"}));
    cluster.pass(100ms);
  }

  kafka::FetchResponse::Partition fetch(int broker, const std::string& rack, Offset offset = 0) {
    auto request = SimulatedCluster::fetch_request("orders", offset);
    request.rack_id = rack;
    return cluster.call(broker, request, SimulatedCluster::named_topics_version).topics.at(0).partitions.at(0);
  }

  SimulatedCluster cluster{4,
                           {{"replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"}},
                           1,
                           {"east", "east", "west", "north"}};
};

TEST_F(Racks, TheLeaderSendsAConsumerToAFollowerInItsRack) {
  const auto steered = fetch(1, "west");
  EXPECT_EQ(steered.preferred_read_replica, NodeId{3});
  EXPECT_EQ(steered.high_watermark, 2);
  EXPECT_TRUE(values_of(steered.records).empty());
  for (const auto& [broker, rack] : {std::pair(3, "west"), {3, "north"}, {1, "east"}, {1, "south"}, {1, ""}}) {
    const auto served = fetch(broker, rack);
    EXPECT_EQ(served.preferred_read_replica, no_node) << rack;
    EXPECT_EQ(values_of(served.records).size(), 2) << rack;
  }
}

TEST_F(Racks, OnlyAnInSyncFollowerThatHasTheOffsetIsPreferred) {
  cluster.inject(FaultKind::isolate, "broker:3");
  cluster.produce(1, "orders", batch_of({"c"}), 1);
  EXPECT_EQ(fetch(1, "west", 2).preferred_read_replica, NodeId{3});
  EXPECT_EQ(fetch(1, "west", 3).preferred_read_replica, no_node);
  EXPECT_EQ(fetch(3, "west", 3).error_code, offset_out_of_range);
  cluster.wait({.kind = Condition::Kind::isr, .partition = {"orders", 0}, .size = 3});
  EXPECT_EQ(fetch(1, "west").preferred_read_replica, no_node);
}

TEST_F(Racks, AWaitingFetchAtAFollowerEndsWhenARecordIsCommitted) {
  auto request = SimulatedCluster::fetch_request("orders", 2);
  request.max_wait_ms = 30'000;
  auto consumer = cluster.connect(3);
  consumer.send(request, SimulatedCluster::named_topics_version);
  cluster.pass(1s);
  const auto before = cluster.runtime().elapsed();
  cluster.produce(1, "orders", batch_of({"c"}));
  const auto response = consumer.receive<kafka::FetchResponse>(SimulatedCluster::named_topics_version);
  EXPECT_EQ(values_of(response.topics.at(0).partitions.at(0).records), std::vector<std::string>{"c"});
  EXPECT_LT(cluster.runtime().elapsed() - before, 400ms);
}

}  // namespace
}  // namespace understudy
