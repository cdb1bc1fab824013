#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/time.hpp"
#include "tools/simulation/probes.hpp"

namespace understudy::simulation {

class Watcher;

// What every seed that passes has covered.
inline constexpr Duration simulated_time_min = 120s;
inline constexpr std::size_t acknowledged_records_min = 1000;
inline constexpr int fired_faults_min = 5;

struct SeedOptions {
  bool steady = false;                            // The benchmark's cluster and load, in place of a drawn one.
  std::uint64_t order = 0;                        // Another gives the same plan and moves, with other delays.
  std::optional<std::vector<std::string>> moves;  // In place of those that the seed draws.
  bool show_logs = false;                         // The nodes' logs, on standard error.
  std::size_t events_shown = 40;                  // After a failure.
  Mode mode = Mode::zookeeper;
  Watcher* watcher = nullptr;
};

struct SeedResult {
  std::uint64_t seed = 0;
  bool steady = false;
  std::uint64_t order = 0;
  std::uint64_t trace_hash = 0;
  Duration simulated{};
  std::size_t acknowledged_records = 0;
  std::int64_t requests = 0;
  int fired_faults = 0;
  std::string plan;
  std::vector<std::string> moves;  // Those that were begun.
  ProbeCounts probes;
  Mode mode = Mode::zookeeper;

  std::string invariant;  // The one that broke. Empty if the seed passed.
  std::string detail;
  std::vector<std::string> events;

  // The options of `simulate` that draw it again.
  [[nodiscard]] std::string options() const;
  [[nodiscard]] bool ok() const { return invariant.empty(); }
};

// Draws a cluster, a workload and faults from the seed, and runs them on the calling thread with every check on.
[[nodiscard]] SeedResult run_seed(std::uint64_t seed, const SeedOptions& options = {});

}  // namespace understudy::simulation
