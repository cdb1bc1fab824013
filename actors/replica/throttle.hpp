// Replication throttles (KIP-73). A broker has one actor for what it sends as a leader and one for what it fetches as a
// follower, so each rate holds across all its partitions and loops. A replica that no throttle covers never uses them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "protocol/records/batch.hpp"
#include "runtime/context.hpp"

namespace understudy {

enum class ThrottleSide : std::uint8_t { leader, follower };

[[nodiscard]] inline Address throttle_address(NodeId broker, ThrottleSide side) {
  return {.node = broker, .role = Role::throttle, .index = raw(side)};
}

[[nodiscard]] MachineFactory throttle_actor(std::int64_t bytes_a_second);

// From the broker.
struct ThrottleRate {
  std::int64_t bytes_a_second = 0;
};

// From a replica. Answered in turn with a ThrottleGrant, whose bytes are charged at once.
struct AskThrottle {};

struct ThrottleGrant {
  ThrottleSide side = ThrottleSide::leader;
  std::size_t bytes = 0;
};

// A fetch moves whole batches, so it may move more or less than was granted. One that keeps a replica in sync needs
// no grant, but as in Kafka its bytes leave less for the others.
struct ThrottleSpent {
  std::size_t granted = 0;
  std::size_t moved = 0;
};

// A replica's side of one throttle.
class Allowance {
 public:
  Allowance(Context& context, ThrottleSide side) : context_(context), side_(side) {}

  // Does nothing while a grant is on its way.
  void ask();
  void note_grant() { asked_ = false; }
  void settle(std::size_t granted, std::span<const Batch> moved = {});

 private:
  Context& context_;
  ThrottleSide side_;
  bool asked_ = false;
};

}  // namespace understudy
