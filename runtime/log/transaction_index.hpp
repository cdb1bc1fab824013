#pragma once

#include <map>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy {

struct AbortedTransaction {
  ProducerId producer_id = no_producer;
  Offset first_offset = 0;
  Offset marker_offset = 0;
  Offset stable_after = 0;  // Every transaction that ends later starts at or after this.
  UNDERSTUDY_FIELDS(producer_id, first_offset, marker_offset, stable_after)
};

// Where one log's transactions lie: all that a read_committed reader needs.
class TransactionIndex {
 public:
  void begin(ProducerId producer_id, Offset first_offset) { open_.emplace(first_offset, producer_id); }
  void end(Offset first_offset, Offset marker_offset, bool committed);

  // The high watermark, or the start of the oldest transaction whose marker is not below it.
  [[nodiscard]] Offset last_stable_offset(Offset high_watermark) const;
  // The aborted transactions that overlap [from, to), in the order of their markers.
  [[nodiscard]] std::vector<AbortedTransaction> aborted_between(Offset from, Offset to) const;

  // Forgets what only a lower high watermark would need.
  void settle(Offset high_watermark);
  // Forgets the aborted transactions that end below `start`.
  void truncate_start(Offset start);
  // Forgets what happened at or after `end`. The caller begins again any transaction that this reopens.
  void truncate_end(Offset end);

  UNDERSTUDY_FIELDS(open_, releases_, aborted_)

 private:
  // The oldest open transaction has ended, but holds readers back until its marker is committed.
  struct Release {
    Offset first_offset = 0;
    Offset marker_offset = 0;
    UNDERSTUDY_FIELDS(first_offset, marker_offset)
  };

  std::map<Offset, ProducerId> open_;  // By first offset.
  // Both are in the order of their markers.
  std::vector<Release> releases_;
  std::vector<AbortedTransaction> aborted_;
};

}  // namespace understudy
