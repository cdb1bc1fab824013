// Asking single brokers and replicas what they hold, for `status --as`, `explain` and `log`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actors/cluster/status.hpp"
#include "protocol/messages/inspection.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

// Throws ClusterError if the broker does not exist or does not answer.
Task<KnownMetadata> known_metadata(Script& script, const ClusterStatus& status, NodeId broker);

// The controller's state, or while there is no controller, the newest that a broker has. Throws ClusterError.
Task<PartitionState> find_partition(Script& script, const ClusterStatus& status, PartitionName name);

// The first offset from which `log` holds records that `reference` does not and never will.
[[nodiscard]] std::optional<Offset> find_divergence(const InspectedLog& log, const InspectedLog& reference);

struct ShownRecord {
  static constexpr std::size_t bytes_max = 256;  // Of the key, and of the value.

  LeaderEpoch epoch{};
  Timestamp timestamp = no_timestamp;
  std::optional<std::string> key;
  std::optional<std::string> value;
  bool cut_short = false;
  std::optional<bool> commits;  // Set for a transaction's marker.
};

struct ComparedReplica {
  NodeId broker = no_node;
  std::optional<InspectedLog> log;  // If it answered. Without batches.
  std::optional<Offset> diverges_at;
  std::map<Offset, ShownRecord> records;
};

struct LogComparison {
  PartitionState state;
  NodeId reference = no_node;  // The leader, or if it does not answer, the replica with the newest log.
  Offset from = 0;
  Offset to = 0;
  std::vector<ComparedReplica> replicas;
};

// Reads `count` offsets of each replica. Without `from`, they are those around the first divergence, or else the last.
Task<LogComparison> compare_logs(Script& script, PartitionName name, std::optional<Offset> from, std::int64_t count);

}  // namespace understudy
