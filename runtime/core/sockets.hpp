#pragma once

#include "runtime/context.hpp"
#include "runtime/core/life.hpp"

namespace understudy {

// The client sockets of one loop: TCP, or in memory. The calls are those of Context.
class Sockets {
 public:
  // A socket is backlogged while it has more than this to send.
  static constexpr std::size_t backlog_bytes = 1 << 20;

  // A socket is read only while neither has paused it.
  enum class Pauser : std::uint8_t { owner, fault };

  virtual ~Sockets() = default;

  virtual void listen(const SharedLife& life, Listener listener) = 0;
  [[nodiscard]] virtual SocketId connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max,
                                         const TlsContext* tls) = 0;
  virtual void write_frame(SocketId socket, BytesList parts) = 0;
  [[nodiscard]] virtual bool was_backlogged(SocketId socket) = 0;
  virtual void pause_reading(SocketId socket, bool paused, Pauser by) = 0;
  virtual void close(SocketId socket) = 0;

  // The node died: resets its sockets, and its ports refuse connections.
  virtual void drop_node(NodeId node) = 0;
  // Resets the node's sockets, tells their actors, and gives their number.
  virtual std::int64_t disconnect(NodeId node) = 0;

  [[nodiscard]] static std::string oversized(std::int64_t size, std::size_t limit) {
    constexpr std::int64_t start_of_tls_handshake = 0x1603;
    if (size >> 16 == start_of_tls_handshake) return "the peer speaks TLS, and this end does not";
    return fmt::format("a frame of {} bytes is outside the limit of {}", size, limit);
  }

 protected:
  static constexpr const char* disconnected = "a fault reset the connection";
};

}  // namespace understudy
