// Messages between the operator's node and the nodes that it runs and inspects.
#pragma once

#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"

namespace understudy {

// To Role::cluster, from a broker that has its first full commands, or from ZooKeeper once it has loaded.
struct NodeServing {
  UNDERSTUDY_FIELDS()
};

// To Role::cluster, from a node that cannot start or go on. The cluster stops it.
struct NodeFailed {
  std::string reason;  // For the user: names the cause and what to do.
  UNDERSTUDY_FIELDS(reason)
};

// To Role::broker or Role::zookeeper when the whole cluster stops: store everything, then answer Flushed.
struct FlushForStop {
  UNDERSTUDY_FIELDS()
};

struct Flushed {
  UNDERSTUDY_FIELDS()
};

// To Role::controller on any broker.
struct DescribeController {
  UNDERSTUDY_FIELDS()
};

struct ControllerView {
  bool active = false;  // The rest is empty otherwise.
  ControllerEpoch epoch{};
  std::vector<BrokerInfo> live_brokers;
  std::vector<TopicInfo> topics;  // Without those being deleted.
  std::vector<PartitionState> partitions;
  std::int32_t topics_being_deleted = 0;
  UNDERSTUDY_FIELDS(active, epoch, live_brokers, topics, partitions, topics_being_deleted)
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
                BrokerView, ResetMetadata, MetadataReset, ForgetGroups, GroupsForgotten, CoordinatorRefusal>;

}  // namespace understudy
