#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/disk/path_map.hpp"

namespace understudy {
namespace {

class MemoryFileSystem final : public FileSystem {
 public:
  explicit MemoryFileSystem(std::string display_name) : display_name_(std::move(display_name)) {}

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override {
    const std::lock_guard lock(mutex_);
    if (position == 0) create(path, false);
    auto& content = file(path);
    INVARIANT(position == content.size());
    for (const auto part : parts) content.append(as_text(part));
  }

  Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override {
    const std::lock_guard lock(mutex_);
    const std::string_view content = file(path);
    return Bytes::copy_of(content.substr(std::min<std::uint64_t>(position, content.size()), size));
  }

  std::optional<std::uint64_t> size(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(path);
    if (found == entries_.end() || found->second.is_directory) return std::nullopt;
    return found->second.content.size();
  }

  std::vector<std::string> list(const std::string& directory) override {
    const std::lock_guard lock(mutex_);
    const auto prefix = directory.empty() ? directory : directory + '/';
    std::vector<std::string> names;
    for (auto next = entries_.lower_bound(prefix); next != entries_.end() && next->first.starts_with(prefix); ++next)
      if (next->first.find('/', prefix.size()) == std::string::npos) names.push_back(next->first.substr(prefix.size()));
    return names;
  }

  bool make_directory(const std::string& directory) override {
    const std::lock_guard lock(mutex_);
    return !directory.empty() && create(directory, true);
  }

  void sync(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    file(path);
  }

  void sync_directory(const std::string& directory) override {
    const std::lock_guard lock(mutex_);
    require_directory(directory);
  }

  void truncate(const std::string& path, std::uint64_t size) override {
    const std::lock_guard lock(mutex_);
    file(path).resize(size);
  }

  void rename(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(mutex_);
    INVARIANT(parent_directory(from) == parent_directory(to) && from != to);
    if (!entries_.contains(from)) fail_as_missing(from);
    move_subtree(entries_, from, to);
  }

  void remove(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    erase_subtree(entries_, path);
  }

  [[nodiscard]] std::string display(const std::string& path) const override {
    return path.empty() ? display_name_ : display_name_ + '/' + path;
  }

 private:
  struct Entry {
    bool is_directory = false;
    std::string content;
  };

  [[noreturn]] void fail_as_missing(const std::string& path) const {
    throw IoError(display(path) + ": No such file or directory");
  }

  void require_directory(const std::string& directory) const {
    const auto found = entries_.find(directory);
    if (!directory.empty() && (found == entries_.end() || !found->second.is_directory)) fail_as_missing(directory);
  }

  bool create(const std::string& path, bool is_directory) {
    require_directory(parent_directory(path));
    return entries_.try_emplace(path, Entry{.is_directory = is_directory}).second;
  }

  std::string& file(const std::string& path) {
    const auto found = entries_.find(path);
    if (found == entries_.end() || found->second.is_directory) fail_as_missing(path);
    return found->second.content;
  }

  std::string display_name_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace

std::unique_ptr<FileSystem> make_memory_file_system(std::string display_name) {
  return std::make_unique<MemoryFileSystem>(std::move(display_name));
}

}  // namespace understudy
