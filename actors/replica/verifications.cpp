#include "actors/replica/verifications.hpp"

namespace understudy {
namespace {

// Beyond this, the producer with the oldest id is forgotten.
constexpr std::size_t first_sequences_max = 10'000;

}  // namespace

VerificationBegun Verifications::begin(const BeginVerification& request, const ProducerStates& producers) {
  const auto* producer = producers.find(request.producer_id);
  if (producer != nullptr && request.producer_epoch < producer->epoch) {
    return {{ErrorCode::invalid_producer_epoch}};
  }
  if (producer != nullptr && producer->is_in_transaction(request.producer_epoch)) return {.is_open = true};
  // Where the producer's last batch is known, that decides which sequence comes next.
  if (request.base_sequence < 0 || (producer != nullptr && !producer->recent.empty())) return {};
  if (first_sequences_.size() >= first_sequences_max) first_sequences_.erase(first_sequences_.begin());
  auto& first = first_sequences_[request.producer_id];
  if (request.producer_epoch > first.epoch) first = {request.producer_epoch, request.base_sequence};
  if (request.producer_epoch == first.epoch) first.sequence = std::min(first.sequence, request.base_sequence);
  return {};
}

Failure Verifications::check(const Batch& batch, const TransactionGuard& guard, const ProducerStates& producers,
                             LeaderEpoch leader_epoch) const {
  if (guard.leader_epoch != no_leader_epoch && guard.leader_epoch != leader_epoch) {
    return {ErrorCode::not_leader_or_follower};
  }
  if (auto failure = producers.check_transactional(batch, guard)) return failure;
  const auto& header = batch.header;
  const auto first = first_sequences_.find(header.producer_id);
  if (first == first_sequences_.end() || first->second.epoch != header.producer_epoch) return {};
  const auto expected = guard.bumps_epoch ? 0 : first->second.sequence;
  if (header.base_sequence <= expected) return {};
  return {ErrorCode::out_of_order_sequence_number,
          fmt::format(
              "Out of order sequence number for producer {}: {} (incoming seq. number), {} (earliest seen sequence)",
              header.producer_id, header.base_sequence, expected)};
}

}  // namespace understudy
