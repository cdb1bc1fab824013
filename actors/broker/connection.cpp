#include "actors/broker/connection.hpp"

#include <algorithm>
#include <map>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/sasl.hpp"
#include "actors/broker/call_faults.hpp"
#include "actors/broker/merged_mailbox.hpp"
#include "actors/broker/refusal.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/client_reports.hpp"
#include "runtime/reports/report_clock.hpp"
#include "runtime/reports/served_request.hpp"
#include "runtime/text.hpp"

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

// A connection that has not shown who it is may not stay for long.
constexpr Duration login_time_max = 30s;
// Toward request_percentage, in hundredths of a second.
constexpr double request_cost = 0.01;

bool is_produce(const kafka::RequestHeader& header) { return header.api_key == produce_api.info.key; }

struct WaitingRequest : kafka::RequestFrame {
  Instant arrived_at;
  std::shared_ptr<void> charge;
  bool abandoned = false;  // Its client has gone, so it is not served.
};

}  // namespace

class Connection final : public Machine {
 public:
  Connection(Context& context, std::shared_ptr<BrokerState> broker, const ListenerSettings* listener, SocketId socket,
             const Endpoint& peer)
      : context_(context), client_{context, std::move(broker), peer, listener}, socket_(socket) {
    tell_merged_mailbox(ConnectionOpened{});
    if (const auto refusal = client_.broker->admit(peer.host, context.now()); !refusal.empty()) {
      hang_up(refusal);
      return;
    }
    is_counted_ = true;
    client_.become(client_.session.user);
    if (listener != nullptr && listener->protocol.sasl) client_.session.stage = Session::Stage::awaits_handshake;
    awaits_certificate_ = listener != nullptr && listener->tls;
    arm(idle_deadline());
  }

  ~Connection() override {
    if (is_counted_) client_.broker->count_closed(client_.peer.host);
  }

  void receive(Message& message, const Sender& sender) override {
    if (sender.tag != 0) {
      route(message, sender.tag);
    } else if (!message.visit<Frame, Timer, SocketDrained, SocketClosed, RequestRuleRemoved, QueueMarker,
                              CertificateShown>([this](auto& event) { on(event); })) {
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
    arm_for(call);
  }

  void on(Frame& frame) {
    active_at_ = context_.now();
    awaits_certificate_ = false;
    if (client_.session.stage == Session::Stage::awaits_bare_message) return take_bare_message(frame.bytes);
    try {
      const auto& request = waiting_.emplace_back(WaitingRequest{kafka::split_request(std::move(frame.bytes)),
                                                                 report_clock(context_), std::move(frame.charge)});
      waiting_bytes_ += request.body.size();
      if (is_produce(request.header)) {
        const auto serial = last_serial_ + static_cast<std::uint32_t>(waiting_.size());
        context_.observer().produce_arrived({context_.self(), serial}, request.header.client_id);
      }
    } catch (const Malformed& error) {
      hang_up(fmt::format("a request header is malformed: {}", error.what()));
    }
  }

  void take_bare_message(const Bytes& message) {
    const auto step = take_sasl_message(client_, message.text());
    if (step.failure.empty()) context_.write_frame(socket_, {Bytes::copy_of(step.reply)});
  }

  void on(CertificateShown& certificate) {
    awaits_certificate_ = false;
    if (certificate.subject.empty() || client_.listener->protocol.sasl) return;
    auto name = client_.listener->principal_rules.name_of(certificate.subject);
    if (!name) return hang_up("none of ssl.principal.mapping.rules matches " + quote(certificate.subject));
    client_.become(std::move(*name));
  }

  void on(SocketDrained& /*event*/) {}

  void on(QueueMarker& /*marker*/) { marker_ = last_serial_ + static_cast<std::uint32_t>(waiting_.size()); }

  void pass_marker() {
    const auto is_ahead = [last = marker_.value_or(0)](const Call& call) {
      return static_cast<std::int32_t>(last - call.serial_) >= 0 && call.answered_ && call.faults_ &&
             call.faults_->delay;
    };
    if (!marker_ || std::ranges::any_of(calls_, is_ahead)) return;
    marker_.reset();
    tell_merged_mailbox(QueueMarker{});
  }

  void tell_merged_mailbox(auto news) {
    if (!client_.broker->settings().controller.separate_control_plane)
      context_.send(context_.local(Role::broker), news);
  }

  // A producer with acks=0 may close as soon as it has written, and its records still count.
  void on(SocketClosed& event) {
    context_.log(client_.level_for(event.noteworthy), "the connection from {} closed: {}", client_.peer.text(),
                 event.reason);
    closed_ = true;
    // It was cut off for what it held, so its requests must not go on holding that.
    if (event.noteworthy) waiting_.clear();
    // Like late packets, a held request and those behind it still arrive.
    if (!calls_.empty() && calls_.back().faults_ && calls_.back().faults_->was_held) return;
    for (auto& request : waiting_) request.abandoned = !is_produce(request.header);
    if (!calls_.empty() && !is_produce(calls_.front().header_)) calls_.front().respond_with({}, calls_.front().error_);
  }

  void on(const RequestRuleRemoved& removal) {
    watched_.erase(removal.id);
    const auto lets_go = [&removal](SharedRequestRule& rule) {
      return rule && rule->id == removal.id && std::exchange(rule, nullptr);
    };
    for (auto& call : calls_) {
      if (!call.faults_) continue;
      auto& faults = *call.faults_;
      if (lets_go(faults.delay) || lets_go(faults.hold_response)) faults.drops_response |= removal.discard;
      if (!lets_go(faults.hold_request)) continue;
      if (removal.discard) {
        call.hang_up(fmt::format("fault {} discarded a request", removal.id));
      } else {
        serve(call, std::move(faults.held_body));
        arm_for(call);
      }
    }
  }

  void on(Timer& /*timer*/) {
    armed_for_ = Instant::max();
    const auto now = context_.now();
    if (calls_.empty() && now >= idle_deadline())
      return hang_up(is_known() ? "it was idle for connections.max.idle.ms" : "it did not log in", false);
    for (auto& call : calls_) {
      if (!call.answered_ && call.deadline_ <= now) {
        call.deadline_ = Instant::max();
        std::exchange(call.on_timeout_, nullptr)();
      }
      arm_for(call);
    }
    if (!calls_.empty()) active_at_ = now;
    arm(idle_deadline());
  }

  [[nodiscard]] bool is_known() const {
    return !awaits_certificate_ && (client_.session.stage == Session::Stage::open || client_.session.has_logged_in);
  }

  [[nodiscard]] Instant idle_deadline() const {
    if (!is_known()) return opened_at_ + login_time_max;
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

  // For the call's timeout, or once it is answered, for the end of a fault's delay.
  void arm_for(Call& call) {
    if (!call.answered_) return arm(call.deadline_);
    if (!call.faults_ || !call.faults_->delay) return;
    auto& due = call.faults_->answer_due;
    if (!due) due = context_.now() + call.faults_->delay->delay;
    if (*due > context_.now()) return arm(*due);
    call.faults_->delay = nullptr;
  }

  void pump() {
    send_answers();
    while (!hung_up_ && may_start()) {
      start();
      send_answers();
    }
    if (hung_up_) return;
    if (client_.session.stage == Session::Stage::refused && calls_.empty()) return hang_up("its login failed", false);
    pass_marker();
    const bool all_handed_over = calls_.empty() || calls_.back().overlaps_;
    if (closed_ && waiting_.empty() && all_handed_over) return stop();
    const bool full = waiting_.size() >= waiting_requests_max || waiting_bytes_ >= waiting_bytes_max;
    if (std::exchange(paused_, full) != full) context_.pause_reading(socket_, full);
  }

  void send_answers() {
    while (!hung_up_ && !calls_.empty() && calls_.front().answered_) {
      auto& call = calls_.front();
      if (call.faults_ && !closed_ && call.hang_up_reason_.empty()) {
        if (call.faults_->delay || call.faults_->hold_response) return;
        if (call.faults_->drops_response) return hang_up("a fault dropped a response");
      }
      if (!call.hang_up_reason_.empty()) return hang_up(call.hang_up_reason_, !call.overlaps_);
      calls_bytes_ -= call.request_bytes_;
      active_at_ = context_.now();
      const bool answers = !closed_ && !call.response_.empty();
      report(call, answers);
      if (answers) context_.write_frame(socket_, std::move(call.response_));
      calls_.pop_front();
    }
  }

  void report(const Call& call, bool answered) {
    const auto& header = call.header_;
    const auto* api = kafka::find_api(header.api_key);
    const auto fault = call.faults_ ? call.faults_->first->id : 0;
    const auto kind = call.faults_ ? call.faults_->kind() : std::string_view();
    auto& observer = context_.observer();
    observer.served({context_.node(), header.client_id, api != nullptr ? api->name : std::string_view("Unknown"),
                     header.api_version, call.error_, report_clock(context_) - call.arrived_at_, answered, fault,
                     kind});
    if (!is_produce(header)) return;
    observer.produce_ended({{context_.self(), call.serial_}, answered, call.successful_, call.error_, fault, kind});
  }

  [[nodiscard]] bool may_start() {
    if (waiting_.empty() || client_.session.stage == Session::Stage::refused) return false;
    if (context_.now() < client_.muted_until) {
      arm(client_.muted_until);
      return false;
    }
    if (!calls_.empty()) {
      if (!calls_.back().overlaps_ || !is_produce(waiting_.front().header)) return false;
      // Kafka would never read past the request at which a connection breaks.
      if (calls_.back().faults_ && calls_.back().faults_->drops_response) return false;
      if (calls_.size() >= overlapping_calls_max || calls_bytes_ >= overlapping_bytes_max) return false;
    }
    return !context_.was_backlogged(socket_);
  }

  void start() {
    auto request = std::move(waiting_.front());
    waiting_.pop_front();
    const auto obstacle = obstacle_to_request(client_, request.header.api_key);
    auto faults = obstacle.empty() ? strike(request) : nullptr;
    auto& call = calls_.emplace_back(client_, std::move(request.header), ++last_serial_);
    call.request_bytes_ = request.body.size();
    waiting_bytes_ -= call.request_bytes_;
    calls_bytes_ += call.request_bytes_;
    call.arrived_at_ = request.arrived_at;
    call.faults_ = std::move(faults);
    call.charge_ = std::move(request.charge);
    if (request.abandoned) return call.respond_with({});
    if (!obstacle.empty()) return call.hang_up(std::string(obstacle));
    if (client_.session.stage == Session::Stage::open) call.spend(QuotaKind::request, request_cost);
    if (is_produce(call.header_)) call.spend(QuotaKind::produce, static_cast<double>(call.request_bytes_));
    if (call.faults_ && call.faults_->hold_request) {
      call.faults_->held_body = std::move(request.body);
    } else {
      serve(call, std::move(request.body));
      arm_for(call);
    }
    if (call.faults_) watch(*call.faults_);
  }

  [[nodiscard]] std::shared_ptr<CallFaults> strike(const WaitingRequest& request) {
    auto& table = context_.request_faults();
    if (!table.any() || request.abandoned) return nullptr;
    std::optional<RequestSubject> subject;
    const auto rules =
        table.strike(context_.node(), request.header.api_key, request.header.client_id, [&](const RequestRule& rule) {
          if (!subject) subject = subject_of(client_, request);
          return subject->concerns(rule);
        });
    if (rules.empty()) return nullptr;
    auto faults = std::make_shared<CallFaults>();
    for (const auto& rule : rules) faults->add(rule);
    return faults;
  }

  void watch(const CallFaults& faults) {
    for (const auto& rule : {faults.delay, faults.hold_response, faults.hold_request}) {
      if (!rule) continue;
      watched_[rule->id] = rule;
      if (const auto removal = context_.request_faults().watch(rule, context_.self())) on(*removal);
    }
  }

  void stop() {
    for (const auto& call : calls_) report(call, false);
    for (const auto& [id, rule] : watched_) context_.request_faults().unwatch(rule, context_.self());
    tell_merged_mailbox(ConnectionClosed{});
    context_.stop();
  }

  void hang_up(const std::string& reason, bool noteworthy = true) {
    context_.log(client_.level_for(noteworthy), "closed the connection from {}: {}", client_.peer.text(), reason);
    hung_up_ = true;
    stop();
  }

  Context& context_;
  Client client_;
  SocketId socket_;
  std::deque<WaitingRequest> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::deque<Call> calls_;
  std::size_t calls_bytes_ = 0;
  std::uint32_t last_serial_ = 0;
  std::optional<std::uint32_t> marker_;  // The serial of the last request that came before it.
  std::map<std::int64_t, SharedRequestRule> watched_;
  Instant opened_at_ = context_.now();
  Instant active_at_ = opened_at_;
  Instant armed_for_ = Instant::max();
  bool is_counted_ = false;
  bool awaits_certificate_ = false;
  bool paused_ = false;
  bool closed_ = false;
  bool hung_up_ = false;
};

std::unique_ptr<Machine> make_connection(Context& context, std::shared_ptr<BrokerState> broker,
                                         const ListenerSettings* listener, SocketId socket, const Endpoint& peer) {
  return std::make_unique<Connection>(context, std::move(broker), listener, socket, peer);
}

}  // namespace understudy
