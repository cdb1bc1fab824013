#include "actors/group/reconciliation.hpp"

#include <algorithm>

namespace understudy {
namespace {

using State = CurrentAssignment::State;
using StoredTopics = std::vector<kafka::CurrentAssignmentValue::Topic>;

bool still_owns_any(const HeldPartitions& partitions, const ReconciliationStep& step) {
  if (partitions.empty()) return false;
  if (!step.reported) return true;
  return std::ranges::any_of(flatten(*step.reported), [&](const auto& owned) { return partitions.contains(owned); });
}

void revoke_unless(CurrentAssignment& next, auto keeps) {
  for (auto each = next.assigned.begin(); each != next.assigned.end();) {
    const auto partition = each++;
    if (!keeps(partition->first)) next.revoking.insert(next.assigned.extract(partition));
  }
}

StoredTopics to_stored(const HeldPartitions& held) {
  StoredTopics topics;
  for (const auto& [partition, epoch] : held) {
    if (topics.empty() || topics.back().topic_id != partition.topic) {
      topics.push_back({partition.topic, {}, std::vector<std::int32_t>()});
    }
    topics.back().partitions.push_back(partition.index);
    topics.back().assignment_epochs->push_back(epoch);
  }
  return topics;
}

HeldPartitions from_stored(const StoredTopics& topics, std::int32_t member_epoch) {
  HeldPartitions held;
  for (const auto& topic : topics) {
    const auto& epochs = topic.assignment_epochs;
    for (std::size_t each = 0; each < topic.partitions.size(); ++each) {
      held[{topic.topic_id, topic.partitions[each]}] = epochs && each < epochs->size() ? (*epochs)[each] : member_epoch;
    }
  }
  return held;
}

}  // namespace

CurrentAssignment reconcile(const CurrentAssignment& current, const ReconciliationStep& step) {
  auto next = current;
  if (still_owns_any(current.revoking, step)) {
    revoke_unless(next, [&](const PartitionId& partition) { return step.is_subscribed(partition.topic); });
    return next;
  }

  const auto wants = [&](const PartitionId& partition) {
    return std::ranges::binary_search(step.target, partition) && step.is_subscribed(partition.topic);
  };
  next.revoking.clear();
  revoke_unless(next, wants);
  if (still_owns_any(next.revoking, step)) {
    next.state = State::unrevoked_partitions;
  } else {
    next.revoking.clear();
    next.epoch = step.target_epoch;
    next.state = State::stable;
    for (const auto& partition : step.target) {
      if (next.assigned.contains(partition) || !step.is_subscribed(partition.topic)) continue;
      if (step.is_held(partition) && !current.revoking.contains(partition)) {
        next.state = State::unreleased_partitions;
      } else {
        next.assigned[partition] = next.epoch;
      }
    }
  }
  // A member that missed the answer with its new epoch may go on sending the one before.
  if (next.epoch != current.epoch) next.previous_epoch = current.epoch;
  return next;
}

std::vector<PartitionId> flatten(const std::vector<kafka::TopicPartitions>& topics) {
  std::vector<PartitionId> partitions;
  for (const auto& topic : topics) {
    for (const auto index : topic.partitions) partitions.push_back({topic.topic_id, index});
  }
  return partitions;
}

std::vector<kafka::TopicPartitions> by_topic(std::span<const PartitionId> sorted) {
  std::vector<kafka::TopicPartitions> topics;
  for (const auto& partition : sorted) {
    if (topics.empty() || topics.back().topic_id != partition.topic) topics.push_back({partition.topic});
    topics.back().partitions.push_back(partition.index);
  }
  return topics;
}

std::vector<PartitionId> partitions_of(const HeldPartitions& held) {
  std::vector<PartitionId> partitions;
  partitions.reserve(held.size());
  for (const auto& [partition, epoch] : held) partitions.push_back(partition);
  return partitions;
}

kafka::CurrentAssignmentValue to_stored(const CurrentAssignment& current) {
  return {current.epoch, current.previous_epoch, raw(current.state), to_stored(current.assigned),
          to_stored(current.revoking)};
}

CurrentAssignment from_stored(const kafka::CurrentAssignmentValue& stored) {
  return {stored.epoch, stored.previous_epoch, static_cast<State>(stored.state),
          from_stored(stored.assigned, stored.epoch), from_stored(stored.revoking, stored.epoch)};
}

}  // namespace understudy
