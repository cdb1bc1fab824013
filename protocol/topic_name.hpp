#pragma once

#include <string_view>

#include "protocol/error_code.hpp"

namespace understudy {

// None, or INVALID_TOPIC_EXCEPTION in Kafka's words.
[[nodiscard]] Failure check_topic_name(std::string_view name);

}  // namespace understudy
