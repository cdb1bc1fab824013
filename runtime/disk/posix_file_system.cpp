#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <list>
#include <system_error>
#include <unordered_map>

#include "runtime/disk/descriptors.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/disk/system_failure.hpp"

namespace understudy {
namespace {

// Stored files hold credentials.
constexpr mode_t private_file = 0600;
constexpr mode_t private_directory = 0700;

class OutOfDescriptors : public IoError {
 public:
  using IoError::IoError;
};

[[noreturn]] void fail(const char* action, const std::string& path, int error = errno) {
  const auto message = describe_system_failure(action, path, error);
  if (error == EMFILE || error == ENFILE) throw OutOfDescriptors(message);
  throw IoError(message);
}

auto uninterrupted(const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class OpenFile {
 public:
  OpenFile(std::string path, int flags)
      : path_(std::move(path)),
        descriptor_(uninterrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, private_file); })) {
    if (descriptor_ < 0) fail("open", path_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { ::close(descriptor_); }

  void write(std::uint64_t position, std::span<const ByteSpan> parts) const {
    constexpr std::size_t parts_per_call_max = 1024;  // IOV_MAX.
    std::array<iovec, parts_per_call_max> vectors;    // NOLINT(*-member-init): filled as far as it is used.
    std::size_t done = 0;                             // Bytes of `parts` already written.
    while (true) {
      for (; !parts.empty() && done >= parts.front().size(); parts = parts.subspan(1)) done -= parts.front().size();
      if (parts.empty()) return;
      const auto count = std::min(parts.size(), vectors.size());
      for (std::size_t index = 0; index < count; ++index) {
        const auto part = parts[index].subspan(index == 0 ? done : 0);
        vectors[index] = {const_cast<std::uint8_t*>(part.data()), part.size()};
      }
      const auto written = uninterrupted([&] {
        return ::pwritev(descriptor_, vectors.data(), static_cast<int>(count), static_cast<off_t>(position));
      });
      if (written <= 0) fail("write", path_, written == 0 ? EIO : errno);
      done += static_cast<std::size_t>(written);
      position += static_cast<std::size_t>(written);
    }
  }

  [[nodiscard]] Bytes read(std::uint64_t position, std::size_t size) const {
    auto bytes = Bytes::uninitialised(size);
    std::size_t done = 0;
    while (done < size) {
      const auto rest = bytes.writable().subspan(done);
      const auto got = uninterrupted(
          [&] { return ::pread(descriptor_, rest.data(), rest.size(), static_cast<off_t>(position + done)); });
      if (got < 0) fail("read", path_);
      if (got == 0) break;
      done += static_cast<std::size_t>(got);
    }
    return bytes.slice(0, done);
  }

  void truncate(std::uint64_t size) const {
    if (uninterrupted([&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); }) < 0) fail("truncate", path_);
  }

  void sync_data() const {
    if (uninterrupted([&] { return ::fdatasync(descriptor_); }) < 0) fail_sync();
  }

  void sync_all() const {
    if (uninterrupted([&] { return ::fsync(descriptor_); }) < 0) fail_sync();
  }

 private:
  // Linux keeps the pages that it could not write, as if it had. A recovery must read what the disk really holds.
  [[noreturn]] void fail_sync() const {
    const int error = errno;
    ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
    fail("sync", path_, error);
  }

  std::string path_;
  int descriptor_;
};

std::vector<std::string> sorted_names_in(const std::string& full_path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator next(full_path, error), end; !error && next != end; next.increment(error))
    names.push_back(next->path().filename());
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    fail("list", full_path, error.value());
  std::ranges::sort(names);
  return names;
}

class PosixFileSystem final : public FileSystem {
 public:
  PosixFileSystem(std::string directory, bool really_sync) : root_(std::move(directory)), really_sync_(really_sync) {
    const std::lock_guard lock(all_mutex_);
    all_.insert(this);
  }
  PosixFileSystem(const PosixFileSystem&) = delete;
  PosixFileSystem& operator=(const PosixFileSystem&) = delete;
  ~PosixFileSystem() override {
    const std::lock_guard lock(all_mutex_);
    all_.erase(this);
  }

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override {
    if (position == 0) make_root();
    open(path, position == 0 ? O_CREAT : 0)->write(position, parts);
  }

  Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override {
    return open(path)->read(position, size);
  }

  std::optional<std::uint64_t> size(const std::string& path) override {
    const auto full_path = display(path);
    struct stat status{};
    if (::stat(full_path.c_str(), &status) < 0) {
      if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
      fail("inspect", full_path);
    }
    if (!S_ISREG(status.st_mode)) return std::nullopt;
    return status.st_size;
  }

  std::vector<std::string> list(const std::string& directory) override {
    std::vector<std::string> names;
    with_descriptors([&] { names = sorted_names_in(display(directory)); });
    return names;
  }

  bool make_directory(const std::string& directory) override {
    make_root();
    return make_one_directory(display(directory));
  }

  void sync(const std::string& path) override {
    if (really_sync_) open(path)->sync_data();
  }

  void sync_directory(const std::string& directory) override {
    make_root();
    sync_names(display(directory));
  }

  void truncate(const std::string& path, std::uint64_t size) override {
    const auto file = open(path);
    file->truncate(size);
    if (really_sync_) file->sync_data();
  }

  void rename(const std::string& from, const std::string& to) override {
    const auto source = display(from);
    const auto target = display(to);
    if (::rename(source.c_str(), target.c_str()) < 0) fail("rename", source);
    close_subtree(from);
    close_subtree(to);
    sync_names(display(parent_directory(to)));
  }

  void remove(const std::string& path) override {
    std::uintmax_t removed = 0;
    with_descriptors([&] {
      std::error_code error;
      removed = std::filesystem::remove_all(display(path), error);
      close_subtree(path);
      if (error) fail("remove", display(path), error.value());
    });
    if (removed > 0) sync_names(display(parent_directory(path)));
  }

  [[nodiscard]] DiskSpace space() const override {
    std::error_code error;
    const auto volume = std::filesystem::space(root_, error);
    if (error) return {};
    return {static_cast<std::int64_t>(volume.capacity), static_cast<std::int64_t>(volume.available)};
  }

  [[nodiscard]] std::string display(const std::string& path) const override {
    return path.empty() ? root_ : root_ + '/' + path;
  }

 private:
  // Shared, so that an eviction cannot close a file that another job is using.
  using Cached = std::pair<std::string, std::shared_ptr<const OpenFile>>;

  // Files that are only cached, by any node, give way to one that is needed. Call it with no lock held.
  static void with_descriptors(const auto& call) {
    constexpr int attempts_max = 4;  // Another thread may take what was freed.
    for (int attempt = 1;; ++attempt) {
      try {
        return call();
      } catch (const OutOfDescriptors&) {
        if (attempt == attempts_max) throw;
      }
      const std::lock_guard lock(all_mutex_);
      for (auto* files : all_) files->close_subtree("");
    }
  }

  static bool make_one_directory(const std::string& full_path) {
    if (::mkdir(full_path.c_str(), private_directory) == 0) return true;
    if (errno != EEXIST) fail("create", full_path);
    return false;
  }

  void sync_names(const std::string& full_path) const {
    if (really_sync_) with_descriptors([&] { OpenFile(full_path, O_RDONLY | O_DIRECTORY).sync_all(); });
  }

  void make_root() {
    const std::lock_guard lock(root_mutex_);
    if (root_exists_) return;
    std::filesystem::path made;
    for (const auto& name : std::filesystem::path(root_)) {
      const auto parent = made.empty() ? std::string(".") : made.string();
      made /= name;
      if (::access(made.c_str(), F_OK) == 0) continue;
      make_one_directory(made);
      sync_names(parent);
    }
    root_exists_ = true;
  }

  std::shared_ptr<const OpenFile> open(const std::string& path, int flags = 0) {
    std::shared_ptr<const OpenFile> file;
    with_descriptors([&] { file = find_or_open(path, flags); });
    return file;
  }

  std::shared_ptr<const OpenFile> find_or_open(const std::string& path, int flags) {
    std::list<Cached> evicted;  // Closed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (const auto found = by_path_.find(path); found != by_path_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
    } else {
      recent_.emplace_front(path, std::make_shared<const OpenFile>(display(path), O_RDWR | flags));
      by_path_.emplace(recent_.front().first, recent_.begin());
      if (recent_.size() > open_files_max_) evict(std::prev(recent_.end()), evicted);
    }
    return recent_.front().second;
  }

  // Call it after the name is gone: before, a reader could put the old file back in the cache.
  void close_subtree(const std::string& root) {
    const auto prefix = root.empty() ? root : root + '/';
    std::list<Cached> evicted;
    const std::lock_guard lock(mutex_);
    for (auto next = recent_.begin(); next != recent_.end();) {
      const auto cached = next++;
      if (cached->first == root || cached->first.starts_with(prefix)) evict(cached, evicted);
    }
  }

  void evict(std::list<Cached>::iterator cached, std::list<Cached>& evicted) {
    by_path_.erase(cached->first);
    evicted.splice(evicted.end(), recent_, cached);
  }

  static inline std::mutex all_mutex_;
  static inline std::set<PosixFileSystem*> all_;

  const std::string root_;
  const bool really_sync_;
  const std::size_t open_files_max_ = open_files_max();

  std::mutex root_mutex_;
  bool root_exists_ = false;

  std::mutex mutex_;          // Guards what follows.
  std::list<Cached> recent_;  // The most recently used first.
  std::unordered_map<std::string_view, std::list<Cached>::iterator> by_path_;
};

}  // namespace

std::unique_ptr<FileSystem> make_posix_file_system(std::string directory, bool really_sync) {
  return std::make_unique<PosixFileSystem>(std::move(directory), really_sync);
}

}  // namespace understudy
