// Finding batches in a stored log: for reads, for searches by time, and to work out a truncation.
#pragma once

#include <optional>
#include <vector>

#include "runtime/log/stored_log.hpp"

namespace understudy {

// The place of a batch, or of the end of a segment.
struct LogPosition {
  std::size_t segment = 0;
  std::uint64_t position = 0;
  Offset offset = 0;
};

// Loads or rebuilds indexes as it needs them. It lives for one call on the write queue.
class LogReading {
 public:
  LogReading(FileSystem& files, StoredLog& log, const LogStoreLimits& limits)
      : files_(files), log_(log), index_interval_(limits.index_interval_bytes) {}

  // As in LogStore.
  [[nodiscard]] ReadPlan<std::vector<Batch>> plan_read(Offset offset, Offset limit, std::size_t max_bytes);
  [[nodiscard]] ReadPlan<std::optional<TimestampMatch>> plan_search(Timestamp timestamp, Offset limit);
  [[nodiscard]] ReadPlan<std::optional<TimestampMatch>> plan_search_for_largest(Offset limit);

  // Where log_change::Truncate cuts. `end` is below the log's end.
  [[nodiscard]] LogPosition locate_cut(Offset end);
  // Cuts the log in memory, reading only what is kept. Gives the record of it. After DamagedLog, the log must be cut
  // again, lower.
  [[nodiscard]] LogCut cut(const LogPosition& at);

  struct Damage {
    LogPosition at;
    std::string message;
  };
  // Reads the whole log.
  [[nodiscard]] std::optional<Damage> find_damage();

  // Gives true if it wrote to the index's file.
  [[nodiscard]] bool file_index(Segment& segment);

 private:
  void load_index(Segment& segment);
  [[nodiscard]] IndexEntry last_entry(Segment& segment, const auto& precedes);
  [[nodiscard]] IndexEntry entry_for(Segment& segment, Offset offset);
  // Where to look for the first visible record at or after `timestamp`.
  [[nodiscard]] IndexEntry entry_for_time(Segment& segment, Timestamp timestamp);
  void for_each_batch(const Segment& segment, const IndexEntry& from, const auto& visit);
  [[nodiscard]] ProducerStates replay_producers(Offset end);

  FileSystem& files_;
  StoredLog& log_;
  std::size_t index_interval_;
};

}  // namespace understudy
