#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry exec_command();

}  // namespace understudy
