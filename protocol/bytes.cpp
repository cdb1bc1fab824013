#include "protocol/bytes.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"

namespace understudy {

Bytes Bytes::uninitialised(std::size_t size) {
  Bytes bytes;
  if (size > 0) {
    auto buffer = std::make_shared_for_overwrite<std::uint8_t[]>(size);
    auto* start = buffer.get();
    bytes.data_ = std::shared_ptr<std::uint8_t>(std::move(buffer), start);
    bytes.size_ = size;
  }
  return bytes;
}

Bytes Bytes::copy_of(ByteSpan source) {
  auto bytes = uninitialised(source.size());
  std::copy_n(source.data(), source.size(), bytes.data_.get());
  return bytes;
}

Bytes Bytes::copy_of(std::string_view text) { return copy_of(as_bytes(text)); }

Bytes Bytes::join(std::span<const Bytes> parts) {
  if (parts.size() == 1) return parts.front();
  auto bytes = uninitialised(total_size(parts));
  auto* end = bytes.data_.get();
  for (const auto& part : parts) end = std::copy_n(part.data(), part.size(), end);
  return bytes;
}

Bytes Bytes::slice(std::size_t position, std::size_t size) const {
  INVARIANT(position <= size_ && size <= size_ - position);
  Bytes part;
  part.data_ = std::shared_ptr<std::uint8_t>(data_, data_.get() + position);
  part.size_ = size;
  return part;
}

std::size_t total_size(std::span<const Bytes> parts) {
  std::size_t size = 0;
  for (const auto& part : parts) size += part.size();
  return size;
}

}  // namespace understudy
