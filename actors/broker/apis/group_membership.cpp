// JoinGroup (key 11), Heartbeat (12), LeaveGroup (13), SyncGroup (14) and ConsumerGroupHeartbeat (68).
// JoinGroup and SyncGroup wait for the group's other members, for as long as its rebalance timeout allows.
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/group_routing.hpp"
#include "actors/group/consumer_group.hpp"
#include "protocol/kafka/classic_group.hpp"

namespace understudy {
namespace {

constexpr std::int16_t first_leave_version_with_batches = 3;
constexpr std::int16_t first_sync_version_with_protocols = 5;

void serve_join_group(Call& call, kafka::JoinGroupRequest request) {
  const auto refuse = [&](ErrorCode error) {
    call.respond(kafka::JoinGroupResponse{.error_code = error, .member_id = request.member_id});
  };
  const auto& limits = call.settings().groups;
  const Milliseconds session_timeout(request.session_timeout_ms);
  if (request.group_id.empty()) return refuse(ErrorCode::invalid_group_id);
  if (session_timeout < limits.min_session_timeout || session_timeout > limits.max_session_timeout) {
    return refuse(ErrorCode::invalid_session_timeout);
  }
  if (call.version() == 0) request.rebalance_timeout_ms = request.session_timeout_ms;
  relay_to_group(call, from_client(call, std::move(request)));
}

void serve_sync_group(Call& call, kafka::SyncGroupRequest request) {
  if (call.version() >= first_sync_version_with_protocols && (!request.protocol_type || !request.protocol_name)) {
    return call.respond(kafka::SyncGroupResponse{.error_code = ErrorCode::inconsistent_group_protocol});
  }
  relay_to_group(call, FromClient<kafka::SyncGroupRequest>{std::move(request)});
}

void serve_heartbeat(Call& call, kafka::HeartbeatRequest request) {
  using kafka::HeartbeatResponse;
  if (request.group_id.empty()) return call.respond(HeartbeatResponse{.error_code = ErrorCode::invalid_group_id});
  const auto coordinator = group_address(call, request.group_id);
  ask_coordinator<HeartbeatResponse>(call, coordinator, FromClient<kafka::HeartbeatRequest>{std::move(request)},
                                     [&call](ErrorCode error, HeartbeatResponse* response) {
                                       // No session runs during a load, and Java takes that error here for a fatal one.
                                       if (error == ErrorCode::coordinator_load_in_progress) error = ErrorCode::none;
                                       call.respond(response != nullptr ? *response : HeartbeatResponse{0, error});
                                     });
}

void serve_leave_group(Call& call, kafka::LeaveGroupRequest request) {
  using kafka::LeaveGroupResponse;
  if (call.version() >= first_leave_version_with_batches || request.group_id.empty()) {
    return relay_to_group(call, FromClient<kafka::LeaveGroupRequest>{std::move(request)});
  }
  request.members = {{request.member_id}};
  const auto coordinator = group_address(call, request.group_id);
  ask_coordinator<LeaveGroupResponse>(
      call, coordinator, FromClient<kafka::LeaveGroupRequest>{std::move(request)},
      [&call](ErrorCode error, LeaveGroupResponse* response) {
        call.respond(LeaveGroupResponse{0, response != nullptr ? response->members.front().error_code : error});
      });
}

void serve_consumer_group_heartbeat(Call& call, kafka::ConsumerGroupHeartbeatRequest request) {
  auto heartbeat = from_client(call, std::move(request));
  if (auto failure = check_heartbeat(heartbeat, call.settings().groups)) {
    return call.respond(kafka::ConsumerGroupHeartbeatResponse{0, failure.code, std::move(failure.message)});
  }
  relay_to_group(call, std::move(heartbeat));
}

}  // namespace

const Api join_group_api = api_of<kafka::JoinGroupRequest, serve_join_group>();
const Api sync_group_api = api_of<kafka::SyncGroupRequest, serve_sync_group>();
const Api heartbeat_api = api_of<kafka::HeartbeatRequest, serve_heartbeat>();
const Api leave_group_api = api_of<kafka::LeaveGroupRequest, serve_leave_group>();
const Api consumer_group_heartbeat_api = api_of<kafka::ConsumerGroupHeartbeatRequest, serve_consumer_group_heartbeat>();

}  // namespace understudy
