#include "actors/transaction/records.hpp"

#include <array>

#include "actors/transaction/wire.hpp"
#include "protocol/big_endian.hpp"
#include "protocol/kafka/framing.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

using kafka::TransactionLogKey;
using kafka::TransactionLogValue;

constexpr std::size_t version_size = 2;

template <class Stored>
Bytes encode_versioned(const Stored& stored) {
  std::array<std::uint8_t, version_size> version{};
  store_big_endian(version.data(), Stored::max_version);
  return Bytes::join(std::array{Bytes::copy_of(version), kafka::encode_body(stored, Stored::max_version)});
}

template <class Stored>
Stored decode_versioned(const Bytes& bytes) {
  if (bytes.size() < version_size) throw Malformed("a transaction record is too short");
  const auto version = load_big_endian<std::int16_t>(bytes.data());
  if (version < Stored::min_version || version > Stored::max_version) {
    throw Malformed("a transaction record has an unknown version");
  }
  return kafka::decode_body<Stored>(bytes.slice(version_size, bytes.size() - version_size), version);
}

}  // namespace

Bytes encode_transaction_key(const std::string& transactional_id) {
  return encode_versioned(TransactionLogKey{transactional_id});
}

std::string decode_transaction_key(const Bytes& key) {
  return decode_versioned<TransactionLogKey>(key).transactional_id;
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
  return encode_versioned(value);
}

Transaction decode_transaction(const Bytes& value) {
  const auto stored = decode_versioned<TransactionLogValue>(value);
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
