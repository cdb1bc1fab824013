#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace understudy {

using ByteSpan = std::span<const std::uint8_t>;

// A slice of a reference-counted buffer. Copies share the buffer, so it must not change once it has been shared.
class Bytes {
 public:
  Bytes() = default;

  [[nodiscard]] static Bytes uninitialised(std::size_t size);
  [[nodiscard]] static Bytes copy_of(ByteSpan source);
  [[nodiscard]] static Bytes copy_of(std::string_view text);
  [[nodiscard]] static Bytes join(std::span<const Bytes> parts);

  [[nodiscard]] const std::uint8_t* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] ByteSpan span() const { return {data_.get(), size_}; }
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] Bytes slice(std::size_t position, std::size_t size) const;

  // Only for the slice's sole reader: whoever fills a new buffer, or the leader that stamps a producer's batch.
  [[nodiscard]] std::span<std::uint8_t> writable() { return {data_.get(), size_}; }

  friend bool operator==(const Bytes& left, const Bytes& right) { return left.text() == right.text(); }

 private:
  std::shared_ptr<std::uint8_t> data_;
  std::size_t size_ = 0;
};

// Bytes in several pieces, for gathered writes.
using BytesList = std::vector<Bytes>;

[[nodiscard]] std::size_t total_size(std::span<const Bytes> parts);

[[nodiscard]] inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

[[nodiscard]] inline ByteSpan as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view Bytes::text() const { return as_text(span()); }

}  // namespace understudy
