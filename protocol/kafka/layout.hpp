// The schemas as tables, for code that handles every API without being compiled for each.
#pragma once

#include <span>
#include <string_view>

#include "protocol/kafka/api.hpp"

namespace understudy::kafka {

enum class FieldType : std::uint8_t {
  boolean,
  int8,
  int16,
  uint16,
  int32,
  int64,
  float64,
  error,
  uuid,
  string,
  bytes,
  records,
  structure,
};

struct VersionRange {
  std::int16_t first = 0;
  std::int16_t last = -1;

  [[nodiscard]] constexpr bool has(std::int16_t version) const { return version >= first && version <= last; }
};

struct FieldLayout {
  std::string_view name;
  FieldType type = FieldType::structure;  // Of one element, for an array.
  bool is_array = false;
  VersionRange versions;
  VersionRange nullable;
  std::int32_t tag = -1;
  std::int64_t initial_value = 0;
  const FieldLayout* first_field = nullptr;
  std::size_t field_count = 0;

  // Of a structure.
  [[nodiscard]] std::span<const FieldLayout> fields() const { return {first_field, field_count}; }
};

struct ApiLayout {
  std::int16_t key = 0;
  FieldLayout request;
  FieldLayout response;
};

// One for each of `known_apis`.
[[nodiscard]] std::span<const ApiLayout> api_layouts();

}  // namespace understudy::kafka
