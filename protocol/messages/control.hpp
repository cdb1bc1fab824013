// Messages between the controller (Role::controller) and the brokers (Role::broker).
//
// When a broker registers, a controller takes over, or their link resets, the controller sends a full UpdateMetadata
// and then a full LeaderAndIsr. After that it sends changes. Whatever it sends is already durable.
#pragma once

#include <map>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/error_code.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"

namespace understudy {

// Lets a broker refuse a deposed controller, or a command meant for its earlier registration.
struct ControllerStamp {
  NodeId controller = no_node;
  ControllerEpoch controller_epoch{};
  BrokerEpoch broker_epoch = no_broker_epoch;
  UNDERSTUDY_FIELDS(controller, controller_epoch, broker_epoch)
};

// Gives a broker's replicas their roles. A full one names every replica that the broker should hold, those with no
// leader yet included, and the broker deletes any other log.
struct LeaderAndIsr {
  ControllerStamp stamp;
  bool full = false;
  std::vector<TopicInfo> topics;  // Those of `partitions`.
  std::vector<PartitionState> partitions;
  UNDERSTUDY_FIELDS(stamp, full, topics, partitions)
};

// What a broker tells clients. Within one decision it follows LeaderAndIsr, so that the replicas exist first.
struct UpdateMetadata {
  ControllerStamp stamp;
  bool full = false;
  std::vector<BrokerInfo> live_brokers;  // Always all of them, by id.
  std::vector<TopicInfo> topics;         // New, or with changed settings.
  std::vector<PartitionState> partitions;
  std::vector<TopicId> deleted_topics;
  std::vector<ResourceSettings> settings;  // Of all but topics, where they changed.
  UNDERSTUDY_FIELDS(stamp, full, live_brokers, topics, partitions, deleted_topics, settings)
};

// Stops replicas and deletes their logs. Answered with ReplicasStopped once that is durable.
struct StopReplica {
  ControllerStamp stamp;
  std::vector<PartitionId> partitions;
  // For those that a reassignment took away. A replica that has seen a later epoch was given back since, and stays.
  std::map<PartitionId, LeaderEpoch> removed_in;
  UNDERSTUDY_FIELDS(stamp, partitions, removed_in)
};

struct ReplicasStopped {
  std::vector<PartitionId> partitions;
  UNDERSTUDY_FIELDS(partitions)
};

struct IsrMember {
  NodeId broker = no_node;
  BrokerEpoch epoch = no_broker_epoch;  // From its last fetch. A member that is joining always has one (KIP-903).
  UNDERSTUDY_FIELDS(broker, epoch)
};

struct IsrProposal {
  PartitionId partition;
  LeaderEpoch leader_epoch{};
  PartitionEpoch partition_epoch{};
  std::vector<IsrMember> isr;
  UNDERSTUDY_FIELDS(partition, leader_epoch, partition_epoch, isr)
};

// A broker sends each request below again, with a new tag, until it has an answer other than NOT_CONTROLLER.
struct AlterPartition {
  BrokerEpoch broker_epoch = no_broker_epoch;
  std::vector<IsrProposal> proposals;
  UNDERSTUDY_FIELDS(broker_epoch, proposals)
};

struct IsrOutcome {
  ErrorCode error = ErrorCode::none;
  PartitionState state;  // The controller's, whatever the error. Only `id` is set for an unknown partition.
  UNDERSTUDY_FIELDS(error, state)
};

struct AlterPartitionReply {
  ErrorCode error = ErrorCode::none;
  std::vector<IsrOutcome> outcomes;  // In the order of the proposals.
  UNDERSTUDY_FIELDS(error, outcomes)
};

// These replicas are in a log directory that has failed. They leave their ISRs as a dead broker's would, and the
// controller keeps them in PartitionState::offline_replicas. The broker also gives a copy to its own Role::registrar,
// which does not answer, so that a later registration of this incarnation names them.
struct ReplicasFailed {
  BrokerEpoch broker_epoch = no_broker_epoch;
  std::vector<PartitionId> partitions;
  // Instead, their logs have lost synced records. They stay online, and leave their ISRs even as the last member.
  bool damaged = false;
  UNDERSTUDY_FIELDS(broker_epoch, partitions, damaged)
};

struct ReplicasFailedReply {
  ErrorCode error = ErrorCode::none;  // Send again after STALE_BROKER_EPOCH too, with the new epoch.
  UNDERSTUDY_FIELDS(error)
};

// The broker is about to stop: it leaves every ISR that it can, and is elected no more in this registration.
struct ControlledShutdown {
  BrokerEpoch broker_epoch = no_broker_epoch;
  UNDERSTUDY_FIELDS(broker_epoch)
};

struct ControlledShutdownReply {
  ErrorCode error = ErrorCode::none;
  std::vector<PartitionId> still_led;  // Those with other replicas, of which none could take over.
  UNDERSTUDY_FIELDS(error, still_led)
};

struct AllocateProducerIds {
  UNDERSTUDY_FIELDS()
};

struct ProducerIdBlock {
  ErrorCode error = ErrorCode::none;
  ProducerId first = 0;
  std::int32_t count = 0;
  UNDERSTUDY_FIELDS(error, first, count)
};

// A client's request that only the controller can serve, such as CreateTopics. The broker has checked that it decodes.
// The operator may send one to Role::broker, which passes it on.
struct ForwardedRequest {
  std::int16_t api_key = 0;
  std::int16_t api_version = 0;
  Bytes body;
  UNDERSTUDY_FIELDS(api_key, api_version, body)
};

// Follows the UpdateMetadata that shows the request's effects.
struct ForwardedResponse {
  // NOT_CONTROLLER and THROTTLING_QUOTA_EXCEEDED, from a full mailbox, mean to try again. Any other error means that
  // the controller cannot read the request. Without one, `body` is the client's answer.
  ErrorCode error = ErrorCode::none;
  Bytes body;
  UNDERSTUDY_FIELDS(error, body)
};

using ControlMessages =
    MessageList<LeaderAndIsr, UpdateMetadata, StopReplica, ReplicasStopped, AlterPartition, AlterPartitionReply,
                AllocateProducerIds, ProducerIdBlock, ForwardedRequest, ForwardedResponse, ReplicasFailed,
                ReplicasFailedReply, ControlledShutdown, ControlledShutdownReply>;

}  // namespace understudy
