// Runs a scenario or a seed for POST /v1/simulations, and keeps the cluster's state after each step.
//
// A caller chooses what runs, so it runs in a process of its own that can open no file or socket, and whose time and
// memory are limited. That process is this program again, with the call's body as its standard input.
#pragma once

#include <span>
#include <string>

#include "tools/control/api.hpp"

namespace understudy {

inline constexpr const char* stepping_argument = "--step-through";
inline constexpr Duration stepping_cpu_time_max = 20s;
inline constexpr std::size_t stepping_memory_bytes_max = std::size_t{1} << 30;

// Throws std::invalid_argument unless it is a body for that call.
void check_simulation_body(const std::string& body);
// The whole of such a process. It writes the answer's body, and exits with 0, or with 2 for a mistake in the scenario.
[[noreturn]] void step_through();

// For `main`. Returns unless this is such a process. A program that never calls it, such as a test with a cluster
// inside, cannot stand in for one, and so refuses the call.
void step_through_if_asked(std::span<const std::string> arguments);

Task<ControlResponse> post_simulation(Script& script, const ControlRequest& request);

}  // namespace understudy
