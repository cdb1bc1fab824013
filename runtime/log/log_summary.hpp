#pragma once

#include "protocol/records/batch.hpp"
#include "runtime/log/epoch_cache.hpp"
#include "runtime/log/producer_states.hpp"

namespace understudy {

// What a replay of a log's batches gives. The replica keeps one to decide by, and the store keeps one to checkpoint.
struct LogSummary {
  Offset start = 0;
  Offset end = 0;
  EpochCache epochs;
  ProducerStates producers;
  UNDERSTUDY_FIELDS(start, end, epochs, producers)

  // `batch` is stamped, and starts at or after `end`.
  void append(const Batch& batch);
  // Past the end, the log is left empty, with no epochs or producers. Otherwise producers outlive their records.
  void advance_start(Offset offset);
};

}  // namespace understudy
