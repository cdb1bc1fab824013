// Kafka's placement of new replicas on brokers.
#pragma once

#include <cstddef>
#include <span>

#include "protocol/metadata_records.hpp"

namespace understudy {

struct PlacementSpec {
  std::size_t partitions = 0;
  std::size_t replication_factor = 0;  // From 1 to the number of brokers.
  // Where the leaders start, and how far each one's followers are from it. Kafka draws both below the broker count.
  std::size_t start = 0;
  std::size_t shift = 0;
  std::size_t first_partition = 0;  // Above 0 when a topic grows.
};

// Leaders go round the brokers, and a partition takes no rack twice until it has them all. Brokers without a rack
// count as one rack.
[[nodiscard]] Assignment place_replicas(std::span<const BrokerInfo> brokers, const PlacementSpec& spec);

// The `start` with which `broker` leads partition 0, or 0 if it is not among `brokers`.
[[nodiscard]] std::size_t position_in_ring(std::span<const BrokerInfo> brokers, NodeId broker);

}  // namespace understudy
