// The commands of a distributed cluster.
#pragma once

#include "tools/commands/command.hpp"

namespace understudy {

[[nodiscard]] CommandEntry node_command();
[[nodiscard]] CommandEntry init_command();

}  // namespace understudy
