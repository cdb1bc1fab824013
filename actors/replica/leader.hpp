#pragma once

#include <list>
#include <memory>

#include "actors/replica/isr_tracker.hpp"
#include "actors/replica/messages.hpp"
#include "actors/replica/replica_log.hpp"
#include "actors/replica/throttle.hpp"
#include "actors/replica/verifications.hpp"
#include "protocol/messages/replication.hpp"

namespace understudy {

// What a replica does while it leads: it takes producers' batches, feeds its followers and moves the high watermark.
class Leader : public std::enable_shared_from_this<Leader> {
 public:
  Leader(Context& context, ReplicaLog& log, Allowance& allowance, const Settings& settings,
         const PartitionState& state);

  [[nodiscard]] const IsrTracker& isr() const { return isr_; }
  // False while a committed record may lie above the high watermark (KIP-207).
  [[nodiscard]] bool knows_high_watermark() const { return log_.high_watermark() >= isr_.epoch_start(); }

  // This replica still leads, in the same epoch or a later one.
  void update(const PartitionState& state);
  // Fails the waiting producers.
  void resign(const KnownLeader& successor, ErrorCode error = ErrorCode::not_leader_or_follower);

  void append(AppendRecords& request, const Sender& producer);
  [[nodiscard]] VerificationBegun begin_verification(const BeginVerification& request);
  void delete_records(const DeleteRecords& request, const Sender& client);
  void fetch(const FollowerFetch& fetch, const Sender& follower);
  void resolve(const IsrOutcome& outcome, Tag tag);
  void peer_reset(NodeId peer);
  void check_lag();

  // Acts on whatever has changed: commits, acknowledges, and lets followers into the ISR.
  void advance();
  [[nodiscard]] bool has_news_for_followers() const;
  void feed_followers();
  // Spends a throttle's grant on the follower that has waited longest. False if none waits.
  [[nodiscard]] bool feed_throttled(std::size_t granted);

  [[nodiscard]] bool is_at_rest() const;

 private:
  struct WaitingProducer {
    Sender producer;
    BatchHeader batch;
    Timestamp log_append_time = no_timestamp;
    Instant deadline;
  };

  struct WaitingDeletion {
    Sender client;
    Offset start = 0;
    Instant deadline;
  };

  struct HeldFetch {
    Sender follower;
    FollowerFetch fetch;
    bool failed = false;  // Its read failed, and waits for the next lag check.
  };

  void begin_epoch();
  void follow_replica_set(const std::vector<NodeId>& before);
  [[nodiscard]] LeaderEpoch epoch() const { return isr_.state().leader_epoch; }
  [[nodiscard]] std::optional<Divergence> divergence_of(const FollowerFetch& fetch);
  [[nodiscard]] bool has_news_for(const HeldFetch& held) const;
  [[nodiscard]] bool takes_records(const FollowerFetch& fetch) const;
  [[nodiscard]] bool is_throttled() const;
  [[nodiscard]] bool needs_grant(const HeldFetch& held) const;
  void feed(const HeldFetch& held, std::size_t granted = 0);
  void answer(const Sender& follower, FollowerFetchReply reply);
  void wait(Acks acks, const WaitingProducer& waiting);
  void acknowledge(std::list<WaitingProducer>& waiting, Offset reached);
  void acknowledge_deletions();
  void send_to_controller(std::optional<IsrProposal> proposal);

  Context& context_;
  ReplicaLog& log_;
  Allowance& allowance_;
  const Settings& settings_;
  IsrTracker isr_;
  LeaderEpoch first_epoch_ = epoch();
  Verifications verifications_;
  Tag proposal_tag_ = 0;
  std::vector<HeldFetch> held_fetches_;
  std::vector<WaitingDeletion> deletions_;
  // Each is ordered by offset.
  std::list<WaitingProducer> waiting_for_store_;
  std::list<WaitingProducer> waiting_for_commit_;
};

}  // namespace understudy
