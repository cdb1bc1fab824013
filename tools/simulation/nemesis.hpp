#pragma once

#include <map>
#include <memory>
#include <set>

#include "actors/cluster/cluster.hpp"
#include "tools/simulation/stage.hpp"

namespace understudy::simulation {

// Waits for a cluster that nobody is breaking to become healthy. Throws BrokenInvariant if it does not.
Task<> require_healthy(Stage& stage);

// Breaks the cluster at random, within what the plan's settings must survive.
class Nemesis {
 public:
  Nemesis(Stage& stage, Runtime& runtime);

  // Waits a while and starts some faults. Each heals by itself, so they may overlap the next round's.
  Task<> play_round();
  Task<> await_healing() { return strikes_.join(); }
  // Faults that hit a running node.
  [[nodiscard]] int fired() const { return fired_; }

 private:
  Task<> strike(std::optional<Moment> moment);
  Task<> strike_links();
  Task<> replace_broker();
  // Gives the node that it happened to, or no_node if it did not come.
  Task<NodeId> await_moment(Moment moment);
  Task<AppliedFault> inject(Fault fault);
  void begin_burst();

  [[nodiscard]] Target draw_target(NodeId marked);
  [[nodiscard]] FaultKind draw_kind();
  [[nodiscard]] Duration draw_duration();
  [[nodiscard]] NodeId draw_broker();

  Stage& stage_;
  Runtime& runtime_;
  Random& random_;
  std::map<NodeId, int> held_down_;
  // Shared with the checker's callback, which outlives the script.
  std::shared_ptr<std::set<Moment>> wanted_ = std::make_shared<std::set<Moment>>();
  std::map<Moment, NodeId> marked_;
  std::map<Moment, Signal> reached_;
  int fired_ = 0;
  TaskGroup strikes_;
};

}  // namespace understudy::simulation
