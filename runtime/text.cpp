#include "runtime/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <stdexcept>

namespace understudy {
namespace {

constexpr std::string_view spaces = " \t\r\n\f";
constexpr std::size_t quoted_size_max = 260;
constexpr Duration duration_max = 24h * 365;

struct Unit {
  std::string_view suffix;
  Duration length;
};

constexpr std::array<Unit, 5> units{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    auto diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const auto replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

// U+0080 to U+009F in UTF-8, which some terminals obey as they do escape sequences.
bool starts_with_c1_control(std::string_view text) {
  return text.size() >= 2 && text[0] == '\xc2' && (static_cast<unsigned char>(text[1]) & 0xe0U) == 0x80;
}

}  // namespace

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const auto end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.push_back(text.substr(0, text.find_first_of(spaces)));
  }
  return words;
}

Duration parse_duration(std::string_view text) {
  const auto digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto count = parse_number<double>(text.substr(0, digits));
  const auto suffix = trim(text.substr(digits));
  if (count == 0 && suffix.empty()) return {};
  const auto* unit = std::ranges::find(units, suffix, &Unit::suffix);
  if (!count || unit == units.end()) {
    throw std::invalid_argument(quote(text) +
                                " is not a duration; write a number and a unit, such as 500ms, 30s or 5m");
  }
  if (*count * unit->length > duration_max) throw std::invalid_argument(quote(text) + " is longer than a year");
  return std::chrono::round<Duration>(*count * unit->length);
}

std::string duration_text(Duration duration) {
  for (const auto& unit : units) {
    if (duration >= unit.length && duration % unit.length == 0ns) {
      return fmt::format("{}{}", duration / unit.length, unit.suffix);
    }
  }
  return fmt::format("{}ms", duration / 1ms);
}

std::string printable(std::string_view text) {
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto code = static_cast<unsigned char>(text[at]);
    if (starts_with_c1_control(text.substr(at))) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else {
      shown += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, text[at]);
    }
  }
  return shown;
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, quoted_size_max)), text.size() > quoted_size_max ? "..." : "");
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> names) {
  const auto lower = lower_case(typed.substr(0, quoted_size_max));
  std::string_view best;
  auto best_distance = std::max<std::size_t>(2, lower.size() / 3) + 1;
  for (const auto name : names) {
    if (const auto distance = edit_distance(lower, lower_case(name)); distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean {}?", best);
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  std::ranges::transform(upper, upper.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return upper;
}

std::string url_encoded(std::string_view bytes) {
  std::string encoded;
  for (const unsigned char letter : bytes) {
    // No znode may be called . or ..
    const bool plain =
        std::isalnum(letter) != 0 || letter == '-' || letter == '_' || (letter == '.' && !encoded.empty());
    encoded += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return encoded;
}

std::optional<std::string> url_decoded(std::string_view text) {
  const auto parts = split(text, '%');
  std::string bytes(parts.front());
  for (const auto part : std::span(parts).subspan(1)) {
    std::uint8_t letter = 0;
    const auto digits = part.substr(0, 2);
    if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), letter, 16).ptr != digits.end())
      return std::nullopt;
    (bytes += static_cast<char>(letter)) += part.substr(2);
  }
  return bytes;
}

}  // namespace understudy
