// The faults that a node carries out when it is asked to: expire-session and evict.
#pragma once

#include "actors/cluster/targets.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

[[nodiscard]] inline bool is_carried_out_by_nodes(FaultKind kind) {
  return kind == FaultKind::expire_session || kind == FaultKind::evict;
}

// Changes nothing. Throws ClusterError if the node does not answer, or has no such session or member.
Task<> check_with_node(Script& script, const Fault& fault, const FaultEnds& ends, const ClusterStatus& status);

// Gives how many sessions the node says it has ended.
Task<std::int64_t> strike_through_node(Script& script, const Fault& fault, const FaultEnds& ends,
                                       const ClusterStatus& status);

}  // namespace understudy
