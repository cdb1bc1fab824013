// What the handlers that talk to replicas share.
#pragma once

#include <algorithm>

#include "actors/broker/call.hpp"
#include "actors/replica/messages.hpp"
#include "protocol/kafka/leaders.hpp"

namespace understudy {

// As an isolation level on the wire.
inline constexpr std::int8_t read_committed = 1;

// Where a request for one partition goes on this broker, or why it goes nowhere.
struct Route {
  ErrorCode error = ErrorCode::none;
  const TopicView* topic = nullptr;
  Address replica;
};

// `id` is for the versions that name topics by it.
[[nodiscard]] inline Route route(Call& call, const ClusterView& view, std::string_view name,
                                 const std::optional<TopicId>& id, std::int32_t index) {
  const auto* topic = id ? view.topic(*id) : view.topic(name);
  if (topic == nullptr && id) return {ErrorCode::unknown_topic_id};
  if (topic == nullptr || topic->partition(index) == nullptr) return {ErrorCode::unknown_topic_or_partition};
  return {.topic = topic, .replica = replica_address(call.context().node(), {topic->info.id, index})};
}

// For a replica that this broker does not hold.
[[nodiscard]] inline ErrorCode absent_replica_error(Call& call, const PartitionId& partition) {
  return call.view()->topic(partition.topic) != nullptr ? ErrorCode::not_leader_or_follower
                                                        : ErrorCode::unknown_topic_or_partition;
}

// KIP-951: points a client at the leader, by what the replica knows or else by the broker's metadata.
inline void redirect(const ClusterView& view, const PartitionId& partition, KnownLeader leader,
                     kafka::CurrentLeader& current, std::vector<kafka::NodeEndpoint>& endpoints) {
  const auto* topic = view.topic(partition.topic);
  const auto* state = topic != nullptr ? topic->partition(partition.index) : nullptr;
  if (leader.epoch == no_leader_epoch && state != nullptr) leader = {state->leader, state->leader_epoch};
  current = {leader.id, leader.epoch};
  const auto* broker = view.broker(leader.id);
  if (broker != nullptr && std::ranges::count(endpoints, leader.id, &kafka::NodeEndpoint::node_id) == 0) {
    endpoints.push_back({broker->id, broker->endpoint.host, broker->endpoint.port, broker->rack});
  }
}

// A response that several actors fill in. It is sent when the last has, and `sent_all` has been called.
template <class Response>
class Gathered {
 public:
  explicit Gathered(Call& call) : call_(call) {}

  // `fill` takes the reply, or nothing if the actor does not exist.
  template <class Reply, class Fill>
  void ask(const Address& to, Message request, Fill fill) {
    ++missing_;
    call_.ask<Reply>(to, std::move(request), [this, fill = std::move(fill)](Reply* reply) mutable {
      fill(reply);
      sent_all();
    });
  }

  // For an answer that the caller awaits by itself, and follows with `sent_all`.
  void expect_one_more() { ++missing_; }

  void sent_all() {
    if (--missing_ == 0) call_.respond(response);
  }

  Response response;

 private:
  Call& call_;
  std::size_t missing_ = 1;
};

}  // namespace understudy
