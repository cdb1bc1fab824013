#include "protocol/topic_name.hpp"

#include <fmt/core.h>

namespace understudy {

Failure check_topic_name(std::string_view name) {
  constexpr std::size_t size_max = 249;
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  const auto invalid = [](const std::string& reason) {
    return Failure{ErrorCode::invalid_topic_exception, "Topic name is invalid: " + reason};
  };
  if (name.empty()) return invalid("the empty string is not allowed");
  if (name == "." || name == "..") return invalid(fmt::format("'{}' is not allowed", name));
  if (name.size() > size_max) {
    return invalid(fmt::format("the length of '{}' is longer than the max allowed length {}", name, size_max));
  }
  if (name.find_first_not_of(allowed) != std::string_view::npos) {
    return invalid(
        fmt::format("'{}' contains one or more characters other than ASCII alphanumerics, '.', '_' and '-'", name));
  }
  return {};
}

}  // namespace understudy
