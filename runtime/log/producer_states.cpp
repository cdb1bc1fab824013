#include "runtime/log/producer_states.hpp"

#include <fmt/core.h>

namespace understudy {
namespace {

// As many as a producer may have in flight.
constexpr std::size_t recent_batches_max = 5;

}  // namespace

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
            fmt::format("Epoch of producer {} at offset {} in {} is {}, which is smaller than the last seen epoch {}",
                        batch.producer_id, log_end, partition, batch.producer_epoch, producer.epoch)};
  }
  if (batch.is_control()) return {};
  if (batch.producer_epoch > producer.epoch) {
    if (batch.base_sequence == 0 || producer.epoch < 0) return {};
    // The missing space is Kafka's.
    return {
        ErrorCode::out_of_order_sequence_number,
        fmt::format("Invalid sequence number for new epoch of producer {}at offset {} in partition {}: {} (request "
                    "epoch), {} (seq. number), {} (current producer epoch)",
                    batch.producer_id, log_end, partition, batch.producer_epoch, batch.base_sequence, producer.epoch)};
  }
  const auto last_sequence = producer.recent.empty() ? -1 : producer.recent.back().last_sequence;
  if (producer.epoch < 0 || batch.base_sequence == (last_sequence == INT32_MAX ? 0 : last_sequence + 1)) return {};
  return {ErrorCode::out_of_order_sequence_number,
          fmt::format("Out of order sequence number for producer {} at offset {} in partition {}: {} (incoming seq. "
                      "number), {} (current end sequence number)",
                      batch.producer_id, log_end, partition, batch.base_sequence, last_sequence)};
}

void ProducerStates::append(const Batch& batch) {
  const auto& header = batch.header;
  if (header.producer_id <= no_producer) return;
  auto& producer = producers_[header.producer_id];
  if (producer.epoch != header.producer_epoch) producer.recent.clear();
  producer.epoch = header.producer_epoch;
  producer.last_timestamp = header.max_timestamp;
  producer.end_offset = header.end_offset();
  if (header.is_control()) return;
  if (producer.recent.size() == recent_batches_max) producer.recent.erase(producer.recent.begin());
  producer.recent.push_back({.base_sequence = header.base_sequence,
                             .last_sequence = header.last_sequence(),
                             .base_offset = header.base_offset,
                             .end_offset = header.end_offset(),
                             .max_timestamp = header.max_timestamp});
}

void ProducerStates::expire(Timestamp cutoff) {
  std::erase_if(producers_, [cutoff](const auto& entry) { return entry.second.last_timestamp < cutoff; });
}

void ProducerStates::forget_from(Offset offset) {
  std::erase_if(producers_, [offset](const auto& entry) { return entry.second.end_offset > offset; });
}

}  // namespace understudy
