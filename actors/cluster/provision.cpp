#include "actors/cluster/provision.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/leadership.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/messages/control.hpp"

namespace understudy {
namespace {

constexpr Duration creation_timeout = 60s;
constexpr Duration round_trip_timeout = 5s;
// Starting many more replicas at once could keep a slow machine from its heartbeats.
constexpr std::size_t partitions_per_request_max = 1'000;

template <class Request>
Task<std::optional<ForwardedResponse>> forward(Script& script, NodeId broker, const Request& request,
                                               Duration timeout) {
  const ForwardedRequest forwarded{Request::api.key, Request::api.max_version,
                                   kafka::encode_body(request, Request::api.max_version)};
  return script.ask<ForwardedResponse>({broker, Role::broker}, forwarded, timeout);
}

// The controller's answer to any request reaches a broker after the commands that were decided before it.
Task<> make_round_trip(Script& script, NodeId broker) {
  const kafka::CreateTopicsRequest nothing;
  co_await forward(script, broker, nothing, round_trip_timeout);
}

void check(const std::string& topic, const auto& result) {
  if (result.error_code == ErrorCode::none) return;
  throw ClusterError(
      fmt::format("cannot create {}: {}", topic, result.error_message.value_or(error_name(result.error_code))));
}

// A new partition is led by its first replica, and a new topic's partitions all have as many. So a topic with a layout
// starts with these lists, and a reassignment, which keeps the leader, then gives it the true ones.
std::vector<std::vector<NodeId>> first_replicas(const std::vector<PartitionLayout>& layout) {
  std::size_t fewest = SIZE_MAX;
  for (const auto& partition : layout) fewest = std::min(fewest, partition.replicas.size());
  std::vector<std::vector<NodeId>> lists;
  for (const auto& partition : layout) {
    auto& replicas = lists.emplace_back(partition.replicas);
    std::erase(replicas, partition.leader);
    replicas.insert(replicas.begin(), partition.leader);
    replicas.resize(fewest);
  }
  return lists;
}

class TopicMaker {
 public:
  TopicMaker(Script& script, NodeId broker) : script_(script), broker_(broker) {}

  Task<> make(const std::vector<TopicRequest>& topics, const Settings& settings) {
    kafka::CreateTopicsRequest request;
    std::size_t partitions = 0;
    for (const auto& topic : topics) {
      const auto count = static_cast<std::size_t>(topic.partitions.value_or(settings.num_partitions));
      if (partitions + count > partitions_per_request_max && partitions > 0) {
        co_await create(request);
        request.topics.clear();
        partitions = 0;
      }
      partitions += count;
      request.topics.push_back(new_topic(topic, count));
    }
    co_await create(request);
    for (const auto& topic : topics) {
      if (!topic.layout.empty() && created_.contains(topic.name)) co_await lay_out(topic);
    }
  }

 private:
  static kafka::CreateTopicsRequest::Topic new_topic(const TopicRequest& topic, std::size_t partitions) {
    kafka::CreateTopicsRequest::Topic made{topic.name};
    for (const auto& [name, value] : topic.overrides) made.configs.push_back({name, value});
    if (topic.layout.empty()) {
      made.num_partitions = static_cast<std::int32_t>(partitions);
      made.replication_factor = static_cast<std::int16_t>(topic.replicas.value_or(made.replication_factor));
    }
    for (auto& replicas : first_replicas(topic.layout)) {
      if (made.assignments.size() == partitions_per_request_max) break;
      made.assignments.push_back({static_cast<std::int32_t>(made.assignments.size()), std::move(replicas)});
    }
    return made;
  }

  template <class Request>
  Task<typename Request::Response> ask(const Request& request) {
    const auto reply = co_await forward(script_, broker_, request, creation_timeout);
    if (!reply || reply->error != ErrorCode::none) {
      throw ClusterError("the controller did not create the topics: " +
                         (reply ? error_name(reply->error) : "it did not answer"));
    }
    co_return kafka::decode_body<typename Request::Response>(reply->body, Request::api.max_version);
  }

  Task<> create(const kafka::CreateTopicsRequest& request) {
    const auto response = co_await ask(request);
    for (const auto& topic : response.topics) {
      // A client that was already waiting may have made it first.
      if (topic.error_code == ErrorCode::topic_already_exists) continue;
      check(topic.name, topic);
      created_.insert(topic.name);
    }
  }

  Task<> lay_out(const TopicRequest& topic) {
    const auto first = first_replicas(topic.layout);
    for (auto size = partitions_per_request_max; size < first.size();) {
      kafka::CreatePartitionsRequest growth;
      auto& grown = growth.topics.emplace_back();
      auto& added = grown.assignments.emplace();
      while (size < first.size() && added.size() < partitions_per_request_max) added.push_back({first[size++]});
      grown.name = topic.name;
      grown.count = static_cast<std::int32_t>(size);
      const auto response = co_await ask(growth);
      check(topic.name, response.topics.at(0));
    }

    for (std::size_t index = 0; index < first.size();) {
      kafka::AlterPartitionReassignmentsRequest request;
      auto& moved = request.topics.emplace_back();
      moved.name = topic.name;
      for (; index < first.size() && moved.partitions.size() < partitions_per_request_max; ++index) {
        const auto& replicas = topic.layout[index].replicas;
        if (replicas != first[index]) moved.partitions.push_back({static_cast<std::int32_t>(index), replicas});
      }
      if (moved.partitions.empty()) break;
      const auto response = co_await ask(request);
      check(topic.name, response);
      for (const auto& partition : response.topics.at(0).partitions) check(topic.name, partition);
    }
  }

  Script& script_;
  NodeId broker_;
  std::set<std::string> created_;
};

}  // namespace

Task<> create_topics(Script& script, NodeId broker, std::vector<TopicRequest> topics, const Settings& settings) {
  if (topics.empty()) co_return;
  TopicMaker maker(script, broker);
  co_await maker.make(topics, settings);
}

NodeId broker_near_controller(const ClusterStatus& status) {
  const auto reaches = [](const BrokerStatus& broker) { return broker.view && broker.registered && !broker.isolated; };
  if (status.brokers.empty()) throw ClusterError("no broker can be reached");
  if (status.broker(status.controller) != nullptr) return status.controller;
  const auto broker = std::ranges::find_if(status.brokers, reaches);
  return (broker == status.brokers.end() ? status.brokers.front() : *broker).id;
}

Task<> await_commands(Script& script, const ClusterStatus& status) {
  TaskGroup trips(script);
  for (const auto& broker : status.brokers) {
    if (broker.view && broker.registered && !broker.isolated) trips.start(make_round_trip(script, broker.id));
  }
  co_await trips.join();
}

}  // namespace understudy
