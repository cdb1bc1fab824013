// From a seed that fails to a short scenario that does.
#pragma once

#include <functional>

#include "tools/scenario/lines.hpp"
#include "tools/simulation/simulation.hpp"

namespace understudy::simulation {

using Runner = std::function<SeedResult(const SeedOptions&)>;

// Leaves out as many moves as it can while the same invariant breaks. `run` runs the failure's seed.
[[nodiscard]] SeedResult shrink(SeedResult failure, const Runner& run);

// A file for `understudy scenario` that replays the run exactly.
[[nodiscard]] std::string scenario_text(const SeedResult& failure);

struct SavedRun {
  std::uint64_t seed = 1;
  SeedOptions options;
  std::vector<int> line_numbers;  // Of `simulate`, and then of each move.
};

// Reads such a file back. Gives nothing for a scenario that does not begin with `simulate`. Throws scenario::LineError.
[[nodiscard]] std::optional<SavedRun> read_saved_run(std::string_view text);

}  // namespace understudy::simulation
