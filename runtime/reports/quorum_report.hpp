// The steps of the KRaft quorum that its safety rests on.
#pragma once

#include <cstdint>

#include "protocol/messages/quorum.hpp"

namespace understudy {

struct QuorumReport {
  enum class Kind : std::uint8_t {
    voted,    // As the vote leaves, for `candidate`.
    won,      // With a log that ends at `tip`.
    stored,   // The entry that ends at `tip` is synced.
    applied,  // By a voter or a broker: the entry that ends at `tip`, which holds `records`.
  };

  Kind kind = Kind::voted;
  NodeId node = no_node;
  ControllerEpoch epoch{};  // The node's own.
  LogTip tip;
  NodeId candidate = no_node;
  ByteSpan records;
};

}  // namespace understudy
