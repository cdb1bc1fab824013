// Retention, DeleteRecords and compaction, on a whole cluster.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "protocol/kafka/offsets.hpp"
#include "protocol/kafka/transactions.hpp"
#include "runtime/disk/file_system.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using Table = std::map<std::string, std::string>;

class LogLife : public testing::TestWithParam<int> {
 protected:
  void create(Properties settings) {
    settings.emplace("internal.segment.bytes", "1000");
    cluster.create_topic("table", {{1, 2, 3}}, settings);
  }

  void create_compacted() {
    create({{"cleanup.policy", "compact"}, {"delete.retention.ms", "5000"}, {"min.cleanable.dirty.ratio", "0.01"}});
  }

  int leader() {
    cluster.wait({Condition::Kind::leader, {"table", 0}});
    return raw(cluster.status().partition({"table", 0})->state.leader);
  }

  Timestamp now() { return 1'700'000'000'000 + cluster.runtime().elapsed() / 1ms; }

  // An empty value is a tombstone.
  void put(const std::string& key, const std::string& value, const BatchOptions& options = {}) {
    const Record record{.timestamp = now(),
                        .key = Bytes::copy_of(key),
                        .value = value.empty() ? std::nullopt : std::optional(Bytes::copy_of(value))};
    ASSERT_EQ(cluster.produce(leader(), "table", build_batch({&record, 1}, options)).error_code, ErrorCode::none);
  }

  // Enough to close the segment that came before.
  void fill() {
    for (int count = 0; count < 3; ++count) put("filler", std::string(500, 'x'));
  }

  std::vector<Record> read(int broker) {
    std::vector<Record> records;
    const kafka::ListOffsetsRequest earliest{.replica_id = NodeId{-2}, .topics = {{"table", {{.timestamp = -2}}}}};
    for (auto offset = cluster.call(broker, earliest).topics.at(0).partitions.at(0).offset;;) {
      const auto fetched = cluster.fetch(broker, "table", offset);
      EXPECT_EQ(fetched.error_code, ErrorCode::none);
      if (fetched.records.empty()) {
        EXPECT_EQ(offset, fetched.high_watermark);
        return records;
      }
      for (const auto& batch : split_batches(Bytes::join(fetched.records))) {
        for (auto& record : read_records(batch)) records.push_back(std::move(record));
        offset = batch.header.end_offset();
      }
    }
  }

  Table table(int broker) {
    Table rows;
    for (const auto& record : read(broker)) {
      const std::string key(record.key.value().text());
      record.value ? void(rows[key] = record.value->text()) : void(rows.erase(key));
    }
    rows.erase("filler");
    return rows;
  }

  std::ptrdiff_t count(int broker, std::string_view key) {
    return std::ranges::count_if(read(broker),
                                 [key](const Record& record) { return record.key.value().text() == key; });
  }

  std::uint64_t segment_bytes(int broker) {
    auto& files = cluster.runtime().files(NodeId{broker});
    std::uint64_t bytes = 0;
    for (const auto& log : files.list("logs")) {
      const auto directory = "logs/" + log + "/";
      for (const auto& name : files.list("logs/" + log)) bytes += files.size(directory + name).value();
    }
    return bytes;
  }

  kafka::DeleteRecordsResponse::Partition delete_before(Offset offset, int broker = 1) {
    return cluster.call(broker, kafka::DeleteRecordsRequest{{{"table", {{0, offset}}}}, 30000})
        .topics.at(0)
        .partitions.at(0);
  }

  SimulatedCluster cluster{3,
                           {{"log.retention.check.interval.ms", "1000"},
                            {"log.cleaner.backoff.ms", "100"},
                            {"transaction.partition.verification.enable", "false"}},
                           static_cast<std::uint64_t>(GetParam())};
};

TEST_P(LogLife, RetentionByTimeEmptiesALogAndKeepsItsOffsets) {
  create({{"retention.ms", "10000"}});
  fill();
  cluster.pass(8s);
  EXPECT_EQ(read(1).size(), 3U);
  cluster.pass(5s);
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  for (const int broker : {1, 2, 3}) {
    EXPECT_EQ(cluster.fetch(broker, "table", 2).error_code, ErrorCode::offset_out_of_range);
    EXPECT_EQ(segment_bytes(broker), 0U);
  }
  put("a", "1");
  EXPECT_EQ(read(leader()).at(0).offset, 3);
}

TEST_P(LogLife, RetentionBySizeKeepsAtLeastItsBytes) {
  create({{"retention.bytes", "2000"}});
  for (int round = 0; round < 10; ++round) fill();
  cluster.pass(3s);
  for (const int broker : {1, 2, 3}) EXPECT_EQ(read(broker).size(), 4U);
}

TEST_P(LogLife, DeleteRecordsIsOnEveryDiskBeforeItIsAnswered) {
  create({});
  fill();
  EXPECT_EQ(delete_before(4).error_code, ErrorCode::offset_out_of_range);
  EXPECT_EQ(delete_before(1, 2).error_code, ErrorCode::not_leader_or_follower);
  EXPECT_EQ(delete_before(2).low_watermark, 2);
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  for (const int broker : {1, 2, 3}) EXPECT_EQ(cluster.fetch(broker, "table", 2).log_start_offset, 2);
  EXPECT_EQ(delete_before(1, leader()).low_watermark, 2);
  EXPECT_EQ(delete_before(-1, leader()).low_watermark, 3);
}

TEST_P(LogLife, AFollowerThatMissedTheLogsStartCatchesUpFromInsideABatch) {
  create({});
  put("a", "1");
  cluster.inject(FaultKind::kill, "broker:3");
  cluster.produce(1, "table", batch_of({"b", "c", "d"}, {}, now()));
  EXPECT_EQ(delete_before(2).low_watermark, 2);
  cluster.heal();
  cluster.pass(1s);
  const auto copied = cluster.fetch(3, "table", 2);
  EXPECT_EQ(copied.log_start_offset, 2);
  EXPECT_EQ(copied.high_watermark, 4);
}

TEST_P(LogLife, CompactionKeepsEachKeysLastRecordAndDropsATombstoneOnlyAfterItsTime) {
  create_compacted();
  for (const auto codec : {Compression::none, Compression::zstd}) {
    put("a", "old", {codec});
    put("b", "doomed", {codec});
  }
  put("a", "new");
  put("b", "");
  fill();
  cluster.pass(2s);
  EXPECT_EQ(delete_before(1).error_code, ErrorCode::policy_violation);
  for (const int broker : {1, 2, 3}) {
    EXPECT_EQ(table(broker), (Table{{"a", "new"}}));
    EXPECT_EQ(count(broker, "a"), 1);
    EXPECT_EQ(count(broker, "b"), 1);
  }
  EXPECT_EQ(read(1).at(0).offset, 4);
  cluster.pass(6s);
  for (const int broker : {1, 2, 3}) EXPECT_EQ(count(broker, "b"), 0);
}

TEST_P(LogLife, ATombstoneWaitsForAReplicaThatIsAway) {
  create_compacted();
  put("a", "1");
  cluster.inject(FaultKind::kill, "broker:3");
  put("a", "");
  fill();
  cluster.pass(1min);
  EXPECT_EQ(count(1, "a"), 1);
  cluster.heal();
  cluster.pass(10s);
  for (const int broker : {1, 2, 3}) EXPECT_EQ(count(broker, "a"), 0);
}

TEST_P(LogLife, ANewReplicaLearnsTheSequenceOfAProducerWhoseRecordsAreGone) {
  create_compacted();
  put("first", "1");
  put("a", "1", {.producer_id = 7, .producer_epoch = 0, .base_sequence = 0});
  put("a", "2");
  fill();
  cluster.pass(2s);
  cluster.inject(FaultKind::kill, "broker:2");
  cluster.runtime().wipe_disk(NodeId{2});
  cluster.heal();
  cluster.inject(FaultKind::kill, "broker:1");
  ASSERT_EQ(leader(), 2);
  const Record record{.timestamp = now(), .key = Bytes::copy_of("a")};
  const auto gap = build_batch({&record, 1}, {.producer_id = 7, .producer_epoch = 0, .base_sequence = 5});
  EXPECT_EQ(cluster.produce(2, "table", gap).error_code, ErrorCode::out_of_order_sequence_number);
}

TEST_P(LogLife, AnAbortReachesAReplicaThatWasAwayAndItsMarkerThenGoes) {
  create_compacted();
  const auto write = [&](const std::string& key, const std::string& value, std::int32_t sequence) {
    const Record record{.timestamp = now(), .key = Bytes::copy_of(key), .value = Bytes::copy_of(value)};
    auto request = SimulatedCluster::produce_request(
        "table", build_batch({&record, 1}, {Compression::none, 7, 0, sequence, true}));
    request.transactional_id = "writer";
    ASSERT_EQ(cluster.call(1, request, 11).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  };
  const auto end = [&](bool committed) {
    const kafka::WriteTxnMarkersRequest request{{{7, 0, committed, {{"table", {0}}}}}};
    ASSERT_EQ(cluster.call(1, request, 1).markers.at(0).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  };
  put("a", "good");
  write("a", "aborted", 0);
  cluster.inject(FaultKind::kill, "broker:3");
  cluster.wait({.kind = Condition::Kind::isr, .partition = {"table", 0}, .size = 2});
  put("first of the new epoch", "stays");
  end(false);
  write("b", "committed", 1);
  end(true);
  fill();
  cluster.pass(1min);
  cluster.heal();
  cluster.pass(10s);
  for (const int broker : {1, 2, 3}) {
    auto request = SimulatedCluster::fetch_request("table", 0);
    request.isolation_level = 1;
    const auto fetched = cluster.call(broker, request, 12).topics.at(0).partitions.at(0);
    EXPECT_EQ(fetched.last_stable_offset, fetched.high_watermark);
    EXPECT_TRUE(fetched.aborted_transactions.value().empty());
    const auto records = read(broker);
    std::vector<Offset> offsets(records.size());
    std::ranges::transform(records, offsets.begin(), &Record::offset);
    offsets.resize(4);
    // The two plain records, the committed one and its marker.
    EXPECT_EQ(offsets, (std::vector<Offset>{0, 2, 4, 5}));
  }
}

TEST_P(LogLife, EveryReplicaGivesTheSameTableThroughFaults) {
  create_compacted();
  Random random(static_cast<std::uint64_t>(GetParam()));
  Table model;
  for (int round = 0; round < 25; ++round) {
    const auto victim = NodeId{static_cast<std::int32_t>(random.between(1, 3))};
    cluster.inject(random.one_in(2) ? FaultKind::kill : FaultKind::power_cut, node_name(victim));
    if (random.one_in(4)) cluster.runtime().wipe_disk(victim);
    for (auto writes = random.between(1, 20); writes > 0; --writes) {
      const auto key = std::to_string(random.below(15));
      const auto value = random.one_in(3) ? "" : std::string(random.below(300) + 1, static_cast<char>('a' + round));
      put(key, value);
      value.empty() ? void(model.erase(key)) : void(model[key] = value);
    }
    cluster.pass(random.between(0ms, random.one_in(3) ? 20s : 120ms));
    cluster.heal();
    cluster.pass(random.between(0ms, 120ms));
  }
  cluster.pass(20s);
  for (const int broker : {1, 2, 3}) {
    EXPECT_EQ(table(broker), model);
    EXPECT_LT(segment_bytes(broker), 8000U);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LogLife, testing::Range(1, 6));

}  // namespace
}  // namespace understudy
