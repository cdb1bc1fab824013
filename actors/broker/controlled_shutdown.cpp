#include "actors/broker/controlled_shutdown.hpp"

#include <fmt/core.h>

#include <utility>

#include "actors/controller/membership.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/reports/event.hpp"

namespace understudy {
namespace {

// For a disk that does not answer.
constexpr Duration flush_timeout = 10s;

}  // namespace

bool BrokerShutdown::receive(const Message& message, const Sender& sender) {
  if (message.get_if<ShutDownBroker>() != nullptr) {
    begin(sender);
  } else if (const auto* reply = message.get_if<ControlledShutdownReply>()) {
    if (stage_ == Stage::asking && sender.tag == last_tag_) on(*reply);
  } else if (message.get_if<Flushed>() != nullptr && sender.address.role == Role::broker) {
    if (stage_ == Stage::flushing) enter(Stage::leaving);
  } else if (message.get_if<ClusterLeft>() != nullptr) {
    if (stage_ == Stage::leaving) enter(Stage::finished);
  } else if (const auto* timer = message.get_if<Timer>(); timer != nullptr && timer->id == timer_) {
    time_is_up();
  } else {
    return false;
  }
  return true;
}

// A new controller does not know that this broker is stopping. Telling it costs no attempt.
void BrokerShutdown::reconnect(const Address& controller, BrokerEpoch broker_epoch) {
  controller_ = controller;
  broker_epoch_ = broker_epoch;
  if (stage_ == Stage::asking) ask();
}

void BrokerShutdown::begin(const Sender& requester) {
  requesters_.push_back(requester);
  if (stage_ == Stage::finished) return enter(Stage::finished);
  if (stage_ != Stage::running) return;
  // One that has never had a controller leads nothing, and may have no registrar yet.
  if (controller_.node == no_node) return enter(Stage::finished);
  const auto& settings = settings_->controller;
  settings.controlled_shutdown&& settings.shutdown_attempts > 0 ? attempt() : enter(Stage::flushing);
}

void BrokerShutdown::attempt() {
  ++attempts_;
  enter(Stage::asking);
}

void BrokerShutdown::ask() { context_.send(controller_, ControlledShutdown{broker_epoch_}, ++last_tag_); }

void BrokerShutdown::on(const ControlledShutdownReply& reply) {
  // The attempt stays open for the next controller or registration, until its time is up.
  if (reply.error != ErrorCode::none) return;
  if (!reply.still_led.empty()) {
    return attempt_failed(
        fmt::format("it leads {} partition(s) with no other replica in sync", reply.still_led.size()));
  }
  obstacle_.clear();
  enter(Stage::flushing);
}

void BrokerShutdown::attempt_failed(std::string obstacle) {
  obstacle_ = std::move(obstacle);
  if (attempts_ < settings_->controller.shutdown_attempts) return enter(Stage::backing_off);
  const auto text = fmt::format("Gave up on a controlled shutdown after {} attempt(s): {}", attempts_, obstacle_);
  context_.log(LogLevel::warning, "{}", text);
  report_event(context_, {.kind = EventKind::node, .text = text});
  enter(Stage::flushing);
}

void BrokerShutdown::enter(Stage stage) {
  stage_ = stage;
  switch (stage) {
    case Stage::running:
      break;
    case Stage::asking:
      ask();
      // Long enough for a silent controller to be replaced.
      context_.set_timer(timer_, 2 * settings_->session_timeout());
      break;
    case Stage::backing_off:
      context_.set_timer(timer_, settings_->controller.shutdown_backoff);
      break;
    case Stage::flushing:
      context_.send(context_.self(), FlushForStop{});
      context_.set_timer(timer_, flush_timeout);
      break;
    case Stage::leaving:
      context_.send(context_.local(Role::registrar), LeaveCluster{});
      context_.set_timer(timer_, settings_->session_timeout());
      break;
    case Stage::finished:
      context_.cancel_timer(timer_);
      for (const auto& requester : std::exchange(requesters_, {})) context_.reply(requester, BrokerShutDown{obstacle_});
      break;
  }
}

void BrokerShutdown::time_is_up() {
  if (stage_ == Stage::asking) return attempt_failed("no controller answered");
  if (stage_ == Stage::backing_off) return attempt();
  if (stage_ == Stage::flushing) return enter(Stage::leaving);
  if (stage_ == Stage::leaving) enter(Stage::finished);
}

}  // namespace understudy
