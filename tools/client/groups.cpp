#include "tools/client/groups.hpp"

#include <algorithm>

#include "protocol/kafka/consumer_group.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/versioned.hpp"
#include "runtime/text.hpp"
#include "tools/client/admin.hpp"

namespace understudy::client {

namespace {

std::set<TopicPartition> partitions_in(const kafka::ConsumerGroupDescribeResponse::Assignment& assignment) {
  std::set<TopicPartition> partitions;
  for (const auto& topic : assignment.topics) {
    for (const auto index : topic.partitions) partitions.insert({topic.name, index});
  }
  return partitions;
}

GroupDescription description_of(const kafka::ConsumerGroupDescribeResponse::Group& group) {
  GroupDescription description{group.state, group.assignor, {}, group.group_epoch, group.assignment_epoch};
  for (const auto& member : group.members) {
    description.members.push_back({member.member_id, member.instance_id, member.client_id, member.client_host,
                                   partitions_in(member.assignment), member.member_epoch,
                                   partitions_in(member.target_assignment), member.member_type != 0});
  }
  return description;
}

GroupDescription description_of(const kafka::DescribeGroupsResponse::Group& group) {
  GroupDescription description{group.state, group.protocol_name};
  for (const auto& member : group.members) {
    description.members.push_back({member.member_id, member.group_instance_id, member.client_id, member.client_host});
    if (group.protocol_type == "consumer") description.members.back().assigned = read_assignment(member.assignment);
  }
  return description;
}

}  // namespace

std::set<TopicPartition> read_assignment(const Bytes& assignment) {
  try {
    std::set<TopicPartition> partitions;
    for (const auto& topic : kafka::decode_prefixed<kafka::ConsumerAssignment>(assignment).topics) {
      for (const auto index : topic.partitions) partitions.insert({topic.topic, index});
    }
    return partitions;
  } catch (const Malformed&) {
    return {};
  }
}

Task<> GroupClient::find_coordinator() {
  const kafka::FindCoordinatorRequest request{.key = id_, .coordinator_keys = {id_}};
  const auto response = co_await client_.call(no_node, request);
  if (!response) co_return;
  kafka::FindCoordinatorResponse::Coordinator found{id_, response->node_id, response->host, response->port,
                                                    response->error_code};
  if (!response->coordinators.empty()) found = response->coordinators.front();
  if (found.error_code != ErrorCode::none) {
    if (!is_retriable(found.error_code)) check(found.error_code, "find the coordinator of");
    client_.note_problem(error_name(found.error_code));
    co_return;
  }
  // The client learns brokers' addresses from the metadata.
  const std::vector<std::string> no_topics;
  co_await client_.refresh(no_topics);
  coordinator_ = found.node_id;
  endpoint_ = {found.host, found.port};
}

bool GroupClient::is_from_coordinator(ErrorCode error) {
  const bool has_moved = error == ErrorCode::not_coordinator || error == ErrorCode::coordinator_not_available;
  if (!has_moved && error != ErrorCode::coordinator_load_in_progress) return true;
  if (has_moved) coordinator_ = no_node;
  client_.note_problem(error_name(error));
  return false;
}

Task<> GroupClient::back_off(Instant deadline) {
  return client_.back_off("reach the coordinator of group " + quote(id_), deadline);
}

void GroupClient::check(ErrorCode error, std::string_view action) const {
  if (error == ErrorCode::none) return;
  throw ClientError(fmt::format("could not {} group {}: {}", action, quote(id_), error_name(error)));
}

Task<bool> GroupClient::cluster_serves(const kafka::ApiInfo& api, Instant deadline) {
  while (true) {
    const std::shared_ptr<Connection> connection = co_await client_.connect(no_node);
    if (connection) co_return connection->supports(api);
    co_await client_.back_off("reach a broker", deadline);
  }
}

Task<std::optional<GroupDescription>> GroupClient::describe(Instant deadline) {
  const kafka::ConsumerGroupDescribeRequest consumer_request{{id_}};
  const bool has_consumer_groups = co_await cluster_serves(kafka::ConsumerGroupDescribeRequest::api, deadline);
  if (has_consumer_groups) {
    const auto response = co_await call(consumer_request, deadline);
    if (group_error(response) == ErrorCode::none) co_return description_of(response.groups.front());
  }
  const kafka::DescribeGroupsRequest classic_request{{id_}};
  const auto response = co_await call(classic_request, deadline);
  if (group_error(response) == ErrorCode::group_id_not_found) co_return std::nullopt;
  check(group_error(response), "describe");
  if (response.groups.front().state == "Dead") co_return std::nullopt;
  co_return description_of(response.groups.front());
}

Task<CommittedOffsets> GroupClient::committed_offsets(Instant deadline) {
  const kafka::OffsetFetchRequest request{.group_id = id_, .groups = {{.group_id = id_}}};
  const auto response = co_await call(request, deadline);
  check(group_error(response), "fetch the offsets of");
  const auto& topics = response.groups.empty() ? response.topics : response.groups.front().topics;
  std::map<TopicId, std::string> names;
  if (std::ranges::any_of(topics, [](const auto& topic) { return topic.name.empty(); })) {
    const auto cluster = co_await describe_cluster(client_, deadline);
    for (const auto& topic : cluster.topics) names[topic.topic_id] = topic.name.value_or("");
  }
  CommittedOffsets offsets;
  for (const auto& topic : topics) {
    const auto& name = topic.name.empty() ? names[topic.topic_id] : topic.name;
    for (const auto& partition : topic.partitions) {
      if (name.empty() || partition.offset < 0) continue;
      offsets[{name, partition.index}] = {partition.offset, partition.leader_epoch};
    }
  }
  co_return offsets;
}

kafka::OffsetCommitRequest GroupClient::commit_request(const std::map<TopicPartition, Offset>& offsets) const {
  kafka::OffsetCommitRequest request{id_};
  for (const auto& [partition, offset] : offsets) {
    if (request.topics.empty() || request.topics.back().name != partition.topic) {
      request.topics.push_back({partition.topic, client_.topic(partition.topic).id});
    }
    request.topics.back().partitions.push_back({.index = partition.index, .offset = offset, .metadata = ""});
  }
  return request;
}

Task<std::vector<kafka::ListGroupsResponse::Group>> list_groups(Client& client, Instant deadline) {
  const kafka::ListGroupsRequest request;
  const std::vector<std::string> no_topics;
  while (true) {
    const auto cluster = co_await describe_cluster(client, deadline);
    bool complete = co_await client.refresh(no_topics);
    std::map<std::string, kafka::ListGroupsResponse::Group> by_id;
    for (const auto& broker : cluster.brokers) {
      auto response = co_await client.call(broker.node_id, request);
      if (response && response->error_code != ErrorCode::none) client.note_problem(error_name(response->error_code));
      complete = complete && response && response->error_code == ErrorCode::none;
      if (!complete) break;
      for (const auto& group : response->groups) by_id[group.group_id] = group;
    }
    if (complete) {
      std::vector<kafka::ListGroupsResponse::Group> groups;
      groups.reserve(by_id.size());
      for (auto& [id, group] : by_id) groups.push_back(std::move(group));
      co_return groups;
    }
    co_await client.back_off("list the groups", deadline);
  }
}

}  // namespace understudy::client
