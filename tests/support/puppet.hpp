// An actor that a test drives from outside a simulated runtime.
#pragma once

#include <functional>
#include <utility>

#include "runtime/machine.hpp"

namespace understudy {

// Hands each message to a function.
class Puppet final : public Machine {
 public:
  using Handler = std::function<void(Message&, const Sender&)>;

  explicit Puppet(Handler handler) : handler_(std::move(handler)) {}
  void receive(Message& message, const Sender& sender) override { handler_(message, sender); }

  // Sets `context` when the actor starts.
  [[nodiscard]] static MachineFactory factory(Context*& context, Handler handler) {
    return [&context, handler = std::move(handler)](Context& own) {
      context = &own;
      return std::make_unique<Puppet>(handler);
    };
  }

 private:
  Handler handler_;
};

}  // namespace understudy
