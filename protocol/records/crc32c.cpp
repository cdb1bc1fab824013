#include "protocol/records/crc32c.hpp"

#include <isa-l/crc.h>

#include <algorithm>

namespace understudy {

std::uint32_t crc32c(ByteSpan bytes, std::uint32_t before) {
  constexpr std::size_t step_max = std::size_t{1} << 30U;  // ISA-L takes an int.
  auto state = ~before;
  while (!bytes.empty()) {
    const auto step = std::min(bytes.size(), step_max);
    state = crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(step), state);
    bytes = bytes.subspan(step);
  }
  return ~state;
}

}  // namespace understudy
