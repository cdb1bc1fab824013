// What replicas say to the store of their log directory (Role::store), which takes it in order.
//
// A LogChange with a tag is answered once it is stored: an Append with LogAppended, an AdvanceStart with
// LogStartMoved, and a Truncate with LogRewritten. A store whose directory has failed answers no replica.
#pragma once

#include <optional>

#include "protocol/messages/address.hpp"
#include "runtime/log/log_store.hpp"

namespace understudy {

// `directory` counts along the broker's log.dirs.
[[nodiscard]] inline Address store_address(NodeId broker, std::size_t directory) {
  return {.node = broker, .role = Role::store, .index = static_cast<std::int64_t>(directory)};
}

struct LogAppended {
  Offset end = 0;
};

struct LogStartMoved {
  Offset start = 0;
};

struct LogRewritten {
  LogSummary summary;
  std::string damage;  // Set if the cut met a bad batch, and went lower than was asked.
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

// The log has a bad batch. The store tells the replica if compaction finds it. A replica that another can heal tells
// the broker, and ends. One that none can heal tells the store, which leaves the cut to the next start.
struct LogDamaged {
  std::string reason;
};

// A log directory is out of service: from a replica to its store after a read has failed, and from the store to the
// broker.
struct DirectoryFailed {
  std::string reason;
};

}  // namespace understudy
