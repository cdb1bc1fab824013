// A command of the `understudy` program. To add one, derive from ScriptCommand and list it in command_list.cpp.
//
// A command reports a failure by throwing: std::invalid_argument for wrong usage (exit status 2), and
// std::runtime_error for anything else (exit status 1). The message is shown to the user as it is.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/script/script.hpp"
#include "tools/commands/options.hpp"
#include "tools/control/api.hpp"

namespace understudy {

inline constexpr const char* default_data_directory = "understudy-data";

inline constexpr Duration progress_interval = 1s;

enum class ExitStatus : std::uint8_t { done = 0, failed = 1, wrong_usage = 2 };

// A terminal's two streams, or a test's or a scenario's stand-in for them.
class Output {
 public:
  virtual ~Output() = default;

  virtual void write(std::string_view text) = 0;
  virtual void write_error(std::string_view text) = 0;
  // How far long work has come, for a person who watches. The next text of any kind replaces it.
  [[nodiscard]] virtual bool shows_progress() const { return false; }
  virtual void progress(std::string_view /*text*/) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::vformat(format, fmt::make_format_args(args...)) + '\n');
  }
  template <class... Args>
  void error_line(fmt::format_string<Args...> format, Args&&... args) {
    write_error(fmt::vformat(format, fmt::make_format_args(args...)) + '\n');
  }
};

class Command {
 public:
  virtual ~Command() = default;

  // Binds the command's own options to its fields. Every command also takes --json.
  virtual void describe(Options& options) = 0;
  // Runs as the whole of a process, with a runtime of its own.
  virtual ExitStatus run_alone(Output& output) = 0;

  bool json = false;
};

struct CommandContext {
  Script& script;
  Output& output;
  ControlClient& control;  // Over HTTP from a terminal, or straight to a cluster on the same runtime.
  bool has_input = true;   // Standard input is the command's to read.
};

// A command that never blocks, so that it can run on any runtime beside other actors.
class ScriptCommand : public Command {
 public:
  virtual Task<ExitStatus> run(CommandContext& context) = 0;
  // Runs `run` on a live runtime, against the cluster at `control_url`.
  ExitStatus run_alone(Output& output) override;

  std::string control_url;  // From --control, which the parser adds. If empty, UNDERSTUDY_CONTROL or the default.
  std::string token;        // From --token. If empty, UNDERSTUDY_TOKEN.

 protected:
  // In the default data directory, if it is there and the cluster is found by default. Otherwise empty.
  [[nodiscard]] std::string default_file(const char* name) const;
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;  // Ends the command's help.
  std::unique_ptr<Command> (*make)();
};

template <class T>
std::unique_ptr<Command> make_command() {
  return std::make_unique<T>();
}

[[nodiscard]] std::vector<CommandEntry> command_list();

// `words` leaves out the program's name. Gives null after writing the help or the version that they ask for. Throws
// std::invalid_argument.
[[nodiscard]] std::unique_ptr<Command> parse_command(const std::vector<std::string>& words, Output& output);

// Its own, and those that every command of its kind takes.
[[nodiscard]] Options options_of(Command& command);

// Fills in the variables that `options` is bound to. Throws std::invalid_argument.
void parse_options(const Options& options, const std::vector<std::string>& words);

// Parses a command, runs it alone and reports any failure.
[[nodiscard]] ExitStatus run_command_line(const std::vector<std::string>& words, Output& output);

// The brokers in `bootstrap_servers` (HOST:PORT,...), or if that is empty, those that the control API names.
Task<std::vector<Endpoint>> find_brokers(CommandContext& context, std::string bootstrap_servers);

}  // namespace understudy
