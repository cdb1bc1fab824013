#include "runtime/core/links.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/core/loop.hpp"
#include "runtime/core/world.hpp"

namespace understudy {

void Links::carry(NodeId from, Parcel parcel) {
  const auto to = parcel.to.node;
  auto& link = links_[{from, to}];
  auto& lane = link.lanes[raw(parcel.delivery.message.type().lane)];
  const auto delay = loop_.link_delay();
  if (link.cuts == 0 && delay == Duration::zero() && lane.messages.empty()) return loop_.deliver(std::move(parcel));
  lane.messages.push_back({loop_.now() + delay, std::move(parcel)});
  if (lane.messages.size() == lane_messages_max) {
    auto& world = loop_.world();
    world.first_loop().post([&world, from, to] { world.reset_link(from, to); });
  }
  release(link, lane);
}

void Links::cut(NodeId from, NodeId to) { ++links_[{from, to}].cuts; }

void Links::mend(NodeId from, NodeId to) {
  auto& link = links_[{from, to}];
  INVARIANT(link.cuts > 0);
  --link.cuts;
  for (auto& lane : link.lanes) release(link, lane);
}

void Links::reset(NodeId from, NodeId to) {
  const auto link = links_.find({from, to});
  if (link == links_.end()) return;
  for (auto& lane : link->second.lanes) {
    auto& messages = lane.messages;
    const auto kept = link->second.cuts > 0 ? 0 : loop_.random().between(0, std::ssize(messages));
    // News of an earlier reset is not traffic, and is never lost.
    const auto is_traffic = [](const InFlight& held) { return !held.parcel.delivery.message.get_if<LinkReset>(); };
    messages.erase(std::remove_if(messages.begin() + kept, messages.end(), is_traffic), messages.end());
  }
}

void Links::release(Link& link, LaneQueue& lane) {
  if (link.cuts > 0 || lane.scheduled) return;
  while (!lane.messages.empty() && lane.messages.front().due <= loop_.now()) {
    loop_.deliver(std::move(lane.messages.front().parcel));
    lane.messages.pop_front();
  }
  if (lane.messages.empty()) return;
  lane.scheduled = true;
  loop_.schedule(lane.messages.front().due - loop_.now(), [this, &link, &lane] {
    lane.scheduled = false;
    release(link, lane);
  });
}

}  // namespace understudy
