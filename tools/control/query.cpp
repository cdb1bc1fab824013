#include "tools/control/query.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

#include "runtime/text.hpp"

namespace understudy {
namespace {

std::string decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const auto digits = text.substr(at + 1, 2);
    std::uint8_t code = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr - digits.data() != 2) {
      throw std::invalid_argument(quote(text) + " has a % without two hexadecimal digits after it");
    }
    decoded += static_cast<char>(code);
    at += 2;
  }
  return decoded;
}

std::string encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    encoded += std::isalnum(code) != 0 ? std::string(1, letter) : fmt::format("%{:02X}", code);
  }
  return encoded;
}

}  // namespace

Query::Query(std::string_view target, std::initializer_list<std::string_view> keys) {
  const auto mark = target.find('?');
  if (mark == std::string_view::npos) return;
  for (const auto pair : split(target.substr(mark + 1), '&')) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    const auto key = decode(pair.substr(0, equals));
    if (std::ranges::count(keys, key) == 0) {
      throw std::invalid_argument(
          fmt::format("unknown parameter {}; the parameters are {}", quote(key), join(keys, ", ")));
    }
    if (values_.contains(key)) throw std::invalid_argument(quote(key) + " is given twice");
    values_[key] = equals == std::string_view::npos ? "" : decode(pair.substr(equals + 1));
  }
}

bool has_parameter(std::string_view target, std::string_view key) try {
  return std::ranges::any_of(split(target.substr(target.find('?') + 1), '&'),
                             [key](std::string_view pair) { return decode(pair.substr(0, pair.find('='))) == key; });
} catch (const std::invalid_argument&) {
  return false;
}

std::optional<std::string> Query::text(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::string Query::required(const std::string& key) const {
  if (!values_.contains(key)) throw std::invalid_argument(quote(key) + " is required");
  return values_.at(key);
}

std::optional<std::int64_t> Query::number(const std::string& key, std::int64_t min, std::int64_t max) const {
  if (!values_.contains(key)) return std::nullopt;
  const auto number = parse_number<std::int64_t>(values_.at(key));
  if (number && *number >= min && *number <= max) return number;
  throw std::invalid_argument(fmt::format("{} must be a whole number from {} to {}", quote(key), min, max));
}

bool Query::flag(const std::string& key) const {
  const auto value = text(key).value_or("false");
  if (value.empty() || value == "true" || value == "false") return value != "false";
  throw std::invalid_argument(quote(key) + " must be true or false");
}

std::string Query::target(std::string_view path) const {
  std::string target(path);
  char separator = '?';
  for (const auto& [key, value] : values_) {
    target += fmt::format("{}{}={}", separator, key, encode(value));
    separator = '&';
  }
  return target;
}

}  // namespace understudy
