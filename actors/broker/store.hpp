// The actor at Role::store. It turns its replicas' changes into jobs on the node's LogStore, so that all that arrive
// during one commit share the next. A failed write ends the broker: a sync is never retried.
#pragma once

#include "actors/replica/store_messages.hpp"
#include "runtime/context.hpp"

namespace understudy {

// It sends the broker a RecoveredStore when it has opened.
[[nodiscard]] MachineFactory store_actor(SharedSettings settings, const LogStoreLimits& limits);

// From the broker.

struct StoreClusterId {
  std::string cluster_id;
};

struct ReconfigureStore {
  SharedSettings settings;
};

struct ForgetDamage {};

// Answered with LogsRemoved.
struct RemoveLogs {
  std::vector<PartitionId> partitions;
};

struct LogsRemoved {};

// From clients' connections. Answered with LogsMeasured.
struct MeasureLogs {
  std::vector<PartitionId> partitions;
};

struct LogsMeasured {
  std::string directory;
  DiskSpace space;
  std::vector<std::uint64_t> sizes;  // In the order of the request.
};

}  // namespace understudy
