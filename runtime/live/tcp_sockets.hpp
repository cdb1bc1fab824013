#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/live/ports.hpp"
#include "runtime/live/socket_memory.hpp"

namespace understudy {

class TcpStream;

// One loop's TCP connections.
class TcpSockets final : public Sockets, private SocketMemory::Owner {
 public:
  // `all` holds every loop's, this one at `position`. The first accepts, and deals the connections out.
  TcpSockets(asio::io_context& io, Loop& loop, const std::vector<TcpSockets*>& all, std::size_t position,
             std::size_t memory_bytes);
  ~TcpSockets() override;

  void listen(const SharedLife& life, Listener listener) override;
  [[nodiscard]] SocketId connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max,
                                 const TlsContext* tls) override;
  void write_frame(SocketId socket, BytesList parts) override;
  [[nodiscard]] bool was_backlogged(SocketId socket) override;
  void pause_reading(SocketId socket, bool paused, Pauser by) override;
  void close(SocketId socket) override;
  void drop_node(NodeId node) override;
  std::int64_t disconnect(NodeId node) override;

  // Sends what was written since the last call, with one system call for each socket.
  void flush();
  [[nodiscard]] Ports& ports() { return ports_; }

 private:
  void granted(SocketId socket) override;
  void evict(SocketId socket, const std::string& reason) override;

  [[nodiscard]] TcpStream* find(SocketId socket);
  [[nodiscard]] SocketId next_id();
  void adopt(const SharedLife& life, const Listener& listener, const Tcp::endpoint& peer, int descriptor);

  asio::io_context& io_;
  Loop& loop_;
  const std::vector<TcpSockets*>& all_;
  std::size_t position_;
  Ports ports_;
  SocketMemory memory_;
  std::unordered_map<SocketId, std::shared_ptr<TcpStream>> streams_;
  std::vector<SocketId> written_;
  std::uint64_t opened_ = 0;
  std::size_t accepted_ = 0;
};

}  // namespace understudy
