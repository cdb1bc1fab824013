#include "runtime/log/stored_log.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/log/cleaner.hpp"

namespace understudy {

std::string log_directory_name(const std::string& topic, const PartitionId& partition) {
  constexpr std::size_t name_bytes_max = 255;
  // The topic's id makes the name unique, so the topic's name, which may have 249 bytes, can be shortened.
  const auto suffix = '-' + std::to_string(partition.index) + '.' + partition.topic.text();
  auto name = topic.substr(0, name_bytes_max - suffix.size());
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter <= ' ' || letter > '~'; }, '_');
  return name + suffix;
}

bool is_log_directory_name(std::string_view name) { return Uuid::parse(name.substr(name.rfind('.') + 1)).has_value(); }

void EpochCheck::verify(const BatchHeader& header, const SegmentReader& reader) const {
  if (header.end_offset() > from && header.leader_epoch != epochs.epoch_at(header.end_offset() - 1))
    reader.fail("has the wrong leader epoch in the batch that ends");
}

LogSummary StoredLog::summary() const {
  auto summary = settled;
  for (const auto& batch : unsettled) summary.producers.append(batch);
  // Compaction has removed their records, and may have removed their markers.
  summary.producers.transactions().truncate_start(cleaned_end());
  return summary;
}

EpochCheck StoredLog::epoch_check() const {
  return {.epochs = settled.epochs, .from = std::max(start(), epochs_exact_from)};
}

Extent StoredLog::extent(const Segment& segment, const IndexEntry& from) const {
  const auto buffer_position = std::max(segment.written, from.position);
  return {.path = path_of(segment),
          .position = from.position,
          .offset = from.offset,
          .end = segment.end,
          .has_gaps = segment.has_gaps,
          .buffer_position = buffer_position,
          .buffer = Bytes::copy_of(ByteSpan(segment.buffer).subspan(buffer_position - segment.written))};
}

Offset StoredLog::cleaned_by(Timestamp time) const {
  auto cleaned = start();
  for (const auto& mark : cleanings) {
    if (mark.time <= time) cleaned = std::max(cleaned, mark.end);
  }
  return cleaned;
}

std::size_t StoredLog::segment_after(Offset offset) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(segments, offset, {}, &Segment::end) - segments.begin());
}

std::string StoredLog::directory_path() const { return logs_directory + ('/' + directory); }

std::string StoredLog::path_of(const Segment& segment) const { return directory_path() + '/' + segment.file_name(); }

std::string StoredLog::index_path_of(const Segment& segment) const {
  return directory_path() + '/' + segment.index_name();
}

void StoredLog::append(const Batch& batch, std::size_t index_interval) {
  const auto& header = batch.header;
  INVARIANT(header.base_offset >= end() && !segments.empty());
  segments.back().append(header, index_interval);
  if (header.leader_epoch < settled.epochs.latest())
    epochs_exact_from = std::max(epochs_exact_from, header.end_offset());
  settled.epochs.assign(header.leader_epoch, header.base_offset);
  settled.end = header.end_offset();
  if (header.producer_id > no_producer)
    unsettled.push_back(
        {.header = header, .bytes = header.is_control() ? Bytes::copy_of(batch.bytes.span()) : Bytes()});
}

void StoredLog::set_high_watermark(Offset offset) { high_watermark = std::clamp(offset, start(), end()); }

void StoredLog::cut(const LogCut& cut) {
  ++cuts;
  for (auto& mark : cleanings) mark.end = std::min(mark.end, cut.end);
  cleaned_everywhere = std::min(cleaned_everywhere, cut.end);
  segments.resize(cut.segment_count);
  if (!segments.empty()) {
    auto& last = segments.back();
    last.cut(cut.segment_size);
    last.end = cut.segment_end;
    last.max_timestamp = cut.segment_max_timestamp;
  }
  if (cut.producers) {
    settled.producers = *cut.producers;
    settled_end = cut.end;
    unsettled.clear();
  }
  while (!unsettled.empty() && unsettled.back().header.end_offset() > cut.end) unsettled.pop_back();
  settled.start = std::min(start(), cut.end);
  settled.end = cut.end;
  settled.epochs.truncate_end(cut.end);
  set_high_watermark(high_watermark);
}

void StoredLog::advance_start(Offset offset) {
  if (offset > end()) {
    unsettled.clear();
    settled_end = 0;
  }
  settled.advance_start(offset);
  segments.erase(segments.begin(), segments.begin() + static_cast<std::ptrdiff_t>(segment_after(start())));
  set_high_watermark(high_watermark);
}

void StoredLog::replace(const LogReplacement& replacement) {
  segments.erase(segments.begin(), segments.begin() + static_cast<std::ptrdiff_t>(replacement.replaced_count));
  segments.insert(segments.begin(), replacement.segments.begin(), replacement.segments.end());
  first_expiring = replacement.first_expiring;
  const auto& mark = replacement.mark;
  if (mark.end > cleaned_end()) cleanings.push_back(mark);
  // Of the marks whose tombstones have expired, only the last still matters.
  while (cleanings.size() > 1 && mark.time - cleanings[1].time >= mark.retention_ms) cleanings.erase(cleanings.begin());
  settled.producers.transactions().truncate_start(mark.end);
}

void StoredLog::settle(std::size_t unsettled_max) {
  // Halving the list at its bound spreads the cost of moving the rest.
  const auto kept_max =
      static_cast<std::ptrdiff_t>(unsettled.size() > unsettled_max ? unsettled_max / 2 : unsettled_max);
  auto next = unsettled.begin();
  for (; next != unsettled.end(); ++next) {
    if (next->header.end_offset() > high_watermark && unsettled.end() - next <= kept_max) break;
    settled.producers.append(*next);
    settled_end = next->header.end_offset();
  }
  unsettled.erase(unsettled.begin(), next);
  settled.producers.transactions().settle(high_watermark);
}

}  // namespace understudy
