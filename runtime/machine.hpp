#pragma once

#include "runtime/context.hpp"

namespace understudy {

// The rules of one actor, free of CAF and Asio. The runtime wraps each in a CAF actor that feeds it messages and
// carries out what it asks of its Context. When its node dies it is destroyed, and must not use the context then.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void receive(Message& message, const Sender& sender) = 0;
};

// Stops the process, or fails the seed.
[[noreturn]] void unexpected_message(const Context& context, const Message& message);

// A machine that takes exactly the messages listed, each through `void on(Accepted&, const Sender&)`.
template <class Self, class... Accepted>
class TypedMachine : public Machine {
 public:
  explicit TypedMachine(Context& context) : context_(context) {}

  void receive(Message& message, const Sender& sender) final {
    const auto handle = [&](auto& body) { static_cast<Self*>(this)->on(body, sender); };
    if (!message.visit<Accepted...>(handle)) unexpected_message(context_, message);
  }

 protected:
  Context& context_;
};

// A factory for `Context::spawn` that constructs `T(context, args...)`.
template <class T, class... Args>
[[nodiscard]] MachineFactory make_factory(Args... args) {
  return [... args = std::move(args)](Context& context) mutable {
    return std::make_unique<T>(context, std::move(args)...);
  };
}

}  // namespace understudy
