// Limits on the copying that reassignments cause, kept in the same settings as kafka-reassign-partitions keeps them.
// The functions throw ClientError.
#pragma once

#include "tools/client/admin.hpp"

namespace understudy::client {

inline constexpr const char* leader_throttled_replicas = "leader.replication.throttled.replicas";

// Covers the reassignments that are `running`, and those about to take partitions from `placement` to `targets`.
Task<> throttle_reassignments(Client& client, const Placement& placement, const Reassignments& running,
                              const ReplicaLists& targets, std::int64_t bytes_per_second, Instant deadline);
Task<> throttle_directory_moves(Client& client, std::set<NodeId> brokers, std::int64_t bytes_per_second,
                                Instant deadline);
Task<> clear_throttles(Client& client, std::set<NodeId> brokers, std::set<std::string> topics, Instant deadline);

}  // namespace understudy::client
