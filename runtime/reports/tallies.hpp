// Running totals since the runtime started, for metrics. Unlike the histories, they forget nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "protocol/error_code.hpp"
#include "runtime/reports/election_report.hpp"

namespace understudy {

struct TimeHistogram {
  static constexpr auto bounds = std::to_array<Duration>(
      {100us, 250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s, 30s});

  void add(Duration time) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, time) - bounds.begin()));
    sum_s += std::chrono::duration<double>(time).count();
  }

  std::array<std::uint64_t, bounds.size() + 1> counts{};  // The last is of times past every bound.
  double sum_s = 0;
};

struct ControllerTallies {
  std::map<ElectionTrigger, std::uint64_t> elections;  // Those that found a leader.
  std::uint64_t unclean_elections = 0;
  TimeHistogram election_times;  // From when the controller knew until it had told the brokers.
  TimeHistogram failover_times;  // From a fault until the new leader took over.
  std::uint64_t controller_elections = 0;
  std::uint64_t isr_shrinks = 0;
  std::uint64_t isr_expands = 0;
};

struct ApiTallies {
  TimeHistogram times;
  std::map<ErrorCode, std::uint64_t> errors;
};

struct Tallies {
  ControllerTallies controller;
  std::map<NodeId, std::map<std::string, ApiTallies>> requests;  // By broker, and then by API.
};

}  // namespace understudy
