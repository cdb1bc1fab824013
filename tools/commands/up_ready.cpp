#include <algorithm>

#include "actors/cluster/provision.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {
namespace {

constexpr Duration step_timeout = 60s;

Task<ClusterStatus> require(Script& script, Obstacle obstacle) {
  auto outcome = co_await wait_until(script, std::move(obstacle), step_timeout);
  if (!outcome.met()) throw std::runtime_error("the cluster did not become ready: " + outcome.obstacle);
  co_return std::move(outcome.status);
}

std::string write_obstacle(const ClusterStatus& status, const std::string& name, const Settings& settings) {
  if (status.controller == no_node) return "no controller is active";
  const auto* topic = status.topic(name);
  if (topic == nullptr) return "there is no topic " + name;
  const auto minimum = static_cast<std::size_t>(topic_settings(settings, topic->overrides).min_insync_replicas);
  for (const auto& partition : status.partitions_of(name)) {
    // No amount of waiting gives this one a leader.
    if (partition.state.heirs().empty() && partition.state.leader_epoch != no_leader_epoch) {
      throw std::runtime_error(
          fmt::format("{} cannot be written, since its last in-sync replica lost its log; start without this --topic, "
                      "or accept the "
                      "loss with --set unclean.leader.election.enable=true",
                      partition.name.text()));
    }
    if (!partition.leader) return partition.name.text() + " has no leader";
    if (partition.leader->isr.size() < std::min(minimum, partition.state.replicas.size())) {
      return partition.name.text() + " has fewer replicas in sync than min.insync.replicas";
    }
  }
  return {};
}

void report_difference(const TopicRequest& topic, std::span<const PartitionStatus> stored, Output& output) {
  const auto replicas = std::ssize(stored.front().state.replicas);
  if ((topic.partitions && *topic.partitions != std::ssize(stored)) ||
      (topic.replicas && *topic.replicas != replicas)) {
    output.error_line("understudy: the topic already exists as {}:{}:{}, and stays so", topic.name, stored.size(),
                      replicas);
  }
}

Task<> show_recovery(Script& script, Output& output) {
  for (Duration waited = progress_interval;; waited += progress_interval) {
    co_await script.sleep(progress_interval);
    output.progress("Starting the nodes and reading their logs: " + duration_text(waited));
  }
}

}  // namespace

Task<> await_ready(Script& script, const std::vector<TopicRequest>& topics, const Settings& settings, Output& output) {
  TaskGroup progress(script);
  if (output.shows_progress()) progress.start_unjoined(show_recovery(script, output));
  co_await await_serving(script);
  const Obstacle disagreement = obstacle_to_agreement;
  const auto status = co_await require(script, disagreement);
  if (topics.empty()) co_return;

  std::vector<TopicRequest> missing;
  std::size_t not_copied = 0;
  for (const auto& topic : topics) {
    const auto stored = status.partitions_of(topic.name);
    if (stored.empty()) {
      missing.push_back(topic);
    } else if (topic.layout.empty()) {
      report_difference(topic, stored, output);
    } else {
      ++not_copied;
    }
  }
  if (not_copied > 0) {
    output.error_line(
        "understudy: --like: {} of the topics already exist, and stay as they are; `understudy reset` copies them "
        "afresh",
        not_copied);
  }
  co_await create_topics(script, broker_near_controller(status), missing, settings);
  co_await await_commands(script, status);

  const Obstacle unwritable = [&](const ClusterStatus& now) {
    for (const auto& topic : missing) {
      for (const auto& partition : now.partitions_of(topic.name)) {
        if (partition.state.is_being_reassigned()) return partition.name.text() + " lacks a replica";
      }
    }
    std::string obstacle;
    for (const auto& topic : topics) {
      if (obstacle.empty()) obstacle = write_obstacle(now, topic.name, settings);
    }
    return obstacle;
  };
  co_await require(script, unwritable);
}

}  // namespace understudy
