#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/disk/disk.hpp"
#include "runtime/log/log_store.hpp"

namespace understudy {

struct BatchSpec {
  Offset offset = 0;
  int records = 1;
  std::size_t value_bytes = 10;
  int epoch = 0;
  Timestamp timestamp = 1000;  // Of the first record. Each next one is a millisecond later.
  ProducerId producer = no_producer;
  ProducerEpoch producer_epoch = 0;
  std::int32_t sequence = 0;
};

[[nodiscard]] Batch make_batch(const BatchSpec& spec);
[[nodiscard]] bool same_batches(std::span<const Batch> left, std::span<const Batch> right);
[[nodiscard]] bool same_producers(const ProducerStates& left, const ProducerStates& right);
[[nodiscard]] bool same_summary(const LogSummary& left, const LogSummary& right);

void append_text(FileSystem& files, const std::string& path, std::string_view text);
[[nodiscard]] std::string read_text(FileSystem& files, const std::string& path);
// These two leave the file synced.
void replace_text(FileSystem& files, const std::string& path, std::string_view text);
void flip_byte(FileSystem& files, const std::string& path, std::size_t position);
// Every file's content, by its path.
[[nodiscard]] std::map<std::string, std::string> all_files(FileSystem& files, const std::string& directory = "");
[[nodiscard]] std::vector<std::string> paths_ending(FileSystem& files, std::string_view suffix);

[[nodiscard]] inline bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// Removed when it goes out of scope.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Shows each call, as its name and path, to `before`, which may record it, throw, or run another job first.
class WatchedDisk : public FaultyDisk {
 public:
  explicit WatchedDisk(std::unique_ptr<FileSystem> files = make_memory_file_system("disk"))
      : FaultyDisk(std::move(files)) {}

  std::function<void(const std::string&)> before;

  [[nodiscard]] std::vector<std::string> calls_made_by(const std::function<void()>& work) {
    std::vector<std::string> calls;
    before = [&calls](const std::string& call) { calls.push_back(call); };
    work();
    before = nullptr;
    return calls;
  }

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override {
    announce("append ", path);
    FaultyDisk::append(path, position, parts);
  }
  Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override {
    announce("read ", path);
    return FaultyDisk::read(path, position, size);
  }
  void sync(const std::string& path) override {
    announce("sync ", path);
    FaultyDisk::sync(path);
  }
  void sync_directory(const std::string& directory) override {
    announce("sync_directory ", directory);
    FaultyDisk::sync_directory(directory);
  }
  void truncate(const std::string& path, std::uint64_t size) override {
    announce("truncate ", path);
    FaultyDisk::truncate(path, size);
  }
  void rename(const std::string& from, const std::string& to) override {
    announce("rename ", from);
    FaultyDisk::rename(from, to);
  }
  void remove(const std::string& path) override {
    announce("remove ", path);
    FaultyDisk::remove(path);
  }

 private:
  void announce(const char* name, const std::string& path) const {
    if (before) before(name + path);
  }
};

}  // namespace understudy
