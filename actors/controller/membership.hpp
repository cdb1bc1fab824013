// How a broker joins its cluster: the one seam between a broker and the place where metadata lives.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/metadata_records.hpp"
#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

struct Registration {
  Endpoint endpoint;
  std::optional<std::string> rack;
  std::string cluster_id;  // From the broker's directory. Empty if that is new.
  // The controller takes the broker out of every ISR if this differs from the last that it recorded.
  Uuid directory_id;
  std::vector<PartitionId> damaged;  // Logs that lost synced records. The broker leaves their ISRs.
  std::vector<PartitionId> offline;  // Replicas in a log directory that has failed. ReplicasFailed adds to them.
  bool lost_unsynced = false;
  Endpoint link;
  std::vector<NamedEndpoint> listeners;

  // Takes in a DamageHandled or a ReplicasFailed, and says whether the message is one.
  bool follow(const Message& message);
  // Of the broker that `context` is on, with no epoch yet.
  [[nodiscard]] BrokerRegistration of(const Context& context) const;
};

// In ZooKeeper mode. Spawns this node's registrar, which keeps the broker registered, and its controller candidate. The
// registrar sends Registered to Role::broker at each registration, or RegistrationRefused.
void join_cluster(Context& broker, const SharedSettings& settings, Registration registration,
                  std::vector<NodeId> starting_together);

struct Registered {
  BrokerEpoch epoch = no_broker_epoch;
  std::string cluster_id;
};

// From a KRaft registrar. The broker sends its requests again.
struct ControllerFound {
  NodeId controller = no_node;
  ControllerEpoch epoch{};
};

// The directory belongs to another cluster, or the metadata that it belongs with is gone.
struct RegistrationRefused {
  std::string reason;
};

// From the broker to Role::registrar: the controller has acted on `damaged`, so later registrations leave it out.
struct DamageHandled {};

// From a broker that is stopping to Role::registrar, which answers ClusterLeft unless it cannot reach the metadata.
// The node gives up its registration and the controller's seat for good.
struct LeaveCluster {};
struct ClusterLeft {};

}  // namespace understudy
