#include "tools/commands/client_commands.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/completion.hpp"
#include "tools/commands/exec.hpp"
#include "tools/commands/request.hpp"
#include "tools/commands/simulate.hpp"
#include "tools/node/commands.hpp"
#include "tools/scenario/commands.hpp"

namespace understudy {

std::vector<CommandEntry> command_list() {
  return {
      // In the order of the help.
      up_command(),       down_command(),     status_command(), log_command(),        events_command(),
      requests_command(), explain_command(),  wait_command(),   fault_command(),      faults_command(),
      heal_command(),     reset_command(),    topics_command(), groups_command(),     configs_command(),
      elect_command(),    reassign_command(), prefer_command(), broker_command(),     produce_command(),
      consume_command(),  request_command(),  exec_command(),   scenario_command(),   save_command(),
      simulate_command(), node_command(),     init_command(),   completion_command(),
  };
}

}  // namespace understudy
