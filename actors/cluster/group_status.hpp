#pragma once

#include "actors/cluster/status.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

struct GroupPosition {
  const PartitionStatus* partition = nullptr;
  std::optional<Offset> committed;  // Without one, the whole partition counts as lag.
  std::optional<std::int64_t> lag;  // Nothing if the partition's end is unknown.
};

// In each partition that the group subscribes to or has an offset for, by name.
[[nodiscard]] std::vector<GroupPosition> group_positions(const GroupView& group, const ClusterStatus& status);

// Asks the coordinators that `status` names for their groups, or for one. It is apart from the rest of the status
// because a coordinator answers only once its writes are committed, and no other question should wait for that.
Task<> add_groups(Script& script, ClusterStatus& status, std::optional<std::string> only = {});

// Adds these groups. If their coordinators say that one is missing, it adds every group, so that a name can be
// suggested.
Task<> add_named_groups(Script& script, ClusterStatus& status, std::vector<std::string> ids);

}  // namespace understudy
