// A scenario that has been checked, and how its lines become commands.
#pragma once

#include <optional>

#include "tools/commands/up_arguments.hpp"
#include "tools/scenario/lines.hpp"
#include "tools/scenario/step.hpp"
#include "tools/simulation/shrink.hpp"

namespace understudy::scenario {

struct Instruction : Line {
  bool wants_json = false;  // Its fields are read.
  bool is_expectation = false;
  std::size_t judges = 0;  // How many of the lines straight after it look at what it gave.
};

// A temporary cluster on free loopback ports.
struct OwnCluster {
  UpArguments arguments;
  ClusterSpec spec;  // Without its ports.
  std::string notes;
};

// From the options of `up`, which win over `mode`. Throws std::invalid_argument.
[[nodiscard]] OwnCluster plan_own_cluster(std::vector<std::string> words, const std::string& directory,
                                          std::optional<Mode> mode = {});

struct Program {
  std::string directory;
  Line up;  // Its number is 0 if the text has none.
  OwnCluster cluster;
  std::vector<Instruction> instructions;
  std::optional<simulation::SavedRun> saved_run;  // In place of the rest, if the text begins with `simulate`.
};

// Throws LineError.
[[nodiscard]] Program check_program(std::string_view text, const std::string& directory, std::optional<Mode> mode);

// One of these is set, unless the line is a `join`.
struct Action {
  std::unique_ptr<Step> step;
  std::unique_ptr<ScriptCommand> command;
};

// Throws std::invalid_argument.
[[nodiscard]] Action parse_action(std::vector<std::string> words, const std::string& directory);

// Keeps what a command prints, up to a bound.
class CapturedOutput final : public Output {
 public:
  void write(std::string_view text) override { keep(result.out, text); }
  void write_error(std::string_view text) override { keep(result.error, text); }

  Result result;

 private:
  static constexpr std::size_t bytes_max = std::size_t{64} << 20;
  static void keep(std::string& kept, std::string_view text) { kept += text.substr(0, bytes_max - kept.size()); }
};

}  // namespace understudy::scenario
