// CAF, behind an interface that is quick to compile. Each actor has a CAF mailbox, and CAF hands it to its loop's
// scheduler when it has mail.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/context.hpp"

namespace understudy {

struct Delivery {
  Message message;
  Sender sender;
  bool is_answer = false;  // Its tag is an echo, so it is not answered with NoSuchActor.
};

class Recipient {
 public:
  virtual ~Recipient() = default;
  // Must not throw: CAF would end just this actor, silently.
  virtual void handle(Delivery& delivery) noexcept = 0;
};

// One for each runtime. It starts no thread, and must outlive its schedulers.
class ActorSystem {
 public:
  ActorSystem();
  ~ActorSystem();

 private:
  friend class Scheduler;
  struct State;
  std::unique_ptr<State> state_;
};

// Keeps a CAF actor alive. Once this is gone the actor handles the mail that it has, and is destroyed.
class Mailbox {
 public:
  virtual ~Mailbox() = default;
  virtual void enqueue(Delivery delivery) = 0;
};

// The actors of one loop that have mail. Only that loop's thread may touch it or its mailboxes.
class Scheduler {
 public:
  explicit Scheduler(ActorSystem& system);
  ~Scheduler();

  [[nodiscard]] std::unique_ptr<Mailbox> spawn(std::unique_ptr<Recipient> recipient);

  [[nodiscard]] std::size_t ready_count() const;
  // Lets one actor handle up to `messages_max`. Position 0 has waited longest.
  void resume(std::size_t position, std::size_t messages_max);

 private:
  class Unit;
  std::unique_ptr<Unit> unit_;
};

}  // namespace understudy
