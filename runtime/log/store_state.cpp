#include "runtime/log/store_state.hpp"

#include <fmt/core.h>

#include <utility>

#include "runtime/log/stored_file.hpp"

namespace understudy {

void StoreState::count_replay_of(const BatchHeader& header, bool whole) {
  // A batch in the journal is read twice, from there and from its segment, and one that is not is read once.
  constexpr std::uint64_t cost_of_any_batch = 1024;
  extra_replay_bytes += cost_of_any_batch + (whole ? 0 : header.size / 2);
}

void StoreState::write_identity(FileSystem& files) const {
  write_stored_file(files, identity_name, {encode(identity).span()});
}

void StoreState::note_damage(const PartitionId& partition, const std::string& damage, Offset old_end) {
  const auto end = manifest.logs.at(partition).end();
  const auto warning = fmt::format("{}; the log now ends at offset {}, not {}", damage, end, old_end);
  manifest.damaged[partition] = warning;
  entry.add(partition, journalled::Damage{.warning = warning});
}

RecoveredLog StoreState::recovered_log(const PartitionId& partition) const {
  const auto found = manifest.logs.find(partition);
  if (found == manifest.logs.end()) return {.partition = partition};
  const auto& log = found->second;
  return {.partition = partition,
          .summary = log.summary(),
          .high_watermark = log.high_watermark,
          .cleaned_end = log.cleaned_end()};
}

void StoreState::write_segment(FileSystem& files, StoredLog& log, Segment& segment, std::span<const Batch> batches) {
  auto size = segment.buffer.size();
  if (size == 0 && batches.empty()) return;
  std::vector<ByteSpan> parts;
  parts.reserve(1 + batches.size());
  parts.emplace_back(segment.buffer);
  for (const auto& batch : batches) {
    parts.push_back(batch.bytes.span());
    size += batch.bytes.size();
  }
  if (!log.has_directory) {
    files.make_directory(logs_directory);
    files.make_directory(log.directory_path());
    log.has_directory = true;
  }
  files.append(log.path_of(segment), segment.written, parts);
  segment.note_written(size);
  segment.buffer = std::vector<std::uint8_t>();  // An idle log keeps no memory.
}

void StoreState::sync_only_copies(FileSystem& files, StoredLog& log) {
  if (!std::exchange(log.has_only_copy_unsynced, false)) return;
  bool has_new_names = false;
  for (auto& segment : log.segments) {
    if (!std::exchange(segment.has_only_copy_unsynced, false)) continue;
    files.sync(log.path_of(segment));
    if (!std::exchange(segment.name_is_synced, true)) has_new_names = true;
  }
  if (!has_new_names) return;
  files.sync_directory(log.directory_path());
  if (!std::exchange(log.directory_is_synced, true)) files.sync_directory(logs_directory);
  if (!std::exchange(logs_directory_is_synced, true)) files.sync_directory("");
}

}  // namespace understudy
