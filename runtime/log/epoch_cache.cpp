#include "runtime/log/epoch_cache.hpp"

#include <algorithm>

namespace understudy {
namespace {

using Entry = std::pair<LeaderEpoch, Offset>;

}  // namespace

void EpochCache::assign(LeaderEpoch epoch, Offset start) {
  if (epoch == latest() || epoch <= no_leader_epoch) return;
  while (!entries_.empty() && (entries_.back().first >= epoch || entries_.back().second >= start)) entries_.pop_back();
  entries_.emplace_back(epoch, start);
}

void EpochCache::truncate_end(Offset end) {
  while (!entries_.empty() && entries_.back().second >= end) entries_.pop_back();
}

void EpochCache::truncate_start(Offset start) {
  const auto later = std::ranges::upper_bound(entries_, start, {}, &Entry::second);
  if (later == entries_.begin()) return;
  entries_.erase(entries_.begin(), later - 1)->second = start;
}

LeaderEpoch EpochCache::latest() const { return entries_.empty() ? no_leader_epoch : entries_.back().first; }

LeaderEpoch EpochCache::epoch_at(Offset offset) const {
  const auto later = std::ranges::upper_bound(entries_, offset, {}, &Entry::second);
  return later == entries_.begin() ? no_leader_epoch : (later - 1)->first;
}

EpochEnd EpochCache::end_of(LeaderEpoch epoch, Offset log_end) const {
  if (epoch == no_leader_epoch) return {};
  if (epoch == latest()) return {.epoch = epoch, .end = log_end};
  const auto later = std::ranges::upper_bound(entries_, epoch, {}, &Entry::first);
  if (later == entries_.end()) return {};
  return {.epoch = later == entries_.begin() ? epoch : (later - 1)->first, .end = later->second};
}

}  // namespace understudy
