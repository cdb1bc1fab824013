// The checks that Kafka makes on a producer's records before it appends them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

// The topic's settings that bear on a batch.
struct BatchRules {
  std::int32_t max_message_bytes = 1048588;
  bool needs_keys = false;  // The topic is compacted.
  bool log_append_time = false;
  std::optional<Compression> compression;  // Nothing keeps the producer's.
  std::int64_t timestamp_before_max_ms = INT64_MAX;
  std::int64_t timestamp_after_max_ms = 3600000;
  std::int32_t max_decompressed_record_bytes = INT32_MAX;  // Only for batches that arrive compressed.
  std::int64_t segment_bytes = INT32_MAX;
};

struct RecordFailure {
  std::int32_t index = 0;
  std::string message;
};

struct ValidatedBatch {
  Failure failure;  // If its message is empty, the client is sent none.
  std::vector<RecordFailure> record_failures;
  // Kafka refuses some requests before it looks for the partition's leader, and the rest after.
  bool refused_outright = false;
  Batch batch;  // The producer's own bytes, with the timestamps put right, unless the topic's compression differs.
};

// `records` is one partition's share of a Produce request. The caller must be its sole reader.
[[nodiscard]] ValidatedBatch validate_batch(Bytes records, const BatchRules& rules, std::int16_t produce_version,
                                            Timestamp now);

}  // namespace understudy
