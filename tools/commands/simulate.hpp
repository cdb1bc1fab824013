#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry simulate_command();

}  // namespace understudy
