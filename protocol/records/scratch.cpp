#include "protocol/records/scratch.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace understudy {
namespace {

constexpr std::size_t spare_size_max = std::size_t{4} << 20U;

struct Spares {
  std::array<Bytes, 3> buffers;
  std::size_t count = 0;
};

thread_local Spares spares;

}  // namespace

Scratch::Scratch() {
  if (spares.count > 0) buffer_ = std::exchange(spares.buffers[--spares.count], {});
}

Scratch::~Scratch() {
  if (buffer_.size() <= spare_size_max && spares.count < spares.buffers.size()) {
    spares.buffers[spares.count++] = std::move(buffer_);
  }
}

void Scratch::append(ByteSpan bytes) {
  std::copy_n(bytes.data(), bytes.size(), room(bytes.size()).data());
  commit(bytes.size());
}

void Scratch::grow(std::size_t extra) {
  auto larger = Bytes::uninitialised(std::max(2 * buffer_.size(), size_ + extra));
  std::copy_n(buffer_.data(), size_, larger.writable().data());
  buffer_ = std::move(larger);
}

}  // namespace understudy
