// Each anomaly that the transaction checker names, shown to it on purpose.
#include "tools/simulation/transaction_history.hpp"

#include <gtest/gtest.h>

#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {
namespace {

constexpr PartitionId ledger{{1, 1}, 0};

class TransactionChecks : public testing::Test {
 protected:
  // One transaction, with records 0 and 1 at those offsets.
  TransactionChecks() {
    for (const Offset offset : {0, 1}) history.acknowledged(history.sent(transaction, ledger), offset);
  }

  static std::string broken_by(const auto& step) {
    try {
      step();
    } catch (const BrokenInvariant& broken) {
      return broken.invariant();
    }
    return "nothing";
  }

  std::string broken_by_log(const std::vector<TransactionHistory::Read>& log) {
    return broken_by([&] { TransactionHistory(history).verify({{ledger, log}}); });
  }

  TransactionHistory history;
  TransactionHistory::TransactionId transaction = history.begun(0);
};

TEST_F(TransactionChecks, NothingMayBeReadBeforeItsCommitOrAfterItsAbort) {
  EXPECT_EQ(broken_by([&] { history.polled(ledger, {0, 0}); }), "aborted-read");
  history.asked_to_commit(transaction);
  history.polled(ledger, {0, 0});
  EXPECT_EQ(broken_by([&] { history.ended(transaction, false); }), "aborted-read");
}

TEST_F(TransactionChecks, AnUnansweredCommitShowsWholeOrNotAtAll) {
  history.asked_to_commit(transaction);
  EXPECT_EQ(broken_by_log({}), "nothing");
  EXPECT_EQ(broken_by_log({{0, 0}, {1, 1}}), "nothing");
  EXPECT_EQ(broken_by_log({{1, 1}}), "torn-transaction");
  EXPECT_EQ(broken_by_log({{0, 0}, {1, 1}, {2, 1}}), "duplicate");
}

TEST_F(TransactionChecks, ACommitKeepsItsRecordsAndItsOffset) {
  history.sent_offset(transaction);
  history.ended(transaction, true);
  history.sent_offset(history.begun(0));
  EXPECT_EQ(broken_by_log({}), "torn-transaction");
  EXPECT_EQ(broken_by([&] { history.verify_offset(0, 0); }), "nothing");
  EXPECT_EQ(broken_by([&] { history.verify_offset(0, -1); }), "torn-transaction");
  EXPECT_EQ(broken_by([&] { history.verify_offset(0, 1); }), "torn-transaction");
}

TEST_F(TransactionChecks, AConsumerMayNotPassOverACommittedRecord) {
  history.ended(transaction, true);
  history.polled(ledger, {1, 1});
  EXPECT_EQ(broken_by_log({{0, 0}, {1, 1}}), "stable-reads");
}

}  // namespace
}  // namespace understudy::simulation
