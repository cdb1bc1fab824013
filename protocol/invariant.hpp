#pragma once

#include <stdexcept>

namespace understudy {

// Our own bug. It stops the process, or fails the seed in a simulation.
class InvariantViolation : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void violate_invariant(const char* condition, const char* file, int line);

}  // namespace understudy

// Stays on in release builds. Never use it for bad input or a stale message.
#define INVARIANT(...) ((__VA_ARGS__) ? void() : ::understudy::violate_invariant(#__VA_ARGS__, __FILE_NAME__, __LINE__))
