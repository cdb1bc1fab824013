#include "tools/control/reset.hpp"

#include <algorithm>

#include "actors/cluster/provision.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "runtime/text.hpp"
#include "tools/control/operations.hpp"

namespace understudy {
namespace {

constexpr Duration reset_timeout = 30s;

// Brokers may have been removed since the topics were asked for. Those left take turns at their places.
void fit_topics_to_brokers(ClusterSpec& spec) {
  std::vector<NodeId> brokers;
  std::ranges::transform(spec.brokers, std::back_inserter(brokers), &BrokerSpec::id);
  const auto count = static_cast<std::int32_t>(brokers.size());
  std::size_t turn = 0;
  for (auto& topic : spec.topics) {
    if (topic.replicas.value_or(spec.settings->default_replication_factor) > count) topic.replicas = count;
    for (auto& [replicas, leader] : topic.layout) {
      const auto factor = std::min(replicas.size(), brokers.size());
      std::erase_if(replicas, [&brokers](NodeId replica) { return std::ranges::count(brokers, replica) == 0; });
      while (replicas.size() < factor) {
        const auto next = brokers[turn++ % brokers.size()];
        if (std::ranges::count(replicas, next) == 0) replicas.push_back(next);
      }
      if (std::ranges::count(replicas, leader) == 0) leader = replicas.front();
    }
  }
}

class Reset {
 public:
  Reset(Script& script, std::optional<std::string> prefix) : script_(script), prefix_(std::move(prefix)) {}

  Task<> run() {
    auto spec = co_await cluster_spec(script_);
    fit_topics_to_brokers(spec);
    if (prefix_) {
      std::erase_if(spec.topics, [this](const TopicRequest& topic) { return !topic.name.starts_with(*prefix_); });
    } else {
      const std::optional<FaultId> every_fault;
      co_await heal(script_, every_fault, /*discard=*/true);
      co_await await_serving(script_, reset_timeout);
      const Obstacle disagreement = obstacle_to_agreement;
      co_await require(disagreement);
    }
    auto status = co_await delete_metadata();
    // Straight away, so that a client left over from the last test has little time to make them on first use.
    co_await create_topics(script_, broker_near_controller(status), spec.topics, *spec.settings);
    if (prefix_) co_await forget_groups(status);
    co_await await_commands(script_, status);
    const Obstacle unsettled = [&](const ClusterStatus& now) {
      return prefix_ ? obstacle_to_leaders(now, spec.topics) : obstacle_to({}, now);
    };
    if (!prefix_ || !spec.topics.empty()) co_await require(unsettled);
  }

 private:
  // Faults stay in force, so a full ISR may be out of reach.
  static std::string obstacle_to_leaders(const ClusterStatus& status, const std::vector<TopicRequest>& topics) {
    for (const auto& topic : topics) {
      const auto partitions = status.partitions_of(topic.name);
      const auto is_led = [](const PartitionStatus& partition) { return partition.leader.has_value(); };
      if (partitions.empty() || !std::ranges::all_of(partitions, is_led)) return topic.name + " has no leader";
    }
    return {};
  }

  Task<ClusterStatus> require(Obstacle obstacle) {
    auto outcome = co_await wait_until(script_, std::move(obstacle), std::max(deadline_ - script_.now(), 0ns));
    if (!outcome.met()) give_up(outcome.obstacle);
    co_return std::move(outcome.status);
  }

  Task<ClusterStatus> require_controller() {
    return require(std::bind_front(obstacle_to, Condition{Condition::Kind::controller}));
  }

  [[noreturn]] static void give_up(const std::string& reason) {
    throw ClusterError(fmt::format("the reset did not finish in {}: {}", duration_text(reset_timeout), reason));
  }

  Task<> pause_before_retry(std::string reason) {
    if (script_.now() >= deadline_) give_up(reason);
    co_await script_.sleep(retry_pause);
  }

  Task<ClusterStatus> delete_metadata() {
    const ResetMetadata request{prefix_};
    while (true) {
      auto status = co_await require_controller();
      const Address controller{status.controller, Role::controller};
      const auto reply = co_await script_.ask<MetadataReset>(controller, request, attempt_timeout);
      if (reply && reply->done) co_return status;
      co_await pause_before_retry("the controller did not delete the topics");
    }
  }

  Task<> forget_groups(ClusterStatus& status) {
    std::set<PartitionId> done;
    while (true) {
      const auto partitions = status.partitions_of(std::string(offsets_topic));
      TaskGroup asks(script_);
      for (const auto& partition : partitions) {
        if (!done.contains(partition.state.id)) asks.start(forget_groups_in(partition.state, done));
      }
      co_await asks.join();
      const auto left = std::ranges::find_if(
          partitions, [&done](const PartitionStatus& partition) { return !done.contains(partition.state.id); });
      if (left == partitions.end()) break;
      co_await pause_before_retry(fmt::format("the group coordinator of {} is not available", left->name.text()));
      status = co_await require_controller();
    }
  }

  Task<> forget_groups_in(PartitionState state, std::set<PartitionId>& done) {
    if (state.leader == no_node) co_return;
    const ForgetGroups request{prefix_.value_or("")};
    const auto coordinator = partition_address(state.leader, Role::group_coordinator, state.id);
    const auto reply = co_await script_.ask_any(coordinator, request, attempt_timeout);
    if (reply.get_if<GroupsForgotten>() != nullptr) done.insert(state.id);
  }

  Script& script_;
  std::optional<std::string> prefix_;
  Instant deadline_ = script_.now() + reset_timeout;
};

}  // namespace

Task<> reset_cluster(Script& script, std::optional<std::string> prefix) {
  Reset reset(script, std::move(prefix));
  co_await reset.run();
}

}  // namespace understudy
