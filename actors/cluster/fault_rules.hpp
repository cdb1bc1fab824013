// From a fault to the rules by which the runtime and the connections carry it out.
#pragma once

#include "actors/cluster/cluster.hpp"
#include "runtime/fault_rule.hpp"
#include "runtime/request_faults.hpp"

namespace understudy {

// None for a fault that needs none. A disk fault has one for each node. Throws ClusterError for an unknown directory.
[[nodiscard]] std::vector<SharedFaultRule> runtime_rules(const AppliedFault& applied, const ClusterSpec& spec);

// For a fault that `strikes_requests`.
[[nodiscard]] RequestRule request_rule(const AppliedFault& applied);

}  // namespace understudy
