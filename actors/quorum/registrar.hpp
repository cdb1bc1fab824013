#pragma once

#include "actors/controller/membership.hpp"

namespace understudy {

// The actor at Role::registrar in KRaft mode. It keeps the broker registered with the quorum of `voters`, follows the
// log, and derives the broker's commands from it. The broker's requests to the controller pass through it, so that an
// answer comes after the commands that show its effects.
[[nodiscard]] MachineFactory quorum_registrar(SharedSettings settings, Registration registration,
                                              std::vector<NodeId> starting_together, std::vector<NodeId> voters);

}  // namespace understudy
