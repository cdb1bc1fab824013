#pragma once

#include <algorithm>
#include <map>

#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

// How long a node that has failed waits for its restart: longer each time, until it has once lasted a while.
class RestartDelays {
 public:
  [[nodiscard]] Duration next(NodeId node, Instant now) {
    auto& [delay, restarted] = last_[node];
    delay = now - restarted > steady_time ? delay_min : std::clamp(2 * delay, delay_min, delay_max);
    restarted = now + delay;
    return delay;
  }

 private:
  static constexpr Duration delay_min = 100ms;
  static constexpr Duration delay_max = 5s;
  static constexpr Duration steady_time = 30s;

  struct Restart {
    Duration delay{};
    Instant time;
  };

  std::map<NodeId, Restart> last_;
};

}  // namespace understudy
