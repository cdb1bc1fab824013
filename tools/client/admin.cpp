#include "tools/client/admin.hpp"

#include <ranges>

#include "protocol/kafka/leadership.hpp"
#include "protocol/kafka/offsets.hpp"
#include "runtime/text.hpp"

namespace understudy::client {

namespace {

// Asks again for as long as `problem_in` finds a reason in the response.
template <class Request, class Check>
Task<typename Request::Response> ask_controller(Client& client, Request request, Check problem_in, std::string action,
                                                Instant deadline) {
  const auto wait = client.options().request_timeout;
  request.timeout_ms = static_cast<std::int32_t>(wait / 1ms);
  const std::vector<std::string> no_topics;
  while (true) {
    const bool answered = co_await client.refresh(no_topics);
    std::optional<typename Request::Response> response;
    if (answered) response = co_await client.call(client.controller(), request, wait);
    if (response) {
      auto problem = problem_in(*response);
      if (problem.empty()) co_return std::move(*response);
      client.note_problem(std::move(problem));
    }
    co_await client.back_off(action, deadline);
  }
}

Failure failure_of(const auto& result) { return {result.error_code, result.error_message.value_or("")}; }

// For a request about one topic.
template <class Request>
Task<Failure> call_controller(Client& client, Request request, std::string action, Instant deadline) {
  const auto problem_in = [](const typename Request::Response& response) -> std::string {
    if (response.topics.size() != 1) return "the answer is not about that topic";
    const auto failure = failure_of(response.topics.front());
    const bool is_gone =
        failure.code == ErrorCode::unknown_topic_or_partition || failure.code == ErrorCode::unknown_topic_id;
    return is_gone || !is_retriable(failure.code) ? "" : describe(failure);
  };
  const auto response = co_await ask_controller(client, std::move(request), problem_in, std::move(action), deadline);
  co_return failure_of(response.topics.front());
}

// For a request with an outcome for each partition.
template <class Request>
Task<PartitionOutcomes> call_for_partitions(Client& client, Request request, std::string action, Instant deadline) {
  const auto problem_in = [](const typename Request::Response& response) -> std::string {
    if (is_retriable(response.error_code)) return error_name(response.error_code);
    for (const auto& topic : response.topics) {
      for (const auto& partition : topic.partitions) {
        const auto error = partition.error_code;
        if (error == ErrorCode::not_controller || error == ErrorCode::request_timed_out) return error_name(error);
      }
    }
    return {};
  };
  const auto response = co_await ask_controller(client, std::move(request), problem_in, action, deadline);
  if (response.error_code != ErrorCode::none) {
    throw ClientError(fmt::format("could not {}: {}", action, error_name(response.error_code)));
  }
  PartitionOutcomes outcomes;
  for (const auto& topic : response.topics) {
    for (const auto& partition : topic.partitions) outcomes[{topic.name, partition.index}] = failure_of(partition);
  }
  co_return outcomes;
}

// Gives nothing if the broker does not serve the API.
template <class Request>
Task<std::optional<typename Request::Response>> call_any(Client& client, const Request& request, Instant deadline) {
  while (true) {
    const std::shared_ptr<Connection> connection = co_await client.connect(no_node);
    if (connection) {
      if (!connection->supports(Request::api)) co_return std::nullopt;
      auto response = co_await connection->call(request);
      if (response) co_return response;
      client.note_problem(connection->problem());
    }
    co_await client.back_off("reach a broker", deadline);
  }
}

// For a request about one resource's settings.
template <class Request>
Task<typename Request::Response> call_about(Client& client, ConfigResource resource, Request request,
                                            Instant deadline) {
  const auto id = resource.type == ResourceType::broker ? parse_number<std::int32_t>(resource.name) : std::nullopt;
  const auto broker = id ? NodeId{*id} : no_node;
  const auto action = id ? "reach broker " + resource.name : "reach the settings of " + quote(resource.name);
  const std::vector<std::string> no_topics;
  while (true) {
    if (id) co_await client.refresh(no_topics);
    auto response = co_await client.call(broker, request);
    if (response && response->results.size() == 1) {
      const auto error = response->results.front().error_code;
      if (error == ErrorCode::unknown_topic_or_partition || !is_retriable(error)) co_return std::move(*response);
      client.note_problem(error_name(error));
    }
    co_await client.back_off(action, deadline);
  }
}

}  // namespace

Task<Failure> create_topic(Client& client, kafka::CreateTopicsRequest::Topic topic, Instant deadline) {
  auto action = "create topic " + quote(topic.name);
  kafka::CreateTopicsRequest request;
  request.topics.push_back(std::move(topic));
  return call_controller(client, std::move(request), std::move(action), deadline);
}

Task<Failure> add_partitions(Client& client, kafka::CreatePartitionsRequest::Topic topic, Instant deadline) {
  auto action = "add partitions to topic " + quote(topic.name);
  kafka::CreatePartitionsRequest request;
  request.topics.push_back(std::move(topic));
  return call_controller(client, std::move(request), std::move(action), deadline);
}

Task<Failure> delete_topic(Client& client, std::string name, TopicId id, Instant deadline) {
  kafka::DeleteTopicsRequest request;
  request.topics.push_back({id.is_zero() ? std::optional(name) : std::nullopt, id});
  request.topic_names.push_back(name);
  auto failure = co_await call_controller(client, std::move(request), "delete topic " + quote(name), deadline);
  if (!failure) client.retire(id);
  co_return failure;
}

Task<kafka::MetadataResponse> describe_cluster(Client& client, Instant deadline) {
  kafka::MetadataRequest request;
  request.topics.reset();
  auto response = co_await call_any(client, request, deadline);
  if (!response) throw ClientError("the broker does not serve Metadata");
  co_return std::move(*response);
}

Task<TopicConfigs> describe_topic_configs(Client& client, std::vector<std::string> topics, Instant deadline) {
  kafka::DescribeConfigsRequest request;
  for (auto& name : topics) request.resources.push_back({raw(ResourceType::topic), std::move(name), std::nullopt});
  auto response = co_await call_any(client, request, deadline);
  TopicConfigs configs;
  if (!response) co_return configs;
  for (auto& result : response->results) configs[result.resource_name] = std::move(result.configs);
  co_return configs;
}

Task<PartitionDetails> describe_partitions(Client& client, std::vector<std::string> topics, Instant deadline) {
  kafka::DescribeTopicPartitionsRequest request;
  std::set<std::string> left(topics.begin(), topics.end());
  PartitionDetails details;
  while (!left.empty()) {
    // Each topic takes at least one place in a page, so naming more would only repeat them.
    request.topics.clear();
    for (const auto& name : left) {
      if (std::ssize(request.topics) == request.response_partition_limit) break;
      request.topics.push_back({name});
    }
    auto response = co_await call_any(client, request, deadline);
    if (!response) break;
    for (auto& topic : response->topics) {
      for (auto& partition : topic.partitions) {
        details.try_emplace({topic.name.value_or(""), partition.index}, std::move(partition));
      }
    }
    if (response->next_cursor && response->next_cursor == request.cursor) break;
    request.cursor = response->next_cursor;
    left.erase(left.begin(), request.cursor ? left.lower_bound(request.cursor->topic_name)
                                            : left.upper_bound(request.topics.back().name));
  }
  co_return details;
}

Task<kafka::DescribeConfigsResponse::Result> describe_configs(Client& client, ConfigResource resource,
                                                              Instant deadline) {
  kafka::DescribeConfigsRequest request;
  request.resources.push_back({raw(resource.type), resource.name, std::nullopt});
  request.include_synonyms = true;
  auto response = co_await call_about(client, std::move(resource), std::move(request), deadline);
  co_return std::move(response.results.front());
}

Task<Failure> alter_configs(Client& client, ConfigResource resource, ConfigEdits edits, Instant deadline) {
  kafka::IncrementalAlterConfigsRequest request;
  request.resources.push_back({raw(resource.type), resource.name, std::move(edits)});
  const auto response = co_await call_about(client, std::move(resource), std::move(request), deadline);
  co_return failure_of(response.results.front());
}

std::string Placement::missing_broker(NodeId broker) const {
  return fmt::format("broker {} is unknown or down; the live brokers are {}", raw(broker),
                     join(std::views::keys(brokers), ", "));
}

Task<Placement> describe_placement(Client& client, std::set<std::string> topics, Instant deadline) {
  kafka::MetadataRequest request;
  request.allow_auto_topic_creation = false;
  request.topics.emplace();
  for (const auto& name : topics) request.topics->push_back({.name = name});
  const std::vector<std::string> no_topics;
  const bool answered = co_await client.refresh(no_topics);
  std::optional<kafka::MetadataResponse> response;
  if (answered) response = co_await client.call(client.controller(), request);
  if (!response) response = co_await call_any(client, request, deadline);
  if (!response) throw ClientError("the broker does not serve Metadata");

  Placement placement;
  for (auto& broker : response->brokers) placement.brokers[broker.node_id] = std::move(broker.rack);
  for (auto& topic : response->topics) {
    for (auto& partition : topic.partitions) {
      placement.replicas[{topic.name.value_or(""), partition.index}] = std::move(partition.replica_nodes);
    }
  }
  co_return placement;
}

Task<PartitionOutcomes> elect_leaders(Client& client, ElectionType type,
                                      std::optional<std::set<TopicPartition>> partitions, Instant deadline) {
  kafka::ElectLeadersRequest request;
  request.election_type = raw(type);
  request.topics.reset();
  if (partitions) {
    auto& topics = request.topics.emplace();
    for (const auto& partition : *partitions) partitions_in(topics, partition).push_back(partition.index);
  }
  return call_for_partitions(client, std::move(request), "hold the election", deadline);
}

Task<PartitionOutcomes> reassign_partitions(Client& client, const ReplicaLists& targets, Instant deadline) {
  kafka::AlterPartitionReassignmentsRequest request;
  for (const auto& [partition, target] : targets)
    partitions_in(request.topics, partition).push_back({partition.index, target});
  return call_for_partitions(client, std::move(request), "start the reassignments", deadline);
}

Task<PartitionOutcomes> cancel_reassignments(Client& client, const std::set<TopicPartition>& partitions,
                                             Instant deadline) {
  kafka::AlterPartitionReassignmentsRequest request;
  for (const auto& partition : partitions)
    partitions_in(request.topics, partition).push_back({partition.index, std::nullopt});
  return call_for_partitions(client, std::move(request), "cancel the reassignments", deadline);
}

Task<Reassignments> list_reassignments(Client& client, Instant deadline) {
  Reassignments running;
  const std::shared_ptr<Connection> any = co_await client.connect(no_node);
  if (any && !any->supports(kafka::ListPartitionReassignmentsRequest::api)) co_return running;
  kafka::ListPartitionReassignmentsRequest request;
  request.topics.reset();
  const auto problem_in = [](const kafka::ListPartitionReassignmentsResponse& response) {
    return is_retriable(response.error_code) ? describe(failure_of(response)) : "";
  };
  auto response = co_await ask_controller(client, std::move(request), problem_in, "list the reassignments", deadline);
  if (const auto failure = failure_of(response))
    throw ClientError("could not list the reassignments: " + describe(failure));
  for (auto& topic : response.topics) {
    for (auto& each : topic.partitions) {
      running[{topic.name, each.index}] = {std::move(each.replicas), std::move(each.adding_replicas),
                                           std::move(each.removing_replicas)};
    }
  }
  co_return running;
}

Task<ListedOffset> list_offset(Client& client, TopicPartition partition, Timestamp timestamp, Instant deadline,
                               bool read_committed) {
  const std::vector<std::string> names(1, partition.topic);
  kafka::ListOffsetsRequest request;
  request.isolation_level = read_committed ? 1 : 0;
  request.timeout_ms = static_cast<std::int32_t>(client.options().request_timeout / 1ms);
  request.topics.push_back({.name = partition.topic});
  auto& asked = request.topics.front().partitions.emplace_back();
  asked.index = partition.index;
  asked.timestamp = timestamp;
  while (true) {
    const auto leader = client.leader(partition);
    asked.current_leader_epoch = leader.epoch;
    std::optional<kafka::ListOffsetsResponse> response;
    if (leader.broker == no_node) {
      client.note_problem("it has no leader");
    } else {
      response = co_await client.call(leader.broker, request);
    }
    if (response && response->topics.size() == 1 && response->topics.front().partitions.size() == 1) {
      const auto& answer = response->topics.front().partitions.front();
      if (answer.error_code == ErrorCode::none) co_return ListedOffset{answer.offset, leader};
      client.note_problem(error_name(answer.error_code));
      if (!is_retriable(answer.error_code)) deadline = client.script().now();
    }
    co_await client.back_off("list the offsets of " + quote(partition.text()), deadline);
    co_await client.refresh(names);
  }
}

}  // namespace understudy::client
