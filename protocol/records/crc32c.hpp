#pragma once

#include <cstdint>

#include "protocol/bytes.hpp"

namespace understudy {

// Pass the checksum of what came before to continue it.
[[nodiscard]] std::uint32_t crc32c(ByteSpan bytes, std::uint32_t before = 0);

}  // namespace understudy
