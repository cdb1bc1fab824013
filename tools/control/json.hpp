// Slow to compile: include it from source files only.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/time.hpp"

namespace understudy {

using Json = nlohmann::ordered_json;

// On one line, with every control character escaped. A user's text that is not UTF-8 does not make it throw.
[[nodiscard]] std::string json_text(const Json& value);

// To the microsecond.
[[nodiscard]] double in_milliseconds(Duration duration);

}  // namespace understudy
