#include "actors/replica/isr_tracker.hpp"

#include <gtest/gtest.h>

namespace understudy {
namespace {

constexpr NodeId a{1};
constexpr NodeId b{2};
constexpr NodeId c{3};
constexpr BrokerEpoch epoch{10};
constexpr Duration lag_max = 10s;
constexpr Instant start{};

PartitionState led_by_a(std::vector<NodeId> isr, std::int32_t partition_epoch = 0) {
  return {{}, a, LeaderEpoch{1}, PartitionEpoch{partition_epoch}, {a, b, c}, std::move(isr)};
}

std::vector<NodeId> members(const std::optional<IsrProposal>& proposal) {
  std::vector<NodeId> ids;
  if (proposal) {
    for (const auto& member : proposal->isr) ids.push_back(member.broker);
  }
  return ids;
}

TEST(IsrTracker, CommitsWhatEveryMemberHasStoredTheLeaderIncluded) {
  IsrTracker isr(led_by_a({a, b, c}), 0, lag_max, start);
  isr.fetched(b, epoch, 9, 9, start);
  EXPECT_EQ(isr.committable(9, 9, 2, start), std::nullopt);
  isr.fetched(c, epoch, 7, 9, start);
  EXPECT_EQ(isr.committable(9, 9, 2, start), 7);
  EXPECT_EQ(isr.committable(5, 9, 2, start), 5);
}

TEST(IsrTracker, CommitsNothingBelowTheMinimumWhichIsCappedAtTheReplicaCount) {
  EXPECT_EQ(IsrTracker(led_by_a({a}), 0, lag_max, start).committable(9, 9, 2, start), std::nullopt);
  EXPECT_FALSE(IsrTracker(led_by_a({a, b, c}), 0, lag_max, start).is_below(5));
}

TEST(IsrTracker, AJoiningFollowerNeedsTheHighWatermarkAndTheEpochsStart) {
  IsrTracker isr(led_by_a({a, b}), 10, lag_max, start);
  isr.fetched(c, epoch, 5, 20, start);
  EXPECT_FALSE(isr.propose_expansion(5));
  isr.fetched(c, epoch, 10, 20, start);
  EXPECT_FALSE(isr.propose_expansion(11));
  const auto proposal = isr.propose_expansion(10);
  EXPECT_EQ(members(proposal), (std::vector{a, b, c}));
  EXPECT_EQ(proposal.value().isr.back().epoch, epoch);
  EXPECT_FALSE(isr.propose_expansion(10));
}

TEST(IsrTracker, ARefusedFollowerIsProposedAgainOnceContactIsMadeAnew) {
  IsrTracker isr(led_by_a({a, b}), 0, lag_max, start);
  isr.fetched(b, epoch, 20, 20, start);
  isr.fetched(c, epoch, 20, 20, start);
  ASSERT_TRUE(isr.propose_expansion(20));
  isr.resolve({ErrorCode::ineligible_replica, led_by_a({a, b})});
  EXPECT_EQ(isr.refused(), std::vector{c});
  EXPECT_FALSE(isr.is_at_rest(20, start));
  isr.lost_contact(c);
  EXPECT_TRUE(isr.is_at_rest(20, start));
  isr.fetched(c, epoch, 20, 20, start);
  EXPECT_TRUE(isr.propose_expansion(20));
}

TEST(IsrTracker, AJoiningFollowerCountsUntilItIsRefused) {
  IsrTracker isr(led_by_a({a, b}), 0, lag_max, start);
  isr.fetched(b, epoch, 20, 20, start);
  isr.fetched(c, epoch, 10, 20, start);
  ASSERT_TRUE(isr.propose_expansion(10));
  EXPECT_EQ(isr.committable(20, 20, 2, start), 10);
  isr.resolve({ErrorCode::invalid_request, led_by_a({a, b})});
  EXPECT_EQ(isr.committable(20, 20, 2, start), 10);
  isr.resolve({ErrorCode::ineligible_replica, led_by_a({a, b})});
  EXPECT_EQ(isr.committable(20, 20, 2, start), 20);

  isr.fetched(c, epoch, 20, 20, start);
  EXPECT_FALSE(isr.propose_expansion(20));
  isr.fetched(c, successor(epoch), 20, 20, start);
  EXPECT_TRUE(isr.propose_expansion(20));
}

TEST(IsrTracker, ALeavingFollowerCountsUntilTheControllerAgrees) {
  IsrTracker isr(led_by_a({a, b, c}), 0, lag_max, start);
  isr.fetched(b, epoch, 20, 20, start);
  isr.fetched(c, epoch, 10, 20, start);
  EXPECT_FALSE(isr.propose_shrink(20, start + lag_max));
  const auto later = start + lag_max + 1ms;
  EXPECT_EQ(members(isr.propose_shrink(20, later)), (std::vector{a, b}));
  EXPECT_LT(isr.committable(20, 20, 2, later), 20);
  isr.resolve({ErrorCode::none, led_by_a({a, b}, 1)});
  EXPECT_EQ(isr.committable(20, 20, 2, later), 20);
  EXPECT_FALSE(isr.propose_expansion(10));
  EXPECT_TRUE(isr.is_at_rest(20, later));
}

TEST(IsrTracker, AFollowerThatKeepsPaceStaysAndOneThatFallsBehindGoes) {
  IsrTracker isr(led_by_a({a, b, c}), 0, lag_max, start);
  auto now = start;
  Offset end = 100;
  for (; now < start + 2 * lag_max; now += 1s, end += 100) {
    isr.answered(b, end, now);
    isr.answered(c, end, now);
    isr.fetched(b, epoch, end, end + 100, now + 1s);
    isr.fetched(c, epoch, end / 2, end + 100, now + 1s);
  }
  EXPECT_EQ(members(isr.propose_shrink(end, now)), (std::vector{a, b}));
}

TEST(IsrTracker, LagOnAnIdlePartitionCountsFromTheNextAppend) {
  IsrTracker isr(led_by_a({a, b}), 0, lag_max, start);
  isr.fetched(b, epoch, 5, 5, start);
  const auto later = start + 1h;
  EXPECT_FALSE(isr.propose_shrink(5, later));
  isr.appending(5, later);
  EXPECT_FALSE(isr.propose_shrink(6, later + lag_max));
  EXPECT_TRUE(isr.propose_shrink(6, later + lag_max + 1ms));
}

}  // namespace
}  // namespace understudy
