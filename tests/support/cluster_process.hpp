// The built program, for tests that link understudy_tools.
#pragma once

#include "tests/support/process.hpp"

namespace understudy {

inline ProcessResult run_understudy(const Words& words, std::string input = {}, const ProcessOptions& options = {}) {
  return run_process(Words{UNDERSTUDY_PROGRAM} + words, std::move(input), options);
}

// The string under `key` in the line that `up --json` prints.
inline std::string ready_field(const std::string& line, const std::string& key) {
  const auto opening = '"' + key + R"(":")";
  const auto start = line.find(opening);
  if (start == std::string::npos) throw std::runtime_error("no " + key + " in: " + line);
  const auto rest = line.substr(start + opening.size());
  return rest.substr(0, rest.find('"'));
}

// `understudy up`, ready when the constructor returns. It takes free ports unless `arguments` has --port.
class ClusterProcess {
 public:
  explicit ClusterProcess(const Words& arguments = {"--ephemeral"}, const ProcessOptions& options = {})
      : process(Words{UNDERSTUDY_PROGRAM, "up", "--json", "--exit-on-stdin-close"} + arguments +
                    (std::ranges::count(arguments, "--port") > 0 ? Words{} : Words{"--port", "0"}),
                options) {
    ready = process.read_line();
    bootstrap = ready_field(ready, "bootstrap");
    control = ready_field(ready, "control");
  }
  ClusterProcess(const ClusterProcess&) = delete;
  ClusterProcess& operator=(const ClusterProcess&) = delete;
  // A clean stop, so that an ephemeral cluster removes its directory.
  ~ClusterProcess() {
    try {
      stop();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a stuck process is killed next.
    }
  }

  // Runs a command against this cluster.
  ProcessResult run(const Words& words, std::string input = {}) const {  // NOLINT(modernize-use-nodiscard)
    return run_understudy(words, std::move(input), {.environment = {"UNDERSTUDY_CONTROL=" + control}});
  }

  ProcessResult stop(int signal = SIGTERM) {
    process.signal(signal);
    return process.wait();
  }

  Process process;
  std::string ready;
  std::string bootstrap;
  std::string control;
};

}  // namespace understudy
