#pragma once

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// The only actor of the ZooKeeper node, at Role::zookeeper. It reports NodeServing or NodeFailed to the cluster.
[[nodiscard]] MachineFactory zookeeper_node_actor(SharedSettings settings);

}  // namespace understudy
