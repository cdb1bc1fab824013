// The control API's calls on /v1/faults. Slow to compile: include it from source files only.
#pragma once

#include "actors/cluster/fault.hpp"
#include "tools/control/api.hpp"
#include "tools/control/json.hpp"

namespace understudy {

// Brokers by number, and the others by name.
[[nodiscard]] Json nodes_json(const std::vector<NodeId>& nodes);
[[nodiscard]] std::vector<NodeId> nodes_from_json(const Json& list);
[[nodiscard]] Json faults_json(const std::vector<AppliedFault>& faults);

// The body of the POST that gives the fault.
[[nodiscard]] std::string fault_body(const Fault& fault);

Task<ControlResponse> get_fault_kinds(Script& script, const ControlRequest& request);
Task<ControlResponse> get_faults(Script& script, const ControlRequest& request);
Task<ControlResponse> post_fault(Script& script, const ControlRequest& request);
Task<ControlResponse> delete_faults(Script& script, const ControlRequest& request);
Task<ControlResponse> delete_fault(Script& script, const ControlRequest& request);

}  // namespace understudy
