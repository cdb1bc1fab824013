#pragma once

#include "actors/broker/broker_state.hpp"
#include "runtime/context.hpp"

namespace understudy {

// The actor at Role::transaction_courier, one for each broker. It carries verifications to coordinators and markers to
// leaders, through the couriers of their brokers, and follows them when they move.
[[nodiscard]] MachineFactory transaction_courier(std::shared_ptr<BrokerState> broker);

}  // namespace understudy
