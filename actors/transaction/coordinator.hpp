#pragma once

#include "actors/coordinator/coordinator.hpp"

namespace understudy {

// The state of one partition of __transaction_state. It takes the requests in actors/transaction/messages.hpp.
[[nodiscard]] std::unique_ptr<CoordinatorState> make_transaction_coordinator(Coordinator& host);

}  // namespace understudy
