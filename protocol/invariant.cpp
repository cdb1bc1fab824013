#include "protocol/invariant.hpp"

#include <fmt/core.h>

namespace understudy {

void violate_invariant(const char* condition, const char* file, int line) {
  throw InvariantViolation(fmt::format("{}:{}: invariant failed: {}", file, line, condition));
}

}  // namespace understudy
