#include "actors/replica/follower.hpp"

#include <algorithm>
#include <utility>

#include "runtime/reports/event.hpp"
#include "runtime/reports/probe.hpp"

namespace understudy {

void Follower::follow(const KnownLeader& leader, BrokerEpoch broker_epoch, std::uint32_t fetch_bytes) {
  leader_ = leader;
  broker_epoch_ = broker_epoch;
  fetch_bytes_ = fetch_bytes;
  leader_high_watermark_ = leader_log_start_ = 0;
  has_copied_ = behind_ = false;
  awaited_.reset();
}

void Follower::advance() {
  if (leader_.id == no_node || log_.is_being_cut()) return;
  if (after_restart_) copy(*std::exchange(after_restart_, nullptr));
  if (const auto committed = std::min(leader_high_watermark_, log_.stored_end()); committed > log_.high_watermark()) {
    log_.raise_high_watermark(committed);
    context_.observer().high_watermark_moved(log_.id(), leader_.epoch, false, committed);
  }
  log_.advance_start(leader_log_start_);
  if (awaited_ || log_.stored_end() < log_.end() || log_.stored_start() < log_.start()) return;
  const bool lacks_grant = granted_ == 0 && is_throttled();
  if (lacks_grant && behind_) return allowance_.ask();
  const auto max_bytes = granted_ > 0 ? std::min<std::size_t>(granted_, fetch_bytes_) : fetch_bytes_;
  awaited_ = context_.random().next() | 1;
  context_.send(replica_address(leader_.id, log_.id().partition),
                FollowerFetch{.leader_epoch = leader_.epoch,
                              .broker_epoch = broker_epoch_,
                              .offset = log_.end(),
                              .last_fetched_epoch = log_.epochs().latest(),
                              .log_start = log_.start(),
                              .high_watermark = log_.high_watermark(),
                              .max_bytes = static_cast<std::uint32_t>(max_bytes),
                              .cleaned_end = log_.cleaned_end(),
                              .cleaned_everywhere = log_.cleaned_everywhere(),
                              .throttled = lacks_grant},
                *awaited_);
}

bool Follower::is_throttled() const {
  return log_.settings().follower_throttled.covers(log_.id().partition.index, context_.node());
}

void Follower::take_grant(std::size_t bytes) {
  allowance_.note_grant();
  if (behind_ && !awaited_ && granted_ == 0) {
    granted_ = bytes;
  } else {
    allowance_.settle(bytes);
  }
}

void Follower::take(FollowerFetchReply& reply, Tag tag) {
  const auto granted = tag == awaited_ ? std::exchange(granted_, 0) : 0;
  if (granted > 0 || is_throttled()) allowance_.settle(granted, reply.batches);
  if (tag != awaited_) return;
  awaited_.reset();
  if (reply.divergence) return truncate_to(*reply.divergence);
  if (log_.end() < reply.log_start) return log_.restart_at(reply.log_start);
  if (!reply.batches.empty() && reply.batches.front().header.base_offset < log_.end()) {
    // The leader's log starts inside a batch, and this one was restarted there.
    log_.truncate(reply.batches.front().header.base_offset);
    after_restart_ = std::make_unique<FollowerFetchReply>(std::move(reply));
    return;
  }
  copy(reply);
}

void Follower::copy(FollowerFetchReply& reply) {
  if (!reply.batches.empty()) log_.append(std::move(reply.batches));
  leader_high_watermark_ = std::min(reply.high_watermark, log_.end());
  has_copied_ = true;
  behind_ = log_.end() < reply.high_watermark;
  leader_log_start_ = reply.log_start;
  log_.raise_cleaned_everywhere(reply.cleaned_everywhere);
}

// KIP-101 and KIP-279. If this log lacks the leader's epoch, the next fetch asks about an earlier one.
void Follower::truncate_to(const Divergence& divergence) {
  const auto own = log_.epochs().end_of(divergence.epoch, log_.end());
  if (own.epoch != divergence.epoch) context_.observer().reached(Probe::follower_lacked_the_leaders_epoch);
  auto end = divergence.end;
  if (own.epoch != no_leader_epoch) end = own.epoch == divergence.epoch ? std::min(own.end, end) : own.end;
  context_.log(LogLevel::info, "Truncating {} from offset {} to {}, to match its leader", log_.name(), log_.end(), end);
  if (end < log_.end()) {
    report_event(context_, {.kind = EventKind::truncation,
                            .partition = log_.id().partition,
                            .text = fmt::format("Dropped offsets {} to {} to match the leader, broker {}", end,
                                                log_.end() - 1, leader_.id)});
  }
  leader_high_watermark_ = 0;
  log_.truncate(std::min(end, log_.end()));
}

}  // namespace understudy
