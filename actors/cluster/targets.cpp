#include "actors/cluster/targets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/messages/address.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using Ids = std::vector<NodeId>;

bool names_group(const Target& target) {
  return target.kind == Target::Kind::coordinator || target.kind == Target::Kind::group;
}

bool needs_controller(const Target& target) {
  return target.kind == Target::Kind::controller || target.kind == Target::Kind::leader ||
         target.kind == Target::Kind::follower || names_group(target);
}

std::string nearest(std::string_view typed, const auto& items, const auto& name_of) {
  std::vector<std::string_view> names;
  names.reserve(std::size(items));
  for (const auto& item : items) names.emplace_back(std::invoke(name_of, item));
  return printable(suggestion(typed, names));
}

class Resolver {
 public:
  Resolver(const Fault& fault, const ClusterStatus& status, Random& random)
      : fault_(fault), status_(status), random_(random) {}

  // A target that has a choice avoids `taken`, the link's other end.
  Ids resolve(const Target& target, const Ids& taken = {}) {
    auto nodes = named_nodes(target, taken);
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    return nodes;
  }

  void check_filters() const {
    if (fault_.topic) check_topic(*fault_.topic);
    if (fault_.topic && fault_.partition) check_partition({*fault_.topic, *fault_.partition});
    if (fault_.group) check_group(*fault_.group);
  }

  void keep_startable(Ids& nodes) const {
    const auto subject = nodes.size() == 1 ? node_name(nodes.front()) : "every node of the target";
    std::erase_if(nodes, [this](NodeId node) { return node_status(node).runs(); });
    if (nodes.empty()) throw ClusterError(subject + " is already running; kill it first");
    if (!fault_.wipe) return;
    const auto holders = metadata_holders();
    const auto wiped = std::ranges::count_if(holders, [&](NodeId node) { return std::ranges::count(nodes, node) > 0; });
    if (wiped > 0 && holders.size() == 1) {
      throw ClusterError(node_name(holders.front()) +
                         " cannot be wiped: it holds the only copy of the cluster's metadata");
    }
    const auto is_empty = [&](const VoterStatus& voter) {
      if (voter.view) return voter.view->role == VoterRole::joining;
      return std::ranges::count(nodes, voter.id) > 0 || node_status(voter.id).state == NodeState::starting;
    };
    if (wiped > 0 && 2 * std::ranges::count_if(status_.voters, is_empty) >= std::ssize(holders)) {
      throw ClusterError(
          "most of the voters must keep their logs, or some of the cluster's metadata may be lost; wipe fewer, and "
          "`wait healthy` in between");
    }
  }

 private:
  Ids named_nodes(const Target& target, const Ids& taken) {
    switch (target.kind) {
      case Target::Kind::brokers:
        return target.given() ? existing(target.brokers) : every_node();
      case Target::Kind::rack:
        return rack(target.rack);
      case Target::Kind::controller:
        return {status_.controller};
      case Target::Kind::leader:
        return {leader(target.partition)};
      case Target::Kind::follower:
        return {follower(target.partition, taken)};
      case Target::Kind::coordinator:
      case Target::Kind::group:
        return {coordinator(target.group)};
      case Target::Kind::zookeeper:
        if (status_.voters.empty()) return metadata_holders();
        throw ClusterError("this needs ZooKeeper, and the cluster is in KRaft mode; `metadata` names its voters");
      case Target::Kind::metadata:
        return metadata_holders();
      case Target::Kind::clients:
        return fault_.peer.given() ? Ids{clients_node} : every_node();
      case Target::Kind::random:
        return {random_broker(taken)};
      case Target::Kind::all:
        break;
    }
    return every_node();
  }

  [[nodiscard]] Ids every_node() const {
    const bool only_brokers = strikes_requests(fault_) || fault_.kind == FaultKind::expire_session || fault_.directory;
    Ids nodes;
    for (const auto& node : status_.metadata_nodes) {
      if (!only_brokers) nodes.push_back(node.id);
    }
    for (const auto& broker : status_.brokers) nodes.push_back(broker.id);
    return nodes;
  }

  [[nodiscard]] Ids metadata_holders() const {
    Ids nodes;
    for (const auto& voter : status_.voters) nodes.push_back(voter.id);
    if (!nodes.empty()) return nodes;
    if (status_.metadata_nodes.empty())
      throw ClusterError("ZooKeeper is a real ensemble here, which no fault can strike");
    return {zookeeper_node};
  }

  // A voter that is a broker too answers to both names.
  [[nodiscard]] Ids existing(Ids nodes) const {
    for (auto& node : nodes) {
      if (!is_controller_node(node)) {
        check_broker_exists(status_, node);
        continue;
      }
      if (status_.voters.empty()) {
        throw ClusterError("in ZooKeeper mode the controller is a broker; write `controller`, or broker:ID");
      }
      const auto voters = metadata_holders();
      const auto voter = std::ranges::find(voters, shown_id(node), shown_id);
      if (voter == voters.end()) {
        throw ClusterError(fmt::format("there is no controller {}; the controllers are {}", node,
                                       join(std::views::transform(voters, shown_id), ", ")));
      }
      node = *voter;
    }
    return nodes;
  }

  [[nodiscard]] Ids rack(const std::string& name) const {
    Ids nodes;
    std::vector<std::string_view> racks;
    for (const auto& broker : status_.brokers) {
      if (broker.rack == name) nodes.push_back(broker.id);
      if (broker.rack) racks.emplace_back(*broker.rack);
    }
    if (!nodes.empty()) return nodes;
    throw ClusterError(
        "no broker is in rack " + quote(name) +
        (racks.empty() ? "; give brokers racks with `up --broker ID:RACK`" : nearest(name, racks, std::identity())));
  }

  [[nodiscard]] NodeId leader(const PartitionName& name) const {
    check_partition(name);
    const auto broker = status_.partition(name)->state.leader;
    if (broker == no_node) throw ClusterError(name.text() + " has no leader");
    return broker;
  }

  [[nodiscard]] NodeId follower(const PartitionName& name, const Ids& taken) const {
    check_partition(name);
    const auto& state = status_.partition(name)->state;
    auto followers = state.replicas;
    std::erase(followers, state.leader);
    if (followers.empty()) throw ClusterError(name.text() + " has no follower");
    const auto affected = std::ranges::find_if(followers, [&](NodeId id) { return would_affect(id, taken); });
    return affected == followers.end() ? followers.front() : *affected;
  }

  [[nodiscard]] NodeId coordinator(const std::string& group) const {
    check_group(group);
    const auto partitions = status_.partitions_of(std::string(offsets_topic));
    const auto index = static_cast<std::size_t>(coordinator_partition(group, partitions.size()));
    if (partitions[index].state.leader == no_node) throw ClusterError("group " + quote(group) + " has no coordinator");
    return partitions[index].state.leader;
  }

  NodeId random_broker(const Ids& taken) {
    Ids choices;
    for (const auto& broker : status_.brokers) {
      if (would_affect(broker.id, taken)) choices.push_back(broker.id);
    }
    if (choices.empty()) throw ClusterError(fmt::format("no broker is left for {}", fault_name(fault_.kind)));
    return random_.pick(choices);
  }

  // Whether the fault would change anything about the broker. A target that has a choice picks such a one.
  [[nodiscard]] bool would_affect(NodeId id, const Ids& taken) const {
    const auto* broker = status_.broker(id);
    if (broker == nullptr || (taken.size() == 1 && taken.front() == id)) return false;
    if (fault_.kind == FaultKind::start) return !broker->runs();
    return broker->runs() && !(fault_.kind == FaultKind::isolate && broker->isolated) &&
           !(fault_.kind == FaultKind::pause && broker->paused);
  }

  [[nodiscard]] const NodeStatus& node_status(NodeId node) const {
    if (status_.node(node) == nullptr) check_broker_exists(status_, node);
    return *status_.node(node);
  }

  void check_topic(const std::string& name) const {
    if (status_.topic(name) != nullptr) return;
    throw ClusterError("there is no topic " + quote(name) + nearest(name, status_.topics, &TopicInfo::name));
  }

  void check_partition(const PartitionName& name) const {
    if (status_.partition(name) != nullptr) return;
    const auto count = status_.partitions_of(name.topic).size();
    throw ClusterError("there is no partition " + quote(name.text()) +
                       (count == 0 ? nearest(name.topic, status_.topics, &TopicInfo::name)
                                   : fmt::format("; the last is {}-{}", name.topic, count - 1)));
  }

  // A coordinator that does not answer may well have the group, and is worth striking.
  void check_group(const std::string& id) const {
    const auto groups = status_.groups.value_or(GroupsStatus());
    if (std::ranges::count(groups.known, id, &GroupStatus::id) > 0) return;
    if (!groups.complete && !status_.partitions_of(std::string(offsets_topic)).empty()) return;
    throw ClusterError("there is no group " + quote(id) + nearest(id, groups.known, &GroupStatus::id));
  }

  const Fault& fault_;
  const ClusterStatus& status_;
  Random& random_;
};

void check_message_can_pass(const std::string& message, const FaultEnds& ends, const ClusterStatus& status) {
  const auto has_voter = [&status](const Ids& end) {
    return std::ranges::any_of(status.voters, [&](const auto& voter) { return std::ranges::count(end, voter.id) > 0; });
  };
  const bool is_zookeepers = message.starts_with("Zk");
  const bool is_voters = message.starts_with("Vote") || message.starts_with("QuorumAppend");
  if (!status.voters.empty() &&
      (is_zookeepers || message == "LeaderAndIsr" || message == "UpdateMetadata" || message == "StopReplica")) {
    throw ClusterError(message + " needs ZooKeeper mode; in KRaft mode brokers follow a MetadataFeed");
  }
  if (status.voters.empty() && (is_voters || message == "MetadataFeed" || message == "BrokerHeartbeat")) {
    throw ClusterError(message + " needs KRaft mode");
  }
  if (is_voters && !(has_voter(ends.nodes) && has_voter(ends.peers))) {
    throw ClusterError(message + " passes only between voters, so this would never fire");
  }
  if (is_zookeepers &&
      std::ranges::count(ends.nodes, zookeeper_node) + std::ranges::count(ends.peers, zookeeper_node) == 0) {
    throw ClusterError(message + " passes only to or from ZooKeeper, so this would never fire");
  }
}

}  // namespace

bool needs_controller(const Fault& fault, const ClusterStatus& nodes) {
  if (fault.kind == FaultKind::expire_session && !nodes.voters.empty()) return true;
  return needs_controller(fault.target) || needs_controller(fault.peer) || fault.topic || fault.group;
}

std::vector<std::string> groups_named(const Fault& fault) {
  std::vector<std::string> groups;
  if (names_group(fault.target)) groups.push_back(fault.target.group);
  if (names_group(fault.peer)) groups.push_back(fault.peer.group);
  if (fault.group) groups.push_back(*fault.group);
  return groups;
}

FaultEnds resolve_targets(const Fault& fault, const ClusterStatus& status, Random& random) {
  if (needs_controller(fault, status) && status.controller == no_node) {
    throw ClusterError("no controller is active, so what the fault names cannot be looked up");
  }
  Resolver resolver(fault, status, random);
  resolver.check_filters();
  FaultEnds ends;
  const bool target_chooses = fault.target.kind == Target::Kind::random || fault.target.kind == Target::Kind::follower;
  if (fault.peer.given() && target_chooses) ends.peers = resolver.resolve(fault.peer);
  ends.nodes = resolver.resolve(fault.target, ends.peers);
  if (fault.peer.given() && !target_chooses) ends.peers = resolver.resolve(fault.peer, ends.nodes);
  if (ends.nodes.size() == 1 && ends.nodes == ends.peers) {
    throw ClusterError(fmt::format("both ends of the link are {}", node_name(ends.nodes.front())));
  }
  const auto& served = fault.target.kind == Target::Kind::clients ? ends.peers : ends.nodes;
  if (strikes_requests(fault) && is_controller_node(served.front())) {
    throw ClusterError(node_name(served.front()) + " serves no clients, so this would never fire");
  }
  if (fault.message) check_message_can_pass(*fault.message, ends, status);
  if (fault.kind == FaultKind::start) resolver.keep_startable(ends.nodes);
  return ends;
}

void keep_to_node(const Fault& fault, FaultEnds& ends, NodeId home) {
  const Ids only_home{home};
  if (!fault.target.given() || (fault.target.kind == Target::Kind::clients && !fault.peer.given()))
    ends.nodes = only_home;
  if (ends.nodes == only_home || ends.peers == only_home) return;
  throw ClusterError(
      fmt::format("this is the process of {}, and it can strike only that node; give this fault to the control API "
                  "of {}",
                  node_name(home), join(std::views::transform(ends.nodes, node_name), " and of ")));
}

void check_broker_exists(const ClusterStatus& status, NodeId broker) {
  if (status.broker(broker) != nullptr) return;
  std::vector<NodeId> ids;
  ids.reserve(status.brokers.size());
  for (const auto& each : status.brokers) ids.push_back(each.id);
  throw ClusterError(fmt::format("there is no broker {}; the brokers are {}", raw(broker), join(ids, ", ")));
}

}  // namespace understudy
