// The cluster actor starts, stops and breaks nodes, on either runtime. Any script of the operator's node drives it
// through the functions here.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "actors/broker/node.hpp"
#include "actors/cluster/condition.hpp"
#include "actors/cluster/fault.hpp"
#include "actors/cluster/status.hpp"
#include "runtime/log/limits.hpp"
#include "runtime/script/script.hpp"
#include "runtime/security/login.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

class Runtime;

struct BrokerSpec {
  NodeId id = no_node;
  std::optional<std::string> rack;
  std::int32_t port = 0;  // From Runtime::reserve_port.
  Endpoint advertised;
  SharedSettings settings;
  Endpoint link;                                // In a distributed cluster.
  std::vector<ListenerPort> further_listeners;  // `port` and `advertised` are those of the first.
};

struct PartitionLayout {
  std::vector<NodeId> replicas;
  NodeId leader = no_node;  // One of the replicas.
};

struct TopicRequest {
  std::string name;
  std::optional<std::int32_t> partitions;
  std::optional<std::int32_t> replicas;
  std::vector<PartitionLayout> layout;  // If it is empty, the controller places the replicas.
  Properties overrides;
};

struct ClusterSpec {
  std::vector<BrokerSpec> brokers;
  SharedSettings settings;  // For the nodes that are not brokers.
  LogStoreLimits store_limits;
  std::vector<TopicRequest> topics;                    // For whoever starts or resets the cluster to make.
  std::vector<std::string> listen_hosts{"127.0.0.1"};  // For each listener, where an added broker's port is reserved.
  std::int32_t zookeeper_port = 0;  // From Runtime::reserve_port. With 0, clients cannot reach ZooKeeper.
  std::vector<NodeId> voters;       // In KRaft mode: controller nodes, or else brokers. Sorted.

  // In a distributed cluster, the one node of this process. The other brokers come and go with their links.
  std::optional<NodeId> home;
  bool takes_faults = true;

  Login login;  // For operations that the process carries out through the first listener.
};

inline constexpr Address cluster_address{.node = operator_node, .role = Role::cluster};
inline constexpr Address first_script_address{.node = operator_node, .role = Role::script};

// Brokers 1 to `broker_count`, on free loopback ports. In KRaft mode it has three voters of their own.
[[nodiscard]] ClusterSpec plain_cluster(Runtime& runtime, std::int32_t broker_count, const SharedSettings& settings);

// The voters for a new cluster of `brokers`, which are sorted: the first of those if they are `combined`, or else nodes
// with the ids from 101, or from the first further hundred that no broker uses. Throws std::invalid_argument.
[[nodiscard]] std::vector<NodeId> choose_voters(const std::vector<NodeId>& brokers, bool combined,
                                                std::optional<std::int32_t> count = {});

// Starts the operator's node, with the cluster actor, which starts every other node, and with `first_script`.
void start_cluster(Runtime& runtime, ClusterSpec spec, ScriptBody first_script);

Task<ClusterSpec> cluster_spec(Script& script);

// Returns once no node is still starting. Throws ClusterError as soon as one has failed, or after `timeout`.
Task<> await_serving(Script& script, Duration timeout = forever);

// Has every node store what it holds, then ends them all at one instant. The runtime goes on running.
Task<> stop_cluster(Script& script);

// Asks the controller and the brokers. What cannot be reached is left unknown.
Task<ClusterStatus> cluster_status(Script& script);

// The nodes of other processes that can be reached, each with its incarnation.
Task<std::vector<Address>> linked_peers(Script& script);

// Starts one more broker, and gives it as it was started. It serves a little later; `await_serving` waits for that.
// What is left out is filled in: the id after the highest, the other brokers' advertised host, the cluster's settings,
// and the port after the highest, or else a free one. Throws ClusterError if the id or the port is taken.
Task<BrokerSpec> add_broker(Script& script, BrokerSpec broker = {});

// Ends a broker for good, with a controlled shutdown if it runs, then empties its directory and frees its port. Its
// replicas are not moved. Throws ClusterError if there is no such broker, or no other.
Task<> remove_broker(Script& script, NodeId id);

// Returns once the fault is in force. Throws, having changed nothing, std::invalid_argument if its options do not fit
// and ClusterError if it names something that does not exist.
Task<AppliedFault> inject_fault(Script& script, Fault fault);

// Undoes one fault, or all, and gives those undone. `discard` loses what they hold. A node restarts once no fault keeps
// it down, and serves a little later. Throws ClusterError if no fault in force has the id.
Task<std::vector<AppliedFault>> heal(Script& script, std::optional<FaultId> id = std::nullopt, bool discard = false);

// Every fault so far, healed or not, by id. Of those that have ended, only the newest 10,000 are kept.
Task<std::vector<AppliedFault>> fault_history(Script& script);

struct WaitOutcome {
  std::string obstacle;  // Why the condition does not hold. Empty if it does.
  ClusterStatus status;  // The last seen.

  [[nodiscard]] bool met() const { return obstacle.empty(); }
};

// Says why the wait is not over, or nothing.
using Obstacle = std::function<std::string(const ClusterStatus&)>;

// The status that the obstacle sees has the group `group_id` in it, if that is given.
Task<WaitOutcome> wait_until(Script& script, Obstacle obstacle, Duration timeout, std::stop_token abandoned = {},
                             std::optional<std::string> group_id = {});
Task<WaitOutcome> wait_for(Script& script, Condition condition, Duration timeout, std::stop_token abandoned = {});

}  // namespace understudy
