#include "tools/commands/command.hpp"

#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "runtime/runtime.hpp"
#include "runtime/settings/sources.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/commands/local_security.hpp"
#include "tools/control/http.hpp"

namespace understudy {
namespace {

void fill_from_environment(std::string& value, const char* variable) {
  if (const char* set = std::getenv(variable); value.empty() && set != nullptr) value = set;
}

Task<> run_and_quit(Script& script, ScriptCommand& command, Output& output, Runtime& runtime, ExitStatus& status) {
  HttpControlClient control(command.control_url, command.token);
  CommandContext context{script, output, control};
  status = co_await command.run(context);
  runtime.quit();
}

}  // namespace

std::string ScriptCommand::default_file(const char* name) const {
  const auto path = std::filesystem::path(default_data_directory) / name;
  return control_url.empty() && ::access(path.c_str(), R_OK) == 0 ? path : "";
}

ExitStatus ScriptCommand::run_alone(Output& output) {
  fill_from_environment(control_url, "UNDERSTUDY_CONTROL");
  fill_from_environment(token, "UNDERSTUDY_TOKEN");
  if (const auto path = default_file(token_file); token.empty() && !path.empty()) token = trim(read_text_file(path, 1));
  auto status = ExitStatus::failed;
  const auto runtime = make_live_runtime({.log_level = LogLevel::warning});
  runtime->start_node(operator_node, Role::script, script_factory([&](Script& script) {
                        return run_and_quit(script, *this, output, *runtime, status);
                      }));
  runtime->run();
  return status;
}

ExitStatus ClientCommand::run_alone(Output& output) {
  fill_from_environment(control_url, "UNDERSTUDY_CONTROL");
  fill_from_environment(command_config_, "UNDERSTUDY_COMMAND_CONFIG");
  if (command_config_.empty() && bootstrap_servers_.empty()) command_config_ = default_file(client_settings_file);
  return ScriptCommand::run_alone(output);
}

Login ClientCommand::read_command_config() const {
  try {
    return command_config_.empty() ? Login() : read_login(read_properties_file(command_config_));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(printable(command_config_) + ": " + error.what());
  }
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
