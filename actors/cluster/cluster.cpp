#include "actors/cluster/cluster.hpp"

#include <algorithm>

#include "actors/cluster/cluster_actor.hpp"
#include "actors/cluster/fault_options.hpp"
#include "actors/cluster/group_status.hpp"
#include "runtime/runtime.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {
namespace {

using namespace cluster_request;

template <class Reply>
Task<Reply> ask_cluster(Script& script, Message request) {
  const Message reply = co_await script.ask_any(cluster_address, std::move(request), forever);
  if (const auto* refused = reply.get_if<Refused>()) throw ClusterError(refused->reason);
  INVARIANT(reply.get_if<Reply>() != nullptr);
  co_return std::move(*reply.get_if<Reply>());
}

// With its names spelt as if they had been typed.
Fault checked(Fault fault) {
  check_options(fault);
  for (const auto& option : fault_options()) {
    if (const auto text = option.get(fault)) option.set(fault, *text);
  }
  return fault;
}

// Most waits are short, so they look often at first. Later the delay stays a small share of the time waited, and
// looking takes a small share of the time, however large the cluster.
Duration pause_between_looks(Duration waited, Duration last_look) {
  const auto longest = std::clamp<Duration>(waited / 500, 4ms, 50ms);
  return std::max(std::clamp<Duration>(waited / 8, 100us, longest), std::min(last_look * 4, waited / 4));
}

// The cluster actor knows this by itself, so no node is asked until the wait is over.
Task<WaitOutcome> wait_until_fired(Script& script, Condition condition, Duration timeout, std::stop_token abandoned) {
  const auto began = script.now();
  const FindFault request{condition.fault};
  WaitOutcome outcome;
  while (true) {
    const auto fault = co_await ask_cluster<AppliedFault>(script, request);
    outcome.obstacle = obstacle_to_firing(fault, condition.count);
    const auto waited = script.now() - began;
    if (outcome.met() || waited >= timeout || abandoned.stop_requested()) break;
    co_await script.sleep(std::min(pause_between_looks(waited, 0ns), timeout - waited));
  }
  outcome.status = co_await cluster_status(script);
  co_return outcome;
}

}  // namespace

ClusterSpec plain_cluster(Runtime& runtime, std::int32_t broker_count, const SharedSettings& settings) {
  ClusterSpec spec{.settings = settings};
  std::vector<NodeId> brokers;
  for (std::int32_t id = 1; id <= broker_count; ++id) {
    const auto port = runtime.reserve_port("127.0.0.1", 0);
    spec.brokers.push_back({.id = NodeId{id}, .port = port, .advertised = {"127.0.0.1", port}, .settings = settings});
    for (auto further = settings->security ? settings->security->listeners.size() - 1 : 0; further > 0; --further) {
      const auto next = runtime.reserve_port("127.0.0.1", 0);
      spec.brokers.back().further_listeners.push_back({next, {"127.0.0.1", next}});
    }
    brokers.push_back(NodeId{id});
  }
  if (settings->mode == Mode::kraft) {
    spec.voters = choose_voters(brokers, false);
  } else {
    spec.zookeeper_port = runtime.reserve_port("127.0.0.1", 0);
  }
  return spec;
}

std::vector<NodeId> choose_voters(const std::vector<NodeId>& brokers, bool combined,
                                  std::optional<std::int32_t> count) {
  // Two voters would stop at either's death.
  const auto wanted = count.value_or(combined && brokers.size() < 3 ? 1 : 3);
  if (combined) {
    if (wanted <= std::ssize(brokers)) return {brokers.begin(), brokers.begin() + wanted};
    throw std::invalid_argument(fmt::format("{} combined controllers need as many brokers", wanted));
  }
  auto first = 101;
  const auto collides = [&](NodeId broker) { return raw(broker) >= first && raw(broker) < first + wanted; };
  while (std::ranges::any_of(brokers, collides)) first += 100;
  std::vector<NodeId> voters;
  for (auto id = first; id < first + wanted; ++id) voters.push_back(controller_node(id));
  return voters;
}

void start_cluster(Runtime& runtime, ClusterSpec spec, ScriptBody first_script) {
  auto body = [&runtime, spec = std::move(spec), first_script = std::move(first_script)](Script& script) {
    return run_cluster(script, runtime, spec, first_script);
  };
  runtime.start_node(operator_node, Role::cluster, script_factory(std::move(body)));
}

Task<> await_serving(Script& script, Duration timeout) {
  const AwaitServing request{timeout};
  co_await ask_cluster<Done>(script, request);
}

Task<> stop_cluster(Script& script) {
  const Stop request;
  co_await ask_cluster<Done>(script, request);
}

Task<ClusterSpec> cluster_spec(Script& script) { return ask_cluster<ClusterSpec>(script, GetSpec{}); }

Task<ClusterStatus> cluster_status(Script& script) { return ask_cluster<ClusterStatus>(script, Survey{}); }

Task<std::vector<Address>> linked_peers(Script& script) {
  return ask_cluster<std::vector<Address>>(script, ListPeers{});
}

Task<BrokerSpec> add_broker(Script& script, BrokerSpec broker) {
  return ask_cluster<BrokerSpec>(script, AddBroker{std::move(broker)});
}

Task<> remove_broker(Script& script, NodeId id) {
  const RemoveBroker request{id};
  co_await ask_cluster<Done>(script, request);
}

Task<AppliedFault> inject_fault(Script& script, Fault fault) {
  return ask_cluster<AppliedFault>(script, checked(std::move(fault)));
}

Task<std::vector<AppliedFault>> heal(Script& script, std::optional<FaultId> id, bool discard) {
  return ask_cluster<std::vector<AppliedFault>>(script, Heal{id, discard});
}

Task<std::vector<AppliedFault>> fault_history(Script& script) {
  return ask_cluster<std::vector<AppliedFault>>(script, ListFaults{});
}

Task<WaitOutcome> wait_for(Script& script, Condition condition, Duration timeout, std::stop_token abandoned) {
  if (condition.kind == Condition::Kind::fired) {
    return wait_until_fired(script, std::move(condition), timeout, std::move(abandoned));
  }
  auto group_id = condition.group_id;
  return wait_until(script, std::bind_front(obstacle_to, std::move(condition)), timeout, std::move(abandoned),
                    std::move(group_id));
}

Task<WaitOutcome> wait_until(Script& script, Obstacle obstacle, Duration timeout, std::stop_token abandoned,
                             std::optional<std::string> group_id) {
  const auto began = script.now();
  while (true) {
    const auto asked = script.now();
    WaitOutcome outcome;
    outcome.status = co_await cluster_status(script);
    if (group_id) co_await add_groups(script, outcome.status, group_id);
    outcome.obstacle = obstacle(outcome.status);
    const auto waited = script.now() - began;
    if (outcome.met() || waited >= timeout || abandoned.stop_requested()) co_return outcome;
    co_await script.sleep(std::min(pause_between_looks(waited, script.now() - asked), timeout - waited));
  }
}

}  // namespace understudy
