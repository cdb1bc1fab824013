#include "runtime/live/tcp_stream.hpp"

#include <algorithm>
#include <array>
#include <boost/asio/connect.hpp>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "runtime/machine.hpp"

namespace understudy {
namespace {

constexpr std::size_t prefix_size = 4;
// Small frames are read many at a time into a buffer of this size, and copied out so that none pins it. The rest of a
// larger frame is read straight into its own buffer.
constexpr std::size_t staging_size = 16 << 10;
constexpr std::size_t pieces_per_write = 64;
constexpr std::size_t tls_record_size = 16 << 10;
constexpr std::size_t encrypted_bytes_per_call = 4 * tls_record_size;
// A connection holds few frames, so those below this are not worth counting.
constexpr std::size_t counted_size_min = 1 << 10;

}  // namespace

void TcpStream::take_over(const Tcp& protocol, int descriptor, const Listener& listener, SocketMemory& memory) {
  memory_ = &memory;
  may_get_word_ = listener.takes_words;
  owes_certificate_ = listener.tls != nullptr;
  if (listener.tls) tls_.emplace(*listener.tls, std::nullopt);
  socket_.assign(protocol, descriptor);
  start();
}

void TcpStream::dial(const Endpoint& endpoint, const TlsContext* tls) {
  if (tls != nullptr) tls_.emplace(*tls, endpoint.host);
  const auto connected = [self = shared_from_this()](AsioError error, auto&&...) {
    error ? self->fail(error.message()) : self->start();
  };
  AsioError not_numeric;
  const auto address = asio::ip::make_address(endpoint.host, not_numeric);
  if (!not_numeric) return socket_.async_connect({address, static_cast<std::uint16_t>(endpoint.port)}, connected);
  auto resolver = std::make_shared<Tcp::resolver>(io_);
  resolver->async_resolve(
      endpoint.host, std::to_string(endpoint.port), Tcp::resolver::numeric_service,
      [self = shared_from_this(), resolver, connected](AsioError error, const Tcp::resolver::results_type& found) {
        error || self->closed_ ? connected(error) : void(asio::async_connect(self->socket_, found, connected));
      });
}

void TcpStream::start() {
  if (closed_) return;
  AsioError ignored;  // A connection that is already dead fails its first read.
  socket_.set_option(Tcp::no_delay(true), ignored);
  socket_.non_blocking(true, ignored);
  staging_ = Bytes::uninitialised(staging_size);
  if (tls_) encrypted_in_ = Bytes::uninitialised(encrypted_bytes_per_call);
  started_ = true;
  read();
  flush();
}

void TcpStream::fail(std::string reason, bool noteworthy) {
  if (closed_) return;
  const auto self = shared_from_this();
  loop_.notify(owner_, SocketClosed{id_, std::move(reason), noteworthy});
  loop_.sockets().close(id_);
}

void TcpStream::close() {
  if (started_ && !closed_) write_what_fits();
  closed_ = true;
  AsioError ignored;
  socket_.close(ignored);
  outgoing_.clear();
  if (memory_ != nullptr) std::exchange(memory_, nullptr)->forget(id_);
}

void TcpStream::reset() {
  closed_ = true;
  AsioError ignored;
  socket_.set_option(Tcp::socket::linger(true, 0), ignored);
  close();
}

// Writing.

bool TcpStream::enqueue(BytesList parts) {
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
  if (waiting_to_write_) count_unsent();
  return first;
}

void TcpStream::flush() {
  if (!started_ || closed_ || waiting_to_write_) return;
  const auto error = write_what_fits();
  count_unsent();
  if (error == asio::error::would_block) {
    waiting_to_write_ = true;
    socket_.async_wait(Tcp::socket::wait_write, [self = shared_from_this()](AsioError) {
      self->waiting_to_write_ = false;
      self->flush();
    });
  } else if (error) {
    fail(error.message());
  } else if (outgoing_.empty() && std::exchange(wants_drained_, false)) {
    loop_.notify(owner_, SocketDrained{id_});
  }
}

bool TcpStream::was_backlogged() {
  wants_drained_ = wants_drained_ || outgoing_bytes_ > Sockets::backlog_bytes;
  return wants_drained_;
}

void TcpStream::count_unsent() {
  const auto before = std::exchange(counted_unsent_, outgoing_bytes_);
  if (memory_ == nullptr || before == outgoing_bytes_) return;
  before < outgoing_bytes_ ? memory_->take(id_, outgoing_bytes_ - before)
                           : memory_->give_back(id_, before - outgoing_bytes_, outgoing_.empty());
}

TcpStream::AsioError TcpStream::write_what_fits() {
  if (tls_) return write_encrypted();
  while (!outgoing_.empty()) {
    std::array<asio::const_buffer, pieces_per_write> pieces;
    const auto count = std::min(outgoing_.size(), pieces.size());
    for (std::size_t index = 0; index < count; ++index)
      pieces[index] = {outgoing_[index].data(), outgoing_[index].size()};
    AsioError error;
    const auto written = socket_.write_some(std::span(pieces.data(), count), error);
    if (error) return error;
    drop_written(written);
  }
  return {};
}

// A little at a time, so that a reply that is not being read is never there twice.
TcpStream::AsioError TcpStream::write_encrypted() {
  while (true) {
    while (encrypted_out_.size() < encrypted_bytes_per_call && !outgoing_.empty() && tls_->is_established()) {
      std::array<std::uint8_t, tls_record_size> record;
      std::size_t size = 0;
      for (auto piece = outgoing_.begin(); piece != outgoing_.end() && size < record.size(); ++piece) {
        const auto count = std::min(piece->size(), record.size() - size);
        std::copy_n(piece->data(), count, record.data() + size);
        size += count;
      }
      try {
        tls_->write({record.data(), size}, encrypted_out_);
      } catch (const TlsError&) {
        return asio::error::connection_aborted;
      }
      drop_written(size);
    }
    if (encrypted_out_.empty()) return {};
    AsioError error;
    const auto written = socket_.write_some(asio::buffer(encrypted_out_), error);
    if (error) return error;
    encrypted_out_.erase(encrypted_out_.begin(), encrypted_out_.begin() + static_cast<std::ptrdiff_t>(written));
  }
}

void TcpStream::drop_written(std::size_t size) {
  outgoing_bytes_ -= size;
  for (; !outgoing_.empty() && size >= outgoing_.front().size(); outgoing_.pop_front())
    size -= outgoing_.front().size();
  if (size > 0) outgoing_.front() = outgoing_.front().slice(size, outgoing_.front().size() - size);
}

// Reading.

void TcpStream::pause(bool paused, Sockets::Pauser by) {
  paused_[raw(by)] = paused;
  read();
}

bool TcpStream::may_read() const {
  return started_ && !closed_ && paused_.none() && !reading_ && !got_word_ && awaited_size_ == 0;
}

std::span<std::uint8_t> TcpStream::space() {
  return (large_frame_.empty() ? staging_ : large_frame_).writable().subspan(filled_);
}

void TcpStream::read() {
  const auto self = shared_from_this();
  if (tls_) decrypt();
  if (!may_read()) return;
  reading_ = true;
  const auto into = tls_ ? encrypted_in_.writable() : space();
  socket_.async_read_some(asio::buffer(into.data(), into.size()),
                          [self](AsioError error, std::size_t size) { self->got(error, size); });
}

void TcpStream::decrypt() {
  try {
    for (std::size_t size = 1; size > 0 && may_read();) {
      size = tls_->read(space(), encrypted_out_);
      if (tls_->is_established() && std::exchange(owes_certificate_, false)) {
        loop_.notify(owner_, CertificateShown{tls_->peer_subject()});
      }
      if (size > 0) advance(size);
    }
  } catch (const TlsError& error) {
    return fail(error.what(), owes_certificate_);
  }
  flush();
}

void TcpStream::got(AsioError error, std::size_t size) {
  reading_ = false;
  if (closed_) return;
  if (error) return fail(error == asio::error::eof ? "the peer closed the connection" : error.message());
  tls_ ? tls_->receive(encrypted_in_.span().first(size)) : advance(size);
  read();
}

void TcpStream::advance(std::size_t size) {
  filled_ += size;
  if (large_frame_.empty()) return cut_frames();
  if (filled_ < large_frame_.size()) return;
  filled_ = 0;
  hand_over(std::exchange(large_frame_, {}), true);
}

void TcpStream::cut_frames() {
  auto rest = staging_.span().first(filled_);
  if (rest.size() >= prefix_size && std::exchange(may_get_word_, false)) {
    const auto word = rest.first(prefix_size);
    // Nothing more is read, so a peer that closes its half at once still gets its answer.
    got_word_ = std::ranges::all_of(word, [](std::uint8_t letter) { return letter >= 'a' && letter <= 'z'; });
    if (got_word_) return loop_.notify(owner_, Frame{id_, Bytes::copy_of(word)});
  }
  while (rest.size() >= prefix_size) {
    const auto stated = boost::endian::load_big_s32(rest.data());
    const auto size = static_cast<std::size_t>(stated);
    if (stated < 0 || size > frame_bytes_max_) return fail(Sockets::oversized(stated, frame_bytes_max_), true);
    const auto body = rest.subspan(prefix_size);
    if (prefix_size + size > staging_size) {
      awaited_size_ = size;
      rest = body;
      break;
    }
    if (body.size() < size) break;
    hand_over(Bytes::copy_of(body.first(size)), false);
    rest = body.subspan(size);
  }
  std::memmove(staging_.writable().data(), rest.data(), rest.size());
  filled_ = rest.size();
  if (awaited_size_ > 0 && (memory_ == nullptr || memory_->ask(id_, awaited_size_))) begin_large_frame();
}

void TcpStream::begin_large_frame() {
  large_frame_ = Bytes::uninitialised(std::exchange(awaited_size_, 0));
  std::memcpy(large_frame_.writable().data(), staging_.data(), filled_);
}

void TcpStream::resume_large_frame() {
  begin_large_frame();
  read();
}

void TcpStream::hand_over(Bytes frame, bool is_counted) {
  const auto size = frame.size();
  std::shared_ptr<void> charge;
  if (memory_ != nullptr && size >= counted_size_min) {
    if (!is_counted) memory_->take(id_, size);
    charge = {nullptr, [stream = weak_from_this(), size](void* /*nothing*/) {
                const auto self = stream.lock();
                if (self && self->memory_ != nullptr) self->memory_->give_back(self->id_, size, true);
              }};
  }
  loop_.notify(owner_, Frame{id_, std::move(frame), std::move(charge)});
}

}  // namespace understudy
