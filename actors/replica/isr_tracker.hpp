#pragma once

#include <optional>
#include <vector>

#include "protocol/messages/control.hpp"
#include "runtime/time.hpp"

namespace understudy {

// A leader's rules for its ISR and high watermark, within one leader epoch.
class IsrTracker {
 public:
  IsrTracker(const PartitionState& state, Offset epoch_start, Duration lag_max, Instant now);

  [[nodiscard]] const PartitionState& state() const { return state_; }
  [[nodiscard]] Offset epoch_start() const { return epoch_start_; }
  // Kafka caps the minimum at the number of replicas.
  [[nodiscard]] bool is_below(std::int32_t min_isr) const;

  [[nodiscard]] bool has_follower(NodeId id) const;
  // The high watermark waits for it: it is in the ISR, or about to be.
  [[nodiscard]] bool waits_for(NodeId id, Offset log_end, Instant now) const;

  // A follower has stored everything below `offset`.
  void fetched(NodeId follower, BrokerEpoch epoch, Offset offset, Offset log_end, Instant now);
  void answered(NodeId follower, Offset log_end, Instant now);
  // Call before the log grows from `log_end`.
  void appending(Offset log_end, Instant now);
  // Its broker may have died, so it must not hold the high watermark back from outside the ISR.
  void lost_contact(NodeId follower);
  // Those that the controller would not admit, and that are not proposed again until contact is made anew.
  [[nodiscard]] std::vector<NodeId> refused() const;

  // The offset that every candidate for leader has stored, if it is known and may be committed.
  [[nodiscard]] std::optional<Offset> committable(Offset stored_end, Offset log_end, std::int32_t min_isr,
                                                  Instant now) const;

  // The furthest of these followers that is in the ISR and has reached `offset`, or no_node.
  [[nodiscard]] NodeId best_to_read_from(const std::vector<NodeId>& candidates, Offset offset) const;

  // Where a follower's log starts, and how far it is compacted.
  void reported(NodeId follower, Offset log_start, Offset cleaned_end);
  // The lowest start among the replicas that are keeping up.
  [[nodiscard]] Offset low_watermark(Offset own_start, Offset log_end, Instant now) const;
  // Counts every replica, however long it has been away.
  [[nodiscard]] Offset cleaned_everywhere(Offset own_cleaned_end) const;

  // Each gives a change for the controller, unless none is due or one is in flight.
  [[nodiscard]] std::optional<IsrProposal> propose_expansion(Offset high_watermark);
  [[nodiscard]] std::optional<IsrProposal> propose_shrink(Offset log_end, Instant now);
  void resolve(const IsrOutcome& outcome);
  // From the controller, in this leader epoch. The replicas may have changed too.
  void adopt(const PartitionState& state);

  // True if time alone cannot change the ISR or the high watermark.
  [[nodiscard]] bool is_at_rest(Offset log_end, Instant now) const;

 private:
  struct Follower {
    NodeId id = no_node;
    BrokerEpoch epoch = no_broker_epoch;
    std::optional<Offset> offset;
    Offset log_start = 0;
    Offset cleaned_end = 0;
    std::optional<Instant> caught_up_at;
    Offset log_end_when_answered = INT64_MAX;
    Instant answered_at;
    bool refused = false;  // The controller would not admit it at this broker epoch.
  };

  void match_replicas();
  [[nodiscard]] Follower* find(NodeId id);
  [[nodiscard]] bool is_caught_up(const Follower& follower, Offset log_end, Instant now) const;
  [[nodiscard]] bool holds_back(const Follower& follower, Offset log_end, Instant now) const;
  [[nodiscard]] IsrProposal propose(std::vector<NodeId> isr);

  PartitionState state_;
  Offset epoch_start_;
  Duration lag_max_;
  std::vector<Follower> followers_;
  std::optional<std::vector<NodeId>> proposed_isr_;
  BrokerEpoch joining_epoch_ = no_broker_epoch;  // Of the member that the proposal adds.
};

}  // namespace understudy
