#pragma once

#include "runtime/script/script.hpp"
#include "tools/simulation/event_log.hpp"
#include "tools/simulation/history.hpp"
#include "tools/simulation/plan.hpp"
#include "tools/simulation/replication_checker.hpp"

namespace understudy::simulation {

inline constexpr Instant no_deadline = Instant::max();

// What the workloads and the nemesis of one run share.
struct Stage {
  Script& script;
  const Plan& plan;
  std::vector<Endpoint> bootstrap;
  EventLog& events;
  ReplicationChecker& checker;
  History& history;

  Signal stirred{script};  // A burst has begun, or the workloads are to stop.
  Instant burst_until{};
  bool stopping = false;

  [[nodiscard]] Random& random() const { return script.context().random(); }
};

}  // namespace understudy::simulation
