#include "actors/controller/core.hpp"

#include <set>

#include "actors/coordinator/internal_topics.hpp"

namespace understudy {
namespace {

constexpr std::int32_t producer_id_block_size = 1000;

// What the registrations that no controller has handled say about their brokers.
class Arrivals {
 public:
  void add(const BrokerRegistration& broker, const HandledRegistration* last) {
    const auto id = broker.info.id;
    handled.registrations.push_back({id, broker.info.epoch, broker.directory_id});
    news_.restarted.push_back(id);
    if (last != nullptr && last->directory_id != broker.directory_id) new_directories_.push_back(id);
    for (const auto& partition : broker.damaged) damaged_[partition].push_back(id);
  }

  // Valid until the next call.
  const ReplicaNews& news_of(const PartitionId& partition) {
    news_.lost_log = new_directories_;
    if (const auto found = damaged_.find(partition); found != damaged_.end()) {
      news_.lost_log.insert(news_.lost_log.end(), found->second.begin(), found->second.end());
    }
    return news_;
  }

  RegistrationsHandledRecord handled;

 private:
  ReplicaNews news_;
  std::vector<NodeId> new_directories_;
  std::map<PartitionId, std::vector<NodeId>> damaged_;
};

const PartitionImage* find_visible(const ClusterImage& image, const PartitionId& id) {
  const auto* partition = image.find_partition(id);
  return partition != nullptr && partition->phase != PartitionPhase::non_existent ? partition : nullptr;
}

bool is_from_the_future(const ClusterImage& image, NodeId broker, const AlterPartition& request) {
  const auto known = image.known_brokers().find(broker);
  if (known == image.known_brokers().end() || request.broker_epoch > known->second.epoch) return true;
  return std::ranges::any_of(request.proposals, [&image](const IsrProposal& proposal) {
    const auto* partition = find_visible(image, proposal.partition);
    return partition != nullptr && (proposal.leader_epoch > partition->state.leader_epoch ||
                                    proposal.partition_epoch > partition->state.partition_epoch);
  });
}

ErrorCode decide_proposal(Draft& draft, NodeId broker, const PartitionImage& partition, const IsrProposal& proposal) {
  const auto& state = partition.state;
  if (proposal.leader_epoch < state.leader_epoch) return ErrorCode::fenced_leader_epoch;
  if (state.leader != broker || proposal.isr.size() > state.replicas.size()) return ErrorCode::invalid_request;
  std::vector<NodeId> isr;
  for (const auto& member : proposal.isr) {
    if (!has_broker(state.replicas, member.broker) || has_broker(isr, member.broker)) return ErrorCode::invalid_request;
    isr.push_back(member.broker);
  }
  if (!has_broker(isr, broker)) return ErrorCode::invalid_request;
  // The answer to an earlier copy was lost.
  if (std::ranges::is_permutation(isr, state.isr)) return ErrorCode::none;
  if (proposal.partition_epoch < state.partition_epoch) return ErrorCode::invalid_update_version;
  for (const auto& member : proposal.isr) {
    if (!partition.is_online(member.broker)) return ErrorCode::ineligible_replica;
    // KIP-903: what a joining replica fetched in an earlier life says nothing about the log that it has now.
    if (!has_broker(state.isr, member.broker) && member.epoch != draft.image().live_epoch(member.broker)) {
      return ErrorCode::ineligible_replica;
    }
  }
  auto next = state;
  next.isr = std::move(isr);
  next.partition_epoch = successor(state.partition_epoch);
  draft.add(PartitionRecord{std::move(next), PartitionCause::leader_proposal});
  return ErrorCode::none;
}

void elect_offline(Draft& draft, const Settings& settings, const TopicImage& topic) {
  const auto is_offline = [](const PartitionImage& partition) { return partition.state.leader == no_node; };
  if (topic.hidden || std::ranges::none_of(topic.partitions, is_offline)) return;
  if (!topic_settings(settings, topic.info.overrides).unclean_leader_election) return;
  for (const auto& partition : topic.partitions) {
    if (auto change = settle_partition(partition, {}, true, draft.policy())) draft.add(std::move(*change));
  }
}

}  // namespace

std::vector<NodeId> decide_brokers(Draft& draft, std::vector<BrokerRegistration> registered) {
  const auto& image = draft.image();
  std::vector<NodeId> newly_live;
  Arrivals arrivals;
  for (auto& broker : registered) {
    if (image.live_epoch(broker.info.id) != broker.info.epoch) newly_live.push_back(broker.info.id);
    const auto known = image.known_brokers().find(broker.info.id);
    const auto* last = known == image.known_brokers().end() ? nullptr : &known->second;
    if (last == nullptr || last->epoch != broker.info.epoch) arrivals.add(broker, last);
  }
  if (newly_live.empty() && registered.size() == image.live_brokers().size()) return {};

  draft.add(LiveBrokersRecord{std::move(registered)});
  for (const auto& [id, topic] : image.topics()) {
    if (topic.hidden) continue;
    const bool allow_unclean = topic_settings(draft.settings(), topic.info.overrides).unclean_leader_election;
    for (const auto& partition : topic.partitions) {
      auto change = settle_partition(partition, arrivals.news_of(partition.state.id), allow_unclean, draft.policy());
      if (change) draft.add(std::move(*change));
    }
  }
  if (!arrivals.handled.registrations.empty()) draft.add(std::move(arrivals.handled));
  return newly_live;
}

AlterPartitionReply decide_alter_partition(Draft& draft, NodeId broker, const AlterPartition& request) {
  const auto& image = draft.image();
  // A broker that knows more than this controller must ask again, here or at its successor.
  if (is_from_the_future(image, broker, request)) return {ErrorCode::not_controller};
  if (request.broker_epoch == no_broker_epoch || request.broker_epoch != image.live_epoch(broker)) {
    return {ErrorCode::stale_broker_epoch};
  }
  AlterPartitionReply reply;
  for (const auto& proposal : request.proposals) {
    if (const auto* partition = find_visible(image, proposal.partition)) {
      const auto error = decide_proposal(draft, broker, *partition, proposal);
      reply.outcomes.push_back({error, partition->state});
    } else {
      reply.outcomes.push_back({ErrorCode::unknown_topic_id, {.id = proposal.partition}});
    }
  }
  return reply;
}

ProducerIdBlock decide_producer_ids(Draft& draft, NodeId broker) {
  const auto first = draft.image().next_producer_id();
  draft.add(ProducerIdsRecord{broker, first, first + producer_id_block_size - 1});
  return {ErrorCode::none, first, producer_id_block_size};
}

void decide_replicas_stopped(Draft& draft, NodeId broker, ReplicasStopped stopped) {
  ReplicasDeletedRecord deleted{broker};
  std::set<TopicId> topics;
  std::ranges::sort(stopped.partitions);
  for (const auto& id : stopped.partitions) {
    const auto* partition = draft.image().find_partition(id);
    if (partition == nullptr || partition->replica_phase(broker) != ReplicaPhase::deletion_started) continue;
    if (deleted.partitions.empty() || deleted.partitions.back() != id) deleted.partitions.push_back(id);
    topics.insert(id.topic);
  }
  if (topics.empty()) return;
  draft.add(std::move(deleted));
  for (const auto& id : topics) {
    if (draft.image().find_topic(id)->replicas_to_delete == 0) draft.add(RemoveTopicRecord{id});
  }
}

Settings settings_in_force(const Settings& settings, const ClusterImage& image, NodeId broker) {
  return with_dynamic(settings, image.overrides_of(ResourceType::broker, ""),
                      image.overrides_of(ResourceType::broker, std::to_string(raw(broker))));
}

void decide_settings(Draft& draft, ResourceSettings resource) {
  const auto& image = draft.image();
  const auto type = resource.type;
  const auto* topic = type == ResourceType::topic ? image.find_topic(resource.name) : nullptr;
  draft.add(SettingsRecord{std::move(resource)});
  if (type == ResourceType::group) return;
  const auto settings = settings_in_force(draft.settings(), image, draft.parties().controller);
  if (topic != nullptr) return elect_offline(draft, settings, *topic);
  for (const auto& [id, each] : image.topics()) elect_offline(draft, settings, each);
}

void decide_reset(Draft& draft, const ResetMetadata& reset) {
  const auto& prefix = reset.prefix;
  for (const auto& [id, topic] : draft.image().topics()) {
    const auto& name = topic.info.name;
    if (topic.hidden || (prefix && (!name.starts_with(*prefix) || is_internal_topic(name)))) continue;
    draft.add(DeleteTopicRecord{id});
  }
  const auto overrides = draft.image().overrides();
  for (const auto& [resource, values] : overrides) {
    const auto& [type, name] = resource;
    if (!prefix || (type == ResourceType::group && name.starts_with(*prefix))) draft.add(SettingsRecord{{type, name}});
  }
}

}  // namespace understudy
