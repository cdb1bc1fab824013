// What a seed does to its cluster, drawn as the lines of a scenario.
#pragma once

#include <string>
#include <vector>

#include "tools/simulation/plan.hpp"

namespace understudy::simulation {

// Lines that stand or fall together. The plan's settings must survive any moves, in any order, so a failure that
// remains when some are left out is still a bug.
using Move = std::string;

// It never looks at the run, so the lines alone replay it.
class Schedule {
 public:
  Schedule(const Plan& plan, std::uint64_t seed) : plan_(plan), random_(seed) {}

  [[nodiscard]] std::vector<Move> workloads() const;
  // A pause, and then faults or an operation. Faults heal by themselves, so they may overlap the next round's.
  [[nodiscard]] std::vector<Move> next_round();

 private:
  Move strike(std::string_view moment);
  std::string node_fault(bool at_a_moment);
  std::string link_fault();
  std::string request_fault();
  Move link_resets();
  Move lost_disk();
  Move quorum_trouble();

  Move interrupted_operation();
  std::string operation();
  std::string reassignment();
  std::string znode_edit();
  Move resize();
  Move unclean_election();

  std::string target(bool at_a_moment);
  std::string broker();
  std::string metadata_node();
  std::string partition();
  std::string time(Duration min, Duration max);
  std::string lasting();
  std::string_view one_of(std::initializer_list<std::string_view> choices);

  const Plan& plan_;
  Random random_;
  std::int32_t brokers_added_ = 0;
};

}  // namespace understudy::simulation
