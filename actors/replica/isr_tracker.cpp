#include "actors/replica/isr_tracker.hpp"

#include <algorithm>
#include <utility>

namespace understudy {
namespace {

bool contains(const std::vector<NodeId>& nodes, NodeId node) { return std::ranges::find(nodes, node) != nodes.end(); }

}  // namespace

IsrTracker::IsrTracker(const PartitionState& state, Offset epoch_start, Duration lag_max, Instant now)
    : state_(state), epoch_start_(epoch_start), lag_max_(lag_max) {
  match_replicas();
  for (auto& follower : followers_) {
    if (contains(state.isr, follower.id)) follower.caught_up_at = now;
  }
}

void IsrTracker::match_replicas() {
  std::erase_if(followers_, [this](const Follower& follower) { return !contains(state_.replicas, follower.id); });
  for (const auto id : state_.replicas) {
    if (id != state_.leader && !has_follower(id)) followers_.push_back({.id = id});
  }
}

bool IsrTracker::has_follower(NodeId id) const { return std::ranges::count(followers_, id, &Follower::id) > 0; }

bool IsrTracker::waits_for(NodeId id, Offset log_end, Instant now) const {
  const auto follower = std::ranges::find(followers_, id, &Follower::id);
  return follower != followers_.end() && holds_back(*follower, log_end, now);
}

IsrTracker::Follower* IsrTracker::find(NodeId id) {
  const auto follower = std::ranges::find(followers_, id, &Follower::id);
  return follower == followers_.end() ? nullptr : &*follower;
}

bool IsrTracker::is_below(std::int32_t min_isr) const {
  return std::ssize(state_.isr) < std::min<std::ptrdiff_t>(min_isr, std::ssize(state_.replicas));
}

void IsrTracker::fetched(NodeId id, BrokerEpoch epoch, Offset offset, Offset log_end, Instant now) {
  auto* follower = find(id);
  if (follower == nullptr) return;
  if (std::exchange(follower->epoch, epoch) != epoch) follower->refused = false;
  follower->offset = offset;
  if (offset >= log_end) {
    follower->caught_up_at = now;
  } else if (offset >= follower->log_end_when_answered) {
    follower->caught_up_at = std::max(follower->caught_up_at.value_or(follower->answered_at), follower->answered_at);
  }
}

void IsrTracker::answered(NodeId id, Offset log_end, Instant now) {
  if (auto* follower = find(id)) {
    follower->log_end_when_answered = log_end;
    follower->answered_at = now;
  }
}

void IsrTracker::appending(Offset log_end, Instant now) {
  for (auto& follower : followers_) {
    if (follower.offset == log_end) follower.caught_up_at = now;
  }
}

void IsrTracker::lost_contact(NodeId id) {
  auto* follower = find(id);
  if (follower == nullptr) return;
  follower->offset.reset();
  follower->refused = false;
}

std::vector<NodeId> IsrTracker::refused() const {
  std::vector<NodeId> ids;
  for (const auto& follower : followers_) {
    if (follower.refused) ids.push_back(follower.id);
  }
  return ids;
}

bool IsrTracker::is_caught_up(const Follower& follower, Offset log_end, Instant now) const {
  return follower.offset == log_end || (follower.caught_up_at && now - *follower.caught_up_at <= lag_max_);
}

// Until the controller answers, a joining member already counts and a leaving one still does (KIP-497). So does a
// follower that is about to join: under steady writes it could otherwise never reach the high watermark.
bool IsrTracker::holds_back(const Follower& follower, Offset log_end, Instant now) const {
  return contains(state_.isr, follower.id) || (proposed_isr_ && contains(*proposed_isr_, follower.id)) ||
         (follower.offset && !follower.refused && is_caught_up(follower, log_end, now));
}

std::optional<Offset> IsrTracker::committable(Offset stored_end, Offset log_end, std::int32_t min_isr,
                                              Instant now) const {
  if (is_below(min_isr)) return std::nullopt;
  auto lowest = stored_end;
  for (const auto& follower : followers_) {
    if (!holds_back(follower, log_end, now)) continue;
    if (!follower.offset) return std::nullopt;
    lowest = std::min(lowest, *follower.offset);
  }
  return lowest;
}

void IsrTracker::reported(NodeId id, Offset log_start, Offset cleaned_end) {
  if (auto* follower = find(id)) {
    follower->log_start = log_start;
    follower->cleaned_end = cleaned_end;
  }
}

Offset IsrTracker::low_watermark(Offset own_start, Offset log_end, Instant now) const {
  for (const auto& follower : followers_) {
    if (holds_back(follower, log_end, now)) own_start = std::min(own_start, follower.log_start);
  }
  return own_start;
}

Offset IsrTracker::cleaned_everywhere(Offset own_cleaned_end) const {
  for (const auto& follower : followers_) own_cleaned_end = std::min(own_cleaned_end, follower.cleaned_end);
  return own_cleaned_end;
}

IsrProposal IsrTracker::propose(std::vector<NodeId> isr) {
  IsrProposal proposal{state_.id, state_.leader_epoch, state_.partition_epoch};
  for (const auto id : isr) proposal.isr.push_back({id, contains(state_.isr, id) ? no_broker_epoch : find(id)->epoch});
  proposed_isr_ = std::move(isr);
  return proposal;
}

std::optional<IsrProposal> IsrTracker::propose_expansion(Offset high_watermark) {
  if (proposed_isr_) return std::nullopt;
  for (const auto& follower : followers_) {
    // A new leader's high watermark may be stale, so a follower must reach the epoch's start too (KAFKA-7128).
    if (contains(state_.isr, follower.id) || follower.refused) continue;
    if (!follower.offset || *follower.offset < std::max(high_watermark, epoch_start_)) continue;
    auto isr = state_.isr;
    isr.push_back(follower.id);
    joining_epoch_ = follower.epoch;
    return propose(std::move(isr));
  }
  return std::nullopt;
}

std::optional<IsrProposal> IsrTracker::propose_shrink(Offset log_end, Instant now) {
  if (proposed_isr_) return std::nullopt;
  auto isr = state_.isr;
  for (auto& follower : followers_) {
    // Forgetting its offset keeps it out until it fetches again.
    if (!is_caught_up(follower, log_end, now) && std::erase(isr, follower.id) > 0) follower.offset.reset();
  }
  if (isr.size() == state_.isr.size()) return std::nullopt;
  return propose(std::move(isr));
}

void IsrTracker::resolve(const IsrOutcome& outcome) {
  if (!proposed_isr_ || outcome.state.leader_epoch != state_.leader_epoch) return;
  // Only this error proves that the proposal will never apply. After any other, a newer state settles it.
  if (outcome.error == ErrorCode::ineligible_replica && outcome.state.partition_epoch == state_.partition_epoch) {
    for (auto& follower : followers_) {
      if (contains(*proposed_isr_, follower.id) && !contains(state_.isr, follower.id)) {
        follower.refused = follower.epoch == joining_epoch_;
      }
    }
    proposed_isr_.reset();
  } else if (outcome.state.partition_epoch > state_.partition_epoch) {
    adopt(outcome.state);
  }
}

void IsrTracker::adopt(const PartitionState& state) {
  for (auto& follower : followers_) follower.refused = false;
  if (state.partition_epoch <= state_.partition_epoch) return;
  state_ = state;
  proposed_isr_.reset();
  match_replicas();
}

bool IsrTracker::is_at_rest(Offset log_end, Instant now) const {
  return std::ranges::none_of(followers_, [&](const Follower& follower) {
    return follower.refused || (follower.offset != log_end && holds_back(follower, log_end, now));
  });
}

NodeId IsrTracker::best_to_read_from(const std::vector<NodeId>& candidates, Offset offset) const {
  auto best = std::pair(offset, no_node);
  for (const auto& follower : followers_) {
    if (!follower.offset || std::ranges::count(candidates, follower.id) == 0) continue;
    if (std::ranges::count(state_.isr, follower.id) > 0) best = std::max(best, {*follower.offset, follower.id});
  }
  return best.second;
}

}  // namespace understudy
