#pragma once

#include "actors/broker/broker_state.hpp"
#include "runtime/machine.hpp"

namespace understudy {

// The actor for one client connection: it decodes requests, starts their handlers and answers in order.
[[nodiscard]] std::unique_ptr<Machine> make_connection(Context& context, std::shared_ptr<BrokerState> broker,
                                                       SocketId socket, const Endpoint& peer);

}  // namespace understudy
