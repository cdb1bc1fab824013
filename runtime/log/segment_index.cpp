#include "runtime/log/segment_index.hpp"

#include "protocol/records/crc32c.hpp"
#include "runtime/log/stored_file.hpp"

namespace understudy {
namespace {

constexpr std::size_t position_at = 8;
constexpr std::size_t timestamp_at = 16;
constexpr std::size_t entry_bytes = 24;
constexpr std::size_t checkpointed_entries_max = 32;

void drop_from(std::vector<IndexEntry>& entries, std::uint64_t position) {
  while (!entries.empty() && entries.back().position >= position) entries.pop_back();
}

}  // namespace

void SegmentIndex::offer(const IndexEntry& entry, std::size_t interval) {
  const bool last_is_unknown = filed_cut_ && recent_.empty();
  if (entry.position < last_position_ + interval && !last_is_unknown) return;
  recent_.push_back(entry);
  last_position_ = entry.position;
}

void SegmentIndex::cut(std::uint64_t size) {
  if (size > last_position_) return;
  drop_from(recent_, size);
  last_position_ = recent_.empty() ? 0 : recent_.back().position;
  if (recent_.empty() && filed_count_ > 0) {
    last_position_ = size;
    filed_cut_ = std::min(size, filed_cut_.value_or(size));
    unload();
  }
}

bool SegmentIndex::load(FileSystem& files, const std::string& path) {
  const auto size = filed_count_ * entry_bytes;
  if (files.size(path).value_or(0) < size) return false;
  const auto content = files.read(path, 0, size);
  if (content.size() != size || crc32c(content.span()) != filed_crc_) return false;
  std::vector<IndexEntry> entries;
  entries.reserve(filed_count_);
  for (auto rest = content.span(); !rest.empty(); rest = rest.subspan(entry_bytes)) {
    entries.push_back({.offset = load_number<Offset>(rest, 0),
                       .position = load_number<std::uint64_t>(rest, position_at),
                       .max_timestamp_before = load_number<Timestamp>(rest, timestamp_at)});
  }
  if (filed_cut_) {
    drop_from(entries, *filed_cut_);
    replace_filed(std::move(entries));
  } else {
    loaded_ = std::move(entries);
  }
  return true;
}

void SegmentIndex::replace_filed(std::vector<IndexEntry> entries) {
  if (!recent_.empty()) drop_from(entries, recent_.front().position);
  entries.insert(entries.end(), recent_.begin(), recent_.end());
  *this = SegmentIndex();
  recent_ = std::move(entries);
  if (!recent_.empty()) last_position_ = recent_.back().position;
}

bool SegmentIndex::wants_filing() const { return recent_.size() > checkpointed_entries_max; }

bool SegmentIndex::can_extend(FileSystem& files, const std::string& path) const {
  return !filed_cut_ && files.size(path).value_or(0) >= filed_count_ * entry_bytes;
}

void SegmentIndex::file(FileSystem& files, const std::string& path) {
  std::vector<std::uint8_t> content(recent_.size() * entry_bytes);
  auto rest = std::span(content);
  for (const auto& entry : recent_) {
    store_number(rest, 0, entry.offset);
    store_number(rest, position_at, entry.position);
    store_number(rest, timestamp_at, entry.max_timestamp_before);
    rest = rest.subspan(entry_bytes);
  }
  const auto kept = filed_count_ * entry_bytes;
  if (files.size(path) > kept) files.truncate(path, kept);
  const ByteSpan part(content);
  files.append(path, kept, {&part, 1});
  filed_count_ += recent_.size();
  filed_crc_ = crc32c(part, filed_crc_);
  recent_ = std::vector<IndexEntry>();
  unload();
}

}  // namespace understudy
