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
  // journal cannot then be appended to. Malformed from a callback counts as damage. Throws NewerFormat.
  [[nodiscard]] std::optional<std::string> open(FileSystem& files, const Replay& replay);

  // Replays as `open` does, and gives the same damage, but never changes anything.
  [[nodiscard]] static std::optional<std::string> read(FileSystem& files, const Replay& replay);

  // Adds one entry, which a crash keeps whole or not at all. After an IoError, every later write fails too.
  void append(FileSystem& files, std::span<const ByteSpan> parts, bool sync);

  // What a restart would replay.
  [[nodiscard]] std::uint64_t bytes_since_checkpoint() const;

  // A checkpoint has two steps, so that appends need not wait for the slow one. `roll` starts a new journal file.
  // `write_checkpoint` stores the state as it was at that roll and drops the older files; it may run on another queue.
  [[nodiscard]] std::uint64_t roll(FileSystem& files);
  static void write_checkpoint(FileSystem& files, std::uint64_t generation, ByteSpan state);

  // Whether `name`, in the node's directory, is a journal's file or a checkpoint.
  [[nodiscard]] static bool owns(std::string_view name);

 private:
  // Gives the first generation that counts.
  std::uint64_t replay_all(FileSystem& files, const Replay& replay, const std::vector<std::string>& names);
  void replay_file(FileSystem& files, const Replay& replay, bool follows_another);
  void resume(FileSystem& files);
  void start_file(FileSystem& files, std::uint64_t generation);
  void select_file(std::uint64_t generation);
  void begin_write(FileSystem& files);
  void write_mark(FileSystem& files);

  std::uint64_t generation_ = 0;
  std::string path_;
  std::uint64_t size_ = 0;
  std::uint64_t synced_size_ = 0;
  std::string marks_path_;
  std::uint64_t marks_size_ = 0;
  std::uint64_t bytes_since_checkpoint_ = 0;
  bool writable_ = false;           // False during a write, and so for good after one that failed.
  std::vector<ByteSpan> gathered_;  // Kept for its capacity.
};

}  // namespace understudy
