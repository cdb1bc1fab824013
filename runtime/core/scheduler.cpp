#include "runtime/core/scheduler.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <cstdlib>
#include <deque>

namespace understudy {

// CAF wants its messages copyable, for sending one to several actors. We never do.
struct Mail {
  Mail() = default;
  explicit Mail(Delivery&& contents) : delivery(std::move(contents)) {}
  Mail(Mail&&) = default;
  Mail(const Mail& /*other*/) { std::abort(); }

  Delivery delivery;
};

}  // namespace understudy

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(understudy::Mail)

namespace understudy {
namespace {

using Handle = caf::typed_actor<caf::reacts_to<Mail>>;

class Shell final : public Handle::base {
 public:
  Shell(caf::actor_config& config, std::unique_ptr<Recipient> recipient)
      : Handle::base(config), recipient_(std::move(recipient)) {}

  behavior_type make_behavior() override {
    return {[this](Mail& mail) { recipient_->handle(mail.delivery); }};
  }

  // There is one handler and never a result, so CAF's matching, a quarter of what a message costs it, can be skipped.
  caf::invoke_message_result consume(caf::mailbox_element& element) override {
    auto& content = element.content();
    if (content.size() != 1 || content.type(0).second != &typeid(Mail)) return Handle::base::consume(element);
    recipient_->handle(content.get_mutable_as<Mail>(0).delivery);
    return caf::invoke_message_result::consumed;
  }

 private:
  std::unique_ptr<Recipient> recipient_;
};

// Actors take their timers from the runtime, past the gate, so CAF's own clock has nothing to do.
class StoppedClock final : public caf::actor_clock {
 public:
  [[nodiscard]] time_point now() const noexcept override { return {}; }
  void set_ordinary_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override { std::abort(); }
  void set_multi_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override { std::abort(); }
  void set_request_timeout(time_point, caf::abstract_actor*, caf::message_id) override { std::abort(); }
  void schedule_message(time_point, caf::strong_actor_ptr, caf::mailbox_element_ptr) override { std::abort(); }
  void schedule_message(time_point, caf::group, caf::strong_actor_ptr, caf::message) override { std::abort(); }
  void cancel_ordinary_timeout(caf::abstract_actor*, caf::atom_value) override {}
  void cancel_request_timeout(caf::abstract_actor*, caf::message_id) override {}
  void cancel_timeouts(caf::abstract_actor*) override {}
  void cancel_all() override {}
};

// Stands in for CAF's thread pool, which polls. Our actors are scheduled by their loops; only CAF's two built-in
// actors come here, when the system stops.
class Coordinator final : public caf::scheduler::abstract_coordinator {
 public:
  using abstract_coordinator::abstract_coordinator;

  void start() override {}
  void enqueue(caf::resumable* actor) override { stopping_.push_back(actor); }
  void stop() override {
    for (auto* actor : std::exchange(stopping_, {})) cleanup_and_release(actor);
  }
  caf::actor_clock& clock() noexcept override { return clock_; }

 private:
  StoppedClock clock_;
  std::vector<caf::resumable*> stopping_;
};

struct Config : caf::actor_system_config {
  Config() {
    module_factories.emplace_back([](caf::actor_system& system) { return new Coordinator(system); });
  }
};

class CafMailbox final : public Mailbox {
 public:
  CafMailbox(Handle actor, caf::execution_unit& unit) : actor_(std::move(actor)), unit_(unit) {}

  void enqueue(Delivery delivery) override {
    actor_->enqueue(caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, Mail(std::move(delivery))), &unit_);
  }

 private:
  Handle actor_;
  caf::execution_unit& unit_;
};

}  // namespace

struct ActorSystem::State {
  Config config;
  caf::actor_system system{config};
};

ActorSystem::ActorSystem() : state_(std::make_unique<State>()) {}
ActorSystem::~ActorSystem() = default;

class Scheduler::Unit final : public caf::execution_unit {
 public:
  using execution_unit::execution_unit;

  void exec_later(caf::resumable* actor) override { ready.push_back(actor); }

  std::deque<caf::resumable*> ready;  // Each holds a reference.
};

Scheduler::Scheduler(ActorSystem& system) : unit_(std::make_unique<Unit>(&system.state_->system)) {}

Scheduler::~Scheduler() {
  for (auto* actor : unit_->ready) Coordinator::cleanup_and_release(actor);
}

std::unique_ptr<Mailbox> Scheduler::spawn(std::unique_ptr<Recipient> recipient) {
  caf::actor_config config(unit_.get());
  auto actor = unit_->system().spawn_class<Shell, caf::hidden + caf::lazy_init>(config, std::move(recipient));
  return std::make_unique<CafMailbox>(std::move(actor), *unit_);
}

std::size_t Scheduler::ready_count() const { return unit_->ready.size(); }

void Scheduler::resume(std::size_t position, std::size_t messages_max) {
  auto& ready = unit_->ready;
  std::swap(ready.front(), ready[position]);
  auto* actor = ready.front();
  ready.pop_front();
  if (actor->resume(unit_.get(), messages_max) == caf::resumable::resume_later) {
    ready.push_back(actor);
  } else {
    intrusive_ptr_release(actor);
  }
}

}  // namespace understudy
