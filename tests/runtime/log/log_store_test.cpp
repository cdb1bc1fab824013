#include <algorithm>
#include <thread>

#include "tests/runtime/log/store_fixture.hpp"

namespace understudy {
namespace {

using LogStoreTest = StoreFixture;
using Calls = std::vector<std::string>;

TEST_F(LogStoreTest, ARestartKeepsTheIdentityTheRecordsAndTheHighWatermark) {
  const auto id = recovered.directory_id;
  store->set_cluster_id(*disk, "cluster");
  append({.records = 3}, 0);
  append({.value_bytes = large_value}, 0);
  commit({{orders, log_change::MarkHighWatermark{3}}});
  restart();
  EXPECT_EQ(recovered.directory_id, id);
  EXPECT_EQ(recovered.cluster_id, "cluster");
  ASSERT_EQ(recovered.logs.size(), 1U);
  EXPECT_EQ(recovered.logs[0].high_watermark, 3);
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(LogStoreTest, AnotherBrokersDirectoryIsRefusedUntouched) {
  append();
  const auto before = all_files(*disk);
  LogStore other(NodeId{2}, std::make_shared<Settings>());
  EXPECT_THROW(std::ignore = other.recover(*disk, random.uuid()), IoError);
  EXPECT_EQ(all_files(*disk), before);
}

TEST_F(LogStoreTest, SmallAppendsToManyLogsShareOneWriteAndOneSync) {
  const log_change::Append one{.batches = {make_batch({})}};
  EXPECT_EQ(disk->calls_made_by([&] { commit({{orders, one}, {payments, one}}); }),
            (Calls{"append journal-0", "sync journal-0", "append journal-0.synced"}));
  topic.sync = false;
  EXPECT_EQ(disk->calls_made_by([&] { configure(); }), Calls());
  EXPECT_EQ(disk->calls_made_by([&] { append(); }), Calls{"append journal-0"});
}

TEST_F(LogStoreTest, ALargeAppendIsWrittenOnceAndSyncedBeforeItsJournalEntry) {
  append({.value_bytes = large_value});
  const auto segment = segments().at(0);
  const auto journal_before = disk->size("journal-0").value_or(0);
  EXPECT_EQ(
      disk->calls_made_by([&] { append({.value_bytes = 100000}); }),
      (Calls{"append " + segment, "sync " + segment, "append journal-0", "sync journal-0", "append journal-0.synced"}));
  EXPECT_LT(disk->size("journal-0"), journal_before + 200);
  EXPECT_EQ(read_text(*disk, segment), std::string(written[0].bytes.text()) + std::string(written[1].bytes.text()));
}

TEST_F(LogStoreTest, ALogWrittenOnceCostsNoFileOrDirectory) {
  append();
  checkpoint();
  restart();
  EXPECT_EQ(disk->list(""), (Calls{"checkpoint", "identity", "journal-1"}));
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(LogStoreTest, RecoveryAfterACheckpointReadsNoSegmentOrIndex) {
  append_many(50, {.value_bytes = large_value});
  checkpoint();
  EXPECT_EQ(disk->calls_made_by([&] { restart(); }),
            (Calls{"read identity", "read checkpoint", "read journal-1", "sync journal-1", "sync_directory "}));
}

TEST_F(LogStoreTest, SegmentsRollBySizeAndByTime) {
  topic = {.segment_bytes = 1200, .segment_ms = 100};
  configure();
  append_many(5, {.value_bytes = large_value});
  EXPECT_EQ(segments().size(), 3U);
  append({.value_bytes = large_value, .timestamp = 1101});
  EXPECT_EQ(segments().size(), 4U);
  EXPECT_EQ(segments().back(), "logs/orders-0." + orders.topic.text() + "/00000000000000000005.3.log");
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(LogStoreTest, AReadGivesWholeBatchesWithinItsBoundsAndAlwaysAFirst) {
  append_many(20, {.records = 2});
  const auto size = written[0].bytes.size();
  EXPECT_TRUE(same_batches(read(5, 9), written_from(2, 3)));
  EXPECT_TRUE(same_batches(read(4, 40, 3 * size - 1), written_from(2, 2)));
  EXPECT_TRUE(same_batches(read(39, 40, 0), written_from(19)));
  EXPECT_TRUE(read(40).empty());
  EXPECT_TRUE(store->plan_read(*disk, payments, 0, 10, 100)(*disk).empty());
}

TEST_F(LogStoreTest, AnOrdinaryTruncationRestoresProducersFromMemory) {
  append_many(30, {.value_bytes = large_value, .producer = 5});
  const auto committed = store->summary(orders);
  for (int sequence = 1; sequence < 7; ++sequence) append({.epoch = 1, .producer = 5, .sequence = sequence}, 30);
  checkpoint();
  restart();
  const auto calls = disk->calls_made_by([&] { commit({{orders, log_change::Truncate{30}}}); });
  // Only the index interval that holds the cut is read, to place it.
  EXPECT_LE(std::ranges::count(calls, "read " + segments().at(0)), 2);
  EXPECT_TRUE(same_summary(store->summary(orders), committed));
}

TEST_F(LogStoreTest, ADeepTruncationRebuildsProducersAndKeepsThoseWhoseRecordsWereDeleted) {
  topic.segment_bytes = 100;
  configure();
  append({.producer = 4});
  append({.producer = 5});
  commit({{orders, log_change::AdvanceStart{1}}});
  const auto expected = store->summary(orders);
  for (int sequence = 1; sequence < 9; ++sequence) append({.producer = 5, .sequence = sequence});
  commit({{orders, log_change::Truncate{2}}});
  EXPECT_TRUE(same_summary(store->summary(orders), expected));
  EXPECT_TRUE(same_summary(restart().logs.at(0).summary, expected));
}

TEST_F(LogStoreTest, FilesAreCutOnlyOnceTheJournalSaysSo) {
  append_many(2, {.value_bytes = large_value});
  const auto segment = segments().at(0);
  written.back() = make_batch({.offset = 1, .value_bytes = large_value, .epoch = 1});
  const log_change::Append replacement{.batches = {written.back()}};
  EXPECT_EQ(disk->calls_made_by([&] { commit({{orders, log_change::Truncate{1}}, {orders, replacement}}); }),
            (Calls{"read " + segment, "read " + segment, "append journal-0", "sync journal-0",
                   "append journal-0.synced", "truncate " + segment}));
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(LogStoreTest, AdvancingTheStartAndRemovingALogFreeItsFiles) {
  topic.segment_bytes = 1200;
  configure();
  append_many(6, {.value_bytes = large_value});
  commit({{orders, log_change::AdvanceStart{3}}});
  EXPECT_EQ(segments().size(), 2U);
  EXPECT_TRUE(same_batches(read(), written_from(3)));
  commit({{orders, log_change::Remove{}}});
  EXPECT_TRUE(disk->list("logs").empty());
  EXPECT_TRUE(restart().logs.empty());
}

TEST_F(LogStoreTest, ACheckpointForgetsExpiredProducers) {
  broker_settings.topic_defaults.producer_id_expiration = 500ms;
  restart();
  append({.producer = 4});
  now = 2000;
  append({.timestamp = 1900, .producer = 5});
  checkpoint();
  EXPECT_FALSE(store->summary(orders).producers.find_duplicate(written[0].header));
  EXPECT_TRUE(store->summary(orders).producers.find_duplicate(written[1].header));
}

TEST_F(LogStoreTest, CheckpointsBoundTheReplayOfLargeAppendsToo) {
  EXPECT_FALSE(store->wants_checkpoint());
  append({.value_bytes = 2 * limits.replay_bytes});
  EXPECT_TRUE(store->wants_checkpoint());
  restart();
  EXPECT_TRUE(store->wants_checkpoint());
  const auto finish = store->begin_checkpoint(*disk);
  append({.value_bytes = 2 * limits.replay_bytes});
  EXPECT_FALSE(store->wants_checkpoint());
  finish(*disk);
  EXPECT_TRUE(store->wants_checkpoint());
}

TEST_F(LogStoreTest, ALargeCheckpointWaitsForMoreJournal) {
  for (int index = 0; index < 1000; ++index)
    commit({{{.topic = {5, 6}, .index = index}, log_change::Append{.batches = {make_batch({})}}}});
  checkpoint();
  append({.value_bytes = 2 * limits.replay_bytes});
  EXPECT_FALSE(store->wants_checkpoint());
  append({.value_bytes = 4 * disk->size("checkpoint").value_or(0)});
  EXPECT_TRUE(store->wants_checkpoint());
}

TEST_F(LogStoreTest, AFailedSyncTakesTheStoreOfflineUntilARestart) {
  const std::vector<std::function<void()>> jobs{[this] { append({.value_bytes = large_value}); },
                                                [this] { checkpoint(); }};
  append();
  for (const auto& job : jobs) {
    disk->before = [](const std::string& call) {
      if (call.starts_with("sync logs/") || call == "sync checkpoint.new") throw IoError("input/output error");
    };
    EXPECT_THROW(job(), IoError);
    disk->before = nullptr;
    EXPECT_THROW(append(), IoError);
    EXPECT_THROW(std::ignore = read(), IoError);
    EXPECT_TRUE(restart().warnings.empty());
    EXPECT_TRUE(same_batches(read(), written_from(0, 1)));
  }
}

class RealLogStoreTest : public StoreFixture {
 protected:
  RealLogStoreTest() {
    disk = std::make_unique<WatchedDisk>(make_posix_file_system(directory.path(), true));
    limits = {};
  }

  TemporaryDirectory directory;
};

TEST_F(RealLogStoreTest, TheLongestTopicNameFits) {
  const PartitionId partition{.topic = {5, 6}, .index = INT32_MAX};
  const std::vector batches{make_batch({.value_bytes = 1 << 20})};
  commit({{partition, configuration(topic, std::string(249, 't'))}, {partition, log_change::Append{batches}}});
  restart();
  EXPECT_EQ(disk->list("logs").at(0).size(), 255U);
  EXPECT_TRUE(same_batches(store->plan_read(*disk, partition, 0, 1, 1)(*disk), batches));
}

TEST_F(RealLogStoreTest, CommitsGoOnWhileAnotherThreadCheckpoints) {
  topic.segment_bytes = 1 << 20;
  configure();
  for (int round = 0; round < 4; ++round) {
    append_many(8, {.value_bytes = 100000});
    const std::jthread background([this, finish = store->begin_checkpoint(*disk)] { finish(*disk); });
    written.resize(written.size() - 5);
    commit({{orders, log_change::Truncate{end() - 5}}});
    append({.value_bytes = 300000});
    append();
  }
  disk->power_cut(random);
  EXPECT_TRUE(restart().warnings.empty());
  EXPECT_TRUE(same_batches(read(), written));
}

}  // namespace
}  // namespace understudy
