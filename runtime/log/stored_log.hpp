// One log as the manifest describes it. Commits and replays change it through the same calls, which touch no file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/log/log_store.hpp"
#include "runtime/log/segment.hpp"

namespace understudy {

// A truncation with its outcome, so that a replay reads nothing.
struct LogCut {
  Offset end = 0;
  std::uint64_t segment_count = 0;
  // These three describe the last segment that is kept.
  std::uint64_t segment_size = 0;
  Offset segment_end = 0;
  Timestamp segment_max_timestamp = no_timestamp;
  std::optional<ProducerStates> producers;  // Given if the cut reaches settled batches.
  UNDERSTUDY_FIELDS(end, segment_count, segment_size, segment_end, segment_max_timestamp, producers)
};

// Tests a stored batch's leader epoch, which Kafka's checksum leaves out.
struct EpochCheck {
  EpochCache epochs;
  Offset from = 0;

  void verify(const BatchHeader& header, const SegmentReader& reader) const;
};

// A pass of compaction reached `end` at `time`.
struct CleaningMark {
  Offset end = 0;
  Timestamp time = 0;
  std::int64_t retention_ms = 0;  // Of tombstones, then.
  UNDERSTUDY_FIELDS(end, time, retention_ms)
};

struct LogReplacement;

struct StoredLog {
  std::string directory;  // Inside "logs".
  // Its producers are as of `settled_end`, and the rest is current.
  LogSummary settled;
  Offset settled_end = 0;
  // The outlines of producers' later batches, which a truncation can simply drop.
  std::vector<Batch> unsettled;
  Offset high_watermark = 0;
  Offset epochs_exact_from = 0;  // Past the last batch whose epoch fell, which makes the cache forget the higher ones.
  bool suspect = false;          // A read met damage, and recovery has yet to look.
  std::vector<Segment> segments;
  std::vector<CleaningMark> cleanings;  // Oldest first.
  Offset first_expiring = INT64_MAX;    // The first tombstone or marker that compaction kept only for its age.
  UNDERSTUDY_FIELDS(directory, settled, settled_end, unsettled, high_watermark, epochs_exact_from, suspect, segments,
                    cleanings, first_expiring)

  Offset cleaned_everywhere = 0;
  std::uint64_t cuts = 0;
  bool has_directory = false;
  bool directory_is_synced = false;
  bool has_only_copy_unsynced = false;  // True of one of its segments.

  [[nodiscard]] Offset start() const { return settled.start; }
  [[nodiscard]] Offset end() const { return settled.end; }
  [[nodiscard]] LogSummary summary() const;
  [[nodiscard]] EpochCheck epoch_check() const;
  [[nodiscard]] Extent extent(const Segment& segment, const IndexEntry& from) const;
  // How far compaction has come, and how far it had come by a time.
  [[nodiscard]] Offset cleaned_end() const { return cleaned_by(INT64_MAX); }
  [[nodiscard]] Offset cleaned_by(Timestamp time) const;
  // The first that ends after `offset`, or the count.
  [[nodiscard]] std::size_t segment_after(Offset offset) const;

  [[nodiscard]] std::string directory_path() const;
  [[nodiscard]] std::string path_of(const Segment& segment) const;
  [[nodiscard]] std::string index_path_of(const Segment& segment) const;

  // To the last segment. An outline will do.
  void append(const Batch& batch, std::size_t index_interval);
  void set_high_watermark(Offset offset);
  void cut(const LogCut& cut);
  void advance_start(Offset offset);
  void replace(const LogReplacement& replacement);
  // Settles the batches below the high watermark, and more if over `unsettled_max` remain.
  void settle(std::size_t unsettled_max);
};

inline constexpr const char* logs_directory = "logs";

[[nodiscard]] std::string log_directory_name(const std::string& topic, const PartitionId& partition);
[[nodiscard]] bool is_log_directory_name(std::string_view name);

// A batch's outline is all that a summary needs of it: the header, or the whole of a control batch.
[[nodiscard]] inline std::size_t outline_size(const BatchHeader& header) {
  return header.is_control() ? header.size : batch_header_size;
}

}  // namespace understudy
