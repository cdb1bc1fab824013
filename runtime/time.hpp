#pragma once

#include <chrono>

namespace understudy {

using Duration = std::chrono::nanoseconds;
using Milliseconds = std::chrono::milliseconds;

// Time since the runtime started. Each loop has its own clock, so send a Duration to another actor, never an Instant.
struct RuntimeClock {
  using duration = Duration;
};
using Instant = std::chrono::time_point<RuntimeClock, Duration>;

using namespace std::chrono_literals;

}  // namespace understudy
