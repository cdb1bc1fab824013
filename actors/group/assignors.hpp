// How the coordinator shares partitions among the members of a consumer group (KIP-848).
#pragma once

#include <span>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy {

struct SubscribedTopic {
  TopicId id;
  std::int32_t partition_count = 0;
  std::vector<std::size_t> subscribers;  // Positions in the list of members, rising. At least one.
};

// Each member's partitions, sorted.
using Assignment = std::vector<std::vector<PartitionId>>;

// Cuts each topic into runs, the longer ones first, so that like topics put like partitions on one member.
[[nodiscard]] Assignment assign_ranges(std::span<const SubscribedTopic> topics, std::size_t member_count);

// Evens out the members' counts as far as their subscriptions allow, and leaves all it can where it was.
[[nodiscard]] Assignment assign_uniformly(std::span<const SubscribedTopic> topics, const Assignment& previous);

}  // namespace understudy
