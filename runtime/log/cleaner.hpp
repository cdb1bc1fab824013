// Compaction: one pass rewrites a log's older segments so that they hold only the last record of each key.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "runtime/log/stored_log.hpp"

namespace understudy {

// New segments that take the place of a log's first ones.
struct LogReplacement {
  std::uint64_t replaced_count = 0;
  std::vector<Segment> segments;
  CleaningMark mark;
  Offset first_expiring = INT64_MAX;
  UNDERSTUDY_FIELDS(replaced_count, segments, mark, first_expiring)
};

class CleaningPass {
 public:
  // Gives nothing unless Kafka's rules call for a pass. Takes its segments' serials from `next_serial`.
  [[nodiscard]] static std::optional<CleaningPass> plan(const StoredLog& log, const TopicSettings& settings,
                                                        const LogStoreLimits& limits, Timestamp now,
                                                        std::uint64_t& next_serial);

  // Writes and syncs the new segments. It touches nothing in the store, so it may run beside commits.
  void run(FileSystem& files);

  // Nothing if the pass failed, or if the log has since lost any of the segments that it read.
  [[nodiscard]] std::optional<LogReplacement> outcome(const StoredLog& log) const;
  [[nodiscard]] std::vector<std::string> written_paths() const;
  [[nodiscard]] Offset cleaned_before() const { return cleaned_before_; }

 private:
  class Rewrite;

  std::string directory_;
  std::vector<Extent> sources_;
  std::uint64_t cuts_ = 0;
  Offset start_ = 0;
  Offset cleaned_before_ = 0;
  Offset expired_below_ = 0;  // Tombstones and markers below this may go.
  std::vector<AbortedTransaction> aborted_;
  std::set<Offset> producers_last_batches_;  // By their ends.
  std::uint64_t next_serial_ = 0;
  std::uint64_t segment_bytes_ = 0;
  LogStoreLimits limits_;
  LogReplacement replacement_;
  bool finished_ = false;
};

// Where the log may start, once the segments that its retention no longer covers are gone.
[[nodiscard]] Offset retained_start(const StoredLog& log, const TopicSettings& settings, Timestamp now);

}  // namespace understudy
