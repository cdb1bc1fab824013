#include "runtime/core/logger.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <nlohmann/json.hpp>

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

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Logger::Logger(LogLevel level, Format format)
    : level_(level),
      format_(format),
      sink_(std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
  sink_->set_level(spdlog::level::debug);
  if (format == Format::json) {
    sink_->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})", spdlog::pattern_time_type::utc);
  } else {
    sink_->set_pattern(format == Format::text ? "%H:%M:%S.%e %-7l %v" : "%-7l %v");
  }
}

void Logger::write(LogLevel level, NodeId node, Instant now, const std::string& text) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  const std::chrono::duration<double> seconds = now.time_since_epoch();
  const auto time = format_ == Format::simulated ? fmt::format("{:.6f} ", seconds.count()) : "";
  const auto line = format_ == Format::json
                        ? fmt::format(R"("node":"{}","message":{})", node_name(node), json_string(text))
                        : fmt::format("{}[{}] {}", time, node_name(node), escape(text));
  sink_->log(levels.at(raw(level)), spdlog::string_view_t(line));
}

}  // namespace understudy
