#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"
#include "tests/actors/group/group_fixture.hpp"

namespace understudy {
namespace {

using Offsets = GroupTest;

TEST_F(Offsets, NothingCommittedIsMinusOneWithNoError) {
  start();
  EXPECT_EQ(fetch(), (kafka::OffsetFetchResponse::Partition{0, -1, no_leader_epoch, ""}));
  EXPECT_EQ(state(), "Dead");
}

TEST_F(Offsets, EveryVersionReadsWhatItWrote) {
  start();
  for (std::int16_t version = 0; version <= 10; ++version) {
    auto request = commit_request(100 + version);
    request.topics[0].topic_id = orders_;
    request.topics[0].partitions[0].leader_epoch = LeaderEpoch{3};
    request.topics[0].partitions[0].metadata = "note";
    ASSERT_EQ(commit(request, version), none);

    const std::vector<kafka::OffsetFetchRequest::Topic> topics{{"orders", orders_, {0}}};
    const auto response =
        call(kafka::OffsetFetchRequest{group, topics, {{.group_id = group, .topics = topics}}}, version);
    EXPECT_EQ((version < 8 ? response.topics : response.groups.at(0).topics).at(0).partitions.at(0),
              (kafka::OffsetFetchResponse::Partition{0, 100 + version, LeaderEpoch{version < 6 ? -1 : 3}, "note"}));
  }
  const auto all = call(kafka::OffsetFetchRequest{.groups = {{group}}}).groups.at(0).topics;
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].topic_id, orders_);
}

TEST_F(Offsets, AreStoredInKafkasFormat) {
  start();
  ASSERT_EQ(commit(commit_request(0x1234)), none);
  const auto log = cluster_->fetch(coordinator_, std::string(offsets_topic), 0).records;
  const auto record = read_records(split_batches(Bytes::join(log)).at(0)).at(0);
  using namespace std::string_view_literals;
  EXPECT_EQ(record.key.value().text(), "\0\1\0\7billing\0\6orders\0\0\0\0"sv);
  EXPECT_TRUE(record.value.value().text().starts_with("\0\4\0\0\0\0\0\0\x12\x34\xff\xff\xff\xff\1"sv));
}

TEST_F(Offsets, BadCommitsGetKafkasErrorsAndStoreNothing) {
  start();
  EXPECT_EQ(commit(commit_request(1, -1, "", 4)), unknown_topic_or_partition);
  EXPECT_EQ(commit(commit_request(1), 10), unknown_topic_id);
  EXPECT_EQ(commit(commit_request(1, 1, "ghost")), group_id_not_found);
  EXPECT_EQ(commit(commit_request(1, 1, "ghost"), 8), illegal_generation);
  auto wordy = commit_request(1);
  wordy.topics[0].partitions[0].metadata = std::string(4097, 'x');
  EXPECT_EQ(commit(wordy), offset_metadata_too_large);
  wordy.topics[0].partitions[0].metadata->pop_back();
  wordy.topics[0].partitions.resize(300, wordy.topics[0].partitions[0]);
  EXPECT_EQ(commit(wordy), invalid_commit_offset_size);
  EXPECT_EQ(fetch().offset, -1);

  coordinator_ = coordinator_ % 3 + 1;
  EXPECT_EQ(commit(commit_request(1)), not_coordinator);
  const kafka::OffsetFetchRequest request{group, {{{.name = "orders", .partitions = {0}}}}};
  EXPECT_EQ(call(request, 1).topics.at(0).partitions.at(0).error_code, not_coordinator);
  EXPECT_EQ(call(request, 2).error_code, not_coordinator);
}

TEST_F(Offsets, OnlyAMemberOfTheCurrentGenerationMayCommit) {
  start();
  auto& member = classic();
  ASSERT_EQ(join(member), none);
  const auto& id = member.joined.member_id;
  EXPECT_EQ(commit(commit_request(1, 1, id)), rebalance_in_progress);
  sync(member);
  EXPECT_EQ(commit(commit_request(2, 0, id)), illegal_generation);
  EXPECT_EQ(commit(commit_request(3)), unknown_member_id);
  // A member commits what it has read before it joins again.
  send_join(classic());
  EXPECT_EQ(commit(commit_request(4, 1, id)), none);
  EXPECT_EQ(fetch().offset, 4);
}

TEST_F(Offsets, TheLastCommitSurvivesEachMoveOfTheCoordinator) {
  start();
  for (Offset offset = 23; offset < 63; offset += 10) {
    ASSERT_EQ(commit(commit_request(offset - 1)), none);
    ASSERT_EQ(commit(commit_request(offset)), none);
    kill_coordinator();
    EXPECT_EQ(fetch().offset, offset);
  }
}

TEST_F(Offsets, AndTheirGroupLoadFromACompactedLog) {
  start({{"log.cleaner.backoff.ms", "100"}, {"log.cleaner.min.cleanable.ratio", "0"}});
  constexpr std::int8_t topic_resource = 2;
  kafka::IncrementalAlterConfigsRequest small_segments;
  small_segments.resources.push_back(
      {topic_resource, std::string(offsets_topic), {{"internal.segment.bytes", 0, "1024"}}});
  ASSERT_EQ(call(small_segments).results.at(0).error_code, none);
  auto member = consumer("member");
  constexpr Offset rounds = 30;
  for (Offset offset = 1; offset <= rounds; ++offset) {
    auto visitor = consumer("visitor");
    obey(visitor);
    obey(member);
    leave(visitor);
    obey(member);
    ASSERT_EQ(commit(commit_request(offset, member.request.member_epoch, "member")), none);
  }
  cluster_->pass(10s);
  const auto before = call(kafka::ConsumerGroupDescribeRequest{{group}});

  kill_coordinator();
  const auto log = cluster_->fetch(coordinator_, std::string(offsets_topic), 0).records;
  ASSERT_LT(values_of(log).size(), rounds);
  EXPECT_EQ(fetch().offset, rounds);
  EXPECT_EQ(call(kafka::ConsumerGroupDescribeRequest{{group}}), before);
}

TEST_F(Offsets, ACommitIsRefusedWithoutEnoughReplicas) {
  start();
  ASSERT_EQ(commit(commit_request(1)), none);
  cluster_->inject(FaultKind::kill, fmt::format("broker:{},{}", coordinator_ % 3 + 1, (coordinator_ + 1) % 3 + 1));
  cluster_->wait({.kind = Condition::Kind::isr, .partition = {std::string(offsets_topic), 0}, .size = 1});
  EXPECT_EQ(commit(commit_request(2)), coordinator_not_available);
  EXPECT_EQ(fetch().offset, 1);
}

TEST_F(Offsets, ExpireOnlyOnceTheGroupNoLongerReadsTheirTopic) {
  start({{"offsets.retention.minutes", "1"}, {"offsets.retention.check.interval.ms", "1000"}});
  cluster_->create_topic("other");
  auto& member = classic();
  ASSERT_EQ(join(member), none);
  sync(member);
  ASSERT_EQ(commit(commit_request(5, 1, member.joined.member_id)), none);
  ASSERT_EQ(commit(commit_request(6, 1, member.joined.member_id, 0, "other")), none);
  ASSERT_EQ(stay(member, 62s), none);
  EXPECT_EQ(fetch("other").offset, -1);

  ASSERT_EQ(leave(member), none);
  kill_coordinator();
  cluster_->pass(50s);
  EXPECT_EQ(fetch().offset, 5);
  cluster_->pass(12s);
  EXPECT_EQ(fetch().offset, -1);
  EXPECT_EQ(state(), "Dead");
}

TEST_F(Offsets, AnOldCommitMayNameItsOwnRetention) {
  start({{"offsets.retention.check.interval.ms", "1000"}});
  auto request = commit_request(5);
  request.retention_time_ms = 20'000;
  ASSERT_EQ(commit(request, 4), none);
  kill_coordinator();
  EXPECT_EQ(fetch().offset, 5);
  cluster_->pass(22s);
  EXPECT_EQ(fetch().offset, -1);
}

TEST_F(Offsets, AreDeletedOnRequestUnlessTheGroupReadsTheirTopic) {
  start();
  const kafka::OffsetDeleteRequest request{group, {{"orders", {0}}}};
  EXPECT_EQ(call(request).error_code, group_id_not_found);
  ASSERT_EQ(commit(commit_request(5)), none);
  auto member = consumer("member");
  obey(member);
  EXPECT_EQ(call(request).topics.at(0).partitions.at(0).error_code, group_subscribed_to_topic);
  leave(member);
  EXPECT_EQ(call(request).topics.at(0).partitions.at(0).error_code, none);
  kill_coordinator();
  EXPECT_EQ(fetch().offset, -1);
}

TEST_F(Offsets, GoWithTheirTopic) {
  start();
  ASSERT_EQ(commit(commit_request(5)), none);
  call(kafka::DeleteTopicsRequest{.topics = {{"orders"}}});
  cluster_->wait();
  EXPECT_EQ(fetch().offset, -1);
  kill_coordinator();
  EXPECT_EQ(fetch().offset, -1);
}

class TransactionalOffsets : public GroupTest {
 protected:
  static constexpr const char* id = "worker";

  void SetUp() override {
    start({{"transaction.state.log.num.partitions", "1"}});
    const auto producer = call_transactions(kafka::InitProducerIdRequest{id, 60'000});
    ASSERT_EQ(producer.error_code, none);
    producer_ = producer.producer_id;
    epoch_ = producer.producer_epoch;
  }

  template <class Request>
  typename Request::Response call_transactions(const Request& request) {
    const auto broker = raw(cluster_->call(1, kafka::FindCoordinatorRequest{id, 1}, 3).node_id);
    cluster_->wait();
    return cluster_->call(broker, request);
  }

  ErrorCode send(Offset offset, std::int32_t generation = -1, std::string member = {}) {
    kafka::TxnOffsetCommitRequest request{id, group, producer_, epoch_, generation, std::move(member)};
    request.topics = {{.name = "orders", .partitions = {{0, offset}}}};
    return call(request, 5).topics.at(0).partitions.at(0).error_code;
  }

  void end(bool committed) {
    const auto response = call_transactions(kafka::EndTxnRequest{id, producer_, epoch_, committed});
    ASSERT_EQ(response.error_code, none);
    epoch_ = response.producer_epoch;
    cluster_->pass(1s);
  }

  ProducerId producer_ = no_producer;
  ProducerEpoch epoch_ = 0;
};

TEST_F(TransactionalOffsets, AreUnstableUntilTheirMarkerEvenAfterAFailover) {
  ASSERT_EQ(commit(commit_request(0)), none);
  ASSERT_EQ(send(10), none);
  kill_coordinator();
  EXPECT_EQ(fetch().offset, 0);
  EXPECT_EQ(fetch("orders", true).error_code, unstable_offset_commit);
  end(true);
  EXPECT_EQ(fetch("orders", true).offset, 10);

  ASSERT_EQ(send(20), none);
  end(false);
  EXPECT_EQ(fetch("orders", true).offset, 10);
  kill_coordinator();
  EXPECT_EQ(fetch("orders", true).offset, 10);
}

TEST_F(TransactionalOffsets, DoNotUndoALaterPlainCommit) {
  ASSERT_EQ(send(10), none);
  ASSERT_EQ(commit(commit_request(20)), none);
  end(true);
  EXPECT_EQ(fetch("orders", true).offset, 20);
}

TEST_F(TransactionalOffsets, AreRefusedFromAMemberThatARebalanceHasPassed) {
  auto& leader = classic();
  form(leader, classic());
  EXPECT_EQ(send(10, 1, leader.joined.member_id), illegal_generation);
  EXPECT_EQ(send(10, 2, "ghost"), unknown_member_id);
  EXPECT_EQ(fetch("orders", true).error_code, none);
  EXPECT_EQ(send(10, 2, leader.joined.member_id), none);
}

}  // namespace
}  // namespace understudy
