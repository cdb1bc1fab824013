#pragma once

#include <type_traits>

#include "protocol/error_code.hpp"

namespace understudy::kafka {

// The first error anywhere in a response, in wire order.
template <class T>
[[nodiscard]] ErrorCode first_error([[maybe_unused]] const T& value) {
  auto found = ErrorCode::none;
  [[maybe_unused]] const auto look = [&found](const auto& part) {
    if (found == ErrorCode::none) found = first_error(part);
  };
  if constexpr (std::is_same_v<T, ErrorCode>) {
    found = value;
  } else if constexpr (requires { T::field_names; }) {
    value.fields([&](const auto&... fields) { (look(fields), ...); });
  } else if constexpr (requires { value.front().field_names; }) {
    for (const auto& element : value) look(element);
  }
  return found;
}

}  // namespace understudy::kafka
