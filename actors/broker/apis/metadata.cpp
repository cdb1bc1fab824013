// Metadata (key 3), DescribeCluster (key 60) and DescribeTopicPartitions (key 75), from this broker's own view.
// A topic that is made on first use is made before the answer, where Kafka first answers with an error.
#include <algorithm>
#include <map>
#include <set>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/topic_name.hpp"

namespace understudy {
namespace {

using kafka::DescribeClusterResponse;
using kafka::MetadataRequest;
using kafka::MetadataResponse;
using PartitionsRequest = kafka::DescribeTopicPartitionsRequest;
using PartitionsResponse = kafka::DescribeTopicPartitionsResponse;

constexpr std::int16_t first_metadata_version_with_topic_ids = 12;
constexpr Duration auto_creation_timeout = 1s;

bool may_describe(const Call& call, std::string_view topic) {
  return call.may(AclOperation::describe, AclResource::topic, topic);
}

std::int32_t cluster_operations(const Call& call) {
  if (!call.may_on_cluster(AclOperation::describe)) return 0;
  return call.allowed_operations(AclResource::cluster, cluster_resource_name);
}

// Clients wait for a live controller before any admin call, and any broker will do.
NodeId controller_for_clients(Call& call, const ClusterView& view) {
  return view.broker(view.controller) != nullptr ? view.controller : call.context().node();
}

std::vector<NodeId> offline_replicas(const ClusterView& view, const PartitionState& state) {
  std::vector<NodeId> offline;
  std::ranges::copy_if(state.replicas, std::back_inserter(offline), [&](NodeId broker) {
    return view.broker(broker) == nullptr || std::ranges::count(state.offline_replicas, broker) > 0;
  });
  return offline;
}

MetadataResponse::Topic describe(const ClusterView& view, const TopicView& topic, std::int16_t version) {
  MetadataResponse::Topic result{
      .name = topic.info.name, .topic_id = topic.info.id, .is_internal = is_internal_topic(topic.info.name)};
  const auto is_down = [&view](NodeId broker) { return view.broker(broker) == nullptr; };
  result.partitions.reserve(topic.partitions.size());
  for (const auto& state : topic.partitions) {
    if (!state) continue;
    auto& partition = result.partitions.emplace_back(MetadataResponse::Partition{
        ErrorCode::none, state->id.index, state->leader, state->leader_epoch, state->replicas, state->isr});
    partition.offline_replicas = offline_replicas(view, *state);
    // Version 0 cannot name a broker that is not in its list.
    if (version == 0 &&
        std::erase_if(partition.replica_nodes, is_down) + std::erase_if(partition.isr_nodes, is_down) > 0) {
      partition.error_code = ErrorCode::replica_not_available;
    }
    if (is_down(state->leader)) {
      partition.error_code = ErrorCode::leader_not_available;
      partition.leader_id = no_node;
    }
  }
  return result;
}

class Metadata {
 public:
  Metadata(Call& call, MetadataRequest request) : call_(call), request_(std::move(request)) {}

  void start() {
    all_topics_ = !request_.topics || (call_.version() == 0 && request_.topics->empty());
    if (all_topics_) return respond();
    for (const auto& topic : *request_.topics) {
      if (call_.version() < first_metadata_version_with_topic_ids && (!topic.name || !topic.topic_id.is_zero()))
        return refuse();
      if (!topic.topic_id.is_zero()) ids_.insert(topic.topic_id);
      if (topic.name) names_.emplace(*topic.name, ErrorCode::unknown_topic_or_partition);
    }
    if (!ids_.empty()) names_.clear();

    const auto view = call_.view();
    kafka::CreateTopicsRequest creation;
    for (auto& [name, error] : names_) {
      const bool is_known = view->topic(name) != nullptr;
      const bool makes_it = !is_known && request_.allow_auto_topic_creation && call_.settings().auto_create_topics;
      if (!may_describe(call_, name) || (makes_it && !may_create(name))) {
        error = ErrorCode::topic_authorization_failed;
      } else if (!is_known && check_topic_name(name)) {
        error = ErrorCode::invalid_topic_exception;
      } else if (makes_it) {
        error = ErrorCode::leader_not_available;
        creation.topics.push_back(first_use_topic(name, call_.settings()));
      }
    }
    if (creation.topics.empty()) return respond();
    const auto version = kafka::CreateTopicsRequest::api.max_version;
    ask_controller(call_, creation, version, auto_creation_timeout, [this, version](const Bytes* body) {
      if (body != nullptr) note(kafka::decode_body<kafka::CreateTopicsResponse>(*body, version));
      respond();
    });
  }

 private:
  [[nodiscard]] bool may_create(std::string_view topic) const {
    return call_.may_on_cluster(AclOperation::create) || call_.may(AclOperation::create, AclResource::topic, topic);
  }

  void note(const kafka::CreateTopicsResponse& created) {
    for (const auto& topic : created.topics) {
      if (topic.error_code == ErrorCode::none || topic.error_code == ErrorCode::topic_already_exists) continue;
      names_[topic.name] = ErrorCode::unknown_topic_or_partition;
      call_.context().log(LogLevel::info, "cannot make topic {} on first use: {}", topic.name,
                          topic.error_message.value_or(error_name(topic.error_code)));
    }
  }

  void refuse() {
    MetadataResponse response;
    for (const auto& topic : *request_.topics) {
      response.topics.push_back({ErrorCode::invalid_request, topic.name.value_or(""), topic.topic_id});
    }
    call_.respond(response);
  }

  void respond() {
    const auto view = call_.view();
    MetadataResponse response{.cluster_id = view->cluster_id, .controller_id = controller_for_clients(call_, *view)};
    list_brokers(call_.client(), *view, response.brokers);
    const auto add = [&](const TopicView* topic, MetadataResponse::Topic otherwise) {
      if (topic != nullptr && !may_describe(call_, topic->info.name))
        otherwise.error_code = ErrorCode::topic_authorization_failed;
      if (otherwise.error_code == ErrorCode::topic_authorization_failed) {
        if (!all_topics_) response.topics.push_back({otherwise.error_code, otherwise.name, otherwise.topic_id});
        return;
      }
      auto& added = response.topics.emplace_back(topic != nullptr ? describe(*view, *topic, call_.version())
                                                                  : std::move(otherwise));
      if (request_.include_topic_authorized_operations && added.name) {
        added.topic_authorized_operations = call_.allowed_operations(AclResource::topic, *added.name);
      }
    };
    if (all_topics_) {
      for (const auto& topic : view->topics()) add(topic.get(), {});
    }
    for (const auto& id : ids_) add(view->topic(id), {ErrorCode::unknown_topic_id, std::nullopt, id});
    for (const auto& [name, error] : names_) add(view->topic(name), {error, name, {}, is_internal_topic(name)});
    if (request_.include_cluster_authorized_operations)
      response.cluster_authorized_operations = cluster_operations(call_);
    call_.respond(response);
  }

  Call& call_;
  MetadataRequest request_;
  bool all_topics_ = false;
  std::set<TopicId> ids_;
  std::map<std::string, ErrorCode> names_;  // Each with the error to give if it does not exist.
};

void serve_metadata(Call& call, MetadataRequest request) { call.keep<Metadata>(call, std::move(request)).start(); }

void serve_describe_cluster(Call& call, kafka::DescribeClusterRequest request) {
  constexpr std::int8_t broker_endpoints = 1;
  constexpr std::int8_t controller_endpoints = 2;
  if (request.endpoint_type == controller_endpoints) {
    return call.respond(DescribeClusterResponse{
        .error_code = ErrorCode::mismatched_endpoint_type,
        .error_message =
            "The request was sent to an endpoint of type BROKER, but we wanted an endpoint of type CONTROLLER"});
  }
  if (request.endpoint_type != broker_endpoints) {
    return call.respond(DescribeClusterResponse{
        .error_code = ErrorCode::unsupported_endpoint_type,
        .error_message = fmt::format("Unsupported endpoint type {}", int{request.endpoint_type})});
  }
  const auto view = call.view();
  DescribeClusterResponse response{.cluster_id = view->cluster_id,
                                   .controller_id = controller_for_clients(call, *view)};
  list_brokers(call.client(), *view, response.brokers);
  if (request.include_cluster_authorized_operations) response.cluster_authorized_operations = cluster_operations(call);
  call.respond(response);
}

// The topics that a request names, or else all of them, in order from its cursor.
std::set<std::string_view> names_from(const ClusterView& view, const PartitionsRequest& request,
                                      std::string_view first) {
  std::set<std::string_view> names;
  for (const auto& topic : request.topics) names.insert(topic.name);
  if (request.topics.empty()) {
    for (const auto& topic : view.topics()) names.insert(names.end(), topic->info.name);
  }
  names.erase(names.begin(), names.lower_bound(first));
  return names;
}

PartitionsResponse::Partition describe_in_full(const ClusterView& view, const PartitionState& state) {
  const auto is_down = [&view](NodeId broker) { return view.broker(broker) == nullptr; };
  PartitionsResponse::Partition partition{
      ErrorCode::none,    state.id.index, is_down(state.leader) ? no_node : state.leader,
      state.leader_epoch, state.replicas, state.isr};
  partition.eligible_leader_replicas = state.eligible;
  partition.last_known_elr.emplace(state.last_known_leader == no_node ? 0 : 1, state.last_known_leader);
  partition.offline_replicas = offline_replicas(view, state);
  return partition;
}

void serve_describe_topic_partitions(Call& call, PartitionsRequest request) {
  const auto view = call.view();
  const auto cursor = request.cursor.value_or(kafka::PartitionCursor{});
  const auto names = names_from(*view, request, cursor.topic_name);
  PartitionsResponse response;
  if (cursor.partition_index < 0 || (request.cursor && !request.topics.empty() && !names.contains(cursor.topic_name))) {
    for (const auto& topic : request.topics) response.topics.push_back({ErrorCode::invalid_request, topic.name});
    return call.respond(response);
  }
  auto room = std::clamp(request.response_partition_limit, 1, call.settings().described_partitions_max);
  for (const auto name : names) {
    if (!may_describe(call, name)) {
      if (!request.topics.empty())
        response.topics.push_back({ErrorCode::topic_authorization_failed, std::string(name)});
      continue;
    }
    if (room == 0 && !response.next_cursor) response.next_cursor = {std::string(name), 0};
    if (response.next_cursor) break;
    auto& result = response.topics.emplace_back(
        PartitionsResponse::Topic{.name = std::string(name),
                                  .is_internal = is_internal_topic(name),
                                  .topic_authorized_operations = call.allowed_operations(AclResource::topic, name)});
    const auto* topic = view->topic(name);
    if (topic == nullptr) {
      result.error_code =
          check_topic_name(name) ? ErrorCode::invalid_topic_exception : ErrorCode::unknown_topic_or_partition;
      continue;
    }
    result.topic_id = topic->info.id;
    auto index = name == cursor.topic_name ? cursor.partition_index : 0;
    for (; index < std::ssize(topic->partitions) && room > 0; ++index, --room) {
      if (const auto* state = topic->partition(index)) result.partitions.push_back(describe_in_full(*view, *state));
    }
    if (index < std::ssize(topic->partitions)) response.next_cursor = {std::string(name), index};
  }
  call.respond(response);
}

}  // namespace

const Api describe_topic_partitions_api = api_of<PartitionsRequest, serve_describe_topic_partitions>();
const Api metadata_api = api_of<MetadataRequest, serve_metadata>();
const Api describe_cluster_api = api_of<kafka::DescribeClusterRequest, serve_describe_cluster>();

}  // namespace understudy
