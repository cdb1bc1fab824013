#pragma once

#include <cstdint>
#include <string>

#include "protocol/ids.hpp"

namespace understudy {

// Brokers have the ids that users give them, from 0 up. The other nodes have these.
inline constexpr NodeId zookeeper_node{-2};
inline constexpr NodeId operator_node{-3};  // The cluster actor, commands and simulated clients. Never broken.
inline constexpr NodeId clients_node{-4};   // No node: every client, as one end of a link that a fault strikes.

inline constexpr Incarnation any_incarnation{0};

enum class Role : std::uint8_t {
  cluster,
  script,
  zookeeper,
  registrar,
  controller,
  broker,
  store,
  connection,
  replica,
  group_coordinator,  // Each is addressed by its partition, like the replica whose loop it shares.
  transaction_coordinator,
  transaction_courier,
  throttle,
};

// Where an actor lives. A message for a past incarnation is dropped.
struct Address {
  NodeId node = no_node;
  Role role = Role::broker;
  TopicId topic;           // Of a replica.
  std::int64_t index = 0;  // A replica's partition, or the number of a connection or script.
  Incarnation incarnation = any_incarnation;
  UNDERSTUDY_FIELDS(node, role, topic, index, incarnation)

  [[nodiscard]] PartitionId partition() const { return {topic, static_cast<std::int32_t>(index)}; }
  friend auto operator<=>(const Address&, const Address&) = default;
};

[[nodiscard]] inline Address partition_address(NodeId node, Role role, const PartitionId& partition) {
  return {.node = node, .role = role, .topic = partition.topic, .index = partition.index};
}

[[nodiscard]] inline Address replica_address(NodeId node, const PartitionId& partition) {
  return partition_address(node, Role::replica, partition);
}

// As users write it: broker:2, controller:101, zookeeper.
[[nodiscard]] std::string node_name(NodeId node);

}  // namespace understudy
