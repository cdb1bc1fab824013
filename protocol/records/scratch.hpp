#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "protocol/bytes.hpp"

namespace understudy {

// A growing buffer for the length of one call. Its memory comes from, and goes back to, a few spares that the thread
// keeps, so steady traffic allocates nothing.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] ByteSpan span() const { return {buffer_.data(), size_}; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // Gives the free space at the end, of at least `size` bytes. Say how much of it was filled with `commit`.
  [[nodiscard]] std::span<std::uint8_t> room(std::size_t size) {
    if (size > buffer_.size() - size_) grow(size);
    return buffer_.writable().subspan(size_);
  }
  void commit(std::size_t size) { size_ += size; }
  void append(ByteSpan bytes);

 private:
  void grow(std::size_t extra);

  Bytes buffer_;
  std::size_t size_ = 0;
};

}  // namespace understudy
