#pragma once

#include "actors/broker/client.hpp"
#include "runtime/machine.hpp"

namespace understudy {

// The actor for one client connection: it decodes requests, starts their handlers and answers in order.
// `listener` is among the broker's settings, or null for the default one.
[[nodiscard]] std::unique_ptr<Machine> make_connection(Context& context, std::shared_ptr<BrokerState> broker,
                                                       const ListenerSettings* listener, SocketId socket,
                                                       const Endpoint& peer);

}  // namespace understudy
