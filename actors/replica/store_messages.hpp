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

// A read of a log that had not changed met damage.
struct LogDamaged {
  std::string reason;
};

}  // namespace understudy
