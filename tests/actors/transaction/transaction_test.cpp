// The rules of one transactional id, with no actor around them.
#include "actors/transaction/transaction.hpp"

#include <gtest/gtest.h>

#include "actors/transaction/records.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

using enum ErrorCode;
using Status = TransactionStatus;

constexpr ProducerEpoch last_usable_epoch = INT16_MAX - 1;

class TransactionRules : public testing::Test {
 protected:
  TransactionRules() { init(); }

  // Every state that a test reaches must also survive being stored.
  ErrorCode apply(const auto& request) {
    auto decision = decide(transaction, request, {.now = ++now});
    if (decision.needs_producer_id) decision = decide(transaction, request, {now, next_id++});
    if (decision.next) transaction = *decision.next;
    EXPECT_EQ(decode_transaction(encode_transaction(transaction)), transaction);
    return decision.error;
  }

  ErrorCode init(std::optional<ProducerIdentity> current = {}) { return apply(InitProducer{1000, current}); }
  ErrorCode add(ProducerIdentity producer) { return apply(AddPartitions{producer, {{"orders", {0, 2}}}}); }
  ErrorCode end(ProducerIdentity producer, bool commit, int version) {
    return apply(EndTransaction{producer, commit, version == 2});
  }
  void write_markers() { transaction = completed(transaction, ++now); }

  Transaction transaction;
  Timestamp now = 0;
  ProducerId next_id = 7;
};

TEST_F(TransactionRules, ANewInstanceFencesTheOld) {
  EXPECT_EQ(transaction.producer, (ProducerIdentity{7, 0}));
  EXPECT_EQ(init(), none);
  EXPECT_EQ(transaction.producer, (ProducerIdentity{7, 1}));
  EXPECT_EQ(add({7, 0}), producer_fenced);
  EXPECT_EQ(end({7, 0}, false, 2), producer_fenced);
  EXPECT_EQ(init(ProducerIdentity{7, 0}), producer_fenced);
  EXPECT_EQ(add({8, 1}), invalid_producer_id_mapping);
  EXPECT_EQ(init(ProducerIdentity{8, 1}), producer_fenced);
}

TEST_F(TransactionRules, ARetriedBumpUsesNoEpochAndAnOlderOneIsFenced) {
  EXPECT_EQ(init(ProducerIdentity{7, 0}), none);
  EXPECT_EQ(init(ProducerIdentity{7, 1}), none);
  EXPECT_EQ(init(ProducerIdentity{7, 1}), none);
  EXPECT_EQ(transaction.producer.epoch, 2);
  EXPECT_EQ(init(ProducerIdentity{7, 0}), producer_fenced);
}

TEST_F(TransactionRules, ALateBumpDoesNotHideACommit) {
  init(ProducerIdentity{7, 0});
  add({7, 1});
  EXPECT_EQ(init(ProducerIdentity{7, 0}), producer_fenced);
  end({7, 1}, true, 1);
  write_markers();
  EXPECT_EQ(init(ProducerIdentity{7, 0}), producer_fenced);
  EXPECT_EQ(end({7, 1}, true, 1), none);
}

TEST_F(TransactionRules, InitAbortsAnOpenTransactionFirst) {
  add({7, 0});
  EXPECT_EQ(init(), concurrent_transactions);
  EXPECT_EQ(transaction.status, Status::prepare_abort);
  EXPECT_EQ(transaction.producer.epoch, 1);
  EXPECT_EQ(init(), concurrent_transactions);
  write_markers();
  EXPECT_EQ(init(), none);
  EXPECT_EQ(transaction.producer.epoch, 2);
  EXPECT_TRUE(transaction.partitions.empty());
}

TEST_F(TransactionRules, AddingKeepsTheStartAndWritesOnlyWhatIsNew) {
  add({7, 0});
  const auto started = transaction.started;
  EXPECT_FALSE(decide(transaction, AddPartitions{{7, 0}, {{"orders", {2}}}}, {}).next);
  apply(AddPartitions{{7, 0}, {{"orders", {1}}, {"payments", {0}}}});
  EXPECT_EQ(transaction.partitions, (NamedPartitions{{"orders", {0, 1, 2}}, {"payments", {0}}}));
  EXPECT_EQ(transaction.started, started);
}

TEST_F(TransactionRules, Version1RepeatsItsVerdictAndKeepsItsEpoch) {
  EXPECT_EQ(end({7, 0}, false, 1), invalid_txn_state);
  add({7, 0});
  EXPECT_EQ(end({7, 0}, true, 1), none);
  EXPECT_EQ(end({7, 0}, true, 1), concurrent_transactions);
  EXPECT_EQ(add({7, 0}), concurrent_transactions);
  write_markers();
  EXPECT_EQ(end({7, 0}, true, 1), none);
  EXPECT_EQ(end({7, 0}, false, 1), invalid_txn_state);
  EXPECT_EQ(transaction.producer.epoch, 0);
}

TEST_F(TransactionRules, Version2TellsARetryFromTheNextTransactionByItsEpoch) {
  add({7, 0});
  EXPECT_EQ(end({7, 0}, true, 2), none);
  write_markers();
  EXPECT_EQ(end({7, 0}, true, 2), none);
  EXPECT_EQ(end({7, 0}, false, 2), invalid_txn_state);
  EXPECT_EQ(end({7, 1}, true, 2), invalid_txn_state);
  EXPECT_EQ(end({7, 1}, false, 2), none);
  EXPECT_EQ(transaction.producer.epoch, 2);
}

TEST_F(TransactionRules, AProducerThatTimedOutCanGoOnButCannotCommit) {
  add({7, 0});
  apply(AbortOverdue{{7, 0}});
  write_markers();
  EXPECT_EQ(end({7, 0}, true, 1), producer_fenced);
  EXPECT_EQ(end({7, 0}, true, 2), invalid_txn_state);
  EXPECT_EQ(init(ProducerIdentity{7, 0}), none);
  EXPECT_EQ(transaction.producer.epoch, 1);
}

TEST_F(TransactionRules, InitReplacesAnExhaustedProducerId) {
  transaction.producer.epoch = last_usable_epoch;
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_EQ(init(ProducerIdentity{7, last_usable_epoch}), none);
    EXPECT_EQ(transaction.producer, (ProducerIdentity{8, 0}));
  }
  EXPECT_EQ(init(ProducerIdentity{7, last_usable_epoch - 1}), producer_fenced);
}

TEST_F(TransactionRules, Version2SpendsTheLastEpochOnMarkersAndThenReplacesTheId) {
  transaction.producer.epoch = last_usable_epoch;
  add({7, last_usable_epoch});
  EXPECT_EQ(end({7, last_usable_epoch}, true, 2), none);
  EXPECT_EQ(transaction.producer, (ProducerIdentity{7, INT16_MAX}));
  EXPECT_EQ(transaction.next_identity(), (ProducerIdentity{8, 0}));
  EXPECT_EQ(add({8, 0}), concurrent_transactions);
  write_markers();
  EXPECT_EQ(end({7, last_usable_epoch}, true, 2), none);
  EXPECT_EQ(add({8, 0}), none);
}

TEST(TransactionRecords, AreInKafkasFormat) {
  using namespace std::string_view_literals;
  EXPECT_EQ(encode_transaction_key("ab").text(), "\0\0\0\2ab"sv);
  constexpr auto version_0 =
      "\0\0"
      "\0\0\0\0\0\0\0\7"
      "\0\3"
      "\0\0\0\x64"
      "\1"
      "\0\0\0\1"
      "\0\1t"
      "\0\0\0\1"
      "\0\0\0\5"
      "\0\0\0\0\0\0\0\x09"
      "\0\0\0\0\0\0\0\x08"sv;
  EXPECT_EQ(decode_transaction(Bytes::copy_of(version_0)), (Transaction{.producer = {7, 3},
                                                                        .status = Status::ongoing,
                                                                        .timeout_ms = 100,
                                                                        .partitions = {{"t", {5}}},
                                                                        .started = 8,
                                                                        .updated = 9}));
  EXPECT_THROW((void)decode_transaction(Bytes::copy_of(version_0.substr(0, 20))), Malformed);
  EXPECT_THROW((void)decode_transaction_key(Bytes::copy_of("\0\1\0\0"sv)), Malformed);
}

}  // namespace
}  // namespace understudy
