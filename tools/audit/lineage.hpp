#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>

#include "protocol/ids.hpp"

namespace understudy {

// Which records of one partition are still in its log, worked out without the records. Each leader's log is a prefix of
// an earlier leader's followed by its own writes, so the epochs form a tree, and the log is the path to the newest.
class Lineage {
 public:
  struct Epoch {
    NodeId leader = no_node;
    LeaderEpoch parent = no_leader_epoch;
    Offset fork = 0;  // The leader's log end when it began.
    Offset committed = 0;
    Offset deleted = 0;  // Records before this were removed on purpose.
    std::uint64_t began = 0;
    bool unclean = false;
  };

  void opened(NodeId broker, Offset start, Offset end);
  // Gives whether the epoch is now the newest. `tick` is the audit's clock.
  bool began_leading(NodeId broker, LeaderEpoch epoch, Offset log_end, std::uint64_t tick);
  void appended(NodeId broker, LeaderEpoch epoch, Offset end) { replicas_[broker] = {epoch, end}; }
  void truncated(NodeId broker, Offset start, Offset end);
  void committed(LeaderEpoch epoch, Offset high_watermark) { epochs_[epoch].committed = high_watermark; }
  void removed(NodeId broker) { replicas_.erase(broker); }
  void elected_uncleanly(LeaderEpoch epoch) { epochs_[epoch].unclean = true; }

  [[nodiscard]] const Epoch& epoch(LeaderEpoch number) const { return epochs_.at(number); }
  // The newest leader's, if there has been one.
  [[nodiscard]] std::optional<Offset> log_end() const;
  // For each epoch, the offset from which its writes are lost.
  [[nodiscard]] std::map<LeaderEpoch, Offset> survival() const;
  // The first leader on the path that lacked a lost record. Null if no replica has it, but none has led without it.
  [[nodiscard]] const Epoch* first_without(LeaderEpoch written, Offset offset) const;

 private:
  static constexpr Offset no_limit = std::numeric_limits<Offset>::max();

  // Its log is a prefix of the log of the leader of `follows`.
  struct Replica {
    LeaderEpoch follows = no_leader_epoch;
    Offset end = 0;
  };

  std::map<LeaderEpoch, Epoch> epochs_;
  std::map<NodeId, Replica> replicas_;
  LeaderEpoch newest_ = no_leader_epoch;
  Offset held_end_ = no_limit;  // The most that any replica holds, from a leader's restart to the next election.
};

}  // namespace understudy
