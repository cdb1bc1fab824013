// CreateTopics (key 19), DeleteTopics (key 20) and CreatePartitions (key 37).
// As in KRaft, any broker takes them and the controller decides.
#include "protocol/kafka/topics.hpp"

#include "actors/access/quota.hpp"
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"

namespace understudy {
namespace {

// Forwards a request that makes or deletes `partitions`, unless its client is over its quota for that (KIP-599).
// `timed_out` has an entry for each topic.
template <class Request>
void forward_mutation(Call& call, const Request& request, std::int16_t first_version_that_retries, double partitions,
                      typename Request::Response timed_out) {
  if (call.spend(QuotaKind::mutation, 0) > Duration::zero() && call.version() >= first_version_that_retries) {
    for (auto& topic : timed_out.topics) topic.error_code = ErrorCode::throttling_quota_exceeded;
    return call.respond(timed_out);
  }
  call.spend(QuotaKind::mutation, partitions);
  forward(call, request, request.timeout_ms, std::move(timed_out));
}

double partitions_of(const TopicView* topic) {
  return topic == nullptr ? 0 : static_cast<double>(topic->partitions.size());
}

void serve_create_topics(Call& call, kafka::CreateTopicsRequest request) {
  kafka::CreateTopicsResponse timed_out;
  double partitions = 0;
  for (const auto& topic : request.topics) {
    timed_out.topics.push_back({.name = topic.name, .error_code = ErrorCode::request_timed_out});
    partitions += !topic.assignments.empty() ? static_cast<double>(topic.assignments.size())
                  : topic.num_partitions > 0 ? topic.num_partitions
                                             : call.settings().num_partitions;
  }
  forward_mutation(call, request, 6, request.validate_only ? 0 : partitions, std::move(timed_out));
}

void serve_delete_topics(Call& call, kafka::DeleteTopicsRequest request) {
  kafka::DeleteTopicsResponse timed_out;
  for (const auto& name : request.topic_names) timed_out.topics.push_back({name, {}, ErrorCode::request_timed_out});
  for (const auto& topic : request.topics) {
    timed_out.topics.push_back({topic.name, topic.topic_id, ErrorCode::request_timed_out});
  }
  const auto view = call.view();
  double partitions = 0;
  for (const auto& topic : timed_out.topics)
    partitions += partitions_of(topic.name ? view->topic(*topic.name) : view->topic(topic.topic_id));
  forward_mutation(call, request, 5, partitions, std::move(timed_out));
}

void serve_create_partitions(Call& call, kafka::CreatePartitionsRequest request) {
  kafka::CreatePartitionsResponse timed_out;
  const auto view = call.view();
  double partitions = 0;
  for (const auto& topic : request.topics) {
    timed_out.topics.push_back({topic.name, ErrorCode::request_timed_out});
    partitions += std::max(0.0, topic.count - partitions_of(view->topic(topic.name)));
  }
  forward_mutation(call, request, 3, request.validate_only ? 0 : partitions, std::move(timed_out));
}

}  // namespace

const Api create_partitions_api = api_of<kafka::CreatePartitionsRequest, serve_create_partitions>();
const Api create_topics_api = api_of<kafka::CreateTopicsRequest, serve_create_topics>();
const Api delete_topics_api = api_of<kafka::DeleteTopicsRequest, serve_delete_topics>();

}  // namespace understudy
