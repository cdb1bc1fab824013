// A broker's side of a controlled shutdown, from ShutDownBroker to BrokerShutDown.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/messages/control.hpp"
#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// Part of the broker's actor, which passes it every message first.
class BrokerShutdown {
 public:
  // Takes the actor's timer with this id.
  BrokerShutdown(Context& context, SharedSettings settings, std::uint32_t timer)
      : context_(context), settings_(std::move(settings)), timer_(timer) {}

  // False if the message is not about the shutdown.
  bool receive(const Message& message, const Sender& sender);
  // The controller or this broker's registration is new, or the link between them was reset.
  void reconnect(const Address& controller, BrokerEpoch broker_epoch);

 private:
  enum class Stage : std::uint8_t { running, asking, backing_off, flushing, leaving, finished };

  void begin(const Sender& requester);
  void attempt();
  void ask();
  void on(const ControlledShutdownReply& reply);
  void attempt_failed(std::string obstacle);
  void enter(Stage stage);
  void time_is_up();

  Context& context_;
  SharedSettings settings_;
  std::uint32_t timer_;
  Stage stage_ = Stage::running;
  Address controller_;
  BrokerEpoch broker_epoch_ = no_broker_epoch;
  std::int32_t attempts_ = 0;
  Tag last_tag_ = 0;
  std::string obstacle_;
  std::vector<Sender> requesters_;  // Only the operator asks, once for each command.
};

}  // namespace understudy
