// With the process capped at 1 GiB and every setting at its default, each limit is passed while librdkafka writes and
// reads.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <list>

#include "actors/zookeeper/ops.hpp"
#include "protocol/kafka/all.hpp"
#include "protocol/kafka/first_error.hpp"
#include "protocol/records/record.hpp"
#include "protocol/zookeeper/client_wire.hpp"
#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CappedCluster DISABLED_CappedCluster  // A sanitizer maps terabytes.
#endif

class CappedCluster : public testing::Test {
 protected:
  static constexpr std::int16_t named_version = 12;

  void SetUp() override {
    const auto ready = process_.read_line();
    bootstrap_ = ready_field(ready, "bootstrap");
    control_ = ready_field(ready, "control");
    zookeeper_ = ready_field(ready, "zookeeper");
    ASSERT_EQ(command({"topics", "--create", "--topic", "flood", "--replica-assignment", "1:2:3"}).status, 0);
    ASSERT_EQ(command({"topics", "--create", "--topic", "orders", "--replica-assignment", "1:2:3"}).status, 0);
    ASSERT_EQ(command({"wait", "healthy"}).status, 0);
    producer_.emplace(bootstrap_, "orders");
    expect_ordinary_client_works();
  }

  void TearDown() override {
    expect_ordinary_client_works();
    process_.close_input();
    const auto result = process_.wait();
    EXPECT_EQ(result.status, 0) << result.err;
  }

  void expect_ordinary_client_works() {
    const auto records = numbered(std::string(5000, 'x'), 40);
    ASSERT_EQ(producer_->write(records), RdKafka::ERR_NO_ERROR);
    written_ += records.size();
    EXPECT_EQ(rdkafka::Consumer(bootstrap_, "orders", {{"fetch.wait.max.ms", "10"}}).read().size(), written_);
  }

  [[nodiscard]] ProcessResult command(const Words& words) const {
    return run_understudy(words + Words{"--control", control_});
  }
  [[nodiscard]] std::string broker(NodeId id = NodeId{1}) const {
    return bench::split_addresses(bootstrap_).at(static_cast<std::size_t>(raw(id) - 1));
  }

  static kafka::ProduceRequest write_of(Bytes batch) {
    return {.acks = 1, .timeout_ms = 30'000, .topics = {{.name = "flood", .partitions = {{0, std::move(batch)}}}}};
  }

  static Batch batch_holding(std::size_t size, const BatchOptions& options = {}) {
    const Record record{.timestamp = std::time(nullptr) * 1000, .value = Bytes::copy_of(std::string(size, 'x'))};
    return build_batch({&record, 1}, options);
  }

  // Sends requests to the coordinator of each key, until one is refused. Gives how many were not.
  int count_until_refused(std::int8_t key_type, const auto& request_for, std::int16_t version) {
    std::map<NodeId, bench::Connection> brokers;
    bench::Connection finder(broker());
    for (int count = 0; count < 100'000;) {
      const auto key = std::to_string(count);
      const auto node = finder.call(kafka::FindCoordinatorRequest{key, key_type}, 3).node_id;
      if (node == no_node) continue;
      const auto error =
          kafka::first_error(brokers.try_emplace(node, broker(node)).first->second.call(request_for(key), version));
      if (error == ErrorCode::policy_violation) return count;
      count += error == ErrorCode::none ? 1 : 0;
    }
    return -1;
  }

  Process process_{{"prlimit", "--data=1073741824", UNDERSTUDY_PROGRAM, "up", "--ephemeral", "--port", "0", "--json",
                    "--exit-on-stdin-close"}};
  std::string bootstrap_;
  std::string control_;
  std::string zookeeper_;
  std::optional<rdkafka::Producer> producer_;
  std::size_t written_ = 0;
};

TEST_F(CappedCluster, RefusesHugeRequestsArraysAndAnswers) {
  bench::Connection huge(broker());
  huge.send_bytes({Bytes::copy_of("\x7f\xff\xff\xff")});
  EXPECT_THROW(std::ignore = huge.receive_frame(), bench::Disconnected);

  const auto many_names = [this](std::size_t count) {
    kafka::MetadataRequest request{.allow_auto_topic_creation = false};
    for (request.topics.emplace(); request.topics->size() < count;)
      request.topics->push_back({.name = std::to_string(request.topics->size())});
    return bench::Connection(broker()).call(request, 9).topics.size();
  };
  EXPECT_EQ(many_names(kafka::decoded_elements_max), kafka::decoded_elements_max);
  EXPECT_THROW(many_names(kafka::decoded_elements_max + 1), bench::Disconnected);

  kafka::DescribeConfigsRequest settings;
  settings.resources.assign(400'000, {2, "orders"});
  EXPECT_EQ(bench::Connection(broker()).call(settings, 4).results.back().error_code, ErrorCode::policy_violation);
  EXPECT_THROW(bench::Connection(broker()).call(kafka::DescribeGroupsRequest{Words(400'000, "group")}, 5),
               bench::Disconnected);
}

TEST_F(CappedCluster, RefusesBatchesThatExpandTooFar) {
  const auto request = write_of(batch_holding(200 << 20, {.compression = Compression::zstd}).bytes);
  std::list<bench::Connection> senders;
  for (int count = 0; count < 8; ++count) senders.emplace_back(broker()).send(request, named_version);
  expect_ordinary_client_works();
  for (auto& sender : senders) {
    const auto response = kafka::decode_response<kafka::ProduceResponse>(sender.receive_frame(), named_version);
    EXPECT_THAT(response.topics.at(0).partitions.at(0).error_message.value_or(""), HasSubstr("128 MiB"));
  }
}

TEST_F(CappedCluster, RefusesConnectionsPastTheLimit) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  std::list<bench::Connection> connections;
  const auto fill = [&] {
    while (connections.size() < 3000) connections.emplace_back(broker()).call(kafka::ApiVersionsRequest{}, 0);
  };
  EXPECT_THROW(fill(), bench::Disconnected);
  EXPECT_THAT(process_.read_errors_until("max.connections"), HasSubstr("max.connections, 2048"));
  EXPECT_EQ(producer_->write(numbered("connected before", 1)), RdKafka::ERR_NO_ERROR);
  ++written_;
}

TEST_F(CappedCluster, OutlastsRequestsThatAreNeverFinished) {
  const BytesList start{Bytes::copy_of(std::string("\x06\0\0\0", 4) + std::string(20'000, 'x'))};
  std::list<bench::Connection> stallers;
  for (int count = 0; count < 40; ++count) stallers.emplace_back(broker()).send_bytes(start);
  const BytesList smaller{Bytes::copy_of(std::string("\0\x10\0\0", 4) + std::string(20'000, 'x'))};
  for (int count = 0; count < 1200; ++count) stallers.emplace_back(broker()).send_bytes(smaller);
  expect_ordinary_client_works();
  EXPECT_THAT(process_.read_errors_until("queued.max"), HasSubstr("while queued.max.request.bytes was used up"));
}

TEST_F(CappedCluster, DoesNotGrowForClientsThatNeverRead) {
  const auto megabyte = write_of(batch_holding(1'000'000).bytes);
  bench::Connection writer(broker());
  for (int count = 0; count < 60; ++count) writer.call(megabyte, named_version);
  const kafka::FetchRequest everything{
      .max_bytes = INT32_MAX, .topics = {{.name = "flood", .partitions = {{.partition_max_bytes = INT32_MAX}}}}};
  std::list<bench::Connection> deaf;
  while (deaf.size() < 150) {
    deaf.emplace_back(broker());
    for (int count = 0; count < 20; ++count) deaf.back().send(everything, named_version);
  }
  expect_ordinary_client_works();
  EXPECT_THAT(process_.read_errors_until("queued.max"), HasSubstr("unread replies"));
}

TEST_F(CappedCluster, RefusesPartitionsPastTheLimit) {
  ProcessResult created{.status = 0};
  int topics = 0;
  for (; created.status == 0 && topics < 100; ++topics) {
    created = command({"topics", "--create", "--topic", std::to_string(topics), "--partitions", "1000"});
  }
  EXPECT_EQ(topics, 17);
  EXPECT_THAT(created.err + created.out, HasSubstr("more than max.partitions, 16384"));
}

TEST_F(CappedCluster, RefusesGroupsAndTransactionalIdsPastTheLimits) {
  const auto commit = [](const std::string& id) {
    return kafka::OffsetCommitRequest{.group_id = id, .topics = {{.name = "orders", .partitions = {{}}}}};
  };
  EXPECT_THAT(count_until_refused(0, commit, 8), testing::AllOf(testing::Gt(20'000), testing::Le(32'768)));
  const auto init = [](const std::string& id) { return kafka::InitProducerIdRequest{id, 1000}; };
  EXPECT_THAT(count_until_refused(1, init, 4), testing::AllOf(testing::Gt(20'000), testing::Le(32'768)));
}

TEST_F(CappedCluster, RefusesNewProducersOnAPartitionThatHasTooMany) {
  bench::Connection writer(broker());
  const auto write_as = [&](ProducerId id, std::int32_t sequence) {
    const auto batch = batch_holding(1, {.producer_id = id, .producer_epoch = 0, .base_sequence = sequence});
    return kafka::first_error(writer.call(write_of(batch.bytes), named_version));
  };
  for (ProducerId id = 0; id < 8192; ++id) ASSERT_EQ(write_as(id, 0), ErrorCode::none);
  EXPECT_EQ(write_as(8192, 0), ErrorCode::policy_violation);
  EXPECT_EQ(write_as(0, 1), ErrorCode::none);
}

TEST_F(CappedCluster, ServesFetchesWithoutASessionPastTheLimits) {
  kafka::FetchRequest request{.session_epoch = 0, .topics = {{.name = "absent"}}};
  const auto sessions_until_refused = [&](std::size_t partitions) {
    auto& wanted = request.topics.front().partitions;
    for (wanted.clear(); wanted.size() < partitions;)
      wanted.push_back({.index = static_cast<std::int32_t>(wanted.size())});
    std::list<bench::Connection> holders;
    while (holders.size() < 1500 && holders.emplace_back(broker()).call(request, named_version).session_id != 0) {
    }
    return holders.size() - 1;
  };
  EXPECT_EQ(sessions_until_refused(30'000), 2);
  EXPECT_LE(sessions_until_refused(1), 1000);
}

TEST_F(CappedCluster, RefusesZnodesAndWatchesPastTheLimit) {
  const auto count_until_quota = [this](const auto& op_for) {
    bench::Connection session(zookeeper_);
    session.send_frame(zk::encode_greeting({40'000}, 0));
    std::ignore = session.receive_frame();
    for (int count = 0; count < 2000; ++count) {
      session.send_frame(zk::encode_operation(count, op_for(std::to_string(count))));
      if (zk::decode_reply(session.receive_frame()).error == ZkError::quota_exceeded) return count;
    }
    return -1;
  };
  const std::string bulk(500'000, 'x');
  EXPECT_NEAR(count_until_quota([&](const std::string& name) { return ZkOp{ZkOpKind::create, "/" + name, bulk}; }), 134,
              3);
  EXPECT_NEAR(count_until_quota([&](const std::string& name) { return zk::watching(zk::exists("/" + name + bulk)); }),
              67, 3);
}

}  // namespace
}  // namespace understudy
