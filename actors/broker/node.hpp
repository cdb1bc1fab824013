#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/log/limits.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// Where one of a broker's listeners is.
struct ListenerPort {
  std::int32_t port = 0;  // From Runtime::reserve_port.
  Endpoint advertised;
};

struct BrokerOptions {
  SharedSettings settings;
  std::vector<ListenerPort> listeners;  // In the order of those in the settings.
  std::optional<std::string> rack;
  // Brokers that are starting together with this one. The first controller waits a little for them to register, so
  // that restarting a cluster moves no leader and shrinks no ISR.
  std::vector<NodeId> starting_together;
  LogStoreLimits store_limits;
  std::vector<NodeId> voters;  // In KRaft mode. The broker may be one.
  Endpoint link;               // If it is a process of its own.
};

// The first actor of a broker's node, at Role::broker. It reports NodeServing or NodeFailed to the cluster.
[[nodiscard]] MachineFactory broker_node(BrokerOptions options);

}  // namespace understudy
