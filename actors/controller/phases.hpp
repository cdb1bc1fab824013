// Kafka's partition and replica state machines. They live only in the controller's memory.
#pragma once

#include <array>
#include <cstdint>

#include "protocol/ids.hpp"
#include "protocol/invariant.hpp"

namespace understudy {

enum class PartitionPhase : std::uint8_t { non_existent, created, online, offline };

enum class ReplicaPhase : std::uint8_t {
  non_existent,
  created,
  online,
  offline,
  deletion_started,
  deletion_successful,
  deletion_ineligible,
};

template <class... Phases>
[[nodiscard]] constexpr unsigned phase_set(Phases... phases) {
  return ((1U << raw(phases)) | ...);
}

[[nodiscard]] constexpr bool is_legal(PartitionPhase from, PartitionPhase to) {
  using enum PartitionPhase;
  constexpr std::array legal_from{
      /* non_existent */ phase_set(offline),
      /* created */ phase_set(non_existent),
      /* online */ phase_set(created, online, offline),
      /* offline */ phase_set(created, online, offline),
  };
  return (legal_from[raw(to)] & phase_set(from)) != 0;
}

[[nodiscard]] constexpr bool is_legal(ReplicaPhase from, ReplicaPhase to) {
  using enum ReplicaPhase;
  constexpr std::array legal_from{
      /* non_existent */ phase_set(deletion_successful),
      /* created */ phase_set(non_existent),
      /* online */ phase_set(created, online, offline, deletion_ineligible),
      /* offline */ phase_set(created, online, offline, deletion_ineligible),
      /* deletion_started */ phase_set(offline),
      /* deletion_successful */ phase_set(deletion_started),
      /* deletion_ineligible */ phase_set(offline, deletion_started),
  };
  return (legal_from[raw(to)] & phase_set(from)) != 0;
}

// Stale input is discarded before it becomes a record, so an illegal move is our own bug.
template <class Phase>
void move_to(Phase& phase, Phase target) {
  INVARIANT(is_legal(phase, target));
  phase = target;
}

}  // namespace understudy
