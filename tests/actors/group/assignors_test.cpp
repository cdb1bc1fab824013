#include "actors/group/assignors.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "runtime/random.hpp"

namespace understudy {
namespace {

std::vector<SubscribedTopic> draw_topics(Random& random, std::size_t members, bool alike) {
  std::vector<SubscribedTopic> topics;
  for (auto left = random.between(1, 6); left > 0; --left) {
    SubscribedTopic topic{random.uuid(), static_cast<std::int32_t>(random.between(1, 20))};
    for (std::size_t member = 0; member < members; ++member) {
      if (alike || random.one_in(2)) topic.subscribers.push_back(member);
    }
    if (!topic.subscribers.empty()) topics.push_back(topic);
  }
  return topics;
}

// Each partition has one owner, who subscribes to it, and no move would make the counts more even.
void expect_valid_and_balanced(const std::vector<SubscribedTopic>& topics, const Assignment& assignment) {
  std::map<PartitionId, std::size_t> owners;
  for (std::size_t member = 0; member < assignment.size(); ++member) {
    for (const auto& partition : assignment[member]) EXPECT_TRUE(owners.emplace(partition, member).second);
  }
  for (const auto& topic : topics) {
    for (std::int32_t index = 0; index < topic.partition_count; ++index) {
      const auto owner = owners.at({topic.id, index});
      owners.erase({topic.id, index});
      EXPECT_EQ(std::ranges::count(topic.subscribers, owner), 1);
      for (const auto rival : topic.subscribers) EXPECT_LE(assignment[owner].size(), assignment[rival].size() + 1);
    }
  }
  EXPECT_TRUE(owners.empty());
}

TEST(UniformAssignor, IsBalancedAndThenLeavesEverythingAlone) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const auto members = 1 + random.below(8);
    auto topics = draw_topics(random, members, false);
    auto assignment = assign_uniformly(topics, Assignment(members));
    expect_valid_and_balanced(topics, assignment);
    EXPECT_EQ(assign_uniformly(topics, assignment), assignment) << seed;

    for (auto& topic : topics) topic.subscribers = {random.below(members), members};
    assignment.emplace_back();
    expect_valid_and_balanced(topics, assign_uniformly(topics, assignment));
  }
}

TEST(UniformAssignor, ANewcomerTakesItsShareAndNothingElseMoves) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const auto members = 1 + random.below(8);
    auto topics = draw_topics(random, members, true);
    auto before = assign_uniformly(topics, Assignment(members));
    for (auto& topic : topics) topic.subscribers.push_back(members);
    before.emplace_back();
    const auto after = assign_uniformly(topics, before);
    expect_valid_and_balanced(topics, after);
    for (std::size_t member = 0; member < members; ++member) {
      EXPECT_TRUE(std::ranges::includes(before[member], after[member])) << seed;
    }
  }
}

TEST(RangeAssignor, GivesLikeTopicsLikeRunsWithTheLongerFirst) {
  const TopicId one{1, 0};
  const TopicId two{2, 0};
  const std::vector<SubscribedTopic> topics{{one, 3, {0, 2}}, {two, 3, {0, 2}}};
  EXPECT_EQ(assign_ranges(topics, 3), (Assignment{{{one, 0}, {one, 1}, {two, 0}, {two, 1}}, {}, {{one, 2}, {two, 2}}}));
}

}  // namespace
}  // namespace understudy
