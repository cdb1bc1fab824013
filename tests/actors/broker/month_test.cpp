// A cluster that is used every hour, for two months, under Kafka's default retention.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"
#include "runtime/disk/file_system.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

// Of each topic's logs, and of each node's whole directory.
using Sizes = std::map<std::string, std::int64_t>;

std::int64_t bytes_under(FileSystem& files, const std::string& directory) {
  std::int64_t bytes = 0;
  for (const auto& name : files.list(directory)) {
    const auto path = (std::filesystem::path(directory) / name).string();
    bytes +=
        files.list(path).empty() ? static_cast<std::int64_t>(files.size(path).value_or(0)) : bytes_under(files, path);
  }
  return bytes;
}

class Months : public testing::Test {
 protected:
  Months() {
    cluster_.create_topic("orders");
    cluster_.create_topic("__consumer_offsets", {{1, 2, 3}}, {{"cleanup.policy", "compact"}});
    cluster_.create_topic("__transaction_state", {{1, 2, 3}}, {{"cleanup.policy", "compact"}});
  }

  // Gives the largest sizes that those days saw.
  Sizes use_for(int days) {
    Sizes peak;
    for (int step = 0; step < days * 8; ++step) {
      use_once("job-" + std::to_string(++jobs_));
      cluster_.pass(3h);
      for (const auto& [name, bytes] : sizes()) peak[name] = std::max(peak[name], bytes);
    }
    return peak;
  }

 private:
  // Each job brings a transactional id, a producer id, a group and a topic that are never used again.
  void use_once(const std::string& job) {
    const auto producer = cluster_.call(1, kafka::InitProducerIdRequest{job, 60'000});
    ASSERT_EQ(producer.error_code, ErrorCode::none);
    const auto now = 1'700'000'000'000 + cluster_.runtime().elapsed() / 1ms;
    const BatchOptions options{Compression::none, producer.producer_id, producer.producer_epoch, 0, true};
    auto write = SimulatedCluster::produce_request("orders", batch_of({std::string(4000, 'x')}, options, now));
    write.transactional_id = job;
    ASSERT_EQ(cluster_.call(1, write, 12).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
    const kafka::EndTxnRequest end{job, producer.producer_id, producer.producer_epoch, jobs_ % 2 == 0};
    ASSERT_EQ(cluster_.call(1, end, 5).error_code, ErrorCode::none);

    const kafka::OffsetCommitRequest commit{.group_id = job,
                                            .topics = {{.name = "orders", .partitions = {{0, jobs_}}}}};
    ASSERT_EQ(cluster_.call(1, commit, 8).topics.at(0).partitions.at(0).error_code, ErrorCode::none);

    cluster_.create_topic(job, std::vector<std::vector<int>>(8, {1, 2, 3}));
    cluster_.produce(1, job, batch_of({"scratch"}, {}, now));
    cluster_.call(1, kafka::DeleteTopicsRequest{.topics = {{job}}, .timeout_ms = 30'000});
  }

  Sizes sizes() {
    Sizes sizes;
    const auto described = cluster_.call(2, kafka::DescribeLogDirsRequest{.topics = std::nullopt});
    for (const auto& topic : described.results.at(0).topics) sizes[topic.name] = topic.partitions.at(0).partition_size;
    for (const auto node : {NodeId{1}, NodeId{2}, zookeeper_node}) {
      sizes[node_name(node)] = bytes_under(cluster_.runtime().files(node), "");
    }
    return sizes;
  }

  // Slow timers keep the run short. The journal's bound is lowered to match how little is written.
  SimulatedCluster cluster_{3,
                            {{"zookeeper.session.timeout.ms", "14400000"},
                             {"log.cleaner.backoff.ms", "3600000"},
                             {"log.retention.check.interval.ms", "3600000"},
                             {"offsets.retention.check.interval.ms", "3600000"},
                             {"transaction.abort.timed.out.transaction.cleanup.interval.ms", "3600000"}},
                            1,
                            {},
                            {.replay_bytes = 64 << 10}};
  int jobs_ = 0;
};

TEST_F(Months, TheSecondTakesNoMoreSpaceThanTheFirst) {
  const auto first = use_for(31);
  const auto second = use_for(31);
  ASSERT_EQ(first.size(), 6U);
  ASSERT_EQ(second.size(), 6U);
  for (const auto& [name, bytes] : second) {
    EXPECT_GT(bytes, 0) << name;
    EXPECT_LE(bytes, first.at(name) * 11 / 10) << name;
  }
  // A segment is written to for a week, and kept for a week after that.
  EXPECT_LE(second.at("orders"), 15 * 8 * 4200);
}

}  // namespace
}  // namespace understudy
