#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry completion_command();

}  // namespace understudy
