#pragma once

#include <vector>

#include "protocol/kafka/api.hpp"

namespace understudy {

// By key.
[[nodiscard]] std::vector<const kafka::ApiInfo*> served_api_infos();

}  // namespace understudy
