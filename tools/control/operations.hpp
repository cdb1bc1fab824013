// An operator's work on the cluster on the script's runtime. The functions throw ClusterError.
#pragma once

#include <set>
#include <stop_token>

#include "actors/cluster/cluster.hpp"

namespace understudy {

// A request that takes longer has met a fault, and is sent again to whoever has taken over.
inline constexpr Duration attempt_timeout = 5s;
inline constexpr Duration retry_pause = 10ms;

// Returns once the broker is the partition's first replica and leads it.
Task<PartitionState> prefer_leader(Script& script, PartitionName partition, NodeId broker);

// Returns once the move has begun. It replaces one that is under way.
Task<> reassign_partition(Script& script, PartitionName partition, std::vector<NodeId> replicas);

// Returns once the new broker serves, and the others have heard of it.
Task<BrokerSpec> grow_cluster(Script& script, BrokerSpec broker);
// Refuses a broker that holds replicas.
Task<> shrink_cluster(Script& script, NodeId broker);

struct Drain {
  std::set<NodeId> brokers;
  std::optional<std::int64_t> throttle;  // Bytes a second.
  bool may_shrink = false;               // A replica that no other broker can take is dropped.
  Duration timeout{};
  std::stop_token abandoned;
};

struct DrainProgress {
  std::int64_t replicas_left = 0;
  std::string obstacle;         // What one of them is waiting for.
  bool throttle_stays = false;  // Other reassignments are still using it.
};

// Starts whatever moves are still needed and waits for them, so calling it again goes on from there. Once they have
// ended, it removes their throttle.
Task<DrainProgress> drain_brokers(Script& script, Drain drain);

}  // namespace understudy
