#include "runtime/log/journal.hpp"

#include "protocol/malformed.hpp"
#include "protocol/records/crc32c.hpp"
#include "runtime/log/stored_file.hpp"
#include "tests/runtime/log/support.hpp"

namespace understudy {
namespace {

class JournalTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_FALSE(reopen()); }

  // The state is the entries joined together.
  std::optional<std::string> reopen() {
    state.clear();
    const auto add = [this](const Bytes& bytes) { state += bytes.text(); };
    return journal.open(disk, {.checkpoint = add, .entry = add});
  }

  void append(std::string_view text, bool sync = true) {
    const std::vector parts{as_bytes(text.substr(0, 1)), as_bytes(text.substr(1))};
    journal.append(disk, parts, sync);
    state += text;
  }

  void checkpoint() { Journal::write_checkpoint(disk, journal.roll(disk), as_bytes(state)); }

  void expect_damage_in(const std::string& path) {
    const auto before = all_files(disk);
    EXPECT_TRUE(mentions(reopen().value_or(""), "disk/" + path + ' '));
    EXPECT_THROW(append("more"), IoError);
    EXPECT_EQ(all_files(disk), before);
  }

  void expect_every_flip_and_cut_is_damage(const std::string& path) {
    const auto good = read_text(disk, path);
    for (std::size_t position = 0; position < good.size(); ++position) {
      SCOPED_TRACE(path + " at " + std::to_string(position));
      flip_byte(disk, path, position);
      expect_damage_in(path);
      disk.truncate(path, position);
      expect_damage_in(path);
      replace_text(disk, path, good);
    }
    disk.remove(path);
    expect_damage_in(path);
    append_text(disk, path, good);
  }

  WatchedDisk disk;
  Journal journal;
  std::string state;
};

TEST_F(JournalTest, ReplaysTheCheckpointAndThenLaterEntries) {
  append("one ");
  checkpoint();
  EXPECT_EQ(journal.bytes_since_checkpoint(), 0U);
  append("two ", false);
  const auto bytes = journal.bytes_since_checkpoint();
  EXPECT_FALSE(reopen());
  EXPECT_EQ(state, "one two ");
  EXPECT_EQ(journal.bytes_since_checkpoint(), bytes);
  EXPECT_FALSE(disk.size("journal-0"));
}

TEST_F(JournalTest, ATornTailIsCutOffAndWritingGoesOn) {
  append("kept ");
  append("torn ", false);
  disk.truncate("journal-0", disk.size("journal-0").value_or(0) - 1);
  EXPECT_FALSE(reopen());
  append("next");
  EXPECT_FALSE(reopen());
  EXPECT_EQ(state, "kept next");
}

TEST_F(JournalTest, AnyHarmBelowTheSyncedMarkIsReportedAndNothingIsChanged) {
  append("one ");
  checkpoint();
  append("two ", false);
  std::ignore = journal.roll(disk);
  append("three ");
  append("four");
  for (const auto* path : {"checkpoint", "journal-1", "journal-2"}) expect_every_flip_and_cut_is_damage(path);
  EXPECT_FALSE(reopen());
  EXPECT_EQ(state, "one two three four");
}

TEST_F(JournalTest, WhatAReplayReturnedCountsAsSynced) {
  append("lazy", false);
  EXPECT_FALSE(reopen());
  expect_every_flip_and_cut_is_damage("journal-0");
}

TEST_F(JournalTest, ALaterEntryShowsDamageEvenIfTheMarksAreLost) {
  const auto first_entry_at = disk.size("journal-0").value_or(0);
  append("one ");
  append("two ");
  disk.remove("journal-0.synced");
  flip_byte(disk, "journal-0", first_entry_at);
  expect_damage_in("journal-0");
}

TEST_F(JournalTest, HarmToTheMarksAloneLosesNothing) {
  append("one ");
  append("two");
  flip_byte(disk, "journal-0.synced", 13);
  disk.truncate("journal-0.synced", 23);
  EXPECT_FALSE(reopen());
  EXPECT_EQ(state, "one two");
  expect_every_flip_and_cut_is_damage("journal-0");
}

TEST_F(JournalTest, AnEntryThatDoesNotDecodeIsDamage) {
  append("one");
  const auto damage = journal.open(disk, {.entry = [](const Bytes&) { throw Malformed("no such record"); }});
  EXPECT_EQ(damage, "disk/journal-0 is damaged: no such record");
}

TEST_F(JournalTest, ANewerFormatIsRefusedUntouched) {
  auto file = Bytes::copy_of(read_text(disk, "journal-0"));
  store_number(file.writable(), 4, storage_format + 1);
  store_number(file.writable(), 8, crc32c(file.span().first(8)));
  replace_text(disk, "journal-0", file.text());
  const auto before = all_files(disk);
  EXPECT_THROW(reopen(), NewerFormat);
  EXPECT_EQ(all_files(disk), before);
}

TEST_F(JournalTest, AFailedSyncIsNeverRetried) {
  disk.before = [](const std::string& call) {
    if (call.starts_with("sync")) throw IoError("input/output error");
  };
  EXPECT_THROW(append("one"), IoError);
  disk.before = nullptr;
  EXPECT_THROW(append("two"), IoError);
  EXPECT_THROW(checkpoint(), IoError);
}

TEST_F(JournalTest, APowerCutAtAnyCallKeepsSyncedEntriesWholeAndIsNeverDamage) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    disk.wipe();
    disk.die_after(static_cast<int>(seed % 40));
    std::size_t synced = 0;
    try {
      std::ignore = reopen();
      for (const auto* entry : {"aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh"}) {
        const bool sync = random.one_in(2);
        append(entry, sync);
        if (sync) synced = state.size();
        if (random.one_in(3)) checkpoint();
      }
    } catch (const NodeDied&) {  // NOLINT(bugprone-empty-catch)
    }
    disk.power_cut(random);
    disk.revive();
    ASSERT_EQ(reopen(), std::nullopt);
    EXPECT_TRUE(std::string("aabbccddeeffgghh").starts_with(state) && state.size() % 2 == 0) << state;
    EXPECT_GE(state.size(), synced);
  }
}

}  // namespace
}  // namespace understudy
