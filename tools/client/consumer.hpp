#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/kafka/fetch.hpp"
#include "protocol/records/record.hpp"
#include "tools/client/client.hpp"

namespace understudy::client {

struct ConsumerOptions {
  bool read_committed = false;
  bool use_sessions = true;
  Duration max_wait = 500ms;
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = 8 << 20;
  std::int32_t partition_max_bytes = 1 << 20;
};

struct Fetched {
  TopicPartition partition;
  std::vector<Record> records;
  // A new leader lacks records that were read from this offset on, so the consumer has gone back to it (KIP-320).
  std::optional<Offset> truncated_at;
};

// All that the client's first server shows a consumer of its own replica, leader or not, from `start` on. Throws
// ClientError.
Task<std::vector<Record>> read_replica(Client& client, TopicPartition partition, TopicId topic_id, Offset start,
                                       bool read_committed);

// Reads the partitions that it is given, without a group, following their leaders.
class Consumer {
 public:
  Consumer(Client& client, ConsumerOptions options);

  // Adds the partition, or seeks in it.
  void assign(const TopicPartition& partition, Offset offset);
  // Waits for records or a truncation, and gives nothing after `timeout`. Throws ClientError, such as for an offset
  // that is out of range.
  Task<std::vector<Fetched>> poll(Duration timeout);
  // The offset after all that `poll` has given, control records included.
  [[nodiscard]] Offset position(const TopicPartition& partition) const { return cursors_.at(partition).given; }

 private:
  // A deposed leader goes on answering, so the metadata is refreshed even when nothing fails.
  static constexpr Duration metadata_age_max = 5s;

  struct Cursor {
    Offset next = 0;
    Offset given = 0;
    LeaderEpoch last_epoch = no_leader_epoch;  // Of the batch before `next`.
    LeaderEpoch validated_in = no_leader_epoch;
    TopicId topic_id;
    bool fetching = false;
  };

  struct Wanted {
    TopicId topic_id;
    Offset offset = 0;
    LeaderEpoch leader_epoch = no_leader_epoch;
    friend bool operator==(const Wanted&, const Wanted&) = default;
  };
  using WantedPartitions = std::map<TopicPartition, Wanted>;

  struct Session {
    std::int32_t id = 0;
    std::int32_t epoch = 0;
    WantedPartitions held;  // What the broker remembers.
    bool busy = false;
  };

  void start_fetches();
  Task<> visit(NodeId broker, WantedPartitions wanted);
  Task<bool> validate(NodeId broker, const TopicPartition& partition, Wanted wanted);
  Task<> fetch(NodeId broker, const WantedPartitions& wanted);
  [[nodiscard]] kafka::FetchRequest make_request(const Session& session, const WantedPartitions& wanted) const;
  void take(const TopicPartition& partition, const Wanted& wanted, const kafka::FetchResponse::Partition& answer);
  // Gives true if there is no error. Throws ClientError for one that a retry cannot cure.
  bool accept(const TopicPartition& partition, ErrorCode error);

  Client& client_;
  ConsumerOptions options_;
  std::map<TopicPartition, Cursor> cursors_;
  std::map<NodeId, Session> sessions_;
  std::vector<Fetched> ready_;
  bool needs_refresh_ = false;
  std::exception_ptr failure_;
  Signal visited_;
  TaskGroup visits_;
};

}  // namespace understudy::client
