#include "actors/quorum/metadata_log.hpp"

#include <gtest/gtest.h>

namespace understudy {
namespace {

LogTip tip(int epoch, Offset end) { return {ControllerEpoch{epoch}, end}; }

MetadataLog log_of_epochs(const std::vector<int>& epochs) {
  MetadataLog log;
  for (const int epoch : epochs) log.append({ControllerEpoch{epoch}, Bytes::copy_of("decision")});
  return log;
}

TEST(MetadataLog, ALaterEpochIsMoreRecentThanALongerLog) {
  EXPECT_GT(log_of_epochs({1, 3}).tip(), log_of_epochs({1, 2, 2, 2}).tip());
  EXPECT_GT(log_of_epochs({1, 3, 3}).tip(), log_of_epochs({1, 3}).tip());
}

TEST(MetadataLog, HoldsAPrefixOnlyIfItsLastEntryHasTheSameEpoch) {
  const auto log = log_of_epochs({1, 1, 3});
  EXPECT_TRUE(log.holds(tip(1, 2)));
  EXPECT_TRUE(log.holds(tip(3, 3)));
  EXPECT_FALSE(log.holds(tip(2, 3)));
  EXPECT_FALSE(log.holds(tip(3, 4)));
}

TEST(MetadataLog, ASnapshotKeepsTheEntriesThatFollowFromIt) {
  auto log = log_of_epochs({1, 1, 2, 2});
  log.install({tip(1, 2)});
  EXPECT_EQ(log.start(), 2);
  EXPECT_EQ(log.tip(), tip(2, 4));
  EXPECT_EQ(log.entry_bytes(), log_of_epochs({2, 2}).entry_bytes());
}

TEST(MetadataLog, ASnapshotOfAnotherHistoryReplacesEveryEntry) {
  auto log = log_of_epochs({1, 1, 2, 2});
  log.install({tip(3, 3)});
  EXPECT_EQ(log.tip(), tip(3, 3));
  EXPECT_EQ(log.entry_bytes(), 0);
}

TEST(MetadataLog, OnlyAReaderBehindTheSnapshotIsSentIt) {
  auto log = log_of_epochs({1, 1, 2, 2});
  log.install({tip(1, 2)});
  const auto behind = log.stretch(1, 4);
  EXPECT_TRUE(behind.snapshot);
  EXPECT_EQ(behind.after, tip(1, 2));
  EXPECT_EQ(behind.entries.size(), 2);
  const auto ahead = log.stretch(3, 4);
  EXPECT_FALSE(ahead.snapshot);
  EXPECT_EQ(ahead.after, tip(2, 3));
  EXPECT_EQ(ahead.entries.size(), 1);
}

}  // namespace
}  // namespace understudy
