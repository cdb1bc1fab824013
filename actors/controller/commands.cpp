#include "actors/controller/commands.hpp"

#include <set>

namespace understudy {
namespace {

// One broker's commands for one decision.
class CommandBatch {
 public:
  CommandBatch(const ClusterImage& image, NodeId broker, const ControllerStamp& stamp, bool full)
      : image_(image), broker_(broker), roles_{stamp, full}, metadata_{stamp, full}, stop_{stamp} {}

  void add_brokers() { brokers_changed_ = true; }
  void add_topic(const TopicInfo& topic) { metadata_.topics.push_back(topic); }

  void add_settings(ResourceSettings resource) {
    if (resource.type == ResourceType::topic) return add_topic(image_.find_topic(resource.name)->info);
    if (resource.type != ResourceType::broker || resource.name.empty() ||
        resource.name == std::to_string(raw(broker_))) {
      metadata_.settings.push_back(std::move(resource));
    }
  }

  void add_partition(const PartitionState& state, bool tell_replicas) {
    metadata_.partitions.push_back(state);
    if (!tell_replicas || !has_broker(state.replicas, broker_)) return;
    roles_.partitions.push_back(state);
    if (role_topics_.insert(state.id.topic).second) roles_.topics.push_back(image_.topics().at(state.id.topic).info);
  }

  // A partition may take several steps in one decision. Brokers hear only of the last.
  void add_change(const PartitionRecord& record) {
    const auto& state = image_.find_partition(record.state.id)->state;
    if (has_broker(record.dropped, broker_) && !has_broker(state.replicas, broker_)) {
      stop_.partitions.push_back(state.id);
      stop_.removed_in[state.id] = record.state.leader_epoch;
    }
    if (record.state.partition_epoch != state.partition_epoch) return;
    // The leader learns the fate of its own proposal from the reply, and followers do not track the ISR.
    add_partition(state, record.cause != PartitionCause::leader_proposal);
  }

  void add_deletion(const TopicImage& topic) {
    if (!metadata_.full) metadata_.deleted_topics.push_back(topic.info.id);
    for (const auto& partition : topic.partitions) {
      if (partition.replica_phase(broker_) == ReplicaPhase::deletion_started) {
        stop_.partitions.push_back(partition.state.id);
      }
    }
  }

  std::vector<Message> finish() && {
    std::vector<Message> commands;
    const bool full = metadata_.full;
    if (full || !roles_.partitions.empty()) commands.emplace_back(std::move(roles_));
    if (full || brokers_changed_ || !metadata_.topics.empty() || !metadata_.partitions.empty() ||
        !metadata_.deleted_topics.empty() || !metadata_.settings.empty()) {
      metadata_.live_brokers = live_broker_infos(image_);
      commands.emplace(full ? commands.begin() : commands.end(), std::move(metadata_));
    }
    if (!stop_.partitions.empty()) commands.emplace_back(std::move(stop_));
    return commands;
  }

 private:
  const ClusterImage& image_;
  NodeId broker_;
  LeaderAndIsr roles_;
  UpdateMetadata metadata_;
  StopReplica stop_;
  std::set<TopicId> role_topics_;
  bool brokers_changed_ = false;
};

}  // namespace

std::vector<Message> full_commands(const ClusterImage& image, NodeId broker, const ControllerStamp& stamp) {
  CommandBatch batch(image, broker, stamp, true);
  for (const auto& [resource, overrides] : image.overrides()) {
    batch.add_settings({resource.first, resource.second, overrides});
  }
  for (const auto& [id, topic] : image.topics()) {
    if (topic.hidden) {
      batch.add_deletion(topic);
      continue;
    }
    batch.add_topic(topic.info);
    for (const auto& partition : topic.partitions) batch.add_partition(partition.state, true);
  }
  return std::move(batch).finish();
}

std::vector<Message> change_commands(const ClusterImage& image, std::span<const MetadataRecord> records, NodeId broker,
                                     const ControllerStamp& stamp) {
  CommandBatch batch(image, broker, stamp, false);
  for (const auto& record : records) {
    if (const auto* partition = std::get_if<PartitionRecord>(&record)) {
      batch.add_change(*partition);
    } else if (const auto* created = std::get_if<TopicRecord>(&record)) {
      batch.add_topic(created->topic);
    } else if (const auto* deleted = std::get_if<DeleteTopicRecord>(&record)) {
      batch.add_deletion(image.topics().at(deleted->topic));
    } else if (const auto* settings = std::get_if<SettingsRecord>(&record)) {
      batch.add_settings(settings->resource);
    } else if (std::holds_alternative<LiveBrokersRecord>(record)) {
      batch.add_brokers();
    }
  }
  return std::move(batch).finish();
}

std::vector<BrokerInfo> live_broker_infos(const ClusterImage& image) {
  std::vector<BrokerInfo> brokers;
  brokers.reserve(image.live_brokers().size());
  for (const auto& [id, broker] : image.live_brokers()) brokers.push_back(broker.info);
  return brokers;
}

ControllerView describe_cluster(const ClusterImage& image, ControllerEpoch epoch) {
  ControllerView view{.active = true, .epoch = epoch, .live_brokers = live_broker_infos(image)};
  view.stopping_brokers.assign(image.stopping_brokers().begin(), image.stopping_brokers().end());
  for (const auto& [id, topic] : image.topics()) {
    if (topic.hidden) {
      ++view.topics_being_deleted;
      continue;
    }
    view.topics.push_back(topic.info);
    for (const auto& partition : topic.partitions) view.partitions.push_back(partition.state);
  }
  return view;
}

}  // namespace understudy
