// What the handlers that talk to transaction coordinators share.
#pragma once

#include "actors/broker/apis/coordinators.hpp"
#include "actors/transaction/messages.hpp"

namespace understudy {

// Calls `then` once with a TransactionAnswer, perhaps before it returns. Versions of the API below `fenced_since` know
// PRODUCER_FENCED as INVALID_PRODUCER_EPOCH.
template <class Then>
void ask_transaction_coordinator(Call& call, TransactionRequest request, std::int16_t fenced_since, Then then) {
  if (request.transactional_id.empty()) return then(TransactionAnswer{ErrorCode::invalid_request});
  const auto coordinator = coordinator_address(call, Role::transaction_coordinator, request.transactional_id);
  const bool knows_fenced = call.version() >= fenced_since;
  ask_coordinator<TransactionAnswer>(
      call, coordinator, std::move(request),
      [knows_fenced, then = std::move(then)](ErrorCode error, TransactionAnswer* answer) {
        if (answer == nullptr) return then(TransactionAnswer{error});
        if (answer->error == ErrorCode::producer_fenced && !knows_fenced)
          answer->error = ErrorCode::invalid_producer_epoch;
        then(*answer);
      });
}

}  // namespace understudy
