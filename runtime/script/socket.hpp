#pragma once

#include <deque>
#include <optional>
#include <string>

#include "runtime/script/script.hpp"

namespace understudy {

// A script's connection, carrying length-prefixed frames. Destroying it closes it.
class Socket {
 public:
  // It can be written at once. A refusal shows as a close.
  Socket(Script& script, const Endpoint& endpoint, std::size_t frame_bytes_max, const TlsContext* tls = nullptr);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  void write(BytesList parts);
  // Gives nothing on a timeout, or once the socket has closed and every frame has been read.
  Task<std::optional<Bytes>> read(Duration timeout = forever);
  // Waits while the peer is not keeping up. Gives false on a timeout or a close.
  Task<bool> drain(Duration timeout = forever);

  void close(std::string reason);
  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] const std::string& close_reason() const { return close_reason_; }

 private:
  friend class Script;

  // Reading pauses while this many frames are unread.
  static constexpr std::size_t unread_frames_max = 64;

  void on(Frame& frame);
  void on(SocketDrained& drained);
  void on(SocketClosed& closed);

  Script& script_;
  SocketId id_;
  bool open_ = true;
  std::string close_reason_;
  std::deque<Bytes> unread_;
  Signal readable_;
  Signal writable_;
};

}  // namespace understudy
