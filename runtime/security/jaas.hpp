#pragma once

#include <string_view>

#include "protocol/messages/metadata.hpp"

namespace understudy {

// The options of a `sasl.jaas.config` value: MODULE FLAG NAME=VALUE...; Throws std::invalid_argument, whose message
// quotes none of it.
[[nodiscard]] Properties parse_jaas_options(std::string_view text);

// As a value in such a line.
[[nodiscard]] std::string jaas_string(std::string_view text);

}  // namespace understudy
