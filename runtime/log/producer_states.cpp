#include "runtime/log/producer_states.hpp"

#include <fmt/core.h>

#include "protocol/records/record.hpp"

namespace understudy {
namespace {

// As many as a producer may have in flight.
constexpr std::size_t recent_batches_max = 5;

}  // namespace

const ProducerState* ProducerStates::find(ProducerId id) const {
  const auto found = producers_.find(id);
  return found != producers_.end() ? &found->second : nullptr;
}

std::optional<RecentBatch> ProducerStates::find_duplicate(const BatchHeader& batch) const {
  const auto found = producers_.find(batch.producer_id);
  if (found == producers_.end() || found->second.epoch != batch.producer_epoch) return std::nullopt;
  for (const auto& recent : found->second.recent)
    if (recent.base_sequence == batch.base_sequence && recent.last_sequence == batch.last_sequence()) return recent;
  return std::nullopt;
}

Failure ProducerStates::check(const BatchHeader& batch, std::string_view partition, Offset log_end) const {
  const auto found = producers_.find(batch.producer_id);
  if (found == producers_.end()) return {};  // Its state may have expired, so any sequence will do.
  const auto& producer = found->second;

  if (batch.producer_epoch < producer.epoch) {
    return {ErrorCode::invalid_producer_epoch,
            fmt::format("Epoch of producer {} at offset {} in {} is {}, which is smaller than the last seen epoch {} "
                        "(TV-1)",
                        batch.producer_id, log_end, partition, batch.producer_epoch, producer.epoch)};
  }
  if (producer.transaction_start && !batch.is_transactional()) {
    return {ErrorCode::invalid_txn_state,
            fmt::format("Expected transactional write from producer {} at offset {} in partition {}", batch.producer_id,
                        log_end, partition)};
  }
  if (batch.base_sequence < 0) return {};
  if (batch.producer_epoch > producer.epoch) {
    if (batch.base_sequence == 0 || producer.epoch < 0) return {};
    return {
        ErrorCode::out_of_order_sequence_number,
        fmt::format("Invalid sequence number for new epoch of producer {} at offset {} in partition {}: {} (request "
                    "epoch), {} (seq. number), {} (current producer epoch)",
                    batch.producer_id, log_end, partition, batch.producer_epoch, batch.base_sequence, producer.epoch)};
  }
  const auto last_sequence = producer.last_sequence();
  if (producer.epoch < 0 || batch.base_sequence == (last_sequence == INT32_MAX ? 0 : last_sequence + 1)) return {};
  return {ErrorCode::out_of_order_sequence_number,
          fmt::format("Out of order sequence number for producer {} at offset {} in partition {}: {} (incoming seq. "
                      "number), {} (current end sequence number)",
                      batch.producer_id, log_end, partition, batch.base_sequence, last_sequence)};
}

Failure ProducerStates::check_transactional(const Batch& batch, const TransactionGuard& guard) const {
  const auto& header = batch.header;
  const auto* producer = find(header.producer_id);
  if (producer == nullptr || header.producer_epoch < producer->epoch) return {};  // `check` refuses an old epoch.
  const bool open = producer->is_in_transaction(header.producer_epoch);
  if (const auto marker = read_marker(batch)) {
    // Such a marker has a later epoch than its transaction, so this one is a late copy and the next one is open.
    if (guard.bumps_epoch && open && header.producer_epoch != INT16_MAX) return {ErrorCode::invalid_producer_epoch};
    if (marker->coordinator_epoch < producer->coordinator_epoch) return {ErrorCode::transaction_coordinator_fenced};
  } else if (!open && !guard.bumps_epoch && guard.log_end >= 0 && producer->end_offset > guard.log_end) {
    // In version 2 a marker of this epoch ends the transaction before, and this one's own would have fenced the batch.
    // That marker may have been the one that began the epoch, so the producer is verified again.
    if (guard.epoch_is_new) return {ErrorCode::not_enough_replicas, "A marker came while the write was being verified"};
    return {ErrorCode::invalid_txn_state, "Record was not part of an ongoing transaction"};
  } else if (!open && guard.coordinator_epoch >= 0 && guard.coordinator_epoch < producer->coordinator_epoch) {
    // Its successor may have ended the transaction already.
    return {ErrorCode::not_enough_replicas, "The transaction was verified by a coordinator that has been replaced"};
  }
  return {};
}

void ProducerStates::append(const Batch& batch) {
  const auto& header = batch.header;
  if (header.producer_id <= no_producer) return;
  const auto marker = header.is_control() ? read_marker(batch) : std::nullopt;
  if (header.is_control() && !marker) return;  // Compaction has emptied it.
  auto& producer = producers_[header.producer_id];
  if (producer.epoch != header.producer_epoch) producer.recent.clear();
  producer.epoch = header.producer_epoch;
  producer.last_timestamp = header.max_timestamp;
  producer.end_offset = header.end_offset();
  if (marker) {
    producer.coordinator_epoch = marker->coordinator_epoch;
    if (producer.transaction_start)
      transactions_.end(*producer.transaction_start, header.base_offset, marker->committed);
    producer.transaction_start.reset();
  } else if (header.is_transactional() && !producer.transaction_start) {
    producer.transaction_start = header.base_offset;
    transactions_.begin(header.producer_id, header.base_offset);
  }
  if (header.base_sequence < 0) return;
  if (producer.recent.size() == recent_batches_max) producer.recent.erase(producer.recent.begin());
  producer.recent.push_back({.base_sequence = header.base_sequence,
                             .last_sequence = header.last_sequence(),
                             .base_offset = header.base_offset,
                             .end_offset = header.end_offset(),
                             .max_timestamp = header.max_timestamp});
}

void ProducerStates::expire(Timestamp cutoff) {
  std::erase_if(producers_, [cutoff](const auto& entry) {
    return entry.second.last_timestamp < cutoff && !entry.second.transaction_start;
  });
}

void ProducerStates::forget_from(Offset offset) {
  transactions_.truncate_end(offset);
  std::erase_if(producers_, [offset](const auto& entry) {
    return entry.second.end_offset > offset && entry.second.transaction_start.value_or(offset) >= offset;
  });
  // Those that are left have a transaction that is still open.
  for (auto& [id, producer] : producers_) {
    std::erase_if(producer.recent, [offset](const RecentBatch& batch) { return batch.end_offset > offset; });
    producer.end_offset = std::min(producer.end_offset, offset);
  }
}

}  // namespace understudy
