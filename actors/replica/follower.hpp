#pragma once

#include "actors/replica/messages.hpp"
#include "actors/replica/replica_log.hpp"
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

  // Sends the next fetch, once all that came before is stored.
  void advance();

 private:
  void truncate_to(const Divergence& divergence);
  void copy(FollowerFetchReply& reply);

  Context& context_;
  ReplicaLog& log_;
  KnownLeader leader_;
  BrokerEpoch broker_epoch_ = no_broker_epoch;
  std::uint32_t fetch_bytes_ = 0;
  std::optional<Tag> awaited_;
  Offset leader_high_watermark_ = 0;  // As far as this log is known to match.
  Offset leader_log_start_ = 0;
  std::unique_ptr<FollowerFetchReply> after_restart_;  // To copy once the log has been emptied.
};

}  // namespace understudy
