#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/ids.hpp"
#include "runtime/disk/file_system.hpp"

namespace understudy {

// Where a batch starts.
struct IndexEntry {
  Offset offset = 0;
  std::uint64_t position = 0;
  Timestamp max_timestamp_before = no_timestamp;  // Of the segment's earlier batches.
  UNDERSTUDY_FIELDS(offset, position, max_timestamp_before)
};

// A segment's sparse index by offset and time. Its newest entries are kept in the checkpoint and its older ones in a
// file. The checkpoint holds that file's checksum, so a stale file is caught like a damaged one.
class SegmentIndex {
 public:
  // Adds the entry if it is at least `interval` past the last.
  void offer(const IndexEntry& entry, std::size_t interval);
  // Drops the entries at or past `size`.
  void cut(std::uint64_t size);

  // The last entry that `precedes` accepts, which must hold for a prefix of them. Gives nothing if there is none, or
  // if it may be in the file and that is not loaded.
  [[nodiscard]] std::optional<IndexEntry> find_last(const auto& precedes) const {
    for (const auto* entries : {&recent_, &loaded_}) {
      const auto after = std::partition_point(entries->begin(), entries->end(), precedes);
      if (after != entries->begin()) return *(after - 1);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool needs_loading() const { return filed_count_ > 0 && loaded_.empty(); }
  // Gives false if the file is missing or wrong. The caller must then `replace_filed`.
  [[nodiscard]] bool load(FileSystem& files, const std::string& path);
  void unload() { loaded_ = std::vector<IndexEntry>(); }
  // Takes the place of the file's entries. Those that overlap the newest are ignored.
  void replace_filed(std::vector<IndexEntry> entries);

  [[nodiscard]] bool wants_filing() const;
  // False if the index has to be loaded, or rebuilt, before `file` is called.
  [[nodiscard]] bool can_extend(FileSystem& files, const std::string& path) const;
  // Moves the newest entries to the file, without a sync.
  void file(FileSystem& files, const std::string& path);

  UNDERSTUDY_FIELDS(recent_, last_position_, filed_count_, filed_crc_, filed_cut_)

 private:
  std::vector<IndexEntry> recent_;
  std::uint64_t last_position_ = 0;  // No entry is past it.
  std::uint64_t filed_count_ = 0;
  std::uint32_t filed_crc_ = 0;
  std::optional<std::uint64_t> filed_cut_;  // The file's entries from this position on are void.
  std::vector<IndexEntry> loaded_;
};

}  // namespace understudy
