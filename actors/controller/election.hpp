// The one home of the rules for leaders, ISRs and their epochs.
#pragma once

#include <optional>
#include <vector>

#include "actors/controller/image.hpp"

namespace understudy {

// Where Kafka's two modes differ.
struct ElectionPolicy {
  // The controller raises the leader epoch even when it only takes a follower out of the ISR.
  bool shrink_raises_leader_epoch = true;
};

inline constexpr ElectionPolicy zookeeper_elections{.shrink_raises_leader_epoch = true};

// What is new about a partition's replicas, beyond which of them are online.
struct ReplicaNews {
  std::vector<NodeId> restarted;  // They have registered again, and may have lost what they had not synced.
  std::vector<NodeId> lost_log;   // They have lost synced records too.
};

// The change that the partition needs now, if any: its first leader, an ISR without those that failed, or Kafka's
// offline election. A restarted replica never goes on leading in the same epoch.
[[nodiscard]] std::optional<PartitionRecord> settle_partition(const PartitionImage& partition, const ReplicaNews& news,
                                                              bool allow_unclean, const ElectionPolicy& policy);

}  // namespace understudy
