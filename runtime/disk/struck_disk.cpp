#include "runtime/disk/struck_disk.hpp"

#include <algorithm>

namespace understudy {
namespace {

using Effect = FaultRule::Effect;

// Shorter than a record batch's header, so that no batch is read whole and unharmed.
constexpr std::uint64_t corruption_stride = 53;

bool covers(const FaultRule& rule, Effect effect, const std::string& path) {
  if (rule.effect != effect || rule.lifted) return false;
  return rule.folder.empty() || path == rule.folder || path.starts_with(rule.folder + '/');
}

}  // namespace

bool StruckDisk::strikes(Effect effect, const std::string& path) {
  bool struck = false;
  for (const auto& rule : rules_) {
    if (!covers(*rule, effect, path)) continue;
    ++rule->fired;
    struck = true;
  }
  return struck;
}

void StruckDisk::begin(const char* action, const std::string& path) {
  for (const auto& rule : rules_) {
    if (!covers(*rule, Effect::disk_slow, path) || std::ranges::count(slowed_by_, rule) > 0) continue;
    ++rule->fired;
    slowed_by_.push_back(rule);
  }
  if (strikes(Effect::disk_fail, path)) refuse(action, path, std::errc::io_error);
}

void StruckDisk::refuse(const char* action, const std::string& path, std::errc cause) const {
  throw IoError(std::string("cannot ") + action + ' ' + display(path) + ": " + std::make_error_code(cause).message());
}

void StruckDisk::append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) {
  begin("write", path);
  if (!strikes(Effect::disk_full, path)) return files_.append(path, position, parts);
  // A real disk takes what fits in the file's last block.
  if (position > 0 && !parts.empty()) {
    const auto start = parts.front().first(parts.front().size() / 2);
    files_.append(path, position, {&start, 1});
  }
  refuse("write", path, std::errc::no_space_on_device);
}

Bytes StruckDisk::read(const std::string& path, std::uint64_t position, std::size_t size) {
  begin("read", path);
  auto bytes = files_.read(path, position, size);
  // The same bytes of a file are wrong in every read.
  const auto first = corruption_stride - 1 - position % corruption_stride;
  if (first >= bytes.size() || !strikes(Effect::disk_corrupt, path)) return bytes;
  auto wrong = Bytes::copy_of(bytes.span());
  for (auto index = first; index < wrong.size(); index += corruption_stride) wrong.writable()[index] ^= 1U;
  return wrong;
}

std::optional<std::uint64_t> StruckDisk::size(const std::string& path) {
  begin("read", path);
  return files_.size(path);
}

std::vector<std::string> StruckDisk::list(const std::string& directory) {
  begin("list", directory);
  return files_.list(directory);
}

bool StruckDisk::make_directory(const std::string& directory) {
  begin("make", directory);
  const auto exists = [&] {
    return std::ranges::binary_search(files_.list(parent_directory(directory)),
                                      directory.substr(directory.rfind('/') + 1));
  };
  const auto is_full = [&](const SharedFaultRule& rule) { return covers(*rule, Effect::disk_full, directory); };
  if (std::ranges::any_of(rules_, is_full) && !exists() && strikes(Effect::disk_full, directory)) {
    refuse("make", directory, std::errc::no_space_on_device);
  }
  return files_.make_directory(directory);
}

void StruckDisk::sync(const std::string& path) {
  begin("sync", path);
  files_.sync(path);
}

void StruckDisk::sync_directory(const std::string& directory) {
  begin("sync", directory);
  files_.sync_directory(directory);
}

void StruckDisk::truncate(const std::string& path, std::uint64_t size) {
  begin("truncate", path);
  files_.truncate(path, size);
}

void StruckDisk::rename(const std::string& from, const std::string& to) {
  begin("rename", from);
  files_.rename(from, to);
}

void StruckDisk::remove(const std::string& path) {
  begin("remove", path);
  files_.remove(path);
}

DiskSpace StruckDisk::space() const {
  auto space = files_.space();
  const auto is_full = [](const SharedFaultRule& rule) { return covers(*rule, Effect::disk_full, ""); };
  if (std::ranges::any_of(rules_, is_full)) space.usable_bytes = 0;
  return space;
}

}  // namespace understudy
