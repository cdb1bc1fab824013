#pragma once

#include <array>
#include <deque>
#include <map>

#include "runtime/core/rules.hpp"
#include "runtime/core/scheduler.hpp"

namespace understudy {

class Loop;

struct Parcel {
  Address to;
  Delivery delivery;
  std::uint64_t instance = 0;  // If set, no later actor at the address may have it.
};

// The far ends of the links between nodes, for the actors of one loop. Cuts, delays, holds and resets are written once
// here, for both runtimes.
class Links {
 public:
  // A link that has this much waiting in a lane resets, as TCP would give up. Senders wait for replies before they
  // send much more, so only a very long cut gets here.
  static constexpr std::size_t lane_messages_max = 1 << 20;

  Links(Loop& loop, Rules& rules) : loop_(loop), rules_(rules) {}

  void carry(NodeId from, Parcel parcel);
  void cut(NodeId from, NodeId to);
  void mend(NodeId from, NodeId to);
  // Each lane loses a suffix of what is in flight. What a hold has set aside stays.
  void reset(NodeId from, NodeId to);
  // Call it once the rule is out of `rules`. A link that loses messages to `discard` resets.
  void rule_lifted(const FaultRule& rule, bool discard);

 private:
  struct InFlight {
    Instant due;
    Parcel parcel;
    Lateness lateness;
  };

  struct LaneQueue {
    std::deque<InFlight> messages;
    bool scheduled = false;
  };

  struct Link {
    NodeId from = no_node;
    NodeId to = no_node;
    int cuts = 0;
    std::array<LaneQueue, 2> lanes;
    std::vector<Parcel> held;  // In order. Other messages pass them.
  };

  void release(Link& link, LaneQueue& lane);
  void hold(Link& link, Parcel parcel);
  void unhold(Link& link, const FaultRule& rule, bool discard);
  void reset_soon(const Link& link);

  Loop& loop_;
  Rules& rules_;
  std::map<std::pair<NodeId, NodeId>, Link> links_;
};

}  // namespace understudy
