#include "runtime/log/log_reading.hpp"

#include <algorithm>
#include <tuple>

#include "protocol/malformed.hpp"
#include "protocol/records/record.hpp"

namespace understudy {
namespace {

struct RangeRead {
  std::vector<Extent> extents;
  EpochCheck epoch_check;
  Offset offset = 0;
  Offset limit = 0;
  std::size_t max_bytes = 0;
  std::size_t skipped_bytes_max = 0;

  std::vector<Batch> operator()(FileSystem& files) const {
    std::vector<Batch> batches;
    std::size_t bytes = 0;
    for (const auto& extent : extents) {
      SegmentReader reader(files, extent, max_bytes - std::min(bytes, max_bytes) + skipped_bytes_max);
      while (reader.offset() < limit) {
        const auto header = reader.peek();
        if (!header) break;
        if (header->base_offset >= limit || (!batches.empty() && bytes + header->size > max_bytes)) return batches;
        auto batch = reader.next();
        if (!batch || header->end_offset() <= offset) continue;
        epoch_check.verify(*header, reader);
        bytes += header->size;
        batches.push_back(std::move(*batch));
      }
    }
    return batches;
  }
};

struct TimeSearch {
  // A stretch to read until a record reaches `goal`.
  struct Probe {
    Extent extent;
    Timestamp goal = no_timestamp;
  };

  std::vector<Probe> probes;
  EpochCheck epoch_check;
  Offset start = 0;
  Offset limit = 0;
  bool for_largest = false;  // Otherwise the first record to reach the goal is the answer.

  std::optional<TimestampMatch> operator()(FileSystem& files) const {
    std::optional<TimestampMatch> best;
    for (const auto& probe : probes) {
      SegmentReader reader(files, probe.extent);
      while (reader.offset() < limit && !(best && best->timestamp >= probe.goal)) {
        const auto batch = reader.next();
        if (!batch) break;
        if (batch->header.end_offset() <= start || !improves(batch->header.max_timestamp, best, probe)) continue;
        epoch_check.verify(batch->header, reader);
        for (const auto& record : records_of(*batch, reader)) {
          if (record.offset >= start && record.offset < limit && improves(record.timestamp, best, probe))
            best = {.offset = record.offset, .timestamp = record.timestamp, .leader_epoch = batch->header.leader_epoch};
        }
      }
    }
    return best;
  }

  [[nodiscard]] bool improves(Timestamp timestamp, const std::optional<TimestampMatch>& best,
                              const Probe& probe) const {
    return for_largest ? !best || timestamp > best->timestamp : !best && timestamp >= probe.goal;
  }

  static std::vector<Record> records_of(const Batch& batch, const SegmentReader& reader) {
    try {
      return read_records(batch);
    } catch (const Malformed&) {
      reader.fail("has unreadable records in the batch that ends");
    }
  }
};

}  // namespace

void LogReading::for_each_batch(const Segment& segment, const IndexEntry& from, const auto& visit) {
  const auto range = log_.extent(segment, from);
  SegmentReader reader(files_, range);
  while (const auto batch = reader.next()) visit(*batch, reader.position() - batch->header.size);
}

void LogReading::load_index(Segment& segment) {
  if (segment.index.load(files_, log_.index_path_of(segment))) return;
  std::vector<IndexEntry> entries;
  auto max_timestamp = no_timestamp;
  try {
    for_each_batch(segment, segment.first_entry(), [&](const Batch& batch, std::uint64_t position) {
      if (position >= (entries.empty() ? 0 : entries.back().position) + index_interval_)
        entries.push_back({batch.header.base_offset, position, max_timestamp});
      max_timestamp = std::max(max_timestamp, batch.header.max_timestamp);
    });
  } catch (const DamagedLog&) {  // NOLINT(bugprone-empty-catch)
    // A sparser index is still right, and whoever reads that far will meet the damage and report it.
  }
  segment.index.replace_filed(std::move(entries));
}

bool LogReading::file_index(Segment& segment) {
  if (!segment.index.wants_filing() || segment.written == 0) return false;
  const auto path = log_.index_path_of(segment);
  if (!segment.index.can_extend(files_, path)) load_index(segment);
  segment.index.file(files_, path);
  return true;
}

IndexEntry LogReading::last_entry(Segment& segment, const auto& precedes) {
  auto entry = segment.index.find_last(precedes);
  if (!entry && segment.index.needs_loading()) {
    load_index(segment);
    entry = segment.index.find_last(precedes);
  }
  return entry.value_or(segment.first_entry());
}

IndexEntry LogReading::entry_for(Segment& segment, Offset offset) {
  if (offset <= segment.base) return segment.first_entry();
  return last_entry(segment, [offset](const IndexEntry& entry) { return entry.offset <= offset; });
}

IndexEntry LogReading::entry_for_time(Segment& segment, Timestamp timestamp) {
  return last_entry(segment, [timestamp, start = log_.start()](const IndexEntry& entry) {
    return entry.max_timestamp_before < timestamp || entry.offset <= start;
  });
}

ReadPlan<std::vector<Batch>> LogReading::plan_read(Offset offset, Offset limit, std::size_t max_bytes) {
  RangeRead read{.epoch_check = log_.epoch_check(),
                 .offset = std::max(offset, log_.start()),
                 .limit = limit,
                 .max_bytes = std::min<std::size_t>(max_bytes, INT32_MAX),
                 .skipped_bytes_max = index_interval_ + batch_header_size};
  std::uint64_t planned = 0;
  for (auto next = log_.segment_after(read.offset); next < log_.segments.size(); ++next) {
    auto& segment = log_.segments[next];
    if (segment.base >= limit || planned > read.max_bytes + read.skipped_bytes_max) break;
    const auto from = entry_for(segment, read.offset);
    read.extents.push_back(log_.extent(segment, from));
    // From inside a gap, the read may skip a batch of any size, so its segment is not counted on.
    if (!segment.has_gaps || read.offset <= segment.base) planned += segment.size - from.position;
  }
  return read;
}

ReadPlan<std::optional<TimestampMatch>> LogReading::plan_search(Timestamp timestamp, Offset limit) {
  TimeSearch search{.epoch_check = log_.epoch_check(), .start = log_.start(), .limit = limit};
  for (auto& segment : log_.segments) {
    if (segment.base >= limit) break;
    if (segment.max_timestamp < timestamp) continue;
    // The first segment's match may be hidden. A third is hardly ever read, so its index is left alone.
    const auto from = search.probes.size() < 2 ? entry_for_time(segment, timestamp) : segment.first_entry();
    search.probes.push_back({.extent = log_.extent(segment, from), .goal = timestamp});
  }
  return search;
}

ReadPlan<std::optional<TimestampMatch>> LogReading::plan_search_for_largest(Offset limit) {
  TimeSearch search{.epoch_check = log_.epoch_check(), .start = log_.start(), .limit = limit, .for_largest = true};
  const auto is_wholly_visible = [&](const Segment& segment) {
    return segment.base >= search.start && segment.end <= limit;
  };
  const Segment* best_whole = nullptr;
  for (const auto& segment : log_.segments) {
    if (is_wholly_visible(segment) && (best_whole == nullptr || segment.max_timestamp > best_whole->max_timestamp))
      best_whole = &segment;
  }
  for (auto& segment : log_.segments) {
    if (segment.base >= limit) break;
    if (is_wholly_visible(segment) && &segment != best_whole) continue;
    const auto probe = [&](const IndexEntry& from, Timestamp goal) {
      search.probes.push_back({.extent = log_.extent(segment, from), .goal = goal});
    };
    if (segment.end <= limit) {
      probe(entry_for_time(segment, segment.max_timestamp), segment.max_timestamp);
    } else {
      // The index gives the largest up to its last entry below the limit. The rest has to be read.
      const auto tail = entry_for(segment, limit);
      if (tail.position > 0) probe(entry_for_time(segment, tail.max_timestamp_before), tail.max_timestamp_before);
      probe(tail, segment.max_timestamp);
    }
  }
  return search;
}

LogPosition LogReading::locate_cut(Offset end) {
  if (end <= log_.start()) return {.offset = end};
  const auto index = log_.segment_after(end);
  if (index == log_.segments.size()) return {.segment = index, .offset = end};
  auto& segment = log_.segments[index];
  const auto range = log_.extent(segment, entry_for(segment, end));
  SegmentReader reader(files_, range, index_interval_ + batch_header_size);
  auto header = reader.peek();
  while (header && header->end_offset() <= end) {
    std::ignore = reader.next();
    header = reader.peek();
  }
  if (!header) reader.fail("ends early");
  return {.segment = index, .position = reader.position(), .offset = std::min(end, header->base_offset)};
}

LogCut LogReading::cut(const LogPosition& at) {
  LogCut cut{.end = at.offset};
  const bool inside_segment = at.offset > log_.start() && at.position > 0;
  if (at.offset > log_.start()) cut.segment_count = at.segment + (inside_segment ? 1 : 0);
  log_.segments.resize(cut.segment_count);
  if (!log_.segments.empty()) {
    auto& last = log_.segments.back();
    if (inside_segment) last.cut(at.position);
    cut.segment_size = last.size;
    cut.segment_end = last.end;
    cut.segment_max_timestamp = last.max_timestamp;
    if (inside_segment) {
      const auto from = entry_for(last, at.offset);
      cut.segment_max_timestamp = from.max_timestamp_before;
      for_each_batch(last, from, [&cut](const Batch& batch, std::uint64_t /*position*/) {
        cut.segment_end = batch.header.end_offset();
        cut.segment_max_timestamp = std::max(cut.segment_max_timestamp, batch.header.max_timestamp);
      });
    }
  }
  if (cut.end < log_.settled_end) cut.producers = replay_producers(cut.end);
  log_.cut(cut);
  return cut;
}

ProducerStates LogReading::replay_producers(Offset end) {
  // Producers whose records have all been deleted cannot be found again, so they are carried over.
  auto producers = log_.settled.producers;
  producers.forget_from(log_.segments.empty() ? end : log_.segments.front().base);
  for (const auto& segment : log_.segments) {
    for_each_batch(segment, segment.first_entry(),
                   [&producers](const Batch& batch, std::uint64_t /*position*/) { producers.append(batch); });
  }
  return producers;
}

std::optional<LogReading::Damage> LogReading::find_damage() {
  const auto epoch_check = log_.epoch_check();
  for (std::size_t index = 0; index < log_.segments.size(); ++index) {
    const auto& segment = log_.segments[index];
    const auto range = log_.extent(segment, segment.first_entry());
    SegmentReader reader(files_, range);
    LogPosition good{.segment = index, .offset = segment.base};
    try {
      while (const auto batch = reader.next()) {
        epoch_check.verify(batch->header, reader);
        good.position = reader.position();
        good.offset = reader.offset();
      }
    } catch (const DamagedLog& damage) {
      return Damage{.at = good, .message = damage.what()};
    }
  }
  return std::nullopt;
}

}  // namespace understudy
