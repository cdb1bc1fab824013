// FindCoordinator (key 10), and routing to coordinators.
// The internal topic is made before the answer, where Kafka first answers COORDINATOR_NOT_AVAILABLE.
#include "actors/broker/apis/coordinators.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "protocol/kafka/find_coordinator.hpp"

namespace understudy {
namespace {

using kafka::FindCoordinatorRequest;
using kafka::FindCoordinatorResponse;

constexpr std::int16_t first_find_version_with_batches = 4;
constexpr Duration creation_timeout = 2s;

std::optional<Role> role_of(std::int8_t key_type) {
  if (key_type == 0) return Role::group_coordinator;
  if (key_type == 1) return Role::transaction_coordinator;
  return std::nullopt;
}

FindCoordinatorResponse::Coordinator find(const Client& client, const ClusterView& view, std::optional<Role> role,
                                          const std::string& key) {
  const auto* partition = role ? coordinating_partition(view, *role, key) : nullptr;
  const auto* leader = partition != nullptr ? view.broker(partition->leader) : nullptr;
  if (leader != nullptr) {
    const auto& [host, port] = client.endpoint_of(*leader);
    return {key, leader->id, host, port, ErrorCode::none, ""};
  }
  return {key, no_node, "", -1, role ? ErrorCode::coordinator_not_available : ErrorCode::invalid_request, ""};
}

void respond(Call& call, const FindCoordinatorRequest& request) {
  const auto view = call.view();
  const auto role = role_of(request.key_type);
  FindCoordinatorResponse response;
  if (call.version() >= first_find_version_with_batches) {
    for (const auto& key : request.coordinator_keys)
      response.coordinators.push_back(find(call.client(), *view, role, key));
    return call.respond(response);
  }
  const auto found = find(call.client(), *view, role, request.key);
  response = {.error_code = found.error_code,
              .error_message = found.error_code == ErrorCode::coordinator_not_available
                                   ? "The coordinator is not available."
                                   : error_name(found.error_code),
              .node_id = found.node_id,
              .host = found.host,
              .port = found.port};
  call.respond(response);
}

void report_failure(Call& call, const kafka::CreateTopicsResponse& created) {
  for (const auto& topic : created.topics) {
    if (topic.error_code == ErrorCode::none || topic.error_code == ErrorCode::topic_already_exists) continue;
    call.context().log(LogLevel::info, "cannot make {}: {}", topic.name,
                       topic.error_message.value_or(error_name(topic.error_code)));
  }
}

void serve_find_coordinator(Call& call, FindCoordinatorRequest request) {
  const auto role = role_of(request.key_type);
  const bool asks = call.version() < first_find_version_with_batches || !request.coordinator_keys.empty();
  if (!role || !asks || call.view()->topic(topic_of(*role)) != nullptr) return respond(call, request);
  const auto& kept = call.keep<FindCoordinatorRequest>(std::move(request));
  const kafka::CreateTopicsRequest creation{.topics = {first_use_topic(topic_of(*role), call.settings())}};
  const auto version = kafka::CreateTopicsRequest::api.max_version;
  ask_controller(call, creation, version, creation_timeout, [&call, &kept, version](const Bytes* body) {
    if (body != nullptr) report_failure(call, kafka::decode_body<kafka::CreateTopicsResponse>(*body, version));
    respond(call, kept);
  });
}

}  // namespace

const PartitionState* coordinating_partition(const ClusterView& view, Role role, std::string_view key) {
  const auto* topic = view.topic(topic_of(role));
  if (topic == nullptr || topic->partitions.empty()) return nullptr;
  return topic->partition(coordinator_partition(key, topic->partitions.size()));
}

Address coordinator_address(Call& call, Role role, std::string_view key) {
  const auto view = call.view();
  const auto* partition = coordinating_partition(*view, role, key);
  return partition_address(call.context().node(), role, partition != nullptr ? partition->id : PartitionId{});
}

std::vector<Address> local_coordinators(Call& call, Role role) {
  const auto view = call.view();
  const auto* topic = view->topic(topic_of(role));
  if (topic == nullptr) return {};
  const auto node = call.context().node();
  std::vector<Address> coordinators;
  for (const auto& partition : topic->partitions) {
    if (partition && partition->leader == node) coordinators.push_back(partition_address(node, role, partition->id));
  }
  return coordinators;
}

const Api find_coordinator_api = api_of<FindCoordinatorRequest, serve_find_coordinator>();

}  // namespace understudy
