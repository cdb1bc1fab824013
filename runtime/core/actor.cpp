#include "runtime/core/actor.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/core/node_jobs.hpp"
#include "runtime/core/world.hpp"

namespace understudy {
namespace {

struct Start {
  MachineFactory factory;
};

}  // namespace

Actor::Actor(Loop& loop, SharedLife life, const Address& address, std::uint64_t instance)
    : loop_(loop), life_(std::move(life)), address_(address), instance_(instance) {}

Actor::~Actor() { release(); }

void Actor::release() {
  machine_.reset();
  while (!timers_.empty()) cancel_timer(timers_.begin()->first);
  for (const auto socket : std::exchange(sockets_, {})) close_socket(socket);
}

void Actor::close_socket(SocketId socket) {
  auto& links = loop_.client_links();
  if (!links.may_divert() || !life_->alive || !links.close(address_, socket)) loop_.sockets().close(socket);
}

void Actor::start(Mailbox& mailbox, MachineFactory factory) {
  mailbox.enqueue({Start{std::move(factory)}, {address_}});
}

void Actor::handle(Delivery& delivery) noexcept {
  if (!life_->alive || loop_.world().has_failed()) return;
  try {
    loop_.rules().any() || !held_.empty() ? dispatch_unless_paused(delivery) : dispatch(delivery);
  } catch (...) {
    loop_.world().fail(std::current_exception());
  }
}

void Actor::dispatch_unless_paused(Delivery& delivery) {
  const bool is_nudge = delivery.message.get_if<Unpaused>() != nullptr;
  if (loop_.rules().pauses(address_.node)) {
    if (held_.empty() || is_nudge) loop_.await_unpause(address_);
    if (!is_nudge) held_.push_back(std::move(delivery));
    return;
  }
  for (auto& held : std::exchange(held_, {})) dispatch(held);
  dispatch(delivery);
}

void Actor::dispatch(Delivery& delivery) {
  if (stopping_) return loop_.bounce(address_, delivery);
  if (!still_wanted(delivery.message)) return;
  loop_.trace(address_, delivery.message);
  if (auto* start = delivery.message.get_if<Start>()) {
    machine_ = start->factory(*this);
  } else {
    machine_->receive(delivery.message, delivery.sender);
  }
  if (stopping_) {
    release();
    loop_.remove_actor(address_, instance_);
  }
}

bool Actor::still_wanted(const Message& message) {
  if (const auto* timer = message.get_if<Timer>()) {
    const auto entry = timers_.find(timer->id);
    if (entry == timers_.end() || entry->second) return false;
    timers_.erase(entry);
    return true;
  }
  if (message.get_if<Unpaused>() != nullptr) return false;
  if (const auto* closed = message.get_if<SocketClosed>()) return std::erase(sockets_, closed->socket) > 0;
  bool wanted = true;
  message.visit<Frame, SocketDrained>(
      [&](const auto& event) { wanted = std::ranges::find(sockets_, event.socket) != sockets_.end(); });
  return wanted;
}

Timestamp Actor::wall_clock() const {
  return loop_.wall_clock() + (loop_.rules().any() ? loop_.rules().skew(address_.node) / 1ms : 0);
}

Observer& Actor::observer() { return loop_.world().observer(); }

RequestFaults& Actor::request_faults() { return loop_.world().request_faults(); }

void Actor::send(const Address& to, Message message, Tag tag) { post(to, {std::move(message), {address_, tag}}); }

void Actor::reply(const Sender& to, Message message) {
  post(to.address, {std::move(message), {address_, to.tag}, true});
}

void Actor::post(Address to, Delivery delivery) {
  if (!life_->alive) return;
  // What a node says to itself must never reach its next life.
  if (to.node == address_.node) to.incarnation = address_.incarnation;
  loop_.send({to, std::move(delivery)});
}

void Actor::locate(NodeId node, const Endpoint& link) {
  if (link.port != 0 && loop_.world().is_remote(node)) loop_.world().gateway().locate(node, link);
}

void Actor::set_timer(std::uint32_t id, Duration delay) {
  cancel_timer(id);
  timers_[id] = loop_.schedule(delay, [this, id] {
    timers_[id].reset();
    if (loop_.holds(address_, instance_)) loop_.notify(address_, Timer{id});
  });
}

void Actor::cancel_timer(std::uint32_t id) {
  const auto timer = timers_.extract(id);
  if (timer && timer.mapped()) loop_.cancel(*timer.mapped());
}

void Actor::spawn(const Address& address, MachineFactory factory) {
  INVARIANT(address.node == address_.node);
  auto& home = loop_.world().loop_of(address);
  if (&home == &loop_) return loop_.spawn(life_, address, std::move(factory));
  home.post([&home, life = life_, address, factory = std::move(factory)]() mutable {
    home.spawn(life, address, std::move(factory));
  });
}

void Actor::run_job(JobQueue queue, Job job, Tag tag) {
  life_->jobs.submit(*life_, queue, std::move(job),
                     [&loop = loop_, self = Sender{address_, tag}, instance = instance_](Message result) {
                       loop.post(Parcel{self.address, {std::move(result), self, true}, instance});
                     });
}

void Actor::listen(Listener listener) {
  INVARIANT(&loop_ == &loop_.world().first_loop());
  loop_.sockets().listen(life_, std::move(listener));
}

SocketId Actor::connect(const Endpoint& endpoint, std::size_t frame_bytes_max, const TlsContext* tls) {
  return sockets_.emplace_back(loop_.sockets().connect(address_, endpoint, frame_bytes_max, tls));
}

void Actor::write_frame(SocketId socket, BytesList parts) {
  auto& links = loop_.client_links();
  if (!life_->alive || (links.may_divert() && links.write(address_, socket, parts))) return;
  loop_.sockets().write_frame(socket, std::move(parts));
}

bool Actor::was_backlogged(SocketId socket) {
  auto& links = loop_.client_links();
  return (links.may_divert() && links.was_backlogged(socket)) || loop_.sockets().was_backlogged(socket);
}

void Actor::close(SocketId socket) {
  if (std::erase(sockets_, socket) > 0) close_socket(socket);
}

bool Actor::logs(LogLevel level) const { return loop_.world().logger().logs(level); }

void Actor::write_log(LogLevel level, const std::string& text) {
  loop_.world().logger().write(level, address_.node, now(), text);
}

}  // namespace understudy
