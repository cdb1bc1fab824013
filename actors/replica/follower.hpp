#pragma once

#include "actors/replica/messages.hpp"
#include "actors/replica/replica_log.hpp"
#include "actors/replica/throttle.hpp"
#include "protocol/messages/replication.hpp"

namespace understudy {

// What a replica does while it follows: it copies the leader's log, cutting its own where the two diverge.
class Follower {
 public:
  Follower(Context& context, ReplicaLog& log) : context_(context), log_(log) {}

  // With no leader, it rests.
  void follow(const KnownLeader& leader, BrokerEpoch broker_epoch, std::uint32_t fetch_bytes);
  // The fetch in flight may be lost, so its answer is no longer awaited.
  void fetch_again() { awaited_.reset(); }
  void take(FollowerFetchReply& reply, Tag tag);
  void take_grant(std::size_t bytes);

  [[nodiscard]] bool has_caught_up() const {
    return has_copied_ && !behind_ && log_.high_watermark() >= leader_high_watermark_;
  }

  // Sends the next fetch, once all that came before is stored.
  void advance();

 private:
  void truncate_to(const Divergence& divergence);
  void copy(FollowerFetchReply& reply);
  [[nodiscard]] bool is_throttled() const;

  Context& context_;
  ReplicaLog& log_;
  KnownLeader leader_;
  BrokerEpoch broker_epoch_ = no_broker_epoch;
  std::uint32_t fetch_bytes_ = 0;
  std::optional<Tag> awaited_;
  Offset leader_high_watermark_ = 0;  // As far as this log is known to match.
  Offset leader_log_start_ = 0;
  std::unique_ptr<FollowerFetchReply> after_restart_;  // To copy once the log has been emptied.
  Allowance allowance_{context_, ThrottleSide::follower};
  std::size_t granted_ = 0;  // For the fetch in flight, or the next.
  bool has_copied_ = false;  // From this leader.
  bool behind_ = false;      // The last reply left this log below the leader's high watermark.
};

}  // namespace understudy
