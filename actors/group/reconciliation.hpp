// How one member of a consumer group moves from the partitions it has to its target (KIP-848). It first gives up what
// it must, then takes the target's epoch, and gains each new partition once the last owner has let go.
#pragma once

#include <functional>
#include <map>

#include "protocol/kafka/group_records.hpp"

namespace understudy {

// Each with the member's epoch when it gained it.
using HeldPartitions = std::map<PartitionId, std::int32_t>;

struct CurrentAssignment {
  enum class State : std::int8_t { stable, unrevoked_partitions, unreleased_partitions };

  std::int32_t epoch = 0;
  std::int32_t previous_epoch = -1;
  State state = State::stable;
  HeldPartitions assigned;
  HeldPartitions revoking;

  [[nodiscard]] bool has_reached(std::int32_t target_epoch) const {
    return state == State::stable && epoch == target_epoch;
  }
  friend bool operator==(const CurrentAssignment&, const CurrentAssignment&) = default;
};

struct ReconciliationStep {
  std::int32_t target_epoch = 0;
  std::span<const PartitionId> target;  // Sorted.
  // What the member says it has. Nothing if that has not changed.
  const std::optional<std::vector<kafka::TopicPartitions>>& reported;
  std::function<bool(const TopicId&)> is_subscribed;
  std::function<bool(const PartitionId&)> is_held;  // By any member.
};

[[nodiscard]] CurrentAssignment reconcile(const CurrentAssignment& current, const ReconciliationStep& step);

[[nodiscard]] std::vector<PartitionId> flatten(const std::vector<kafka::TopicPartitions>& topics);
[[nodiscard]] std::vector<kafka::TopicPartitions> by_topic(std::span<const PartitionId> sorted);
[[nodiscard]] std::vector<PartitionId> partitions_of(const HeldPartitions& held);

[[nodiscard]] kafka::CurrentAssignmentValue to_stored(const CurrentAssignment& current);
[[nodiscard]] CurrentAssignment from_stored(const kafka::CurrentAssignmentValue& stored);

}  // namespace understudy
