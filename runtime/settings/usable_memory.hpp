#pragma once

#include <cstdint>

namespace understudy {

// The least of the machine's memory, the container's, and the process's own limits.
[[nodiscard]] std::int64_t usable_memory_bytes();

}  // namespace understudy
