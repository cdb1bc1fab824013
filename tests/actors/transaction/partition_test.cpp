// What a log's summary knows of transactions.
#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/records/record.hpp"
#include "runtime/log/log_summary.hpp"
#include "runtime/random.hpp"

namespace understudy {
namespace {

Batch data(ProducerId producer, ProducerEpoch epoch = 0, bool transactional = true) {
  return build_batch(std::vector<Record>(1, {.timestamp = 1}),
                     {.producer_id = producer, .producer_epoch = epoch, .transactional = transactional});
}

Batch marker(ProducerId producer, bool committed, ProducerEpoch epoch = 0, std::int32_t coordinator_epoch = 0) {
  return build_marker_batch(producer, epoch, {committed, coordinator_epoch}, 1);
}

class PartitionTransactions : public testing::Test {
 protected:
  void append(Batch batch) {
    stamp_batch(batch, log.end, LeaderEpoch{0});
    log.append(batch);
  }

  [[nodiscard]] ErrorCode check(const Batch& batch, const TransactionGuard& guard = {}) const {
    const auto failure = log.producers.check_transactional(batch, guard);
    return failure ? failure.code : log.producers.check(batch.header).code;
  }

  [[nodiscard]] TransactionIndex& index() { return log.producers.transactions(); }

  LogSummary log;
};

TEST_F(PartitionTransactions, TheIndexAgreesWithASearchOfEveryTransaction) {
  struct Span {
    Offset first = 0;
    Offset marker = INT64_MAX;
    bool aborted = false;
  };
  Random random(1);
  std::vector<Span> spans;
  std::map<ProducerId, std::size_t> open;
  while (log.end < 300) {
    const auto producer = random.between(0, 3);
    const bool ends = random.one_in(2);
    const bool commits = random.one_in(2);
    if (!ends && open.try_emplace(producer, spans.size()).second) spans.push_back({log.end});
    if (const auto ended = ends ? open.extract(producer) : decltype(open)::node_type()) {
      spans[ended.mapped()] = {spans[ended.mapped()].first, log.end, !commits};
    }
    append(ends ? marker(producer, commits) : data(producer));
  }
  for (Offset from = 0; from <= log.end; ++from) {
    const auto to = from + random.between(1, 20);
    auto stable = from;
    std::vector<Offset> expected;
    for (const auto& span : spans) {
      if (span.marker >= from) stable = std::min(stable, span.first);
      if (span.aborted && span.marker >= from && span.first < to) expected.push_back(span.first);
    }
    log.advance_start(from);
    std::vector<Offset> found;
    for (const auto& aborted : index().aborted_between(from, to)) found.push_back(aborted.first_offset);
    std::ranges::sort(found);
    ASSERT_EQ(found, expected) << from;
    ASSERT_EQ(index().last_stable_offset(from), stable) << from;
  }
  EXPECT_TRUE(index().aborted_between(0, log.end).empty());
}

TEST_F(PartitionTransactions, AProducerWithAnOpenTransactionNeverExpires) {
  append(data(1));
  append(data(2));
  append(marker(2, true));
  log.producers.expire(100);
  EXPECT_NE(log.producers.find(1), nullptr);
  EXPECT_EQ(log.producers.find(2), nullptr);
}

TEST_F(PartitionTransactions, StaleMarkersAreFenced) {
  append(marker(1, true, 3, 5));
  EXPECT_EQ(check(marker(1, true, 2, 5)), ErrorCode::invalid_producer_epoch);
  EXPECT_EQ(check(marker(1, true, 3, 4)), ErrorCode::transaction_coordinator_fenced);
  EXPECT_EQ(check(marker(1, true, 3, 5), {.bumps_epoch = true}), ErrorCode::none);
  append(data(1, 3));
  EXPECT_EQ(check(marker(1, true, 3, 5), {.bumps_epoch = true}), ErrorCode::invalid_producer_epoch);
  EXPECT_EQ(check(marker(1, true, 3, 5)), ErrorCode::none);
}

TEST_F(PartitionTransactions, AVerificationIsVoidAfterAMarkerOrFromAReplacedCoordinator) {
  append(marker(1, false, 0, 5));
  EXPECT_EQ(check(data(1), {.log_end = 0}), ErrorCode::invalid_txn_state);
  EXPECT_EQ(check(data(1), {.log_end = 0, .epoch_is_new = true}), ErrorCode::not_enough_replicas);
  EXPECT_EQ(check(data(1), {.log_end = 1, .coordinator_epoch = 4}), ErrorCode::not_enough_replicas);
  EXPECT_EQ(check(data(1), {.log_end = 1, .coordinator_epoch = 5}), ErrorCode::none);
}

TEST_F(PartitionTransactions, APlainWriteCannotInterruptATransaction) {
  append(data(1));
  EXPECT_EQ(log.producers.check(data(1, 0, false).header).code, ErrorCode::invalid_txn_state);
}

}  // namespace
}  // namespace understudy
