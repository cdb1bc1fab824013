// The commands that start, inspect and break a cluster.
#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry up_command();
[[nodiscard]] CommandEntry down_command();
[[nodiscard]] CommandEntry status_command();
[[nodiscard]] CommandEntry log_command();
[[nodiscard]] CommandEntry events_command();
[[nodiscard]] CommandEntry requests_command();
[[nodiscard]] CommandEntry explain_command();
[[nodiscard]] CommandEntry wait_command();
[[nodiscard]] CommandEntry fault_command();
[[nodiscard]] CommandEntry faults_command();
[[nodiscard]] CommandEntry heal_command();
[[nodiscard]] CommandEntry reset_command();
[[nodiscard]] CommandEntry prefer_command();
[[nodiscard]] CommandEntry broker_command();

}  // namespace understudy
