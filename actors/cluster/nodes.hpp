#pragma once

#include <map>
#include <vector>

#include "actors/cluster/cluster.hpp"
#include "runtime/runtime.hpp"

namespace understudy {

// The lives of a cluster's nodes, and the faults in force on them. Faults overlap: a node stays down, or cut off,
// until the last one that holds it so has healed.
class Nodes {
 public:
  Nodes(Runtime& runtime, ClusterSpec spec);

  [[nodiscard]] const ClusterSpec& spec() const { return spec_; }

  void start_all();
  void stop_all();

  // Both ignore a past incarnation, and say whether they did anything.
  bool mark_serving(const Address& node);
  bool mark_failed(const Address& node, std::string reason);

  [[nodiscard]] AppliedFault apply(const Fault& fault, std::vector<NodeId> nodes);
  // Gives the faults that were in force. Healing all also restarts the nodes that failed.
  std::vector<AppliedFault> heal(std::optional<FaultId> id);

  // The first actors of the present incarnations that serve.
  [[nodiscard]] std::vector<Address> serving() const;
  [[nodiscard]] bool serves(const Address& node) const;
  // Without what only the nodes themselves can tell.
  [[nodiscard]] ClusterStatus status() const;

 private:
  struct Life {
    NodeStatus status;
    Incarnation incarnation = any_incarnation;
  };

  void start(const std::vector<NodeId>& nodes);
  void stop(NodeId node, Death death);
  void release(NodeId node);
  void set_links(const std::vector<NodeId>& isolated, void (Runtime::*change)(NodeId, NodeId));
  [[nodiscard]] bool is_held(NodeId node, bool (*by)(FaultKind)) const;
  [[nodiscard]] NodeStatus node_status(NodeId node) const;

  Runtime& runtime_;
  ClusterSpec spec_;
  std::map<NodeId, Life> lives_;
  std::map<FaultId, AppliedFault> faults_;
  FaultId last_fault_{};
};

}  // namespace understudy
