#include "actors/cluster/provision.hpp"

#include <fmt/core.h>

#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/messages/control.hpp"

namespace understudy {
namespace {

constexpr std::int16_t create_topics_version = 7;
constexpr Duration creation_timeout = 60s;
constexpr Duration round_trip_timeout = 5s;

Task<std::optional<ForwardedResponse>> forward(Script& script, NodeId broker, const kafka::CreateTopicsRequest& request,
                                               Duration timeout) {
  const ForwardedRequest forwarded{kafka::CreateTopicsRequest::api.key, create_topics_version,
                                   kafka::encode_body(request, create_topics_version)};
  return script.ask<ForwardedResponse>({broker, Role::broker}, forwarded, timeout);
}

// The controller's answer to any request reaches a broker after the commands that were decided before it.
Task<> make_round_trip(Script& script, NodeId broker) {
  const kafka::CreateTopicsRequest nothing;
  co_await forward(script, broker, nothing, round_trip_timeout);
}

}  // namespace

Task<> create_topics(Script& script, NodeId broker, std::vector<TopicRequest> topics, const Settings& settings) {
  if (topics.empty()) co_return;
  kafka::CreateTopicsRequest request;
  for (const auto& topic : topics) {
    request.topics.push_back({topic.name, topic.partitions.value_or(settings.num_partitions),
                              static_cast<std::int16_t>(topic.replicas.value_or(settings.default_replication_factor))});
  }
  const auto reply = co_await forward(script, broker, request, creation_timeout);
  if (!reply || reply->error != ErrorCode::none) {
    throw ClusterError("the controller did not create the topics: " +
                       (reply ? error_name(reply->error) : "it did not answer"));
  }
  const auto response = kafka::decode_body<kafka::CreateTopicsResponse>(reply->body, create_topics_version);
  for (const auto& topic : response.topics) {
    // A client that was already waiting may have made it first.
    if (topic.error_code == ErrorCode::none || topic.error_code == ErrorCode::topic_already_exists) continue;
    throw ClusterError(
        fmt::format("cannot create {}: {}", topic.name, topic.error_message.value_or(error_name(topic.error_code))));
  }
}

Task<> await_commands(Script& script, const ClusterStatus& status) {
  TaskGroup trips(script);
  for (const auto& broker : status.brokers) {
    if (broker.view && broker.registered && !broker.isolated) trips.start(make_round_trip(script, broker.id));
  }
  co_await trips.join();
}

}  // namespace understudy
