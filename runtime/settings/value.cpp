#include "runtime/settings/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "runtime/text.hpp"

namespace understudy {
namespace {

[[noreturn]] void refuse(std::string_view name, std::string_view shown, std::string_view reason) {
  throw std::invalid_argument(fmt::format("Invalid value {} for configuration {}: {}", printable(shown), name, reason));
}

template <class Number>
Number read_number(std::string_view name, std::string_view text, std::string_view type) {
  const auto number = parse_number<Number>(text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text);
  if (!number || !std::isfinite(*number)) refuse(name, text, fmt::format("Not a number of type {}", type));
  return *number;
}

template <class Number>
void check_range(std::string_view name, const ValueRule& rule, Number number, std::string_view shown) {
  if (number < static_cast<Number>(rule.min)) refuse(name, shown, fmt::format("Value must be at least {}", rule.min));
  if (number > static_cast<Number>(rule.max))
    refuse(name, shown, fmt::format("Value must be no more than {}", rule.max));
}

void check_choice(std::string_view name, const ValueRule& rule, std::string_view text) {
  const auto choices = split_words(rule.choices);
  if (!choices.empty() && std::ranges::find(choices, text) == choices.end()) {
    refuse(name, text, "String must be one of: " + join(choices, ", "));
  }
}

Value read_list(std::string_view name, const ValueRule& rule, std::string_view text) {
  if (text.empty()) return {};
  auto items = split(text, ',');
  for (auto& item : items) {
    item = trim(item);
    if (rule.choices.empty()) continue;
    if (item.empty()) throw std::invalid_argument(fmt::format("Configuration '{}' values must not be empty.", name));
    check_choice(name, rule, item);
  }
  return {.text = join(items, ",")};
}

Value read_value(std::string_view name, const ValueRule& rule, std::string_view text) {
  switch (rule.type) {
    case ValueType::boolean: {
      const auto word = lower_case(text);
      if (word != "true" && word != "false") refuse(name, text, "Expected value to be either true or false");
      return {word, word == "true" ? 1 : 0};
    }
    case ValueType::int32:
    case ValueType::int64: {
      const std::int64_t number = rule.type == ValueType::int32 ? read_number<std::int32_t>(name, text, "INT")
                                                                : read_number<std::int64_t>(name, text, "LONG");
      check_range(name, rule, number, std::to_string(number));
      return {std::to_string(number), number};
    }
    case ValueType::real: {
      const auto number = read_number<double>(name, text, "DOUBLE");
      auto shown = fmt::format("{}", number);
      if (shown.find_first_of(".e") == std::string::npos) shown += ".0";
      check_range(name, rule, number, shown);
      return {.text = shown};
    }
    case ValueType::list:
      return read_list(name, rule, text);
    case ValueType::string:
      break;
  }
  check_choice(name, rule, text);
  return {.text = std::string(text)};
}

}  // namespace

Value parse_value(std::string_view name, const ValueRule& rule, std::string_view text) {
  auto value = read_value(name, rule, trim(text));
  if (const auto reason = rule.check != nullptr ? rule.check(name, value) : ""; !reason.empty()) {
    refuse(name, rule.type == ValueType::list ? "[" + join(split(value.text, ','), ", ") + "]" : value.text, reason);
  }
  return value;
}

}  // namespace understudy
