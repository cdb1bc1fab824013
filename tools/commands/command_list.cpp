#include "tools/commands/cluster_commands.hpp"

namespace understudy {

std::vector<CommandEntry> command_list() {
  return {
      // In the order of the help.
      up_command(), down_command(), status_command(), wait_command(), fault_command(), heal_command(),
  };
}

}  // namespace understudy
