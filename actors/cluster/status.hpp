// One picture of the cluster, put together from what the cluster actor, the controller and each broker say.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/cluster/fault.hpp"
#include "protocol/messages/groups.hpp"
#include "protocol/messages/operation.hpp"

namespace understudy {

enum class NodeState : std::uint8_t { starting, up, down, failed, unknown };

struct NodeStatus {
  NodeId id = no_node;
  NodeState state = NodeState::starting;
  bool isolated = false;
  bool paused = false;
  std::string failure;  // Why it failed.

  [[nodiscard]] bool runs() const { return state == NodeState::starting || state == NodeState::up; }
};

struct BrokerStatus : NodeStatus {
  Endpoint address;
  std::optional<std::string> rack;
  bool registered = false;         // The controller knows its present registration.
  std::optional<BrokerView> view;  // What it believes, if it answered. Its replicas are in order of partition id.

  [[nodiscard]] const ReplicaView* replica(const PartitionId& partition) const;
};

struct PartitionStatus {
  PartitionName name;
  PartitionState state;                 // The controller's.
  std::optional<ReplicaView> leader;    // The leader's own, if it answered and leads in the controller's epoch.
  std::vector<NodeId> deposed_leaders;  // They have not heard that they no longer lead.
};

struct GroupStatus : GroupView {
  NodeId coordinator = no_node;
  std::optional<std::int64_t> lag;  // Records that it has not committed. Nothing if a partition's end is unknown.
};

struct GroupsStatus {
  std::vector<GroupStatus> known;  // By id.
  bool complete = false;           // Every coordinator that was asked has answered.
};

struct VoterStatus {
  NodeId id = no_node;
  std::optional<VoterView> view;  // If it answered.
};

struct ClusterStatus {
  std::vector<NodeStatus> metadata_nodes;  // The ZooKeeper emulator, or the voters that are not brokers. By id.
  std::vector<VoterStatus> voters;         // In KRaft mode.
  std::vector<BrokerStatus> brokers;       // By id.
  std::vector<AppliedFault> faults;        // Those in force.

  NodeId controller = no_node;  // If there is none, all below is unknown and left empty.
  ControllerEpoch controller_epoch{};
  std::vector<NodeId> live_brokers;
  std::vector<TopicInfo> topics;            // By name.
  std::vector<PartitionStatus> partitions;  // By name.
  std::int32_t topics_being_deleted = 0;
  MailboxView control_mailbox;
  MailboxView data_mailbox;
  std::optional<GroupsStatus> groups;  // Only from add_groups.

  [[nodiscard]] const NodeStatus* node(NodeId id) const;
  [[nodiscard]] const BrokerStatus* broker(NodeId id) const;
  [[nodiscard]] const TopicInfo* topic(const std::string& name) const;
  [[nodiscard]] std::span<const PartitionStatus> partitions_of(const std::string& topic) const;
  [[nodiscard]] const PartitionStatus* partition(const PartitionName& name) const;
};

// Completes a status whose brokers have their views. Of the nodes that claim to be the controller it believes the
// one with the highest epoch, unless some broker has heard of a higher one.
void add_controller_views(ClusterStatus& status, std::map<NodeId, ControllerView> views);

// Adds, as unknown, the brokers that the controller names and the status lacks.
void add_unreached_brokers(ClusterStatus& status);

// Whether the broker's replica acts as the leader, although `state` has put another, or none, in its place.
[[nodiscard]] bool is_deposed(const ReplicaView& replica, NodeId broker, const PartitionState& state);

[[nodiscard]] std::string_view state_name(NodeState state);
[[nodiscard]] std::string_view role_name(VoterRole role);

}  // namespace understudy
