// ElectLeaders (key 43), AlterPartitionReassignments (key 45), ListPartitionReassignments (key 46) and
// DescribeQuorum (key 55). As in KRaft, any broker takes them and the controller decides.
#include "protocol/kafka/leadership.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "protocol/kafka/quorum.hpp"

namespace understudy {
namespace {

constexpr auto timed_out = ErrorCode::request_timed_out;

void serve_elect_leaders(Call& call, kafka::ElectLeadersRequest request) {
  // Version 0 has no error for the whole request.
  kafka::ElectLeadersResponse fallback{.error_code = timed_out};
  if (request.topics) {
    for (const auto& topic : *request.topics) {
      auto& result = fallback.topics.emplace_back();
      result.name = topic.name;
      for (const auto index : topic.partitions) result.partitions.push_back({index, timed_out});
    }
  }
  forward(call, request, request.timeout_ms, std::move(fallback));
}

void serve_alter_reassignments(Call& call, kafka::AlterPartitionReassignmentsRequest request) {
  forward(call, request, request.timeout_ms, {.error_code = timed_out});
}

void serve_list_reassignments(Call& call, kafka::ListPartitionReassignmentsRequest request) {
  forward(call, request, request.timeout_ms, {.error_code = timed_out});
}

void serve_describe_quorum(Call& call, kafka::DescribeQuorumRequest request) {
  forward(call, request, 0, {.error_code = timed_out});
}

}  // namespace

const Api describe_quorum_api = api_of<kafka::DescribeQuorumRequest, serve_describe_quorum>();
const Api elect_leaders_api = api_of<kafka::ElectLeadersRequest, serve_elect_leaders>();
const Api alter_partition_reassignments_api =
    api_of<kafka::AlterPartitionReassignmentsRequest, serve_alter_reassignments>();
const Api list_partition_reassignments_api =
    api_of<kafka::ListPartitionReassignmentsRequest, serve_list_reassignments>();

}  // namespace understudy
