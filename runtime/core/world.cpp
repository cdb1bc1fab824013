#include "runtime/core/world.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/reports/fan_out_observer.hpp"
#include "runtime/reports/recorder.hpp"

namespace understudy {

std::string node_directory_name(NodeId node) {
  auto name = node_name(node);
  std::ranges::replace(name, ':', '-');
  return name;
}

World::World(LogLevel log_level, Logger::Format format, Observer* observer) : logger_(log_level, format) {
  // Live loops each have a clock of their own, and the recorder must put their reports in one order.
  recorder_ = std::make_shared<Recorder>([this, format, start = std::chrono::steady_clock::now()]() -> Duration {
    if (format == Logger::Format::simulated) return first_loop().now().time_since_epoch();
    return std::chrono::steady_clock::now() - start;
  });
  observer_ = recorder_;
  if (observer != nullptr) {
    observer_ = std::make_shared<FanOutObserver>(std::vector<Observer*>{recorder_.get(), observer});
  }
}

Loop& World::loop_of(const Address& address) {
  if (loops_.size() == 1) return first_loop();
  if (address.role == Role::connection) return *loops_[static_cast<std::size_t>(address.index) % loops_.size()];
  if (address.topic.is_zero()) return first_loop();
  return *loops_[IdHash()(address.partition()) % loops_.size()];
}

NodeJobs& World::jobs_of(NodeId node) {
  auto& jobs = jobs_[node];
  if (!jobs) jobs = std::make_unique<NodeJobs>(node, make_file_system(node), *this);
  return *jobs;
}

// Each loop takes what was posted before any later message or frame, so the action is in force on return.
void World::on_every_loop(const std::function<void(Loop&)>& action) {
  for (auto* loop : std::span(loops_).subspan(1)) loop->post([action, loop] { action(*loop); });
  action(first_loop());
}

void World::open_gateway(const GatewayOptions& options) {
  home_ = options.card.id;
  // Other nodes must not take a new process for the last one.
  last_incarnation_ = static_cast<Incarnation>(first_loop().random().between(0, INT32_MAX));
  gateway_ = make_gateway(*this, options);
}

Incarnation World::start_node(NodeId node, Role role, MachineFactory first) {
  INVARIANT(!lives_.contains(node));
  last_incarnation_ = successor(last_incarnation_);
  const SharedLife life(new Life{node, last_incarnation_, jobs_of(node)});
  on_every_loop([life](Loop& loop) { loop.add_node(life); });
  tell_peers(*life, LinkReset::Cause::peer_started);
  lives_.emplace(node, life);
  first_loop().spawn(life, {.node = node, .role = role}, std::move(first));
  if (node == home_) gateway_->follow(life->incarnation);
  return life->incarnation;
}

void World::stop_node(NodeId node, Death death) {
  const auto aftermath = [death, seed = first_loop().random().next()](FaultyDisk& disk) {
    Random random(seed);
    if (death != Death::kill) disk.power_cut(random, death == Death::worst_power_cut);
  };
  const auto entry = lives_.extract(node);
  if (entry.empty()) {
    INVARIANT(death != Death::kill);
    jobs_of(node).interrupt(0, aftermath);
    return;
  }
  auto& life = *entry.mapped();
  life.alive = false;
  if (node == home_) gateway_->follow(any_incarnation);
  life.jobs.interrupt(writes_before_death(), aftermath);
  on_every_loop([node](Loop& loop) { loop.remove_node(node); });
  tell_peers(life, LinkReset::Cause::peer_died);
}

void World::wipe_disk(NodeId node) {
  INVARIANT(!lives_.contains(node));
  jobs_of(node).interrupt(0, [](FaultyDisk& disk) { disk.wipe(); });
}

void World::cut(NodeId from, NodeId to) {
  on_every_loop([from, to](Loop& loop) { loop.links().cut(from, to); });
}

void World::mend(NodeId from, NodeId to) {
  on_every_loop([from, to](Loop& loop) { loop.links().mend(from, to); });
}

void World::reset_link(NodeId one, NodeId other) {
  if (!lives_.contains(one) || !lives_.contains(other)) return;
  on_every_loop([one, other](Loop& loop) {
    loop.links().reset(one, other);
    loop.links().reset(other, one);
  });
  tell(one, {other, LinkReset::Cause::dropped, lives_.at(other)->incarnation});
  tell(other, {one, LinkReset::Cause::dropped, lives_.at(one)->incarnation});
}

void World::impose(const SharedFaultRule& rule) {
  if (!rule->is_on_disks()) return on_every_loop([rule](Loop& loop) { loop.impose(rule); });
  for (const auto node : rule->nodes) jobs_of(node).impose(rule);
}

void World::lift(const SharedFaultRule& rule, bool discard) {
  rule->lifted = true;
  if (!rule->is_on_disks()) return on_every_loop([rule, discard](Loop& loop) { loop.lift(rule, discard); });
  for (const auto node : rule->nodes) jobs_of(node).lift(rule);
}

void World::after(Duration delay, std::function<void()> work) {
  auto& loop = first_loop();
  loop.post([&loop, delay, work = std::move(work)] { loop.schedule(delay, work); });
}

// The news travels over the link itself, so a node that is cut off hears it only when the cut is mended.
void World::tell(NodeId node, LinkReset reset) {
  const Address to{.node = node, .incarnation = lives_.at(node)->incarnation};
  first_loop().links().carry(reset.peer, {to, {reset, {to}}});
}

void World::tell_peers(const Life& life, LinkReset::Cause cause) {
  for (const auto& [peer, other] : lives_) tell(peer, {life.node, cause, life.incarnation});
}

void World::post(const Address& to, Message message) { loop_of(to).post(Parcel{to, {std::move(message), {}}}); }

void World::fail(std::exception_ptr failure) {
  {
    const std::lock_guard lock(failure_mutex_);
    if (!failure_) failure_ = std::move(failure);
  }
  failed_ = true;
  quit();
}

void World::rethrow_failure() {
  if (!failed_) return;
  const std::lock_guard lock(failure_mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace understudy
