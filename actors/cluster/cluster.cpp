#include "actors/cluster/cluster.hpp"

#include <algorithm>

#include "actors/cluster/group_status.hpp"
#include "actors/cluster/nodes.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr Duration describe_timeout = 5s;
constexpr Duration flush_timeout = 60s;

struct AwaitServing {
  Duration timeout;
};
struct Stop {};
struct Survey {};
struct Heal {
  std::optional<FaultId> id;
};
struct GetSpec {};
struct Done {};
struct Refused {
  std::string reason;
};

std::string node_names(const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  std::ranges::transform(nodes, std::back_inserter(names), node_name);
  return join(names, ", ");
}

class ClusterActor {
 public:
  ClusterActor(Script& script, Runtime& runtime, ClusterSpec spec)
      : script_(script), nodes_(runtime, std::move(spec)), changed_(script), tasks_(script) {}

  Task<> run(ScriptBody first_script) {
    script_.on<NodeServing>([this](NodeServing& /*serving*/, const Sender& sender) {
      if (nodes_.mark_serving(sender.address)) changed_.notify();
    });
    script_.on<NodeFailed>([this](NodeFailed& failed, const Sender& sender) { on_failure(sender.address, failed); });
    serve<AwaitServing>();
    serve<Stop>();
    serve<Survey>();
    serve<Fault>();
    serve<Heal>();
    serve<GetSpec>();
    nodes_.start_all();
    script_.context().spawn(first_script_address, script_factory(std::move(first_script)));
    co_await script_.sleep(forever);
  }

 private:
  using Replies = std::map<Address, Message>;

  template <class Request>
  void serve() {
    script_.on<Request>([this](Request& request, const Sender& sender) {
      tasks_.start_unjoined(reply_with(answer(std::move(request)), sender));
    });
  }

  Task<> reply_with(Task<Message> answer, Sender sender) {
    Message reply;
    try {
      reply = co_await answer;
    } catch (const ClusterError& error) {
      reply = Refused{error.what()};
    }
    script_.context().reply(sender, std::move(reply));
  }

  void on_failure(const Address& node, const NodeFailed& failed) {
    if (!nodes_.mark_failed(node, failed.reason)) return;
    // Whoever waits for the start reports a failure to start.
    if (has_served_) script_.context().log(LogLevel::error, "{} stopped: {}", node_name(node.node), failed.reason);
    changed_.notify();
  }

  Task<Message> answer(AwaitServing request) {
    const auto began = script_.now();
    while (true) {
      const auto status = nodes_.status();
      std::vector<NodeStatus> all{status.zookeeper};
      all.insert(all.end(), status.brokers.begin(), status.brokers.end());
      std::vector<NodeId> starting;
      for (const auto& node : all) {
        if (node.state == NodeState::failed) {
          throw ClusterError(fmt::format("{} cannot start: {}", node_name(node.id), node.failure));
        }
        if (node.state == NodeState::starting) starting.push_back(node.id);
      }
      if (starting.empty()) break;
      const auto left = request.timeout == forever ? forever : request.timeout - (script_.now() - began);
      if (left <= 0ns) throw ClusterError("still waiting for " + node_names(starting) + " to start");
      co_await changed_.wait(left);
    }
    has_served_ = true;
    co_return Done{};
  }

  Task<Message> answer(Stop /*request*/) {
    stopping_ = true;
    auto brokers = nodes_.serving();
    std::vector<Address> zookeeper;
    if (!brokers.empty() && brokers.front().node == zookeeper_node) {
      zookeeper.push_back(brokers.front());
      brokers.erase(brokers.begin());
    }
    const auto flush = [](const Address& /*to*/) { return Message(FlushForStop{}); };
    co_await ask_all(brokers, flush, flush_timeout);
    co_await ask_all(zookeeper, flush, flush_timeout);
    nodes_.stop_all();
    changed_.notify();
    co_return Done{};
  }

  Task<Message> answer(GetSpec /*request*/) { co_return nodes_.spec(); }
  Task<Message> answer(Survey /*request*/) { co_return co_await survey(); }

  Task<Message> answer(Fault fault) {
    auto status = nodes_.status();
    if (needs_controller(fault.target)) status = co_await survey();
    refuse_if_stopping();
    auto applied = nodes_.apply(fault, resolve_target(fault, status, script_.context().random()));
    script_.context().log(LogLevel::info, "fault {}: {} {}", raw(applied.id), fault_name(applied.kind),
                          node_names(applied.nodes));
    if (fault.duration) tasks_.start_unjoined(heal_later(applied.id, *fault.duration));
    changed_.notify();
    co_return applied;
  }

  Task<Message> answer(Heal request) {
    refuse_if_stopping();
    auto healed = heal_now(request.id);
    if (request.id && healed.empty()) throw ClusterError(fmt::format("fault {} is not in force", raw(*request.id)));
    co_return healed;
  }

  void refuse_if_stopping() const {
    if (stopping_) throw ClusterError("the cluster is stopping");
  }

  std::vector<AppliedFault> heal_now(std::optional<FaultId> id) {
    auto healed = nodes_.heal(id);
    for (const auto& fault : healed) script_.context().log(LogLevel::info, "fault {} healed", raw(fault.id));
    changed_.notify();
    return healed;
  }

  Task<> heal_later(FaultId id, Duration delay) {
    co_await script_.sleep(delay);
    if (!stopping_) heal_now(id);
  }

  Task<ClusterStatus> survey() {
    std::vector<Address> actors;
    for (auto address : nodes_.serving()) {
      if (address.node == zookeeper_node) continue;
      actors.push_back(address);
      address.role = Role::controller;
      actors.push_back(address);
    }
    const auto describe = [](const Address& to) {
      return to.role == Role::broker ? Message(DescribeBroker{}) : Message(DescribeController{});
    };
    auto replies = co_await ask_all(actors, describe, describe_timeout);

    auto status = nodes_.status();
    std::map<NodeId, ControllerView> controllers;
    for (auto& [address, reply] : replies) {
      if (!nodes_.serves(address)) continue;  // What a node said before it died no longer holds.
      if (auto* controller = reply.get_if<ControllerView>()) controllers[address.node] = std::move(*controller);
      if (auto* broker = reply.get_if<BrokerView>()) {
        std::ranges::find(status.brokers, address.node, &BrokerStatus::id)->view = std::move(*broker);
      }
    }
    add_controller_views(status, std::move(controllers));
    co_return status;
  }

  // Does not wait for a node that dies meanwhile.
  Task<Replies> ask_all(std::vector<Address> actors, Message (*request)(const Address&), Duration timeout) {
    Replies replies;
    TaskGroup asks(script_);
    for (const auto& actor : actors) asks.start_unjoined(ask_into(replies, actor, request(actor), timeout));
    const auto is_awaited = [&](const Address& actor) { return nodes_.serves(actor) && !replies.contains(actor); };
    while (std::ranges::any_of(actors, is_awaited)) co_await changed_.wait();
    asks.cancel();
    co_return replies;
  }

  Task<> ask_into(Replies& replies, Address actor, Message request, Duration timeout) {
    auto reply = co_await script_.ask_any(actor, std::move(request), timeout);
    replies[actor] = std::move(reply);
    changed_.notify();
  }

  Script& script_;
  Nodes nodes_;
  bool has_served_ = false;
  bool stopping_ = false;
  Signal changed_;  // A node's state has changed, or it has answered.
  TaskGroup tasks_;
};

Task<> run_cluster(Script& script, Runtime& runtime, ClusterSpec spec, ScriptBody first_script) {
  ClusterActor actor(script, runtime, std::move(spec));
  co_await actor.run(std::move(first_script));
}

template <class Reply>
Task<Reply> ask_cluster(Script& script, Message request) {
  const Message reply = co_await script.ask_any(cluster_address, std::move(request), forever);
  if (const auto* refused = reply.get_if<Refused>()) throw ClusterError(refused->reason);
  INVARIANT(reply.get_if<Reply>() != nullptr);
  co_return std::move(*reply.get_if<Reply>());
}

// Most waits are short, so they look often at first. Later the delay stays a small share of the time waited, and
// looking takes a small share of the time, however large the cluster.
Duration pause_between_looks(Duration waited, Duration last_look) {
  const auto longest = std::clamp<Duration>(waited / 500, 4ms, 50ms);
  return std::max(std::clamp<Duration>(waited / 8, 100us, longest), std::min(last_look * 4, waited / 4));
}

}  // namespace

ClusterSpec plain_cluster(Runtime& runtime, std::int32_t broker_count, const SharedSettings& settings) {
  ClusterSpec spec{.settings = settings};
  for (std::int32_t id = 1; id <= broker_count; ++id) {
    const auto port = runtime.reserve_port("127.0.0.1", 0);
    spec.brokers.push_back({.id = NodeId{id}, .port = port, .advertised = {"127.0.0.1", port}, .settings = settings});
  }
  return spec;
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

Task<AppliedFault> inject_fault(Script& script, Fault fault) {
  check_options(fault);
  return ask_cluster<AppliedFault>(script, std::move(fault));
}

Task<std::vector<AppliedFault>> heal(Script& script, std::optional<FaultId> id, bool /*discard*/) {
  return ask_cluster<std::vector<AppliedFault>>(script, Heal{id});
}

Task<WaitOutcome> wait_for(Script& script, Condition condition, Duration timeout, std::stop_token abandoned) {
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
