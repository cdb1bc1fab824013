#include "runtime/simulated/memory_sockets.hpp"

#include <algorithm>

#include "runtime/machine.hpp"

namespace understudy {

MemorySockets::End* MemorySockets::find(SocketId socket) {
  const auto end = ends_.find(socket);
  return end == ends_.end() ? nullptr : &end->second;
}

void MemorySockets::listen(const SharedLife& life, Listener listener) {
  const auto port = listener.port;
  ports_[port] = {life, std::move(listener)};
}

// Nothing is encrypted, and no certificate is shown.
SocketId MemorySockets::connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max,
                                const TlsContext* /*tls*/) {
  const auto client = last_id_ = successor(last_id_);
  const auto server = last_id_ = successor(last_id_);
  ends_[client] = {.owner = owner, .frame_bytes_max = frame_bytes_max, .peer = server};
  const auto port = ports_.find(endpoint.port);
  if (port == ports_.end()) {
    loop_.schedule(loop_.link_delay(), [this, client] { fail(client, "Connection refused"); });
    return client;
  }
  const auto& [life, listener] = port->second;
  const Endpoint peer{"127.0.0.1", static_cast<std::int32_t>(raw(client) % 65536)};
  ends_[server] = {
      .owner = loop_.adopt(life, listener, server, peer), .frame_bytes_max = listener.frame_bytes_max, .peer = client};
  return client;
}

void MemorySockets::write_frame(SocketId socket, BytesList parts) {
  // The receiver may write to its frame, so it must not share the sender's buffer.
  if (const auto* end = find(socket)) transmit(end->peer, Bytes::copy_of(Bytes::join(parts).span()));
}

void MemorySockets::transmit(SocketId to, std::optional<Bytes> frame) {
  auto* end = find(to);
  if (end == nullptr) return;
  if (frame) end->incoming_bytes += frame->size();
  end->incoming.push_back({loop_.now() + loop_.link_delay(), std::move(frame)});
  release(to);
}

void MemorySockets::release(SocketId socket) {
  auto* end = find(socket);
  if (end == nullptr || end->paused.any() || end->scheduled) return;
  while (!end->incoming.empty() && end->incoming.front().due <= loop_.now()) {
    auto frame = std::move(end->incoming.front().frame);
    end->incoming.pop_front();
    if (!frame) return fail(socket, "the peer closed the connection");
    if (frame->size() > end->frame_bytes_max) return fail(socket, oversized(std::ssize(*frame), end->frame_bytes_max));
    end->incoming_bytes -= frame->size();
    loop_.notify(end->owner, Frame{socket, std::move(*frame)});
  }
  if (end->incoming.empty()) {
    auto* peer = find(end->peer);
    if (peer != nullptr && std::exchange(peer->wants_drained, false))
      loop_.notify(peer->owner, SocketDrained{end->peer});
    return;
  }
  end->scheduled = true;
  loop_.schedule(end->incoming.front().due - loop_.now(), [this, socket] {
    if (auto* later = find(socket)) later->scheduled = false;
    release(socket);
  });
}

bool MemorySockets::was_backlogged(SocketId socket) {
  auto* end = find(socket);
  const auto* peer = end == nullptr ? nullptr : find(end->peer);
  if (peer == nullptr || peer->incoming_bytes <= backlog_bytes) return false;
  end->wants_drained = true;
  return true;
}

void MemorySockets::pause_reading(SocketId socket, bool paused, Pauser by) {
  if (auto* end = find(socket)) end->paused[raw(by)] = paused;
  release(socket);
}

void MemorySockets::fail(SocketId socket, std::string reason) {
  if (const auto* end = find(socket)) loop_.notify(end->owner, SocketClosed{socket, std::move(reason)});
  close(socket);
}

void MemorySockets::close(SocketId socket) {
  if (const auto end = ends_.extract(socket)) transmit(end.mapped().peer, std::nullopt);
}

void MemorySockets::drop_node(NodeId node) {
  std::erase_if(ports_, [node](const auto& port) { return port.second.life->node == node; });
  for (const auto socket : sockets_of(node)) reset(socket);
}

std::int64_t MemorySockets::disconnect(NodeId node) {
  const auto sockets = sockets_of(node);
  for (const auto socket : sockets) {
    loop_.notify(ends_.at(socket).owner, SocketClosed{socket, disconnected});
    reset(socket);
  }
  return std::ssize(sockets);
}

std::vector<SocketId> MemorySockets::sockets_of(NodeId node) const {
  std::vector<SocketId> sockets;
  for (const auto& [socket, end] : ends_) {
    if (end.owner.node == node) sockets.push_back(socket);
  }
  return sockets;
}

void MemorySockets::reset(SocketId socket) {
  if (auto* peer = find(ends_.at(socket).peer)) {
    peer->incoming.resize(loop_.random().below(peer->incoming.size() + 1));
    peer->incoming_bytes = 0;
    for (const auto& kept : peer->incoming) peer->incoming_bytes += kept.frame ? kept.frame->size() : 0;
  }
  close(socket);
}

}  // namespace understudy
