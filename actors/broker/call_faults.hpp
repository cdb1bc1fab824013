#pragma once

#include <optional>
#include <string_view>

#include "protocol/bytes.hpp"
#include "runtime/request_faults.hpp"

namespace understudy {

// The request faults that struck one call. Those that make it wait are cleared as they let go of it.
struct CallFaults {
  SharedRequestRule first;  // The one that reports name.
  SharedRequestRule error;
  SharedRequestRule delay;
  SharedRequestRule hold_request;
  SharedRequestRule hold_response;
  bool drops_response = false;
  bool was_held = false;
  Bytes held_body;
  std::optional<Instant> answer_due;  // Set once a delayed answer is ready.

  void add(const SharedRequestRule& rule) {
    if (!first) first = rule;
    switch (rule->effect) {
      case RequestEffect::error:
        error = rule;
        break;
      case RequestEffect::delay:
        delay = rule;
        break;
      case RequestEffect::drop_response:
        drops_response = true;
        break;
      case RequestEffect::hold_request:
        hold_request = rule;
        was_held = true;
        break;
      case RequestEffect::hold_response:
        hold_response = rule;
        break;
    }
  }

  // As users name the fault.
  [[nodiscard]] std::string_view kind() const {
    if (first->effect == RequestEffect::error) return "error";
    if (first->effect == RequestEffect::delay) return "delay";
    return first->effect == RequestEffect::drop_response ? "drop-response" : "hold";
  }
};

}  // namespace understudy
