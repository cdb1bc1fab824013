#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace understudy {

// The query string of a call. Whatever is wrong with it throws std::invalid_argument.
class Query {
 public:
  Query() = default;
  // `target` is a path, perhaps with a query string, whose keys must be among `keys`.
  Query(std::string_view target, std::initializer_list<std::string_view> keys);

  [[nodiscard]] std::optional<std::string> text(const std::string& key) const;
  [[nodiscard]] std::string required(const std::string& key) const;
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& key, std::int64_t min, std::int64_t max) const;
  [[nodiscard]] bool flag(const std::string& key) const;

  void set(const std::string& key, std::string value) { values_[key] = std::move(value); }
  // The path with this query string.
  [[nodiscard]] std::string target(std::string_view path) const;

 private:
  std::map<std::string, std::string> values_;
};

// False for a malformed query string too.
[[nodiscard]] bool has_parameter(std::string_view target, std::string_view key);

}  // namespace understudy
