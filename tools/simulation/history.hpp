#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy::simulation {

// What clients sent and saw, checked for the anomalies that Jepsen's Kafka workload names. It knows nothing of what
// happens inside the cluster. Each call may throw BrokenInvariant.
class History {
 public:
  // Stands for the record's unique value, and rises in the order of sending.
  using RecordId = std::uint64_t;

  // What a producer's settings promise.
  struct Promises {
    bool durable = false;  // acks=all: an acknowledged record is kept, at its offset.
    bool once = false;     // Idempotence, or no retries.
    bool ordered = false;  // Idempotence.
  };

  enum class Outcome : std::uint8_t { indefinite, acknowledged, failed };

  struct Read {
    Offset offset = 0;
    RecordId record = 0;
    Timestamp timestamp = no_timestamp;
  };

  RecordId sent(int producer, Promises promises, const PartitionId& partition);
  void completed(RecordId record, Outcome outcome, Offset offset);

  // A consumer starts at, or seeks to, this offset.
  void sought(int consumer, const PartitionId& partition, Offset offset);
  void polled(int consumer, const PartitionId& partition, const Read& read);
  // A leader's answer to ListOffsets(latest). The calls for one partition must not overlap.
  void listed_end(const PartitionId& partition, LeaderEpoch epoch, Offset end);
  void found_by_time(const PartitionId& partition, Timestamp target, Offset offset);

  // Checks everything against the partition's whole log, read once its producers have stopped.
  void verify(const PartitionId& partition, const std::vector<Read>& log);

  [[nodiscard]] std::size_t acknowledged_count() const { return acknowledged_count_; }

 private:
  struct Send {
    int producer = 0;
    Promises promises;
    PartitionId partition;
    Outcome outcome = Outcome::indefinite;
    Offset offset = -1;
  };

  struct Partition {
    std::vector<RecordId> sent;
    std::map<Offset, RecordId> seen;  // By consumers, and in acknowledgements that promise the offset.
    std::map<int, Offset> positions;
    std::vector<std::pair<Offset, Offset>> gaps;  // Ranges that a consumer passed over.
    std::map<LeaderEpoch, Offset> listed_ends;
    std::vector<std::pair<Timestamp, Offset>> time_searches;
  };

  void see(const PartitionId& partition, Offset offset, RecordId record);
  void verify_writes(const PartitionId& partition, const std::vector<Read>& log);
  void verify_reads(const PartitionId& partition, const std::vector<Read>& log);

  std::vector<Send> sends_;  // By RecordId.
  std::map<PartitionId, Partition> partitions_;
  std::size_t acknowledged_count_ = 0;
};

}  // namespace understudy::simulation
