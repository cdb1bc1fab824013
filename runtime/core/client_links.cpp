#include "runtime/core/client_links.hpp"

#include "runtime/core/loop.hpp"

namespace understudy {
namespace {

// What an item costs besides its bytes, so that empty frames are bounded too.
constexpr std::size_t item_overhead = 64;

struct Write {
  BytesList parts;
};
struct Close {};

}  // namespace

std::pair<NodeId, NodeId> ClientLinks::ends(const Address& owner, Way way) {
  return way == inward ? std::pair(clients_node, owner.node) : std::pair(owner.node, clients_node);
}

bool ClientLinks::diverts(const Address& owner, SocketId socket, Way way) const {
  if (owner.role != Role::connection) return false;
  const auto [from, to] = ends(owner, way);
  return detours_.contains(socket) || rules_.stalls(from, to) || rules_.slows(from, to);
}

bool ClientLinks::receive(const Address& owner, Message& event) {
  std::optional<SocketId> socket;
  event.visit<Frame, SocketClosed>([&socket](const auto& body) { socket = body.socket; });
  if (!socket || !diverts(owner, *socket, inward)) return false;
  const auto* frame = event.get_if<Frame>();
  const auto bytes = frame == nullptr ? 0 : frame->bytes.size();
  add(owner, *socket, inward, std::move(event), bytes);
  return true;
}

bool ClientLinks::write(const Address& owner, SocketId socket, BytesList& parts) {
  if (!diverts(owner, socket, outward)) return false;
  const auto bytes = total_size(parts);
  add(owner, socket, outward, Write{std::move(parts)}, bytes);
  return true;
}

bool ClientLinks::close(const Address& owner, SocketId socket) {
  if (!diverts(owner, socket, outward)) return false;
  add(owner, socket, outward, Close{}, 0);
  return true;
}

bool ClientLinks::was_backlogged(SocketId socket) {
  const auto detour = detours_.find(socket);
  if (detour == detours_.end() || detour->second.queues[outward].bytes <= Sockets::backlog_bytes) return false;
  detour->second.wants_drained = true;
  return true;
}

void ClientLinks::rule_lifted() {
  for (const auto& [socket, detour] : detours_) loop_.post([this, socket = socket] { advance(socket); });
}

void ClientLinks::drop_node(NodeId node) {
  std::erase_if(detours_, [node](const auto& entry) { return entry.second.owner.node == node; });
}

// A live loop reads its sockets between turns, when its clock is stale, so the rest waits for the next turn.
void ClientLinks::add(const Address& owner, SocketId socket, Way way, Message event, std::size_t bytes) {
  auto& detour = detours_[socket];
  detour.owner = owner;
  auto& queue = detour.queues[way];
  if (queue.entered == queue.items.size()) loop_.post([this, socket] { advance(socket); });
  queue.items.push_back({.event = std::move(event), .bytes = bytes});
  queue.bytes += bytes + item_overhead;
}

void ClientLinks::advance(SocketId socket) {
  const auto found = detours_.find(socket);
  if (found == detours_.end()) return;
  auto& detour = found->second;
  const auto inward_due = advance(socket, detour, inward);
  const auto due = std::min(inward_due, advance(socket, detour, outward));
  if (detour.wake_at <= loop_.now()) detour.wake_at = Instant::max();
  if (due < detour.wake_at) {
    detour.wake_at = due;
    loop_.schedule(due - loop_.now(), [this, socket] { advance(socket); });
  }
  const auto& [in, out] = detour.queues;
  if (out.items.empty() && std::exchange(detour.wants_drained, false))
    loop_.notify(detour.owner, SocketDrained{socket});
  const bool full = in.bytes > Sockets::backlog_bytes;
  if (in.items.empty() && out.items.empty()) detours_.erase(found);
  loop_.sockets().pause_reading(socket, full, Sockets::Pauser::fault);
}

Instant ClientLinks::advance(SocketId socket, Detour& detour, Way way) {
  const auto [from, to] = ends(detour.owner, way);
  auto& queue = detour.queues[way];
  for (; queue.entered < queue.items.size(); ++queue.entered) {
    auto& item = queue.items[queue.entered];
    item.entered = loop_.now();
    item.lateness = rules_.enter({from, to, Lane::data, [&item] { return item.bytes; }}, loop_.now(), loop_.random());
  }
  if (rules_.stalls(from, to)) return Instant::max();
  while (queue.entered > 0) {
    const auto due = queue.items.front().entered + queue.items.front().lateness.total();
    if (due > loop_.now()) return due;
    auto item = std::move(queue.items.front());
    queue.items.pop_front();
    --queue.entered;
    queue.bytes -= item.bytes + item_overhead;
    if (way == inward) {
      loop_.deliver({detour.owner, {std::move(item.event), {detour.owner}}});
    } else if (auto* written = item.event.get_if<Write>()) {
      loop_.sockets().write_frame(socket, std::move(written->parts));
    } else {
      loop_.sockets().close(socket);
    }
  }
  return Instant::max();
}

}  // namespace understudy
