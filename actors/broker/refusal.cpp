#include "actors/broker/refusal.hpp"

#include <algorithm>

#include "actors/broker/call_faults.hpp"
#include "actors/broker/echo.hpp"

namespace understudy {
namespace {

std::string text_of(const std::optional<std::string>& text) { return text.value_or(""); }

template <class Topic>
std::string topic_name([[maybe_unused]] const Topic& topic, [[maybe_unused]] const ClusterView& view) {
  if constexpr (requires { topic.topic_id; }) {
    if (const auto* known = view.topic(topic.topic_id)) return known->info.name;
  }
  if constexpr (requires { topic.name; }) return text_of(topic.name);
  return {};
}

template <class Topic>
void note_topic(RequestSubject& subject, const Topic& topic, const ClusterView& view) {
  const auto name = topic_name(topic, view);
  subject.parts.push_back({name});
  if constexpr (requires { topic.partitions; }) {
    for ([[maybe_unused]] const auto& partition : topic.partitions) {
      if constexpr (requires { partition.index; }) {
        subject.parts.push_back({name, partition.index});
      } else if constexpr (requires { std::int32_t{partition}; }) {
        subject.parts.push_back({name, partition});
      }
    }
  }
}

template <class Request>
void note(RequestSubject& subject, [[maybe_unused]] const Request& request, const ClusterView& view) {
  [[maybe_unused]] const auto note_each = [&](const auto& list) {
    for (const auto& part : list) note(subject, part, view);
  };
  if constexpr (requires { request.groups; }) note_each(request.groups);
  if constexpr (requires { request.transactions; }) note_each(request.transactions);
  if constexpr (requires { request.dirs; }) note_each(request.dirs);
  if constexpr (requires { request.markers; }) note_each(request.markers);
  if constexpr (requires { request.resources; }) note_each(request.resources);
  if constexpr (requires { request.topics; }) {
    for (const auto& topic : items(request.topics)) note_topic(subject, topic, view);
  }
  if constexpr (requires { request.topic_names; }) {
    for (const auto& name : request.topic_names) subject.parts.push_back({name});
  }
  if constexpr (requires { request.group_id; }) subject.groups.push_back(request.group_id);
  if constexpr (requires { request.group_ids; }) subject.groups = request.group_ids;
  if constexpr (requires { std::string{request.resource_name}; }) {
    if (request.resource_type == raw(ResourceType::topic)) subject.parts.push_back({request.resource_name});
    if (request.resource_type == raw(ResourceType::group)) subject.groups.push_back(request.resource_name);
  }
  if constexpr (requires { request.coordinator_keys; }) {
    if (request.key_type != 0) return;
    subject.groups = request.coordinator_keys;
    subject.groups.push_back(request.key);
  }
}

void note_session(RequestSubject& subject, const kafka::FetchRequest& request, const Client& client) {
  if (!client.fetch_session || client.fetch_session->id != request.session_id || request.session_epoch <= 0) return;
  const auto view = client.broker->view();
  for (const auto& partition : client.fetch_session->partitions.in_order()) {
    const auto* known = view->topic(partition.topic_id);
    subject.parts.push_back({known != nullptr ? known->info.name : partition.topic, partition.index});
  }
}

template <class Response>
void fail_every_topic(Response& response, const Call& call, ErrorCode error) {
  const auto view = call.view();
  for (const auto& topic : view->topics()) {
    if (!call.may(AclOperation::describe, AclResource::topic, topic->info.name)) continue;
    response.topics.push_back({.error_code = error, .name = topic->info.name, .topic_id = topic->info.id});
  }
}

// What the walk cannot know.

template <class Request, class Response>
void complete(const Request& /*request*/, Response& /*response*/, Call& /*call*/, ErrorCode /*error*/) {}

// Clients ignore metadata that has no brokers, and take an error at the top for a reason to start afresh.
void complete(const kafka::MetadataRequest& request, kafka::MetadataResponse& response, Call& call, ErrorCode error) {
  const auto view = call.view();
  list_brokers(call.client(), *view, response.brokers);
  response.cluster_id = view->cluster_id;
  response.controller_id = view->controller;
  if (!request.topics || (call.version() == 0 && request.topics->empty())) fail_every_topic(response, call, error);
  if (!response.topics.empty() && error != ErrorCode::rebootstrap_required) response.error_code = ErrorCode::none;
}

void complete(const kafka::DescribeTopicPartitionsRequest& request, kafka::DescribeTopicPartitionsResponse& response,
              Call& call, ErrorCode error) {
  if (request.topics.empty()) fail_every_topic(response, call, error);
}

// The early versions have no place for an error but a directory.
void complete(const kafka::DescribeLogDirsRequest& /*request*/, kafka::DescribeLogDirsResponse& response, Call& call,
              ErrorCode error) {
  constexpr std::int16_t first_version_with_error = 3;
  if (call.version() < first_version_with_error && error != ErrorCode::cluster_authorization_failed)
    response.results.push_back({.error_code = error});
}

void complete(const kafka::AlterReplicaLogDirsRequest& request, kafka::AlterReplicaLogDirsResponse& response,
              Call& /*call*/, ErrorCode error) {
  for (const auto& directory : request.dirs) {
    for (const auto& topic : directory.topics) echo(topic, response.results.emplace_back(), error);
  }
}

// An id in the response would tell the client that it is a member.
template <class Request, class Response>
  requires requires(Response response) { response.member_id; }
void complete(const Request& /*request*/, Response& response, Call& /*call*/, ErrorCode error) {
  if (error == ErrorCode::group_authorization_failed || error == ErrorCode::topic_authorization_failed)
    response.member_id = {};
}

void complete(const kafka::OffsetFetchRequest& /*request*/, kafka::OffsetFetchResponse& response, Call& /*call*/,
              ErrorCode /*error*/) {
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) partition.metadata = "";
  }
}

void complete(const kafka::DescribeUserScramCredentialsRequest& /*request*/,
              kafka::DescribeUserScramCredentialsResponse& response, Call& /*call*/, ErrorCode /*error*/) {
  for (auto& result : response.results) result.name.clear();
}

bool is_fetch_session_error(ErrorCode error) {
  return error == ErrorCode::fetch_session_id_not_found || error == ErrorCode::invalid_fetch_session_epoch ||
         error == ErrorCode::fetch_session_topic_id_error;
}

}  // namespace

bool RequestSubject::concerns(const RequestRule& rule) const {
  if (rule.group && std::ranges::count(groups, *rule.group) == 0) return false;
  return (!rule.topic && !rule.partition) ||
         std::ranges::any_of(parts, [&](const Part& part) { return rule.covers(part.topic, part.index); });
}

RequestSubject subject_of(const Client& client, const kafka::RequestFrame& request) {
  RequestSubject subject;
  with_request(kafka::AllRequests(), request.header, request.body, [&]<class Request>(const Request& decoded) {
    note(subject, decoded, *client.broker->view());
    if constexpr (std::is_same_v<Request, kafka::FetchRequest>) note_session(subject, decoded, client);
  });
  return subject;
}

ErrorCode injected_error(const Call& call, std::string_view topic, std::int32_t index) {
  const auto& rule = call.faults()->error;
  return rule && rule->covers(topic, index) ? rule->error : ErrorCode::none;
}

bool refuse(Call& call, const Bytes& body) {
  if (!call.faults()->error) return false;
  const auto error = call.faults()->error->error;
  constexpr std::int16_t first_fetch_version_with_sessions = 7;
  const auto key = call.header().api_key;
  const bool breaks_session = is_fetch_session_error(error) && call.version() >= first_fetch_version_with_sessions;
  if (key == kafka::ProduceRequest::api.key || (key == kafka::FetchRequest::api.key && !breaks_session)) return false;
  return refuse_with(call, body, error);
}

bool refuse_with(Call& call, const Bytes& body, ErrorCode error) {
  const auto key = call.header().api_key;
  return with_request(kafka::AllRequests(), call.header(), body, [&]<class Request>(const Request& request) {
    typename Request::Response response;
    echo(request, response, error);
    complete(request, response, call, error);
    // Clients read this one refusal in version 0, whatever they asked in.
    const bool refuses_version = key == kafka::api_versions_key && error == ErrorCode::unsupported_version;
    const auto version = refuses_version ? std::int16_t{0} : call.version();
    call.respond_with(kafka::encode_response(response, version, call.header().correlation_id), error);
  });
}

}  // namespace understudy
