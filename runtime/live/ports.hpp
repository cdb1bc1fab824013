#pragma once

#include <functional>
#include <list>
#include <map>

#include "runtime/core/loop.hpp"
#include "runtime/live/asio.hpp"

namespace understudy {

// The TCP ports that a cluster holds. Each stays bound while its node is dead, so that nothing else can take it.
class Ports {
 public:
  // Takes over an accepted connection.
  using Handler = std::function<void(Tcp::socket)>;

  Ports(asio::io_context& io, Loop& loop) : io_(io), loop_(loop) {}

  std::int32_t reserve(const std::string& host, std::int32_t port);
  void release(std::int32_t port);
  void listen(std::int32_t port, NodeId node, Handler handler);
  void stop_listening(NodeId node);

 private:
  struct Port {
    std::list<Tcp::acceptor> acceptors;  // One for each of the host's addresses.
    NodeId node = no_node;
    Handler handler;
    std::uint64_t generation = 0;
  };

  [[nodiscard]] Tcp::acceptor bind(const Tcp::endpoint& endpoint);
  void accept(Port& port, Tcp::acceptor& acceptor, std::uint64_t generation);

  asio::io_context& io_;
  Loop& loop_;
  std::map<std::int32_t, Port> ports_;
};

}  // namespace understudy
