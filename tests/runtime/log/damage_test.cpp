#include <algorithm>

#include "tests/runtime/log/store_fixture.hpp"

namespace understudy {
namespace {

class DamageTest : public StoreFixture {
 protected:
  // Checkpointed segments with an index file, then a journal with both kinds of append.
  void fill() {
    topic.segment_bytes = 6000;
    configure();
    store->set_cluster_id(*disk, "cluster");
    for (int index = 0; index < 50; ++index)
      append({.records = 2, .value_bytes = 30, .epoch = index / 20, .producer = 5});
    checkpoint();
    append({.epoch = 3});
    append({.value_bytes = large_value, .epoch = 3});
    append({.epoch = 3});
  }

  void restore(const std::map<std::string, std::string>& files) {
    disk->wipe();
    disk->make_directory("logs");
    for (const auto& [path, content] : files) {
      disk->make_directory(parent_directory(path));
      append_text(*disk, path, content);
    }
  }

  [[nodiscard]] bool warned_of(const std::string& path) const {
    return std::ranges::any_of(recovered.warnings, [&](const auto& warning) { return mentions(warning, path); });
  }

  // Restarts, and reads as a broker would. Every record must be there, or the file named and the loss owned up to.
  void expect_whole_or_reported(const std::string& path, Uuid id) {
    restart();
    try {
      std::ignore = read();
    } catch (const DamagedLog& damage) {
      EXPECT_TRUE(mentions(damage.what(), path)) << damage.what();
      store->mark_damaged(*disk, orders);
      restart();
    }
    const auto kept = read();
    ASSERT_TRUE(same_batches(kept, written_from(0, kept.size())));
    LogSummary replayed;
    for (const auto& batch : kept) replayed.append(batch);
    EXPECT_TRUE(same_summary(store->summary(orders), replayed));
    if (!kept.empty()) {
      EXPECT_TRUE(
          same_batches(read(kept[kept.size() / 2].header.base_offset), std::span(kept).subspan(kept.size() / 2)));
    }
    if (kept.size() == written.size()) return;
    EXPECT_TRUE(warned_of(path));
    EXPECT_TRUE(recovered.directory_id != id || recovered.damaged == std::vector{orders});
  }
};

TEST_F(DamageTest, FlippingCuttingOrDeletingAnyFileNeverServesAWrongRecordOrLosesOneSilently) {
  fill();
  const auto id = recovered.directory_id;
  const auto good = all_files(*disk);
  ASSERT_EQ(paths_ending(*disk, ".index").size(), 1U);
  for (const auto& [path, content] : good) {
    // Every byte of the first batch's header, and a sample of the rest.
    for (std::size_t position = 0; position < content.size() && !HasFailure(); position += position < 64 ? 1 : 23) {
      SCOPED_TRACE(path + " at " + std::to_string(position));
      restore(good);
      flip_byte(*disk, path, position);
      expect_whole_or_reported(path, id);
      restore(good);
      disk->truncate(path, position);
      expect_whole_or_reported(path, id);
    }
    SCOPED_TRACE(path + " deleted");
    restore(good);
    disk->remove(path);
    expect_whole_or_reported(path, id);
  }
}

TEST_F(DamageTest, ALogStaysListedAsDamagedUntilThatIsForgotten) {
  fill();
  const auto id = recovered.directory_id;
  const auto last = segments().back();
  disk->remove(last);
  EXPECT_EQ(restart().damaged, std::vector{orders});
  EXPECT_EQ(recovered.directory_id, id);
  written.resize(read().size());
  EXPECT_GT(written.size(), 40U);
  append({.epoch = 4});
  EXPECT_EQ(restart().damaged, std::vector{orders});
  checkpoint();
  EXPECT_EQ(restart().damaged, std::vector{orders});
  EXPECT_TRUE(warned_of(last + " is missing"));
  store->forget_damage(*disk);
  EXPECT_TRUE(restart().damaged.empty());
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(DamageTest, ALostUnsyncedAppendIsAnOrdinaryTail) {
  append({.value_bytes = large_value});
  topic.sync = false;
  configure();
  append({.value_bytes = large_value});
  append();
  disk->truncate(segments().at(0), written[0].bytes.size() + 100);
  EXPECT_TRUE(restart().warnings.empty());
  EXPECT_TRUE(same_batches(read(), written_from(0, 1)));
}

TEST_F(DamageTest, WhatRecoveryReturnedCountsAsSynced) {
  topic.sync = false;
  configure();
  append({.value_bytes = large_value});
  restart();
  flip_byte(*disk, segments().at(0), 100);
  EXPECT_EQ(restart().damaged, std::vector{orders});
}

TEST_F(DamageTest, ASegmentIsMendedFromTheJournalWhereThatHoldsItsBatches) {
  append_many(20);
  flip_byte(*disk, segments().at(0), 100);
  EXPECT_TRUE(restart().warnings.empty());
  EXPECT_TRUE(same_batches(read(), written));
}

TEST_F(DamageTest, ABadIndexIsRebuiltAndStoredAgain) {
  fill();
  const auto index = paths_ending(*disk, ".index").at(0);
  const auto good = read_text(*disk, index);
  flip_byte(*disk, index, 30);
  restart();
  EXPECT_TRUE(same_batches(read(10), written_from(5)));
  checkpoint();
  EXPECT_EQ(read_text(*disk, index), good);
}

TEST_F(DamageTest, AFalseAlarmCutsNothingAndIsCheckedOnce) {
  append_many(3, {.value_bytes = large_value});
  checkpoint();
  store->mark_damaged(*disk, orders);
  const auto reads_segment = [&] {
    return std::ranges::count(disk->calls_made_by([&] { restart(); }), "read " + segments().at(0)) > 0;
  };
  EXPECT_TRUE(reads_segment());
  EXPECT_TRUE(recovered.damaged.empty());
  EXPECT_FALSE(reads_segment());
}

TEST_F(DamageTest, ATruncationThatMeetsDamageCutsItOutAndReportsIt) {
  fill();
  flip_byte(*disk, segments().at(0), 300);
  const std::vector<LogChange> truncation{{orders, log_change::Truncate{60}}};
  EXPECT_TRUE(mentions(store->commit(*disk, truncation, 0).at(orders), ".log has a"));
  EXPECT_TRUE(same_batches(read(), written_from(0, 2)));
  EXPECT_EQ(restart().damaged, std::vector{orders});
  EXPECT_TRUE(same_batches(read(), written_from(0, 2)));
}

TEST_F(DamageTest, ALogCutAtItsDamageIsReportedUntilThatIsForgotten) {
  fill();
  EXPECT_FALSE(store->find_damage(*disk, orders));
  flip_byte(*disk, segments().at(0), 300);
  EXPECT_TRUE(store->find_damage(*disk, orders));
  commit({{orders, log_change::CutDamage{}}});
  EXPECT_TRUE(same_batches(read(), written_from(0, 2)));
  store->forget_damage(*disk, PartitionId{orders.topic, orders.index + 1});
  EXPECT_EQ(restart().damaged, std::vector{orders});
  store->forget_damage(*disk, orders);
  EXPECT_TRUE(restart().damaged.empty());
  EXPECT_TRUE(same_batches(read(), written_from(0, 2)));
}

TEST_F(DamageTest, LogsWithoutTheirJournalAndIdentityAreNotAFreshStart) {
  fill();
  for (const auto& name : disk->list(""))
    if (name != "logs") disk->remove(name);
  restart();
  EXPECT_TRUE(warned_of("the journal in disk is missing"));
  EXPECT_EQ(disk->list("damaged-1.logs").size(), 1U);
}

TEST_F(DamageTest, ADamagedJournalGivesANewIdAndKeepsEveryOldFileThroughAnyCrash) {
  fill();
  const auto id = recovered.directory_id;
  flip_byte(*disk, "journal-1", 70);
  const auto damaged = all_files(*disk);
  for (int calls = 0; calls < 20; ++calls) {
    SCOPED_TRACE(calls);
    restore(damaged);
    disk->die_after(calls);
    try {
      restart();
      EXPECT_TRUE(warned_of("disk/journal-1"));
    } catch (const NodeDied&) {  // NOLINT(bugprone-empty-catch)
    }
    disk->revive();
    EXPECT_NE(restart().directory_id, id);
    EXPECT_EQ(recovered.cluster_id, "cluster");
    EXPECT_TRUE(recovered.logs.empty());
    const auto files = all_files(*disk);
    for (const auto& old : damaged) {
      const auto is_its_copy = [&old](const auto& file) {
        return file.first.ends_with('.' + old.first) && file.second == old.second;
      };
      EXPECT_TRUE(old.first == "identity" || std::ranges::any_of(files, is_its_copy)) << old.first;
    }
  }
}

TEST_F(DamageTest, AFirstStartThatIsInterruptedIsNotDamage) {
  for (int round = 0; round < 30; ++round) {
    disk->wipe();
    disk->die_after(round % 6);
    EXPECT_THROW(restart(), NodeDied);
    disk->power_cut(random);
    disk->revive();
    EXPECT_TRUE(restart().warnings.empty());
  }
}

}  // namespace
}  // namespace understudy
