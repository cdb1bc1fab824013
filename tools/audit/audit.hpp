// What a program's own settings cost it: acknowledged records that were lost, retries that were written twice, and
// offsets committed past the log.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/observer.hpp"
#include "runtime/time.hpp"

namespace understudy {

struct OffsetRange {
  Offset first = 0;
  Offset last = 0;

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

// The records of one client, in one partition, that came to one kind of harm from one cause.
struct AuditFinding {
  enum class Kind : std::uint8_t { lost, duplicated, committed_past_log };

  Kind kind = Kind::lost;
  std::string client_id;
  std::string topic;
  std::int32_t partition = 0;
  std::string group;  // Of a commit.
  std::int64_t records = 0;
  // Where lost records were said to be, where the extra copies are, or what a commit skips.
  std::vector<OffsetRange> offsets;
  std::vector<std::string> samples;  // The start of the first few records' keys and values, if they are recent.
  std::string fault;                 // Empty if none explains it.
  std::string cause;
  std::string setting;  // What to change, such as acks=all.
};

struct AuditReport {
  std::int64_t acknowledged = 0;        // Records whose producer was sent a success.
  std::int64_t lost = 0;                // Those of them that are not in the newest leader's log.
  std::int64_t duplicated = 0;          // Extra copies in that log.
  std::int64_t committed_past_log = 0;  // Partitions, for each group.
  std::vector<AuditFinding> findings;
};

// Give it to a runtime as its observer, live or simulated. Any thread may use it. It keeps 8 bytes for each record that
// clients write, and about 100 for each batch.
class Audit final : public Observer {
 public:
  // With a clock, it also allows for answers that a fault destroyed on their way to the client.
  explicit Audit(std::function<Duration()> clock = {});
  ~Audit() override;

  // As things stand. A record is lost as soon as a leader without it is elected, though an old one may still hold it.
  // Retention, compaction and deletion lose nothing.
  [[nodiscard]] AuditReport report() const;

  void log_opened(const ReplicaId& replica, Offset start, Offset end) override;
  void became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) override;
  void appended(const ReplicaId& replica, const Batch& batch) override;
  void truncated(const ReplicaId& replica, Offset start, Offset end) override;
  void high_watermark_moved(const ReplicaId& replica, LeaderEpoch epoch, bool leads, Offset high_watermark) override;
  void log_removed(const ReplicaId& replica) override;
  void partition_changed(const PartitionState& state, bool unclean) override;
  void topic_stored(const TopicId& topic, const std::string& name) override;
  void produce_arrived(const RequestId& request, std::string_view client_id) override;
  void accepted(const AcceptedBatch& accepted) override;
  void produce_ended(const ProduceOutcome& outcome) override;
  void offset_committed(const OffsetCommitted& commit) override;
  void happened(const Event& event) override;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

// Whole lines, with no control characters from clients.
[[nodiscard]] std::string audit_text(const AuditReport& report);
// One object, on one line with no line break.
[[nodiscard]] std::string audit_json(const AuditReport& report);

}  // namespace understudy
