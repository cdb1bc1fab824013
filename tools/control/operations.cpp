#include "tools/control/operations.hpp"

#include <algorithm>

#include "actors/cluster/provision.hpp"
#include "runtime/text.hpp"
#include "tools/client/throttles.hpp"
#include "tools/control/drain_plan.hpp"

namespace understudy {
namespace {

constexpr Duration operation_timeout = 30s;

Task<ClusterStatus> require(Script& script, Obstacle obstacle) {
  auto outcome = co_await wait_until(script, std::move(obstacle), operation_timeout);
  if (!outcome.met())
    throw ClusterError(fmt::format("{} (waited {})", outcome.obstacle, duration_text(operation_timeout)));
  co_return std::move(outcome.status);
}

std::string controller_obstacle(const ClusterStatus& status) {
  return obstacle_to({Condition::Kind::controller}, status);
}

Task<ClusterStatus> require_controller(Script& script) { return require(script, controller_obstacle); }

template <class Request>
Task<> order_controller(Script& script, Request request) {
  const auto deadline = script.now() + operation_timeout;
  while (script.now() < deadline) {
    const auto status = co_await require_controller(script);
    const Address controller{status.controller, Role::controller};
    const auto outcome = co_await script.ask<OperationOutcome>(controller, request, attempt_timeout);
    if (outcome && outcome->error == ErrorCode::none) co_return;
    if (outcome && outcome->error != ErrorCode::not_controller) throw ClusterError(outcome->message);
    co_await script.sleep(retry_pause);
  }
  throw ClusterError("the controller did not answer in " + duration_text(operation_timeout));
}

void check_broker(const ClusterStatus& status, NodeId broker) {
  if (status.broker(broker) == nullptr) throw ClusterError(fmt::format("there is no broker {}", raw(broker)));
}

struct Holding {
  std::int64_t replicas = 0;
  const PartitionStatus* first = nullptr;
};

Holding holding_of(const ClusterStatus& status, const std::set<NodeId>& brokers) {
  Holding holding;
  for (const auto& partition : status.partitions) {
    holding.replicas +=
        std::ranges::count_if(partition.state.replicas, [&](NodeId each) { return brokers.contains(each); });
    if (holding.replicas > 0 && holding.first == nullptr) holding.first = &partition;
  }
  return holding;
}

std::string move_obstacle(const PartitionStatus& partition) {
  const auto& state = partition.state;
  if (state.leader == no_node) return partition.name.text() + " has no leader to copy from";
  for (const auto broker : state.replicas) {
    if (std::ranges::count(state.isr, broker) + std::ranges::count(state.removing_replicas, broker) > 0) continue;
    return fmt::format("{} is not yet in sync on broker {}", partition.name.text(), raw(broker));
  }
  return partition.name.text() + " has not moved";
}

client::ClientOptions operator_client_options(const ClusterStatus& status, const ClusterSpec& spec) {
  client::ClientOptions options{.request_timeout = attempt_timeout, .login = spec.login};
  const auto first = broker_near_controller(status);
  options.bootstrap.push_back(status.broker(first)->address);
  for (const auto& broker : status.brokers) {
    if (broker.id != first && broker.address.port != 0) options.bootstrap.push_back(broker.address);
  }
  return options;
}

Task<> start_moves(Script& script, client::Client& client, const client::ReplicaLists& targets) {
  const auto outcomes = co_await reassign_partitions(client, targets, script.now() + operation_timeout);
  for (const auto& [partition, failure] : outcomes) {
    if (!failure || failure.code == ErrorCode::unknown_topic_or_partition) continue;
    throw ClusterError(fmt::format("cannot move {}: {}", partition.text(), client::describe(failure)));
  }
}

// It makes the same requests as `reassign`.
class Drainer {
 public:
  Drainer(Script& script, Drain drain, ClusterStatus status, const ClusterSpec& spec)
      : script_(script),
        drain_(std::move(drain)),
        status_(std::move(status)),
        client_(script, operator_client_options(status_, spec)) {}

  Task<DrainProgress> run() {
    const auto targets = plan_drain(status_, drain_.brokers, drain_.may_shrink);
    if (drain_.throttle && holding_of(status_, drain_.brokers).replicas > 0)
      co_await set_throttle(targets, *drain_.throttle);
    if (!targets.empty()) co_await start_moves(script_, client_, targets);

    DrainProgress progress{.replicas_left = holding_of(status_, drain_.brokers).replicas};
    const Obstacle unfinished = [&](const ClusterStatus& now) {
      if (now.controller == no_node) return controller_obstacle(now);
      const auto holding = holding_of(now, drain_.brokers);
      progress.replicas_left = holding.replicas;
      return holding.first == nullptr ? "" : move_obstacle(*holding.first);
    };
    auto outcome = co_await wait_until(script_, unfinished, drain_.timeout, drain_.abandoned);
    progress.obstacle = outcome.obstacle;
    if (!outcome.met()) co_return progress;
    status_ = std::move(outcome.status);
    progress.throttle_stays = co_await release_throttle();
    co_await await_commands(script_, status_);
    co_return progress;
  }

 private:
  [[nodiscard]] Instant deadline() const { return script_.now() + operation_timeout; }

  Task<> set_throttle(const client::ReplicaLists& targets, std::int64_t rate) {
    client::Placement placement;
    for (const auto broker : status_.live_brokers) placement.brokers.try_emplace(broker);
    for (const auto& [partition, target] : targets) {
      placement.replicas[partition] = status_.partition({partition.topic, partition.index})->state.replicas;
    }
    const auto running = co_await list_reassignments(client_, deadline());
    co_await throttle_reassignments(client_, placement, running, targets, rate, deadline());
  }

  // A drain's throttle names the drained broker as a source.
  [[nodiscard]] bool was_throttled(const TopicInfo& topic) const {
    const auto list = topic.overrides.find(client::leader_throttled_replicas);
    if (list == topic.overrides.end()) return false;
    return std::ranges::any_of(split(list->second, ','), [this](std::string_view replica) {
      const auto broker = parse_number<std::int32_t>(trim(replica.substr(replica.find(':') + 1)));
      return broker && drain_.brokers.contains(NodeId{*broker});
    });
  }

  // Gives whether it has to stay.
  Task<bool> release_throttle() {
    std::set<std::string> topics;
    for (const auto& topic : status_.topics) {
      if (was_throttled(topic)) topics.insert(topic.name);
    }
    if (topics.empty()) co_return false;
    const auto is_moving = [](const PartitionStatus& partition) { return partition.state.is_being_reassigned(); };
    if (std::ranges::any_of(status_.partitions, is_moving)) co_return true;
    const std::set brokers(status_.live_brokers.begin(), status_.live_brokers.end());
    co_await clear_throttles(client_, brokers, std::move(topics), deadline());
    co_return false;
  }

  Script& script_;
  Drain drain_;
  ClusterStatus status_;
  client::Client client_;
};

}  // namespace

Task<PartitionState> prefer_leader(Script& script, PartitionName partition, NodeId broker) {
  const PreferLeader request{partition.topic, partition.index, broker};
  co_await order_controller(script, request);
  const Obstacle unled = std::bind_front(obstacle_to, Condition{Condition::Kind::leader, partition});
  const auto status = co_await require(script, unled);
  co_await await_commands(script, status);
  const auto& state = status.partition(partition)->state;
  if (state.leader != broker) {
    throw ClusterError(
        fmt::format("broker {} has already lost {} to broker {}", raw(broker), partition.text(), raw(state.leader)));
  }
  co_return state;
}

Task<> reassign_partition(Script& script, PartitionName partition, std::vector<NodeId> replicas) {
  const auto status = co_await require_controller(script);
  if (status.partition(partition) == nullptr) throw ClusterError("there is no partition " + quote(partition.text()));
  for (const auto broker : replicas) check_broker(status, broker);
  const auto spec = co_await cluster_spec(script);
  client::Client client(script, operator_client_options(status, spec));
  client::ReplicaLists targets;
  targets[{partition.topic, partition.index}] = std::move(replicas);
  try {
    co_await start_moves(script, client, targets);
  } catch (const client::ClientError& error) {
    throw ClusterError(error.what());
  }
}

Task<BrokerSpec> grow_cluster(Script& script, BrokerSpec broker) {
  auto added = co_await add_broker(script, std::move(broker));
  const Obstacle absent = [id = added.id](const ClusterStatus& status) -> std::string {
    const auto* found = status.broker(id);
    if (found == nullptr) throw ClusterError(fmt::format("broker {} has already been removed", raw(id)));
    if (found->state == NodeState::failed)
      throw ClusterError(fmt::format("broker {} cannot start: {}", raw(id), found->failure));
    if (found->state == NodeState::up && found->registered) return {};
    return fmt::format("broker {} was added, but has not been able to join", raw(id));
  };
  const auto status = co_await require(script, absent);
  co_await await_commands(script, status);
  co_return added;
}

Task<> shrink_cluster(Script& script, NodeId broker) {
  const auto status = co_await require_controller(script);
  check_broker(status, broker);
  if (const auto holding = holding_of(status, {broker}); holding.first != nullptr) {
    throw ClusterError(
        fmt::format("broker {0} still holds {1} replica{2}, such as {3}; run `understudy broker drain {0}` first",
                    raw(broker), holding.replicas, holding.replicas == 1 ? "" : "s", holding.first->name.text()));
  }
  co_await remove_broker(script, broker);
  const Obstacle registered = [broker](const ClusterStatus& now) {
    if (std::ranges::count(now.live_brokers, broker) == 0) return controller_obstacle(now);
    return fmt::format("broker {} has been removed, but its session has not ended", raw(broker));
  };
  const auto after = co_await require(script, registered);
  const ForgetBroker forget{broker};
  co_await order_controller(script, forget);
  co_await await_commands(script, after);
}

Task<DrainProgress> drain_brokers(Script& script, Drain drain) {
  auto status = co_await require_controller(script);
  for (const auto broker : drain.brokers) check_broker(status, broker);
  const auto spec = co_await cluster_spec(script);
  Drainer drainer(script, std::move(drain), std::move(status), spec);
  try {
    co_return co_await drainer.run();
  } catch (const client::ClientError& error) {
    throw ClusterError(error.what());
  }
}

}  // namespace understudy
