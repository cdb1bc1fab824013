// What each API needs of the ACLs. An API with no rule here does not compile.
#include "actors/broker/authorization.hpp"

#include "actors/access/permissions.hpp"
#include "actors/broker/echo.hpp"
#include "actors/broker/refusal.hpp"

namespace understudy {
namespace {

using namespace kafka;
using Op = AclOperation;

template <class Request, class... Choices>
concept OneOf = (std::is_same_v<Request, Choices> || ...);

// Each `rule` gives the error for the whole request, or none. It may take parts out of the request.
class Screen {
 public:
  explicit Screen(Call& call) : call_(call) {}

  // The first three are open to all. The others' handlers ask the call about each thing that they come to.
  static ErrorCode rule(
      OneOf<ApiVersionsRequest, SaslHandshakeRequest, SaslAuthenticateRequest, ProduceRequest, FetchRequest,
            MetadataRequest, DescribeClusterRequest, DescribeTopicPartitionsRequest> auto&) {
    return ErrorCode::none;
  }

  // The cluster.

  ErrorCode rule(OneOf<DescribeAclsRequest, DescribeLogDirsRequest, ListPartitionReassignmentsRequest,
                       DescribeQuorumRequest, DescribeUserScramCredentialsRequest> auto& /*request*/) {
    return on_cluster(Op::describe);
  }
  ErrorCode rule(OneOf<CreateAclsRequest, DeleteAclsRequest, AlterReplicaLogDirsRequest, ElectLeadersRequest,
                       AlterPartitionReassignmentsRequest, AlterUserScramCredentialsRequest> auto& /*request*/) {
    return on_cluster(Op::alter);
  }
  ErrorCode rule(DescribeClientQuotasRequest& /*request*/) { return on_cluster(Op::describe_configs); }
  ErrorCode rule(AlterClientQuotasRequest& /*request*/) { return on_cluster(Op::alter_configs); }
  ErrorCode rule(WriteTxnMarkersRequest& /*request*/) {
    return call_.may_on_cluster(Op::alter) ? ErrorCode::none : on_cluster(Op::cluster_action);
  }

  // Topics.

  ErrorCode rule(ListOffsetsRequest& /*request*/) { return on_routed_topics(Op::describe); }
  ErrorCode rule(DeleteRecordsRequest& /*request*/) { return on_routed_topics(Op::remove); }
  ErrorCode rule(DescribeProducersRequest& /*request*/) { return on_routed_topics(Op::read); }
  ErrorCode rule(OffsetForLeaderEpochRequest& /*request*/) {
    return call_.may_on_cluster(Op::cluster_action) ? ErrorCode::none : on_routed_topics(Op::describe);
  }

  ErrorCode rule(CreateTopicsRequest& request) {
    if (!call_.may_on_cluster(Op::create)) {
      withhold(request.topics, &CreateTopicsResponse::topics,
               [this](const auto& topic) { return on_topic(Op::create, topic.name); });
    }
    call_.amend<CreateTopicsResponse>([&call = call_](CreateTopicsResponse& response) {
      for (auto& topic : response.topics) {
        if (topic.error_code == topic_refusal) topic.configs.emplace();
        if (topic.error_code != ErrorCode::none || call.may(Op::describe_configs, AclResource::topic, topic.name))
          continue;
        topic = {.name = topic.name, .topic_id = topic.topic_id, .topic_config_error_code = topic_refusal};
        topic.configs.emplace();
      }
    });
    return ErrorCode::none;
  }

  ErrorCode rule(CreatePartitionsRequest& request) {
    return withhold(request.topics, &CreatePartitionsResponse::topics,
                    [this](const auto& topic) { return on_topic(Op::alter, topic.name); });
  }

  ErrorCode rule(DeleteTopicsRequest& request) {
    if (call_.may_on_cluster(Op::remove)) return ErrorCode::none;
    // The controller may know an id that this broker does not, so no id reaches it unchecked.
    const auto error_of = [this](const std::optional<std::string>& name, const TopicId& id) {
      if (!id.is_zero()) return on_topic(Op::remove, id);
      if (!name) return ErrorCode::none;
      if (!call_.may(Op::describe, AclResource::topic, *name)) return topic_refusal;
      const auto error = on_topic(Op::remove, *name);
      return error == ErrorCode::none || view_->topic(*name) != nullptr ? error : ErrorCode::unknown_topic_or_partition;
    };
    withhold(request.topic_names, &DeleteTopicsResponse::topics, [&](const auto& name) { return error_of(name, {}); });
    withhold(request.topics, &DeleteTopicsResponse::topics,
             [&](const auto& topic) { return error_of(topic.name, topic.topic_id); });
    call_.amend<DeleteTopicsResponse>([&call = call_, view = view_](DeleteTopicsResponse& response) {
      for (auto& topic : response.topics) {
        const auto* known = topic.error_code == topic_refusal ? view->topic(topic.topic_id) : nullptr;
        if (known != nullptr && call.may(Op::describe, AclResource::topic, known->info.name))
          topic.name = known->info.name;
      }
    });
    return ErrorCode::none;
  }

  // Settings.

  ErrorCode rule(DescribeConfigsRequest& request) { return on_resources(request, Op::describe_configs); }
  ErrorCode rule(OneOf<AlterConfigsRequest, IncrementalAlterConfigsRequest> auto& request) {
    return on_resources(request, Op::alter_configs);
  }

  // Groups.

  ErrorCode rule(OneOf<JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest> auto& request) {
    return on_group(Op::read, request.group_id);
  }

  ErrorCode rule(ConsumerGroupHeartbeatRequest& request) {
    auto error = on_group(Op::read, request.group_id);
    for (const auto& name : items(request.subscribed_topic_names)) {
      if (error == ErrorCode::none) error = on_topic(Op::describe, name);
    }
    return error;
  }

  ErrorCode rule(FindCoordinatorRequest& request) {
    const auto error_of = [&](const std::string& key) {
      if (request.key_type == 0) return on_group(Op::describe, key);
      return request.key_type == 1 ? on_transaction(Op::describe, key) : ErrorCode::none;
    };
    constexpr std::int16_t first_version_with_keys = 4;
    if (call_.version() < first_version_with_keys) return error_of(request.key);
    return withhold(request.coordinator_keys, &FindCoordinatorResponse::coordinators, error_of);
  }

  ErrorCode rule(OffsetCommitRequest& request) {
    if (const auto error = on_group(Op::read, request.group_id); error != ErrorCode::none) return error;
    return withhold(request.topics, &OffsetCommitResponse::topics,
                    [this](const auto& topic) { return on_named(Op::read, topic); });
  }

  ErrorCode rule(OffsetDeleteRequest& request) {
    if (const auto error = on_group(Op::remove, request.group_id); error != ErrorCode::none) {
      request.topics.clear();
      return error;
    }
    return withhold(request.topics, &OffsetDeleteResponse::topics,
                    [this](const auto& topic) { return on_topic(Op::read, topic.name); });
  }

  ErrorCode rule(OffsetFetchRequest& request) {
    constexpr std::int16_t first_version_with_group_error = 2;
    constexpr std::int16_t first_version_with_groups = 8;
    std::set<std::string> asks_for_all;
    if (call_.version() < first_version_with_groups) {
      if (const auto error = on_group(Op::describe, request.group_id); error != ErrorCode::none) {
        if (call_.version() >= first_version_with_group_error) request.topics.reset();
        return error;
      }
    }
    for (const auto& group : request.groups) {
      if (!group.topics) asks_for_all.insert(group.group_id);
    }
    call_.amend<OffsetFetchResponse>([*this, asks_for_all, is_all = !request.topics](OffsetFetchResponse& response) {
      hide_offsets(response.topics, is_all);
      for (auto& group : response.groups) hide_offsets(group.topics, asks_for_all.contains(group.group_id));
    });
    return withhold(request.groups, &OffsetFetchResponse::groups, [this](auto& group) {
      const auto error = on_group(Op::describe, group.group_id);
      if (error != ErrorCode::none) group.topics.reset();
      return error;
    });
  }

  ErrorCode rule(DescribeGroupsRequest& request) { return on_groups(request, Op::describe); }
  ErrorCode rule(DeleteGroupsRequest& request) { return on_groups(request, Op::remove); }

  ErrorCode rule(ConsumerGroupDescribeRequest& request) {
    call_.amend<ConsumerGroupDescribeResponse>([*this](ConsumerGroupDescribeResponse& response) {
      const auto is_hidden = [this](const auto& topic) {
        return on_topic(Op::describe, topic.name) != ErrorCode::none;
      };
      const auto has_hidden = [&](const auto& member) {
        return std::ranges::any_of(member.assignment.topics, is_hidden) ||
               std::ranges::any_of(member.target_assignment.topics, is_hidden);
      };
      for (auto& group : response.groups) {
        if (std::ranges::none_of(group.members, has_hidden)) continue;
        group = {topic_refusal, "The group has described topic(s) that the client is not authorized to describe.",
                 group.group_id};
      }
    });
    return on_groups(request, Op::describe);
  }

  ErrorCode rule(ListGroupsRequest& /*request*/) {
    if (call_.may_on_cluster(Op::describe)) return ErrorCode::none;
    call_.amend<ListGroupsResponse>([*this](ListGroupsResponse& response) {
      std::erase_if(response.groups,
                    [this](const auto& group) { return on_group(Op::describe, group.group_id) != ErrorCode::none; });
    });
    return ErrorCode::none;
  }

  // Transactions.

  ErrorCode rule(InitProducerIdRequest& request) {
    if (request.transactional_id) return on_transaction(Op::write, *request.transactional_id);
    return call_.permissions()->allow_some(Op::write, AclResource::topic) ? ErrorCode::none
                                                                          : on_cluster(Op::idempotent_write);
  }

  ErrorCode rule(AddPartitionsToTxnRequest& request) {
    constexpr std::int16_t first_version_for_brokers = 4;
    if (call_.version() >= first_version_for_brokers) {
      const auto error = on_cluster(Op::cluster_action);
      if (error != ErrorCode::none) request.transactions.clear();
      return error;
    }
    on_routed_topics(Op::write);
    return on_transaction(Op::write, request.transactional_id);
  }

  ErrorCode rule(OneOf<AddOffsetsToTxnRequest, TxnOffsetCommitRequest> auto& request) {
    on_routed_topics(Op::read);
    const auto error = on_transaction(Op::write, request.transactional_id);
    return error != ErrorCode::none ? error : on_group(Op::read, request.group_id);
  }

  ErrorCode rule(EndTxnRequest& request) { return on_transaction(Op::write, request.transactional_id); }

  ErrorCode rule(DescribeTransactionsRequest& request) {
    call_.amend<DescribeTransactionsResponse>([*this](DescribeTransactionsResponse& response) {
      for (auto& transaction : response.transactions) {
        std::erase_if(transaction.topics,
                      [this](const auto& topic) { return on_topic(Op::describe, topic.name) != ErrorCode::none; });
      }
    });
    return withhold(request.transactional_ids, &DescribeTransactionsResponse::transactions,
                    [this](const std::string& id) { return on_transaction(Op::describe, id); });
  }

  ErrorCode rule(ListTransactionsRequest& /*request*/) {
    call_.amend<ListTransactionsResponse>([*this](ListTransactionsResponse& response) {
      std::erase_if(response.transactions, [this](const auto& each) {
        return on_transaction(Op::describe, each.transactional_id) != ErrorCode::none;
      });
    });
    return ErrorCode::none;
  }

 private:
  static constexpr auto topic_refusal = ErrorCode::topic_authorization_failed;

  [[nodiscard]] ErrorCode on_cluster(Op operation) const {
    return call_.may_on_cluster(operation) ? ErrorCode::none : ErrorCode::cluster_authorization_failed;
  }
  [[nodiscard]] ErrorCode on_group(Op operation, std::string_view id) const {
    return call_.may(operation, AclResource::group, id) ? ErrorCode::none : ErrorCode::group_authorization_failed;
  }
  [[nodiscard]] ErrorCode on_transaction(Op operation, std::string_view id) const {
    return call_.may(operation, AclResource::transactional_id, id) ? ErrorCode::none
                                                                   : ErrorCode::transactional_id_authorization_failed;
  }
  [[nodiscard]] ErrorCode on_topic(Op operation, std::string_view name) const {
    return call_.may(operation, AclResource::topic, name) ? ErrorCode::none : topic_refusal;
  }
  [[nodiscard]] ErrorCode on_topic(Op operation, const TopicId& id) const {
    const auto* topic = view_->topic(id);
    return topic == nullptr ? ErrorCode::unknown_topic_id : on_topic(operation, topic->info.name);
  }
  [[nodiscard]] ErrorCode on_named(Op operation, const auto& topic) const {
    return topic.topic_id.is_zero() ? on_topic(operation, topic.name) : on_topic(operation, topic.topic_id);
  }

  ErrorCode on_routed_topics(Op operation) {
    call_.require_for_topics(operation);
    return ErrorCode::none;
  }

  template <class Request>
  ErrorCode on_groups(Request& request, Op operation) {
    return withhold(request.group_ids, &Request::Response::groups,
                    [&](const std::string& id) { return on_group(operation, id); });
  }

  template <class Request>
  ErrorCode on_resources(Request& request, Op operation) {
    return withhold(request.resources, &Request::Response::results, [&](const auto& resource) {
      const ResourceType type{resource.resource_type};
      if (type == ResourceType::topic) return on_topic(operation, resource.resource_name);
      return type == ResourceType::group ? on_group(operation, resource.resource_name) : on_cluster(operation);
    });
  }

  void hide_offsets(std::vector<OffsetFetchResponse::Topic>& topics, bool asked_for_all) const {
    if (asked_for_all)
      std::erase_if(topics, [this](const auto& topic) { return on_named(Op::describe, topic) != ErrorCode::none; });
    for (auto& topic : topics) {
      const auto error = on_named(Op::describe, topic);
      for (auto& partition : topic.partitions) {
        if (error != ErrorCode::none) partition = {partition.index, -1, no_leader_epoch, "", error};
      }
    }
  }

  // Takes out the entries that have an error, and has them answered with it.
  template <class Response, class Result>
  ErrorCode withhold(auto& asked, std::vector<Result> Response::* results, const auto& error_of) {
    std::vector<Result> refusals;
    for (auto& entry : std::exchange(asked, {})) {
      const auto error = error_of(entry);
      error == ErrorCode::none ? asked.push_back(std::move(entry)) : echo(entry, refusals.emplace_back(), error);
    }
    call_.amend<Response>([results, refusals = std::move(refusals)](Response& response) {
      (response.*results).insert((response.*results).end(), refusals.begin(), refusals.end());
    });
    return ErrorCode::none;
  }

  Call& call_;
  std::shared_ptr<const ClusterView> view_ = call_.view();
};

}  // namespace

std::optional<Bytes> screen(Call& call, Bytes body) {
  // These two are the data path, which is not worth decoding twice.
  const auto key = call.header().api_key;
  if (key == ProduceRequest::api.key || key == FetchRequest::api.key) return body;
  auto error = ErrorCode::none;
  const bool is_readable = with_request(AllRequests(), call.header(), body, [&](auto request) {
    error = Screen(call).rule(request);
    body = encode_body(request, call.version());
  });
  if (!is_readable) throw Malformed("it cannot be decoded");
  if (error == ErrorCode::none) return body;
  refuse_with(call, body, error);
  return std::nullopt;
}

}  // namespace understudy
