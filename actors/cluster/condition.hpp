// What `wait` can wait for.
#pragma once

#include <optional>
#include <string>

#include "actors/cluster/status.hpp"

namespace understudy {

struct Condition {
  enum class Kind : std::uint8_t {
    healthy,     // Every node is up and connected, the brokers agree, and every partition has a leader and a full ISR.
    leader,      // A running broker leads the partition, in its own view and the controller's.
    offline,     // The partition has no leader.
    isr,         // Its ISR has `size` members, or else all its replicas.
    controller,  // A running broker is the controller.
    group,       // The group is stable, with `size` members if that is given. For a size of 0 it is empty.
    lag,         // It has committed all but `lag_max` records.
    reassigned,  // No partition is being reassigned.
    fired,       // The fault has fired `count` times.
  };

  Kind kind = Kind::healthy;
  PartitionName partition;
  NodeId other_than = no_node;  // A leader or controller that does not count.
  std::optional<std::int32_t> size;
  std::optional<std::string> group_id;
  std::optional<std::int32_t> after_generation;
  std::int64_t lag_max = 0;
  FaultId fault{};
  std::int64_t count = 1;
};

// Why the condition does not hold, for the user. Empty if it does.
[[nodiscard]] std::string obstacle_to(const Condition& condition, const ClusterStatus& status);

[[nodiscard]] std::string obstacle_to_firing(const AppliedFault& fault, std::int64_t count);

// The part of `healthy` that is not about partitions.
[[nodiscard]] std::string obstacle_to_agreement(const ClusterStatus& status);

}  // namespace understudy
