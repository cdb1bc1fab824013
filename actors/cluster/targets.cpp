#include <fmt/core.h>

#include <algorithm>

#include "actors/cluster/status.hpp"
#include "protocol/messages/address.hpp"
#include "runtime/random.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

const NodeStatus& node_status(const ClusterStatus& status, NodeId node) {
  if (node == zookeeper_node) return status.zookeeper;
  if (const auto* broker = status.broker(node)) return *broker;
  std::vector<NodeId> ids;
  ids.reserve(status.brokers.size());
  for (const auto& broker : status.brokers) ids.push_back(broker.id);
  throw ClusterError(fmt::format("there is no broker {}; the brokers are {}", raw(node), join(ids, ", ")));
}

// Whether the fault would change anything about the node. A target that has a choice picks such a one.
bool would_affect(const Fault& fault, const NodeStatus& node) {
  if (fault.kind == FaultKind::start) return !node.runs();
  return node.runs() && !(fault.kind == FaultKind::isolate && node.isolated);
}

const PartitionState& partition_state(const ClusterStatus& status, const PartitionName& name) {
  const auto* partition = status.partition(name);
  if (partition == nullptr) throw ClusterError("there is no partition " + quote(name.text()));
  return partition->state;
}

NodeId pick_follower(const Fault& fault, const ClusterStatus& status) {
  const auto& state = partition_state(status, fault.target.partition);
  auto followers = state.replicas;
  std::erase(followers, state.leader);
  if (followers.empty()) throw ClusterError(fault.target.partition.text() + " has no follower");
  const auto affected =
      std::ranges::find_if(followers, [&](NodeId id) { return would_affect(fault, node_status(status, id)); });
  return affected == followers.end() ? followers.front() : *affected;
}

std::vector<NodeId> brokers_where(const ClusterStatus& status, const auto& matches, const std::string& if_none) {
  std::vector<NodeId> nodes;
  for (const auto& broker : status.brokers) {
    if (matches(broker)) nodes.push_back(broker.id);
  }
  if (nodes.empty()) throw ClusterError(if_none);
  return nodes;
}

std::vector<NodeId> named_nodes(const Fault& fault, const ClusterStatus& status, Random& random) {
  const auto& target = fault.target;
  if (needs_controller(target) && status.controller == no_node) {
    throw ClusterError("the target is unknown, because no controller is active");
  }
  switch (target.kind) {
    case Target::Kind::brokers:
      for (const auto id : target.brokers) node_status(status, id);
      return target.brokers;
    case Target::Kind::rack:
      return brokers_where(
          status, [&](const BrokerStatus& broker) { return broker.rack == target.rack; },
          "no broker is in rack " + quote(target.rack));
    case Target::Kind::controller:
      return {status.controller};
    case Target::Kind::leader: {
      const auto leader = partition_state(status, target.partition).leader;
      if (leader == no_node) throw ClusterError(target.partition.text() + " has no leader");
      return {leader};
    }
    case Target::Kind::follower:
      return {pick_follower(fault, status)};
    case Target::Kind::zookeeper:
      return {zookeeper_node};
    case Target::Kind::random:
      return {random.pick(brokers_where(
          status, [&](const BrokerStatus& broker) { return would_affect(fault, broker); },
          fmt::format("no broker is left to {}", fault_name(fault.kind))))};
    case Target::Kind::coordinator:
    case Target::Kind::clients:
    case Target::Kind::group:
    case Target::Kind::all:
      break;
  }
  std::vector<NodeId> nodes{zookeeper_node};
  for (const auto& broker : status.brokers) nodes.push_back(broker.id);
  return nodes;
}

}  // namespace

bool needs_controller(const Target& target) {
  return target.kind == Target::Kind::controller || target.kind == Target::Kind::leader ||
         target.kind == Target::Kind::follower;
}

std::vector<NodeId> resolve_target(const Fault& fault, const ClusterStatus& status, Random& random) {
  auto nodes = named_nodes(fault, status, random);
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  if (nodes.empty()) throw ClusterError("the target names no node");
  if (fault.kind != FaultKind::start) return nodes;

  const auto subject = nodes.size() == 1 ? node_name(nodes.front()) : "every node of the target";
  std::erase_if(nodes, [&](NodeId node) { return node_status(status, node).runs(); });
  if (nodes.empty()) throw ClusterError(subject + " is already running; kill it first");
  if (fault.wipe && nodes.front() == zookeeper_node) {
    throw ClusterError("zookeeper cannot be wiped: it holds the only copy of the cluster's metadata");
  }
  return nodes;
}

}  // namespace understudy
