#pragma once

#include <memory>

#include "runtime/core/links.hpp"
#include "runtime/gateway_options.hpp"

namespace understudy {

class World;

// Carries one node's links to the nodes of other processes. Any thread may call it, and no call waits for a peer.
//
// A message is dropped while its link is down. Both ends get a LinkReset when it goes down and when it comes up.
class Gateway {
 public:
  virtual ~Gateway() = default;

  virtual void send(Parcel parcel) = 0;
  virtual void locate(NodeId node, const Endpoint& link) = 0;
  // The links belong to this life of the node. With any_incarnation it is dead, and has none.
  virtual void follow(Incarnation incarnation) = 0;
};

// Throws std::runtime_error, with a message for the user.
[[nodiscard]] std::unique_ptr<Gateway> make_gateway(World& world, const GatewayOptions& options);

}  // namespace understudy
