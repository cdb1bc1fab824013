// The kinds of value that settings take, read as Kafka reads them and refused in Kafka's words.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace understudy {

// With Kafka's numbers for them in DescribeConfigs.
enum class ValueType : std::int8_t { boolean = 1, string = 2, int32 = 3, int64 = 5, real = 6, list = 7 };

struct Value {
  std::string text;         // As Kafka prints it.
  std::int64_t number = 0;  // An integer, or 1 for true.
};

struct ValueRule {
  ValueType type = ValueType::string;
  std::int64_t min = INT64_MIN;
  std::int64_t max = INT64_MAX;
  std::string_view choices;  // For a string or a list's items, separated by spaces. Empty allows any.
  // Gives the reason to refuse a value, or nothing.
  std::string (*check)(std::string_view name, const Value& value) = nullptr;
};

// Throws std::invalid_argument.
[[nodiscard]] Value parse_value(std::string_view name, const ValueRule& rule, std::string_view text);

}  // namespace understudy
