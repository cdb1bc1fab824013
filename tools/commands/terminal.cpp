#include "tools/commands/terminal.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace understudy {
namespace {

constexpr std::string_view erase_line = "\x1b[K";

bool put_on(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

void Terminal::write(std::string_view text) {
  erase_progress();
  if (!put_on(stdout, text)) throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void Terminal::write_error(std::string_view text) {
  erase_progress();
  put_on(stderr, text);
}

bool Terminal::shows_progress() const { return ::isatty(STDERR_FILENO) == 1; }

void Terminal::progress(std::string_view text) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_progress_ || !shows_progress()) return;
  next_progress_ = now + 100ms;
  has_progress_ = true;
  // With wrapping off, a long text stays on the one line that will be erased.
  put_on(stderr, fmt::format("{}\x1b[?7l{}\x1b[?7h\r", erase_line, printable(text)));
}

void Terminal::erase_progress() {
  if (std::exchange(has_progress_, false)) put_on(stderr, erase_line);
}

}  // namespace understudy
