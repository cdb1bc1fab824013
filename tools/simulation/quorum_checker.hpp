#pragma once

#include <map>
#include <set>
#include <vector>

#include "runtime/observer.hpp"
#include "runtime/reports/quorum_report.hpp"
#include "tools/simulation/event_log.hpp"

namespace understudy::simulation {

// Checks Raft's safety properties at every step, against its own record of the committed metadata log. It shares no
// code with the voters. Each call may throw BrokenInvariant.
class QuorumChecker final : public Observer {
 public:
  QuorumChecker(EventLog& events, std::size_t voters) : events_(events), voters_(voters) {}

  void quorum_stepped(const QuorumReport& report) override;

 private:
  struct Entry {
    ControllerEpoch epoch{};
    std::uint32_t checksum = 0;
  };

  void voted(const QuorumReport& report);
  void won(const QuorumReport& report);
  void applied(const QuorumReport& report);

  EventLog& events_;
  std::size_t voters_;
  std::map<ControllerEpoch, std::map<NodeId, NodeId>> votes_;
  std::map<LogTip, std::set<NodeId>> copies_;
  std::vector<Entry> committed_;
  std::map<ControllerEpoch, LogTip> committed_by_leader_;
};

}  // namespace understudy::simulation
