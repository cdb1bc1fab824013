// A cluster's shape, read from what `kafka-topics --describe` printed in any Kafka from 2.0 on.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "actors/cluster/cluster.hpp"

namespace understudy {

struct DescribedCluster {
  std::set<NodeId> brokers;
  std::vector<TopicRequest> topics;   // By name, each with its layout.
  std::vector<std::string> notes;     // For the user: where the copy differs from the text.
  bool has_displaced_leader = false;  // Some partition is not led by its preferred replica.
};

// Throws std::invalid_argument, naming the line.
[[nodiscard]] DescribedCluster parse_described_cluster(std::string_view text);

}  // namespace understudy
