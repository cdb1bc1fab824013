// What monitors and orchestrators ask: metrics, health and readiness. docs/metrics.md describes them.
#pragma once

#include "tools/control/api.hpp"

namespace understudy {

Task<ControlResponse> get_metrics(Script& script, const ControlRequest& request);
// These two need no token, so they say nothing about topics, groups or addresses.
Task<ControlResponse> get_health(Script& script, const ControlRequest& request);
Task<ControlResponse> get_readiness(Script& script, const ControlRequest& request);

}  // namespace understudy
