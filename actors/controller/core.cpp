#include "actors/controller/core.hpp"

#include <set>

#include "actors/coordinator/internal_topics.hpp"

namespace understudy {
namespace {

constexpr std::int32_t producer_id_block_size = 1000;

// Only a later controller can have made such a state.
bool is_from_the_future(const ClusterImage& image, const AlterPartition& request) {
  return std::ranges::any_of(request.proposals, [&image](const IsrProposal& proposal) {
    const auto* partition = image.find_visible_partition(proposal.partition);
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
  follow_eligibility(draft, state, next);
  draft.add(PartitionRecord{std::move(next), PartitionCause::leader_proposal});
  return ErrorCode::none;
}

void elect_offline(Draft& draft, const Settings& settings, const TopicImage& topic) {
  const auto is_offline = [](const PartitionImage& partition) { return partition.state.leader == no_node; };
  if (topic.hidden || std::ranges::none_of(topic.partitions, is_offline)) return;
  if (!allows_unclean(settings, topic)) return;
  for (const auto& partition : topic.partitions) {
    settle_partition(draft, partition, {ElectionTrigger::unclean_enabled}, true);
    finish_reassignment(draft, partition);
  }
}

void apply_to_partitions(Draft& draft, const Settings& settings, const TopicImage& topic) {
  // Under a lower minimum, a leader commits records that its eligible replicas lack.
  for (const auto& partition : topic.partitions) {
    if (!topic.hidden && !partition.state.eligible.empty()) settle_partition(draft, partition, {}, false);
  }
  elect_offline(draft, settings, topic);
}

}  // namespace

bool allows_unclean(const Settings& settings, const TopicImage& topic) {
  return topic_settings(settings, topic.info.overrides).unclean_leader_election;
}

AlterPartitionReply decide_alter_partition(Draft& draft, NodeId broker, const AlterPartition& request) {
  const auto& image = draft.image();
  if (is_from_the_future(image, request)) return {ErrorCode::not_controller};
  if (const auto error = check_broker_epoch(image, broker, request.broker_epoch); error != ErrorCode::none) {
    return {error};
  }
  AlterPartitionReply reply;
  for (const auto& proposal : request.proposals) {
    if (const auto* partition = image.find_visible_partition(proposal.partition)) {
      const auto error = decide_proposal(draft, broker, *partition, proposal);
      reply.outcomes.push_back({error, partition->state});
      finish_reassignment(draft, *partition);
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
  if (topic != nullptr) return apply_to_partitions(draft, settings, *topic);
  for (const auto& [id, each] : image.topics()) apply_to_partitions(draft, settings, each);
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
