#include "actors/controller/image.hpp"

#include <utility>

namespace understudy {
namespace {

std::string collision_name(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

std::size_t position_of(const PartitionState& state, NodeId broker) {
  return static_cast<std::size_t>(std::ranges::find(state.replicas, broker) - state.replicas.begin());
}

void follow_deletion(ReplicaPhase& phase, bool live) {
  const auto target = live ? ReplicaPhase::deletion_started : ReplicaPhase::deletion_ineligible;
  if (phase == target || phase == ReplicaPhase::deletion_successful) return;
  if (phase != ReplicaPhase::deletion_started) move_to(phase, ReplicaPhase::offline);
  move_to(phase, target);
}

// As in Kafka, nothing waits to hear that a removed replica is gone: a broker deletes any log that it should not hold.
void change_replicas(PartitionImage& partition, const std::vector<NodeId>& replicas) {
  using enum ReplicaPhase;
  for (const auto broker : without(partition.state.replicas, replicas)) {
    auto phase = partition.replica_phase(broker);
    for (const auto next : {offline, deletion_started, deletion_successful, non_existent}) move_to(phase, next);
  }
  std::vector<ReplicaPhase> phases;
  for (const auto broker : replicas) {
    if (auto& phase = phases.emplace_back(partition.replica_phase(broker)); phase == non_existent)
      move_to(phase, created);
  }
  partition.replica_phases = std::move(phases);
}

}  // namespace

PartitionState assigned_state(const TopicRecord& topic, std::size_t index) {
  const PartitionId id{topic.topic.id, static_cast<std::int32_t>(index)};
  const auto listed = [&id](const auto& moves) {
    const auto found = moves.find(id.index);
    return found == moves.end() ? std::vector<NodeId>() : found->second;
  };
  return {.id = id,
          .replicas = topic.assignment.at(index),
          .adding_replicas = listed(topic.adding_replicas),
          .removing_replicas = listed(topic.removing_replicas)};
}

ReplicaPhase PartitionImage::replica_phase(NodeId broker) const {
  const auto position = position_of(state, broker);
  return position < replica_phases.size() ? replica_phases[position] : ReplicaPhase::non_existent;
}

void ClusterImage::apply(const MetadataRecord& record) {
  std::visit([this](const auto& held) { replay(held); }, record);
}

const TopicImage* ClusterImage::find_topic(const TopicId& id) const {
  const auto found = topics_.find(id);
  return found == topics_.end() ? nullptr : &found->second;
}

const TopicImage* ClusterImage::find_topic(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : find_topic(found->second);
}

const TopicImage* ClusterImage::find_visible_topic(const std::string& name) const {
  const auto* topic = find_topic(name);
  return topic == nullptr || topic->hidden ? nullptr : topic;
}

const Properties& ClusterImage::overrides_of(ResourceType type, const std::string& name) const {
  static const Properties none;
  if (type == ResourceType::topic) {
    const auto* topic = find_visible_topic(name);
    return topic == nullptr ? none : topic->info.overrides;
  }
  const auto found = overrides_.find({type, name});
  return found == overrides_.end() ? none : found->second;
}

const TopicImage* ClusterImage::find_colliding_topic(const std::string& name) const {
  const auto found = by_collision_name_.find(collision_name(name));
  return found == by_collision_name_.end() ? nullptr : find_topic(found->second);
}

const PartitionImage* ClusterImage::find_partition(const PartitionId& id) const {
  const auto* topic = find_topic(id.topic);
  const auto index = static_cast<std::size_t>(id.index);
  return topic == nullptr || index >= topic->partitions.size() ? nullptr : &topic->partitions[index];
}

const PartitionImage* ClusterImage::find_visible_partition(const PartitionId& id) const {
  const auto* partition = find_partition(id);
  return partition != nullptr && partition->phase != PartitionPhase::non_existent ? partition : nullptr;
}

const PartitionImage* ClusterImage::find_visible_partition(const std::string& topic, std::int32_t index) const {
  const auto found = by_name_.find(topic);
  return found == by_name_.end() ? nullptr : find_visible_partition({found->second, index});
}

bool ClusterImage::is_online(const PartitionState& state, NodeId broker) const {
  return has_broker(state.replicas, broker) && !has_broker(state.offline_replicas, broker) &&
         (broker == state.leader ? live_brokers_.contains(broker) : is_usable(broker));
}

BrokerEpoch ClusterImage::live_epoch(NodeId broker) const {
  const auto found = live_brokers_.find(broker);
  return found == live_brokers_.end() ? no_broker_epoch : found->second.info.epoch;
}

void ClusterImage::replay(const LiveBrokersRecord& record) {
  const auto before = std::exchange(live_brokers_, {});
  for (const auto& broker : record.brokers) live_brokers_[broker.info.id] = broker;
  std::erase_if(stopping_brokers_, [&](NodeId broker) { return before.at(broker).info.epoch != live_epoch(broker); });
  for (auto& [id, topic] : topics_) follow_brokers(topic);
}

void ClusterImage::replay(const BrokerStoppingRecord& record) {
  INVARIANT(live_brokers_.contains(record.broker));
  stopping_brokers_.insert(record.broker);
  for (auto& [id, topic] : topics_) follow_brokers(topic);
}

void ClusterImage::replay(const BrokerForgottenRecord& record) {
  known_brokers_.erase(record.broker);
  for (auto& [id, topic] : topics_) follow_brokers(topic);
}

void ClusterImage::replay(const RegistrationsHandledRecord& record) {
  for (const auto& handled : record.registrations) known_brokers_[handled.broker] = handled;
}

void ClusterImage::replay(const TopicRecord& record) {
  const auto& info = record.topic;
  INVARIANT(!topics_.contains(info.id) && !by_name_.contains(info.name));
  by_name_[info.name] = info.id;
  by_collision_name_[collision_name(info.name)] = info.id;
  grow(topics_[info.id] = {info}, record);
}

void ClusterImage::replay(const TopicGrownRecord& record) {
  grow(topics_.at(record.topic), {{record.topic}, record.assignment});
}

void ClusterImage::replay(const SettingsRecord& record) {
  const auto& [type, name, overrides] = record.resource;
  if (type == ResourceType::topic) {
    topics_.at(by_name_.at(name)).info.overrides = overrides;
  } else if (overrides.empty()) {
    overrides_.erase({type, name});
  } else {
    overrides_[{type, name}] = overrides;
  }
}

void ClusterImage::grow(TopicImage& topic, const TopicRecord& record) {
  const auto& assignment = record.assignment;
  partition_count_ += assignment.size() - topic.partitions.size();
  INVARIANT(!topic.hidden && assignment.size() > topic.partitions.size());
  topic.partitions.reserve(assignment.size());
  while (topic.partitions.size() < assignment.size()) {
    auto& partition = topic.partitions.emplace_back(PartitionImage{assigned_state(record, topic.partitions.size())});
    move_to(partition.phase, PartitionPhase::created);
    partition.replica_phases.resize(partition.state.replicas.size());
    for (auto& phase : partition.replica_phases) move_to(phase, ReplicaPhase::created);
    follow_brokers(partition);
  }
}

void ClusterImage::replay(const PartitionRecord& record) {
  const auto& state = record.state;
  auto& partition = topics_.at(state.id.topic).partitions.at(static_cast<std::size_t>(state.id.index));
  INVARIANT(state.leader_epoch >= partition.state.leader_epoch);
  move_to(partition.phase, state.leader == no_node ? PartitionPhase::offline : PartitionPhase::online);
  if (state.replicas != partition.state.replicas) change_replicas(partition, state.replicas);
  partition.state = state;
  follow_brokers(partition);
}

void ClusterImage::replay(const DeleteTopicRecord& record) {
  auto& topic = topics_.at(record.topic);
  topic.hidden = true;
  partition_count_ -= topic.partitions.size();
  by_collision_name_.erase(collision_name(topic.info.name));
  for (auto& partition : topic.partitions) {
    move_to(partition.phase, PartitionPhase::offline);
    move_to(partition.phase, PartitionPhase::non_existent);
    topic.replicas_to_delete += partition.replica_phases.size();
  }
  follow_brokers(topic);
}

void ClusterImage::replay(const ReplicasDeletedRecord& record) {
  for (const auto& id : record.partitions) {
    auto& topic = topics_.at(id.topic);
    auto& partition = topic.partitions.at(static_cast<std::size_t>(id.index));
    move_to(partition.replica_phases.at(position_of(partition.state, record.broker)),
            ReplicaPhase::deletion_successful);
    --topic.replicas_to_delete;
  }
}

void ClusterImage::replay(const RemoveTopicRecord& record) {
  const auto& topic = topics_.at(record.topic);
  INVARIANT(topic.hidden);
  by_name_.erase(topic.info.name);
  topics_.erase(record.topic);
}

void ClusterImage::replay(const ProducerIdsRecord& record) { next_producer_id_ = record.last + 1; }

void ClusterImage::follow_brokers(PartitionImage& partition) const {
  const auto& state = partition.state;
  for (std::size_t position = 0; position < state.replicas.size(); ++position) {
    const bool online = is_online(state, state.replicas[position]);
    move_to(partition.replica_phases[position], online ? ReplicaPhase::online : ReplicaPhase::offline);
  }
}

void ClusterImage::follow_brokers(TopicImage& topic) const {
  for (auto& partition : topic.partitions) {
    if (!topic.hidden) {
      follow_brokers(partition);
      continue;
    }
    for (std::size_t position = 0; position < partition.replica_phases.size(); ++position) {
      auto& phase = partition.replica_phases[position];
      const auto broker = partition.state.replicas[position];
      const bool live = live_brokers_.contains(broker);
      const bool forgotten = !live && !known_brokers_.contains(broker);
      follow_deletion(phase, live || forgotten);
      if (forgotten && phase == ReplicaPhase::deletion_started) {
        move_to(phase, ReplicaPhase::deletion_successful);
        --topic.replicas_to_delete;
      }
    }
  }
}

}  // namespace understudy
