#include "runtime/log/segment.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace understudy {

std::string Segment::file_name() const { return fmt::format("{:020}.{}.log", base, serial); }

std::string Segment::index_name() const { return fmt::format("{:020}.{}.index", base, serial); }

void Segment::append(const BatchHeader& header, std::size_t index_interval) {
  index.offer({.offset = header.base_offset, .position = size, .max_timestamp_before = max_timestamp}, index_interval);
  has_gaps = has_gaps || header.base_offset != end;
  end = header.end_offset();
  max_timestamp = std::max(max_timestamp, header.max_timestamp);
  size += header.size;
}

void Segment::cut(std::uint64_t new_size) {
  size = new_size;
  written = std::min(written, size);
  buffer.resize(std::min<std::uint64_t>(buffer.size(), size - written));
  index.cut(size);
}

void Segment::note_written(std::uint64_t bytes) {
  if (written == 0) {
    made_since_checkpoint = true;
    name_is_synced = false;
  }
  written += bytes;
  changed_since_checkpoint = true;
}

}  // namespace understudy
