// How one process of a distributed cluster reaches the others.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "protocol/messages/peers.hpp"
#include "runtime/time.hpp"

namespace understudy {

// PEM files. Any certificate that the authority has signed is a node's.
struct TlsFiles {
  std::string authority;
  std::string certificate;
  std::string key;
};

struct GatewayOptions {
  NodeCard card;  // Of the one node that the process runs. The runtime fills in its incarnation.
  std::string listen_host;
  std::map<NodeId, Endpoint> seeds;  // The others are found through Context::locate, or when they call.
  std::optional<TlsFiles> tls;
  Duration silence_max = 2s;  // A link that is silent for longer is reset.
  std::size_t frame_bytes_max = std::size_t{256} << 20;
};

// From the gateway to Role::cluster.

struct PeerChanged {
  NodeCard card;
  bool linked = false;
};

// A node that this one called is no part of its cluster, or already knows another with its id.
struct LinkRefused {
  std::string reason;
};

}  // namespace understudy
