#include "runtime/gateway/frame_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "protocol/big_endian.hpp"
#include "protocol/malformed.hpp"

namespace understudy {

FrameStream::FrameStream(const std::optional<TlsContext>& tls, bool is_caller, std::size_t frame_bytes_max)
    : frame_bytes_max_(frame_bytes_max) {
  if (tls) tls_.emplace(*tls, is_caller ? std::optional<std::string>("") : std::nullopt);
}

void FrameStream::write(const BytesList& frame, std::vector<char>& out) {
  const auto size = total_size(frame);
  if (size > frame_bytes_max_) {
    throw Malformed(fmt::format("a message of {} bytes is over the limit of {}", size, frame_bytes_max_));
  }
  const auto put = [&](ByteSpan part) {
    const auto text = as_text(part);
    tls_ ? tls_->write(part, out) : void(out.insert(out.end(), text.begin(), text.end()));
  };
  decltype(prefix_) prefix{};
  store_big_endian(prefix.data(), static_cast<std::uint32_t>(size));
  put(prefix);
  for (const auto& part : frame) put(part.span());
}

std::vector<Bytes> FrameStream::read(ByteSpan received, std::vector<char>& out) {
  std::vector<Bytes> frames;
  if (!tls_) {
    take(received, frames);
    return frames;
  }
  tls_->receive(received);
  std::array<std::uint8_t, 16 << 10> plain;
  while (const auto size = tls_->read(plain, out)) take({plain.data(), size}, frames);
  return frames;
}

void FrameStream::take(ByteSpan plain, std::vector<Bytes>& frames) {
  while (true) {
    const auto room = (frame_ ? frame_->writable() : std::span<std::uint8_t>(prefix_)).subspan(filled_);
    const auto count = std::min(room.size(), plain.size());
    std::copy_n(plain.data(), count, room.data());
    plain = plain.subspan(count);
    filled_ += count;
    if (count < room.size()) return;
    filled_ = 0;
    if (frame_) {
      frames.push_back(*std::exchange(frame_, std::nullopt));
      continue;
    }
    const auto size = load_big_endian<std::uint32_t>(prefix_.data());
    if (std::exchange(is_first_, false) && size > first_frame_bytes_max) {
      throw Malformed("it did not greet as a node does; is it a client, or does only one side use TLS?");
    }
    if (size > frame_bytes_max_) {
      throw Malformed(fmt::format("a frame of {} bytes is over the limit of {}", size, frame_bytes_max_));
    }
    frame_ = Bytes::uninitialised(size);
  }
}

}  // namespace understudy
