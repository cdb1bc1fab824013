#pragma once

#include <stdexcept>

namespace understudy {

// Bytes from a socket or a file that do not decode.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace understudy
