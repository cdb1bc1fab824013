#include <algorithm>

#include "runtime/disk/disk.hpp"
#include "runtime/disk/path_map.hpp"

namespace understudy {
namespace {

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::uint64_t size_of(std::span<const ByteSpan> parts) {
  std::uint64_t size = 0;
  for (const auto part : parts) size += part.size();
  return size;
}

std::vector<ByteSpan> prefix_of(std::span<const ByteSpan> parts, std::uint64_t size) {
  std::vector<ByteSpan> prefix;
  for (const auto part : parts) {
    prefix.push_back(part.first(std::min<std::uint64_t>(size, part.size())));
    size -= prefix.back().size();
  }
  return prefix;
}

// A disk writes pages in any order, so bytes after the bad ones may be good.
void garble(std::span<std::uint8_t> bytes, Random& random) {
  constexpr std::uint64_t page_bytes = 4096;
  const auto rest = bytes.subspan(random.below(bytes.size()));
  const auto bad = rest.first(1 + random.below(std::min<std::uint64_t>(rest.size(), page_bytes)));
  const bool zeros = random.one_in(2);
  for (auto& byte : bad) byte = zeros ? 0 : static_cast<std::uint8_t>(random.next());
}

}  // namespace

void FaultyDisk::power_cut(Random& random, bool lose_all) {
  const std::lock_guard lock(mutex_);
  for (const auto& [directory, names] : unsynced_names_) {
    const auto prefix = directory.empty() ? directory : directory + '/';
    for (const auto& name : names)
      if (lose_all || random.one_in(3)) files_->remove(prefix + name);
  }
  for (const auto& [path, range] : unsynced_bytes_) {
    if (!lose_all) spoil(path, range.start, random);
    if (lose_all && files_->size(path) > range.start) files_->truncate(path, range.start);
  }
  unsynced_names_.clear();
  unsynced_bytes_.clear();
}

void FaultyDisk::spoil(const std::string& path, std::uint64_t synced_size, Random& random) {
  const auto size = files_->size(path).value_or(0);
  if (size <= synced_size) return;
  const auto unsynced = size - synced_size;
  const auto kept = random.one_in(3) ? 0 : random.one_in(2) ? unsynced : random.below(unsynced);
  if (kept > 0 && random.one_in(2)) {
    auto bytes = files_->read(path, synced_size, kept);
    garble(bytes.writable(), random);
    files_->truncate(path, synced_size);
    const auto part = bytes.span();
    files_->append(path, synced_size, {&part, 1});
  } else if (kept < unsynced) {
    files_->truncate(path, synced_size + kept);
  }
}

void FaultyDisk::wipe() {
  const std::lock_guard lock(mutex_);
  for (const auto& name : files_->list("")) files_->remove(name);
  unsynced_names_.clear();
  unsynced_bytes_.clear();
}

void FaultyDisk::die_after(int calls) {
  const std::lock_guard lock(mutex_);
  calls_left_ = calls;
  dead_ = dead_ || calls == 0;
}

void FaultyDisk::revive() {
  const std::lock_guard lock(mutex_);
  calls_left_.reset();
  dead_ = struck_ = false;
}

FaultyDisk::Fate FaultyDisk::count_change() {
  const std::lock_guard lock(mutex_);
  if (struck_) return Fate::dead;
  if (!dead_ && (!calls_left_ || (*calls_left_)-- > 0)) return Fate::lives;
  dead_ = struck_ = true;
  return Fate::dies_now;
}

void FaultyDisk::begin_change() {
  if (count_change() != Fate::lives) throw NodeDied();
}

void FaultyDisk::begin_read() {
  const std::lock_guard lock(mutex_);
  if (dead_) throw NodeDied();
}

void FaultyDisk::append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) {
  const auto fate = count_change();
  if (fate == Fate::lives) {
    write(path, position, parts);
    return;
  }
  if (fate == Fate::dies_now) {
    // How far it gets depends on the call alone, so that a seed replays.
    const auto size = size_of(parts);
    Random random(position ^ size << 32U);
    if (!random.one_in(3)) write(path, position, prefix_of(parts, random.below(size + 1)));
  }
  throw NodeDied();
}

void FaultyDisk::write(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) {
  const bool is_new = position == 0 && !files_->size(path);
  files_->append(path, position, parts);
  if (is_new) note_new_name(path);
  const std::lock_guard lock(mutex_);
  unsynced_bytes_.try_emplace(path, UnsyncedRange{.start = position}).first->second.end = position + size_of(parts);
}

void FaultyDisk::note_new_name(const std::string& path) {
  const std::lock_guard lock(mutex_);
  unsynced_names_[parent_directory(path)].insert(name_of(path));
}

Bytes FaultyDisk::read(const std::string& path, std::uint64_t position, std::size_t size) {
  begin_read();
  return files_->read(path, position, size);
}

std::optional<std::uint64_t> FaultyDisk::size(const std::string& path) {
  begin_read();
  return files_->size(path);
}

std::vector<std::string> FaultyDisk::list(const std::string& directory) {
  begin_read();
  return files_->list(directory);
}

bool FaultyDisk::make_directory(const std::string& directory) {
  begin_change();
  const bool is_new = files_->make_directory(directory);
  if (is_new) note_new_name(directory);
  return is_new;
}

// Another job may write during a sync, so each of these two credits only what came before it.

void FaultyDisk::sync(const std::string& path) {
  begin_change();
  std::unique_lock lock(mutex_);
  const auto before = unsynced_bytes_.find(path);
  const auto end = before == unsynced_bytes_.end() ? 0 : before->second.end;
  lock.unlock();
  files_->sync(path);
  lock.lock();
  if (const auto after = unsynced_bytes_.find(path); after != unsynced_bytes_.end())
    after->second.start = std::max(after->second.start, std::min(end, after->second.end));
}

void FaultyDisk::sync_directory(const std::string& directory) {
  begin_change();
  std::unique_lock lock(mutex_);
  const auto names = unsynced_names_[directory];
  lock.unlock();
  files_->sync_directory(directory);
  lock.lock();
  auto& unsynced = unsynced_names_[directory];
  for (const auto& name : names) unsynced.erase(name);
  if (unsynced.empty()) unsynced_names_.erase(directory);
}

void FaultyDisk::truncate(const std::string& path, std::uint64_t size) {
  begin_change();
  files_->truncate(path, size);
  const std::lock_guard lock(mutex_);
  unsynced_bytes_.erase(path);
}

void FaultyDisk::rename(const std::string& from, const std::string& to) {
  begin_change();
  files_->rename(from, to);
  const std::lock_guard lock(mutex_);
  move_subtree(unsynced_bytes_, from, to);
  move_subtree(unsynced_names_, from, to);
  auto& names = unsynced_names_[parent_directory(from)];
  names.erase(name_of(from));
  names.erase(name_of(to));
}

void FaultyDisk::remove(const std::string& path) {
  begin_change();
  files_->remove(path);
  const std::lock_guard lock(mutex_);
  erase_subtree(unsynced_bytes_, path);
  erase_subtree(unsynced_names_, path);
  if (const auto names = unsynced_names_.find(parent_directory(path)); names != unsynced_names_.end())
    names->second.erase(name_of(path));
}

}  // namespace understudy
