#include "protocol/records/record.hpp"
#include "tests/runtime/log/support.hpp"

namespace understudy {
namespace {

class EpochCacheTest : public testing::Test {
 protected:
  EpochCacheTest() {
    epochs.assign(LeaderEpoch{2}, 10);
    epochs.assign(LeaderEpoch{2}, 15);
    epochs.assign(LeaderEpoch{4}, 20);
    epochs.assign(LeaderEpoch{7}, 30);
  }

  using End = std::pair<int, Offset>;
  [[nodiscard]] End end_of(int epoch) const {
    const auto found = epochs.end_of(LeaderEpoch{epoch}, 40);
    return {raw(found.epoch), found.end};
  }
  [[nodiscard]] int epoch_at(Offset offset) const { return raw(epochs.epoch_at(offset)); }

  EpochCache epochs;
};

TEST_F(EpochCacheTest, AnEpochEndsWhereTheNextKnownOneStarts) {
  EXPECT_EQ(end_of(7), End(7, 40));
  EXPECT_EQ(end_of(2), End(2, 20));
  EXPECT_EQ(end_of(5), End(4, 30));
  EXPECT_EQ(end_of(1), End(1, 10));
  EXPECT_EQ(end_of(8), End(-1, -1));
  EXPECT_EQ(end_of(-1), End(-1, -1));
}

TEST_F(EpochCacheTest, ANewEntryRemovesThoseThatAreNotLower) {
  epochs.assign(LeaderEpoch{8}, 30);
  EXPECT_EQ(end_of(7), End(4, 30));
  epochs.assign(LeaderEpoch{3}, 35);
  EXPECT_EQ(end_of(2), End(2, 35));
}

TEST_F(EpochCacheTest, TruncationKeepsTheEpochsOfWhatRemains) {
  epochs.truncate_end(30);
  EXPECT_EQ(raw(epochs.latest()), 4);
  EXPECT_EQ(epoch_at(10), 2);
  epochs.truncate_start(25);
  EXPECT_EQ(epoch_at(24), -1);
  EXPECT_EQ(epoch_at(25), 4);
}

class ProducerStatesTest : public testing::Test {
 protected:
  static BatchHeader header(std::int32_t sequence, ProducerEpoch epoch = 1, int records = 2) {
    return make_batch({.records = records, .producer = 9, .producer_epoch = epoch, .sequence = sequence}).header;
  }
  void append(std::int32_t sequence, ProducerEpoch epoch = 1) {
    log.append(
        make_batch({.offset = log.end, .records = 2, .producer = 9, .producer_epoch = epoch, .sequence = sequence}));
  }
  [[nodiscard]] Failure check(std::int32_t sequence, ProducerEpoch epoch = 1) const {
    return log.producers.check(header(sequence, epoch), "orders-0", log.end);
  }

  LogSummary log;
};

TEST_F(ProducerStatesTest, AnUnknownProducerMayStartAnywhereAndMustThenContinue) {
  EXPECT_FALSE(check(40));
  append(40);
  EXPECT_FALSE(check(42));
  EXPECT_EQ(check(41).code, ErrorCode::out_of_order_sequence_number);
  EXPECT_EQ(check(43).message,
            "Out of order sequence number for producer 9 at offset 2 in partition orders-0: 43 (incoming seq. number), "
            "41 (current end sequence number)");
}

TEST_F(ProducerStatesTest, SequencesWrapToZero) {
  append(INT32_MAX - 1);
  EXPECT_FALSE(check(0));
  append(INT32_MAX);
  EXPECT_FALSE(check(1));
}

TEST_F(ProducerStatesTest, OnlyAnExactRetryOfTheLastFiveBatchesIsADuplicate) {
  for (int sequence = 0; sequence < 12; sequence += 2) append(sequence);
  EXPECT_FALSE(log.producers.find_duplicate(header(0)));
  EXPECT_EQ(log.producers.find_duplicate(header(2)).value_or(RecentBatch()).base_offset, 2);
  EXPECT_FALSE(log.producers.find_duplicate(header(2, 1, 1)));
  EXPECT_FALSE(log.producers.find_duplicate(header(2, 2)));
}

TEST_F(ProducerStatesTest, AnOlderEpochIsFencedAndANewerOneStartsAtZero) {
  append(0);
  EXPECT_EQ(check(2, 0).code, ErrorCode::invalid_producer_epoch);
  EXPECT_EQ(check(2, 2).code, ErrorCode::out_of_order_sequence_number);
  EXPECT_FALSE(check(0, 2));
  append(0, 2);
  EXPECT_EQ(log.producers.find_duplicate(header(0, 2)).value_or(RecentBatch()).base_offset, 2);
}

TEST_F(ProducerStatesTest, AMarkerTakesNoSequenceButMayRaiseTheEpoch) {
  append(0);
  log.producers.append(build_marker_batch(9, 1, {}, 1000));
  EXPECT_FALSE(check(2));
  log.producers.append(build_marker_batch(9, 2, {}, 1000));
  EXPECT_EQ(check(2).code, ErrorCode::invalid_producer_epoch);
  EXPECT_TRUE(check(2, 2));
  EXPECT_FALSE(check(0, 2));
}

TEST_F(ProducerStatesTest, StateOutlivesItsRecordsUntilItExpires) {
  append(0);
  log.advance_start(log.end);
  log.producers.expire(1001);
  EXPECT_TRUE(check(7));
  log.producers.expire(1002);
  EXPECT_FALSE(check(7));
}

TEST_F(ProducerStatesTest, AStartPastTheEndLeavesABlankLog) {
  append(0);
  log.advance_start(50);
  EXPECT_TRUE(same_summary(log, {.start = 50, .end = 50}));
}

}  // namespace
}  // namespace understudy
