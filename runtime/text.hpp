// Reading what users type, and showing it back to them.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/time.hpp"

namespace understudy {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string upper_case(std::string_view text);
// Keeps empty parts, so it gives at least one.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::vector<std::string_view> split_words(std::string_view text);

// Strings, or numbers and ids.
template <class Range>
[[nodiscard]] std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text += before;
    if constexpr (std::is_convertible_v<decltype(part), std::string_view>) {
      text += part;
    } else {
      text += std::to_string(static_cast<std::int64_t>(part));
    }
    before = separator;
  }
  return text;
}

// Gives nothing unless the whole text is a number that fits.
template <class Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Such as 250ms, 1.5s, 5m, 2h or 7d. Throws std::invalid_argument.
[[nodiscard]] Duration parse_duration(std::string_view text);
[[nodiscard]] std::string duration_text(Duration duration);

// With a percent sign and two digits for each byte that is not a letter, a digit, a dash, an underscore or an inner
// dot.
[[nodiscard]] std::string url_encoded(std::string_view bytes);
[[nodiscard]] std::optional<std::string> url_decoded(std::string_view text);

// With control characters escaped, so that a user's text cannot forge a line or drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);
// Printable, in quotes, and cut short if it is long.
[[nodiscard]] std::string quote(std::string_view text);

// "; did you mean NAME?" if one of `names` is close to `typed`, or else empty.
[[nodiscard]] std::string suggestion(std::string_view typed, std::span<const std::string_view> names);

}  // namespace understudy
