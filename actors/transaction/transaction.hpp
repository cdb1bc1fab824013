// What a coordinator stores for one transactional id, and the rules by which it changes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"

namespace understudy {

// With the numbers that Kafka stores. The last two are names that a client may filter by; no transaction has them.
enum class TransactionStatus : std::int8_t {
  empty,
  ongoing,
  prepare_commit,
  prepare_abort,
  complete_commit,
  complete_abort,
  dead,
  prepare_epoch_fence,
};

[[nodiscard]] std::string_view status_name(TransactionStatus status);
[[nodiscard]] std::optional<TransactionStatus> parse_transaction_status(std::string_view name);

struct ProducerIdentity {
  ProducerId id = no_producer;
  ProducerEpoch epoch = -1;

  friend bool operator==(const ProducerIdentity&, const ProducerIdentity&) = default;
};

// Partitions by the name of their topic.
using NamedPartitions = std::map<std::string, std::set<std::int32_t>>;

[[nodiscard]] inline bool names(const NamedPartitions& partitions, const std::string& topic, std::int32_t index) {
  const auto found = partitions.find(topic);
  return found != partitions.end() && found->second.contains(index);
}

// The transaction version that bumps the producer's epoch at the end of each transaction (KIP-890).
inline constexpr std::int16_t epoch_bumping_version = 2;

struct Transaction {
  ProducerIdentity producer;
  // What a producer may still hold if it missed the answer that bumped its epoch, or replaced its id.
  ProducerEpoch last_epoch = -1;
  ProducerId previous_producer_id = no_producer;
  ProducerId next_producer_id = no_producer;  // Takes over once the markers have used the last epoch.
  TransactionStatus status = TransactionStatus::empty;
  bool bumps_epoch = false;  // Transaction version 2.
  std::int32_t timeout_ms = 0;
  NamedPartitions partitions;
  Timestamp started = no_timestamp;
  Timestamp updated = no_timestamp;

  // The verdict is in, and the markers are being written.
  [[nodiscard]] bool is_ending() const {
    return status == TransactionStatus::prepare_commit || status == TransactionStatus::prepare_abort;
  }
  [[nodiscard]] NamedPartitions missing(const NamedPartitions& wanted) const;
  // What the producer's next transaction is to use.
  [[nodiscard]] ProducerIdentity next_identity() const {
    return next_producer_id != no_producer ? ProducerIdentity{next_producer_id, 0} : producer;
  }

  friend bool operator==(const Transaction&, const Transaction&) = default;
};

// InitProducerId. A producer that gives its `current` identity bumps its own epoch (KIP-360); one that gives none
// fences whoever came before.
struct InitProducer {
  std::int32_t timeout_ms = 0;
  std::optional<ProducerIdentity> current;
};

struct AddPartitions {
  ProducerIdentity producer;
  NamedPartitions partitions;
  bool bumps_epoch = false;
};

// Asks whether the producer may write to these partitions (KIP-890). Changes nothing.
struct VerifyProducer {
  ProducerIdentity producer;
  NamedPartitions partitions;
};

struct EndTransaction {
  ProducerIdentity producer;
  bool commit = false;
  bool bumps_epoch = false;
};

// The coordinator's own request, for a transaction that has been open for too long.
struct AbortOverdue {
  ProducerIdentity producer;
};

struct Circumstances {
  Timestamp now = 0;
  ProducerId fresh_id = no_producer;  // An unused one, if the coordinator has it at hand.
};

// With `needs_producer_id`, the request is to be decided again once there is a fresh id. With CONCURRENT_TRANSACTIONS,
// it may be decided again once the transaction has ended.
struct TransactionDecision {
  ErrorCode error = ErrorCode::none;
  std::optional<Transaction> next;
  bool needs_producer_id = false;
};

// For a transactional id that is not stored, only InitProducer is decided, on a default Transaction.
[[nodiscard]] TransactionDecision decide(const Transaction& now, const InitProducer& request, const Circumstances& at);
[[nodiscard]] TransactionDecision decide(const Transaction& now, const AddPartitions& request, const Circumstances& at);
[[nodiscard]] TransactionDecision decide(const Transaction& now, const VerifyProducer& request,
                                         const Circumstances& at);
[[nodiscard]] TransactionDecision decide(const Transaction& now, const EndTransaction& request,
                                         const Circumstances& at);
[[nodiscard]] TransactionDecision decide(const Transaction& now, const AbortOverdue& request, const Circumstances& at);

// Once every marker is written.
[[nodiscard]] Transaction completed(Transaction ending, Timestamp now);

}  // namespace understudy
