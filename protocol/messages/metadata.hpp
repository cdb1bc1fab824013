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

// One of a broker's listeners.
struct NamedEndpoint {
  std::string name;
  Endpoint endpoint;
  std::string protocol;  // Such as SASL_SSL.
  UNDERSTUDY_FIELDS(name, endpoint, protocol)

  friend bool operator==(const NamedEndpoint&, const NamedEndpoint&) = default;
};

struct BrokerInfo {
  NodeId id = no_node;
  BrokerEpoch epoch = no_broker_epoch;
  Endpoint endpoint;  // Of its first listener.
  std::optional<std::string> rack;
  Endpoint link;                         // Where other nodes call it, if it is a process of its own.
  std::vector<NamedEndpoint> listeners;  // Empty if it has the default one alone.
  UNDERSTUDY_FIELDS(id, epoch, endpoint, rack, link, listeners)

  // Where a client that came through `listener` reaches it.
  [[nodiscard]] const Endpoint& endpoint_for(std::string_view listener) const {
    for (const auto& each : listeners) {
      if (each.name == listener) return each.endpoint;
    }
    return endpoint;
  }
};

struct TopicInfo {
  TopicId id;
  std::string name;
  Properties overrides;
  UNDERSTUDY_FIELDS(id, name, overrides)
};

// What settings can belong to, with Kafka's numbers. `access` is ours: actors/access keeps ACLs, quotas and SCRAM
// credentials as its settings.
enum class ResourceType : std::int8_t { topic = 2, broker = 4, group = 32, access = 100 };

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
  std::vector<NodeId> isr;       // Empty if the last member lost its log, or is among `eligible`.
  std::vector<NodeId> adding_replicas;
  std::vector<NodeId> removing_replicas;
  // Those in a log directory that has failed, until their broker registers without them. A dead broker's are not named.
  std::vector<NodeId> offline_replicas;
  // KIP-966, in KRaft mode: they left the ISR as it fell below its minimum, so they have every committed record.
  std::vector<NodeId> eligible;
  NodeId last_known_leader = no_node;  // The same, while there is no leader.
  UNDERSTUDY_FIELDS(id, leader, leader_epoch, partition_epoch, replicas, isr, adding_replicas, removing_replicas,
                    offline_replicas, eligible, last_known_leader)

  // Those that may lead next without an unclean election.
  [[nodiscard]] std::vector<NodeId> heirs() const {
    if (!isr.empty()) return isr;
    return eligible.empty() && last_known_leader != no_node ? std::vector{last_known_leader} : eligible;
  }

  [[nodiscard]] bool is_being_reassigned() const { return !adding_replicas.empty() || !removing_replicas.empty(); }
};

}  // namespace understudy
