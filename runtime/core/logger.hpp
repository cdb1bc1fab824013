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
  enum class Format : std::uint8_t { text, json, simulated };

  Logger(LogLevel level, Format format);

  [[nodiscard]] bool logs(LogLevel level) const { return level >= level_; }
  // Control characters are escaped, so that a client's text cannot forge a line.
  void write(LogLevel level, NodeId node, Instant now, const std::string& text);

 private:
  LogLevel level_;
  Format format_;
  std::shared_ptr<spdlog::logger> sink_;
};

}  // namespace understudy
