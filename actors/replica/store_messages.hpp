// What replicas say to their node's store (Role::store), which takes it in order.
//
// A LogChange with a tag is answered once it is stored: an Append with LogAppended, and anything else with
// LogRewritten.
#pragma once

#include <optional>

#include "runtime/log/log_store.hpp"

namespace understudy {

struct LogAppended {
  Offset end = 0;
};

struct LogRewritten {
  LogSummary summary;
};

struct ReadLog {
  Offset offset = 0;
  Offset limit = 0;
  std::size_t max_bytes = 0;
};

struct SearchLog {
  std::optional<Timestamp> timestamp;
  Offset limit = 0;
};

// Answers ReadLog and SearchLog. It may be stale or fail if the log was cut meanwhile.
struct LogRead {
  std::vector<Batch> batches;
  std::optional<TimestampMatch> match;
  std::string failure;
  bool damaged = false;
};

// From the store: retention no longer covers the records below `start`.
struct RetentionDue {
  Offset start = 0;
};

// From the store, before and after each pass of compaction.
struct LogCleaned {
  Offset end = 0;
  // No read can still give an aborted record from below this, and the markers there may now go.
  Offset aborted_gone_below = 0;
};

// A read of a log that had not changed met damage.
struct LogDamaged {
  std::string reason;
};

}  // namespace understudy
