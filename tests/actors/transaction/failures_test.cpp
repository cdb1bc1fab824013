// Transactions through late requests, timeouts and the deaths of brokers.
#include "tests/actors/transaction/transacting_cluster.hpp"

namespace understudy {
namespace {

using enum ErrorCode;

class EitherVersion : public TransactingCluster, public testing::WithParamInterface<int> {
 protected:
  EitherVersion() { version = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(Transactions, EitherVersion, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(EitherVersion, ReadCommittedSeesOnlyWhatWasCommitted) {
  write("a");
  write("b", 1);
  EXPECT_EQ(committed(), Values{});
  EXPECT_EQ(values_of(cluster.fetch(1, topic, 0).records), Values{"a"});
  finish(true);
  write("aborted");
  finish(false);
  write("c");
  finish(true);
  write("open");
  EXPECT_EQ(committed(), (Values{"a", "c"}));
  EXPECT_EQ(committed(1), Values{"b"});
  EXPECT_EQ(fetch_committed().last_stable_offset, 6);
}

TEST_P(EitherVersion, TheNextTransactionWaitsForTheMarkersInsteadOfBackingOff) {
  for (int round = 0; round < 20; ++round) {
    write("a");
    write("b", 1);
    ASSERT_EQ(end(true), none);
  }
  cluster.pass(1s);
  EXPECT_EQ(committed(1).size(), 20U);
}

TEST_P(EitherVersion, AWriteAfterTheAbortIsRefused) {
  write("a", 1);
  ASSERT_EQ(add(0), none);
  const auto late = next_write("late");
  finish(false);
  EXPECT_EQ(send(late), version == 2 ? invalid_producer_epoch : invalid_txn_state);
  EXPECT_TRUE(is_stable());
}

TEST_P(EitherVersion, AMarkerBetweenTheCheckAndTheAppendVoidsTheCheck) {
  ASSERT_EQ(add(1), none);
  cluster.inject(FaultKind::isolate, "broker:3");
  auto connection = cluster.connect(2);
  connection.send(next_write("late", 1), produce_version());
  cluster.pass(20ms);
  const auto marker_epoch = static_cast<ProducerEpoch>(version == 2 ? epoch + 1 : epoch);
  ASSERT_EQ(write_marker({producer_id, marker_epoch, false, {{topic, {1}}}, 0}), none);
  cluster.heal();
  EXPECT_EQ(connection.receive<kafka::ProduceResponse>(produce_version()).topics.at(0).partitions.at(0).error_code,
            version == 2 ? invalid_producer_epoch : invalid_txn_state);
  EXPECT_TRUE(is_stable(1));
}

TEST_P(EitherVersion, ANewCoordinatorFinishesACommitAndFencesTheOldMarker) {
  write("a");
  write("b", 1);
  cluster.inject(FaultKind::isolate, "broker:2");
  const kafka::EndTxnRequest commit{id, producer_id, epoch, true};
  ASSERT_EQ(end(true), none);
  kill_coordinator();
  EXPECT_EQ(describe().state, "PrepareCommit");
  EXPECT_EQ(send(commit).error_code, concurrent_transactions);
  cluster.heal();
  cluster.pass(1s);
  EXPECT_EQ(send(commit).error_code, none);

  write("next", 1);
  EXPECT_EQ(write_marker({producer_id, epoch, true, {{topic, {1}}}, 0}), transaction_coordinator_fenced);
  EXPECT_EQ(committed(), Values{"a"});
  EXPECT_EQ(committed(1), Values{"b"});
}

TEST_P(EitherVersion, ANewCoordinatorKnowsThePartitionsAddedBefore) {
  write("a");
  kill_coordinator();
  write("b", 1);
  finish(true);
  EXPECT_EQ(committed(), Values{"a"});
  EXPECT_EQ(committed(1), Values{"b"});
}

TEST_P(EitherVersion, TransactionsSurviveAPowerCut) {
  write("aborted", 1);
  finish(false);
  write("a", 1);
  cluster.inject(FaultKind::power_cut, "broker:2");
  cluster.heal();
  EXPECT_EQ(fetch_committed(1).last_stable_offset, 2);
  finish(true);
  EXPECT_EQ(committed(1), Values{"a"});
}

TEST_P(EitherVersion, AnOverdueTransactionIsAbortedAndItsProducerCanGoOn) {
  ASSERT_EQ(init(5000), none);
  write("slow");
  kill_coordinator();
  EXPECT_EQ(describe().state, "Ongoing");
  cluster.pass(3s);
  EXPECT_TRUE(is_stable());
  EXPECT_EQ(send(next_write("zombie")), invalid_producer_epoch);
  EXPECT_EQ(end(true), version == 2 ? invalid_txn_state : producer_fenced);
  ASSERT_EQ(init(5000, true), none);
  write("a");
  finish(true);
  EXPECT_EQ(committed(), Values{"a"});
}

TEST_P(EitherVersion, ASuccessorAbortsTheTransactionOfAZombie) {
  write("a");
  const auto late = next_write("zombie", 1);
  const kafka::EndTxnRequest commit{id, producer_id, epoch, true};
  ASSERT_EQ(init(), none);
  EXPECT_EQ(send(late), invalid_producer_epoch);
  EXPECT_EQ(send(commit).error_code, producer_fenced);
  EXPECT_EQ(cluster.call(coordinator, commit, 1).error_code, invalid_producer_epoch);
  EXPECT_TRUE(is_stable());
  EXPECT_EQ(committed(), Values{});
}

TEST_P(EitherVersion, ADeletedTopicNeedsNoMarker) {
  write("a");
  ASSERT_EQ(cluster.call(1, kafka::DeleteTopicsRequest{.topics = {{topic}}}).topics.at(0).error_code, none);
  finish(true);
  EXPECT_EQ(describe().state, "CompleteCommit");
}

TEST_P(EitherVersion, AWriteIsToldToRetryWhileItsCoordinatorIsOutOfReach) {
  ASSERT_EQ(add(1), none);
  const auto first = next_write("a", 1);
  const auto second = next_write("b", 1);
  cluster.inject(FaultKind::isolate, "broker:2");
  EXPECT_EQ(send(first), not_enough_replicas);
  cluster.heal();
  EXPECT_EQ(send(second), out_of_order_sequence_number);
  EXPECT_EQ(send(first), none);
  EXPECT_EQ(send(second), none);
}

using TransactionFailures = TransactingCluster;

TEST_F(TransactionFailures, Version2KeepsALateWriteOutOfTheNextTransaction) {
  write("a", 1);
  const auto late = next_write("late");
  finish(false);
  write("b");
  EXPECT_EQ(send(late), invalid_producer_epoch);
  finish(true);
  EXPECT_EQ(committed(), Values{"b"});
}

TEST_F(TransactionFailures, Version2KeepsALateCommitFromEndingTheNextTransaction) {
  write("a");
  const kafka::EndTxnRequest late{id, producer_id, epoch, true};
  finish(true);
  write("x");
  EXPECT_EQ(send(late).error_code, producer_fenced);
  write("y");
  finish(false);
  EXPECT_EQ(committed(), Values{"a"});
}

TEST_F(TransactionFailures, ABumpWhoseAnswerWasLostIsRecognisedByTheNextCoordinator) {
  version = 1;
  write("a");
  const auto before = epoch;
  ASSERT_EQ(init(60'000, true), none);
  const auto bumped = std::exchange(epoch, before);
  kill_coordinator();
  ASSERT_EQ(init(60'000, true), none);
  EXPECT_EQ(epoch, bumped);
  write("b");
  finish(true);
  EXPECT_EQ(committed(), Values{"b"});
}

class ReplicatedPartitions : public TransactingCluster {
 protected:
  ReplicatedPartitions() : TransactingCluster({}, {{1, 4, 3}, {2, 3, 4}}) {}
};

TEST_F(ReplicatedPartitions, ANewLeaderKnowsTheOpenAndTheAbortedTransactions) {
  write("aborted");
  finish(false);
  write("a");
  cluster.inject(FaultKind::kill, "broker:1");
  cluster.pass(3s);
  leaders[0] = 4;
  EXPECT_EQ(fetch_committed().last_stable_offset, 2);
  finish(true);
  EXPECT_EQ(committed(), Values{"a"});
}

class ForgetfulPartitions : public TransactingCluster {
 protected:
  ForgetfulPartitions() : TransactingCluster({{"producer.id.expiration.ms", "1000"}}) { version = 1; }
};

TEST_F(ForgetfulPartitions, AProducerThatHasBeenForgottenGoesOnWithItsSequence) {
  write("a");
  finish(true);
  cluster.pass(1min);
  cluster.produce(1, topic, batch_of({"plain"}));
  cluster.pass(5s);
  const auto described = cluster.call(1, kafka::DescribeProducersRequest{{{topic, {0}}}});
  ASSERT_TRUE(described.topics.at(0).partitions.at(0).active_producers.empty());
  write("b");
  finish(true);
  EXPECT_EQ(committed(), (Values{"a", "plain", "b"}));
}

}  // namespace
}  // namespace understudy
