#include "runtime/core/links.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "protocol/messages/codec.hpp"
#include "runtime/core/loop.hpp"
#include "runtime/core/world.hpp"

namespace understudy {
namespace {

// News of a reset is not traffic: it is never slowed, held or lost.
bool is_traffic(const Parcel& parcel) { return parcel.delivery.message.get_if<LinkReset>() == nullptr; }

}  // namespace

void Links::carry(NodeId from, Parcel parcel) {
  const auto to = parcel.to.node;
  auto& link = links_[{from, to}];
  const auto& message = parcel.delivery.message;
  auto& lane = link.lanes[raw(message.type().lane)];
  const auto delay = loop_.link_delay();
  if (link.cuts == 0 && delay == Duration::zero() && lane.messages.empty() && !rules_.any()) {
    return loop_.deliver(std::move(parcel));
  }
  link.from = from;
  link.to = to;
  Lateness lateness;
  if (rules_.any() && is_traffic(parcel)) {
    const auto bytes = [&message] { return pack_message(message).size(); };
    lateness = rules_.enter({from, to, message.type().lane, bytes}, loop_.now(), loop_.random());
  }
  lane.messages.push_back({loop_.now() + delay, std::move(parcel), std::move(lateness)});
  if (lane.messages.size() == lane_messages_max) reset_soon(link);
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
  const bool is_cut = link->second.cuts > 0 || rules_.cuts(from, to);
  for (auto& lane : link->second.lanes) {
    auto& messages = lane.messages;
    const auto kept = is_cut ? 0 : loop_.random().between(0, std::ssize(messages));
    const auto is_lost = [](const InFlight& message) { return is_traffic(message.parcel); };
    messages.erase(std::remove_if(messages.begin() + kept, messages.end(), is_lost), messages.end());
    // Its alarm may be for a slowed message that has just been lost.
    if (rules_.slows(from, to)) lane.scheduled = false;
  }
}

void Links::rule_lifted(const FaultRule& rule, bool discard) {
  for (auto& [ends, link] : links_) {
    if (rule.effect == FaultRule::Effect::hold) unhold(link, rule, discard);
    for (auto& lane : link.lanes) {
      // The alarm that is set is now too late.
      if (rule.effect == FaultRule::Effect::slow && rule.is_on_link(link.from, link.to)) lane.scheduled = false;
      release(link, lane);
    }
  }
}

void Links::release(Link& link, LaneQueue& lane) {
  if (link.cuts > 0 || lane.scheduled || (rules_.any() && rules_.stalls(link.from, link.to))) return;
  for (; !lane.messages.empty(); lane.messages.pop_front()) {
    auto& [due, parcel, lateness] = lane.messages.front();
    if (const auto wait = due + lateness.total() - loop_.now(); wait > Duration::zero()) {
      lane.scheduled = true;
      loop_.schedule(wait, [this, &link, &lane] {
        lane.scheduled = false;
        release(link, lane);
      });
      return;
    }
    if (rules_.any() && is_traffic(parcel) && rules_.holds(link.from, link.to, parcel.delivery.message.type().name)) {
      hold(link, std::move(parcel));
    } else {
      loop_.deliver(std::move(parcel));
    }
  }
}

void Links::hold(Link& link, Parcel parcel) {
  link.held.push_back(std::move(parcel));
  if (link.held.size() < lane_messages_max) return;
  link.held.clear();
  reset_soon(link);
}

// What no rule holds any longer goes back to the front of its lane.
void Links::unhold(Link& link, const FaultRule& rule, bool discard) {
  std::vector<Parcel> kept;
  bool lost = false;
  for (; !link.held.empty(); link.held.pop_back()) {
    auto& parcel = link.held.back();
    const auto& type = parcel.delivery.message.type();
    if (discard && rule.holds(link.from, link.to, type.name)) {
      lost = true;
    } else if (rules_.would_hold(link.from, link.to, type.name)) {
      kept.push_back(std::move(parcel));
    } else {
      auto& lane = link.lanes[raw(type.lane)];
      lane.messages.push_front({loop_.now(), std::move(parcel)});
      lane.scheduled = false;
    }
  }
  std::ranges::reverse(kept);
  link.held = std::move(kept);
  if (lost) reset_soon(link);
}

void Links::reset_soon(const Link& link) {
  auto& world = loop_.world();
  world.first_loop().post([&world, from = link.from, to = link.to] { world.reset_link(from, to); });
}

}  // namespace understudy
