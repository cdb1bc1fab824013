// AlterPartitionReassignments (key 45) and ListPartitionReassignments (key 46), with the checks and messages of
// Kafka 4. As there, a broker that is down can be given replicas, and the move waits for it.
#include <fmt/core.h>

#include <algorithm>

#include "actors/controller/forwarded.hpp"

namespace understudy {
namespace {

using TargetReplicas = std::optional<std::vector<NodeId>>;

std::vector<NodeId> origin_of(const PartitionState& state) { return without(state.replicas, state.adding_replicas); }

// Whether the only ISR members are replicas that this target no longer wants.
bool drops_whole_isr(const PartitionState& state, const std::vector<NodeId>& target) {
  const auto heirs = state.heirs();
  return !heirs.empty() && without(heirs, without(state.adding_replicas, target)).empty();
}

Failure check_factor(const ClusterImage& image, const std::string& topic, std::int32_t index,
                     const TargetReplicas& target) {
  const auto* partition = image.find_visible_partition(topic, index);
  if (partition == nullptr || !target || check_assigned_brokers(image, *target)) return {};
  const auto factor = origin_of(partition->state).size();
  if (factor == target->size()) return {};
  return {ErrorCode::invalid_replication_factor,
          fmt::format("The replication factor is changed from {} to {}", factor, target->size())};
}

void list_topic(const TopicImage& topic, const std::vector<std::int32_t>* indexes,
                kafka::ListPartitionReassignmentsResponse& response) {
  kafka::ListPartitionReassignmentsResponse::Topic listed{topic.info.name};
  const auto add = [&listed](const PartitionImage& partition) {
    const auto& state = partition.state;
    if (!state.is_being_reassigned()) return;
    listed.partitions.push_back({state.id.index, state.replicas, state.adding_replicas, state.removing_replicas});
  };
  if (indexes == nullptr) {
    std::ranges::for_each(topic.partitions, add);
  } else {
    for (const auto index : *indexes) {
      if (index >= 0 && index < std::ssize(topic.partitions)) add(topic.partitions[static_cast<std::size_t>(index)]);
    }
  }
  if (!listed.partitions.empty()) response.topics.push_back(std::move(listed));
}

}  // namespace

Failure check_reassignment(const Draft& draft, const std::string& topic, std::int32_t index,
                           const TargetReplicas& target) {
  const auto& image = draft.image();
  const auto* partition = image.find_visible_partition(topic, index);
  if (partition == nullptr) {
    return {ErrorCode::unknown_topic_or_partition, image.find_visible_topic(topic) == nullptr
                                                       ? fmt::format("Unable to find a topic named {}.", topic)
                                                       : fmt::format("Unable to find partition {}:{}.", topic, index)};
  }
  const auto& state = partition->state;
  if (target) {
    if (auto failure = check_assigned_brokers(image, *target)) return failure;
  } else if (!state.is_being_reassigned()) {
    return {ErrorCode::no_reassignment_in_progress};
  }
  if (partition->phase == PartitionPhase::created) {
    return {ErrorCode::leader_not_available, fmt::format("Partition {}:{} has never had a leader.", topic, index)};
  }
  const auto origin = origin_of(state);
  if (!drops_whole_isr(state, target.value_or(origin))) return {};
  if (allows_unclean(draft.settings(), *image.find_topic(topic)) &&
      std::ranges::any_of(origin, [partition](NodeId broker) { return partition->is_online(broker); })) {
    return {};
  }
  return {ErrorCode::invalid_replica_assignment,
          fmt::format("Unable to revert partition assignment for {}:{} because it would require an unclean leader "
                      "election.",
                      topic, index)};
}

Failure decide_reassignment(Draft& draft, const std::string& topic, std::int32_t index, const TargetReplicas& target) {
  if (auto failure = check_reassignment(draft, topic, index, target)) return failure;
  const auto& partition = *draft.image().find_visible_partition(topic, index);
  reassign_partition(draft, partition, target.value_or(origin_of(partition.state)));
  return {};
}

Failure decide_edited_assignment(Draft& draft, const std::string& topic, const Assignment& edited) {
  const auto* found = draft.image().find_visible_topic(topic);
  if (found == nullptr) return check_reassignment(draft, topic, 0, std::nullopt);
  const auto& partitions = found->partitions;
  if (edited.size() < partitions.size()) {
    return {ErrorCode::invalid_partitions,
            fmt::format("Partition {} is missing, and cannot be removed.", edited.size())};
  }
  std::vector<std::size_t> changed;
  for (std::size_t index = 0; index < edited.size(); ++index) {
    const bool is_new = index >= partitions.size();
    if (!is_new && edited[index] == partitions[index].state.replicas) continue;
    const auto failure = is_new ? check_assigned_brokers(draft.image(), edited[index])
                                : check_reassignment(draft, topic, static_cast<std::int32_t>(index), edited[index]);
    if (failure) return {failure.code, fmt::format("Partition {}: {}", index, failure.message)};
    if (!is_new) changed.push_back(index);
  }
  if (edited.size() > partitions.size()) {
    if (auto failure = check_room_for_partitions(draft, edited.size() - partitions.size())) return failure;
  }
  for (const auto index : changed) reassign_partition(draft, partitions[index], edited[index]);
  if (edited.size() == partitions.size()) return {};
  TopicGrownRecord grown{found->info.id, edited};
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    grown.assignment[index] = partitions[index].state.replicas;
  }
  decide_growth(draft, std::move(grown));
  return {};
}

kafka::AlterPartitionReassignmentsResponse decide_alter_reassignments(
    Draft& draft, const kafka::AlterPartitionReassignmentsRequest& request, std::int16_t /*version*/) {
  kafka::AlterPartitionReassignmentsResponse response;
  response.allow_replication_factor_change = request.allow_replication_factor_change;
  if (request.topics.empty()) response.error_message = "";
  for (const auto& topic : request.topics) {
    auto& result = response.topics.emplace_back();
    result.name = topic.name;
    for (const auto& [index, target] : topic.partitions) {
      Failure failure;
      if (!request.allow_replication_factor_change) failure = check_factor(draft.image(), topic.name, index, target);
      if (!failure) failure = decide_reassignment(draft, topic.name, index, target);
      result.partitions.push_back({index, failure.code, message_of(failure)});
    }
  }
  return response;
}

kafka::ListPartitionReassignmentsResponse decide_list_reassignments(
    Draft& draft, const kafka::ListPartitionReassignmentsRequest& request, std::int16_t /*version*/) {
  kafka::ListPartitionReassignmentsResponse response;
  if (request.topics) {
    for (const auto& [name, indexes] : *request.topics) {
      if (const auto* topic = draft.image().find_visible_topic(name)) list_topic(*topic, &indexes, response);
    }
    return response;
  }
  for (const auto& [id, topic] : draft.image().topics()) {
    if (!topic.hidden) list_topic(topic, nullptr, response);
  }
  return response;
}

}  // namespace understudy
