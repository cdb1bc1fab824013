// What a fault's names mean in a cluster as it now is. Everything here throws ClusterError for one that means nothing.
#pragma once

#include "actors/cluster/status.hpp"
#include "runtime/random.hpp"

namespace understudy {

// Each is sorted.
struct FaultEnds {
  std::vector<NodeId> nodes;  // At least one.
  std::vector<NodeId> peers;
};

// Whether `resolve_targets` needs the controller's part of the status.
[[nodiscard]] bool needs_controller(const Fault& fault, const ClusterStatus& nodes);
// The groups that it needs in the status.
[[nodiscard]] std::vector<std::string> groups_named(const Fault& fault);

// Checks the fault's topic, partition and group too.
[[nodiscard]] FaultEnds resolve_targets(const Fault& fault, const ClusterStatus& status, Random& random);

void check_broker_exists(const ClusterStatus& status, NodeId broker);

// In a distributed cluster a process can strike only its own node, `home`, and that node's links. Throws ClusterError.
void keep_to_node(const Fault& fault, FaultEnds& ends, NodeId home);

}  // namespace understudy
