#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace understudy {

// Converts between the machine's byte order and the network's, either way.
template <std::integral Integer>
[[nodiscard]] constexpr Integer big_endian(Integer value) {
  const auto bits = static_cast<std::make_unsigned_t<Integer>>(value);
  if constexpr (sizeof(Integer) == 1 || std::endian::native == std::endian::big) {
    return static_cast<Integer>(bits);
  } else if constexpr (sizeof(Integer) == 2) {
    return static_cast<Integer>(__builtin_bswap16(bits));
  } else if constexpr (sizeof(Integer) == 4) {
    return static_cast<Integer>(__builtin_bswap32(bits));
  } else {
    return static_cast<Integer>(__builtin_bswap64(bits));
  }
}

template <std::integral Integer>
[[nodiscard]] Integer load_big_endian(const std::uint8_t* from) {
  Integer value;
  std::memcpy(&value, from, sizeof value);
  return big_endian(value);
}

template <std::integral Integer>
void store_big_endian(std::uint8_t* to, Integer value) {
  value = big_endian(value);
  std::memcpy(to, &value, sizeof value);
}

}  // namespace understudy
