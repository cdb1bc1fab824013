#include "tools/scenario/lines.hpp"

#include <algorithm>
#include <cctype>

#include "runtime/text.hpp"

namespace understudy::scenario {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view no_break_space = "\xc2\xa0";

bool begins_name(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }
bool continues_name(char letter) { return begins_name(letter) || (letter >= '0' && letter <= '9'); }

bool is_name(std::string_view text) {
  return !text.empty() && begins_name(text.front()) && std::ranges::all_of(text, continues_name);
}

std::string with_unix_line_ends(std::string_view text) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!text.substr(at).starts_with("\r\n")) plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain + '\n';
}

struct Token {
  Word word;
  std::string source;  // So that a quoted & or ! is an ordinary word.
};

class Lexer {
 public:
  Lexer(std::string_view text, bool has_references)
      : text_(with_unix_line_ends(text)), rest_(text_), has_references_(has_references) {}

  [[nodiscard]] bool ended() const { return rest_.empty(); }
  [[nodiscard]] int line() const { return line_; }

  std::vector<Token> take_line() {
    first_line_ = line_;
    std::vector<Token> tokens;
    while (skip_blanks()) {
      const auto before = rest_;
      word_ = {{}};
      rest_.front() == '{' ? take_json() : take_word();
      tokens.push_back({std::move(word_), join(split_words(before.substr(0, before.size() - rest_.size())), " ")});
    }
    return tokens;
  }

 private:
  char take() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\n') ++line_;
    return letter;
  }

  // The size of the blank that comes next, or 0. A backslash that ends a line is one, with that line's end.
  [[nodiscard]] std::size_t blank_size() const {
    if (rest_.starts_with(' ') || rest_.starts_with('\t') || rest_.starts_with('\f')) return 1;
    if (rest_.starts_with(no_break_space)) return no_break_space.size();
    if (!rest_.starts_with('\\')) return 0;
    const auto end = rest_.find_first_not_of(" \t", 1);
    return rest_[end] == '\n' ? end + 1 : 0;
  }

  // Gives false once it has passed the line's end.
  bool skip_blanks() {
    while (auto size = blank_size()) {
      for (; size > 0; --size) take();
    }
    if (rest_.starts_with('#')) rest_.remove_prefix(rest_.find('\n'));
    if (!rest_.empty() && rest_.front() != '\n') return true;
    if (!rest_.empty()) take();
    return false;
  }

  void take_word() {
    while (rest_.front() != '\n' && blank_size() == 0) {
      if (rest_.front() == '\'' || rest_.front() == '"') {
        take_quoted(take());
      } else if (rest_.front() == '&' && has_text()) {
        if (trim(rest_.substr(1, rest_.find('\n') - 1)).empty()) return;
        take_letter();
      } else if (rest_.front() == '\\') {
        take_escaped();
      } else {
        take_letter();
      }
    }
  }

  [[nodiscard]] bool has_text() const { return word_.size() > 1 || !word_.front().text.empty(); }

  void take_quoted(char mark) {
    while (rest_.front() != mark) {
      if (rest_.front() == '\n') throw LineError(line_, std::string("a ") + mark + " is not closed on its line");
      if (mark == '\'') {
        word_.back().text += take();
      } else if (rest_.starts_with("\\\"") || rest_.starts_with("\\\\") || rest_.starts_with("\\$")) {
        take_escaped();
      } else {
        take_letter();
      }
    }
    take();
  }

  // An object is one word up to its closing brace, with its quotes, and may span lines.
  void take_json() {
    bool in_string = false;
    for (int depth = 0; depth > 0 || !has_text(); take_letter()) {
      if (rest_.empty() || (in_string && rest_.front() == '\n')) {
        throw LineError(in_string ? line_ : first_line_,
                        in_string ? "a string in the JSON is not closed" : "a { in the JSON is not closed");
      }
      const char letter = rest_.front();
      if (letter == '"') in_string = !in_string;
      if (in_string && letter == '\\' && rest_[1] != '\n') word_.back().text += take();
      if (!in_string && letter == '{') ++depth;
      if (!in_string && letter == '}') --depth;
    }
  }

  void take_escaped() {
    take();
    word_.back().text += take();
  }

  // Or a whole reference.
  void take_letter() {
    const bool braced = rest_.starts_with("${");
    const std::size_t start = braced ? 2 : 1;
    if (!has_references_ || !rest_.starts_with('$') || !begins_name(rest_[start])) {
      word_.back().text += take();
      return;
    }
    auto end = start;
    while (continues_name(rest_[end]) || (rest_[end] == '.' && continues_name(rest_[end + 1]))) ++end;
    if (braced && rest_[end] != '}') throw LineError(line_, "a ${ is not closed; write ${NAME} or ${NAME.FIELD}");
    word_.push_back({std::string(rest_.substr(start, end - start)), true});
    word_.emplace_back();
    rest_.remove_prefix(braced ? end + 1 : end);
  }

  std::string text_;  // It ends with a line's end, so a look ahead from any other letter stays inside it.
  std::string_view rest_;
  bool has_references_;
  int line_ = 1;
  int first_line_ = 1;
  Word word_;
};

Line make_line(int number, std::span<Token> tokens) {
  Line line{.number = number};
  for (const auto& token : tokens) line.text += (line.text.empty() ? "" : " ") + token.source;
  const auto take_if = [&tokens](std::string_view source) {
    const bool found = !tokens.empty() && tokens.front().source == source;
    if (found) tokens = tokens.subspan(1);
    return found;
  };
  line.background = tokens.back().source == "&";
  if (line.background) tokens = tokens.first(tokens.size() - 1);
  if (tokens.size() > 1 && tokens[1].source == "=") {
    line.name = tokens.front().source;
    if (!is_name(line.name)) throw LineError(number, quote(line.name) + " is not a name; use letters, digits and _");
    tokens = tokens.subspan(2);
  }
  line.repeats = take_if("eventually");
  if (take_if("!")) {
    line.must = Line::Must::fail;
  } else if (take_if("?")) {
    line.must = Line::Must::finish;
  }
  if (tokens.empty()) throw LineError(number, "a command is missing");
  for (auto& token : tokens) {
    if (token.source == "&" || token.source == "&&" || token.source == "|" || token.source == ";") {
      throw LineError(number, quote(token.source) + " cannot join commands; give each its own line");
    }
    line.words.push_back(std::move(token.word));
  }
  return line;
}

}  // namespace

std::vector<std::string> Line::expand(const std::function<std::string(const std::string&)>& value_of) const {
  std::vector<std::string> expanded;
  for (const auto& word : words) {
    auto& joined = expanded.emplace_back();
    for (const auto& piece : word) joined += piece.is_reference ? value_of(piece.text) : piece.text;
  }
  return expanded;
}

std::vector<Line> read_lines(std::string_view text) {
  std::vector<Line> lines;
  for (Lexer lexer(text, true); !lexer.ended();) {
    const auto number = lexer.line();
    if (auto tokens = lexer.take_line(); !tokens.empty()) lines.push_back(make_line(number, tokens));
  }
  return lines;
}

std::vector<std::string> read_words(std::string_view command) {
  std::vector<std::string> words;
  try {
    for (Lexer lexer(command, false); !lexer.ended();) {
      for (auto& token : lexer.take_line()) words.push_back(std::move(token.word.front().text));
    }
  } catch (const LineError& error) {
    throw std::invalid_argument(error.what());
  }
  return words;
}

std::string write_word(std::string_view word) {
  const auto is_plain = [](char letter) {
    return continues_name(letter) || std::string_view("-.,:=/@+[]").find(letter) != std::string_view::npos;
  };
  if (word != "=" && !word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : printable({&letter, 1});
  return quoted + "'";
}

}  // namespace understudy::scenario
