// The check with the transaction coordinator that comes before a transaction's first write to a partition (KIP-890).
#pragma once

#include "actors/broker/call.hpp"
#include "actors/replica/messages.hpp"
#include "actors/transaction/transaction.hpp"

namespace understudy {

struct TransactionalWrites {
  struct Write {
    Address replica;
    std::int32_t base_sequence = -1;
    // The outcome. Where there is no failure, the guard goes with the append.
    VerificationBegun result;
  };

  std::string transactional_id;
  ProducerIdentity producer;
  bool knows_abortable = false;  // The client understands TRANSACTION_ABORTABLE.
  bool bumps_epoch = false;      // Transaction version 2, in which a write adds its partition to the transaction.
  std::vector<Write> writes;
};

// Calls `then` once, perhaps before it returns. A coordinator that cannot be reached gives COORDINATOR_NOT_AVAILABLE.
void verify_writes(Call& call, TransactionalWrites writes, std::function<void(TransactionalWrites&)> then);

}  // namespace understudy
