#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/records/batch.hpp"
#include "runtime/log/transaction_index.hpp"

namespace understudy {

// One of a producer's last five batches.
struct RecentBatch {
  std::int32_t base_sequence = 0;
  std::int32_t last_sequence = 0;
  Offset base_offset = 0;
  Offset end_offset = 0;
  Timestamp max_timestamp = no_timestamp;
  UNDERSTUDY_FIELDS(base_sequence, last_sequence, base_offset, end_offset, max_timestamp)
};

// What a transactional batch or a marker must still find true when it is appended (KIP-890).
struct TransactionGuard {
  LeaderEpoch leader_epoch = no_leader_epoch;  // If set, the append is refused in any other.
  Offset log_end = -1;                         // If set, a marker of this producer from here on voids the append.
  bool bumps_epoch = false;                    // Transaction version 2: each transaction has its own producer epoch.
  std::int32_t coordinator_epoch = -1;         // If set, of the coordinator that vouched for the batch.
  bool epoch_is_new = false;                   // The log had not seen the producer's epoch when it ended at `log_end`.
};

struct ProducerState {
  ProducerEpoch epoch = -1;
  Timestamp last_timestamp = no_timestamp;
  Offset end_offset = 0;            // Of its last batch or marker.
  std::vector<RecentBatch> recent;  // Of this epoch, oldest first.
  std::int32_t coordinator_epoch = -1;
  std::optional<Offset> transaction_start;  // Set while a transaction is open.
  UNDERSTUDY_FIELDS(epoch, last_timestamp, end_offset, recent, coordinator_epoch, transaction_start)

  [[nodiscard]] std::int32_t last_sequence() const { return recent.empty() ? -1 : recent.back().last_sequence; }
  [[nodiscard]] bool is_in_transaction(ProducerEpoch at) const { return transaction_start && epoch == at; }
};

// What one partition knows of its idempotent producers and their transactions.
class ProducerStates {
 public:
  [[nodiscard]] const std::map<ProducerId, ProducerState>& all() const { return producers_; }
  [[nodiscard]] const ProducerState* find(ProducerId id) const;
  [[nodiscard]] const TransactionIndex& transactions() const { return transactions_; }
  [[nodiscard]] TransactionIndex& transactions() { return transactions_; }

  // The earlier append of this same batch, if it is a retry.
  [[nodiscard]] std::optional<RecentBatch> find_duplicate(const BatchHeader& batch) const;
  // Kafka's epoch and sequence rules for a new batch from a client. The message names `partition`, such as
  // "orders-0", and the offset that the batch would have had. A coordinator's batch has no sequence to check.
  [[nodiscard]] Failure check(const BatchHeader& batch, std::string_view partition = "?", Offset log_end = -1) const;
  // The further rules for a transactional batch or a marker. The guard's leader epoch is the caller's to check.
  [[nodiscard]] Failure check_transactional(const Batch& batch, const TransactionGuard& guard) const;
  // Checks nothing: a follower takes what its leader wrote. A data batch's bytes are not needed.
  void append(const Batch& batch);
  // Forgets producers whose last write is older than `cutoff`, unless they have a transaction open.
  void expire(Timestamp cutoff);
  // Forgets producers that wrote at or after `offset`.
  void forget_from(Offset offset);

  UNDERSTUDY_FIELDS(producers_, transactions_)

 private:
  std::map<ProducerId, ProducerState> producers_;
  TransactionIndex transactions_;
};

}  // namespace understudy
