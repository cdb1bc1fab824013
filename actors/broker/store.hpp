// The actor at Role::store, one for each log directory. It turns its replicas' changes into jobs on a LogStore, so that
// all that arrive during one commit share the next.
//
// The first failed write or read ends its service, since a sync is never retried. It tells the broker DirectoryFailed,
// and from then on answers the broker's and the clients' requests with NoSuchActor.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "actors/replica/store_messages.hpp"
#include "runtime/context.hpp"

namespace understudy {

struct StoreOptions {
  SharedSettings settings;
  LogStoreLimits limits;
  std::string folder;
  // Once set, by the store or by a job of the broker's, no later job of the store does anything.
  std::shared_ptr<std::atomic<bool>> halted;
};

// It sends the broker a RecoveredStore when it has opened.
[[nodiscard]] MachineFactory store_actor(StoreOptions options);

// From the broker.

struct StoreClusterId {
  std::string cluster_id;
};

struct ReconfigureStore {
  SharedSettings settings;
};

struct ForgetDamage {
  std::optional<PartitionId> only;
};

// With a tag, it is answered with LogsRemoved once every earlier change is stored too. It may name no log.
struct RemoveLogs {
  std::vector<PartitionId> partitions;
};

struct LogsRemoved {};

// A LogChange with CutDamage is answered with the RecoveredLog.

// From clients' connections. Answered with LogsMeasured.
struct MeasureLogs {
  std::vector<PartitionId> partitions;
};

struct LogsMeasured {
  std::string directory;
  DiskSpace space;
  std::vector<std::optional<std::uint64_t>> sizes;  // In the order of the request. Nothing for a log that is not here.
};

}  // namespace understudy
