#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "actors/cluster/fault.hpp"
#include "runtime/random.hpp"
#include "runtime/script/script.hpp"

namespace understudy {

// Breaks a cluster where its clients are busy, but only as a correctly configured client must survive: one fault at a
// time, each on a healthy cluster, and none that destroys data. The seed fixes the faults' order, kinds and lengths.
// Which partition or broker is hit also depends on what the clients have done by then.
class Chaos {
 public:
  // Called as each fault comes into force. `aim` is such as "the leader of orders-0", or empty.
  using Announce = std::function<void(const AppliedFault& fault, const std::string& aim)>;

  Chaos(std::uint64_t seed, Announce announce) : random_(seed), announce_(std::move(announce)) {}

  // Before the clients start, so that even one that writes once meets a fault.
  Task<> prepare(Script& script);
  // Until it is cancelled, which may leave a fault in force.
  Task<> run(Script& script);

 private:
  enum class Move : std::uint8_t;

  Task<> play(Script& script, Move move);

  Random random_;
  Announce announce_;
  FaultId opening_{};
};

}  // namespace understudy
