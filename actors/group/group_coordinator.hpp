#pragma once

#include <memory>

#include "actors/coordinator/coordinator.hpp"

namespace understudy {

// The groups whose ids fall in one partition of __consumer_offsets.
[[nodiscard]] std::unique_ptr<CoordinatorState> make_group_coordinator(Coordinator& coordinator);

}  // namespace understudy
