// From producing a record to consuming it, at a steady rate.
#pragma once

#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

struct Latencies {
  std::int64_t records = 0;  // Written in all.
  Clock::duration p99{};
};

// Each partition has a producer, and a consumer that waits for its records. A record is timed from when it was due, so
// a server that holds up the next request pays for that too.
[[nodiscard]] Latencies measure_latencies(const Target& target, std::int64_t rate, Clock::duration duration);

}  // namespace understudy::bench
