// Calls to a group's coordinator. Those with a deadline retry what can be retried, and then throw ClientError.
#pragma once

#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/group_admin.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "tools/client/client.hpp"

namespace understudy::client {

struct CommittedOffset {
  Offset offset = -1;
  LeaderEpoch leader_epoch = no_leader_epoch;
};
using CommittedOffsets = std::map<TopicPartition, CommittedOffset>;

struct GroupMember {
  std::string id;
  std::optional<std::string> instance_id;
  std::string client_id;
  std::string host;
  std::set<TopicPartition> assigned;
  // Only in the consumer protocol.
  std::optional<std::int32_t> epoch;
  std::set<TopicPartition> target;
  bool upgraded = false;  // It speaks that protocol itself.
};

struct GroupDescription {
  std::string state;
  std::string assignor;
  std::vector<GroupMember> members;
  // Only in the consumer protocol.
  std::optional<std::int32_t> epoch;
  std::optional<std::int32_t> target_epoch;
};

// The error of a response about one group. For a commit, the first partition's that failed.
template <class Response>
[[nodiscard]] ErrorCode group_error(const Response& response) {
  if constexpr (requires { response.groups; }) {
    if (!response.groups.empty()) return response.groups.front().error_code;
  }
  if constexpr (requires { response.error_code; }) {
    return response.error_code;
  } else if constexpr (requires { response.topics; }) {
    for (const auto& topic : response.topics) {
      for (const auto& partition : topic.partitions) {
        if (partition.error_code != ErrorCode::none) return partition.error_code;
      }
    }
    return ErrorCode::none;
  } else {
    return ErrorCode::unknown_server_error;
  }
}

// The partitions in a classic member's assignment. None if it is not in the consumers' format.
[[nodiscard]] std::set<TopicPartition> read_assignment(const Bytes& assignment);

class GroupClient {
 public:
  GroupClient(Client& client, std::string id) : client_(client), id_(std::move(id)) {}

  [[nodiscard]] const std::string& id() const { return id_; }
  // Where the last call went, unless it found no coordinator there.
  [[nodiscard]] NodeId coordinator() const { return coordinator_; }
  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  // One attempt. Gives nothing if no coordinator answered; the request may still have taken effect.
  template <class Request>
  Task<std::optional<typename Request::Response>> try_call(const Request& request, Duration broker_wait = {}) {
    if (coordinator_ == no_node) co_await find_coordinator();
    if (coordinator_ == no_node) co_return std::nullopt;
    auto response = co_await client_.call(coordinator_, request, broker_wait);
    if (!response) coordinator_ = no_node;
    if (response && !is_from_coordinator(group_error(*response))) response.reset();
    co_return response;
  }

  template <class Request>
  Task<typename Request::Response> call(const Request& request, Instant deadline) {
    while (true) {
      auto response = co_await try_call(request);
      if (response) co_return std::move(*response);
      co_await back_off(deadline);
    }
  }

  // Gives nothing if there is no such group.
  Task<std::optional<GroupDescription>> describe(Instant deadline);
  Task<CommittedOffsets> committed_offsets(Instant deadline);

  // Without a member. It names topics both ways, so the client must have their metadata.
  [[nodiscard]] kafka::OffsetCommitRequest commit_request(const std::map<TopicPartition, Offset>& offsets) const;

 private:
  Task<> find_coordinator();
  Task<> back_off(Instant deadline);
  Task<bool> cluster_serves(const kafka::ApiInfo& api, Instant deadline);
  bool is_from_coordinator(ErrorCode error);
  void check(ErrorCode error, std::string_view action) const;

  Client& client_;
  std::string id_;
  NodeId coordinator_ = no_node;
  Endpoint endpoint_;
};

// From every broker, by id.
Task<std::vector<kafka::ListGroupsResponse::Group>> list_groups(Client& client, Instant deadline);

}  // namespace understudy::client
