#pragma once

#include <vector>

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// The actor at Role::controller on every broker in ZooKeeper mode. It races for /controller through the registrar's
// session, and runs the controller while it holds it. Its first bid waits for `starting_together` to register, for at
// most a session timeout.
[[nodiscard]] MachineFactory controller_candidate(SharedSettings settings, std::vector<NodeId> starting_together);

}  // namespace understudy
