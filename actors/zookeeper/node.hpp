#pragma once

#include <vector>

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// The only actor of the ZooKeeper node, at Role::zookeeper. It reports NodeServing or NodeFailed to the cluster.
//
// `running_brokers` were running before this node started, and keep their stored sessions for a fresh timeout. Other
// stored sessions end at once, so that they never delay a restart.
[[nodiscard]] MachineFactory zookeeper_node_actor(SharedSettings settings, std::vector<NodeId> running_brokers);

}  // namespace understudy
