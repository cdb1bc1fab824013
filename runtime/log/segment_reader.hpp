#pragma once

#include <optional>
#include <string>

#include "protocol/records/batch.hpp"
#include "runtime/disk/file_system.hpp"

namespace understudy {

// A segment from one batch to its end. It owns all that it needs, so it can be read on any queue.
struct Extent {
  std::string path;
  std::uint64_t position = 0;
  Offset offset = 0;  // Of the batch at `position`.
  Offset end = 0;
  bool has_gaps = false;
  std::uint64_t buffer_position = 0;  // Bytes before this are in the file, and the rest in `buffer`.
  Bytes buffer;

  [[nodiscard]] std::uint64_t end_position() const { return buffer_position + buffer.size(); }
};

// Reads batches in order. Throws DamagedLog at one that fails its checksum or is out of place.
class SegmentReader {
 public:
  static constexpr std::size_t scan_chunk_bytes = std::size_t{256} << 10U;

  // `extent` must outlive the reader. Each read of the file asks for at least `chunk_bytes`.
  SegmentReader(FileSystem& files, const Extent& extent, std::size_t chunk_bytes = scan_chunk_bytes);

  // The next batch's header, or nothing at the end. Its checksum has not been tested.
  [[nodiscard]] std::optional<BatchHeader> peek();
  [[nodiscard]] std::optional<Batch> next();

  // Just past the last batch given.
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] Offset offset() const { return offset_; }

  [[noreturn]] void fail(const char* problem) const;

 private:
  [[nodiscard]] Bytes fetch(std::size_t size);

  FileSystem& files_;
  const Extent& extent_;
  std::size_t chunk_bytes_;
  std::uint64_t position_;
  Offset offset_;
  Bytes chunk_;
  std::uint64_t chunk_position_ = 0;
};

}  // namespace understudy
