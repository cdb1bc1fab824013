// The faults that a node carries out when it is asked to: expire-session and evict.
#pragma once

#include "actors/cluster/targets.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

[[nodiscard]] inline bool is_carried_out_by_nodes(FaultKind kind) {
  return kind == FaultKind::expire_session || kind == FaultKind::evict;
}

// Gives how many sessions it would end. Throws ClusterError if the node does not answer, or has none such.
Task<std::int64_t> count_with_node(Script& script, const Fault& fault, const FaultEnds& ends,
                                   const ClusterStatus& status);

// Returns once the node has stored the change, or is overdue with that.
Task<> strike_through_node(Script& script, const Fault& fault, const FaultEnds& ends, const ClusterStatus& status);

}  // namespace understudy
