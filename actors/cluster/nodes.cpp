#include "actors/cluster/nodes.hpp"

#include <algorithm>

#include "actors/broker/node.hpp"
#include "actors/zookeeper/node.hpp"

namespace understudy {
namespace {

constexpr std::size_t faults_in_force_max = 10'000;

bool keeps_down(FaultKind kind) { return kind == FaultKind::kill || kind == FaultKind::power_cut; }
bool isolates(FaultKind kind) { return kind == FaultKind::isolate; }

}  // namespace

Nodes::Nodes(Runtime& runtime, ClusterSpec spec) : runtime_(runtime), spec_(std::move(spec)) {
  std::ranges::sort(spec_.brokers, {}, &BrokerSpec::id);
  lives_[zookeeper_node].status.id = zookeeper_node;
  for (const auto& broker : spec_.brokers) lives_[broker.id].status.id = broker.id;
}

void Nodes::start_all() {
  std::vector<NodeId> all;
  all.reserve(lives_.size());
  for (const auto& [node, life] : lives_) all.push_back(node);
  start(all);
}

void Nodes::stop_all() {
  // ZooKeeper is first in the map. With it gone, no controller can record the brokers' deaths.
  for (const auto& [node, life] : lives_) {
    if (life.status.runs()) stop(node, Death::kill);
  }
}

bool Nodes::mark_serving(const Address& node) {
  auto& life = lives_.at(node.node);
  if (life.incarnation != node.incarnation || life.status.state != NodeState::starting) return false;
  life.status.state = NodeState::up;
  return true;
}

bool Nodes::mark_failed(const Address& node, std::string reason) {
  auto& life = lives_.at(node.node);
  if (life.incarnation != node.incarnation || !life.status.runs()) return false;
  stop(node.node, Death::kill);
  life.status.state = NodeState::failed;
  life.status.failure = std::move(reason);
  return true;
}

AppliedFault Nodes::apply(const Fault& fault, std::vector<NodeId> nodes) {
  if (faults_.size() >= faults_in_force_max) throw ClusterError("too many faults are in force; heal some first");
  last_fault_ = successor(last_fault_);
  AppliedFault applied{last_fault_, fault.kind, std::move(nodes)};
  switch (fault.kind) {
    case FaultKind::kill:
      for (const auto node : applied.nodes) {
        if (lives_.at(node).status.runs()) stop(node, Death::kill);
      }
      break;
    case FaultKind::power_cut:
      // A node that is already dead still has unsynced bytes to lose.
      for (const auto node : applied.nodes) stop(node, Death::power_cut);
      break;
    case FaultKind::isolate:
      set_links(applied.nodes, &Runtime::cut);
      break;
    case FaultKind::start:
      for (const auto node : applied.nodes) {
        release(node);
        if (fault.wipe) runtime_.wipe_disk(node);
      }
      start(applied.nodes);
      return applied;
    default:
      throw ClusterError(std::string(fault_name(fault.kind)) + " is not implemented");
  }
  faults_[applied.id] = applied;
  return applied;
}

std::vector<AppliedFault> Nodes::heal(std::optional<FaultId> id) {
  std::vector<AppliedFault> healed;
  for (const auto& [fault_id, fault] : faults_) {
    if (!id || fault_id == *id) healed.push_back(fault);
  }
  for (const auto& fault : healed) {
    faults_.erase(fault.id);
    if (isolates(fault.kind)) set_links(fault.nodes, &Runtime::mend);
  }
  std::vector<NodeId> freed;
  for (const auto& [node, life] : lives_) {
    const bool due = life.status.state == NodeState::down || (life.status.state == NodeState::failed && !id);
    if (due && !is_held(node, keeps_down)) freed.push_back(node);
  }
  start(freed);
  return healed;
}

std::vector<Address> Nodes::serving() const {
  std::vector<Address> addresses;
  for (const auto& [node, life] : lives_) {
    if (life.status.state != NodeState::up) continue;
    addresses.push_back({.node = node,
                         .role = node == zookeeper_node ? Role::zookeeper : Role::broker,
                         .incarnation = life.incarnation});
  }
  return addresses;
}

bool Nodes::serves(const Address& node) const {
  const auto& life = lives_.at(node.node);
  return life.status.state == NodeState::up && life.incarnation == node.incarnation;
}

ClusterStatus Nodes::status() const {
  ClusterStatus status{.zookeeper = node_status(zookeeper_node)};
  for (const auto& broker : spec_.brokers) {
    status.brokers.push_back({node_status(broker.id), broker.advertised, broker.rack});
  }
  for (const auto& [id, fault] : faults_) status.faults.push_back(fault);
  return status;
}

void Nodes::start(const std::vector<NodeId>& nodes) {
  auto brokers = nodes;
  std::erase(brokers, zookeeper_node);
  std::vector<NodeId> running;
  for (const auto& broker : spec_.brokers) {
    if (std::ranges::count(nodes, broker.id) == 0 && lives_.at(broker.id).status.runs()) running.push_back(broker.id);
  }
  for (const auto node : nodes) {
    auto& life = lives_.at(node);
    life.status = {.id = node};
    if (node == zookeeper_node) {
      life.incarnation = runtime_.start_node(node, Role::zookeeper, zookeeper_node_actor(spec_.settings, running));
      continue;
    }
    const auto& broker = *std::ranges::find(spec_.brokers, node, &BrokerSpec::id);
    life.incarnation = runtime_.start_node(node, Role::broker,
                                           broker_node({.settings = broker.settings,
                                                        .port = broker.port,
                                                        .advertised = broker.advertised,
                                                        .rack = broker.rack,
                                                        .starting_together = brokers,
                                                        .store_limits = spec_.store_limits}));
  }
}

void Nodes::stop(NodeId node, Death death) {
  runtime_.stop_node(node, death);
  lives_.at(node).status = {.id = node, .state = NodeState::down};
}

void Nodes::release(NodeId node) {
  for (auto& [id, fault] : faults_) {
    if (keeps_down(fault.kind)) std::erase(fault.nodes, node);
  }
  std::erase_if(faults_, [](const auto& entry) { return entry.second.nodes.empty(); });
}

void Nodes::set_links(const std::vector<NodeId>& isolated, void (Runtime::*change)(NodeId, NodeId)) {
  for (const auto node : isolated) {
    for (const auto& [other, life] : lives_) {
      if (other == node) continue;
      (runtime_.*change)(node, other);
      (runtime_.*change)(other, node);
    }
  }
}

bool Nodes::is_held(NodeId node, bool (*by)(FaultKind)) const {
  return std::ranges::any_of(faults_, [&](const auto& entry) {
    return by(entry.second.kind) && std::ranges::binary_search(entry.second.nodes, node);
  });
}

NodeStatus Nodes::node_status(NodeId node) const {
  auto status = lives_.at(node).status;
  status.isolated = is_held(node, isolates);
  return status;
}

}  // namespace understudy
