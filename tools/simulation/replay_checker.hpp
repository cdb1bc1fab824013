#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/observer.hpp"

namespace understudy::simulation {

// Whenever a replica starts or truncates, replays its whole log and compares the result with the epochs, producers and
// aborted transactions that the replica recovered from checkpoints. Each call may throw BrokenInvariant.
class ReplayChecker final : public Observer {
 public:
  void appended(const ReplicaId& replica, const Batch& batch) override;
  void log_summarised(const ReplicaId& replica, const LogSummary& summary) override;

  // Compaction makes a log that no replay of its original batches gives.
  void skip_topic(TopicId topic) { skipped_.insert(topic); }

 private:
  struct Written {
    BatchHeader header;
    std::optional<bool> commits;  // Of a marker.
  };

  [[nodiscard]] std::vector<const Written*> batches_of(const ReplicaId& replica, const LogSummary& summary);

  // An epoch and an offset name one batch for ever, on every replica.
  std::map<PartitionId, std::map<std::pair<LeaderEpoch, Offset>, Written>> written_;
  std::set<TopicId> skipped_;
};

}  // namespace understudy::simulation
