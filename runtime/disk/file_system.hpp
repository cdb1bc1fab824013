#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"

namespace understudy {

// The message names the file and the cause.
class IoError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DiskSpace {
  std::int64_t total_bytes = -1;
  std::int64_t usable_bytes = -1;
};

// One node's directory. Paths are relative to it, and "" is the directory itself, which exists.
//
// Calls block and throw IoError, so they belong in jobs (Context::run_job). Jobs on different queues may call at the
// same time. When a node dies, a job can end at any call, with an exception that it must not catch.
//
// A power cut may lose or garble any bytes written since their file's last sync, and may lose any file or directory
// made since its parent's last sync_directory.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Makes the file if need be. Files only grow: `position` must be the file's size.
  virtual void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) = 0;
  // Gives fewer bytes only at the end of the file.
  [[nodiscard]] virtual Bytes read(const std::string& path, std::uint64_t position, std::size_t size) = 0;
  // Gives nothing if there is no such file.
  [[nodiscard]] virtual std::optional<std::uint64_t> size(const std::string& path) = 0;
  // Sorted names. Empty if there is no such directory.
  [[nodiscard]] virtual std::vector<std::string> list(const std::string& directory) = 0;
  // Its parent must exist. Gives false if it exists already.
  virtual bool make_directory(const std::string& directory) = 0;

  virtual void sync(const std::string& path) = 0;
  virtual void sync_directory(const std::string& directory) = 0;

  // These three are durable when they return. `truncate` also syncs what remains.
  virtual void truncate(const std::string& path, std::uint64_t size) = 0;
  // Within one directory, replacing a file at `to`.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  // A file, or a directory with all that it holds. It need not exist.
  virtual void remove(const std::string& path) = 0;

  // Of the volume. Both are -1 where that is unknown.
  [[nodiscard]] virtual DiskSpace space() const { return {}; }

  // The path as a user would find it.
  [[nodiscard]] virtual std::string display(const std::string& path) const = 0;
};

[[nodiscard]] inline std::string parent_directory(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? std::string() : path.substr(0, slash);
}

}  // namespace understudy
