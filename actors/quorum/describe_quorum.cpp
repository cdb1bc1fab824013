#include "actors/quorum/describe_quorum.hpp"

#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/quorum.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

using kafka::DescribeQuorumRequest;
using kafka::DescribeQuorumResponse;

constexpr std::string_view metadata_topic = "__cluster_metadata";

DescribeQuorumResponse::Partition describe_leader(const Context& context, const Raft& raft,
                                                  const std::map<NodeId, Subscriber>& subscribers) {
  const auto replica = [&](NodeId node, Offset end, Instant last_heard) {
    const Timestamp heard = context.wall_clock() - (context.now() - last_heard) / 1ms;
    return kafka::QuorumReplica{NodeId{shown_id(node)}, {}, end, heard, end >= raft.committed() ? heard : no_timestamp};
  };
  DescribeQuorumResponse::Partition partition{.error_message = "",
                                              .leader_id = NodeId{shown_id(context.node())},
                                              .leader_epoch = raw(raft.epoch()),
                                              .high_watermark = raft.committed()};
  partition.current_voters.push_back(replica(context.node(), raft.log().end(), context.now()));
  for (const auto& [node, follower] : raft.followers()) {
    partition.current_voters.push_back(replica(node, follower.stored, follower.last_heard));
  }
  for (const auto& [node, broker] : subscribers) {
    if (node == context.node() || raft.followers().contains(node)) continue;
    partition.observers.push_back(replica(node, broker.applied, broker.last_heard));
  }
  return partition;
}

}  // namespace

bool is_describe_quorum(const ForwardedRequest& request) {
  return request.api_key == DescribeQuorumRequest::api.key &&
         DescribeQuorumRequest::api.has_version(request.api_version);
}

ForwardedResponse describe_quorum(const Context& context, const ForwardedRequest& request, const Raft& raft,
                                  const std::map<NodeId, Subscriber>& subscribers) {
  DescribeQuorumRequest asked;
  try {
    asked = kafka::decode_body<DescribeQuorumRequest>(request.body, request.api_version);
  } catch (const Malformed&) {
    return {ErrorCode::invalid_request};
  }
  const bool names_the_log = asked.topics.size() == 1 && asked.topics[0].name == metadata_topic &&
                             asked.topics[0].partitions.size() == 1 && asked.topics[0].partitions[0].index == 0;
  DescribeQuorumResponse response{.error_message = ""};
  for (const auto& topic : asked.topics) {
    auto& described = response.topics.emplace_back();
    described.name = topic.name;
    for (const auto& partition : topic.partitions) {
      described.partitions.push_back(names_the_log ? describe_leader(context, raft, subscribers)
                                                   : DescribeQuorumResponse::Partition{
                                                         partition.index, ErrorCode::unknown_topic_or_partition,
                                                         "This server does not host this topic-partition.", NodeId{0}});
    }
  }
  return {.body = kafka::encode_body(response, request.api_version)};
}

}  // namespace understudy
