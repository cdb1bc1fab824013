#include "actors/replica/leader.hpp"

#include <algorithm>

#include "runtime/reports/client_reports.hpp"
#include "runtime/reports/probe.hpp"

namespace understudy {

Leader::Leader(Context& context, ReplicaLog& log, Allowance& allowance, const Settings& settings,
               const PartitionState& state)
    : context_(context),
      log_(log),
      allowance_(allowance),
      settings_(settings),
      isr_(state, log.end(), settings.replica_lag_time_max, context.detector_now()) {
  begin_epoch();
}

void Leader::begin_epoch() {
  held_fetches_.clear();
  log_.epochs().assign(epoch(), log_.end());
  context_.observer().became_leader(log_.id(), epoch(), log_.end());
  follow_replica_set({});
}

// A new follower may have fetched before this leader knew of it.
void Leader::follow_replica_set(const std::vector<NodeId>& before) {
  std::erase_if(held_fetches_,
                [this](const HeldFetch& held) { return !isr_.has_follower(held.follower.address.node); });
  for (const auto follower : isr_.state().replicas) {
    if (follower == context_.node() || std::ranges::count(before, follower) > 0) continue;
    context_.send(replica_address(follower, isr_.state().id), LeaderReady{epoch()});
  }
}

void Leader::update(const PartitionState& state) {
  if (state.leader_epoch == epoch()) {
    const auto before = isr_.state().replicas;
    isr_.adopt(state);
    return follow_replica_set(before);
  }
  isr_ = IsrTracker(state, log_.end(), settings_.replica_lag_time_max, context_.detector_now());
  begin_epoch();
}

void Leader::resign(const KnownLeader& successor, ErrorCode error) {
  for (const auto* queue : {&waiting_for_store_, &waiting_for_commit_}) {
    for (const auto& waiting : *queue) {
      context_.reply(waiting.producer, RecordsAppended{.failure = {error}, .leader = successor});
    }
  }
  for (const auto& waiting : deletions_) context_.reply(waiting.client, RecordsDeleted{error});
  // An epoch in which this replica wrote nothing is not part of its log.
  log_.epochs().truncate_end(log_.end());
}

void Leader::append(AppendRecords& request, const Sender& producer) {
  auto& records = request.records;
  const auto refuse = [&](Failure failure, Offset log_start) {
    context_.reply(producer, RecordsAppended{.failure = std::move(failure),
                                             .record_failures = std::move(records.record_failures),
                                             .log_start = log_start});
  };
  if (request.fence && (request.fence->leader_since < first_epoch_ || request.fence->log_end != log_.end())) {
    return refuse({ErrorCode::not_leader_or_follower}, log_.start());
  }
  if (request.acks == Acks::all && isr_.is_below(log_.settings().min_insync_replicas)) {
    records.record_failures.clear();
    return refuse({ErrorCode::not_enough_replicas}, log_.start());
  }
  // Kafka leaves the log's start out of the errors that it expects.
  const auto code = records.failure.code;
  const bool expected = code == ErrorCode::message_too_large || code == ErrorCode::record_list_too_large ||
                        code == ErrorCode::corrupt_message;
  if (records.failure) return refuse(std::move(records.failure), expected ? -1 : log_.start());

  auto& batch = records.batch;
  const auto deadline = context_.now() + request.timeout;
  const auto report = [&](bool recognised) {
    if (request.request_serial == 0) return;
    context_.observer().accepted(
        {{producer.address, request.request_serial}, log_.id().partition, batch, raw(request.acks), recognised});
  };
  if (const auto earlier = log_.producers().find_duplicate(batch.header)) {
    batch.header.base_offset = earlier->base_offset;
    report(true);
    context_.observer().reached(Probe::duplicate_batch);
    return wait(request.acks, {producer, batch.header, earlier->max_timestamp, deadline});
  }
  if (const auto& known = log_.producers().all();
      std::ssize(known) >= log_.settings().producers_max && request.request_serial != 0 &&
      batch.header.producer_id > no_producer && !known.contains(batch.header.producer_id)) {
    return refuse({ErrorCode::policy_violation,
                   fmt::format("{} has max.producers.per.partition, {}.", log_.name(), known.size())},
                  log_.start());
  }
  const bool transactional = batch.header.is_transactional();
  if (transactional) {
    if (auto failure = verifications_.check(batch, request.guard, log_.producers(), epoch())) {
      return refuse(std::move(failure), log_.start());
    }
  }
  if (auto failure = log_.producers().check(batch.header, log_.name(), log_.end())) {
    return refuse(std::move(failure), log_.start());
  }
  if (transactional) verifications_.forget(batch.header.producer_id);

  stamp_batch(batch, log_.end(), epoch());
  report(false);
  const auto log_append_time = batch.header.has_log_append_time() ? batch.header.max_timestamp : no_timestamp;
  wait(request.acks, {producer, batch.header, log_append_time, deadline});
  isr_.appending(log_.end(), context_.detector_now());
  std::vector<Batch> batches;
  batches.push_back(std::move(batch));
  log_.append(std::move(batches));
}

VerificationBegun Leader::begin_verification(const BeginVerification& request) {
  auto begun = verifications_.begin(request, log_.producers());
  const auto* producer = log_.producers().find(request.producer_id);
  begun.guard = {epoch(), log_.end(), request.bumps_epoch};
  begun.guard.epoch_is_new = producer != nullptr && producer->epoch < request.producer_epoch;
  return begun;
}

void Leader::wait(Acks acks, const WaitingProducer& waiting) {
  auto& queue = acks == Acks::all ? waiting_for_commit_ : waiting_for_store_;
  auto place = queue.end();
  while (place != queue.begin() && std::prev(place)->batch.base_offset > waiting.batch.base_offset) --place;
  queue.insert(place, waiting);
}

void Leader::acknowledge(std::list<WaitingProducer>& waiting, Offset reached) {
  for (; !waiting.empty() && waiting.front().batch.end_offset() <= reached; waiting.pop_front()) {
    const auto& done = waiting.front();
    context_.observer().acknowledged(log_.id(), done.batch, &waiting == &waiting_for_commit_);
    context_.reply(done.producer, RecordsAppended{.base_offset = done.batch.base_offset,
                                                  .log_append_time = done.log_append_time,
                                                  .log_start = log_.start()});
  }
}

void Leader::delete_records(const DeleteRecords& request, const Sender& client) {
  if (!log_.settings().deletes) return context_.reply(client, RecordsDeleted{ErrorCode::policy_violation});
  const auto start = request.before == -1 ? log_.high_watermark() : request.before;
  if (start < 0 || start > log_.high_watermark())
    return context_.reply(client, RecordsDeleted{ErrorCode::offset_out_of_range});
  log_.advance_start(start);
  deletions_.push_back({client, start, context_.now() + request.timeout});
}

void Leader::acknowledge_deletions() {
  if (deletions_.empty()) return;
  const auto low_watermark = isr_.low_watermark(log_.stored_start(), log_.end(), context_.detector_now());
  std::erase_if(deletions_, [&](const WaitingDeletion& waiting) {
    if (waiting.start > low_watermark) return waiting.deadline < context_.now();
    context_.reply(waiting.client, RecordsDeleted{.low_watermark = low_watermark});
    return true;
  });
}

void Leader::advance() {
  const auto committable =
      isr_.committable(log_.stored_end(), log_.end(), log_.settings().min_insync_replicas, context_.detector_now());
  if (committable > log_.high_watermark()) {
    log_.raise_high_watermark(*committable);
    context_.observer().high_watermark_moved(log_.id(), epoch(), true, *committable);
  }
  acknowledge(waiting_for_store_, log_.stored_end());
  acknowledge(waiting_for_commit_, log_.high_watermark());
  acknowledge_deletions();
  log_.raise_cleaned_everywhere(isr_.cleaned_everywhere(log_.cleaned_end()));
  send_to_controller(isr_.propose_expansion(log_.high_watermark()));
  if (std::ranges::any_of(held_fetches_, [this](const HeldFetch& held) { return needs_grant(held); })) allowance_.ask();
}

void Leader::send_to_controller(std::optional<IsrProposal> proposal) {
  if (!proposal) return;
  proposal_tag_ = context_.random().next() | 1;
  context_.send(context_.local(Role::broker), std::move(*proposal), proposal_tag_);
}

void Leader::resolve(const IsrOutcome& outcome, Tag tag) {
  if (tag != proposal_tag_) return;
  const auto before = isr_.state().replicas;
  isr_.resolve(outcome);
  follow_replica_set(before);
}

void Leader::check_lag() {
  send_to_controller(isr_.propose_shrink(log_.end(), context_.detector_now()));
  for (auto& held : held_fetches_) held.failed = false;
  // The news that a broker is back can overtake the refusal that it overturns.
  for (const auto follower : isr_.refused()) peer_reset(follower);
  // Their connections have answered them by now.
  waiting_for_commit_.remove_if([now = context_.now()](const auto& waiting) { return waiting.deadline + 1s < now; });
}

void Leader::peer_reset(NodeId peer) {
  isr_.lost_contact(peer);
  // Its latest fetch may have come before this news did, so ask for it again.
  if (std::ranges::count(isr_.state().replicas, peer) > 0) {
    context_.send(replica_address(peer, isr_.state().id), LeaderReady{epoch()});
  }
}

std::optional<Divergence> Leader::divergence_of(const FollowerFetch& fetch) {
  if (fetch.last_fetched_epoch == no_leader_epoch) {
    if (fetch.offset > log_.end()) return Divergence{no_leader_epoch, log_.high_watermark()};
    return std::nullopt;
  }
  const auto shared = log_.epochs().end_of(fetch.last_fetched_epoch, log_.end());
  if (shared.epoch < fetch.last_fetched_epoch || shared.end < fetch.offset) return Divergence{shared.epoch, shared.end};
  return std::nullopt;
}

void Leader::fetch(const FollowerFetch& fetch, const Sender& follower) {
  const auto node = follower.address.node;
  if (fetch.leader_epoch != epoch() || !isr_.has_follower(node)) return;
  std::erase_if(held_fetches_, [node](const HeldFetch& held) { return held.follower.address.node == node; });
  // Neither of these counts as progress: the follower's log is not a prefix of this one.
  if (fetch.offset < log_.start()) return answer(follower, {});
  if (const auto divergence = divergence_of(fetch)) return answer(follower, {.divergence = divergence});
  isr_.fetched(node, fetch.broker_epoch, fetch.offset, log_.end(), context_.detector_now());
  isr_.reported(node, fetch.log_start, fetch.cleaned_end);
  held_fetches_.push_back({follower, fetch});
}

bool Leader::takes_records(const FollowerFetch& fetch) const {
  return fetch.offset >= (fetch.throttled ? log_.high_watermark() : log_.start());
}

bool Leader::is_throttled() const {
  return log_.settings().leader_throttled.covers(log_.id().partition.index, context_.node());
}

bool Leader::needs_grant(const HeldFetch& held) const {
  return is_throttled() && !held.failed && held.fetch.offset < log_.end() && takes_records(held.fetch) &&
         !isr_.waits_for(held.follower.address.node, log_.end(), context_.detector_now());
}

bool Leader::has_news_for(const HeldFetch& held) const {
  const auto& fetch = held.fetch;
  if (held.failed || needs_grant(held)) return false;
  return (fetch.offset < log_.end() || fetch.high_watermark < log_.high_watermark() || fetch.log_start < log_.start() ||
          fetch.cleaned_everywhere < log_.cleaned_everywhere());
}

bool Leader::has_news_for_followers() const {
  return std::ranges::any_of(held_fetches_, [this](const HeldFetch& held) { return has_news_for(held); });
}

void Leader::feed_followers() {
  for (std::size_t index = 0; index < held_fetches_.size();) {
    const auto held = held_fetches_[index];
    if (has_news_for(held)) {
      held_fetches_.erase(held_fetches_.begin() + static_cast<std::ptrdiff_t>(index));
      feed(held);
    } else {
      ++index;
    }
  }
}

bool Leader::feed_throttled(std::size_t granted) {
  const auto first = std::ranges::find_if(held_fetches_, [this](const HeldFetch& held) { return needs_grant(held); });
  if (first == held_fetches_.end()) return false;
  const auto held = *first;
  held_fetches_.erase(first);
  feed(held, granted);
  return true;
}

void Leader::feed(const HeldFetch& held, std::size_t granted) {
  if (!takes_records(held.fetch)) return answer(held.follower, {});
  const auto max_bytes = std::min<std::size_t>(held.fetch.max_bytes, granted > 0 ? granted : SIZE_MAX);
  log_.read(held.fetch.offset, log_.end(), max_bytes, [weak = weak_from_this(), held, granted](LogRead* read) {
    const auto self = weak.lock();
    if (!self || self->epoch() != held.fetch.leader_epoch) return;
    if (read == nullptr) return self->held_fetches_.push_back({held.follower, held.fetch, true});
    if (granted > 0 || self->is_throttled()) self->allowance_.settle(granted, read->batches);
    self->isr_.answered(held.follower.address.node, self->log_.end(), self->context_.detector_now());
    self->answer(held.follower, {.batches = std::move(read->batches)});
  });
}

void Leader::answer(const Sender& follower, FollowerFetchReply reply) {
  reply.leader_epoch = epoch();
  reply.log_start = log_.start();
  reply.high_watermark = log_.high_watermark();
  reply.cleaned_everywhere = log_.cleaned_everywhere();
  context_.reply(follower, std::move(reply));
}

bool Leader::is_at_rest() const {
  return waiting_for_commit_.empty() && std::ranges::none_of(held_fetches_, &HeldFetch::failed) &&
         isr_.is_at_rest(log_.end(), context_.detector_now());
}

}  // namespace understudy
