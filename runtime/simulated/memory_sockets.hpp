#pragma once

#include <bitset>
#include <deque>
#include <map>
#include <optional>

#include "runtime/core/loop.hpp"

namespace understudy {

// Sockets that carry whole frames, in order, each after a seeded delay. Every host name is this machine.
class MemorySockets final : public Sockets {
 public:
  explicit MemorySockets(Loop& loop) : loop_(loop) {}

  void listen(const SharedLife& life, Listener listener) override;
  [[nodiscard]] SocketId connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max,
                                 const TlsContext* tls) override;
  void write_frame(SocketId socket, BytesList parts) override;
  [[nodiscard]] bool was_backlogged(SocketId socket) override;
  void pause_reading(SocketId socket, bool paused, Pauser by) override;
  void close(SocketId socket) override;
  void drop_node(NodeId node) override;
  std::int64_t disconnect(NodeId node) override;

 private:
  struct Incoming {
    Instant due;
    std::optional<Bytes> frame;  // Nothing is the end of the stream.
  };

  struct End {
    Address owner;
    std::size_t frame_bytes_max = 0;
    SocketId peer{};
    std::deque<Incoming> incoming;
    std::size_t incoming_bytes = 0;
    std::bitset<2> paused;  // By Pauser.
    bool scheduled = false;
    bool wants_drained = false;
  };

  struct Port {
    SharedLife life;
    Listener listener;
  };

  [[nodiscard]] End* find(SocketId socket);
  void transmit(SocketId to, std::optional<Bytes> frame);
  void release(SocketId socket);
  void fail(SocketId socket, std::string reason);
  [[nodiscard]] std::vector<SocketId> sockets_of(NodeId node) const;
  // Its peer loses a suffix of what it has not read.
  void reset(SocketId socket);

  Loop& loop_;
  std::map<SocketId, End> ends_;
  std::map<std::int32_t, Port> ports_;
  SocketId last_id_{};
};

}  // namespace understudy
