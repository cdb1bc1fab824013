#include "actors/transaction/records.hpp"

#include "actors/transaction/wire.hpp"
#include "protocol/kafka/versioned.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

using kafka::TransactionLogKey;
using kafka::TransactionLogValue;

constexpr std::int16_t key_type = 0;

}  // namespace

Bytes encode_transaction_key(const std::string& transactional_id) {
  return kafka::encode_prefixed(key_type, TransactionLogKey{transactional_id});
}

std::string decode_transaction_key(const Bytes& key) {
  if (kafka::read_prefix(key) != key_type) throw Malformed("a transaction record has an unknown type");
  return kafka::decode_prefixed<TransactionLogKey>(key).transactional_id;
}

Bytes encode_transaction(const Transaction& transaction) {
  TransactionLogValue value{.producer_id = transaction.producer.id,
                            .previous_producer_id = transaction.previous_producer_id,
                            .next_producer_id = transaction.next_producer_id,
                            .producer_epoch = transaction.producer.epoch,
                            .timeout_ms = transaction.timeout_ms,
                            .status = raw(transaction.status),
                            .update_time_ms = transaction.updated,
                            .start_time_ms = transaction.started,
                            .last_producer_epoch = transaction.last_epoch};
  if (transaction.bumps_epoch) value.client_transaction_version = epoch_bumping_version;
  if (transaction.status != TransactionStatus::empty) value.topics = to_wire(transaction.partitions);
  return kafka::encode_prefixed(TransactionLogValue::max_version, value);
}

Transaction decode_transaction(const Bytes& value) {
  const auto stored = kafka::decode_prefixed<TransactionLogValue>(value);
  if (stored.status < 0 || stored.status > raw(TransactionStatus::complete_abort)) {
    throw Malformed("a transaction record has an unknown status");
  }
  return {.producer = {stored.producer_id, stored.producer_epoch},
          .last_epoch = stored.last_producer_epoch,
          .previous_producer_id = stored.previous_producer_id,
          .next_producer_id = stored.next_producer_id,
          .status = static_cast<TransactionStatus>(stored.status),
          .bumps_epoch = stored.client_transaction_version >= epoch_bumping_version,
          .timeout_ms = stored.timeout_ms,
          .partitions = stored.topics ? from_wire(*stored.topics) : NamedPartitions(),
          .started = stored.start_time_ms,
          .updated = stored.update_time_ms};
}

}  // namespace understudy
