// What the handlers that talk to replicas share.
#pragma once

#include <algorithm>

#include "actors/broker/call.hpp"
#include "actors/broker/refusal.hpp"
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
  if (call.faults() != nullptr) {
    const auto error = injected_error(call, topic != nullptr ? std::string_view(topic->info.name) : name, index);
    if (error != ErrorCode::none) return {error};
  }
  if (topic == nullptr && id) return {ErrorCode::unknown_topic_id};
  if (!call.may_route_to(id ? topic->info.name : name)) return {ErrorCode::topic_authorization_failed};
  if (topic == nullptr || topic->partition(index) == nullptr) return {ErrorCode::unknown_topic_or_partition};
  return {.topic = topic, .replica = replica_address(call.context().node(), {topic->info.id, index})};
}

// For a replica that this broker does not hold.
[[nodiscard]] inline ErrorCode absent_replica_error(Call& call, const PartitionId& partition) {
  if (call.view()->topic(partition.topic) == nullptr) return ErrorCode::unknown_topic_or_partition;
  return call.client().broker->is_offline(partition) ? ErrorCode::kafka_storage_error
                                                     : ErrorCode::not_leader_or_follower;
}

// A client that is older than KAFKA_STORAGE_ERROR must still look for another leader.
[[nodiscard]] inline ErrorCode hide_storage_error(ErrorCode error, bool too_old) {
  return too_old && error == ErrorCode::kafka_storage_error ? ErrorCode::not_leader_or_follower : error;
}

// KIP-951: points a client at the leader, by what the replica knows or else by the broker's metadata.
inline void redirect(const Client& client, const ClusterView& view, const PartitionId& partition, KnownLeader leader,
                     kafka::CurrentLeader& current, std::vector<kafka::NodeEndpoint>& endpoints) {
  const auto* topic = view.topic(partition.topic);
  const auto* state = topic != nullptr ? topic->partition(partition.index) : nullptr;
  if (leader.epoch == no_leader_epoch && state != nullptr) leader = {state->leader, state->leader_epoch};
  current = {leader.id, leader.epoch};
  const auto* broker = view.broker(leader.id);
  if (broker != nullptr && std::ranges::count(endpoints, leader.id, &kafka::NodeEndpoint::node_id) == 0) {
    const auto& [host, port] = client.endpoint_of(*broker);
    endpoints.push_back({broker->id, host, port, broker->rack});
  }
}

// For what is large to describe. A short request could otherwise ask for gigabytes.
template <class Key>
class Repeats {
 public:
  // Throws Malformed for one mention too many.
  void count(Key key) {
    if (++mentions_[std::move(key)] > mentions_max) throw Malformed("it asks about one thing over and over");
  }

 private:
  static constexpr int mentions_max = 8;
  std::map<Key, int> mentions_;
};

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

  // Gives the response one result for each partition of the request, with its index and its route's error. `visit`
  // takes the request's topic and partition, the route and that result, which never moves.
  template <class Topics, class Visit>
  void route_each(const Topics& topics, Visit visit) {
    const auto view = call_.view();
    response.topics.reserve(topics.size());
    for (const auto& topic : topics) {
      auto& answered = response.topics.emplace_back();
      answered.name = topic.name;
      answered.partitions.reserve(topic.partitions.size());
      for (const auto& partition : topic.partitions) {
        const auto found = route(call_, *view, topic.name, std::nullopt, partition.index);
        auto& result = answered.partitions.emplace_back();
        result.index = partition.index;
        result.error_code = found.error;
        visit(topic, partition, found, result);
      }
    }
  }

  // `fill` always takes a reply: for a replica that is not here, one with only the error.
  template <class Reply, class Fill>
  void ask_replica(const Address& replica, Message request, Fill fill) {
    ask<Reply>(replica, std::move(request), [this, id = replica.partition(), fill = std::move(fill)](Reply* reply) {
      fill(reply != nullptr ? std::move(*reply) : Reply{.error = absent_replica_error(call_, id)});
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
