#include "runtime/core/loop.hpp"

#include "protocol/invariant.hpp"
#include "runtime/core/actor.hpp"
#include "runtime/core/world.hpp"

namespace understudy {

Loop::Loop(World& world, ActorSystem& system, std::uint64_t seed)
    : scheduler_(std::in_place, system), world_(world), random_(seed) {}

Loop::~Loop() = default;

void Loop::clear() {
  nodes_.clear();
  scheduler_.reset();
}

Loop::Alarms::iterator Loop::schedule(Duration delay, std::function<void()> action) {
  return alarms_.emplace(now_ + std::max(delay, Duration::zero()), std::move(action));
}

std::optional<Instant> Loop::next_alarm() const {
  if (alarms_.empty()) return std::nullopt;
  return alarms_.begin()->first;
}

void Loop::ring_due_alarms() {
  while (!alarms_.empty() && alarms_.begin()->first <= now_) alarms_.extract(alarms_.begin()).mapped()();
}

Loop::Node* Loop::living(const Address& address) {
  const auto node = nodes_.find(address.node);
  if (node == nodes_.end()) return nullptr;
  const auto& life = *node->second.life;
  const bool matches = address.incarnation == any_incarnation || address.incarnation == life.incarnation;
  return matches && life.alive ? &node->second : nullptr;
}

void Loop::send(Parcel parcel) {
  auto& home = world_.loop_of(parcel.to);
  &home == this ? arrive(std::move(parcel)) : home.post(std::move(parcel));
}

void Loop::arrive(Parcel parcel) {
  const auto from = parcel.delivery.sender.address;
  if (from.node == parcel.to.node || from.node == no_node) return deliver(std::move(parcel));
  const auto* target = living(parcel.to);
  if (target == nullptr && !world_.is_remote(parcel.to.node)) return;
  if (living(from) == nullptr && !world_.is_remote(from.node)) return;
  if (target != nullptr) parcel.to.incarnation = target->life->incarnation;
  world_.on_wire(parcel.delivery.message);
  links_.carry(from.node, std::move(parcel));
}

void Loop::deliver(Parcel parcel) {
  auto* node = living(parcel.to);
  if (node == nullptr) {
    if (world_.is_remote(parcel.to.node)) world_.gateway().send(std::move(parcel));
    return;
  }
  const auto enqueue = [&](const Address& to, Delivery delivery) {
    const auto actor = node->actors.find(Key(to));
    if (actor == node->actors.end()) return bounce(to, delivery);
    if (parcel.instance != 0 && parcel.instance != actor->second.instance) return;
    actor->second.mailbox->enqueue(std::move(delivery));
    wake();
  };
  if (const auto* reset = parcel.delivery.message.get_if<LinkReset>()) {
    for (const auto& watcher : node->link_watchers) enqueue(watcher, {*reset, {watcher}});
  } else {
    enqueue(parcel.to, std::move(parcel.delivery));
  }
}

void Loop::bounce(const Address& to, const Delivery& delivery) {
  const auto& sender = delivery.sender;
  if (sender.tag == 0 || sender.address.node != to.node || delivery.is_answer) return;
  send({sender.address, {NoSuchActor{}, {to, sender.tag}, true}});
}

void Loop::add_node(const SharedLife& life) { nodes_[life->node].life = life; }

void Loop::remove_node(NodeId node) {
  sockets().drop_node(node);
  client_links_.drop_node(node);
  nodes_.erase(node);
  for (const auto& [peer, state] : nodes_) {
    links_.reset(node, peer);
    links_.reset(peer, node);
  }
}

void Loop::spawn(const SharedLife& life, Address address, MachineFactory factory, std::optional<SocketId> socket) {
  address.incarnation = life->incarnation;
  auto* node = living(address);
  if (node == nullptr) return;
  const auto instance = ++instances_;
  auto actor = std::make_unique<Actor>(*this, life, address, instance);
  auto& created = *actor;
  if (socket) created.own(*socket);
  auto mailbox = scheduler_for(address.role).spawn(std::move(actor));
  created.start(*mailbox, std::move(factory));
  node->actors.insert_or_assign(Key(address), Resident{std::move(mailbox), instance});
  wake();
}

Address Loop::adopt(const SharedLife& life, const Listener& listener, SocketId socket, const Endpoint& peer) {
  const Address address{.node = life->node,
                        .role = Role::connection,
                        .index = static_cast<std::int64_t>(socket),
                        .incarnation = life->incarnation};
  INVARIANT(&world_.loop_of(address) == this);
  spawn(
      life, address,
      [accept = listener.accept, socket, peer](Context& context) { return accept(context, socket, peer); }, socket);
  return address;
}

bool Loop::holds(const Address& address, std::uint64_t instance) {
  const auto* node = living(address);
  if (node == nullptr) return false;
  const auto actor = node->actors.find(Key(address));
  return actor != node->actors.end() && actor->second.instance == instance;
}

void Loop::remove_actor(const Address& address, std::uint64_t instance) {
  if (!holds(address, instance)) return;
  auto& node = nodes_.at(address.node);
  node.actors.erase(Key(address));
  std::erase(node.link_watchers, address);
}

void Loop::impose(const SharedFaultRule& rule) {
  if (rule->effect != FaultRule::Effect::disconnect) return rules_.add(rule);
  for (const auto node : rule->nodes) rule->fired += sockets().disconnect(node);
}

void Loop::lift(const SharedFaultRule& rule, bool discard) {
  rules_.remove(rule);
  if (rule->effect == FaultRule::Effect::pause) {
    for (const auto& actor : std::exchange(paused_actors_, {})) notify(actor, Unpaused{});
  }
  links_.rule_lifted(*rule, discard);
  client_links_.rule_lifted();
}

void Loop::watch_links(const Address& watcher) {
  INVARIANT(this == &world_.first_loop());
  if (auto* node = living(watcher)) node->link_watchers.push_back(watcher);
}

}  // namespace understudy
