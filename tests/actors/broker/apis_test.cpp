// What a healthy cluster answers on the wire.
#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/offsets.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using Values = std::vector<std::string>;
using kafka::FetchResponse;

class Apis : public testing::Test {
 protected:
  kafka::FetchRequest fetch_both(std::int32_t partition_max_bytes = 1 << 20) {
    kafka::FetchRequest request{.min_bytes = 1, .topics = {{.topic_id = topic}}};
    for (const int index : {0, 1}) {
      request.topics[0].partitions.push_back({.index = index, .partition_max_bytes = partition_max_bytes});
    }
    return request;
  }

  kafka::ListOffsetsResponse::Partition list_offset(Timestamp timestamp) {
    const kafka::ListOffsetsRequest request{.topics = {{"orders", {{.timestamp = timestamp}}}}};
    return cluster.call(1, request).topics.at(0).partitions.at(0);
  }

  SimulatedCluster cluster;
  TopicId topic = cluster.create_topic("orders", {{1, 2}, {1, 2}});
};

TEST_F(Apis, ProduceAndFetchWorkInEveryVersion) {
  Values written;
  for (auto version = kafka::ProduceRequest::api.min_version; version <= kafka::ProduceRequest::api.max_version;
       ++version) {
    auto request =
        SimulatedCluster::produce_request("orders", batch_of({written.emplace_back(std::to_string(version))}));
    request.topics[0].topic_id = topic;
    EXPECT_EQ(cluster.call(1, request, version).topics.at(0).partitions.at(0).base_offset, std::ssize(written) - 1);
  }
  for (auto version = kafka::FetchRequest::api.min_version; version <= kafka::FetchRequest::api.max_version;
       ++version) {
    auto request = SimulatedCluster::fetch_request("orders", 0);
    request.topics[0].topic_id = topic;
    EXPECT_EQ(values_of(cluster.call(1, request, version).topics.at(0).partitions.at(0).records), written);
  }
}

TEST_F(Apis, ProduceNamesWhyItCannotWrite) {
  const auto batch = batch_of({"a"});
  EXPECT_EQ(cluster.produce(1, "nothing", batch).error_code, ErrorCode::unknown_topic_or_partition);
  EXPECT_EQ(cluster.produce(1, "orders", batch, -1, 2).error_code, ErrorCode::unknown_topic_or_partition);
  EXPECT_EQ(cluster.produce(2, "orders", batch).error_code, ErrorCode::not_leader_or_follower);
  EXPECT_EQ(cluster.produce(3, "orders", batch, -1, 1).error_code, ErrorCode::not_leader_or_follower);
  EXPECT_EQ(cluster.produce(1, "orders", batch, 2).error_code, ErrorCode::invalid_required_acks);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({std::string(2 << 20, 'x')})).error_code,
            ErrorCode::message_too_large);
  EXPECT_EQ(cluster.fetch(1, "orders", 0).high_watermark, 0);
}

TEST_F(Apis, AcksZeroHasNoResponseAndAFailureClosesTheConnection) {
  auto connection = cluster.connect(1);
  connection.send(SimulatedCluster::produce_request("orders", batch_of({"a"}), 0), 12);
  EXPECT_FALSE(connection.receive_frame(1s));
  EXPECT_TRUE(connection.is_open());
  connection.send(SimulatedCluster::produce_request("nothing", batch_of({"b"}), 0), 12);
  EXPECT_FALSE(connection.receive_frame(1s));
  EXPECT_FALSE(connection.is_open());
  EXPECT_EQ(values_of(cluster.fetch(1, "orders", 0).records), Values{"a"});
}

TEST_F(Apis, RecordsSentJustBeforeACloseAreKept) {
  {
    auto connection = cluster.connect(1);
    for (int count = 0; count < 500; ++count) {
      connection.send(SimulatedCluster::produce_request("orders", batch_of({"a"}), 0), 12);
    }
  }
  cluster.pass(1s);
  EXPECT_EQ(cluster.fetch(1, "orders", 0).high_watermark, 500);
}

TEST_F(Apis, PipelinedRequestsTakeEffectAndAreAnsweredInOrder) {
  auto connection = cluster.connect(1);
  // Noise does not compress, so this batch is checked on a worker while the next ones wait.
  Random random(1);
  std::string noise(100'000, ' ');
  std::ranges::generate(noise, [&] { return static_cast<char>(random.next()); });
  connection.send(SimulatedCluster::produce_request("orders", batch_of({noise}, {Compression::gzip})), 12);
  connection.send(SimulatedCluster::produce_request("orders", batch_of({"b"}), 1), 12);
  connection.send(SimulatedCluster::produce_request("orders", batch_of({"c"})), 12);
  connection.send(SimulatedCluster::fetch_request("orders", 0), 12);
  for (const Offset offset : {0, 1, 2}) {
    EXPECT_EQ(connection.receive<kafka::ProduceResponse>(12).topics.at(0).partitions.at(0).base_offset, offset);
  }
  EXPECT_EQ(values_of(connection.receive<FetchResponse>(12).topics.at(0).partitions.at(0).records),
            (Values{noise, "b", "c"}));
}

TEST_F(Apis, AFetchWaitsForItsMinimumOrItsTime) {
  auto consumer = cluster.connect(1);
  auto request = fetch_both();
  request.max_wait_ms = 10'000;
  request.min_bytes = 1000;
  consumer.send(request);
  cluster.produce(1, "orders", batch_of({"a"}));
  cluster.produce(1, "orders", batch_of({"b"}));
  EXPECT_FALSE(consumer.receive_frame(5s));
  const std::string large(1000, 'x');
  cluster.produce(1, "orders", batch_of({large}), -1, 1);
  auto start = cluster.runtime().elapsed();
  const auto partitions = consumer.receive<FetchResponse>().topics.at(0).partitions;
  EXPECT_LT(cluster.runtime().elapsed() - start, 1s);
  EXPECT_EQ(values_of(partitions.at(0).records), (Values{"a", "b"}));
  EXPECT_EQ(values_of(partitions.at(1).records), Values{large});

  request.min_bytes = 1 << 20;
  start = cluster.runtime().elapsed();
  EXPECT_EQ(values_of(consumer.call(request).topics.at(0).partitions.at(1).records), Values{large});
  EXPECT_GE(cluster.runtime().elapsed() - start, 10s);
}

TEST_F(Apis, OnlyTheFirstBatchMayExceedAFetchsLimits) {
  const std::string large(1000, 'x');
  for (const int partition : {0, 0, 1}) cluster.produce(1, "orders", batch_of({large}), -1, partition);
  for (const bool cold : {false, true}) {
    if (cold) cluster.pass(5s);
    auto partitions = cluster.call(1, fetch_both(10)).topics.at(0).partitions;
    EXPECT_EQ(values_of(partitions.at(0).records), Values{large});
    EXPECT_EQ(values_of(partitions.at(1).records), Values());
    EXPECT_EQ(partitions.at(1).high_watermark, 1);

    auto request = fetch_both();
    request.max_bytes = 2500;
    partitions = cluster.call(1, request).topics.at(0).partitions;
    EXPECT_EQ(values_of(partitions.at(0).records), Values(2, large));
    EXPECT_EQ(values_of(partitions.at(1).records), Values());
  }
}

TEST_F(Apis, AFetchWithAnErrorDoesNotWait) {
  auto request = fetch_both();
  request.max_wait_ms = 600'000;
  request.topics[0].partitions[1].fetch_offset = 1;
  EXPECT_EQ(cluster.call(1, request).topics.at(0).partitions.at(1).error_code, ErrorCode::offset_out_of_range);
  request.topics[0].topic_id = {1, 1};
  EXPECT_EQ(cluster.call(1, request).topics.at(0).partitions.at(0).error_code, ErrorCode::unknown_topic_id);
  EXPECT_EQ(cluster.call(2, SimulatedCluster::fetch_request("orders", 0), 10).topics.at(0).partitions.at(0).error_code,
            ErrorCode::not_leader_or_follower);
}

TEST_F(Apis, ASessionAnswersOnlyWithWhatChanged) {
  auto consumer = cluster.connect(1);
  auto first = fetch_both();
  first.session_epoch = 0;
  const auto opened = consumer.call(first);
  ASSERT_NE(opened.session_id, 0);
  EXPECT_EQ(opened.topics.at(0).partitions.size(), 2U);

  kafka::FetchRequest next{.session_id = opened.session_id, .session_epoch = 1};
  EXPECT_TRUE(consumer.call(next).topics.empty());
  EXPECT_EQ(consumer.call(next).error_code, ErrorCode::invalid_fetch_session_epoch);

  cluster.produce(1, "orders", batch_of({"a"}), -1, 1);
  next.session_epoch = 2;
  const auto changed = consumer.call(next).topics.at(0).partitions;
  ASSERT_EQ(changed.size(), 1U);
  EXPECT_EQ(changed[0].index, 1);
  EXPECT_EQ(values_of(changed[0].records), Values{"a"});

  next.session_epoch = 3;
  next.forgotten_topics = {{.topic_id = topic, .partitions = {1}}};
  EXPECT_TRUE(consumer.call(next).topics.empty());
  ++next.session_id;
  EXPECT_EQ(consumer.call(next).error_code, ErrorCode::fetch_session_id_not_found);
}

TEST_F(Apis, DeletingATopicEndsAWaitingFetchAndItsSuccessorStartsEmpty) {
  cluster.produce(1, "orders", batch_of({"old"}), -1, 1);
  auto consumer = cluster.connect(1);
  auto request = fetch_both();
  request.max_wait_ms = 600'000;
  request.topics[0].partitions.pop_back();
  consumer.send(request);
  cluster.pass(1s);
  EXPECT_EQ(cluster.call(2, kafka::DeleteTopicsRequest{.topics = {{"orders"}}}).topics.at(0).error_code,
            ErrorCode::none);
  EXPECT_NE(consumer.receive<FetchResponse>().topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  EXPECT_NE(cluster.create_topic("orders", {{1, 2}, {1, 2}}), topic);
  EXPECT_EQ(cluster.produce(1, "orders", batch_of({"new"}), -1, 1).base_offset, 0);
}

TEST_F(Apis, ListOffsetsFindsEndsAndTimes) {
  EXPECT_EQ(list_offset(-1).offset, 0);
  EXPECT_EQ(list_offset(-3).offset, -1);
  for (const Timestamp time : {100, 300, 200}) cluster.produce(1, "orders", batch_of({"a"}, {}, time));
  EXPECT_EQ(list_offset(-2).offset, 0);
  EXPECT_EQ(list_offset(-1).offset, 3);
  EXPECT_EQ(list_offset(-3).offset, 1);
  EXPECT_EQ(list_offset(150).offset, 1);
  EXPECT_EQ(list_offset(150).timestamp, 300);
  EXPECT_EQ(list_offset(301).offset, -1);
  EXPECT_EQ(list_offset(-99).error_code, ErrorCode::unsupported_version);
}

TEST_F(Apis, MetadataMakesATopicOnlyWhenAllowed) {
  const auto ask = [&](const std::string& name, bool allowed) {
    const kafka::MetadataRequest request{std::vector{kafka::MetadataRequest::Topic{.name = name}}, allowed};
    return cluster.call(2, request).topics.at(0);
  };
  EXPECT_EQ(ask("fresh", false).error_code, ErrorCode::unknown_topic_or_partition);
  EXPECT_EQ(ask("no spaces", true).error_code, ErrorCode::invalid_topic_exception);
  EXPECT_EQ(ask("fresh", true).partitions.at(0).isr_nodes.size(), 3U);
  EXPECT_EQ(cluster.call(2, kafka::MetadataRequest{}).topics.size(), 2U);
}

TEST_F(Apis, ProducerIdsAreNeverGivenTwice) {
  std::set<ProducerId> ids;
  for (int round = 0; round < 2; ++round) {
    for (const int broker : {1, 1, 2, 3}) {
      const auto id = cluster.call(broker, kafka::InitProducerIdRequest{}).producer_id;
      EXPECT_TRUE(id >= 0 && ids.insert(id).second);
    }
    cluster.inject(FaultKind::power_cut, "all");
    cluster.heal();
  }
}

TEST_F(Apis, ATooNewApiVersionsIsAnsweredInVersionZero) {
  auto connection = cluster.connect(1);
  connection.send_frame({Bytes::copy_of(std::string_view("\0\x12\0\x63\0\0\0\1\0\0\0", 11))});
  const auto response = connection.receive<kafka::ApiVersionsResponse>(0);
  EXPECT_EQ(response.error_code, ErrorCode::unsupported_version);
  EXPECT_EQ(response.api_keys.size(), 1U);
  EXPECT_EQ(connection.call(kafka::ApiVersionsRequest{"test", "1"}).error_code, ErrorCode::none);
}

TEST_F(Apis, GarbageClosesOnlyItsOwnConnection) {
  auto healthy = cluster.connect(1);
  const auto whole =
      Bytes::join(kafka::encode_request(SimulatedCluster::produce_request("orders", batch_of({"a"})), 12, 0, ""));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    auto connection = cluster.connect(1);
    connection.send_frame({whole.slice(0, size)});
    EXPECT_FALSE(connection.receive_frame());
    EXPECT_FALSE(connection.is_open());
  }
  EXPECT_EQ(healthy.call(fetch_both()).topics.at(0).partitions.at(0).high_watermark, 0);
}

TEST_F(Apis, AnIdleConnectionIsClosed) {
  auto connection = cluster.connect(1);
  EXPECT_FALSE(connection.receive_frame(9min));
  EXPECT_TRUE(connection.is_open());
  EXPECT_FALSE(connection.receive_frame(2min));
  EXPECT_FALSE(connection.is_open());
}

}  // namespace
}  // namespace understudy
