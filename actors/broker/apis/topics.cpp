// CreateTopics (key 19), DeleteTopics (key 20) and CreatePartitions (key 37).
// As in KRaft, any broker takes them and the controller decides.
#include "protocol/kafka/topics.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"

namespace understudy {
namespace {

void serve_create_topics(Call& call, kafka::CreateTopicsRequest request) {
  kafka::CreateTopicsResponse timed_out;
  for (const auto& topic : request.topics) {
    timed_out.topics.push_back({.name = topic.name, .error_code = ErrorCode::request_timed_out});
  }
  forward(call, request, request.timeout_ms, std::move(timed_out));
}

void serve_delete_topics(Call& call, kafka::DeleteTopicsRequest request) {
  kafka::DeleteTopicsResponse timed_out;
  for (const auto& name : request.topic_names) timed_out.topics.push_back({name, {}, ErrorCode::request_timed_out});
  for (const auto& topic : request.topics) {
    timed_out.topics.push_back({topic.name, topic.topic_id, ErrorCode::request_timed_out});
  }
  forward(call, request, request.timeout_ms, std::move(timed_out));
}

void serve_create_partitions(Call& call, kafka::CreatePartitionsRequest request) {
  kafka::CreatePartitionsResponse timed_out;
  for (const auto& topic : request.topics) timed_out.topics.push_back({topic.name, ErrorCode::request_timed_out});
  forward(call, request, request.timeout_ms, std::move(timed_out));
}

}  // namespace

const Api create_partitions_api = api_of<kafka::CreatePartitionsRequest, serve_create_partitions>();
const Api create_topics_api = api_of<kafka::CreateTopicsRequest, serve_create_topics>();
const Api delete_topics_api = api_of<kafka::DeleteTopicsRequest, serve_delete_topics>();

}  // namespace understudy
