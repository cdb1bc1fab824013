// A scenario's text as lines of words. docs/scenarios.md has the syntax.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace understudy::scenario {

// Something is wrong with one line, or has gone wrong in it.
class LineError : public std::runtime_error {
 public:
  LineError(int line, const std::string& message) : std::runtime_error(message), line_(line) {}
  [[nodiscard]] int line() const { return line_; }

 private:
  int line_;
};

struct Piece {
  std::string text;
  bool is_reference = false;  // $NAME or $NAME.FIELD, without the dollar.
};
using Word = std::vector<Piece>;

struct Line {
  enum class Must : std::uint8_t { succeed, fail, finish };

  int number = 0;    // Where it begins.
  std::string text;  // As it was written, on one line.
  std::string name;
  bool repeats = false;
  Must must = Must::succeed;
  bool background = false;
  std::vector<Word> words;  // At least one.

  [[nodiscard]] std::vector<std::string> expand(const std::function<std::string(const std::string&)>& value_of) const;
};

// Leaves out comments and blank lines. Throws LineError.
[[nodiscard]] std::vector<Line> read_lines(std::string_view text);

// Splits one command, such as `fault kill "leader:orders-0"`, in which a dollar is only a dollar. Throws
// std::invalid_argument.
[[nodiscard]] std::vector<std::string> read_words(std::string_view command);

// What `read_lines` reads back as this one word.
[[nodiscard]] std::string write_word(std::string_view word);

}  // namespace understudy::scenario
