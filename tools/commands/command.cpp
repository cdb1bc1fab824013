#include "tools/commands/command.hpp"

#include <cstdlib>
#include <system_error>

#include "runtime/runtime.hpp"
#include "tools/control/http.hpp"

namespace understudy {
namespace {

Task<> run_and_quit(Script& script, ScriptCommand& command, Output& output, Runtime& runtime, ExitStatus& status) {
  const char* from_environment = std::getenv("UNDERSTUDY_CONTROL");
  HttpControlClient control(command.control_url.empty() && from_environment != nullptr ? from_environment
                                                                                       : command.control_url);
  CommandContext context{script, output, control};
  status = co_await command.run(context);
  runtime.quit();
}

}  // namespace

ExitStatus ScriptCommand::run_alone(Output& output) {
  auto status = ExitStatus::failed;
  const auto runtime = make_live_runtime({.log_level = LogLevel::warning});
  runtime->start_node(operator_node, Role::script, script_factory([&](Script& script) {
                        return run_and_quit(script, *this, output, *runtime, status);
                      }));
  runtime->run();
  return status;
}

ExitStatus run_command_line(const std::vector<std::string>& words, Output& output) {
  try {
    const auto command = parse_command(words, output);
    return command ? command->run_alone(output) : ExitStatus::done;
  } catch (const std::invalid_argument& error) {
    output.error_line("understudy: {}", error.what());
    return ExitStatus::wrong_usage;
  } catch (const std::logic_error& error) {
    output.error_line("understudy: internal error: {}", error.what());
  } catch (const std::exception& error) {
    // A reader such as `head` that has seen enough needs no complaint.
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system == nullptr || system->code() != std::errc::broken_pipe)
      output.error_line("understudy: {}", error.what());
  }
  return ExitStatus::failed;
}

}  // namespace understudy
