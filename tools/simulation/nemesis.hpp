#pragma once

#include <map>
#include <memory>
#include <set>

#include "actors/cluster/cluster.hpp"
#include "tools/scenario/lines.hpp"
#include "tools/simulation/stage.hpp"

namespace understudy::simulation {

// Waits for a cluster that nobody is breaking to become healthy. Throws BrokenInvariant if it does not.
Task<> require_healthy(Stage& stage);

// Plays the lines of a schedule, which docs/simulation.md lists. A command may fail, since the cluster is being broken.
class Nemesis {
 public:
  Nemesis(Stage& stage, Runtime& runtime);

  // Throws std::invalid_argument for a line that is wrongly written.
  Task<> play(std::vector<std::string> words, bool in_background);
  // Waits for the lines in the background, for the faults to heal, and for the cluster to be healthy.
  Task<> settle();
  // Every fault up to the last `settle`.
  [[nodiscard]] const std::vector<AppliedFault>& faults() const { return faults_; }

 private:
  using Words = std::vector<std::string>;

  Task<> perform(Words words);
  Task<> perform_at_moment(Words words);
  Task<> run_command(Words words);
  Task<> edit_znode(Words words);
  // From what the checker knows, so that it takes no time and needs no controller. False if it names nobody.
  [[nodiscard]] bool pin_target(std::string& word);

  Stage& stage_;
  Runtime& runtime_;
  // Shared with the checker's callback, which outlives the script.
  std::shared_ptr<std::set<Moment>> wanted_ = std::make_shared<std::set<Moment>>();
  std::map<Moment, NodeId> marked_;
  std::map<Moment, Signal> reached_;
  std::vector<AppliedFault> faults_;
  TaskGroup background_;
};

}  // namespace understudy::simulation
