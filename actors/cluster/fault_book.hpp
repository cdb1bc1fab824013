#pragma once

#include <map>
#include <vector>

#include "actors/cluster/nodes.hpp"
#include "actors/cluster/targets.hpp"
#include "runtime/fault_rule.hpp"
#include "runtime/reports/event.hpp"

namespace understudy {

// A cluster's faults, past and present. They overlap: a node stays down, paused or cut off until the last one that
// holds it so has healed.
class FaultBook {
 public:
  FaultBook(Context& context, Runtime& runtime, Nodes& nodes) : context_(context), runtime_(runtime), nodes_(nodes) {}

  // Does all that needs no node's help. That leaves the caller to carry out stop, and to end the `sessions` of
  // expire-session and evict.
  FaultId apply(const Fault& fault, FaultEnds ends, std::int64_t sessions);

  struct Healed {
    std::vector<AppliedFault> faults;
    // A log directory that has met an error stays offline until its node restarts.
    std::vector<NodeId> need_restart;
  };
  // Starts no node. Throws ClusterError if no fault in force has the id, or it has nothing to discard.
  Healed heal(std::optional<FaultId> id, bool discard);
  // Those that are down with no fault to keep them so, and with `failed_too`, those that have failed.
  void start_freed_nodes(bool failed_too);
  // No fault keeps this node down any longer.
  void release(NodeId node);
  // Ends the effects that would keep a node from storing what it holds, ahead of the cluster's stop.
  void thaw();

  [[nodiscard]] bool is_in_force(FaultId id) const { return in_force_.contains(id); }
  [[nodiscard]] bool pauses(NodeId node) const { return is_struck(node, FaultKind::pause); }
  // Throws ClusterError.
  [[nodiscard]] AppliedFault find(FaultId id) const;
  [[nodiscard]] std::vector<AppliedFault> history() const;
  // The nodes' status, with the faults in force.
  [[nodiscard]] ClusterStatus status() const;

 private:
  struct Entry {
    AppliedFault applied;  // Its `fired` leaves out what its rules have counted.
    std::vector<SharedFaultRule> rules;
    std::vector<NodeId> keeps_down;
  };

  void strike_lives(Entry& entry);
  void lift(Entry& entry, bool discard);
  AppliedFault end(FaultId id);
  void report(EventKind kind, const AppliedFault& applied, const std::string& text);
  [[nodiscard]] AppliedFault counted(const Entry& entry) const;
  [[nodiscard]] bool is_struck(NodeId node, FaultKind kind) const;

  Context& context_;
  Runtime& runtime_;
  Nodes& nodes_;
  std::map<FaultId, Entry> in_force_;
  std::map<FaultId, Entry> ended_;
  FaultId last_id_{};
};

}  // namespace understudy
