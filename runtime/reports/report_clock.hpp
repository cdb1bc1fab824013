#pragma once

#include "runtime/context.hpp"

namespace understudy {

// The recorder's clock, for times that are only reported. Unlike Context::now, it moves while a live actor works, and
// is the same on every loop. It counts stalls too, so nothing may be decided by it.
[[nodiscard]] Instant report_clock(Context& context);

}  // namespace understudy
