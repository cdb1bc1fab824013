#include "runtime/security/jaas.hpp"

#include <stdexcept>

#include "runtime/text.hpp"

namespace understudy {
namespace {

// A bare word, or one in quotes with backslash escapes.
std::string take_jaas_word(std::string_view& rest) {
  rest = trim(rest);
  if (!rest.starts_with('"') && !rest.starts_with('\'')) {
    const auto word = rest.substr(0, rest.find_first_of(" \t\r\n=;"));
    rest.remove_prefix(word.size());
    return std::string(word);
  }
  std::string word;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest.front()) {
      rest.remove_prefix(at + 1);
      return word;
    }
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    word += rest[at];
  }
  throw std::invalid_argument("a quotation mark is never closed");
}

bool take_jaas_mark(std::string_view& rest, char mark) {
  rest = trim(rest);
  if (!rest.starts_with(mark)) return false;
  rest.remove_prefix(1);
  return true;
}

}  // namespace

Properties parse_jaas_options(std::string_view text) {
  const auto module = take_jaas_word(text);
  const auto flag = lower_case(take_jaas_word(text));
  if (module.empty() || (flag != "required" && flag != "requisite" && flag != "sufficient" && flag != "optional")) {
    throw std::invalid_argument("it must begin with a login module and the word `required`");
  }
  Properties options;
  while (!take_jaas_mark(text, ';')) {
    if (text.empty()) throw std::invalid_argument("it must end in a semicolon");
    const auto name = take_jaas_word(text);
    if (name.empty() || !take_jaas_mark(text, '=')) {
      throw std::invalid_argument("option " + std::to_string(options.size() + 1) + R"( is not NAME="VALUE")");
    }
    options[name] = take_jaas_word(text);
  }
  if (!trim(text).empty()) throw std::invalid_argument("it may name only one login module");
  return options;
}

std::string jaas_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) (quoted += letter == '"' || letter == '\\' ? "\\" : "") += letter;
  return quoted + '"';
}

}  // namespace understudy
