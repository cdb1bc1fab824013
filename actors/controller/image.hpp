// The controller's picture of the cluster. Only `apply` changes it, in live decisions and in a reload alike.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/controller/phases.hpp"
#include "protocol/metadata_records.hpp"

namespace understudy {

[[nodiscard]] inline bool has_broker(const std::vector<NodeId>& brokers, NodeId broker) {
  return std::ranges::find(brokers, broker) != brokers.end();
}

[[nodiscard]] inline std::vector<NodeId> without(std::vector<NodeId> brokers, const std::vector<NodeId>& others) {
  std::erase_if(brokers, [&others](NodeId broker) { return has_broker(others, broker); });
  return brokers;
}

// The replicas that the partition will have when its reassignment, if any, is finished.
[[nodiscard]] inline std::vector<NodeId> target_replicas(const PartitionState& state) {
  return without(state.replicas, state.removing_replicas);
}

// A partition as its topic's record has it, before it has a leader.
[[nodiscard]] PartitionState assigned_state(const TopicRecord& topic, std::size_t index);

struct PartitionImage {
  PartitionState state;
  PartitionPhase phase = PartitionPhase::non_existent;
  std::vector<ReplicaPhase> replica_phases;  // In the order of `state.replicas`.

  [[nodiscard]] ReplicaPhase replica_phase(NodeId broker) const;
  [[nodiscard]] bool is_online(NodeId broker) const { return replica_phase(broker) == ReplicaPhase::online; }
};

struct TopicImage {
  TopicInfo info;
  std::vector<PartitionImage> partitions;
  bool hidden = false;  // It is being deleted.
  std::size_t replicas_to_delete = 0;
};

class ClusterImage {
 public:
  void apply(const MetadataRecord& record);

  // Hidden ones included.
  [[nodiscard]] const std::map<TopicId, TopicImage>& topics() const { return topics_; }
  [[nodiscard]] const TopicImage* find_topic(const TopicId& id) const;
  [[nodiscard]] const TopicImage* find_topic(const std::string& name) const;
  [[nodiscard]] const TopicImage* find_visible_topic(const std::string& name) const;
  [[nodiscard]] const PartitionImage* find_partition(const PartitionId& id) const;
  [[nodiscard]] const PartitionImage* find_visible_partition(const PartitionId& id) const;
  [[nodiscard]] const PartitionImage* find_visible_partition(const std::string& topic, std::int32_t index) const;
  // The visible topic with this name, if '.' and '_' count as one letter, as they do in Kafka's metrics.
  [[nodiscard]] const TopicImage* find_colliding_topic(const std::string& name) const;

  [[nodiscard]] const std::map<NodeId, BrokerRegistration>& live_brokers() const { return live_brokers_; }
  // no_broker_epoch if the broker is down.
  [[nodiscard]] BrokerEpoch live_epoch(NodeId broker) const;
  [[nodiscard]] const std::set<NodeId>& stopping_brokers() const { return stopping_brokers_; }
  // Live, and not stopping.
  [[nodiscard]] bool is_usable(NodeId broker) const {
    return live_brokers_.contains(broker) && !stopping_brokers_.contains(broker);
  }
  // Its broker is live and its directory works. A stopping broker's replica is online only for as long as it leads.
  [[nodiscard]] bool is_online(const PartitionState& state, NodeId broker) const;
  // The last handled registration of every broker that has joined, and has not been forgotten.
  [[nodiscard]] const std::map<NodeId, HandledRegistration>& known_brokers() const { return known_brokers_; }

  // Of each resource but a topic that has any.
  using Overrides = std::map<std::pair<ResourceType, std::string>, Properties>;
  [[nodiscard]] const Overrides& overrides() const { return overrides_; }
  // Empty for a resource that does not exist.
  [[nodiscard]] const Properties& overrides_of(ResourceType type, const std::string& name) const;

  // Of the visible topics.
  [[nodiscard]] std::size_t partition_count() const { return partition_count_; }

  [[nodiscard]] ProducerId next_producer_id() const { return next_producer_id_; }
  // Empty in ZooKeeper mode, where the registrars keep it.
  [[nodiscard]] const std::string& cluster_id() const { return cluster_id_; }

 private:
  void replay(const LiveBrokersRecord& record);
  void replay(const RegistrationsHandledRecord& record);
  void replay(const TopicRecord& record);
  void replay(const PartitionRecord& record);
  void replay(const DeleteTopicRecord& record);
  void replay(const ReplicasDeletedRecord& record);
  void replay(const RemoveTopicRecord& record);
  void replay(const ProducerIdsRecord& record);
  void replay(const TopicGrownRecord& record);
  void replay(const SettingsRecord& record);
  void replay(const BrokerStoppingRecord& record);
  void replay(const BrokerForgottenRecord& record);
  void replay(const NoOpRecord& /*record*/) {}
  void replay(const ClusterIdRecord& record) { cluster_id_ = record.cluster_id; }
  void grow(TopicImage& topic, const TopicRecord& record);
  void follow_brokers(PartitionImage& partition) const;
  void follow_brokers(TopicImage& topic) const;

  std::map<TopicId, TopicImage> topics_;
  std::map<std::string, TopicId> by_name_;
  std::map<std::string, TopicId> by_collision_name_;
  std::map<NodeId, BrokerRegistration> live_brokers_;
  std::map<NodeId, HandledRegistration> known_brokers_;
  std::set<NodeId> stopping_brokers_;
  Overrides overrides_;
  std::size_t partition_count_ = 0;
  ProducerId next_producer_id_ = 0;
  std::string cluster_id_;
};

}  // namespace understudy
