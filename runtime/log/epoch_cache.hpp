#pragma once

#include <optional>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy {

struct EpochEnd {
  LeaderEpoch epoch = no_leader_epoch;
  Offset end = -1;
  UNDERSTUDY_FIELDS(epoch, end)
};

// The first offset of each leader epoch in a log (KIP-101).
class EpochCache {
 public:
  // Does nothing if `epoch` is already the latest.
  void assign(LeaderEpoch epoch, Offset start);
  // Forgets epochs that start at or after `end`.
  void truncate_end(Offset end);
  void truncate_start(Offset start);

  [[nodiscard]] const std::vector<std::pair<LeaderEpoch, Offset>>& entries() const { return entries_; }
  [[nodiscard]] LeaderEpoch latest() const;
  [[nodiscard]] LeaderEpoch epoch_at(Offset offset) const;
  // Kafka's lookup for OffsetForLeaderEpoch (KIP-279).
  [[nodiscard]] EpochEnd end_of(LeaderEpoch epoch, Offset log_end) const;

  UNDERSTUDY_FIELDS(entries_)

 private:
  std::vector<std::pair<LeaderEpoch, Offset>> entries_;
};

}  // namespace understudy
