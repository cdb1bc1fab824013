#include "runtime/core/logger.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace understudy {
namespace {

std::string escape(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    escaped += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

Logger::Logger(LogLevel level, Clock clock)
    : level_(level),
      clock_(clock),
      sink_(std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
  sink_->set_level(spdlog::level::debug);
  sink_->set_pattern(clock == Clock::wall ? "%H:%M:%S.%e %-7l %v" : "%-7l %v");
}

void Logger::write(LogLevel level, NodeId node, Instant now, const std::string& text) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  const std::chrono::duration<double> seconds = now.time_since_epoch();
  const auto time = clock_ == Clock::simulated ? fmt::format("{:.6f} ", seconds.count()) : "";
  const auto line = fmt::format("{}[{}] {}", time, node_name(node), escape(text));
  sink_->log(levels.at(raw(level)), spdlog::string_view_t(line));
}

}  // namespace understudy
