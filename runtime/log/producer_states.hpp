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
  // Kafka's epoch and sequence rules for a new batch from a client. The message names `partition`, such as
  // "orders-0", and the offset that the batch would have had.
  [[nodiscard]] Failure check(const BatchHeader& batch, std::string_view partition = "?", Offset log_end = -1) const;
  // Checks nothing: a follower takes what its leader wrote. A data batch's bytes are not needed.
  void append(const Batch& batch);
  // Forgets producers whose last write is older than `cutoff`.
  void expire(Timestamp cutoff);
  // Forgets producers that wrote at or after `offset`.
  void forget_from(Offset offset);

  UNDERSTUDY_FIELDS(producers_)

 private:
  struct Producer {
    ProducerEpoch epoch = -1;
    Timestamp last_timestamp = no_timestamp;
    Offset end_offset = 0;
    std::vector<RecentBatch> recent;  // Of this epoch, oldest first.
    UNDERSTUDY_FIELDS(epoch, last_timestamp, end_offset, recent)
  };

  std::map<ProducerId, Producer> producers_;
};

}  // namespace understudy
