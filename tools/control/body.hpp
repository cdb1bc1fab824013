// The bodies of control calls and of their answers. Slow to compile: include it from source files only.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/text.hpp"
#include "tools/control/api.hpp"
#include "tools/control/json.hpp"

namespace understudy {

// A request's body. Throws std::invalid_argument for anything but an object with the keys and types expected.
class Body {
 public:
  Body(const std::string& text, std::initializer_list<std::string_view> keys)
      : object_(Json::parse(text, nullptr, false)) {
    if (!object_.is_object()) throw std::invalid_argument("the body must be a JSON object");
    for (const auto& [key, value] : object_.get_ref<const Json::object_t&>()) {
      if (std::ranges::count(keys, key) == 0) {
        throw std::invalid_argument(fmt::format("unknown key {}; the keys are {}", quote(key), join(keys, ", ")));
      }
    }
  }

  [[nodiscard]] std::string text(const char* key) const {
    if (!has(key)) throw std::invalid_argument(quote(key) + " is required");
    if (!object_.at(key).is_string()) throw std::invalid_argument(quote(key) + " must be a string");
    return object_.at(key).get<std::string>();
  }

  [[nodiscard]] std::optional<std::string> optional_text(const char* key) const {
    return has(key) ? std::optional(text(key)) : std::nullopt;
  }

  [[nodiscard]] std::optional<Duration> duration(const char* key) const {
    if (!has(key)) return std::nullopt;
    if (!object_.at(key).is_string()) throw std::invalid_argument(quote(key) + R"( must be a string such as "5s")");
    return parse_duration(text(key));
  }

  [[nodiscard]] bool flag(const char* key) const {
    if (has(key) && !object_.at(key).is_boolean()) throw std::invalid_argument(quote(key) + " must be true or false");
    return has(key) && object_.at(key).get<bool>();
  }

  [[nodiscard]] std::optional<std::int64_t> optional_number(const char* key, std::uint64_t max = INT64_MAX) const {
    return has(key) ? std::optional(checked_number(key, object_.at(key), max)) : std::nullopt;
  }

  // One number, or a list of at least one.
  [[nodiscard]] std::vector<std::int64_t> numbers(const char* key, std::uint64_t max) const {
    if (!has(key) || object_.at(key).empty()) throw std::invalid_argument(quote(key) + " is required");
    if (!object_.at(key).is_array()) return {checked_number(key, object_.at(key), max)};
    std::vector<std::int64_t> list;
    for (const auto& item : object_.at(key)) list.push_back(checked_number(key, item, max));
    return list;
  }

 private:
  [[nodiscard]] bool has(const char* key) const { return object_.contains(key) && !object_.at(key).is_null(); }

  static std::int64_t checked_number(const char* key, const Json& value, std::uint64_t max) {
    if (value.is_number_unsigned() && value.get<std::uint64_t>() <= max) return value.get<std::int64_t>();
    throw std::invalid_argument(fmt::format("{} takes whole numbers from 0 to {}", quote(key), max));
  }

  Json object_;
};

[[nodiscard]] inline ControlResponse respond(const Json& body, int status = 200) { return {status, json_text(body)}; }

}  // namespace understudy
