#pragma once

#include "tools/control/api.hpp"

namespace understudy {

// The faults and operations of the cluster on the script's runtime, with their timing, as the text of a scenario.
Task<ControlResponse> get_scenario(Script& script, const ControlRequest& request);

}  // namespace understudy
