#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

// A client's request, reported once a connection is done with it. The views need only last for the report.
struct ServedRequest {
  NodeId broker = no_node;
  std::string_view client_id;
  std::string_view api;  // Such as Produce.
  std::int16_t version = 0;
  ErrorCode error = ErrorCode::none;  // The first in the answer.
  Duration took{};
  bool answered = true;         // Not with acks=0, or if the connection closed first.
  std::int64_t fault = 0;       // The id of the fault that hit it, or 0.
  std::string_view fault_kind;  // Such as drop-response.
};

}  // namespace understudy
