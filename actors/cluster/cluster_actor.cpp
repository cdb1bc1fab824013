#include "actors/cluster/cluster_actor.hpp"

#include <algorithm>
#include <set>

#include "actors/cluster/fault_book.hpp"
#include "actors/cluster/group_status.hpp"
#include "actors/cluster/node_faults.hpp"
#include "actors/cluster/restart_delays.hpp"
#include "runtime/disk/system_failure.hpp"
#include "runtime/reports/operation_log.hpp"
#include "runtime/reports/recorder.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using namespace cluster_request;

constexpr Duration describe_timeout = 5s;
constexpr Duration flush_timeout = 60s;
// A broker's own time limits are shorter, unless its settings say otherwise.
constexpr Duration shutdown_timeout = 4min;

std::string node_names(const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  std::ranges::transform(nodes, std::back_inserter(names), node_name);
  return join(names, ", ");
}

Message flush_request(const Address& /*to*/) { return FlushForStop{}; }
Message shutdown_request(const Address& to) {
  return to.node == zookeeper_node ? flush_request(to) : Message(ShutDownBroker{});
}
Message describe_request(const Address& to) {
  return to.role == Role::broker ? Message(DescribeBroker{}) : Message(DescribeController{});
}
Message voter_request(const Address& /*to*/) { return DescribeVoter{}; }

class ClusterActor {
 public:
  ClusterActor(Script& script, Runtime& runtime, ClusterSpec spec)
      : script_(script),
        nodes_(runtime, std::move(spec)),
        faults_(script.context(), runtime, nodes_),
        changed_(script),
        tasks_(script) {}

  Task<> run(ScriptBody first_script) {
    script_.on<NodeServing>([this](NodeServing& /*serving*/, const Sender& sender) { on_serving(sender.address); });
    script_.on<NodeFailed>([this](NodeFailed& failed, const Sender& sender) { on_failure(sender.address, failed); });
    script_.on<PeerChanged>([this](PeerChanged& peer, const Sender& /*gateway*/) { on_peer(peer); });
    script_.on<LinkRefused>([this](LinkRefused& refusal, const Sender& /*gateway*/) { on_refusal(refusal); });
    serve<AwaitServing>();
    serve<Stop>();
    serve<Survey>();
    serve<GetSpec>();
    serve<AddBroker>();
    serve<RemoveBroker>();
    serve<Fault>();
    serve<Heal>();
    serve<FindFault>();
    serve<ListFaults>();
    serve<ListPeers>();
    nodes_.start(nodes_.ids());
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

  void report(NodeId node, std::string text) {
    report_event(script_.context(), {.kind = EventKind::node, .node = node, .text = std::move(text)});
  }

  void on_serving(const Address& node) {
    if (!nodes_.mark_serving(node)) return;
    report(node.node, "Serving");
    changed_.notify();
  }

  void on_failure(const Address& node, const NodeFailed& failed) {
    if (node.role == Role::store) return on_offline_directory(node, failed.reason);
    if (!nodes_.mark_failed(node, failed.reason)) return;
    const bool restarts = has_served_ && may_pass(failed.reason);
    if (restarts) tasks_.start_unjoined(restart_later(nodes_.address(node.node)));
    // A process with no node left is of no use, unless `heal` can start it again.
    if (has_served_ && !restarts && !nodes_.spec().takes_faults) {
      throw std::runtime_error(fmt::format("{} stopped: {}", node_name(node.node), failed.reason));
    }
    // Whoever waits for the start reports a failure to start.
    if (has_served_) {
      script_.context().log(LogLevel::error, "{} stopped: {}; {}", node_name(node.node), failed.reason,
                            restarts ? "it will restart by itself" : "`understudy heal` starts it again");
    }
    report(node.node, "Failed: " + failed.reason);
    changed_.notify();
  }

  // The broker goes on with its other directories. If the cause could pass, it has.
  void on_offline_directory(const Address& store, const std::string& reason) {
    const auto broker = nodes_.address(store.node);
    if (broker.incarnation != store.incarnation || !nodes_.status(store.node).runs()) return;
    if (may_pass(reason)) return tasks_.start_unjoined(restart_later(broker));
    with_offline_directory_[broker.node] = broker;
  }

  Task<> restart_later(Address node) {
    co_await script_.sleep(restart_delays_.next(node.node, script_.now()));
    if (stopping_ || nodes_.address(node.node) != node || nodes_.status(node.node).state == NodeState::down) co_return;
    report(node.node, "Restarting, to use its disk again");
    const std::vector<NodeId> nodes(1, node.node);
    co_await restart(nodes, false);
  }

  void on_peer(const PeerChanged& peer) {
    nodes_.follow(peer);
    const auto text = fmt::format("{} {}", peer.linked ? "Reaches" : "No longer reaches", node_name(peer.card.id));
    const auto home = nodes_.spec().home.value_or(operator_node);
    if (!stopping_) script_.context().log(LogLevel::info, "{}: {}", node_name(home), text);
    report(home, text);
    changed_.notify();
  }

  // A node that has served is not the one that is out of place.
  void on_refusal(const LinkRefused& refusal) {
    if (!has_served_) throw std::runtime_error("cannot join the cluster: " + refusal.reason);
    if (refusals_.insert(refusal.reason).second) script_.context().log(LogLevel::error, "{}", refusal.reason);
  }

  Task<Message> answer(AwaitServing request) {
    const auto began = script_.now();
    while (true) {
      std::vector<NodeId> starting;
      for (const auto id : nodes_.ids()) {
        const auto node = nodes_.status(id);
        if (node.state == NodeState::failed) {
          throw ClusterError(fmt::format("{} cannot start: {}", node_name(id), node.failure));
        }
        if (node.state == NodeState::starting) starting.push_back(id);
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
    faults_.thaw();
    // The rest of a distributed cluster goes on.
    if (const auto home = nodes_.spec().home) {
      co_await shut_down(*home);
      co_return Done{};
    }
    const auto brokers = answering_brokers();
    co_await ask_all(brokers, flush_request, flush_timeout);
    const std::vector<Address> zookeeper(1, nodes_.address(zookeeper_node));
    if (nodes_.spec().voters.empty()) co_await ask_all(zookeeper, flush_request, flush_timeout);
    nodes_.stop_all();
    changed_.notify();
    co_return Done{};
  }

  Task<Message> answer(GetSpec /*request*/) { co_return nodes_.spec(); }
  Task<Message> answer(Survey /*request*/) { co_return co_await survey(); }
  Task<Message> answer(FindFault request) { co_return faults_.find(request.id); }
  Task<Message> answer(ListFaults /*request*/) { co_return faults_.history(); }

  Task<Message> answer(ListPeers /*request*/) {
    std::vector<Address> peers;
    for (const auto node : nodes_.ids()) {
      if (const auto address = nodes_.address(node); !nodes_.is_here(node) && nodes_.serves(address))
        peers.push_back(address);
    }
    co_return peers;
  }

  void log_operation(Operation::Kind kind, const BrokerSpec& broker) {
    auto& recorder = recorder_of(script_.context());
    recorder.operations().add({kind, recorder.now(), std::to_string(raw(broker.id)), 0, broker.rack.value_or("")});
  }

  Task<Message> answer(AddBroker request) {
    refuse_if_stopping();
    auto added = nodes_.add(std::move(request.broker));
    log_operation(Operation::Kind::add_broker, added);
    report(added.id, "Added, on " + added.advertised.text());
    changed_.notify();
    co_return added;
  }

  Task<Message> answer(RemoveBroker request) {
    refuse_if_stopping();
    nodes_.check_removable(request.id);
    co_await shut_down(request.id);
    refuse_if_stopping();
    const auto& brokers = nodes_.spec().brokers;
    if (const auto broker = std::ranges::find(brokers, request.id, &BrokerSpec::id); broker != brokers.end()) {
      log_operation(Operation::Kind::remove_broker, *broker);
    }
    nodes_.remove(request.id);
    faults_.release(request.id);
    report(request.id, "Removed");
    changed_.notify();
    co_return Done{};
  }

  Task<Message> answer(Fault fault) {
    if (!nodes_.spec().takes_faults) {
      throw ClusterError("this node takes no faults; start it with fault.injection.enable=true to allow them");
    }
    auto status = faults_.status();
    if (needs_controller(fault, status) || nodes_.spec().home) status = co_await survey();
    co_await add_named_groups(script_, status, groups_named(fault));
    auto ends = resolve_targets(fault, status, script_.context().random());
    const bool nodes_act = is_carried_out_by_nodes(fault.kind);
    if (const auto home = nodes_.spec().home; home && !nodes_act) keep_to_node(fault, ends, *home);
    std::int64_t sessions = 0;
    if (nodes_act) sessions = co_await count_with_node(script_, fault, ends, status);
    refuse_if_stopping();
    const auto id = faults_.apply(fault, ends, sessions);
    changed_.notify();
    if (nodes_act) co_await strike_through_node(script_, fault, ends, status);
    if (fault.kind == FaultKind::stop) {
      co_await shut_down(ends.nodes);
      start_freed_nodes(false);  // It may have been healed meanwhile.
    }
    if (fault.duration) tasks_.start_unjoined(heal_later(id, *fault.duration));
    co_return faults_.find(id);
  }

  Task<Message> answer(Heal request) {
    refuse_if_stopping();
    co_return co_await heal_now(request);
  }

  void refuse_if_stopping() const {
    if (stopping_) throw ClusterError("the cluster is stopping");
  }

  Task<std::vector<AppliedFault>> heal_now(Heal request) {
    auto healed = faults_.heal(request.id, request.discard);
    if (!request.id) {
      for (const auto& [id, broker] : std::exchange(with_offline_directory_, {})) {
        if (nodes_.address(id) == broker) healed.need_restart.push_back(id);
      }
    }
    co_await restart(healed.need_restart, !request.id);
    co_return std::move(healed.faults);
  }

  // A node that a fault keeps down stays down.
  Task<> restart(std::vector<NodeId> nodes, bool all_failed_too) {
    std::vector<NodeId> running;
    for (const auto node : nodes) nodes_.status(node).runs() ? running.push_back(node) : nodes_.stop(node, Death::kill);
    start_freed_nodes(all_failed_too);
    if (running.empty()) co_return;
    co_await shut_down(running);
    start_freed_nodes(false);
  }

  Task<> heal_later(FaultId id, Duration delay) {
    co_await script_.sleep(delay);
    const Heal request{id};
    if (!stopping_ && faults_.is_in_force(id)) co_await heal_now(request);
  }

  void start_freed_nodes(bool failed_too) {
    if (!stopping_) faults_.start_freed_nodes(failed_too);
    changed_.notify();
  }

  // The brokers go together, and the metadata's nodes after them.
  Task<> shut_down(std::vector<NodeId> nodes) {
    for (const bool brokers : {true, false}) {
      TaskGroup together(script_);
      for (const auto node : nodes) {
        if ((raw(node) >= 0) == brokers) together.start(shut_down(node));
      }
      co_await together.join();
    }
  }

  // A node that is paused, or does not serve yet, is simply killed.
  Task<> shut_down(NodeId node) {
    const auto address = nodes_.address(node);
    if (shutting_down_.insert(address).second) {
      const std::vector<Address> actors(1, address);
      co_await ask_all(actors, shutdown_request, shutdown_timeout);
      if (nodes_.address(node) == address) nodes_.stop(node, Death::kill);
      shutting_down_.erase(address);
      changed_.notify();
    }
    while (shutting_down_.contains(address)) co_await changed_.wait();
  }

  [[nodiscard]] bool answers(const Address& actor) const {
    return nodes_.serves(actor) && (stopping_ || !faults_.pauses(actor.node));
  }

  [[nodiscard]] std::vector<Address> answering_brokers() const {
    std::vector<Address> brokers;
    for (const auto& broker : nodes_.spec().brokers) {
      if (const auto address = nodes_.address(broker.id); answers(address)) brokers.push_back(address);
    }
    return brokers;
  }

  Task<ClusterStatus> survey() {
    auto actors = answering_brokers();
    auto candidates = nodes_.spec().voters.empty() ? actors : std::vector<Address>();
    for (const auto voter : nodes_.spec().voters) {
      if (const auto address = nodes_.address(voter); answers(address)) candidates.push_back(address);
    }
    for (auto& candidate : candidates) candidate.role = Role::controller;
    actors.insert(actors.end(), candidates.begin(), candidates.end());
    Replies voters;
    if (!nodes_.spec().voters.empty()) voters = co_await ask_all(candidates, voter_request, describe_timeout);
    auto replies = co_await ask_all(actors, describe_request, describe_timeout);

    auto status = faults_.status();
    std::map<NodeId, ControllerView> controllers;
    for (auto& [address, reply] : replies) {
      if (!answers(address)) continue;  // What a node said before it died no longer holds.
      if (auto* controller = reply.get_if<ControllerView>()) controllers[address.node] = std::move(*controller);
      if (auto* broker = reply.get_if<BrokerView>()) {
        std::ranges::find(status.brokers, address.node, &BrokerStatus::id)->view = std::move(*broker);
      }
    }
    for (const auto& [address, reply] : voters) {
      const auto* view = reply.get_if<VoterView>();
      if (view != nullptr && answers(address))
        std::ranges::find(status.voters, address.node, &VoterStatus::id)->view = *view;
    }
    add_controller_views(status, std::move(controllers));
    if (nodes_.spec().home) add_unreached_brokers(status);
    co_return status;
  }

  // Does not wait for a node that dies or is paused meanwhile.
  Task<Replies> ask_all(std::vector<Address> actors, Message (*request)(const Address&), Duration timeout) {
    Replies replies;
    TaskGroup asks(script_);
    for (const auto& actor : actors) asks.start_unjoined(ask_into(replies, actor, request(actor), timeout));
    const auto is_awaited = [&](const Address& actor) { return !replies.contains(actor) && answers(actor); };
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
  FaultBook faults_;
  std::set<Address> shutting_down_;
  std::map<NodeId, Address> with_offline_directory_;  // Brokers that only `heal` restarts.
  RestartDelays restart_delays_;
  std::set<std::string> refusals_;
  bool has_served_ = false;
  bool stopping_ = false;
  Signal changed_;  // A node's state has changed, or it has answered.
  TaskGroup tasks_;
};

}  // namespace

Task<> run_cluster(Script& script, Runtime& runtime, ClusterSpec spec, ScriptBody first_script) {
  ClusterActor actor(script, runtime, std::move(spec));
  co_await actor.run(std::move(first_script));
}

}  // namespace understudy
