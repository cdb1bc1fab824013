// Each checker accepts a good history and names the rule that a bad one breaks.
#include <gtest/gtest.h>

#include "runtime/log/log_summary.hpp"
#include "tools/simulation/broken_invariant.hpp"
#include "tools/simulation/group_history.hpp"
#include "tools/simulation/history.hpp"
#include "tools/simulation/replay_checker.hpp"
#include "tools/simulation/replication_checker.hpp"

namespace understudy::simulation {
namespace {

constexpr PartitionId partition{{1, 1}, 0};
constexpr ReplicaId a{NodeId{1}, partition};
constexpr ReplicaId b{NodeId{2}, partition};
constexpr ReplicaId c{NodeId{3}, partition};
constexpr LeaderEpoch e0{0};
constexpr LeaderEpoch e1{1};

std::string broken_by(const std::function<void()>& step) {
  try {
    step();
  } catch (const BrokenInvariant& broken) {
    return broken.invariant();
  }
  return "nothing";
}

#define EXPECT_BREAKS(invariant, step) EXPECT_EQ(broken_by([&] { step; }), invariant)

Batch batch(Offset offset, LeaderEpoch epoch, std::uint32_t content) {
  return {.header = {.base_offset = offset, .leader_epoch = epoch, .crc = content}};
}

// A leads with the ISR {A, B}, and both hold offset 0, which is committed. C is empty.
class ReplicationCheckerTest : public testing::Test {
 protected:
  ReplicationCheckerTest() {
    change(0, a, e0, {a.broker, b.broker});
    checker_.became_leader(a, e0, 0);
    for (const auto& replica : {a, b}) checker_.appended(replica, batch(0, e0, 10));
    checker_.high_watermark_moved(a, e0, true, 1);
  }

  void change(int partition_epoch, const ReplicaId& leader, LeaderEpoch epoch, std::vector<NodeId> isr,
              bool unclean = false) {
    checker_.partition_changed({partition,
                                leader.broker,
                                epoch,
                                PartitionEpoch{partition_epoch},
                                {a.broker, b.broker, c.broker},
                                std::move(isr)},
                               unclean);
  }

  EventLog events_{[] { return Duration{}; }};
  ReplicationChecker checker_{events_, 2};
};

TEST_F(ReplicationCheckerTest, AcceptsAFailoverThatDropsAnUncommittedTail) {
  checker_.acknowledged(a, batch(0, e0, 10).header, true);
  checker_.appended(a, batch(1, e0, 11));
  change(1, b, e1, {b.broker});
  checker_.became_leader(b, e1, 1);
  checker_.log_opened(a, 0, 2);
  checker_.truncated(a, 0, 1);
  EXPECT_NE(checker_.divergence(), "");
  checker_.appended(c, batch(0, e0, 10));
  EXPECT_EQ(checker_.divergence(), "");
}

TEST_F(ReplicationCheckerTest, AcceptsACrashThatUndoesATruncation) {
  checker_.appended(a, batch(1, e0, 11));
  checker_.truncated(a, 0, 1);
  EXPECT_BREAKS("nothing", checker_.log_opened(a, 0, 2));
}

TEST_F(ReplicationCheckerTest, KnowsWhichRecordsADeposedLeaderCannotHaveSeen) {
  change(1, b, e1, {b.broker, a.broker});
  checker_.became_leader(b, e1, 1);
  for (const auto& replica : {b, a}) checker_.appended(replica, batch(1, e1, 11));
  checker_.high_watermark_moved(b, e1, true, 2);
  EXPECT_TRUE(checker_.was_deposed_before(a, 1));
  EXPECT_FALSE(checker_.was_deposed_before(a, 0));
  EXPECT_FALSE(checker_.was_deposed_before(b, 1));
}

TEST_F(ReplicationCheckerTest, TwoLeadersInOneEpoch) {
  EXPECT_BREAKS("one-leader-per-epoch", checker_.became_leader(b, e0, 1));
  checker_.controller_elected(a.broker, ControllerEpoch{1});
  EXPECT_BREAKS("one-leader-per-epoch", checker_.controller_elected(b.broker, ControllerEpoch{1}));
}

TEST_F(ReplicationCheckerTest, EpochsThatFall) {
  change(1, b, e1, {b.broker});
  EXPECT_BREAKS("epochs-never-fall", change(1, b, e1, {a.broker, b.broker}));
  EXPECT_BREAKS("epochs-never-fall", change(2, a, e0, {a.broker}));
  checker_.became_leader(b, e1, 1);
  EXPECT_BREAKS("epochs-never-fall", checker_.high_watermark_moved(b, e0, false, 1));
  checker_.appended(b, batch(1, e1, 11));
  EXPECT_BREAKS("epochs-never-fall", checker_.appended(b, batch(2, e0, 12)));
}

TEST_F(ReplicationCheckerTest, LogsThatDiffer) {
  EXPECT_BREAKS("log-matching", checker_.appended(c, batch(0, e0, 99)));
  checker_.appended(c, batch(0, e1, 99));
  EXPECT_BREAKS("log-matching", checker_.high_watermark_moved(c, e1, false, 1));
}

TEST_F(ReplicationCheckerTest, TruncationOfACommittedRecord) {
  EXPECT_BREAKS("truncation-keeps-committed", checker_.truncated(a, 0, 0));
  EXPECT_BREAKS("truncation-keeps-committed", checker_.truncated(b, 0, 0));
}

TEST_F(ReplicationCheckerTest, RemovalOfALiveLog) {
  EXPECT_BREAKS("truncation-keeps-committed", checker_.log_removed(a));
  checker_.forget_topic(partition.topic);
  EXPECT_BREAKS("nothing", checker_.log_removed(b));
}

TEST_F(ReplicationCheckerTest, RestartWithoutACommittedRecord) {
  EXPECT_BREAKS("restart-keeps-committed", checker_.log_opened(b, 0, 0));
}

TEST_F(ReplicationCheckerTest, ElectionOfAnIncompleteReplica) {
  EXPECT_BREAKS("leader-is-complete", checker_.became_leader(c, e1, 0));
  EXPECT_BREAKS("clean-election", change(1, c, e1, {c.broker}, true));
  EXPECT_BREAKS("valid-membership", change(1, c, e1, {a.broker}));
}

TEST_F(ReplicationCheckerTest, AnIncompleteReplicaJoinsTheIsr) {
  EXPECT_BREAKS("isr-is-complete", change(1, a, e0, {a.broker, b.broker, c.broker}));
}

TEST_F(ReplicationCheckerTest, ACommitThatDoesNotWaitForTheIsr) {
  checker_.appended(a, batch(1, e0, 11));
  EXPECT_BREAKS("isr-is-complete", checker_.high_watermark_moved(a, e0, true, 2));
}

TEST_F(ReplicationCheckerTest, ACommitBelowTheMinimumIsr) {
  change(1, a, e0, {a.broker});
  checker_.appended(a, batch(1, e0, 11));
  EXPECT_BREAKS("minimum-isr", checker_.high_watermark_moved(a, e0, true, 2));
}

TEST_F(ReplicationCheckerTest, AnAcknowledgementOfWhatIsNotCommitted) {
  EXPECT_BREAKS("acknowledged-means-committed", checker_.acknowledged(a, batch(1, e0, 11).header, true));
  EXPECT_BREAKS("acknowledged-means-committed", checker_.acknowledged(a, batch(0, e0, 11).header, true));
  EXPECT_BREAKS("nothing", checker_.acknowledged(a, batch(1, e0, 11).header, false));
}

TEST_F(ReplicationCheckerTest, OffsetsOutOfOrder) {
  EXPECT_BREAKS("ordered-offsets", checker_.high_watermark_moved(a, e0, true, 0));
  EXPECT_BREAKS("ordered-offsets", checker_.high_watermark_moved(a, e0, true, 2));
  EXPECT_BREAKS("well-formed-log", checker_.appended(a, batch(5, e0, 11)));
  EXPECT_BREAKS("well-formed-log", checker_.log_opened(c, 0, 1));
  EXPECT_BREAKS("bounded-reads", checker_.check_read(partition, 2));
}

TEST_F(ReplicationCheckerTest, OnlyACompactedTopicMayHaveGapsAndRewrittenBatches) {
  constexpr PartitionId table{{2, 2}, 0};
  checker_.license(table.topic, {.compacted = true});
  for (const auto broker : {a.broker, b.broker}) {
    for (const Offset offset : {0, 1}) checker_.appended({broker, table}, batch(offset, e0, 10));
  }
  checker_.high_watermark_moved({a.broker, table}, e0, true, 2);
  EXPECT_BREAKS("nothing", checker_.appended({c.broker, table}, batch(1, e0, 99)));
  EXPECT_BREAKS("well-formed-log", checker_.appended({c.broker, table}, batch(3, e0, 10)));
  EXPECT_BREAKS("well-formed-log", checker_.appended(c, batch(1, e0, 10)));
}

TEST(ReplayCheckerTest, ARecoveredSummaryMustEqualAReplay) {
  ReplayChecker checker;
  LogSummary summary;
  for (const Offset offset : {0, 1}) {
    auto written = batch(offset, offset == 0 ? e0 : e1, 10);
    written.header.producer_id = 7;
    written.header.producer_epoch = 0;
    written.header.base_sequence = static_cast<std::int32_t>(offset);
    checker.appended(a, written);
    summary.append(written);
  }
  EXPECT_BREAKS("nothing", checker.log_summarised(b, summary));
  auto without_epoch = summary;
  without_epoch.epochs.truncate_end(1);
  EXPECT_BREAKS("replay-agrees", checker.log_summarised(b, without_epoch));
  summary.producers.forget_from(1);
  EXPECT_BREAKS("replay-agrees", checker.log_summarised(b, summary));
}

// An idempotent producer has sent records 0 and 1, and has no answer yet.
class HistoryTest : public testing::Test {
 protected:
  HistoryTest() {
    for (int count = 0; count < 2; ++count) history_.sent(0, {true, true, true}, partition);
  }
  void verify(const std::vector<History::RecordId>& records) {
    std::vector<History::Read> log;
    log.reserve(records.size());
    for (const auto record : records) log.push_back({std::ssize(log), record, 100 * std::ssize(log)});
    history_.verify(partition, log);
  }

  History history_;
};

TEST_F(HistoryTest, AcceptsWhatWeakSettingsAllow) {
  const auto lost = history_.sent(1, {}, partition);
  const auto doubled = history_.sent(1, {}, partition);
  history_.completed(lost, History::Outcome::acknowledged, 0);
  history_.completed(1, History::Outcome::acknowledged, 0);
  EXPECT_BREAKS("nothing", verify({1, doubled, doubled}));
}

TEST_F(HistoryTest, LostWrite) {
  history_.completed(1, History::Outcome::acknowledged, 1);
  EXPECT_BREAKS("lost-write", verify({0}));
}

TEST_F(HistoryTest, ARecordThatWasReadIsGone) {
  history_.polled(0, partition, {0, 0});
  EXPECT_BREAKS("lost-write", verify({}));
}

TEST_F(HistoryTest, Duplicate) { EXPECT_BREAKS("duplicate", verify({0, 1, 1})); }
TEST_F(HistoryTest, Reordering) { EXPECT_BREAKS("nonmonotonic-send", verify({1, 0})); }
TEST_F(HistoryTest, Phantom) { EXPECT_BREAKS("phantom-read", verify({7})); }

TEST_F(HistoryTest, OneOffsetWithTwoValues) {
  history_.polled(0, partition, {0, 0});
  EXPECT_BREAKS("inconsistent-offsets", history_.polled(1, partition, {0, 1}));
  EXPECT_BREAKS("inconsistent-offsets", history_.completed(1, History::Outcome::acknowledged, 0));
}

TEST_F(HistoryTest, ARefusedRecordIsRead) {
  history_.completed(0, History::Outcome::failed, -1);
  EXPECT_BREAKS("aborted-read", verify({0}));
}

TEST_F(HistoryTest, AConsumerSkipsOrGoesBack) {
  history_.polled(0, partition, {1, 1});
  EXPECT_BREAKS("nonmonotonic-poll", history_.polled(0, partition, {0, 0}));
  EXPECT_BREAKS("poll-skip", verify({0, 1}));
}

TEST_F(HistoryTest, TheEndOffsetFallsOnlyAtADeposedLeader) {
  history_.listed_end(partition, e1, 10);
  EXPECT_BREAKS("nothing", history_.listed_end(partition, e0, 5));
  EXPECT_BREAKS("offset-regression", history_.listed_end(partition, LeaderEpoch{2}, 9));
}

TEST_F(HistoryTest, ASearchByTimeGivesTheWrongOffset) {
  history_.found_by_time(partition, 50, 0);
  EXPECT_BREAKS("time-search", verify({0, 1}));
}

TEST(GroupHistoryTest, APartitionHasOneOwnerInAGeneration) {
  GroupHistory history("group");
  history.assigned(1, 7, {{"orders", 0}});
  EXPECT_BREAKS("nothing", history.assigned(2, 8, {{"orders", 0}}));
  EXPECT_BREAKS("one-owner", history.assigned(2, 7, {{"orders", 0}}));
}

TEST(GroupHistoryTest, APartitionIsFreeOnceItsOwnerLetsGoOrItsSessionMayHaveEnded) {
  GroupHistory history("group");
  const GroupHistory::Partitions orders{{"orders", 0}};
  history.claim(1, orders, Instant(0s), Instant(6s));
  EXPECT_BREAKS("one-owner", history.claim(2, orders, Instant(5s), Instant(11s)));
  EXPECT_BREAKS("nothing", history.claim(2, orders, Instant(6s), Instant(12s)));
  history.keep_only(2, {});
  EXPECT_BREAKS("nothing", history.claim(1, orders, Instant(7s), Instant(13s)));
}

TEST(GroupHistoryTest, OnlyALaterOrAnUnansweredCommitMayReplaceACommittedOffset) {
  GroupHistory history("group");
  const client::TopicPartition orders{"orders", 0};
  const auto unanswered = history.begin_commit(orders);
  const auto earlier = history.begin_commit(orders);
  history.acknowledged(earlier);
  const auto meanwhile = history.moment();
  const auto latest = history.begin_commit(orders);
  history.acknowledged(latest);
  const auto refused = history.begin_commit(orders);
  history.refused(refused);
  const auto fetch = [&](Offset offset, GroupHistory::Moment since) { history.fetched({{orders, {offset}}}, since); };
  EXPECT_BREAKS("nothing", fetch(latest, history.moment()));
  EXPECT_BREAKS("nothing", fetch(unanswered, history.moment()));
  EXPECT_BREAKS("nothing", fetch(earlier, meanwhile));
  EXPECT_BREAKS("lost-offset", fetch(earlier, history.moment()));
  EXPECT_BREAKS("lost-offset", history.fetched({}, history.moment()));
  EXPECT_BREAKS("phantom-offset", fetch(refused, history.moment()));
}

}  // namespace
}  // namespace understudy::simulation
