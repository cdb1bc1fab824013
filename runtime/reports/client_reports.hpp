// What became of clients' records and commits, for the audit. The views need only last for the report.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "protocol/error_code.hpp"
#include "protocol/messages/address.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

struct RequestId {
  Address connection;
  std::uint32_t serial = 0;  // Its place on the connection, from 1.

  friend auto operator<=>(const RequestId&, const RequestId&) = default;
};

// A leader took a batch of a Produce request. It may come after the request's outcome.
struct AcceptedBatch {
  RequestId request;
  PartitionId partition;
  const Batch& batch;  // With its offset.
  std::int16_t acks = 0;
  bool recognised = false;  // As an idempotent producer's retry, and so not appended again.
};

// None is reported if the broker dies first.
struct ProduceOutcome {
  RequestId request;
  bool answered = false;                    // The answer was written to an open socket.
  std::span<const PartitionId> successful;  // In that answer.
  ErrorCode error = ErrorCode::none;        // The first in it.
  std::int64_t fault = 0;                   // The id of the request fault that hit it, or 0.
  std::string_view fault_kind;
};

struct OffsetCommitted {
  std::string_view group;
  std::string_view client_id;
  PartitionId partition;
  Offset offset = 0;
};

}  // namespace understudy
