#include "runtime/reports/recorder.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "runtime/reports/served_request.hpp"

namespace understudy {
namespace {

class Recording : public testing::Test {
 protected:
  static constexpr TopicId topic{1, 2};

  Recording() { recorder_.topic_stored(topic, "orders"); }

  void note(const std::string& text) { recorder_.happened({.text = text}); }
  void fault(int broker) { recorder_.happened({.kind = EventKind::fault, .node = NodeId{broker}, .text = "kill"}); }

  void elect(std::int32_t index, int from, int to, ElectionTrigger trigger = ElectionTrigger::broker_failed) {
    recorder_.elected({.partition = {topic, index},
                       .old_leader = NodeId{from},
                       .leader = NodeId{to},
                       .leader_epoch = LeaderEpoch{1},
                       .trigger = trigger});
  }

  [[nodiscard]] RecordedElection election() const { return recorder_.last_election({topic, 0}).value(); }

  [[nodiscard]] std::vector<std::string> texts(const Selection<RecordedEvent>& selection = {}) const {
    std::vector<std::string> found;
    for (const auto& event : recorder_.events(selection).entries) found.push_back(event.text);
    return found;
  }

  using Texts = std::vector<std::string>;
  Duration now_{};
  Recorder recorder_{[this] { return now_; }};
};

TEST_F(Recording, APageIsTheLastEventsOrTheFirstAfterANumber) {
  for (const auto* text : {"a", "b", "c", "d"}) note(text);
  EXPECT_EQ(texts({.limit = 2}), (Texts{"c", "d"}));
  EXPECT_EQ(texts({.since = 1, .limit = 2}), (Texts{"b", "c"}));
  EXPECT_EQ(recorder_.events({.since = 1, .limit = 2}).next, 3);
  EXPECT_EQ(recorder_.events({.limit = 0}).next, 4);
  EXPECT_EQ(recorder_.events({.since = 99}).next, 4);
}

TEST_F(Recording, AHugeFailoverLeavesOtherEventsAndEveryPartitionsElection) {
  fault(1);
  recorder_.happened({.kind = EventKind::group, .group = "billing", .text = "rebalanced"});
  for (std::int32_t index = 0; index < 10'000; ++index) elect(index, 1, 2);
  const auto page = recorder_.events({.since = 0, .limit = SIZE_MAX});
  ASSERT_EQ(page.entries.size(), Recorder::entries_max + 2);
  EXPECT_EQ(page.missed, 10'000 - Recorder::entries_max);
  EXPECT_EQ(page.entries[0].text, "kill");
  EXPECT_EQ(page.entries[1].group, "billing");
  EXPECT_EQ(page.entries.back().topic, "orders");
  EXPECT_EQ(election().report.leader, NodeId{2});
}

TEST_F(Recording, AFloodOfGoodRequestsLeavesTheFailedOnes) {
  recorder_.served({.api = "Produce", .error = ErrorCode::not_enough_replicas});
  for (std::size_t count = 0; count < 2 * Recorder::entries_max; ++count) recorder_.served({.api = "Fetch"});
  const auto kept = recorder_.requests({.limit = SIZE_MAX}).entries;
  ASSERT_EQ(kept.size(), Recorder::entries_max + 1);
  EXPECT_EQ(kept.front().api, "Produce");
}

TEST_F(Recording, OnlyAChangeOfTheIsrIsAnEvent) {
  const auto store = [&](int epoch, std::vector<NodeId> isr) {
    recorder_.partition_changed({.id = {topic, 0}, .partition_epoch = PartitionEpoch{epoch}, .isr = std::move(isr)},
                                false);
  };
  store(0, {NodeId{1}, NodeId{2}});
  store(1, {NodeId{1}, NodeId{2}});
  store(2, {NodeId{1}});
  store(1, {NodeId{1}, NodeId{2}});
  EXPECT_EQ(texts(), Texts{"The ISR went from 1,2 to 1"});
}

TEST_F(Recording, AnElectionIsBlamedOnlyOnAFaultThatHitItsOldLeaderInOffice) {
  fault(2);
  now_ = 1s;
  fault(1);
  now_ = 2s;
  elect(0, 1, 2);
  ASSERT_TRUE(election().fault);
  EXPECT_EQ(election().fault->time, 1s);
  elect(0, 2, 3);
  EXPECT_FALSE(election().fault);
  fault(3);
  elect(0, 3, 1, ElectionTrigger::preferred_requested);
  EXPECT_FALSE(election().fault);
}

TEST_F(Recording, AnElectionEndsWhenItsWinnerTakesOver) {
  elect(0, 1, 2);
  recorder_.became_leader({NodeId{3}, {topic, 0}}, LeaderEpoch{1}, 0);
  EXPECT_FALSE(election().took_over);
  now_ = 3ms;
  recorder_.became_leader({NodeId{2}, {topic, 0}}, LeaderEpoch{1}, 0);
  EXPECT_EQ(election().took_over, 3ms);
  recorder_.topic_removed(topic);
  EXPECT_FALSE(recorder_.last_election({topic, 0}));
}

TEST_F(Recording, AUsersTextCannotForgeALineOrDriveATerminal) {
  recorder_.happened({.kind = EventKind::group, .group = "a\n\x1b[2J\xc2\x9b", .text = "caf\xc3\xa9"});
  EXPECT_TRUE(recorder_.recent_lines(1).at(0).ends_with("a\\x0a\\x1b[2J\\u009b: caf\xc3\xa9"));
}

TEST_F(Recording, ThreadsShareOneNumbering) {
  const auto report = [this] {
    for (int count = 0; count < 500; ++count) {
      note("x");
      recorder_.served({.api = "Fetch"});
    }
  };
  {
    const std::jthread other(report);
    report();
  }
  EXPECT_EQ(recorder_.events({.since = 0, .limit = SIZE_MAX}).entries.size(), 1000);
  EXPECT_EQ(recorder_.requests({}).next, 1000);
}

}  // namespace
}  // namespace understudy
