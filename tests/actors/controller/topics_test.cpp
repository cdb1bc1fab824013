#include <set>

#include "actors/controller/placement.hpp"
#include "actors/controller/znodes.hpp"
#include "protocol/malformed.hpp"
#include "tests/actors/controller/core_fixture.hpp"

namespace understudy {
namespace {

using kafka::CreateTopicsRequest;
using kafka::DeleteTopicsRequest;

TEST(Placement, LeadersGoRoundAndFollowersShiftEachLap) {
  const std::vector<BrokerInfo> brokers{{NodeId{0}}, {NodeId{1}}, {NodeId{2}}};
  EXPECT_EQ(place_replicas(brokers, {.partitions = 4, .replication_factor = 2, .start = 1}),
            (Assignment{ids({1, 2}), ids({2, 0}), ids({0, 1}), ids({1, 0})}));
  EXPECT_EQ(place_replicas(brokers, {.partitions = 1, .replication_factor = 2, .start = 1, .first_partition = 3}),
            Assignment{ids({1, 0})});
}

TEST(Placement, UsesAsManyRacksAsItCanAndSpreadsLeadersEvenly) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const auto size = 1 + random.below(8);
    std::vector<BrokerInfo> brokers;
    std::set<std::optional<std::string>> racks;
    while (brokers.size() < size) {
      auto& broker = brokers.emplace_back(BrokerInfo{static_cast<NodeId>(brokers.size())});
      if (!random.one_in(4)) broker.rack = std::to_string(random.below(3));
      racks.insert(broker.rack);
    }
    const PlacementSpec spec{3 * size, 1 + random.below(size), random.below(size), random.below(size)};
    std::map<NodeId, int> led;
    for (const auto& replicas : place_replicas(brokers, spec)) {
      std::set<std::optional<std::string>> used;
      for (const auto broker : replicas) used.insert(brokers.at(raw(broker)).rack);
      EXPECT_EQ(std::set(replicas.begin(), replicas.end()).size(), spec.replication_factor);
      EXPECT_EQ(used.size(), std::min(spec.replication_factor, racks.size()));
      ++led[replicas.front()];
    }
    for (const auto& broker : brokers) EXPECT_EQ(led[broker.id], 3);
  }
}

class Topics : public CoreFixture {
 protected:
  ErrorCode remove(const std::string& name) {
    return serve(DeleteTopicsRequest{.topics = {{name}}}).topics.at(0).error_code;
  }

  void stopped(int broker, const PartitionId& id) {
    decide([&](Draft& draft) {
      decide_replicas_stopped(draft, NodeId{broker}, {{id, id}});
      return true;
    });
  }
};

TEST_F(Topics, EveryVersionCreatesAndDeletes) {
  for (std::int16_t version = 0; version <= CreateTopicsRequest::api.max_version; ++version) {
    EXPECT_EQ(serve(CreateTopicsRequest{{{"t", 2, 3}}}, version).topics.at(0).error_code, ErrorCode::none);
    EXPECT_EQ(image.find_topic("t")->partitions.size(), 2);
    const DeleteTopicsRequest request{.topics = {{"t"}}, .topic_names = {"t"}};
    const auto deleted = serve(request, std::min(version, DeleteTopicsRequest::api.max_version)).topics.at(0);
    EXPECT_EQ(deleted.error_code, ErrorCode::none);
    EXPECT_EQ(deleted.name, "t");
  }
}

TEST_F(Topics, TheAnswerShowsTheDefaultsAndSettingsInForce) {
  const auto result = create({.name = "t", .configs = {{"retention.ms", "1000"}}});
  EXPECT_EQ(result.num_partitions, settings.num_partitions);
  EXPECT_EQ(result.replication_factor, 3);
  EXPECT_EQ(result.topic_id, image.find_topic("t")->info.id);
  const auto retention =
      std::ranges::find(result.configs.value(), "retention.ms", &kafka::CreateTopicsResponse::Config::name);
  ASSERT_NE(retention, result.configs->end());
  EXPECT_EQ(retention->value, "1000");
  EXPECT_EQ(retention->config_source, raw(SettingSource::topic));
}

TEST_F(Topics, ABadTopicGetsKafkasErrorAndChangesNothing) {
  using enum ErrorCode;
  create({"a.b"});
  const auto manual = [](std::vector<CreateTopicsRequest::Assignment> parts) {
    return NewTopic{.name = "t", .assignments = std::move(parts)};
  };
  const std::vector<std::tuple<NewTopic, ErrorCode, std::string>> cases{
      {{"a.b"}, topic_already_exists, "Topic 'a.b' already exists."},
      {{"a_b"}, invalid_topic_exception, "collides with existing topic: a.b"},
      {{"a/b"}, invalid_topic_exception, "Topic name is invalid"},
      {{"__cluster_metadata"}, invalid_request, "prohibited"},
      {{"t", 0, 1}, invalid_partitions, "non-positive"},
      {{"t", 10'001, 1}, policy_violation, "Excessively large"},
      {{"t", 1, 0}, invalid_replication_factor, "larger than 0"},
      {{"t", 1, 4}, invalid_replication_factor, "only 3 broker(s) are registered"},
      {{.name = "t", .configs = {{"retention.ms"}}}, invalid_config, "Null value"},
      {{.name = "t", .configs = {{"retention.mss", "1"}}}, invalid_config, "retention.mss"},
      {{"t", 1, -1, {{0, ids({1})}}}, invalid_request, "numPartitions"},
      {{"t", -1, 1, {{0, ids({1})}}}, invalid_request, "replication factor"},
      {manual({{0, {}}}), invalid_replica_assignment, "empty replica list"},
      {manual({{0, ids({9})}}), invalid_replica_assignment, "no such broker"},
      {manual({{0, ids({1, 1})}}), invalid_replica_assignment, "more than once"},
      {manual({{1, ids({1})}}), invalid_replica_assignment, "consecutive"},
      {manual({{0, ids({1})}, {0, ids({2})}}), invalid_replica_assignment, "multiple"},
      {manual({{0, ids({1})}, {1, ids({1, 2})}}), invalid_replica_assignment, "not consistent"},
  };
  for (const auto& [topic, error, words] : cases) {
    const auto result = create(topic);
    EXPECT_EQ(result.error_code, error) << words;
    EXPECT_NE(result.error_message.value().find(words), std::string::npos) << *result.error_message;
    EXPECT_TRUE(records.empty());
  }
}

TEST_F(Topics, ADuplicateNameIsRefusedOnceAndTheRestGoesAhead) {
  const auto results = serve(CreateTopicsRequest{{{"twice"}, {"once"}, {"twice"}}}).topics;
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0].error_code, ErrorCode::invalid_request);
  EXPECT_EQ(image.topics().size(), 1);
}

TEST_F(Topics, ValidateOnlyCreatesNothing) {
  EXPECT_EQ(serve(CreateTopicsRequest{.topics = {{"t", 4}}, .validate_only = true}).topics.at(0).num_partitions, 4);
  EXPECT_TRUE(records.empty());
}

TEST_F(Topics, ABrokerThatIsDownGetsReplicasOnlyIfItMust) {
  kill({2});
  for (const auto& partition : image.find_topic(create({"two", 6, 2}).topic_id)->partitions) {
    EXPECT_FALSE(has_broker(partition.state.replicas, NodeId{2}));
  }
  for (const auto& partition : image.find_topic(create({"three", 6, 3}).topic_id)->partitions) {
    EXPECT_EQ(partition.state.replicas.back(), NodeId{2});
    EXPECT_EQ(partition.state.isr.size(), 2);
  }
  EXPECT_EQ(create({.name = "t", .assignments = {{0, ids({2})}}}).error_code, ErrorCode::invalid_replica_assignment);
}

TEST_F(Topics, DeletionFinishesAfterADeadBrokerReturns) {
  const auto id = create_on("t", {1, 2});
  kill({2});
  EXPECT_EQ(remove("t"), ErrorCode::none);
  EXPECT_EQ(remove("t"), ErrorCode::unknown_topic_or_partition);
  stopped(1, id);
  stopped(2, id);
  ASSERT_NE(image.find_topic("t"), nullptr);
  EXPECT_EQ(image.find_partition(id)->replica_phase(NodeId{2}), ReplicaPhase::deletion_ineligible);
  start({2});
  stopped(2, id);
  EXPECT_TRUE(image.topics().empty());
}

TEST_F(Topics, TheNameOfADeletedTopicIsFreeAtOnce) {
  const auto old = create_on("t", {1});
  remove("t");
  const auto fresh = create_on("t", {1});
  stopped(1, old);
  fail_over();
  EXPECT_NE(fresh, old);
  EXPECT_EQ(image.topics().size(), 1);
  EXPECT_EQ(summary_of(fresh), "leader 1, epoch 0, isr 1");
}

TEST_F(Topics, DeletionByIdAndItsMistakes) {
  using enum ErrorCode;
  const auto id = create_on("t", {1}).topic;
  const auto errors = [this](std::vector<DeleteTopicsRequest::Topic> topics) {
    std::vector<ErrorCode> all;
    for (const auto& result : serve(DeleteTopicsRequest{std::move(topics)}).topics) all.push_back(result.error_code);
    return all;
  };
  EXPECT_EQ(errors({{}, {"t", id}, {std::nullopt, Uuid{7, 7}}}),
            (std::vector{invalid_request, invalid_request, unknown_topic_id}));
  EXPECT_EQ(errors({{"t"}, {"t"}}), std::vector{invalid_request});
  EXPECT_EQ(errors({{"t"}, {std::nullopt, id}}), std::vector(2, invalid_request));
  settings.delete_topic_enable = false;
  EXPECT_EQ(remove("t"), topic_deletion_disabled);
  EXPECT_EQ(serve(DeleteTopicsRequest{.topic_names = {"t"}}, 2).topics.at(0).error_code, invalid_request);
  settings.delete_topic_enable = true;
  EXPECT_EQ(errors({{std::nullopt, id}}), std::vector{none});
}

TEST_F(Topics, ARequestThatCannotBeServedIsAnError) {
  const auto error = [this](const ForwardedRequest& request) {
    return decide([&](Draft& draft) { return decide_forwarded(draft, request); }).error;
  };
  EXPECT_EQ(error({CreateTopicsRequest::api.key, 99}), ErrorCode::unsupported_version);
  EXPECT_EQ(error({CreateTopicsRequest::api.key, 5, Bytes::copy_of("\x7f")}), ErrorCode::invalid_request);
}

TEST(Znodes, HaveKafkasShapes) {
  const PartitionRecord state{{.leader = NodeId{1}, .leader_epoch = LeaderEpoch{4}, .isr = ids({1, 2})}};
  EXPECT_EQ(znodes::format_state(state, ControllerEpoch{2}),
            R"({"version":1,"leader":1,"leader_epoch":4,"controller_epoch":2,"isr":[1,2]})");
  EXPECT_EQ(znodes::format_topic({{}, {ids({1, 2}), ids({2, 3})}}),
            R"({"version":3,"topic_id":"AAAAAAAAAAAAAAAAAAAAAA","partitions":{"0":[1,2],"1":[2,3]},)"
            R"("adding_replicas":{},"removing_replicas":{}})");
  EXPECT_EQ(znodes::format_producer_ids({NodeId{1}, 0, 999}),
            R"({"version":1,"broker":1,"block_start":"0","block_end":"999"})");
}

TEST(Znodes, UsersTextSurvivesAndBadJsonIsMalformed) {
  const Properties overrides{{"name", "a \"quoted\"\n\\ value"}};
  EXPECT_EQ(znodes::parse_config(znodes::format_config(overrides)), overrides);
  const BrokerRegistration broker{{.endpoint = {"::1", 9092}, .rack = "r\"1"}, Incarnation{7}, {1, 2}, {{{3, 4}, 5}}};
  const auto parsed = znodes::parse_broker(znodes::format_broker(broker, 0), NodeId{1}, BrokerEpoch{9});
  EXPECT_EQ(std::tie(parsed.info.endpoint, parsed.info.rack, parsed.incarnation, parsed.directory_id, parsed.damaged),
            std::tie(broker.info.endpoint, broker.info.rack, broker.incarnation, broker.directory_id, broker.damaged));
  for (const auto* data :
       {"", "[]", R"({"topic_id":"x"})", R"({"topic_id":"AAAAAAAAAAAAAAAAAAAAAA","partitions":{}})"}) {
    EXPECT_THROW((void)znodes::parse_topic(data, "t"), Malformed) << data;
  }
}

}  // namespace
}  // namespace understudy
