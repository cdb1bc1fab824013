// Messages between the operator's node and the nodes that it runs and inspects.
#pragma once

#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"

namespace understudy {

// To Role::cluster, from a broker that has its first full commands, or from ZooKeeper or a voter once it has loaded.
struct NodeServing {
  UNDERSTUDY_FIELDS()
};

// To Role::cluster, from a node that cannot start or go on. The cluster stops it.
// From Role::store it means only that a log directory has failed, and the node goes on until it is restarted.
struct NodeFailed {
  std::string reason;  // For the user: names the cause and what to do.
  UNDERSTUDY_FIELDS(reason)
};

// To each node's first actor when the whole cluster stops: store everything, then answer Flushed.
struct FlushForStop {
  UNDERSTUDY_FIELDS()
};

struct Flushed {
  UNDERSTUDY_FIELDS()
};

// To Role::broker: a controlled shutdown. The broker hands over its partitions by the controlled.shutdown.* settings,
// stores everything, gives up its registration and the controller's seat, and answers. The sender must then stop its
// node. Every step has a time limit, so a broker that runs always answers. A voter takes it too, and resigns.
struct ShutDownBroker {
  UNDERSTUDY_FIELDS()
};

struct BrokerShutDown {
  // Why it gave up on handing over its partitions, for the user. Empty if it did not, or was set not to try.
  std::string obstacle;
  UNDERSTUDY_FIELDS(obstacle)
};

// To Role::controller: makes an in-sync replica both the preferred one and the leader. Answered with OperationOutcome.
struct PreferLeader {
  std::string topic;
  std::int32_t partition = 0;
  NodeId broker = no_node;
  UNDERSTUDY_FIELDS(topic, partition, broker)
};

// To Role::controller: a broker that is down and has no replicas is gone for good, so none is placed on it. Answered
// with OperationOutcome. Forgetting an unknown broker succeeds.
struct ForgetBroker {
  NodeId broker = no_node;
  UNDERSTUDY_FIELDS(broker)
};

struct OperationOutcome {
  ErrorCode error = ErrorCode::none;  // After NOT_CONTROLLER, ask the active controller. Asking twice is harmless.
  std::string message;                // For the user.
  UNDERSTUDY_FIELDS(error, message)
};

// To Role::controller on any node that has one.
struct DescribeController {
  UNDERSTUDY_FIELDS()
};

// Since the controller took office. A request waits from its arrival until its decision begins.
struct MailboxView {
  std::int64_t depth = 0;
  std::int64_t greatest_depth = 0;
  std::int64_t taken = 0;
  std::int64_t total_wait_us = 0;  // Of those taken.
  std::int64_t longest_wait_us = 0;
  UNDERSTUDY_FIELDS(depth, greatest_depth, taken, total_wait_us, longest_wait_us)
};

struct ControllerView {
  bool active = false;  // The rest is empty otherwise.
  ControllerEpoch epoch{};
  std::vector<BrokerInfo> live_brokers;
  std::vector<TopicInfo> topics;  // Without those being deleted.
  std::vector<PartitionState> partitions;
  std::int32_t topics_being_deleted = 0;
  MailboxView control_mailbox;  // If the two are merged, each still counts its own kind of request.
  MailboxView data_mailbox;
  std::vector<NodeId> stopping_brokers;  // Live, and in a controlled shutdown.
  UNDERSTUDY_FIELDS(active, epoch, live_brokers, topics, partitions, topics_being_deleted, control_mailbox,
                    data_mailbox, stopping_brokers)
};

// To Role::controller on a KRaft voter.
struct DescribeVoter {
  UNDERSTUDY_FIELDS()
};

enum class VoterRole : std::uint8_t { joining, follower, prospective, candidate, leader };

struct VoterView {
  VoterRole role = VoterRole::joining;
  ControllerEpoch epoch{};
  NodeId leader = no_node;
  Offset log_end = 0;
  Offset committed = 0;
  UNDERSTUDY_FIELDS(role, epoch, leader, log_end, committed)
};

// To Role::controller: deletes every topic and dynamic setting. With a prefix, deletes only the topics and the groups'
// settings whose names start with it, and no internal topic.
struct ResetMetadata {
  std::optional<std::string> prefix;
  UNDERSTUDY_FIELDS(prefix)
};

struct MetadataReset {
  bool done = false;  // Otherwise the outcome is unknown: ask the active controller.
  UNDERSTUDY_FIELDS(done)
};

// To Role::group_coordinator: deletes the groups whose ids start with the prefix, with their members and offsets.
struct ForgetGroups {
  std::string prefix;
  UNDERSTUDY_FIELDS(prefix)
};

struct GroupsForgotten {
  UNDERSTUDY_FIELDS()
};

// A coordinator may answer any request with this in place of its own reply. The request may still have taken effect.
struct CoordinatorRefusal {
  ErrorCode error = ErrorCode::not_coordinator;
  UNDERSTUDY_FIELDS(error)
};

// To Role::broker.
struct DescribeBroker {
  UNDERSTUDY_FIELDS()
};

struct ReplicaView {
  PartitionId partition;
  bool leads = false;
  LeaderEpoch leader_epoch = no_leader_epoch;
  Offset log_start = 0;
  Offset log_end = 0;
  Offset high_watermark = 0;
  // As leader: the high watermark has reached this epoch's start, so no committed record is hidden.
  bool caught_up = false;
  std::vector<NodeId> isr;  // As leader.
  UNDERSTUDY_FIELDS(partition, leads, leader_epoch, log_start, log_end, high_watermark, caught_up, isr)
};

struct BrokerView {
  BrokerEpoch epoch = no_broker_epoch;
  NodeId controller = no_node;
  ControllerEpoch controller_epoch{};
  std::vector<NodeId> live_brokers;
  std::vector<ReplicaView> replicas;
  UNDERSTUDY_FIELDS(epoch, controller, controller_epoch, live_brokers, replicas)
};

using OperationMessages =
    MessageList<NodeServing, NodeFailed, FlushForStop, Flushed, DescribeController, ControllerView, DescribeBroker,
                BrokerView, ResetMetadata, MetadataReset, ForgetGroups, GroupsForgotten, CoordinatorRefusal,
                ShutDownBroker, BrokerShutDown, PreferLeader, ForgetBroker, OperationOutcome, DescribeVoter, VoterView>;

}  // namespace understudy
