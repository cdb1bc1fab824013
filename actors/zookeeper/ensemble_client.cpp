#include "actors/zookeeper/ensemble_client.hpp"

#include <algorithm>

#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "protocol/zookeeper/client_wire.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t ensemble_reply_bytes_max = std::size_t{64} << 20;
constexpr Duration ensemble_retry_pause = 50ms;
constexpr Duration ensemble_greeting_timeout = 2s;

class EnsembleClient final : public ZkSession {
 public:
  EnsembleClient(Context& context, Listener& listener, Ensemble ensemble, Milliseconds session_timeout,
                 std::uint32_t timer_id)
      : context_(context),
        listener_(listener),
        ensemble_(std::move(ensemble)),
        asked_timeout_(session_timeout),
        timer_id_(timer_id) {
    context_.random().shuffle(ensemble_.servers);
    open();
  }

  bool receive(Message& message) override {
    if (const auto* timer = message.get_if<Timer>(); timer != nullptr && timer->id == timer_id_) {
      on_timer();
    } else if (const auto* closed = message.get_if<SocketClosed>()) {
      lose(closed->reason);
    } else if (auto* frame = message.get_if<Frame>()) {
      try {
        stage_ == Stage::greeting ? on_greeting(std::move(frame->bytes)) : on_reply(std::move(frame->bytes));
      } catch (const Malformed& error) {
        lose(error.what());
      }
    } else {
      return message.get_if<SocketDrained>() != nullptr;
    }
    return true;
  }

  void call(ZkRequest request, Callback done) override {
    if (stage_ != Stage::ready) return done(std::nullopt);
    for (auto& op : request.ops)
      op.path = op.path == "/" && !ensemble_.chroot.empty() ? ensemble_.chroot : ensemble_.chroot + op.path;
    send(request, std::move(done));
  }

 private:
  enum class Stage : std::uint8_t { resting, greeting, preparing, ready };

  struct Call {
    std::vector<ZkOpKind> kinds;
    bool is_multi = false;
    Callback done;
    std::optional<ZkError> stand_in;  // It was sent as a sync, only to keep its place. Each result is this.
    std::vector<ZkResult> results;
  };

  [[nodiscard]] const Endpoint& server() const { return ensemble_.servers[attempts_ % ensemble_.servers.size()]; }

  void open() {
    stage_ = Stage::greeting;
    socket_ = context_.connect(server(), ensemble_reply_bytes_max);
    auto asked = session_;
    asked.timeout_ms = static_cast<std::int32_t>(asked_timeout_.count());
    context_.write_frame(socket_, zk::encode_greeting(asked, seen_));
    context_.set_timer(timer_id_, ensemble_greeting_timeout);
  }

  void on_timer() {
    if (stage_ == Stage::resting) return open();
    // This leaves a third of the session to find another server in.
    if (stage_ == Stage::greeting || context_.now() - last_heard_ >= timeout() * 2 / 3)
      return lose("it does not answer");
    context_.write_frame(socket_, zk::encode_ping());
    context_.set_timer(timer_id_, timeout() / 6);
  }

  [[nodiscard]] Duration timeout() const { return Milliseconds(session_.timeout_ms); }

  void on_greeting(Bytes frame) {
    session_ = zk::decode_greeting(std::move(frame));
    if (session_.timeout_ms <= 0) {
      session_ = {};
      return lose("the session has expired");
    }
    stage_ = Stage::preparing;
    last_heard_ = context_.now();
    context_.set_timer(timer_id_, timeout() / 6);
    ZkRequest parents;
    for (std::size_t end = 1; end <= ensemble_.chroot.size(); ++end) {
      if (end == ensemble_.chroot.size() || ensemble_.chroot[end] == '/') {
        parents.ops.push_back(zk::create(ensemble_.chroot.substr(0, end)));
      }
    }
    send(parents, [](const ZkOutcome& /*made_or_there*/) {});
    // A write whose answer was lost may have run, and this server may not have heard of it yet.
    send({}, [this](const ZkOutcome& synced) {
      if (!synced) return;
      stage_ = Stage::ready;
      failures_ = 0;
      listener_.connected(session_.session);
    });
  }

  void send(const ZkRequest& request, Callback done) {
    auto& call = calls_.emplace_back(Call{.is_multi = request.atomic, .done = std::move(done)});
    std::vector<BytesList> frames;
    for (const auto& op : request.ops) {
      call.kinds.push_back(op.kind);
      if (!request.atomic) frames.push_back(zk::encode_operation(next_xid(), op));
    }
    if (request.atomic && !request.ops.empty()) frames.push_back(zk::encode_multi(next_xid(), request.ops));
    // The server would only close the connection, and again at each retry.
    const bool is_too_large =
        std::ranges::any_of(frames, [](const BytesList& frame) { return total_size(frame) > zk::frame_bytes_max; });
    if (is_too_large) context_.log(LogLevel::error, "A write is over ZooKeeper's limit of 1 MB, and is refused");
    if (is_too_large || frames.empty()) {
      call.stand_in = ZkError::quota_exceeded;
      frames = {zk::encode_sync(next_xid())};
    }
    for (auto& frame : frames) context_.write_frame(socket_, std::move(frame));
  }

  // Replies come in order, so the number need only not be a special one.
  std::int32_t next_xid() { return xid_ = xid_ % INT32_MAX + 1; }

  void on_reply(Bytes frame) {
    last_heard_ = context_.now();
    const auto reply = zk::decode_reply(std::move(frame));
    if (reply.is_event()) return on_event(reply);
    if (reply.xid == zk::ping_xid) return;
    seen_ = std::max(seen_, reply.zxid);
    if (calls_.empty()) throw Malformed("a reply that nothing asked for");
    // The server has given this connection up, and will close it.
    if (reply.error == ZkError::session_expired || reply.error == ZkError::session_moved ||
        reply.error == ZkError::connection_lost) {
      return lose("the session has moved or expired");
    }
    auto& call = calls_.front();
    if (call.stand_in || (call.is_multi && reply.body.empty())) {
      call.results.assign(call.kinds.size(), {call.stand_in.value_or(reply.error)});
    } else if (call.is_multi) {
      call.results = zk::decode_multi(reply);
      if (call.results.size() != call.kinds.size()) throw Malformed("a multi lacks a result");
    } else {
      call.results.push_back(zk::decode_result(reply, call.kinds.at(call.results.size())));
    }
    if (call.results.size() < call.kinds.size()) return;
    auto finished = std::move(call);
    calls_.pop_front();
    for (std::size_t index = 0; index < finished.kinds.size(); ++index) {
      if (finished.kinds[index] == ZkOpKind::create) finished.results[index].data.erase(0, ensemble_.chroot.size());
    }
    finished.done(std::move(finished.results));
  }

  void on_event(const zk::Reply& reply) {
    auto event = zk::decode_event(reply);
    if (!event || stage_ != Stage::ready) return;
    event->path.erase(0, ensemble_.chroot.size());
    listener_.watches_fired({std::move(*event)});
  }

  void lose(const std::string& reason) {
    if (stage_ == Stage::ready || ++failures_ == 2 * ensemble_.servers.size()) {
      context_.log(LogLevel::warning, "No ZooKeeper at {}: {}. Trying again", server().text(), printable(reason));
    }
    context_.close(socket_);
    stage_ = Stage::resting;
    ++attempts_;
    context_.set_timer(timer_id_, ensemble_retry_pause);
    for (const auto& call : std::exchange(calls_, {})) call.done(std::nullopt);
  }

  Context& context_;
  Listener& listener_;
  Ensemble ensemble_;
  Milliseconds asked_timeout_;
  std::uint32_t timer_id_;

  zk::Handshake session_;
  Zxid seen_ = 0;
  std::size_t attempts_ = 0;
  std::size_t failures_ = 0;  // In a row.

  Stage stage_ = Stage::resting;
  SocketId socket_{};
  Instant last_heard_;
  std::int32_t xid_ = 0;
  std::deque<Call> calls_;  // Callers bound what they have in flight.
};

}  // namespace

std::unique_ptr<ZkSession> make_ensemble_client(Context& context, ZkSession::Listener& listener,
                                                const Ensemble& ensemble, Milliseconds session_timeout,
                                                std::uint32_t timer_id) {
  return std::make_unique<EnsembleClient>(context, listener, ensemble, session_timeout, timer_id);
}

}  // namespace understudy
