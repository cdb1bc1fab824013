// The commands that only scenarios have. To add one, derive from Step and list it in `step_list`.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/commands/command.hpp"

namespace understudy {
class Audit;
class Runtime;
struct ClusterSpec;
}  // namespace understudy

namespace understudy::scenario {

// What one line gave.
struct Result {
  bool ok = true;
  std::string out;
  std::string error;
};

struct Stage {
  Script& script;
  Output& output;
  Runtime& runtime;
  const ClusterSpec& spec;
  Audit& audit;
  const Result& last;  // Of the last line that is not an `expect`.
};

class Step {
 public:
  virtual ~Step() = default;

  virtual void describe(Options& options) = 0;
  // After the options are read, before the scenario starts. Throws std::invalid_argument.
  virtual void check() const {}
  // Throws std::runtime_error to fail the line.
  virtual Task<> run(Stage& stage) = 0;
};

struct StepEntry {
  std::string_view name;  // One word, or `expect` and another.
  std::unique_ptr<Step> (*make)();
  bool reads_last = false;  // It looks only at what the last command gave, so `eventually` repeats it with that one.
};

template <class T>
std::unique_ptr<Step> make_step() {
  return std::make_unique<T>();
}

[[nodiscard]] std::vector<StepEntry> step_list();

// The value at a path such as `topics.0.base_offset` in a command's JSON output. A name is looked for at any depth. A
// string is given bare, and a list of numbers or strings with commas. Throws std::runtime_error if it is not there.
[[nodiscard]] std::string field_of(const Result& result, std::string_view path);

}  // namespace understudy::scenario
