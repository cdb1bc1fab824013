// The two kinds of disk, and the fault layer that wraps either.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "runtime/disk/file_system.hpp"
#include "runtime/random.hpp"

namespace understudy {

// Makes `directory` at the first write. Without `really_sync`, the sync calls do nothing.
[[nodiscard]] std::unique_ptr<FileSystem> make_posix_file_system(std::string directory, bool really_sync);
[[nodiscard]] std::unique_ptr<FileSystem> make_memory_file_system(std::string display_name);

// Ends a job whose node has died. Only the runtime may catch it.
class NodeDied : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the node died"; }
};

// Knows what has not been synced, so it must outlive its node's restarts.
class FaultyDisk : public FileSystem {
 public:
  explicit FaultyDisk(std::unique_ptr<FileSystem> files) : files_(std::move(files)) {}

  // These two are for when no job runs. They work on a dead disk too.
  // Drops, tears or garbles any part of what was not synced. What is left is then durable.
  void power_cut(Random& random, bool lose_all = false);
  void wipe();

  // Lets `calls` more calls change the disk. From the one after, every call throws NodeDied; if that one is an append,
  // some of its bytes may be written. With 0, reads fail at once too. Any thread may call these two.
  void die_after(int calls);
  void revive();

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override;
  [[nodiscard]] Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override;
  [[nodiscard]] std::optional<std::uint64_t> size(const std::string& path) override;
  [[nodiscard]] std::vector<std::string> list(const std::string& directory) override;
  bool make_directory(const std::string& directory) override;
  void sync(const std::string& path) override;
  void sync_directory(const std::string& directory) override;
  void truncate(const std::string& path, std::uint64_t size) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  [[nodiscard]] DiskSpace space() const override { return files_->space(); }
  [[nodiscard]] std::string display(const std::string& path) const override { return files_->display(path); }

 private:
  struct UnsyncedRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };
  enum class Fate : std::uint8_t { lives, dies_now, dead };

  [[nodiscard]] Fate count_change();
  void begin_change();
  void begin_read();
  void write(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts);
  void note_new_name(const std::string& path);
  void spoil(const std::string& path, std::uint64_t synced_size, Random& random);

  std::unique_ptr<FileSystem> files_;
  std::mutex mutex_;  // Guards what follows. Never held across a job's call to `files_`.
  std::map<std::string, UnsyncedRange> unsynced_bytes_;
  std::map<std::string, std::set<std::string>> unsynced_names_;  // By directory, without the directory's own path.
  std::optional<int> calls_left_;
  bool dead_ = false;    // Reads fail.
  bool struck_ = false;  // The call that death interrupts has been made.
};

}  // namespace understudy
