#pragma once

#include <vector>

#include "actors/replica/leader.hpp"
#include "protocol/messages/inspection.hpp"

namespace understudy {

// Where a replica stands in its partition.
struct Standing {
  KnownLeader known_leader;
  std::shared_ptr<Leader> leader;  // Set while it leads.
  // Until its cut log has caught up, it sends consumers away. One that takes it for the leader would lose its place.
  bool healing = false;
};

// Answers consumers' questions about a replica's log.
class LogReader {
 public:
  LogReader(Context& context, ReplicaLog& log, const Standing& standing)
      : context_(context), log_(log), standing_(standing) {}

  void read(const ReadRecords& request, const Sender& consumer);
  void find_offset(const FindOffset& request, const Sender& consumer);
  void find_epoch_end(const FindEpochEnd& request, const Sender& consumer);
  void show(const InspectLog& request, const Sender& asker);

  // Tells the waiting consumers to read again.
  void wake_watchers();
  // True if a consumer may soon want the newest batches.
  [[nodiscard]] bool has_consumers() const { return context_.now() < consumed_until_; }

 private:
  struct Watcher {
    Sender consumer;
    Instant until;
  };

  [[nodiscard]] ErrorCode check(LeaderEpoch current_epoch, bool leader_only) const;
  [[nodiscard]] RecordsRead inspect(const ReadRecords& request);
  void list_aborted(Offset offset, RecordsRead& result);
  void watch(const ReadRecords& request, const Sender& consumer);

  Context& context_;
  ReplicaLog& log_;
  const Standing& standing_;
  std::vector<Watcher> watchers_;
  Instant consumed_until_;
};

}  // namespace understudy
