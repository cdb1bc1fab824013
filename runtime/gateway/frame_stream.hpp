// One connection's bytes as length-prefixed frames, through TLS if there is any.
#pragma once

#include <array>
#include <optional>

#include "runtime/security/tls.hpp"

namespace understudy {

// Both calls add what must be sent to `out`. They throw TlsError, or Malformed for a frame over the limit.
class FrameStream {
 public:
  FrameStream(const std::optional<TlsContext>& tls, bool is_caller, std::size_t frame_bytes_max);

  void write(const BytesList& frame, std::vector<char>& out);
  [[nodiscard]] std::vector<Bytes> read(ByteSpan received, std::vector<char>& out);

 private:
  // The first is a greeting, from someone who is not yet known to be a node.
  static constexpr std::size_t first_frame_bytes_max = 4096;

  void take(ByteSpan plain, std::vector<Bytes>& frames);

  std::optional<TlsSession> tls_;
  std::size_t frame_bytes_max_;
  bool is_first_ = true;
  std::array<std::uint8_t, sizeof(std::uint32_t)> prefix_{};
  std::optional<Bytes> frame_;  // Once its prefix is whole.
  std::size_t filled_ = 0;      // Of the frame, or else of the prefix.
};

}  // namespace understudy
