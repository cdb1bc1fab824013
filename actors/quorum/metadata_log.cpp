#include "actors/quorum/metadata_log.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"

namespace understudy {
namespace {

std::size_t bytes_of(const QuorumEntry& entry) { return sizeof entry + entry.records.size(); }

}  // namespace

LogTip MetadataLog::tip_at(Offset end) const {
  return end == start() ? snapshot_.tip : LogTip{entries_.at(static_cast<std::size_t>(end - start() - 1)).epoch, end};
}

bool MetadataLog::holds(const LogTip& tip) const {
  return tip.end <= start() || (tip.end <= end() && tip_at(tip.end) == tip);
}

LogStretch MetadataLog::stretch(Offset from, Offset to) const {
  LogStretch stretch{.after = tip_at(std::max(from, start()))};
  INVARIANT(stretch.after.end <= to && to <= end());
  if (from < start()) stretch.snapshot = snapshot_;
  stretch.entries.assign(entries_.begin() + (stretch.after.end - start()), entries_.begin() + (to - start()));
  return stretch;
}

void MetadataLog::append(QuorumEntry entry) { entry_bytes_ += bytes_of(entries_.emplace_back(std::move(entry))); }

void MetadataLog::truncate(Offset end) {
  INVARIANT(end >= start());
  for (; this->end() > end; entries_.pop_back()) entry_bytes_ -= bytes_of(entries_.back());
}

void MetadataLog::install(QuorumSnapshot snapshot) {
  INVARIANT(snapshot.tip.end >= start());
  auto dropped = (holds(snapshot.tip) ? snapshot.tip.end : end()) - start();
  for (; dropped > 0; --dropped, entries_.pop_front()) entry_bytes_ -= bytes_of(entries_.front());
  snapshot_ = std::move(snapshot);
}

}  // namespace understudy
