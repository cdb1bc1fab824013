#pragma once

#include "actors/cluster/status.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

// Asks the coordinators that `status` names for their groups, or for one. It is apart from the rest of the status
// because a coordinator answers only once its writes are committed, and no other question should wait for that.
Task<> add_groups(Script& script, ClusterStatus& status, std::optional<std::string> only = {});

// Adds these groups. If their coordinators say that one is missing, it adds every group, so that a name can be
// suggested.
Task<> add_named_groups(Script& script, ClusterStatus& status, std::vector<std::string> ids);

}  // namespace understudy
