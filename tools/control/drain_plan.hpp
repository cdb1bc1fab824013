// Where the replicas of brokers that are being drained should go.
#pragma once

#include <set>

#include "actors/cluster/status.hpp"
#include "tools/client/admin.hpp"

namespace understudy {

// New targets for the partitions that are on `drained`, or on their way there, and not already leaving. Each replica
// keeps its place in the list, and goes to a rack that its partition lacks if it can, and then to the live broker that
// holds the fewest. If no broker is left to take it, this drops it when `may_shrink`, and otherwise throws
// ClusterError.
[[nodiscard]] client::ReplicaLists plan_drain(const ClusterStatus& status, const std::set<NodeId>& drained,
                                              bool may_shrink);

}  // namespace understudy
