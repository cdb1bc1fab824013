// The control API's calls that only look. Each takes a query string, and throws as `serve_control_request` expects.
#pragma once

#include <cstdint>

#include "tools/control/api.hpp"

namespace understudy {

inline constexpr std::int64_t default_history_limit = 100;
inline constexpr std::int64_t history_limit_max = 10'000;
inline constexpr std::int64_t default_log_limit = 20;
inline constexpr std::int64_t log_limit_max = 1000;

Task<ControlResponse> get_events(Script& script, const ControlRequest& request);
Task<ControlResponse> get_requests(Script& script, const ControlRequest& request);
Task<ControlResponse> get_explanation(Script& script, const ControlRequest& request);
Task<ControlResponse> get_log(Script& script, const ControlRequest& request);
Task<ControlResponse> get_view(Script& script, const ControlRequest& request);
Task<ControlResponse> get_znode(Script& script, const ControlRequest& request);

}  // namespace understudy
