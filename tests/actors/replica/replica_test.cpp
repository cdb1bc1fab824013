// One replica, a message at a time.
#include "actors/replica/replica.hpp"

#include <gtest/gtest.h>

#include "actors/replica/messages.hpp"
#include "actors/replica/store_messages.hpp"
#include "protocol/messages/replication.hpp"
#include "protocol/records/record.hpp"
#include "tests/support/recording_context.hpp"

namespace understudy {
namespace {

constexpr NodeId self{1};
constexpr NodeId peer{2};
constexpr PartitionId partition{{1, 1}, 0};

Batch batch_at(Offset offset, std::int32_t epoch, std::size_t records = 1) {
  auto batch = build_batch(std::vector<Record>(records, {.timestamp = 1}));
  stamp_batch(batch, offset, LeaderEpoch{epoch});
  return batch;
}

// A log with one record in each of these epochs.
LogSummary log_of(const std::vector<std::int32_t>& epochs) {
  LogSummary summary;
  for (const auto epoch : epochs) summary.append(batch_at(summary.end, epoch));
  return summary;
}

class ReplicaRules : public testing::Test {
 protected:
  void open(const std::vector<std::int32_t>& epochs, Offset high_watermark, NodeId leader, std::int32_t epoch) {
    const auto settings = std::make_shared<const Settings>(make_settings(Profile::fast, 3));
    replica = replica_actor({"orders",
                             settings,
                             std::make_shared<const TopicSettings>(settings->topic_defaults),
                             {partition, log_of(epochs), high_watermark}})(context);
    context.sent.clear();
    elect(leader, epoch);
  }

  void elect(NodeId leader, std::int32_t epoch) {
    deliver(ReplicaRole{{partition, leader, LeaderEpoch{epoch}, PartitionEpoch{epoch}, {self, peer}, {self, peer}},
                        BrokerEpoch{1},
                        1 << 20});
  }

  // Also hands back what the replica sends to itself.
  void deliver(Message message, Tag tag = 0) {
    RecordingContext::deliver(*replica, std::move(message), {replica_address(peer, partition), tag});
    for (auto sent = context.sent.begin(); sent != context.sent.end(); ++sent) {
      if (sent->to != context.self()) continue;
      auto reminder = std::move(sent->message);
      context.sent.erase(sent);
      return deliver(std::move(reminder));
    }
  }

  template <class Change>
  Change take_change() {
    return std::get<Change>(context.take<LogChange>(&store).value().change);
  }

  FollowerFetch take_fetch() { return context.take<FollowerFetch>(&fetched).value(); }

  RecordingContext context{replica_address(self, partition)};
  std::unique_ptr<Machine> replica;
  Sender store;
  Sender fetched;
};

TEST_F(ReplicaRules, AcksAllWaitsForTheFollowerAndTheLeadersOwnDisk) {
  open({}, 0, self, 0);
  deliver(AppendRecords{{.batch = batch_at(0, -1)}, Acks::all, 30s}, 5);
  take_change<log_change::Append>();
  deliver(FollowerFetch{.offset = 1, .last_fetched_epoch = LeaderEpoch{0}});
  EXPECT_FALSE(context.take<RecordsAppended>());
  deliver(LogAppended{1}, store.tag);
  EXPECT_EQ(context.take<RecordsAppended>().value().base_offset, 0);
}

TEST_F(ReplicaRules, ACoordinatorsBatchGoesOnlyWhereItExpectsAndWithinOneSpellOfLeadership) {
  open({0}, 1, self, 1);
  const auto is_refused = [this](std::int32_t leader_since, Offset log_end) {
    deliver(AppendRecords{{.batch = batch_at(0, -1)}, Acks::all, 30s, AppendFence{LeaderEpoch{leader_since}, log_end}},
            5);
    return context.take<RecordsAppended>().has_value();
  };
  EXPECT_TRUE(is_refused(0, 1));
  EXPECT_TRUE(is_refused(1, 2));
  elect(self, 2);
  EXPECT_FALSE(is_refused(1, 1));
}

TEST_F(ReplicaRules, AFollowerReportsOnlyWhatItHasStored) {
  open({}, 0, peer, 0);
  take_fetch();
  deliver(FollowerFetchReply{.batches = {batch_at(0, 0)}}, fetched.tag);
  take_change<log_change::Append>();
  EXPECT_FALSE(context.take<FollowerFetch>());
  deliver(LogAppended{1}, store.tag);
  EXPECT_EQ(take_fetch().offset, 1);
}

TEST_F(ReplicaRules, ANewFollowerKeepsWhatLiesAboveItsHighWatermark) {
  open({0, 0, 0}, 1, peer, 1);
  EXPECT_FALSE(context.take<LogChange>());
  EXPECT_EQ(take_fetch().offset, 3);
}

TEST_F(ReplicaRules, AFollowerCutsAnEpochThatTheLeaderNeverSaw) {
  open({0, 0, 1, 1}, 0, peer, 2);
  EXPECT_EQ(take_fetch().last_fetched_epoch, LeaderEpoch{1});
  deliver(FollowerFetchReply{.divergence = Divergence{LeaderEpoch{0}, 9}}, fetched.tag);
  EXPECT_EQ(take_change<log_change::Truncate>().end, 2);
  EXPECT_FALSE(context.take<FollowerFetch>());
  deliver(LogRewritten{log_of({0, 0})}, store.tag);
  EXPECT_EQ(take_fetch().offset, 2);
}

TEST_F(ReplicaRules, AFollowerIgnoresTheAnswerToAFetchFromAnEarlierEpoch) {
  open({}, 0, peer, 0);
  take_fetch();
  elect(peer, 1);
  deliver(FollowerFetchReply{.batches = {batch_at(0, 0)}}, fetched.tag);
  EXPECT_FALSE(context.take<LogChange>());
}

TEST_F(ReplicaRules, AFollowerBehindTheLeadersStartRestartsThereEvenInsideABatch) {
  open({0}, 0, peer, 1);
  take_fetch();
  deliver(FollowerFetchReply{.log_start = 11}, fetched.tag);
  take_change<log_change::Truncate>();
  EXPECT_EQ(take_change<log_change::AdvanceStart>().start, 11);
  EXPECT_EQ(take_change<log_change::Truncate>().end, 11);
  deliver(LogRewritten{{.start = 11, .end = 11}}, store.tag);
  EXPECT_EQ(take_fetch().offset, 11);
  deliver(FollowerFetchReply{.log_start = 11, .batches = {batch_at(10, 1, 3)}}, fetched.tag);
  EXPECT_EQ(take_change<log_change::Truncate>().end, 10);
  deliver(LogRewritten{{.start = 10, .end = 10}}, store.tag);
  EXPECT_EQ(take_change<log_change::Append>().batches.at(0).header.end_offset(), 13);
}

TEST_F(ReplicaRules, ADivergedOrFencedFetchDoesNotMoveTheHighWatermark) {
  open({0, 0, 2}, 0, self, 3);
  deliver(FollowerFetch{.leader_epoch = LeaderEpoch{2}, .offset = 3, .last_fetched_epoch = LeaderEpoch{2}});
  EXPECT_FALSE(context.take<FollowerFetchReply>());
  deliver(FollowerFetch{.leader_epoch = LeaderEpoch{3}, .offset = 3, .last_fetched_epoch = LeaderEpoch{1}});
  const auto reply = context.take<FollowerFetchReply>().value();
  EXPECT_EQ(reply.divergence.value().epoch, LeaderEpoch{0});
  EXPECT_EQ(reply.divergence.value().end, 2);
  EXPECT_EQ(reply.high_watermark, 0);
}

TEST_F(ReplicaRules, ANewLeaderWithholdsTheLatestOffsetUntilItsHighWatermarkIsSure) {
  open({0, 0}, 1, self, 1);
  deliver(FindOffset{});
  EXPECT_EQ(context.take<OffsetFound>().value().error, ErrorCode::offset_not_available);
  deliver(FollowerFetch{.leader_epoch = LeaderEpoch{1}, .offset = 2, .last_fetched_epoch = LeaderEpoch{0}});
  deliver(FindOffset{});
  EXPECT_EQ(context.take<OffsetFound>().value().match.value().offset, 2);
}

TEST_F(ReplicaRules, AReadThatACutOvertakesGivesNoRecords) {
  open({0, 0}, 2, peer, 1);
  take_fetch();
  deliver(ReadRecords{.max_bytes = 100, .leader_only = false}, 5);
  Sender reading;
  ASSERT_TRUE(context.take<ReadLog>(&reading));
  deliver(FollowerFetchReply{.divergence = Divergence{LeaderEpoch{0}, 0}}, fetched.tag);
  take_change<log_change::Truncate>();
  deliver(LogRead{.batches = {batch_at(0, 0)}}, reading.tag);
  deliver(LogRewritten{}, store.tag);
  EXPECT_TRUE(context.take<RecordsRead>().value().batches.empty());
  EXPECT_FALSE(context.take<RecordsRead>());
}

TEST_F(ReplicaRules, AFollowerAddedWithinALeaderEpochIsAskedToFetchAndMayJoin) {
  open({0}, 1, self, 1);
  const NodeId added{3};
  const FollowerFetch fetch{.leader_epoch = LeaderEpoch{1}, .offset = 1, .last_fetched_epoch = LeaderEpoch{0}};
  RecordingContext::deliver(*replica, fetch, {replica_address(added, partition), 5});
  EXPECT_FALSE(context.take<IsrProposal>());
  context.sent.clear();
  deliver(ReplicaRole{{partition, self, LeaderEpoch{1}, PartitionEpoch{2}, {self, peer, added}, {self, peer}}});
  Sender asked;
  ASSERT_TRUE(context.take<LeaderReady>(&asked));
  EXPECT_EQ(asked.address.node, added);
  RecordingContext::deliver(*replica, fetch, {replica_address(added, partition), 6});
  EXPECT_EQ(context.take<IsrProposal>().value().isr.back().broker, added);
}

TEST_F(ReplicaRules, AFollowerRemovedWithinALeaderEpochNoLongerHoldsBackTheHighWatermark) {
  open({}, 0, self, 0);
  deliver(AppendRecords{{.batch = batch_at(0, -1)}, Acks::all, 30s}, 5);
  take_change<log_change::Append>();
  deliver(LogAppended{1}, store.tag);
  EXPECT_FALSE(context.take<RecordsAppended>());
  deliver(ReplicaRole{{partition, self, LeaderEpoch{0}, PartitionEpoch{1}, {self}, {self}}});
  EXPECT_FALSE(context.take<RecordsAppended>().value().failure);
}

TEST_F(ReplicaRules, AFollowerWhoseTruncationMetDamageEndsBeforeItCanLead) {
  open({0, 0}, 2, peer, 1);
  take_fetch();
  deliver(FollowerFetchReply{.divergence = Divergence{LeaderEpoch{0}, 1}}, fetched.tag);
  take_change<log_change::Truncate>();
  elect(self, 2);
  deliver(LogRewritten{.damage = "a bad batch"}, store.tag);
  EXPECT_EQ(context.take<LogDamaged>().value().reason, "a bad batch");
  EXPECT_TRUE(context.stopped);
  EXPECT_FALSE(context.take<LeaderReady>());
}

TEST_F(ReplicaRules, AnIdleReplicaSetsNoTimerAndSendsNothing) {
  open({0}, 1, self, 1);
  deliver(FollowerFetch{
      .leader_epoch = LeaderEpoch{1}, .offset = 1, .last_fetched_epoch = LeaderEpoch{0}, .high_watermark = 1});
  context.advance(*replica, 2s);
  context.sent.clear();
  context.advance(*replica, 1h);
  EXPECT_FALSE(context.has_timers());
  EXPECT_TRUE(context.sent.empty());
}

}  // namespace
}  // namespace understudy
