// What each transaction API answers in a healthy cluster.
#include <algorithm>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "tests/actors/transaction/transacting_cluster.hpp"

namespace understudy {
namespace {

using enum ErrorCode;

using TransactionApis = TransactingCluster;

TEST_F(TransactionApis, InitChecksItsArgumentsBeforeItsCoordinator) {
  const auto error_of = [&](const kafka::InitProducerIdRequest& request) {
    return cluster.call(1, request).error_code;
  };
  EXPECT_EQ(error_of({"", 0}), invalid_request);
  EXPECT_EQ(error_of({id, 1000, 5, -1}), invalid_request);
  EXPECT_EQ(error_of({id, 0}), invalid_transaction_timeout);
  EXPECT_EQ(error_of({id, 900'001}), invalid_transaction_timeout);
  EXPECT_EQ(error_of({id, 900'000}), not_coordinator);
}

TEST_F(TransactionApis, OneBadPartitionStopsAllFromBeingAdded) {
  const kafka::AddPartitionsToTxnRequest request{
      {}, id, producer_id, epoch, {{"__transaction_state", {0}}, {topic, {0, 9}}}};
  const std::vector<kafka::TxnTopicResult> expected{
      {"__transaction_state", {{0, topic_authorization_failed}}},
      {topic, {{0, operation_not_attempted}, {9, unknown_topic_or_partition}}}};
  EXPECT_EQ(cluster.call(coordinator, request, 3).topics, expected);
  EXPECT_EQ(describe().state, "Empty");
}

TEST_F(TransactionApis, ABatchedRequestAddsOrVerifiesEachTransaction) {
  const kafka::AddPartitionsToTxnRequest request{{{id, producer_id, epoch, false, {{topic, {0}}}},
                                                  {id, producer_id, epoch, true, {{topic, {0, 1}}}},
                                                  {"unknown", producer_id, epoch, false, {{topic, {0}}}}}};
  const std::vector<kafka::AddPartitionsToTxnResponse::Transaction> expected{
      {id, {{topic, {{0, none}}}}},
      {id, {{topic, {{0, none}, {1, transaction_abortable}}}}},
      {"unknown", {{topic, {{0, invalid_producer_id_mapping}}}}}};
  EXPECT_EQ(cluster.call(coordinator, request).transactions, expected);
}

TEST_F(TransactionApis, ADeposedCoordinatorDoesNotDenyAPartitionThatItsSuccessorAdded) {
  cluster.inject(FaultKind::isolate, "broker:3");
  cluster.pass(3s);
  coordinator = 4;
  ASSERT_EQ(add(0), none);
  auto deposed = cluster.connect(3);
  deposed.send(kafka::AddPartitionsToTxnRequest{{{id, producer_id, epoch, true, {{topic, {0}}}}}});
  cluster.pass(100ms);
  cluster.heal();
  const auto response = deposed.receive<kafka::AddPartitionsToTxnResponse>();
  EXPECT_EQ(response.transactions.at(0).topics.at(0).partitions.at(0).error_code, not_coordinator);
}

TEST_F(TransactionApis, AWriteToAPartitionThatWasNotAddedDependsOnItsVersion) {
  auto request = next_write("a");
  const auto error_in = [&](std::int16_t api_version) {
    return cluster.call(1, request, api_version).topics.at(0).partitions.at(0).error_code;
  };
  EXPECT_EQ(error_in(10), invalid_txn_state);
  EXPECT_EQ(error_in(11), transaction_abortable);
  request.transactional_id.reset();
  EXPECT_EQ(error_in(12), transactional_id_authorization_failed);
  request.transactional_id = id;
  EXPECT_EQ(error_in(12), none);
}

TEST_F(TransactionApis, ApiVersionsAdvertisesTransactionVersion2) {
  const kafka::ApiVersionsRequest request{"test", "1"};
  const auto response = cluster.call(1, request, 4);
  const kafka::ApiVersionsResponse::FinalizedFeature expected{"transaction.version", 2, 2};
  EXPECT_EQ(std::ranges::count(response.finalized_features, expected), 1);
  EXPECT_GE(response.finalized_features_epoch, 0);
  for (const auto& feature : cluster.call(1, request, 3).supported_features) EXPECT_GT(feature.min_version, 0);
}

TEST_F(TransactionApis, ListOffsetsStopsAtAnOpenTransaction) {
  cluster.produce(1, topic, batch_of({"plain"}, {}, 5));
  write("open");
  const auto listed = [&](std::int8_t isolation_level, Timestamp timestamp) {
    const kafka::ListOffsetsRequest request{.isolation_level = isolation_level,
                                            .topics = {{topic, {{.index = 0, .timestamp = timestamp}}}}};
    return cluster.call(1, request).topics.at(0).partitions.at(0).offset;
  };
  EXPECT_EQ(listed(0, -1), 2);
  EXPECT_EQ(listed(1, -1), 1);
  EXPECT_EQ(listed(0, 6), 1);
  EXPECT_EQ(listed(1, 6), -1);
}

TEST_F(TransactionApis, AWaitingFetchInASessionIsAnsweredByTheCommit) {
  write("a");
  auto connection = cluster.connect(1);
  auto request = SimulatedCluster::fetch_request(topic, 0);
  request.isolation_level = 1;
  request.session_epoch = 0;
  request.session_id = connection.call(request, 12).session_id;
  request.session_epoch = 1;
  request.max_wait_ms = 600'000;
  request.topics.clear();
  connection.send(request, 12);
  ASSERT_FALSE(connection.receive_frame(1s));
  finish(true);
  const auto fetched = connection.receive<kafka::FetchResponse>(12).topics.at(0).partitions.at(0);
  EXPECT_EQ(fetched.last_stable_offset, 2);
  EXPECT_EQ(values_of(fetched.records).at(0), "a");
}

TEST_F(TransactionApis, AnOpenTransactionIsDescribed) {
  write("a", 1);
  write("b", 1);
  const auto described = describe();
  EXPECT_EQ(described, (kafka::DescribeTransactionsResponse::Transaction{
                           none, id, "Ongoing", 60'000, described.start_time_ms, producer_id, epoch, {{topic, {1}}}}));
  const auto others = cluster.call(coordinator, kafka::DescribeTransactionsRequest{{"", "unknown"}}).transactions;
  EXPECT_EQ(others.at(0).error_code, invalid_request);
  EXPECT_EQ(others.at(1).error_code, transactional_id_not_found);

  const auto partitions =
      cluster.call(2, kafka::DescribeProducersRequest{{{topic, {1, 0, 9}}}}).topics.at(0).partitions;
  EXPECT_EQ(partitions.at(0).active_producers.at(0),
            (kafka::DescribeProducersResponse::Producer{producer_id, epoch, 1, 1'700'000'000'000, -1, 0}));
  EXPECT_EQ(partitions.at(1).error_code, not_leader_or_follower);
  EXPECT_EQ(partitions.at(2).error_code, unknown_topic_or_partition);
}

TEST_F(TransactionApis, ListTransactionsAppliesEachFilter) {
  cluster.call(coordinator, kafka::InitProducerIdRequest{"idle", 1000});
  write("a");
  cluster.pass(2s);
  const auto listed = [&](const kafka::ListTransactionsRequest& request) {
    Values ids;
    for (const auto& each : cluster.call(coordinator, request).transactions) ids.push_back(each.transactional_id);
    return ids;
  };
  EXPECT_EQ(listed({}), (Values{id, "idle"}));
  EXPECT_EQ(listed({{"Empty"}}), Values{"idle"});
  EXPECT_EQ(listed({{"Nonsense"}}), Values{});
  EXPECT_EQ(listed({{}, {producer_id}}), Values{id});
  EXPECT_EQ(listed({{"Ongoing"}, {}, 1000}), Values{id});
  EXPECT_EQ(listed({{"Ongoing"}, {}, 10'000}), Values{});
  EXPECT_EQ(listed({.transactional_id_pattern = "i.*"}), Values{"idle"});
  EXPECT_EQ(listed({.transactional_id_pattern = "i"}), Values{});
  EXPECT_EQ(cluster.call(1, kafka::ListTransactionsRequest{{"Nonsense"}}).unknown_state_filters, Values{"Nonsense"});
  EXPECT_EQ(cluster.call(1, kafka::ListTransactionsRequest{.transactional_id_pattern = "("}).error_code,
            invalid_regular_expression);
}

class UnverifiedTransactions : public TransactingCluster {
 protected:
  UnverifiedTransactions() : TransactingCluster({{"transaction.partition.verification.enable", "false"}}) {
    version = 1;
  }
};

TEST_F(UnverifiedTransactions, AStrayWriteHangsUntilAToolAbortsIt) {
  ASSERT_EQ(send(next_write("stray")), none);
  cluster.pass(2min);
  EXPECT_FALSE(is_stable());
  EXPECT_EQ(write_marker({producer_id, epoch, false, {{topic, {0}}}, 0}), none);
  EXPECT_TRUE(is_stable());
  EXPECT_EQ(committed(), Values{});
}

class ExpiringIds : public TransactingCluster {
 protected:
  ExpiringIds()
      : TransactingCluster({{"transactional.id.expiration.ms", "10000"},
                            {"transaction.remove.expired.transaction.cleanup.interval.ms", "1000"}}) {}
};

TEST_F(ExpiringIds, AnIdleIdIsForgottenForGoodButAnOpenOneIsKept) {
  write("a");
  cluster.pass(30s);
  finish(true);
  EXPECT_EQ(describe().state, "CompleteCommit");
  cluster.pass(11s);
  EXPECT_EQ(add(0), invalid_producer_id_mapping);
  kill_coordinator();
  EXPECT_EQ(describe().error_code, transactional_id_not_found);
}

class OffsetsInTransactions : public TransactingCluster {
 protected:
  OffsetsInTransactions() { cluster.create_topic("__consumer_offsets", {{4, 1, 2}}); }

  ErrorCode commit_offset(Offset offset, int broker = 4) {
    const kafka::TxnOffsetCommitRequest request{.transactional_id = id,
                                                .group_id = "billing",
                                                .producer_id = producer_id,
                                                .producer_epoch = epoch,
                                                .topics = {{topic, {}, {{9, offset}, {0, offset}}}}};
    const auto results = cluster.call(broker, request, version == 2 ? 5 : 3).topics.at(0).partitions;
    EXPECT_EQ(results.at(0).error_code, unknown_topic_or_partition);
    return results.at(1).error_code;
  }

  kafka::OffsetFetchResponse::Partition stable_offset() {
    const kafka::OffsetFetchRequest request{"billing", {{{topic, {}, {0}}}}, {}, true};
    return cluster.call(4, request, 7).topics.at(0).partitions.at(0);
  }
};

TEST_F(OffsetsInTransactions, TheyShareTheTransactionsFate) {
  ASSERT_EQ(commit_offset(10), none);
  EXPECT_EQ(stable_offset().error_code, unstable_offset_commit);
  finish(true);
  EXPECT_EQ(stable_offset().offset, 10);
  ASSERT_EQ(commit_offset(20), none);
  finish(false);
  EXPECT_EQ(stable_offset().offset, 10);
}

TEST_F(OffsetsInTransactions, Version1MustAddTheGroupFirst) {
  version = 1;
  EXPECT_EQ(commit_offset(10), invalid_txn_state);
  ASSERT_EQ(cluster.call(coordinator, kafka::AddOffsetsToTxnRequest{id, producer_id, epoch, "billing"}).error_code,
            none);
  EXPECT_EQ(commit_offset(10, 1), not_coordinator);
  ASSERT_EQ(commit_offset(10), none);
  finish(true);
  EXPECT_EQ(stable_offset().offset, 10);
}

TEST_F(OffsetsInTransactions, AZombieCannotCommitThem) {
  ASSERT_EQ(commit_offset(10), none);
  ASSERT_EQ(cluster.call(coordinator, kafka::InitProducerIdRequest{id, 1000}).error_code, none);
  EXPECT_EQ(commit_offset(20), invalid_producer_epoch);
  EXPECT_EQ(stable_offset().offset, -1);
  EXPECT_EQ(stable_offset().error_code, none);
}

}  // namespace
}  // namespace understudy
