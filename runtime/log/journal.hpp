// A checkpoint and the journal of changes since it: how a broker's store and ZooKeeper both keep their state.
// Its calls block, so they belong in jobs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "runtime/disk/file_system.hpp"

namespace understudy {

// A file from a newer release. Nothing has been changed.
class NewerFormat : public IoError {
 public:
  using IoError::IoError;
};

class Journal {
 public:
  struct Replay {
    std::function<void(const Bytes&)> checkpoint;  // Called first, if there is one.
    std::function<void(const Bytes&)> entry;
  };

  // Replays what the node's directory holds, cuts off a torn tail, and syncs the rest. If something is missing or
  // damaged below the synced mark, it stops there, changes nothing, and gives a message that names the file; the
  // journal cannot then be appended to.
  [[nodiscard]] std::optional<std::string> open(FileSystem& files, const Replay& replay);

  // Adds one entry, which a crash keeps whole or not at all.
  void append(FileSystem& files, std::span<const ByteSpan> parts, bool sync);

  // What a restart would replay.
  [[nodiscard]] std::uint64_t bytes_since_checkpoint() const;

  // A checkpoint has two steps, so that appends need not wait for the slow one. `roll` starts a new journal file.
  // `write_checkpoint` stores the state as it was at that roll and drops the older files; it may run on another queue.
  [[nodiscard]] std::uint64_t roll(FileSystem& files);
  static void write_checkpoint(FileSystem& files, std::uint64_t generation, ByteSpan state);
};

}  // namespace understudy
