// The control calls that choose a leader or resize the cluster.
#pragma once

#include "tools/control/api.hpp"

namespace understudy {

Task<ControlResponse> post_prefer(Script& script, const ControlRequest& request);
Task<ControlResponse> post_reassign(Script& script, const ControlRequest& request);
Task<ControlResponse> post_broker(Script& script, const ControlRequest& request);
Task<ControlResponse> delete_broker(Script& script, const ControlRequest& request);
Task<ControlResponse> post_drain(Script& script, const ControlRequest& request);

[[nodiscard]] inline bool may_resize(const ControlRequest& request) { return request.path.starts_with("/v1/brokers"); }

}  // namespace understudy
