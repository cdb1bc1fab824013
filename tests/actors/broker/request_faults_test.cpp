// How connections carry out the rules of request faults.
#include "runtime/request_faults.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/kafka/all.hpp"
#include "protocol/kafka/first_error.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using Values = std::vector<std::string>;

constexpr auto named = SimulatedCluster::named_topics_version;
constexpr auto produce_key = kafka::ProduceRequest::api.key;
constexpr auto injected = ErrorCode::policy_violation;

// Gives every list one element, and every name a value.
template <class T>
void fill(T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = "orders";
  } else if constexpr (requires { value.has_value(); }) {
    fill(value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    fill(value.emplace_back());
  } else if constexpr (requires { T::field_names; }) {
    value.fields([](auto&... fields) { (fill(fields), ...); });
  }
}

class RequestFault : public testing::Test {
 protected:
  RequestFaults& table() { return cluster.runtime().request_faults(); }

  static kafka::ProduceRequest write(const std::string& value, std::int16_t acks = -1) {
    return SimulatedCluster::produce_request("orders", batch_of({value}), acks);
  }

  ErrorCode produce(const std::string& value) { return cluster.produce(1, "orders", batch_of({value})).error_code; }
  Values stored() { return values_of(cluster.fetch(1, "orders", 0).records); }

  template <class Request>
  void expect_refusals(const kafka::ApiVersionsResponse& served) {
    const auto api =
        std::ranges::find(served.api_keys, Request::api.key, &kafka::ApiVersionsResponse::ApiVersion::api_key);
    if (api == served.api_keys.end()) return;
    Request request;
    fill(request);
    if constexpr (requires { request.acks; }) request.acks = 1;
    for (auto version = Request::api.min_version; version <= api->max_version; ++version) {
      EXPECT_EQ(kafka::first_error(cluster.call(1, request, version)), injected)
          << Request::api.name << " v" << version;
    }
  }

  SimulatedCluster cluster;
  TopicId topic = cluster.create_topic("orders", {{1, 2}, {1, 2}, {2, 1}});
};

TEST_F(RequestFault, EveryApiIsRefusedInEveryVersionWithNoEffect) {
  const auto served = cluster.call(1, kafka::ApiVersionsRequest{"test", "1"});
  table().add({.id = 1, .error = injected});
  [&]<class... Requests>(kafka::MessageTypes<Requests...>) {
    (expect_refusals<Requests>(served), ...);
  }(kafka::AllRequests());
  EXPECT_GT(table().remove(1), std::ssize(served.api_keys));
  EXPECT_EQ(cluster.status().partitions_of("orders").size(), 3U);
}

TEST_F(RequestFault, ARefusalNamesWhatWasAskedAbout) {
  table().add({.id = 1, .error = injected});
  const kafka::OffsetCommitRequest commit{.group_id = "billing", .topics = {{"orders", {}, {{.index = 2}}}}};
  const auto committed = cluster.call(1, commit, 8).topics.at(0);
  EXPECT_EQ(committed.name, "orders");
  EXPECT_EQ(committed.partitions.at(0).index, 2);
  EXPECT_EQ(cluster.call(1, kafka::FindCoordinatorRequest{.coordinator_keys = {"billing"}}).coordinators.at(0).key,
            "billing");
  const auto metadata = cluster.call(1, kafka::MetadataRequest{});
  EXPECT_EQ(metadata.brokers.size(), 3U);
  EXPECT_EQ(metadata.topics.at(0).name, "orders");
  EXPECT_EQ(metadata.topics.at(0).error_code, injected);
}

TEST_F(RequestFault, OnlyTheNamedPartitionOfAProduceFails) {
  table().add({.id = 1, .error = injected, .api_key = produce_key, .topic = "orders", .partition = 0});
  auto request = write("a");
  request.topics[0].topic_id = topic;
  request.topics[0].partitions.push_back({1, batch_of({"b"}).bytes});
  const auto results = cluster.call(1, request).topics.at(0).partitions;
  EXPECT_EQ(results.at(0).error_code, injected);
  EXPECT_EQ(results.at(1).error_code, ErrorCode::none);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"c"}), -1, 1).error_code, ErrorCode::none);
  EXPECT_EQ(table().fired(1), 1);
  EXPECT_EQ(stored(), Values{});
  EXPECT_EQ(values_of(cluster.fetch(1, "orders", 0, 1).records), (Values{"b", "c"}));
}

TEST_F(RequestFault, AnIncrementalFetchIsAboutThePartitionsOfItsSession) {
  auto connection = cluster.connect(1);
  auto request = SimulatedCluster::fetch_request("orders", 0);
  request.session_epoch = 0;
  const kafka::FetchRequest next{.session_id = connection.call(request, named).session_id, .session_epoch = 1};
  table().add({.id = 1, .error = injected, .topic = "orders", .partition = 0});
  const auto response = connection.call(next, named);
  EXPECT_EQ(response.error_code, ErrorCode::none);
  EXPECT_EQ(response.topics.at(0).partitions.at(0).error_code, injected);
}

TEST_F(RequestFault, RulesNarrowByBrokerClientAndGroup) {
  table().add({.id = 1, .error = injected, .brokers = {NodeId{2}}});
  table().add({.id = 2, .error = injected, .client_id = "another"});
  table().add({.id = 3, .error = injected, .group = "billing"});
  EXPECT_EQ(produce("a"), ErrorCode::none);
  EXPECT_EQ(cluster.produce(2, "orders", batch_of({"b"}), -1, 2).error_code, injected);
  EXPECT_NE(cluster.call(1, kafka::HeartbeatRequest{"shipping"}).error_code, injected);
  EXPECT_EQ(cluster.call(1, kafka::HeartbeatRequest{"billing"}).error_code, injected);
  EXPECT_EQ(table().fired(2), 0);
}

TEST_F(RequestFault, AfterAndCountAreCountedAcrossBrokers) {
  table().add({.id = 1, .error = injected, .api_key = produce_key, .after = 1, .count = 2});
  EXPECT_EQ(produce("a"), ErrorCode::none);
  EXPECT_EQ(cluster.produce(2, "orders", batch_of({"b"}), -1, 2).error_code, injected);
  EXPECT_EQ(produce("c"), injected);
  EXPECT_FALSE(table().any());
  EXPECT_EQ(produce("d"), ErrorCode::none);
  EXPECT_EQ(table().remove(1), 2);
}

TEST_F(RequestFault, AnErrorWithoutAcksClosesTheConnection) {
  table().add({.id = 1, .error = injected, .api_key = produce_key});
  auto connection = cluster.connect(1);
  connection.send(write("a", 0), named);
  EXPECT_FALSE(connection.receive_frame());
  EXPECT_FALSE(connection.is_open());
}

TEST_F(RequestFault, ADelayedRequestTakesEffectAtOnceAndDelaysDoNotAddUp) {
  table().add({.id = 1, .effect = RequestEffect::delay, .delay = 2s, .api_key = produce_key});
  auto connection = cluster.connect(1);
  connection.send(write("a"), named);
  connection.send(write("b"), named);
  EXPECT_FALSE(connection.receive_frame(1s));
  EXPECT_EQ(stored(), (Values{"a", "b"}));
  EXPECT_FALSE(connection.receive_frame(800ms));
  EXPECT_TRUE(connection.receive_frame(500ms));
  EXPECT_TRUE(connection.receive_frame(500ms));
}

TEST_F(RequestFault, ADroppedResponseTakesEffectOnceAndNothingBehindItDoes) {
  table().add({.id = 1, .effect = RequestEffect::drop_response, .api_key = produce_key});
  auto connection = cluster.connect(1);
  connection.send(write("a"), named);
  connection.send(write("b"), named);
  EXPECT_FALSE(connection.receive_frame());
  EXPECT_FALSE(connection.is_open());
  EXPECT_EQ(produce("c"), ErrorCode::none);
  EXPECT_EQ(stored(), (Values{"a", "c"}));
}

TEST_F(RequestFault, AHeldRequestAndThoseBehindItOutliveTheirConnection) {
  table().add({.id = 1, .effect = RequestEffect::hold_request, .api_key = produce_key, .count = 1});
  {
    auto connection = cluster.connect(1);
    connection.send(write("late"), named);
    connection.send(kafka::CreateTopicsRequest{{{"later", 1, 1}}});
    EXPECT_FALSE(connection.receive_frame(1s));
  }
  cluster.pass(1h);
  EXPECT_EQ(produce("early"), ErrorCode::none);
  EXPECT_EQ(cluster.status().topic("later"), nullptr);
  table().remove(1);
  cluster.pass(1s);
  EXPECT_EQ(stored(), (Values{"early", "late"}));
  EXPECT_EQ(cluster.status().partitions_of("later").size(), 1U);
}

TEST_F(RequestFault, ADiscardedRequestHasNoEffectAndClosesItsConnection) {
  table().add({.id = 1, .effect = RequestEffect::hold_request, .api_key = produce_key});
  auto connection = cluster.connect(1);
  connection.send(write("a"), named);
  EXPECT_FALSE(connection.receive_frame(1s));
  table().remove(1, true);
  EXPECT_FALSE(connection.receive_frame());
  EXPECT_FALSE(connection.is_open());
  EXPECT_EQ(stored(), Values{});
}

TEST_F(RequestFault, AHeldResponseIsSentOrDiscardedAtTheEnd) {
  for (const bool discard : {false, true}) {
    table().add({.id = 1, .effect = RequestEffect::hold_response, .api_key = produce_key});
    auto connection = cluster.connect(1);
    connection.send(write("a"), named);
    EXPECT_FALSE(connection.receive_frame(1min));
    EXPECT_EQ(stored().size(), discard ? 2U : 1U);
    table().remove(1, discard);
    EXPECT_EQ(connection.receive_frame().has_value(), !discard);
    EXPECT_EQ(connection.is_open(), !discard);
  }
}

TEST_F(RequestFault, AHeldRequestDiesWithItsBroker) {
  table().add({.id = 1, .effect = RequestEffect::hold_request, .api_key = produce_key});
  auto connection = cluster.connect(1);
  connection.send(write("a"), named);
  cluster.pass(1s);
  cluster.inject(FaultKind::kill, "broker:1");
  cluster.heal();
  EXPECT_EQ(table().remove(1), 1);
  cluster.pass(1s);
  EXPECT_EQ(stored(), Values{});
}

}  // namespace
}  // namespace understudy
