#pragma once

#include <array>
#include <deque>
#include <map>

#include "runtime/core/scheduler.hpp"

namespace understudy {

class Loop;

struct Parcel {
  Address to;
  Delivery delivery;
  std::uint64_t instance = 0;  // If set, no later actor at the address may have it.
};

// The far ends of the links between nodes, for the actors of one loop. Cuts, delays and resets are written once here,
// for both runtimes.
class Links {
 public:
  // A link that has this much waiting in a lane resets, as TCP would give up. Senders wait for replies before they
  // send much more, so only a very long cut gets here.
  static constexpr std::size_t lane_messages_max = 1 << 20;

  explicit Links(Loop& loop) : loop_(loop) {}

  void carry(NodeId from, Parcel parcel);
  void cut(NodeId from, NodeId to);
  void mend(NodeId from, NodeId to);
  // Each lane loses a suffix of what it holds.
  void reset(NodeId from, NodeId to);

 private:
  struct InFlight {
    Instant due;
    Parcel parcel;
  };

  struct LaneQueue {
    std::deque<InFlight> messages;
    bool scheduled = false;
  };

  struct Link {
    int cuts = 0;
    std::array<LaneQueue, 2> lanes;
  };

  void release(Link& link, LaneQueue& lane);

  Loop& loop_;
  std::map<std::pair<NodeId, NodeId>, Link> links_;
};

}  // namespace understudy
