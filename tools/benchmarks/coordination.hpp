// What the benchmarks ask of group and transaction coordinators. Each gives the number of operations completed.
#pragma once

#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

// Clients that each keep one request in flight.
struct Crowd {
  std::size_t clients = 0;
  std::chrono::milliseconds duration{};
  Clock::time_point& start;  // Set once they are all connected.
};

// Each client commits one partition's offset for a group of its own, and reads the last one back.
[[nodiscard]] std::int64_t commit_offsets(const Target& target, const Crowd& crowd);

// Each transaction commits one record, in the newest transaction version that the cluster has.
[[nodiscard]] std::int64_t run_transactions(const Target& target, const Crowd& crowd);

// The clients are one classic group. In each rebalance all join with a new subscription and get their assignments.
[[nodiscard]] std::int64_t rebalance(const Target& target, const Crowd& crowd);

}  // namespace understudy::bench
