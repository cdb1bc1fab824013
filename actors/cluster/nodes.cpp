#include "actors/cluster/nodes.hpp"

#include <algorithm>
#include <system_error>

#include "actors/broker/node.hpp"
#include "actors/cluster/targets.hpp"
#include "actors/controller/znode_guard.hpp"
#include "actors/quorum/voter.hpp"
#include "actors/zookeeper/node.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t brokers_max = 1000;
constexpr std::int32_t port_max = 65535;

Role first_role(NodeId node) {
  if (node == zookeeper_node) return Role::zookeeper;
  return is_controller_node(node) ? Role::controller : Role::broker;
}

}  // namespace

Nodes::Nodes(Runtime& runtime, ClusterSpec spec) : runtime_(runtime), spec_(std::move(spec)) {
  const auto add = [this](NodeId node) {
    lives_[node].status = {node, is_here(node) ? NodeState::starting : NodeState::unknown};
    if (raw(node) >= 0 && std::ranges::count(spec_.brokers, node, &BrokerSpec::id) == 0)
      spec_.brokers.push_back({node});
  };
  if (spec_.voters.empty() && !spec_.settings->membership.ensemble) add(zookeeper_node);
  std::ranges::for_each(spec_.voters, add);
  for (const auto& broker : spec_.brokers) add(broker.id);
  std::ranges::sort(spec_.brokers, {}, &BrokerSpec::id);
}

std::vector<NodeId> Nodes::ids() const {
  std::vector<NodeId> all;
  all.reserve(lives_.size());
  for (const auto& [node, life] : lives_) all.push_back(node);
  return all;
}

NodeStatus Nodes::status(NodeId node) const {
  const auto life = lives_.find(node);
  return life == lives_.end() ? NodeStatus{.id = node, .state = NodeState::down} : life->second.status;
}

ClusterStatus Nodes::status() const {
  ClusterStatus all;
  for (const auto& [node, life] : lives_) {
    if (raw(node) < 0) all.metadata_nodes.push_back(life.status);
  }
  for (const auto voter : spec_.voters) all.voters.push_back({voter});
  for (const auto& broker : spec_.brokers) all.brokers.push_back({status(broker.id), broker.advertised, broker.rack});
  return all;
}

Address Nodes::address(NodeId node) const {
  const auto life = lives_.find(node);
  return {.node = node,
          .role = first_role(node),
          .incarnation = life == lives_.end() ? any_incarnation : life->second.incarnation};
}

bool Nodes::is_in_state(const Address& node, NodeState state) const {
  const auto life = lives_.find(node.node);
  return life != lives_.end() && life->second.incarnation == node.incarnation && life->second.status.state == state;
}

bool Nodes::serves(const Address& node) const { return is_in_state(node, NodeState::up); }

void Nodes::start(const std::vector<NodeId>& nodes) {
  auto brokers = nodes;
  std::erase_if(brokers, [this](NodeId node) { return raw(node) < 0 || !is_here(node); });
  std::optional<std::vector<NodeId>> running(std::in_place);
  for (const auto& broker : spec_.brokers) {
    if (std::ranges::count(nodes, broker.id) == 0 && lives_.at(broker.id).status.runs()) running->push_back(broker.id);
  }
  if (spec_.home) running.reset();
  for (const auto node : nodes) {
    if (!is_here(node)) continue;
    auto& life = lives_.at(node);
    life.status = {.id = node};
    if (node == zookeeper_node) {
      life.incarnation = runtime_.start_node(
          node, Role::zookeeper, zookeeper_node_actor(spec_.settings, running, {spec_.zookeeper_port, guard_znodes}));
      continue;
    }
    if (is_controller_node(node)) {
      life.incarnation = runtime_.start_node(node, Role::controller, quorum_voter(spec_.settings, spec_.voters));
      continue;
    }
    const auto& broker = *std::ranges::find(spec_.brokers, node, &BrokerSpec::id);
    auto listeners = broker.further_listeners;
    listeners.insert(listeners.begin(), {broker.port, broker.advertised});
    life.incarnation = runtime_.start_node(node, Role::broker,
                                           broker_node({.settings = broker.settings,
                                                        .listeners = std::move(listeners),
                                                        .rack = broker.rack,
                                                        .starting_together = brokers,
                                                        .store_limits = spec_.store_limits,
                                                        .voters = spec_.voters,
                                                        .link = broker.link}));
  }
}

void Nodes::stop(NodeId node, Death death) {
  const auto life = lives_.find(node);
  if (life == lives_.end() || !is_here(node)) return;
  // A node that is already dead still has unsynced bytes to lose.
  if (life->second.status.runs() || death != Death::kill) runtime_.stop_node(node, death);
  life->second.status = {.id = node, .state = NodeState::down};
}

void Nodes::stop_all() {
  // The metadata's nodes are first in the map. With them gone, no controller can record the brokers' deaths.
  for (const auto& [node, life] : lives_) {
    if (life.status.runs()) stop(node, Death::kill);
  }
}

bool Nodes::mark_serving(const Address& node) {
  if (!is_in_state(node, NodeState::starting)) return false;
  lives_.at(node.node).status.state = NodeState::up;
  return true;
}

bool Nodes::mark_failed(const Address& node, std::string reason) {
  if (!is_in_state(node, NodeState::starting) && !serves(node)) return false;
  stop(node.node, Death::kill);
  auto& failed = lives_.at(node.node).status;
  failed.state = NodeState::failed;
  failed.failure = std::move(reason);
  return true;
}

void Nodes::follow(const PeerChanged& peer) {
  const auto& card = peer.card;
  lives_[card.id] = {{card.id, peer.linked ? NodeState::up : NodeState::unknown}, card.incarnation};
  if (raw(card.id) < 0) return;
  std::erase_if(spec_.brokers, [&card](const BrokerSpec& broker) { return broker.id == card.id; });
  // Whether one that has gone is missed is for the controller to say.
  if (!peer.linked && std::ranges::count(spec_.voters, card.id) == 0) return void(lives_.erase(card.id));
  spec_.brokers.insert(std::ranges::lower_bound(spec_.brokers, card.id, {}, &BrokerSpec::id),
                       {card.id, card.rack, card.clients.port, card.clients, spec_.settings, card.link});
}

void Nodes::check_can_resize() const {
  if (!spec_.home) return;
  throw ClusterError(
      "in a distributed cluster a broker joins when `understudy node` starts it, and leaves when that is stopped");
}

BrokerSpec Nodes::add(BrokerSpec broker) {
  check_can_resize();
  if (spec_.brokers.size() >= brokers_max)
    throw ClusterError(fmt::format("a cluster may have {} brokers", brokers_max));
  const auto& last = spec_.brokers.back();
  if (broker.id == no_node && raw(last.id) < INT32_MAX) broker.id = successor(last.id);
  if (raw(broker.id) < 0) throw ClusterError("the new broker needs an id from 0 up");
  if (lives_.contains(broker.id)) throw ClusterError(fmt::format("there is a broker {} already", raw(broker.id)));
  if (std::ranges::count(spec_.voters, raw(broker.id), shown_id) > 0) {
    throw ClusterError(fmt::format("{} is a controller's id", raw(broker.id)));
  }
  const auto highest = std::ranges::max_element(spec_.brokers, {}, &BrokerSpec::port)->port;
  broker.port = reserve_port(spec_.listen_hosts.front(), broker.port, highest);
  for (auto host = spec_.listen_hosts.begin(); const auto& other : last.further_listeners) {
    const auto port = reserve_port(*++host, 0, other.port);
    broker.further_listeners.push_back({port, {other.advertised.host, port}});
  }
  if (broker.advertised.host.empty()) broker.advertised = {last.advertised.host, broker.port};
  if (!broker.settings) broker.settings = spec_.settings;
  spec_.brokers.insert(std::ranges::lower_bound(spec_.brokers, broker.id, {}, &BrokerSpec::id), broker);
  lives_[broker.id].status.id = broker.id;
  start({broker.id});
  return broker;
}

std::int32_t Nodes::reserve_port(const std::string& host, std::int32_t wanted, std::int32_t after) {
  const auto next = after + 1;
  const auto choices = wanted != 0 ? std::vector{wanted} : std::vector{next <= port_max ? next : 0, 0};
  std::string cause;
  for (const auto port : choices) {
    try {
      return runtime_.reserve_port(host, port);
    } catch (const std::system_error& error) {
      cause = error.code().message();
    }
  }
  throw ClusterError(fmt::format("cannot listen on {}:{}: {}", printable(host), wanted, cause));
}

void Nodes::check_removable(NodeId broker) const {
  check_can_resize();
  check_broker_exists(status(), broker);
  if (spec_.brokers.size() == 1) throw ClusterError("the last broker cannot be removed");
  if (std::ranges::count(spec_.voters, broker) > 0) {
    throw ClusterError(fmt::format("broker {} is one of the quorum's voters, which cannot change", raw(broker)));
  }
}

void Nodes::remove(NodeId broker) {
  check_removable(broker);
  stop(broker, Death::kill);
  runtime_.wipe_disk(broker);
  const auto spec = std::ranges::find(spec_.brokers, broker, &BrokerSpec::id);
  runtime_.release_port(spec->port);
  for (const auto& listener : spec->further_listeners) runtime_.release_port(listener.port);
  spec_.brokers.erase(spec);
  lives_.erase(broker);
}

}  // namespace understudy
