#include "runtime/settings/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "runtime/settings/settings.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::string_view blanks = " \t\f";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

std::string_view checked_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw std::invalid_argument("it is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return text;
}

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

// Without blanks at either end. Java would take a blank after a backslash for an escape, and end the entry there.
std::string_view take_line(std::string_view& text) {
  const auto line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return skip_blanks(line.substr(0, line.find_last_not_of(blanks) + 1));
}

// An odd number of backslashes escapes the end of the line.
bool continues(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

void append_utf8(std::string& text, unsigned code) {
  if (code >= 0x800) text += static_cast<char>(0xe0 | code >> 12);
  if (code >= 0x80) text += static_cast<char>((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
  text += static_cast<char>(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
}

// Takes text up to the first unescaped one of `ends`.
std::string take_escaped(std::string_view& rest, std::string_view ends, int line_number) {
  const auto next = [&rest] {
    const char letter = rest.front();
    rest.remove_prefix(1);
    return letter;
  };
  std::string text;
  while (!rest.empty() && ends.find(rest.front()) == std::string_view::npos) {
    if (const char letter = next(); letter != '\\' || rest.empty()) {
      text += letter;
    } else if (const char escape = next(); escape != 'u') {
      const auto control = std::string_view("tnrf").find(escape);
      text += control == std::string_view::npos ? escape : "\t\n\r\f"[control];
    } else {
      unsigned code = 0;
      const auto digits = rest.substr(0, 4);
      if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr - digits.data() != 4) {
        throw std::invalid_argument(
            fmt::format(R"(line {}: \u needs four hexadecimal digits; write \\ for a backslash)", line_number));
      }
      rest.remove_prefix(4);
      append_utf8(text, code);
    }
  }
  return text;
}

// As in Kafka's container images, one underscore is a dot, two are an underscore and three are a dash.
std::string setting_named_by(std::string_view variable) {
  if (variable.starts_with("CFG_")) variable.remove_prefix(std::string_view("CFG_").size());
  std::string name;
  while (!variable.empty()) {
    const auto run = std::min({variable.find_first_not_of('_'), variable.size(), std::size_t{3}});
    name += run == 0 ? variable.front() : "._-"[run - 1];
    variable.remove_prefix(std::max<std::size_t>(run, 1));
  }
  return lower_case(name);
}

}  // namespace

Properties parse_properties(std::string_view text) {
  text = checked_text(text);
  Properties properties;
  for (int line_number = 1; !text.empty(); ++line_number) {
    auto line = take_line(text);
    if (line.empty() || line.starts_with('#') || line.starts_with('!')) continue;
    std::string entry;
    for (; continues(line); line = take_line(text), ++line_number) entry += line.substr(0, line.size() - 1);
    entry += line;

    std::string_view rest = entry;
    const auto name = take_escaped(rest, "=: \t\f", line_number);
    rest = skip_blanks(rest);
    if (rest.starts_with('=') || rest.starts_with(':')) rest.remove_prefix(1);
    if (!entry.empty()) properties[name] = trim(take_escaped(rest, "", line_number));
  }
  return properties;
}

EnvironmentSettings settings_from_environment(const char* const* environment) {
  constexpr std::string_view prefix = "KAFKA_";
  EnvironmentSettings found;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const auto equals = entry.find('=');
    if (!entry.starts_with(prefix) || equals == std::string_view::npos) continue;
    const auto name = setting_named_by(entry.substr(prefix.size(), equals - prefix.size()));
    if (is_broker_setting(name)) {
      found.settings[name] = entry.substr(equals + 1);
    } else {
      found.unknown_variables.push_back(printable(entry.substr(0, equals)));
    }
  }
  std::ranges::sort(found.unknown_variables);
  return found;
}

std::string read_text_file(const std::string& path, std::size_t mebibytes_max) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::string block(1 << 16, '\0');
  while (file && text.size() <= mebibytes_max << 20) {
    file.read(block.data(), std::ssize(block));
    text.append(block, 0, static_cast<std::size_t>(file.gcount()));
  }
  if (!file.is_open() || file.bad()) throw std::invalid_argument(std::generic_category().message(errno));
  if (text.size() > mebibytes_max << 20) {
    throw std::invalid_argument(fmt::format("it is over {} MiB, too large for a file of its kind", mebibytes_max));
  }
  return std::string(checked_text(text));
}

Properties read_properties_file(const std::string& path) { return parse_properties(read_text_file(path, 1)); }

std::string properties_text(const Properties& settings) {
  std::string text;
  for (const auto& [name, value] : settings) {
    text += name + '=';
    for (const auto letter : value) {
      const auto code = static_cast<unsigned char>(letter);
      text += letter == '\\' || code < ' ' ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
    }
    text += '\n';
  }
  return text;
}

}  // namespace understudy
