// Checks and runs scenarios, in the simulator or live. docs/scenarios.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"
#include "tools/scenario/lines.hpp"

namespace understudy {
class Output;
namespace simulation {
class Watcher;
}
}  // namespace understudy

namespace understudy::scenario {

struct Program;

struct RunOptions {
  std::uint64_t seed = 1;
  bool live = false;
  Duration time_limit = 24h;  // On the run's own clock.
  std::size_t events_shown = 40;
  LogLevel log_level = LogLevel::off;
  Output* transcript = nullptr;  // Is shown each line, and what it printed.
  simulation::Watcher* watcher = nullptr;
};

struct Outcome {
  std::string failure;  // Empty if it passed.
  int line = 0;         // The one that failed, or that was running.
  std::string line_text;
  std::string output;               // The end of what the command in question printed.
  std::vector<std::string> events;  // The lines and events before the failure, oldest first.
  bool interrupted = false;         // By a signal.
  Duration elapsed{};
  std::uint64_t trace_hash = 0;  // Of a simulated run.

  [[nodiscard]] bool ok() const { return failure.empty(); }
};

// Several threads may run one scenario at once, in the simulator.
class Scenario {
 public:
  // Checks every line, and runs none. The files that lines name are in `directory`. Throws LineError. `mode` is for
  // a text that names none.
  explicit Scenario(std::string_view text, const std::string& directory = {}, std::optional<Mode> mode = {});

  [[nodiscard]] Mode mode() const;

  // What `up` says about its settings.
  [[nodiscard]] const std::string& notes() const;
  [[nodiscard]] Outcome run(const RunOptions& options = {}) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace understudy::scenario
