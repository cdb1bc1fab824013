// What the controller knows and tells the brokers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy {

// Settings by their Kafka names.
using Properties = std::map<std::string, std::string, std::less<>>;

struct Endpoint {
  std::string host;
  std::int32_t port = 0;
  UNDERSTUDY_FIELDS(host, port)

  // host:port, with an IPv6 address in brackets.
  [[nodiscard]] std::string text() const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
  }
  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
};

struct BrokerInfo {
  NodeId id = no_node;
  BrokerEpoch epoch = no_broker_epoch;
  Endpoint endpoint;
  std::optional<std::string> rack;
  UNDERSTUDY_FIELDS(id, epoch, endpoint, rack)
};

struct TopicInfo {
  TopicId id;
  std::string name;
  Properties overrides;
  UNDERSTUDY_FIELDS(id, name, overrides)
};

// What settings can belong to, with Kafka's numbers.
enum class ResourceType : std::int8_t { topic = 2, broker = 4, group = 32 };

// All that clients have set on one resource. A broker's name is its id, or empty for the default of all brokers.
struct ResourceSettings {
  ResourceType type = ResourceType::topic;
  std::string name;
  Properties overrides;
  UNDERSTUDY_FIELDS(type, name, overrides)
};

struct PartitionState {
  PartitionId id;
  NodeId leader = no_node;
  LeaderEpoch leader_epoch = no_leader_epoch;  // Stays so until the partition first has a leader.
  PartitionEpoch partition_epoch{};
  std::vector<NodeId> replicas;  // During a reassignment: the target, and then those that are leaving.
  std::vector<NodeId> isr;       // Empty only if the last member lost its log.
  std::vector<NodeId> adding_replicas;
  std::vector<NodeId> removing_replicas;
  // Those in a log directory that has failed, until their broker registers without them. A dead broker's are not named.
  std::vector<NodeId> offline_replicas;
  UNDERSTUDY_FIELDS(id, leader, leader_epoch, partition_epoch, replicas, isr, adding_replicas, removing_replicas,
                    offline_replicas)

  [[nodiscard]] bool is_being_reassigned() const { return !adding_replicas.empty() || !removing_replicas.empty(); }
};

}  // namespace understudy
