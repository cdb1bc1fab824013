#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/log/segment_index.hpp"
#include "runtime/log/segment_reader.hpp"

namespace understudy {

// What the manifest knows of one segment. It always holds at least one batch.
struct Segment {
  std::uint64_t serial = 0;  // Never used twice in a store, so a file's name always means the same segment.
  Offset base = 0;
  Offset end = 0;
  Timestamp opened_at = no_timestamp;
  Timestamp max_timestamp = no_timestamp;
  bool has_gaps = false;
  std::uint64_t size = 0;
  std::uint64_t written = 0;         // Bytes in its file. With none, there is no file.
  std::vector<std::uint8_t> buffer;  // The rest, which the journal or the checkpoint holds too.
  SegmentIndex index;
  UNDERSTUDY_FIELDS(serial, base, end, opened_at, max_timestamp, has_gaps, size, written, buffer, index)

  bool changed_since_checkpoint = false;  // Of its file, like the next.
  bool made_since_checkpoint = false;
  bool name_is_synced = true;
  bool has_only_copy_unsynced = false;  // Its file holds unsynced batches that the journal does not.

  [[nodiscard]] std::string file_name() const;
  [[nodiscard]] std::string index_name() const;
  [[nodiscard]] IndexEntry first_entry() const { return {.offset = base}; }

  // Counts the batch. The caller places its bytes.
  void append(const BatchHeader& header, std::size_t index_interval);
  // In memory only. The caller corrects `end` and `max_timestamp`.
  void cut(std::uint64_t new_size);
  void note_written(std::uint64_t bytes);
};

}  // namespace understudy
