#pragma once

#include <map>

#include "actors/replica/messages.hpp"

namespace understudy {

// A leader's part in KIP-890: the first write of a transaction is appended only if its coordinator knows of it.
class Verifications {
 public:
  // Leaves the guard for the caller to fill in.
  [[nodiscard]] VerificationBegun begin(const BeginVerification& request, const ProducerStates& producers);
  // For a transactional batch or a marker that is about to be appended.
  [[nodiscard]] Failure check(const Batch& batch, const TransactionGuard& guard, const ProducerStates& producers,
                              LeaderEpoch leader_epoch) const;
  void forget(ProducerId producer_id) { first_sequences_.erase(producer_id); }

 private:
  struct FirstSequence {
    ProducerEpoch epoch = -1;
    std::int32_t sequence = 0;
  };

  // If a first batch is turned away, the next one must not pass for the first of an unknown producer.
  std::map<ProducerId, FirstSequence> first_sequences_;
};

}  // namespace understudy
