// What every generated message needs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/error_code.hpp"
#include "protocol/fields.hpp"
#include "protocol/ids.hpp"

namespace understudy::kafka {

class Reader;
class Writer;

struct ApiInfo {
  std::int16_t key = 0;
  std::string_view name;
  std::int16_t min_version = 0;
  std::int16_t max_version = 0;
  std::int16_t first_flexible_version = 0;

  [[nodiscard]] constexpr bool has_version(std::int16_t version) const {
    return version >= min_version && version <= max_version;
  }
  [[nodiscard]] constexpr bool is_flexible(std::int16_t version) const { return version >= first_flexible_version; }
};

// Every API that has a schema, in order of key. A broker advertises only those that it handles.
[[nodiscard]] std::span<const ApiInfo> known_apis();
// Null for an API without a schema.
[[nodiscard]] const ApiInfo* find_api(std::int16_t key);

}  // namespace understudy::kafka
