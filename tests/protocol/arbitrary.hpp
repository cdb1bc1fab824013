// Seeded values for generated messages, and other helpers of the protocol's tests.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"

namespace understudy {

using Generator = std::mt19937_64;

inline std::string random_text(Generator& random, std::size_t size) {
  std::string text(size, ' ');
  for (auto& letter : text) letter = static_cast<char>('a' + random() % 26);
  return text;
}

template <class T>
void randomise(Generator& random, T& value) {
  // Sizes fall on both sides of a one-byte varint and of the size that is spliced.
  const auto some_text = [&random] { return random_text(random, random() % 16 == 0 ? random() % 700 : random() % 9); };
  if constexpr (std::is_same_v<T, bool>) {
    value = random() % 2 == 0;
  } else if constexpr (std::is_enum_v<T>) {
    value = T{static_cast<std::underlying_type_t<T>>(random())};
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = static_cast<T>(random());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = some_text();
  } else if constexpr (std::is_same_v<T, Bytes>) {
    value = Bytes::copy_of(some_text());
  } else if constexpr (std::is_same_v<T, BytesList>) {
    if (const auto text = some_text(); !text.empty()) value = {Bytes::copy_of(text)};
  } else if constexpr (requires { value.has_value(); }) {
    if (random() % 3 != 0) randomise(random, value.emplace());
  } else if constexpr (requires { value.size(); }) {
    value.resize(random() % 3);
    for (auto& element : value) randomise(random, element);
  } else {
    // Some fields keep their defaults, which a tagged field shows by its absence.
    value.fields([&](auto&... fields) { ((random() % 6 == 0 ? void() : randomise(random, fields)), ...); });
  }
}

inline std::string to_hex(const Bytes& bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const auto byte : bytes.span()) hex += {digits[byte >> 4U], digits[byte & 15U]};
  return hex;
}

// Ignores spaces.
inline Bytes from_hex(std::string hex) {
  std::erase(hex, ' ');
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return Bytes::copy_of(bytes);
}

// A copy with a few bytes changed, often to values that mean something in a length.
inline Bytes damaged(Generator& random, const Bytes& original) {
  auto copy = Bytes::copy_of(original.span());
  for (auto count = 1 + random() % 3; count > 0 && !copy.empty(); --count) {
    const auto value = random() % 2 == 0 ? random() : std::uint64_t{0xFF807F00} >> (8 * (random() % 4));
    copy.writable()[random() % copy.size()] = static_cast<std::uint8_t>(value);
  }
  return copy;
}

}  // namespace understudy
