// One TCP connection, perhaps with TLS, cut into length-prefixed frames.
#pragma once

#include <bitset>
#include <deque>
#include <memory>

#include "runtime/core/loop.hpp"
#include "runtime/live/asio.hpp"
#include "runtime/live/socket_memory.hpp"
#include "runtime/security/tls.hpp"

namespace understudy {

class TcpStream : public std::enable_shared_from_this<TcpStream> {
 public:
  TcpStream(asio::io_context& io, Loop& loop, SocketId id, const Address& owner, std::size_t frame_bytes_max)
      : io_(io), loop_(loop), id_(id), owner_(owner), frame_bytes_max_(frame_bytes_max), socket_(io) {}

  [[nodiscard]] const Address& owner() const { return owner_; }

  // Only an accepted connection counts toward the memory.
  void take_over(const Tcp& protocol, int descriptor, const Listener& listener, SocketMemory& memory);
  void dial(const Endpoint& endpoint, const TlsContext* tls);

  // True if nothing was waiting before.
  bool enqueue(BytesList parts);
  void flush();
  [[nodiscard]] bool was_backlogged();
  void pause(bool paused, Sockets::Pauser by);
  // The memory for its next frame has been granted.
  void resume_large_frame();

  // Tells the owner, and has the socket closed.
  void fail(std::string reason, bool noteworthy = false);
  void close();
  void reset();

 private:
  using AsioError = boost::system::error_code;

  void start();
  AsioError write_what_fits();
  AsioError write_encrypted();
  void drop_written(std::size_t size);
  void count_unsent();

  [[nodiscard]] bool may_read() const;
  [[nodiscard]] std::span<std::uint8_t> space();
  void read();
  void decrypt();
  void got(AsioError error, std::size_t size);
  void advance(std::size_t size);
  void cut_frames();
  void begin_large_frame();
  void hand_over(Bytes frame, bool is_counted);

  asio::io_context& io_;
  Loop& loop_;
  SocketId id_;
  Address owner_;
  std::size_t frame_bytes_max_;
  Tcp::socket socket_;
  SocketMemory* memory_ = nullptr;
  std::optional<TlsSession> tls_;
  Bytes encrypted_in_;
  std::vector<char> encrypted_out_;

  Bytes staging_;
  Bytes large_frame_;
  std::size_t filled_ = 0;        // Of the large frame if there is one, or else of the staging buffer.
  std::size_t awaited_size_ = 0;  // Of a large frame whose start is in the staging buffer, while it waits for memory.
  std::deque<Bytes> outgoing_;
  std::size_t outgoing_bytes_ = 0;
  std::size_t counted_unsent_ = 0;
  std::bitset<2> paused_;  // By Pauser.
  bool started_ = false;
  bool closed_ = false;
  bool reading_ = false;
  bool waiting_to_write_ = false;
  bool wants_drained_ = false;
  bool may_get_word_ = false;
  bool got_word_ = false;
  bool owes_certificate_ = false;  // The owner has yet to hear whom the handshake showed.
};

}  // namespace understudy
