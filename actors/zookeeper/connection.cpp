#include "actors/zookeeper/connection.hpp"

#include <deque>

#include "protocol/malformed.hpp"
#include "runtime/machine.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t handshake_timer = 0;
constexpr Duration handshake_timeout = 10s;
constexpr std::size_t word_size = 4;

// Passed on and not yet answered. The socket is not read while more wait.
constexpr std::size_t unanswered_max = 16;
// Events cannot be held back, so a client that falls this far behind loses its connection.
constexpr std::size_t backlog_bytes_max = std::size_t{64} << 20;

class PortConnection final
    : public TypedMachine<PortConnection, Frame, PortOutput, SocketDrained, SocketClosed, Timer> {
 public:
  PortConnection(Context& context, SocketId socket, Endpoint peer)
      : TypedMachine(context), socket_(socket), peer_(std::move(peer)) {
    context_.set_timer(handshake_timer, handshake_timeout);
  }

  void on(Frame& frame, const Sender& /*sender*/) {
    waiting_.push_back(std::move(frame.bytes));
    pass_on();
  }

  void on(PortOutput& output, const Sender& /*sender*/) {
    for (auto& frame : output.frames) write(std::move(frame));
    for (const auto& event : output.events) write(zk::encode_event(event));
    if (output.last) return context_.stop();
    if (backlog_bytes_ > backlog_bytes_max) return hang_up("it does not read what it asked for");
    if (output.answers) --unanswered_;
    pass_on();
  }

  void on(SocketDrained& /*drained*/, const Sender& /*sender*/) {
    backlog_bytes_ = 0;
    pass_on();
  }

  void on(SocketClosed& closed, const Sender& /*sender*/) { hang_up(closed.reason, LogLevel::debug); }

  void on(Timer& /*timer*/, const Sender& /*sender*/) { hang_up("it asked for no session", LogLevel::debug); }

 private:
  void write(BytesList frame) {
    if (context_.was_backlogged(socket_)) backlog_bytes_ += total_size(frame);
    context_.write_frame(socket_, std::move(frame));
  }

  void pass_on() {
    try {
      for (; !waiting_.empty() && unanswered_ < unanswered_max && !context_.was_backlogged(socket_); ++unanswered_) {
        context_.send(context_.local(Role::zookeeper), decode(std::move(waiting_.front())));
        waiting_.pop_front();
      }
    } catch (const Malformed& error) {
      return hang_up(fmt::format("a request is malformed: {}", error.what()));
    }
    if (const bool full = !waiting_.empty(); std::exchange(paused_, full) != full)
      context_.pause_reading(socket_, full);
  }

  Message decode(Bytes frame) {
    if (std::exchange(greeted_, true)) return zk::decode_request(std::move(frame));
    context_.cancel_timer(handshake_timer);
    if (frame.size() == word_size) return FourLetterWord{std::string(frame.text())};
    return zk::decode_handshake(std::move(frame));
  }

  void hang_up(const std::string& reason, LogLevel level = LogLevel::info) {
    context_.log(level, "closed the connection from {}: {}", peer_.text(), reason);
    context_.send(context_.local(Role::zookeeper), PortClosed{});
    context_.stop();
  }

  SocketId socket_;
  Endpoint peer_;
  std::deque<Bytes> waiting_;
  std::size_t unanswered_ = 0;
  std::size_t backlog_bytes_ = 0;
  bool greeted_ = false;
  bool paused_ = false;
};

}  // namespace

Listener zookeeper_listener(std::int32_t port) {
  return {.port = port,
          .frame_bytes_max = zk::frame_bytes_max,
          .accept = [](Context& context, SocketId socket,
                       const Endpoint& peer) { return std::make_unique<PortConnection>(context, socket, peer); },
          .takes_words = true};
}

}  // namespace understudy
