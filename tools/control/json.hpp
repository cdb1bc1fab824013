// Slow to compile: include it from source files only.
#pragma once

#include <nlohmann/json.hpp>

namespace understudy {

using Json = nlohmann::ordered_json;

// On one line. A user's text that is not UTF-8 does not make it throw.
[[nodiscard]] inline std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace understudy
