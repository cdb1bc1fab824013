#include "actors/transaction/transaction.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace understudy {
namespace {

using Status = TransactionStatus;

constexpr std::array<std::string_view, 8> status_names{"Empty",        "Ongoing",          "PrepareCommit",
                                                       "PrepareAbort", "CompleteCommit",   "CompleteAbort",
                                                       "Dead",         "PrepareEpochFence"};

// The one epoch above this is kept for the markers that fence it.
constexpr ProducerEpoch last_usable_epoch = INT16_MAX - 1;

ErrorCode check_identity(const Transaction& now, const ProducerIdentity& producer) {
  if (producer.id != now.producer.id) return ErrorCode::invalid_producer_id_mapping;
  return producer.epoch != now.producer.epoch ? ErrorCode::producer_fenced : ErrorCode::none;
}

// An abort that the producer did not ask for always bumps its epoch, to stop its later writes.
TransactionDecision prepare(Transaction next, bool commit, bool bumps_epoch, const Circumstances& at) {
  if (next.status != Status::ongoing) next.started = at.now;
  next.status = commit ? Status::prepare_commit : Status::prepare_abort;
  next.bumps_epoch = bumps_epoch;
  next.updated = at.now;
  if (!bumps_epoch) return {.next = std::move(next)};
  if (next.producer.epoch >= last_usable_epoch) {
    if (at.fresh_id == no_producer) return {.needs_producer_id = true};
    next.next_producer_id = at.fresh_id;
  }
  next.last_epoch = next.producer.epoch;
  if (next.producer.epoch < INT16_MAX) ++next.producer.epoch;
  return {.next = std::move(next)};
}

// Whether this is the identity that the last bump replaced.
bool was_just_replaced(const Transaction& now, const ProducerIdentity& producer) {
  const auto id = now.producer.epoch == 0 ? now.previous_producer_id : now.producer.id;
  return now.last_epoch >= 0 && producer == ProducerIdentity{id, now.last_epoch};
}

}  // namespace

std::string_view status_name(TransactionStatus status) { return status_names.at(static_cast<std::size_t>(status)); }

std::optional<TransactionStatus> parse_transaction_status(std::string_view name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end()) return std::nullopt;
  return static_cast<Status>(found - status_names.begin());
}

NamedPartitions Transaction::missing(const NamedPartitions& wanted) const {
  NamedPartitions lacking;
  for (const auto& [topic, indexes] : wanted) {
    for (const auto index : indexes) {
      if (!names(partitions, topic, index)) lacking[topic].insert(index);
    }
  }
  return lacking;
}

TransactionDecision decide(const Transaction& now, const InitProducer& request, const Circumstances& at) {
  if (now.is_ending()) return {ErrorCode::concurrent_transactions};
  const bool is_new = now.producer.id == no_producer;
  const bool is_retry = request.current && now.status != Status::ongoing && was_just_replaced(now, *request.current);
  // Kafka lets a fenced producer abort its successor's transaction before it tells it so.
  if (request.current && request.current != now.producer && !is_new && !is_retry) return {ErrorCode::producer_fenced};
  if (now.status == Status::ongoing) {
    auto decision = prepare(now, false, true, at);
    decision.error = ErrorCode::concurrent_transactions;
    return decision;
  }

  auto next = now;
  next.status = Status::empty;
  next.timeout_ms = request.timeout_ms;
  next.started = no_timestamp;
  next.updated = at.now;
  if (is_retry) return {.next = std::move(next)};
  next.last_epoch = request.current ? now.producer.epoch : ProducerEpoch{-1};
  if (is_new || now.producer.epoch >= last_usable_epoch) {
    if (at.fresh_id == no_producer) return {.needs_producer_id = true};
    next.previous_producer_id = now.producer.id;
    next.producer = {at.fresh_id, 0};
  } else {
    ++next.producer.epoch;
  }
  return {.next = std::move(next)};
}

TransactionDecision decide(const Transaction& now, const AddPartitions& request, const Circumstances& at) {
  if (now.is_ending()) return {ErrorCode::concurrent_transactions};
  if (const auto error = check_identity(now, request.producer); error != ErrorCode::none) return {error};
  if (now.status == Status::ongoing && now.missing(request.partitions).empty()) return {};
  auto next = now;
  if (std::exchange(next.status, Status::ongoing) != Status::ongoing) next.started = at.now;
  next.updated = at.now;
  next.bumps_epoch = request.bumps_epoch;
  next.last_epoch = -1;  // The producer has heard of the bump, so what comes with the epoch before is late.
  for (const auto& [topic, indexes] : request.partitions) next.partitions[topic].insert(indexes.begin(), indexes.end());
  return {.next = std::move(next)};
}

TransactionDecision decide(const Transaction& now, const VerifyProducer& request, const Circumstances& /*at*/) {
  if (const auto error = check_identity(now, request.producer); error != ErrorCode::none) return {error};
  return {now.is_ending() ? ErrorCode::concurrent_transactions : ErrorCode::none};
}

TransactionDecision decide(const Transaction& now, const EndTransaction& request, const Circumstances& at) {
  const auto identity_error = check_identity(now, request.producer);
  if (!request.bumps_epoch && identity_error != ErrorCode::none) return {identity_error};
  if (now.is_ending()) return {ErrorCode::concurrent_transactions};

  const bool is_complete = now.status == Status::complete_commit || now.status == Status::complete_abort;
  const bool is_retry = is_complete && (!request.bumps_epoch || was_just_replaced(now, request.producer));
  if (is_retry) {
    return {request.commit == (now.status == Status::complete_commit) ? ErrorCode::none : ErrorCode::invalid_txn_state};
  }
  if (identity_error != ErrorCode::none) return {identity_error};
  // A version 2 producer cannot tell whether a failed write opened a transaction, so it may abort one that never began.
  if (now.status != Status::ongoing && (request.commit || !request.bumps_epoch)) return {ErrorCode::invalid_txn_state};
  return prepare(now, request.commit, request.bumps_epoch, at);
}

TransactionDecision decide(const Transaction& now, const AbortOverdue& request, const Circumstances& at) {
  if (now.status != Status::ongoing || now.producer != request.producer) return {};
  return prepare(now, false, true, at);
}

Transaction completed(Transaction ending, Timestamp now) {
  ending.status = ending.status == Status::prepare_commit ? Status::complete_commit : Status::complete_abort;
  if (ending.next_producer_id != no_producer) ending.previous_producer_id = ending.producer.id;
  ending.producer = ending.next_identity();
  ending.next_producer_id = no_producer;
  ending.partitions.clear();
  ending.updated = now;
  return ending;
}

}  // namespace understudy
