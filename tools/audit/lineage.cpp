#include "tools/audit/lineage.hpp"

#include <algorithm>
#include <ranges>

namespace understudy {

void Lineage::opened(NodeId broker, Offset start, Offset end) {
  auto& opened = replicas_[broker];
  if (start > opened.end) opened.follows = newest_;
  opened.end = end;
  const bool led = newest_ != no_leader_epoch && epochs_.at(newest_).leader == broker;
  if (!led && held_end_ == no_limit) return;
  held_end_ = 0;
  for (const auto& [id, replica] : replicas_) held_end_ = std::max(held_end_, replica.end);
}

bool Lineage::began_leading(NodeId broker, LeaderEpoch epoch, Offset log_end, std::uint64_t tick) {
  auto& replica = replicas_[broker];
  auto& begun = epochs_[epoch];
  if (replica.follows < epoch) {
    begun.leader = broker;
    begun.parent = replica.follows;
    begun.fork = log_end;
    begun.began = tick;
  }
  replica = {epoch, log_end};
  if (epoch <= newest_) return false;
  newest_ = epoch;
  held_end_ = no_limit;
  return true;
}

void Lineage::truncated(NodeId broker, Offset start, Offset end) {
  auto& replica = replicas_[broker];
  // A follower that has fallen behind its leader's start begins again there.
  if (start > replica.end) replica.follows = newest_;
  replica.end = end;
  const auto led = epochs_.find(replica.follows);
  if (led != epochs_.end() && led->second.leader == broker) led->second.deleted = std::max(led->second.deleted, start);
}

std::optional<Offset> Lineage::log_end() const {
  if (newest_ == no_leader_epoch) return std::nullopt;
  const auto leader = replicas_.find(epochs_.at(newest_).leader);
  return leader == replicas_.end() ? std::nullopt : std::optional(leader->second.end);
}

std::map<LeaderEpoch, Offset> Lineage::survival() const {
  std::map<LeaderEpoch, Offset> limits{{newest_, held_end_}};
  // A child comes before its parent, which keeps what any child kept or deleted of it.
  for (const auto& [number, epoch] : std::views::reverse(epochs_)) {
    const auto limit = limits[number] = std::max(limits[number], epoch.deleted);
    auto& inherited = limits[epoch.parent];
    inherited = std::max(inherited, std::min(limit, epoch.fork));
  }
  return limits;
}

const Lineage::Epoch* Lineage::first_without(LeaderEpoch written, Offset offset) const {
  const Epoch* oldest = nullptr;
  const Epoch* cut = nullptr;
  for (auto found = epochs_.find(newest_); found != epochs_.end() && found->first > written;
       found = epochs_.find(found->second.parent)) {
    oldest = &found->second;
    if (oldest->fork <= offset) cut = oldest;
  }
  return oldest != nullptr && oldest->parent != written ? oldest : cut;
}

}  // namespace understudy
