#pragma once

#include <cstdint>
#include <utility>

#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

// SplitMix64. The standard library's distributions differ between versions, and a seed must mean the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    auto value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }

  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(below(static_cast<std::uint64_t>(high - low) + 1));
  }
  Duration between(Duration low, Duration high) { return Duration(between(low.count(), high.count())); }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  const auto& pick(const auto& choices) { return choices[below(choices.size())]; }

  void shuffle(auto& items) {
    for (auto size = items.size(); size > 1; --size) std::swap(items[size - 1], items[below(size)]);
  }

  // Its text starts with a letter, so that it is never taken for a command-line option.
  Uuid uuid() { return {next() >> 1, next()}; }

 private:
  std::uint64_t state_;
};

}  // namespace understudy
