#include "runtime/live/tcp_sockets.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <boost/asio/connect.hpp>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <deque>

#include "runtime/machine.hpp"

namespace understudy {
namespace {

using AsioError = boost::system::error_code;

constexpr std::size_t prefix_size = 4;
// Small frames are read many at a time into a buffer of this size, and copied out so that none pins it. The rest of a
// larger frame is read straight into its own buffer.
constexpr std::size_t staging_size = 16 << 10;
constexpr std::size_t pieces_per_write = 64;

}  // namespace

class TcpSockets::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(TcpSockets& sockets, SocketId id, const Address& owner, std::size_t frame_bytes_max)
      : sockets_(sockets), id_(id), owner_(owner), frame_bytes_max_(frame_bytes_max), socket_(sockets.io_) {}

  [[nodiscard]] const Address& owner() const { return owner_; }

  void take_over(const Tcp& protocol, int descriptor, bool takes_words) {
    may_get_word_ = takes_words;
    socket_.assign(protocol, descriptor);
    start();
  }

  void dial(const Endpoint& endpoint) {
    const auto connected = [self = shared_from_this()](AsioError error, auto&&...) {
      error ? self->fail(error.message()) : self->start();
    };
    AsioError not_numeric;
    const auto address = asio::ip::make_address(endpoint.host, not_numeric);
    if (!not_numeric) return socket_.async_connect({address, static_cast<std::uint16_t>(endpoint.port)}, connected);
    auto resolver = std::make_shared<Tcp::resolver>(sockets_.io_);
    resolver->async_resolve(
        endpoint.host, std::to_string(endpoint.port), Tcp::resolver::numeric_service,
        [self = shared_from_this(), resolver, connected](AsioError error, const Tcp::resolver::results_type& found) {
          error || self->closed_ ? connected(error) : void(asio::async_connect(self->socket_, found, connected));
        });
  }

  // True if nothing was waiting before.
  bool enqueue(BytesList parts) {
    const bool first = outgoing_.empty();
    const auto size = total_size(parts);
    if (!got_word_) {
      auto prefix = Bytes::uninitialised(prefix_size);
      boost::endian::store_big_u32(prefix.writable().data(), static_cast<std::uint32_t>(size));
      outgoing_.push_back(std::move(prefix));
      outgoing_bytes_ += prefix_size;
    }
    for (auto& part : parts) {
      if (!part.empty()) outgoing_.push_back(std::move(part));
    }
    outgoing_bytes_ += size;
    return first;
  }

  void flush() {
    if (!started_ || closed_ || waiting_to_write_) return;
    const auto error = write_what_fits();
    if (error == asio::error::would_block) {
      waiting_to_write_ = true;
      socket_.async_wait(Tcp::socket::wait_write, [self = shared_from_this()](AsioError) {
        self->waiting_to_write_ = false;
        self->flush();
      });
    } else if (error) {
      fail(error.message());
    } else if (std::exchange(wants_drained_, false)) {
      sockets_.loop_.notify(owner_, SocketDrained{id_});
    }
  }

  bool was_backlogged() {
    wants_drained_ = wants_drained_ || outgoing_bytes_ > backlog_bytes;
    return wants_drained_;
  }

  void pause(bool paused, Pauser by) {
    paused_[raw(by)] = paused;
    read();
  }

  void close() {
    if (started_ && !closed_) write_what_fits();
    closed_ = true;
    AsioError ignored;
    socket_.close(ignored);
  }

  void reset() {
    closed_ = true;
    AsioError ignored;
    socket_.set_option(Tcp::socket::linger(true, 0), ignored);
    close();
  }

 private:
  void start() {
    if (closed_) return;
    AsioError ignored;  // A connection that is already dead fails its first read.
    socket_.set_option(Tcp::no_delay(true), ignored);
    socket_.non_blocking(true, ignored);
    started_ = true;
    read();
    flush();
  }

  AsioError write_what_fits() {
    while (!outgoing_.empty()) {
      std::array<asio::const_buffer, pieces_per_write> pieces;
      const auto count = std::min(outgoing_.size(), pieces.size());
      for (std::size_t index = 0; index < count; ++index)
        pieces[index] = {outgoing_[index].data(), outgoing_[index].size()};
      AsioError error;
      auto written = socket_.write_some(std::span(pieces.data(), count), error);
      if (error) return error;
      outgoing_bytes_ -= written;
      for (; !outgoing_.empty() && written >= outgoing_.front().size(); outgoing_.pop_front()) {
        written -= outgoing_.front().size();
      }
      if (written > 0) outgoing_.front() = outgoing_.front().slice(written, outgoing_.front().size() - written);
    }
    return {};
  }

  void read() {
    if (!started_ || closed_ || paused_.any() || reading_ || got_word_) return;
    reading_ = true;
    const auto space = (large_frame_.empty() ? staging_ : large_frame_).writable().subspan(filled_);
    socket_.async_read_some(asio::buffer(space.data(), space.size()),
                            [self = shared_from_this()](AsioError error, std::size_t size) { self->got(error, size); });
  }

  void got(AsioError error, std::size_t size) {
    reading_ = false;
    if (closed_) return;
    if (error) return fail(error == asio::error::eof ? "the peer closed the connection" : error.message());
    filled_ += size;
    if (large_frame_.empty()) {
      cut_frames();
    } else if (filled_ == large_frame_.size()) {
      filled_ = 0;
      sockets_.loop_.notify(owner_, Frame{id_, std::exchange(large_frame_, {})});
    }
    read();
  }

  void cut_frames() {
    auto rest = staging_.span().first(filled_);
    if (rest.size() >= prefix_size && std::exchange(may_get_word_, false)) {
      const auto word = rest.first(prefix_size);
      // Nothing more is read, so a peer that closes its half at once still gets its answer.
      got_word_ = std::ranges::all_of(word, [](std::uint8_t letter) { return letter >= 'a' && letter <= 'z'; });
      if (got_word_) return sockets_.loop_.notify(owner_, Frame{id_, Bytes::copy_of(word)});
    }
    while (rest.size() >= prefix_size) {
      const auto stated = boost::endian::load_big_s32(rest.data());
      const auto size = static_cast<std::size_t>(stated);
      if (stated < 0 || size > frame_bytes_max_) return fail(oversized(stated, frame_bytes_max_));
      const auto body = rest.subspan(prefix_size);
      if (prefix_size + size > staging_size) {
        large_frame_ = Bytes::uninitialised(size);
        std::memcpy(large_frame_.writable().data(), body.data(), body.size());
        filled_ = body.size();
        return;
      }
      if (body.size() < size) break;
      sockets_.loop_.notify(owner_, Frame{id_, Bytes::copy_of(body.first(size))});
      rest = body.subspan(size);
    }
    std::memmove(staging_.writable().data(), rest.data(), rest.size());
    filled_ = rest.size();
  }

  void fail(std::string reason) {
    if (closed_) return;
    const auto self = shared_from_this();
    sockets_.loop_.notify(owner_, SocketClosed{id_, std::move(reason)});
    sockets_.close(id_);
  }

  TcpSockets& sockets_;
  SocketId id_;
  Address owner_;
  std::size_t frame_bytes_max_;
  Tcp::socket socket_;
  Bytes staging_ = Bytes::uninitialised(staging_size);
  Bytes large_frame_;
  std::size_t filled_ = 0;  // Of the large frame if there is one, or else of the staging buffer.
  std::deque<Bytes> outgoing_;
  std::size_t outgoing_bytes_ = 0;
  std::bitset<2> paused_;  // By Pauser.
  bool started_ = false;
  bool closed_ = false;
  bool reading_ = false;
  bool waiting_to_write_ = false;
  bool wants_drained_ = false;
  bool may_get_word_ = false;
  bool got_word_ = false;
};

TcpSockets::TcpSockets(asio::io_context& io, Loop& loop, const std::vector<TcpSockets*>& all, std::size_t position)
    : io_(io), loop_(loop), all_(all), position_(position), ports_(io, loop) {}

TcpSockets::~TcpSockets() = default;

TcpSockets::Stream* TcpSockets::find(SocketId socket) {
  const auto stream = streams_.find(socket);
  return stream == streams_.end() ? nullptr : stream->second.get();
}

// A connection actor is placed by its socket's id.
SocketId TcpSockets::next_id() { return SocketId{++opened_ * all_.size() + position_}; }

void TcpSockets::listen(const SharedLife& life, Listener listener) {
  const auto port = listener.port;
  ports_.listen(port, life->node, [this, life, listener = std::move(listener)](Tcp::socket socket) {
    AsioError gone;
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
  const auto stream = streams_[id] = std::make_shared<Stream>(*this, id, owner, listener.frame_bytes_max);
  stream->take_over(peer.protocol(), descriptor, listener.takes_words);
  if (!life->alive) close(id);
}

SocketId TcpSockets::connect(const Address& owner, const Endpoint& endpoint, std::size_t frame_bytes_max) {
  const auto id = next_id();
  (streams_[id] = std::make_shared<Stream>(*this, id, owner, frame_bytes_max))->dial(endpoint);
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
}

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
