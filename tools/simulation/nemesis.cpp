#include "tools/simulation/nemesis.hpp"

#include <algorithm>
#include <array>

#include "runtime/runtime.hpp"
#include "runtime/text.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

constexpr Duration recovery_time_max = 60s;
constexpr Duration moment_wait_max = 8s;

struct MomentReached {
  Moment moment{};
  NodeId node = no_node;
};

std::string names_of(const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  std::ranges::transform(nodes, std::back_inserter(names), node_name);
  return join(names, " ");
}

Target only(NodeId broker) { return {.brokers = {broker}}; }

}  // namespace

Task<> require_healthy(Stage& stage) {
  const Condition healthy;
  const auto outcome = co_await wait_for(stage.script, healthy, recovery_time_max);
  if (!outcome.met()) {
    throw BrokenInvariant("progress", fmt::format("not healthy {} after the last fault healed: {}",
                                                  duration_text(recovery_time_max), outcome.obstacle));
  }
}

Nemesis::Nemesis(Stage& stage, Runtime& runtime)
    : stage_(stage), runtime_(runtime), random_(stage.random()), strikes_(stage.script) {
  stage.checker.on_moment = [&runtime, wanted = wanted_, script = stage.script.context().self()](Moment moment,
                                                                                                 NodeId node) {
    if (wanted->erase(moment) > 0) runtime.post(script, MomentReached{moment, node});
  };
  stage.script.on<MomentReached>([this](MomentReached& reached, const Sender& /*sender*/) {
    marked_[reached.moment] = reached.node;
    reached_.at(reached.moment).notify();
  });
}

Task<> Nemesis::play_round() {
  co_await stage_.script.sleep(random_.between(0s, stage_.plan.fault_gap_max));
  if (random_.one_in(12)) {
    co_await replace_broker();
    co_return;
  }
  if (random_.one_in(5)) {
    strikes_.start_unjoined(strike_links());
  } else {
    strikes_.start_unjoined(strike(random_.one_in(2) ? std::optional(Moment::acknowledgement) : std::nullopt));
  }
  // Further faults hit the recovery from the first.
  constexpr std::array recovery{Moment::election, Moment::election, Moment::truncation, Moment::isr_change};
  while (random_.one_in(3)) strikes_.start_unjoined(strike(random_.pick(recovery)));
}

void Nemesis::begin_burst() {
  stage_.burst_until = stage_.script.now() + random_.between(5ms, 40ms);
  stage_.stirred.notify();
}

Task<NodeId> Nemesis::await_moment(Moment moment) {
  wanted_->insert(moment);
  auto& signal = reached_.try_emplace(moment, stage_.script).first->second;
  const bool reached = co_await signal.wait(moment_wait_max);
  co_return reached ? marked_[moment] : no_node;
}

Task<> Nemesis::strike(std::optional<Moment> moment) {
  if (!random_.one_in(4)) {
    begin_burst();
    if (!moment || moment == Moment::acknowledgement) co_await stage_.script.sleep(random_.between(0ms, 10ms));
  }
  auto marked = no_node;
  if (moment) {
    marked = co_await await_moment(*moment);
    if (marked == no_node) co_return;
    if (random_.one_in(3)) co_await stage_.script.sleep(random_.between(0ms, 5ms));
  }
  Fault fault{.kind = draw_kind(), .target = draw_target(marked)};
  if (fault.kind == FaultKind::isolate && fault.target.kind == Target::Kind::all) fault.target = only(draw_broker());
  const auto applied = co_await inject(fault);

  const int weight = fault.kind == FaultKind::isolate ? 0 : 1;
  if (std::ranges::any_of(applied.nodes, [&](NodeId node) { return held_down_[node] == 0; })) ++fired_;
  for (const auto node : applied.nodes) held_down_[node] += weight;
  co_await stage_.script.sleep(draw_duration());
  if (random_.one_in(3)) begin_burst();
  stage_.events.note(fmt::format("heal {} {}", fault_name(fault.kind), names_of(applied.nodes)));
  const std::optional id = applied.id;
  co_await heal(stage_.script, id);
  for (const auto node : applied.nodes) held_down_[node] -= weight;
}

Task<AppliedFault> Nemesis::inject(Fault fault) {
  auto applied = co_await inject_fault(stage_.script, fault);
  stage_.events.note(
      fmt::format("fault {}{} {}", fault_name(fault.kind), fault.wipe ? " --wipe" : "", names_of(applied.nodes)));
  co_return applied;
}

Task<> Nemesis::strike_links() {
  const auto one = draw_broker();
  auto other = draw_broker();
  if (other == one) other = zookeeper_node;
  if (held_down_[one] == 0 && held_down_[other] == 0) ++fired_;
  const auto [from, to] = random_.one_in(2) ? std::pair(one, other) : std::pair(other, one);
  const auto link = node_name(from) + " " + node_name(to);
  begin_burst();

  // Messages pile up behind a cut, so a reset then has more to lose.
  const bool cuts = random_.one_in(2);
  if (cuts) {
    stage_.events.note("cut one way " + link);
    runtime_.cut(from, to);
    co_await stage_.script.sleep(draw_duration());
  }
  for (auto resets = random_.between(cuts ? 0 : 1, 3); resets > 0; --resets) {
    co_await stage_.script.sleep(random_.between(0ms, 8ms));
    stage_.events.note("reset link " + link);
    runtime_.reset_link(from, to);
  }
  if (cuts) {
    stage_.events.note("mend " + link);
    runtime_.mend(from, to);
  }
}

// Losing a disk is survivable only if others hold the records, so nothing else breaks until the broker is back.
Task<> Nemesis::replace_broker() {
  co_await strikes_.join();
  co_await require_healthy(stage_);
  begin_burst();
  Fault fault{.kind = FaultKind::kill, .target = only(draw_broker())};
  co_await inject(fault);
  ++fired_;
  co_await stage_.script.sleep(draw_duration());
  fault.kind = FaultKind::start;
  fault.wipe = stage_.plan.survives_a_wipe;
  co_await inject(fault);
  co_await await_serving(stage_.script, recovery_time_max);
}

Target Nemesis::draw_target(NodeId marked) {
  if (marked != no_node && random_.one_in(2)) return only(marked);
  const auto states = stage_.checker.partition_states();
  const auto& state = random_.pick(states);
  const auto or_any = [&](NodeId broker) { return only(broker == no_node ? draw_broker() : broker); };
  switch (random_.below(10)) {
    case 0:
    case 1:
      return or_any(state.leader);
    case 2:
    case 3:
      return or_any(stage_.checker.controller());
    case 4:
      return {.kind = Target::Kind::zookeeper};
    case 5:
      return {.kind = Target::Kind::all};
    case 6:
      return {.brokers = state.replicas};
    case 7: {
      const std::set several{draw_broker(), draw_broker()};
      return {.brokers = {several.begin(), several.end()}};
    }
    default:
      return only(draw_broker());
  }
}

FaultKind Nemesis::draw_kind() {
  const auto kind = random_.pick(std::array{FaultKind::kill, FaultKind::power_cut, FaultKind::isolate});
  return kind == FaultKind::power_cut && !stage_.plan.survives_power_cuts ? FaultKind::kill : kind;
}

// Some end before anything notices, some as a timeout fires, and some long after.
Duration Nemesis::draw_duration() {
  return random_.between(0s, random_.pick(std::array<Duration, 5>{3ms, 100ms, 2s, 5s, 12s}));
}

NodeId Nemesis::draw_broker() { return static_cast<NodeId>(random_.between(1, stage_.plan.brokers)); }

}  // namespace understudy::simulation
