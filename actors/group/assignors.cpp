#include "actors/group/assignors.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

namespace understudy {
namespace {

constexpr std::size_t nobody = SIZE_MAX;
// Only members with different subscriptions need these, and nearly always settle in two.
constexpr int balancing_passes_max = 16;

void sort_each(Assignment& assignment) {
  for (auto& partitions : assignment) std::ranges::sort(partitions);
}

class UniformAssignor {
 public:
  UniformAssignor(std::span<const SubscribedTopic> topics, std::size_t member_count)
      : topics_(topics), loads_(member_count) {
    for (const auto& topic : topics) owners_.emplace_back(topic.partition_count, nobody);
  }

  void keep(const Assignment& previous) {
    std::map<TopicId, std::size_t> positions;
    for (std::size_t topic = 0; topic < topics_.size(); ++topic) positions[topics_[topic].id] = topic;
    for (std::size_t member = 0; member < previous.size(); ++member) {
      for (const auto& partition : previous[member]) {
        const auto position = positions.find(partition.topic);
        if (position == positions.end()) continue;
        const auto& topic = topics_[position->second];
        if (partition.index < topic.partition_count && std::ranges::binary_search(topic.subscribers, member)) {
          give(owners_[position->second][static_cast<std::size_t>(partition.index)], member);
        }
      }
    }
  }

  // When all subscribe alike each one's share is known, so exactly the surplus moves.
  void release_surplus() {
    const auto members = loads_.size();
    if (!std::ranges::all_of(topics_, [members](const auto& topic) { return topic.subscribers.size() == members; })) {
      return;
    }
    std::size_t total = 0;
    for (const auto& owners : owners_) total += owners.size();
    std::vector<std::size_t> shares(members, total / members);
    auto larger_shares = total % members;
    for (std::size_t member = 0; member < members && larger_shares > 0; ++member) {
      if (loads_[member] <= shares[member]) continue;
      ++shares[member];
      --larger_shares;
    }
    for (auto& owners : owners_) {
      for (auto& owner : owners | std::views::reverse) {
        if (owner != nobody && loads_[owner] > shares[owner]) give(owner, nobody);
      }
    }
  }

  // The topics with the fewest subscribers go first, since the others have more ways to fit.
  void fill() {
    std::vector<std::size_t> order(topics_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [this](std::size_t topic) { return topics_[topic].subscribers.size(); });
    for (const auto topic : order) {
      if (std::ranges::count(owners_[topic], nobody) == 0) continue;
      auto ranking = rank(topics_[topic].subscribers);
      for (auto& owner : owners_[topic]) {
        if (owner == nobody) give_to_lightest(owner, ranking);
      }
    }
  }

  void balance() {
    bool moved = true;
    for (int pass = 0; moved && pass < balancing_passes_max; ++pass) {
      const auto [lightest, heaviest] = std::ranges::minmax(loads_);
      if (heaviest <= lightest + 1) return;
      moved = false;
      for (std::size_t topic = 0; topic < topics_.size(); ++topic) moved = balance(topic) || moved;
    }
  }

  [[nodiscard]] Assignment result() const {
    Assignment assignment(loads_.size());
    for (std::size_t topic = 0; topic < topics_.size(); ++topic) {
      std::int32_t index = 0;
      for (const auto owner : owners_[topic]) assignment[owner].push_back({topics_[topic].id, index++});
    }
    sort_each(assignment);
    return assignment;
  }

 private:
  using Ranking = std::set<std::pair<std::size_t, std::size_t>>;  // Loads, with their members.

  [[nodiscard]] Ranking rank(const std::vector<std::size_t>& members) const {
    Ranking ranking;
    for (const auto member : members) ranking.emplace(loads_[member], member);
    return ranking;
  }

  void give(std::size_t& owner, std::size_t member) {
    if (owner != nobody) --loads_[owner];
    owner = member;
    if (owner != nobody) ++loads_[owner];
  }

  void give_to_lightest(std::size_t& owner, Ranking& ranking) {
    auto lightest = ranking.extract(ranking.begin());
    give(owner, lightest.value().second);
    ++lightest.value().first;
    ranking.insert(std::move(lightest));
  }

  // Moves partitions from the topic's busiest owners to its idlest subscribers. True if any moved.
  bool balance(std::size_t topic) {
    std::map<std::size_t, std::vector<std::size_t*>> held;
    for (auto& owner : owners_[topic]) held[owner].push_back(&owner);
    auto takers = rank(topics_[topic].subscribers);
    Ranking givers;
    for (const auto& [member, partitions] : held) givers.emplace(loads_[member], member);
    bool moved = false;
    while (!givers.empty()) {
      const auto giver = givers.extract(std::prev(givers.end())).value().second;
      if (loads_[giver] <= takers.begin()->first + 1) break;
      auto& partitions = held[giver];
      takers.erase({loads_[giver], giver});
      give_to_lightest(*partitions.back(), takers);
      takers.emplace(loads_[giver], giver);
      partitions.pop_back();
      if (!partitions.empty()) givers.emplace(loads_[giver], giver);
      moved = true;
    }
    return moved;
  }

  std::span<const SubscribedTopic> topics_;
  std::vector<std::vector<std::size_t>> owners_;  // Of each partition of each topic.
  std::vector<std::size_t> loads_;
};

}  // namespace

Assignment assign_ranges(std::span<const SubscribedTopic> topics, std::size_t member_count) {
  Assignment assignment(member_count);
  for (const auto& topic : topics) {
    const auto subscribers = static_cast<std::int32_t>(topic.subscribers.size());
    std::int32_t next = 0;
    std::int32_t rank = 0;
    for (const auto member : topic.subscribers) {
      const auto length = topic.partition_count / subscribers + (rank++ < topic.partition_count % subscribers ? 1 : 0);
      for (const auto end = next + length; next < end; ++next) assignment[member].push_back({topic.id, next});
    }
  }
  sort_each(assignment);
  return assignment;
}

Assignment assign_uniformly(std::span<const SubscribedTopic> topics, const Assignment& previous) {
  if (previous.empty()) return {};
  UniformAssignor assignor(topics, previous.size());
  assignor.keep(previous);
  assignor.release_surplus();
  assignor.fill();
  assignor.balance();
  return assignor.result();
}

}  // namespace understudy
