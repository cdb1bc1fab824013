// What a controller decides. Applying these in order, and nothing else, builds its picture of the cluster.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "protocol/messages/metadata.hpp"

namespace understudy {

struct BrokerRegistration {
  BrokerInfo info;
  Incarnation incarnation{};  // Commands go to this one, so that none reaches a successor that has not registered.
  Uuid directory_id;
  std::vector<PartitionId> damaged;
  std::vector<PartitionId> offline;  // In a log directory that has failed.
  // The rest is only for KRaft.
  Uuid life;                   // Unlike `incarnation`, it is never used again by a later process.
  bool lost_unsynced = false;  // It does not sync its records, and did not stop cleanly.
  std::int32_t min_isr = 1;    // Its static min.insync.replicas.
  UNDERSTUDY_FIELDS(info, incarnation, directory_id, damaged, offline, life, lost_unsynced, min_isr)
};

// Every broker that is registered now.
struct LiveBrokersRecord {
  std::vector<BrokerRegistration> brokers;
  UNDERSTUDY_FIELDS(brokers)
};

struct HandledRegistration {
  NodeId broker = no_node;
  BrokerEpoch epoch = no_broker_epoch;
  Uuid directory_id;
  UNDERSTUDY_FIELDS(broker, epoch, directory_id)
};

// Follows every partition change that these registrations call for. Until it is stored, a successor makes them again.
struct RegistrationsHandledRecord {
  std::vector<HandledRegistration> registrations;
  UNDERSTUDY_FIELDS(registrations)
};

// Lasts until the broker's registration ends. A controller that has not heard of it is told again.
struct BrokerStoppingRecord {
  NodeId broker = no_node;
  UNDERSTUDY_FIELDS(broker)
};

struct BrokerForgottenRecord {
  NodeId broker = no_node;
  UNDERSTUDY_FIELDS(broker)
};

// Changes nothing, but only the active controller can store it. An answer that follows it is not a deposed one's.
struct NoOpRecord {
  UNDERSTUDY_FIELDS()
};

using Assignment = std::vector<std::vector<NodeId>>;  // Each partition's replicas, the preferred leader first.

// A new topic, whose partitions have no leader yet.
struct TopicRecord {
  TopicInfo topic;
  Assignment assignment;
  // By partition, where a stored topic has reassignments under way.
  std::map<std::int32_t, std::vector<NodeId>> adding_replicas;
  std::map<std::int32_t, std::vector<NodeId>> removing_replicas;
  UNDERSTUDY_FIELDS(topic, assignment, adding_replicas, removing_replicas)
};

// A topic has more partitions, which have no leader yet.
struct TopicGrownRecord {
  TopicId topic;
  Assignment assignment;  // Of the old partitions too.
  UNDERSTUDY_FIELDS(topic, assignment)
};

// Replaces what was set on a resource. A topic must be visible.
struct SettingsRecord {
  ResourceSettings resource;
  UNDERSTUDY_FIELDS(resource)
};

enum class PartitionCause : std::uint8_t { controller, unclean_election, leader_proposal };

// A store may write a changed assignment after the rest of the decision's states, so each leader and ISR is also valid
// under the assignment before it.
struct PartitionRecord {
  PartitionState state;
  PartitionCause cause = PartitionCause::controller;
  std::vector<NodeId> dropped;  // Replicas that this takes out of the assignment.
  UNDERSTUDY_FIELDS(state, cause, dropped)
};

// Hides a topic, and starts to delete its replicas.
struct DeleteTopicRecord {
  TopicId topic;
  bool marked = false;  // Someone else has already written the store's mark of a deletion.
  UNDERSTUDY_FIELDS(topic, marked)
};

struct ReplicasDeletedRecord {
  NodeId broker = no_node;
  std::vector<PartitionId> partitions;
  UNDERSTUDY_FIELDS(broker, partitions)
};

// Forgets a hidden topic.
struct RemoveTopicRecord {
  TopicId topic;
  UNDERSTUDY_FIELDS(topic)
};

struct ProducerIdsRecord {
  NodeId broker = no_node;
  ProducerId first = 0;
  ProducerId last = 0;
  UNDERSTUDY_FIELDS(broker, first, last)
};

// The first record of a quorum's log.
struct ClusterIdRecord {
  std::string cluster_id;
  UNDERSTUDY_FIELDS(cluster_id)
};

// Stored by index: add kinds at the end only.
using MetadataRecord =
    std::variant<LiveBrokersRecord, RegistrationsHandledRecord, TopicRecord, PartitionRecord, DeleteTopicRecord,
                 ReplicasDeletedRecord, RemoveTopicRecord, ProducerIdsRecord, TopicGrownRecord, SettingsRecord,
                 BrokerStoppingRecord, BrokerForgottenRecord, NoOpRecord, ClusterIdRecord>;

}  // namespace understudy
