#include "runtime/live/tcp_sockets.hpp"

#include "runtime/live/tcp_stream.hpp"
#include "runtime/machine.hpp"

namespace understudy {

TcpSockets::TcpSockets(asio::io_context& io, Loop& loop, const std::vector<TcpSockets*>& all, std::size_t position,
                       std::size_t memory_bytes)
    : io_(io), loop_(loop), all_(all), position_(position), ports_(io, loop), memory_(loop, *this, memory_bytes) {}

// A stream may outlive this, in a handler that was never run.
TcpSockets::~TcpSockets() {
  for (const auto& [id, stream] : streams_) stream->close();
}

TcpStream* TcpSockets::find(SocketId socket) {
  const auto stream = streams_.find(socket);
  return stream == streams_.end() ? nullptr : stream->second.get();
}

// A connection actor is placed by its socket's id.
SocketId TcpSockets::next_id() { return SocketId{++opened_ * all_.size() + position_}; }

void TcpSockets::listen(const SharedLife& life, Listener listener) {
  const auto port = listener.port;
  ports_.listen(port, life->node, [this, life, listener = std::move(listener)](Tcp::socket socket) {
    boost::system::error_code gone;
    const auto peer = socket.remote_endpoint(gone);
    if (gone) return;
    auto& home = *all_[accepted_++ % all_.size()];
    home.loop_.post(
        [&home, life, listener, peer, descriptor = socket.release()] { home.adopt(life, listener, peer, descriptor); });
  });
}

void TcpSockets::adopt(const SharedLife& life, const Listener& listener, const Tcp::endpoint& peer, int descriptor) {
  const auto id = next_id();
  const auto owner = loop_.adopt(life, listener, id, {peer.address().to_string(), peer.port()});
  const auto stream = streams_[id] = std::make_shared<TcpStream>(io_, loop_, id, owner, listener.frame_bytes_max);
  stream->take_over(peer.protocol(), descriptor, listener, memory_);
  if (!life->alive) close(id);
}

SocketId TcpSockets::connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max,
                             const TlsContext* tls) {
  const auto id = next_id();
  (streams_[id] = std::make_shared<TcpStream>(io_, loop_, id, owner, frame_bytes_max))->dial(endpoint, tls);
  return id;
}

void TcpSockets::write_frame(SocketId socket, BytesList parts) {
  auto* stream = find(socket);
  if (stream != nullptr && stream->enqueue(std::move(parts))) written_.push_back(socket);
}

void TcpSockets::flush() {
  for (const auto socket : written_) {
    if (auto* stream = find(socket)) stream->flush();
  }
  written_.clear();
  memory_.enforce();
}

void TcpSockets::granted(SocketId socket) { streams_.at(socket)->resume_large_frame(); }

void TcpSockets::evict(SocketId socket, const std::string& reason) { streams_.at(socket)->fail(reason, true); }

bool TcpSockets::was_backlogged(SocketId socket) {
  auto* stream = find(socket);
  return stream != nullptr && stream->was_backlogged();
}

void TcpSockets::pause_reading(SocketId socket, bool paused, Pauser by) {
  if (auto* stream = find(socket)) stream->pause(paused, by);
}

void TcpSockets::close(SocketId socket) {
  if (const auto stream = streams_.extract(socket)) stream.mapped()->close();
}

void TcpSockets::drop_node(NodeId node) {
  ports_.stop_listening(node);
  disconnect(node);
}

std::int64_t TcpSockets::disconnect(NodeId node) {
  return static_cast<std::int64_t>(std::erase_if(streams_, [this, node](const auto& entry) {
    if (entry.second->owner().node != node) return false;
    entry.second->reset();
    loop_.notify(entry.second->owner(), SocketClosed{entry.first, disconnected});
    return true;
  }));
}

}  // namespace understudy
