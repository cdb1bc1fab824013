#include "runtime/log/segment_reader.hpp"

#include <algorithm>

#include "runtime/log/log_store.hpp"

namespace understudy {

SegmentReader::SegmentReader(FileSystem& files, const Extent& extent, std::size_t chunk_bytes)
    : files_(files), extent_(extent), chunk_bytes_(chunk_bytes), position_(extent.position), offset_(extent.offset) {}

void SegmentReader::fail(const char* problem) const {
  throw DamagedLog(files_.display(extent_.path) + ' ' + problem + " at byte " + std::to_string(position_));
}

Bytes SegmentReader::fetch(std::size_t size) {
  // No batch is partly in the file and partly in the buffer.
  const bool buffered = position_ >= extent_.buffer_position;
  const auto available = (buffered ? extent_.end_position() : extent_.buffer_position) - position_;
  if (size > available) fail("has a batch of the wrong size");
  if (buffered) return extent_.buffer.slice(position_ - extent_.buffer_position, size);

  if (position_ + size > chunk_position_ + chunk_.size()) {
    const auto wanted = std::min<std::uint64_t>(available, std::max(chunk_bytes_, size + batch_header_size));
    try {
      chunk_ = files_.read(extent_.path, position_, wanted);
    } catch (const IoError&) {
      if (!files_.size(extent_.path)) throw DamagedLog(files_.display(extent_.path) + " is missing");
      throw;
    }
    chunk_position_ = position_;
    if (chunk_.size() < size) fail("is cut short in the batch");
  }
  return chunk_.slice(position_ - chunk_position_, size);
}

std::optional<BatchHeader> SegmentReader::peek() {
  if (position_ == extent_.end_position()) return std::nullopt;
  const auto header = read_batch_header(fetch(batch_header_size).span());
  if (!header) fail("has a damaged batch header");
  // Kafka's checksum leaves out the base offset.
  const bool may_skip = extent_.has_gaps && position_ > extent_.position;
  const auto base = header->base_offset;
  if (base < offset_ || (base > offset_ && !may_skip) || base >= extent_.end || header->end_offset() > extent_.end)
    fail("has a batch with the wrong offset");
  return header;
}

std::optional<Batch> SegmentReader::next() {
  const auto header = peek();
  if (!header) return std::nullopt;
  Batch batch{.header = *header, .bytes = fetch(header->size)};
  if (position_ < extent_.buffer_position && !checksum_holds(batch)) fail("has a batch that fails its checksum");
  position_ += header->size;
  offset_ = header->end_offset();
  return batch;
}

}  // namespace understudy
