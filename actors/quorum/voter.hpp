#pragma once

#include <vector>

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// The actor at Role::controller on each of `voters`, in KRaft mode. It keeps the metadata log, and runs the controller
// while it leads. As the first actor of a node of its own, it reports NodeServing to the cluster.
[[nodiscard]] MachineFactory quorum_voter(SharedSettings settings, std::vector<NodeId> voters);

}  // namespace understudy
