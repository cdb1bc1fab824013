// Opening sockets for CAF, whose own way blocks the thread that serves every other connection.
#pragma once

#include <array>
#include <stop_token>
#include <string>

#include "protocol/messages/metadata.hpp"
#include "runtime/time.hpp"

namespace understudy {

struct CallOutcome {
  std::array<int, 2> sockets{-1, -1};  // One for each lane, or neither.
  bool refused = false;                // The host answered, and nothing listens there.
};

// Blocks, so it needs a thread of its own.
[[nodiscard]] CallOutcome call_node(const Endpoint& link, Duration timeout, const std::stop_token& stop);

// Gives the listening socket. Throws std::runtime_error.
[[nodiscard]] int listen_for_nodes(const Endpoint& link);

}  // namespace understudy
