#pragma once

#include <list>
#include <map>
#include <string>
#include <tuple>

#include "actors/broker/broker_state.hpp"

namespace understudy {

// One partition that a consumer is fetching.
struct FetchedPartition {
  std::string topic;  // Empty from version 13, which names topics by id.
  TopicId topic_id;
  std::int32_t index = 0;
  LeaderEpoch current_epoch = no_leader_epoch;
  LeaderEpoch last_fetched_epoch = no_leader_epoch;
  Offset offset = 0;
  std::int32_t max_bytes = 0;
  // What the consumer was last told. An incremental response leaves out a partition with no news.
  std::optional<std::tuple<Offset, Offset, Offset>> reported_offsets;
};

// The partitions of a fetch, in the order in which they are read.
class FetchedPartitions {
 public:
  // A partition that is named again keeps its place and what was reported of it.
  void set(FetchedPartition partition) {
    const auto [entry, added] = places_.try_emplace({partition.topic_id, partition.index, partition.topic});
    if (added) {
      entry->second = order_.insert(order_.end(), std::move(partition));
    } else {
      partition.reported_offsets = entry->second->reported_offsets;
      *entry->second = std::move(partition);
    }
  }

  void forget(const std::string& topic, const TopicId& topic_id, std::int32_t index) {
    if (const auto entry = places_.extract({topic_id, index, topic})) order_.erase(entry.mapped());
  }

  // So that a partition with much to read cannot starve the others.
  void move_to_back(std::list<FetchedPartition>::iterator partition) { order_.splice(order_.end(), order_, partition); }

  [[nodiscard]] std::list<FetchedPartition>& in_order() { return order_; }

 private:
  std::list<FetchedPartition> order_;
  std::map<std::tuple<TopicId, std::int32_t, std::string>, std::list<FetchedPartition>::iterator> places_;
};

// KIP-227. A session belongs to its connection: a consumer that reconnects is told to start another.
struct FetchSession {
  FetchSession(BrokerState& owner, std::int32_t session_id, bool with_topic_ids)
      : broker(owner), id(session_id), uses_topic_ids(with_topic_ids) {
    ++broker.fetch_sessions;
  }
  ~FetchSession() {
    --broker.fetch_sessions;
    broker.session_partitions -= counted_partitions;
  }
  FetchSession(const FetchSession&) = delete;
  FetchSession& operator=(const FetchSession&) = delete;

  // Gives how many partitions all the broker's sessions now hold.
  std::int64_t recount() {
    const auto held = std::ssize(partitions.in_order());
    return broker.session_partitions += held - std::exchange(counted_partitions, held);
  }

  BrokerState& broker;
  std::int64_t counted_partitions = 0;
  std::int32_t id;
  bool uses_topic_ids;
  std::int32_t next_epoch = 1;
  FetchedPartitions partitions;
};

}  // namespace understudy
