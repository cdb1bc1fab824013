#include <algorithm>

#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/messages/control.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {
namespace {

constexpr Duration step_timeout = 60s;
constexpr std::int16_t create_topics_version = 7;

Task<ClusterStatus> require(Script& script, Obstacle obstacle) {
  auto outcome = co_await wait_until(script, std::move(obstacle), step_timeout);
  if (!outcome.met()) throw std::runtime_error("the cluster did not become ready: " + outcome.obstacle);
  co_return std::move(outcome.status);
}

std::string write_obstacle(const ClusterStatus& status, const std::string& name, const Settings& settings) {
  const auto* topic = status.topic(name);
  if (topic == nullptr) return "there is no topic " + name;
  const auto minimum = static_cast<std::size_t>(topic_settings(settings, topic->overrides).min_insync_replicas);
  for (const auto& partition : status.partitions_of(name)) {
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

Task<> create_topics(Script& script, NodeId controller, const kafka::CreateTopicsRequest& request) {
  const Address to{.node = controller, .role = Role::controller};
  const ForwardedRequest forwarded{kafka::CreateTopicsRequest::api.key, create_topics_version,
                                   kafka::encode_body(request, create_topics_version)};
  const auto reply = co_await script.ask<ForwardedResponse>(to, forwarded, step_timeout);
  if (!reply || reply->error != ErrorCode::none) {
    throw std::runtime_error("the controller did not create the topics: " +
                             (reply ? error_name(reply->error) : "it did not answer"));
  }
  const auto response = kafka::decode_body<kafka::CreateTopicsResponse>(reply->body, create_topics_version);
  for (const auto& topic : response.topics) {
    // A client that was already waiting may have made it first.
    if (topic.error_code == ErrorCode::none || topic.error_code == ErrorCode::topic_already_exists) continue;
    throw std::runtime_error(
        fmt::format("cannot create {}: {}", topic.name, topic.error_message.value_or(error_name(topic.error_code))));
  }
}

}  // namespace

Task<> await_ready(Script& script, const std::vector<TopicRequest>& topics, const Settings& settings, Output& output) {
  co_await await_serving(script);
  const Obstacle disagreement = obstacle_to_agreement;
  const auto status = co_await require(script, disagreement);
  if (topics.empty()) co_return;

  kafka::CreateTopicsRequest request;
  request.timeout_ms = step_timeout / 1ms;
  for (const auto& topic : topics) {
    if (const auto stored = status.partitions_of(topic.name); !stored.empty()) {
      report_difference(topic, stored, output);
      continue;
    }
    auto& created = request.topics.emplace_back();
    created.name = topic.name;
    created.num_partitions = topic.partitions.value_or(settings.num_partitions);
    created.replication_factor =
        static_cast<std::int16_t>(topic.replicas.value_or(settings.default_replication_factor));
  }
  if (!request.topics.empty()) co_await create_topics(script, status.controller, request);

  const Obstacle unwritable = [&](const ClusterStatus& now) {
    std::string obstacle;
    for (const auto& topic : topics) {
      if (obstacle.empty()) obstacle = write_obstacle(now, topic.name, settings);
    }
    return obstacle;
  };
  co_await require(script, unwritable);
}

}  // namespace understudy
