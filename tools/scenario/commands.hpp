#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry scenario_command();
[[nodiscard]] CommandEntry save_command();

}  // namespace understudy
