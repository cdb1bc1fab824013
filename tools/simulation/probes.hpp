#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/cluster/fault.hpp"
#include "runtime/observer.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy::simulation {

using ProbeCounts = std::map<std::string, std::int64_t, std::less<>>;

// Every probe of the mode, with a count of zero.
[[nodiscard]] ProbeCounts all_probes(Mode mode);

// Counts the rare paths that a run takes, so that many runs can say which they never reached.
class Probes final : public Observer {
 public:
  void reached(Probe probe) override;
  void elected(const ElectionReport& report) override;
  void served(const ServedRequest& request) override;
  void partition_changed(const PartitionState& state, bool unclean) override;
  void controller_elected(NodeId broker, ControllerEpoch epoch) override;
  void happened(const Event& event) override;
  void count_fired(const std::vector<AppliedFault>& faults);

  // Only those that were reached.
  [[nodiscard]] const ProbeCounts& counts() const { return counts_; }
  [[nodiscard]] std::int64_t requests() const { return requests_; }

 private:
  ProbeCounts counts_;
  std::int64_t requests_ = 0;
  std::set<PartitionId> being_reassigned_;
};

}  // namespace understudy::simulation
