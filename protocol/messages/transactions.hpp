// What brokers say to each other about transactions.
#pragma once

#include "protocol/ids.hpp"

namespace understudy {

// What a transactional batch or a marker must still find true when it is appended (KIP-890).
struct TransactionGuard {
  LeaderEpoch leader_epoch = no_leader_epoch;  // If set, the append is refused in any other.
  Offset log_end = -1;                         // If set, a marker of this producer from here on voids the append.
  bool bumps_epoch = false;                    // Transaction version 2: each transaction has its own producer epoch.
  UNDERSTUDY_FIELDS(leader_epoch, log_end, bumps_epoch)
};

}  // namespace understudy
