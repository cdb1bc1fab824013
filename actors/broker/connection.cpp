#include "actors/broker/connection.hpp"

#include <algorithm>

#include "actors/broker/apis/apis.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t deadline_timer = 0;

// Kafka serves one request at a time. Here a run of Produce requests overlaps, so that they share a sync; they are
// still appended and answered in order.
constexpr std::size_t overlapping_calls_max = 256;
constexpr std::size_t overlapping_bytes_max = 8 << 20;

// The socket is not read while this much waits to be started.
constexpr std::size_t waiting_requests_max = 64;
constexpr std::size_t waiting_bytes_max = 1 << 20;

bool is_produce(const kafka::RequestHeader& header) { return header.api_key == produce_api.info.key; }

}  // namespace

class Connection final : public Machine {
 public:
  Connection(Context& context, std::shared_ptr<BrokerState> broker, SocketId socket, const Endpoint& peer)
      : context_(context), client_{context, std::move(broker), peer}, socket_(socket) {
    arm(idle_deadline());
  }

  void receive(Message& message, const Sender& sender) override {
    if (sender.tag != 0) {
      route(message, sender.tag);
    } else if (!message.visit<Frame, Timer, SocketDrained, SocketClosed>([this](auto& event) { on(event); })) {
      unexpected_message(context_, message);
    }
    pump();
  }

 private:
  void route(Message& reply, Tag tag) {
    if (calls_.empty()) return;
    const std::uint32_t position = static_cast<std::uint32_t>(tag >> 32) - calls_.front().serial_;
    if (position >= calls_.size() || calls_[position].answered_) return;
    auto& call = calls_[position];
    call.callbacks_.at(static_cast<std::uint32_t>(tag) - 1)(reply);
    arm(call.deadline_);
  }

  void on(Frame& frame) {
    active_at_ = context_.now();
    try {
      waiting_.push_back(kafka::split_request(std::move(frame.bytes)));
      waiting_bytes_ += waiting_.back().body.size();
    } catch (const Malformed& error) {
      hang_up(fmt::format("a request header is malformed: {}", error.what()));
    }
  }

  void on(SocketDrained& /*event*/) {}

  // A producer with acks=0 may close as soon as it has written, and its records still count.
  void on(SocketClosed& event) {
    context_.log(LogLevel::debug, "the connection from {} closed: {}", client_.peer.text(), event.reason);
    closed_ = true;
    std::erase_if(waiting_, [](const auto& request) { return !is_produce(request.header); });
    if (!calls_.empty() && !is_produce(calls_.front().header_)) calls_.front().respond_with({});
  }

  void on(Timer& /*timer*/) {
    armed_for_ = Instant::max();
    const auto now = context_.now();
    if (calls_.empty() && now >= idle_deadline()) return hang_up("it was idle for connections.max.idle.ms", false);
    for (auto& call : calls_) {
      if (!call.answered_ && call.deadline_ <= now) {
        call.deadline_ = Instant::max();
        std::exchange(call.on_timeout_, nullptr)();
      }
      if (!call.answered_) arm(call.deadline_);
    }
    if (!calls_.empty()) active_at_ = now;
    arm(idle_deadline());
  }

  [[nodiscard]] Instant idle_deadline() const {
    const auto idle_max = client_.broker->settings().connections_max_idle;
    constexpr std::chrono::years never{100};
    return idle_max < 0ms || idle_max > never ? Instant::max() : active_at_ + idle_max;
  }

  // A timer that is set too early is left to ring, which is cheaper than moving it for each request.
  void arm(Instant deadline) {
    if (deadline >= armed_for_) return;
    armed_for_ = deadline;
    context_.set_timer(deadline_timer, deadline - context_.now());
  }

  void pump() {
    send_answers();
    while (!hung_up_ && may_start()) {
      start();
      send_answers();
    }
    if (hung_up_) return;
    const bool all_handed_over = calls_.empty() || calls_.back().overlaps_;
    if (closed_ && waiting_.empty() && all_handed_over) return context_.stop();
    const bool full = waiting_.size() >= waiting_requests_max || waiting_bytes_ >= waiting_bytes_max;
    if (std::exchange(paused_, full) != full) context_.pause_reading(socket_, full);
  }

  void send_answers() {
    for (; !hung_up_ && !calls_.empty() && calls_.front().answered_; calls_.pop_front()) {
      auto& call = calls_.front();
      calls_bytes_ -= call.request_bytes_;
      active_at_ = context_.now();
      if (!call.hang_up_reason_.empty()) hang_up(call.hang_up_reason_, !call.overlaps_);
      if (!call.response_.empty()) context_.write_frame(socket_, std::move(call.response_));
    }
  }

  [[nodiscard]] bool may_start() {
    if (waiting_.empty()) return false;
    if (!calls_.empty()) {
      if (!calls_.back().overlaps_ || !is_produce(waiting_.front().header)) return false;
      if (calls_.size() >= overlapping_calls_max || calls_bytes_ >= overlapping_bytes_max) return false;
    }
    return !context_.was_backlogged(socket_);
  }

  void start() {
    auto request = std::move(waiting_.front());
    waiting_.pop_front();
    auto& call = calls_.emplace_back(client_, std::move(request.header), ++last_serial_);
    call.request_bytes_ = request.body.size();
    waiting_bytes_ -= call.request_bytes_;
    calls_bytes_ += call.request_bytes_;
    serve(call, std::move(request.body));
    if (!call.answered_) arm(call.deadline_);
  }

  void hang_up(const std::string& reason, bool noteworthy = true) {
    context_.log(noteworthy ? LogLevel::info : LogLevel::debug, "closed the connection from {}: {}",
                 client_.peer.text(), reason);
    hung_up_ = true;
    context_.stop();
  }

  Context& context_;
  Client client_;
  SocketId socket_;
  std::deque<kafka::RequestFrame> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::deque<Call> calls_;
  std::size_t calls_bytes_ = 0;
  std::uint32_t last_serial_ = 0;
  Instant active_at_ = context_.now();
  Instant armed_for_ = Instant::max();
  bool paused_ = false;
  bool closed_ = false;
  bool hung_up_ = false;
};

std::unique_ptr<Machine> make_connection(Context& context, std::shared_ptr<BrokerState> broker, SocketId socket,
                                         const Endpoint& peer) {
  return std::make_unique<Connection>(context, std::move(broker), socket, peer);
}

}  // namespace understudy
