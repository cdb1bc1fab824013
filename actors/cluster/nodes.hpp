#pragma once

#include <map>
#include <vector>

#include "actors/cluster/cluster.hpp"
#include "runtime/runtime.hpp"

namespace understudy {

// Which nodes a cluster has, and their lives.
class Nodes {
 public:
  Nodes(Runtime& runtime, ClusterSpec spec);

  [[nodiscard]] const ClusterSpec& spec() const { return spec_; }
  // ZooKeeper or the controller nodes, and then the brokers by id.
  [[nodiscard]] std::vector<NodeId> ids() const;
  [[nodiscard]] bool is_here(NodeId node) const { return spec_.home.value_or(node) == node; }
  // A node that the cluster does not have is down.
  [[nodiscard]] NodeStatus status(NodeId node) const;
  // Without faults, or what only the nodes themselves can tell.
  [[nodiscard]] ClusterStatus status() const;

  // The first actor of the node's latest incarnation.
  [[nodiscard]] Address address(NodeId node) const;
  // Whether that incarnation has begun to serve, and still does.
  [[nodiscard]] bool serves(const Address& node) const;

  // Leaves out the nodes of other processes, like the next two.
  void start(const std::vector<NodeId>& nodes);
  // Leaves it down, even if it had failed.
  void stop(NodeId node, Death death);
  void stop_all();

  // Both ignore a past incarnation, and say whether they did anything.
  bool mark_serving(const Address& node);
  bool mark_failed(const Address& node, std::string reason);

  void follow(const PeerChanged& peer);

  // These do what `add_broker` and `remove_broker` say, but for the controlled shutdown.
  BrokerSpec add(BrokerSpec broker);
  void check_removable(NodeId broker) const;
  void remove(NodeId broker);

 private:
  struct Life {
    NodeStatus status;
    Incarnation incarnation = any_incarnation;
  };

  [[nodiscard]] bool is_in_state(const Address& node, NodeState state) const;
  void check_can_resize() const;
  [[nodiscard]] std::int32_t reserve_port(const std::string& host, std::int32_t wanted, std::int32_t after);

  Runtime& runtime_;
  ClusterSpec spec_;
  std::map<NodeId, Life> lives_;
};

}  // namespace understudy
