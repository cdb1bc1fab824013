// What recovery builds, and commits and checkpoints then work on.
#pragma once

#include <cstdint>

#include "runtime/log/journal.hpp"
#include "runtime/log/manifest.hpp"

namespace understudy {

struct StoreState {
  LogStoreLimits limits;
  StoreIdentity identity;
  Journal journal;
  Manifest manifest;
  EntryWriter entry;
  std::uint64_t checkpoint_bytes = 0;
  // What a replay would cost beyond reading the journal, as bytes of journal that take as long.
  std::uint64_t extra_replay_bytes = 0;
  bool logs_directory_is_synced = false;

  void count_replay_of(const BatchHeader& header, bool whole);
  void write_identity(FileSystem& files) const;
  // The log has just been cut at `damage`. Adds that to the manifest and to the entry.
  void note_damage(const PartitionId& partition, const std::string& damage, Offset old_end);
  [[nodiscard]] RecoveredLog recovered_log(const PartitionId& partition) const;

  // Writes the segment's buffer and then `batches` to its file, without a sync.
  static void write_segment(FileSystem& files, StoredLog& log, Segment& segment, std::span<const Batch> batches = {});
  // Syncs, with their names, the log's files that hold what the journal does not.
  void sync_only_copies(FileSystem& files, StoredLog& log);
};

inline constexpr const char* identity_name = "identity";

// LogStore::recover. `state` is new but for its limits.
[[nodiscard]] RecoveredStore recover_store(FileSystem& files, StoreState& state, NodeId broker, Uuid fresh_id);

}  // namespace understudy
