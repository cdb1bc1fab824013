// The logs in one of a broker's log directories. Calls block, and belong in jobs on JobQueue::write unless they say
// otherwise.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/disk/file_system.hpp"
#include "runtime/log/limits.hpp"
#include "runtime/log/log_summary.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

namespace log_change {

// Comes before a log's other changes in each life of the broker, and again when its settings change. Stores nothing.
struct Configure {
  std::string topic;
  std::shared_ptr<const TopicSettings> settings;
};

// The batches are stamped and start at or after the log's end.
struct Append {
  std::vector<Batch> batches;
  Offset high_watermark = 0;
};

// Needs no sync: a stale high watermark is safe.
struct MarkHighWatermark {
  Offset offset = 0;
};

// Drops every batch that reaches past `end`. At or below the log's start, the log is left empty at `end`.
struct Truncate {
  Offset end = 0;
};

// Hides the records below `start`. Past the log's end, the log is left empty at `start`.
struct AdvanceStart {
  Offset start = 0;
};

struct Remove {};

// Every replica has been compacted up to here, so tombstones and markers below it may expire. Stores nothing.
struct MarkCleanedEverywhere {
  Offset offset = 0;
};

// Checks the whole log and cuts it at its first bad batch. Every recovery then reports it, until forget_damage.
struct CutDamage {};

}  // namespace log_change

struct LogChange {
  PartitionId partition;
  std::variant<log_change::Configure, log_change::Append, log_change::MarkHighWatermark, log_change::Truncate,
               log_change::AdvanceStart, log_change::Remove, log_change::MarkCleanedEverywhere, log_change::CutDamage>
      change;
};

struct RecoveredLog {
  PartitionId partition;
  LogSummary summary;
  Offset high_watermark = 0;
  Offset cleaned_end = 0;
};

struct RecoveredStore {
  std::string cluster_id;  // Empty until set_cluster_id.
  Uuid directory_id;
  std::vector<RecoveredLog> logs;
  std::vector<PartitionId> damaged;   // Logs that lost synced records, until forget_damage.
  std::vector<std::string> warnings;  // Each names a damaged file.
  bool lost_unsynced = false;         // It may have. The store's actor fills this in.
};

// A stored batch failed its checksum, or a segment is cut short. The message names the file.
class DamagedLog : public IoError {
 public:
  using IoError::IoError;
};

struct TimestampMatch {
  Offset offset = 0;
  Timestamp timestamp = no_timestamp;
  LeaderEpoch leader_epoch = no_leader_epoch;
};

// The slow half of a read, for JobQueue::read. It touches nothing in the store. If the log has been cut or cleaned
// since the read was planned, it may throw IoError or give stale records: the caller must discard that and plan again.
template <class Result>
using ReadPlan = std::function<Result(FileSystem&)>;

class CleaningPass;

struct PlannedCleaning {
  PartitionId partition;
  std::shared_ptr<CleaningPass> pass;  // To run on JobQueue::background.
};

class LogStore {
 public:
  LogStore(NodeId broker, SharedSettings settings, const LogStoreLimits& limits = {});
  ~LogStore();

  // A new directory takes `fresh_id`, and so does one whose journal or checkpoint is damaged. Throws IoError, with
  // nothing changed, for another broker's directory or a newer format.
  [[nodiscard]] RecoveredStore recover(FileSystem& files, Uuid fresh_id);
  void set_cluster_id(FileSystem& files, const std::string& cluster_id);
  // Of one log, or of all.
  void forget_damage(FileSystem& files, const std::optional<PartitionId>& only = std::nullopt);
  // Reads the whole log, and names its first bad batch.
  [[nodiscard]] std::optional<std::string> find_damage(FileSystem& files, const PartitionId& partition);
  // After a read met DamagedLog: the next recovery checks this log in full, cuts it at the damage and reports it.
  void mark_damaged(FileSystem& files, const PartitionId& partition);

  // Applies the changes in order, with one journal entry and at most one sync of it. On return they survive a kill.
  // They also survive a power cut, except for appends to logs whose settings say not to sync. After an
  // IoError from this or from a checkpoint, commits and reads fail until a new store has recovered the directory.
  // A truncation that meets damage becomes a CutDamage. Gives the logs that were cut so, each with its damage.
  std::map<PartitionId, std::string> commit(FileSystem& files, std::span<const LogChange> changes, Timestamp now);

  // The log as it is now, such as after a truncation.
  [[nodiscard]] LogSummary summary(const PartitionId& partition) const;
  // The same, with all that a replica needs to start from it.
  [[nodiscard]] RecoveredLog reopen(const PartitionId& partition) const;
  // Whether the log is here, be it only configured.
  [[nodiscard]] bool holds(const PartitionId& partition) const;
  // The bytes in its segments.
  [[nodiscard]] std::uint64_t size(const PartitionId& partition) const;

  // Whole batches, checksummed, from the first that ends after `offset`, and starting below `limit`. They fit in
  // `max_bytes`, except that there is always a first one.
  [[nodiscard]] ReadPlan<std::vector<Batch>> plan_read(FileSystem& files, const PartitionId& partition, Offset offset,
                                                       Offset limit, std::size_t max_bytes);
  // The first record in [log start, limit) at or after `timestamp`. With no timestamp, the first with the largest.
  [[nodiscard]] ReadPlan<std::optional<TimestampMatch>> plan_timestamp_search(FileSystem& files,
                                                                              const PartitionId& partition,
                                                                              std::optional<Timestamp> timestamp,
                                                                              Offset limit);

  // The logs that their retention would shorten, each with its new start.
  [[nodiscard]] std::vector<std::pair<PartitionId, Offset>> expired(Timestamp now) const;

  // A pass for the first log after `previous` that needs one.
  [[nodiscard]] std::optional<PlannedCleaning> plan_cleaning(std::optional<PartitionId> previous, Timestamp now);
  // Puts the pass's segments in place, or discards them if it failed or the log has changed under it. Gives how far
  // the log is now clean.
  Offset finish_cleaning(FileSystem& files, const PlannedCleaning& cleaning);

  [[nodiscard]] bool wants_checkpoint() const;
  // Gives the slow half, for JobQueue::background. Commits go on meanwhile. Only one may be under way.
  [[nodiscard]] std::function<void(FileSystem&)> begin_checkpoint(FileSystem& files);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace understudy
