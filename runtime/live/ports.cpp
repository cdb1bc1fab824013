#include "runtime/live/ports.hpp"

#include <sys/socket.h>

#include <system_error>

#include "runtime/disk/descriptors.hpp"

namespace understudy {
namespace {

constexpr Duration accept_retry = 50ms;

// A socket that allows reuse can be bound past connections in TIME_WAIT. One that does not keeps others off its port.
void allow_reuse(Tcp::acceptor& acceptor, bool allowed) { acceptor.set_option(Tcp::acceptor::reuse_address(allowed)); }

}  // namespace

Tcp::acceptor Ports::bind(const Tcp::endpoint& endpoint) {
  Tcp::acceptor acceptor(io_, endpoint.protocol());
  allow_reuse(acceptor, true);
  acceptor.bind(endpoint);
  // Linux gives up a port that it picked itself when the socket stops listening, so ask for that port by number.
  if (endpoint.port() == 0) return bind(acceptor.local_endpoint());
  return acceptor;
}

std::int32_t Ports::reserve(const std::string& host, std::int32_t port) {
  const bool loopback = host == "localhost";
  Port reserved;
  try {
    const auto endpoint =
        loopback ? Tcp::endpoint(asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port))
                 : Tcp::resolver(io_).resolve(host, std::to_string(port), Tcp::resolver::passive).begin()->endpoint();
    const auto number = reserved.acceptors.emplace_back(bind(endpoint)).local_endpoint().port();
    try {
      if (loopback) reserved.acceptors.push_back(bind({asio::ip::address_v6::loopback(), number}));
    } catch (const boost::system::system_error& error) {
      // Any other error means a machine without IPv6.
      if (error.code() == asio::error::address_in_use) {
        if (port == 0) return reserve(host, 0);
        throw;
      }
    }
    for (auto& acceptor : reserved.acceptors) allow_reuse(acceptor, false);
    ports_[number].acceptors = std::move(reserved.acceptors);
    return number;
  } catch (const boost::system::system_error& error) {
    throw std::system_error(error.code());
  }
}

// The entry stays, since a cancelled accept has yet to look at it.
void Ports::release(std::int32_t port) { ports_.at(port).acceptors.clear(); }

void Ports::listen(std::int32_t port, NodeId node, Handler handler) {
  auto& reserved = ports_.at(port);
  reserved.node = node;
  reserved.handler = std::move(handler);
  for (auto& acceptor : reserved.acceptors) {
    allow_reuse(acceptor, true);
    acceptor.listen();
    accept(reserved, acceptor, reserved.generation);
  }
}

void Ports::accept(Port& port, Tcp::acceptor& acceptor, std::uint64_t generation) {
  if (generation != port.generation) return;
  acceptor.async_accept([this, &port, &acceptor, generation](boost::system::error_code error, Tcp::socket socket) {
    if (generation != port.generation) return;
    if (error) {
      // Out of descriptors, most likely. The connection waits in the backlog.
      loop_.schedule(accept_retry, [this, &port, &acceptor, generation] { accept(port, acceptor, generation); });
      loop_.post([] {});
      return;
    }
    if (!is_kept_from_clients(socket.native_handle())) port.handler(std::move(socket));
    accept(port, acceptor, generation);
  });
}

void Ports::stop_listening(NodeId node) {
  for (auto& [number, port] : ports_) {
    if (port.node != node) continue;
    port.node = no_node;
    port.handler = nullptr;
    ++port.generation;
    for (auto& acceptor : port.acceptors) {
      acceptor.cancel();
      ::shutdown(acceptor.native_handle(), SHUT_RD);
      allow_reuse(acceptor, false);
    }
  }
}

}  // namespace understudy
