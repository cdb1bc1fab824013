#include "actors/zookeeper/client.hpp"

#include "protocol/invariant.hpp"

namespace understudy {
namespace {

constexpr Address server{zookeeper_node, Role::zookeeper};
constexpr int heartbeats_per_timeout = 4;

}  // namespace

ZkClient::ZkClient(Context& context, Listener& listener, Milliseconds session_timeout, std::uint32_t timer_id)
    : context_(context), listener_(listener), session_timeout_(session_timeout), timer_id_(timer_id) {
  context_.watch_links();
  reconnect();
}

bool ZkClient::receive(Message& message) {
  if (const auto* timer = message.get_if<Timer>(); timer != nullptr && timer->id == timer_id_) {
    beat();
    return true;
  }
  return message.visit<ZkConnected, ZkDisconnected, ZkReply, ZkNotification, LinkReset>(
      [this](auto& body) { on(body); });
}

void ZkClient::call(ZkRequest request, Callback done) {
  if (!connected_) return done(std::nullopt);
  waiting_.push_back(std::move(done));
  context_.send(server, ZkCall{connection_, ++calls_sent_, std::move(request)});
}

void ZkClient::on(const ZkConnected& connected) {
  if (connected.connection != connection_) return;
  // A second answer comes from a server that has forgotten the first.
  if (connected_) return reconnect();
  connected_ = true;
  session_ = connected.session;
  listener_.connected(session_);
}

void ZkClient::on(const ZkDisconnected& disconnected) {
  if (disconnected.connection == connection_) reconnect();
}

void ZkClient::on(ZkReply& reply) {
  if (!is_next(reply.connection, reply.number)) return;
  INVARIANT(!waiting_.empty());
  const auto done = std::move(waiting_.front());
  waiting_.pop_front();
  done(std::move(reply.results));
}

void ZkClient::on(ZkNotification& notification) {
  if (is_next(notification.connection, notification.number)) listener_.watches_fired(std::move(notification.events));
}

void ZkClient::on(const LinkReset& reset) {
  if (reset.peer == zookeeper_node) reconnect();
}

bool ZkClient::is_next(std::uint64_t connection, std::uint64_t number) {
  if (connection != connection_) return false;
  if (connected_ && number == ++messages_received_) return true;
  reconnect();
  return false;
}

void ZkClient::reconnect() {
  ++connection_;
  connected_ = false;
  calls_sent_ = 0;
  messages_received_ = 0;
  beat();
  for (const auto& done : std::exchange(waiting_, {})) done(std::nullopt);
}

void ZkClient::beat() {
  if (connected_) {
    context_.send(server, ZkHeartbeat{connection_, calls_sent_});
  } else {
    context_.send(server, ZkConnect{connection_, session_, session_timeout_.count()});
  }
  context_.set_timer(timer_id_, Duration(session_timeout_) / heartbeats_per_timeout);
}

}  // namespace understudy
