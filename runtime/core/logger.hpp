#pragma once

#include <memory>
#include <string>

#include "runtime/context.hpp"

namespace spdlog {
class logger;
}

namespace understudy {

// Writes lines to standard error, each with its node's name.
class Logger {
 public:
  enum class Clock : std::uint8_t { wall, simulated };

  Logger(LogLevel level, Clock clock);

  [[nodiscard]] bool logs(LogLevel level) const { return level >= level_; }
  // Control characters are escaped, so that a client's text cannot forge a line.
  void write(LogLevel level, NodeId node, Instant now, const std::string& text);

 private:
  LogLevel level_;
  Clock clock_;
  std::shared_ptr<spdlog::logger> sink_;
};

}  // namespace understudy
