#include "tools/client/throttles.hpp"

#include <algorithm>

#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"

namespace understudy::client {
namespace {

constexpr const char* follower_throttled_replicas = "follower.replication.throttled.replicas";
constexpr const char* leader_rate = "leader.replication.throttled.rate";
constexpr const char* follower_rate = "follower.replication.throttled.rate";
constexpr const char* directory_rate = "replica.alter.log.dirs.io.max.bytes.per.second";

struct Move {
  std::set<NodeId> sources;
  std::set<NodeId> destinations;
};

// Each is PARTITION:BROKER.
struct ThrottledReplicas {
  std::set<std::string> leaders;
  std::set<std::string> followers;
};

std::map<TopicPartition, Move> moves_of(const Placement& placement, const Reassignments& running,
                                        const ReplicaLists& targets) {
  std::map<TopicPartition, Move> moves;
  for (const auto& [partition, reassignment] : running) {
    auto& move = moves[partition];
    for (const auto broker : reassignment.replicas) {
      (std::ranges::count(reassignment.adding, broker) > 0 ? move.destinations : move.sources).insert(broker);
    }
  }
  for (const auto& [partition, target] : targets) {
    auto& move = moves[partition];
    const auto& present = placement.replicas.at(partition);
    if (move.sources.empty()) move.sources = {present.begin(), present.end()};
    move.destinations = {target.begin(), target.end()};
    for (const auto broker : move.sources) move.destinations.erase(broker);
  }
  return moves;
}

ConfigEdits::value_type set(const char* name, std::string value) {
  return {name, raw(EditKind::set), std::move(value)};
}
ConfigEdits::value_type unset(const char* name) { return {name, raw(EditKind::remove)}; }

Task<> alter(Client& client, ResourceType type, std::string name, ConfigEdits edits, Instant deadline) {
  const ConfigResource resource{type, std::move(name)};
  const auto failure = co_await alter_configs(client, resource, std::move(edits), deadline);
  // A topic that has just been deleted needs no throttle.
  if (!failure || failure.code == ErrorCode::unknown_topic_or_partition) co_return;
  throw ClientError(fmt::format("could not change the throttle of {} {}: {}",
                                type == ResourceType::topic ? "topic" : "broker", resource.name, describe(failure)));
}

Task<> alter_brokers(Client& client, std::set<NodeId> brokers, ConfigEdits edits, Instant deadline) {
  for (const auto broker : brokers) {
    co_await alter(client, ResourceType::broker, std::to_string(raw(broker)), edits, deadline);
  }
}

}  // namespace

Task<> throttle_reassignments(Client& client, const Placement& placement, const Reassignments& running,
                              const ReplicaLists& targets, std::int64_t bytes_per_second, Instant deadline) {
  std::map<std::string, ThrottledReplicas> topics;
  std::set<NodeId> brokers;
  for (const auto& [partition, move] : moves_of(placement, running, targets)) {
    const auto add = [&, index = partition.index](const std::set<NodeId>& holders, std::set<std::string>& list) {
      for (const auto broker : holders) {
        list.insert(fmt::format("{}:{}", index, raw(broker)));
        if (placement.brokers.contains(broker)) brokers.insert(broker);
      }
    };
    add(move.sources, topics[partition.topic].leaders);
    add(move.destinations, topics[partition.topic].followers);
  }
  for (const auto& [name, replicas] : topics) {
    ConfigEdits edits;
    edits.push_back(set(leader_throttled_replicas, join(replicas.leaders, ",")));
    edits.push_back(set(follower_throttled_replicas, join(replicas.followers, ",")));
    co_await alter(client, ResourceType::topic, name, std::move(edits), deadline);
  }
  ConfigEdits rates;
  for (const auto* name : {leader_rate, follower_rate}) rates.push_back(set(name, std::to_string(bytes_per_second)));
  co_await alter_brokers(client, std::move(brokers), std::move(rates), deadline);
}

Task<> throttle_directory_moves(Client& client, std::set<NodeId> brokers, std::int64_t bytes_per_second,
                                Instant deadline) {
  return alter_brokers(client, std::move(brokers), {set(directory_rate, std::to_string(bytes_per_second))}, deadline);
}

Task<> clear_throttles(Client& client, std::set<NodeId> brokers, std::set<std::string> topics, Instant deadline) {
  const ConfigEdits rates{unset(leader_rate), unset(follower_rate), unset(directory_rate)};
  const ConfigEdits lists{unset(leader_throttled_replicas), unset(follower_throttled_replicas)};
  co_await alter_brokers(client, std::move(brokers), rates, deadline);
  for (const auto& name : topics) co_await alter(client, ResourceType::topic, name, lists, deadline);
}

}  // namespace understudy::client
