#include "runtime/gateway/calls.hpp"

#include "runtime/live/asio.hpp"

#include <boost/asio/connect.hpp>

#include "runtime/text.hpp"

namespace understudy {

CallOutcome call_node(const Endpoint& link, Duration timeout, const std::stop_token& stop) {
  using boost::system::error_code;
  try {
    asio::io_context io(1);
    const std::stop_callback on_stop(stop, [&io] { io.stop(); });
    const auto addresses = Tcp::resolver(io).resolve(link.host, std::to_string(link.port));
    std::array sockets{Tcp::socket(io), Tcp::socket(io)};
    std::array<error_code, 2> outcomes{asio::error::timed_out, asio::error::timed_out};
    for (std::size_t lane = 0; auto& socket : sockets) {
      asio::async_connect(socket, addresses, [&outcome = outcomes.at(lane++)](error_code error, const Tcp::endpoint&) {
        outcome = error;
      });
    }
    io.run_for(timeout);
    if (outcomes[0] || outcomes[1]) return {.refused = outcomes[0] == asio::error::connection_refused};
    return {{sockets[0].release(), sockets[1].release()}};
  } catch (const boost::system::system_error&) {
    return {};  // The name may resolve later, and descriptors may come free.
  }
}

int listen_for_nodes(const Endpoint& link) {
  try {
    asio::io_context io(1);
    const auto addresses = Tcp::resolver(io).resolve(link.host, std::to_string(link.port), Tcp::resolver::passive);
    return Tcp::acceptor(io, addresses.begin()->endpoint()).release();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("cannot listen for other nodes on " + printable(link.text()) + ": " +
                             error.code().message());
  }
}

}  // namespace understudy
