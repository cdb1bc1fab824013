#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

// One of a producer's last five batches.
struct RecentBatch {
  std::int32_t base_sequence = 0;
  std::int32_t last_sequence = 0;
  Offset base_offset = 0;
  Offset end_offset = 0;
  Timestamp max_timestamp = no_timestamp;
  UNDERSTUDY_FIELDS(base_sequence, last_sequence, base_offset, end_offset, max_timestamp)
};

// What one partition knows of its idempotent producers.
class ProducerStates {
 public:
  // The earlier append of this same batch, if it is a retry.
  [[nodiscard]] std::optional<RecentBatch> find_duplicate(const BatchHeader& batch) const;
  // Kafka's epoch and sequence rules for a new batch from a client.
  [[nodiscard]] Failure check(const BatchHeader& batch) const;
  // Forgets producers whose last write is older than `cutoff`.
  void expire(Timestamp cutoff);

  UNDERSTUDY_FIELDS()
};

}  // namespace understudy
