// Child processes and temporary directories for tests that run real programs.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace understudy {

using Words = std::vector<std::string>;

[[nodiscard]] inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    auto pattern = (std::filesystem::temp_directory_path() / "understudy-test-XXXXXX").string();
    if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

  void write(const std::string& name, const std::string& text) const { std::ofstream(path_ / name) << text; }
  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name).rdbuf();
    return text.str();
  }

  // Every file's bytes, and every directory, to show that nothing changed.
  [[nodiscard]] std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path_)) {
      all[entry.path()] = entry.is_directory() ? "" : read(entry.path());
    }
    return all;
  }

 private:
  std::filesystem::path path_;
};

struct ProcessOptions {
  Words environment;      // NAME=VALUE. Of the test's own variables, KAFKA_* and UNDERSTUDY_* are left out.
  std::string directory;  // Where it runs. Empty for the test's.
};

struct ProcessResult {
  int status = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;
};

// Killed when this object goes, or the thread that made it does. A call that has waited `patience` throws. The
// process's output is collected only during calls, so one that writes more than a MiB meanwhile blocks.
class Process {
 public:
  static constexpr std::chrono::seconds patience{600};

  explicit Process(Words words, const ProcessOptions& options = {}) {
    std::signal(SIGPIPE, SIG_IGN);
    auto environment = options.environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string text = *entry;
      const auto replaces = [&](const auto& given) { return given.starts_with(text.substr(0, text.find('=') + 1)); };
      if (text.starts_with("KAFKA_") || text.starts_with("UNDERSTUDY_")) continue;
      if (std::ranges::none_of(options.environment, replaces)) environment.push_back(text);
    }
    std::array<int, 3> childs_ends{};
    for (std::size_t stream = 0; stream < pipes_.size(); ++stream) {
      std::array<int, 2> ends{};
      if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
      if (stream == STDIN_FILENO) std::swap(ends[0], ends[1]);
      ::fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
      ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
      pipes_[stream] = ends[0];
      childs_ends[stream] = ends[1];
    }
    const auto arguments = pointers(words);
    const auto variables = pointers(environment);
    pid_ = ::fork();
    if (pid_ < 0) throw std::runtime_error("cannot start " + words.front());
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      std::signal(SIGPIPE, SIG_DFL);
      for (int stream = 0; const int end : childs_ends) ::dup2(end, stream++);
      if (options.directory.empty() || ::chdir(options.directory.c_str()) == 0) {
        ::execvpe(arguments.front(), arguments.data(), variables.data());
      }
      ::_exit(127);
    }
    for (const int end : childs_ends) ::close(end);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    signal(SIGKILL);
    if (!reaped_) ::waitpid(pid_, nullptr, 0);
    for (std::size_t stream = 0; stream < pipes_.size(); ++stream) close_pipe(stream);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const {
    if (!reaped_) ::kill(pid_, number);
  }

  void write(std::string input) {
    unsent_ = std::move(input);
    pump_until([this] { return unsent_.empty(); });
  }
  void close_input() { close_pipe(STDIN_FILENO); }

  // The next line of standard output, without its end.
  std::string read_line() {
    const auto line_end = [this] { return result_.out.find('\n', lines_read_); };
    pump_until([&] { return line_end() != std::string::npos || pipes_[STDOUT_FILENO] < 0; });
    if (line_end() == std::string::npos) throw std::runtime_error("the process ended early: " + wait().err);
    const auto start = std::exchange(lines_read_, line_end() + 1);
    return result_.out.substr(start, lines_read_ - start - 1);
  }

  // All that it has written to standard error, once that has a whole line with `text`.
  std::string read_errors_until(const std::string& text) {
    const auto& err = result_.err;
    pump_until([&] { return err.find('\n', err.find(text)) != std::string::npos || pipes_[STDERR_FILENO] < 0; });
    return err;
  }

  // Waits for it to end, and gives all that it wrote.
  ProcessResult wait() {
    pump_until([this] { return pipes_[STDOUT_FILENO] < 0 && pipes_[STDERR_FILENO] < 0; });
    if (int status = 0; !std::exchange(reaped_, true) && ::waitpid(pid_, &status, 0) == pid_) {
      result_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return result_;
  }

 private:
  static std::vector<char*> pointers(Words& words) {
    std::vector<char*> list(words.size() + 1);
    std::ranges::transform(words, list.begin(), [](std::string& word) { return word.data(); });
    return list;
  }

  void close_pipe(std::size_t stream) {
    if (pipes_[stream] >= 0) ::close(std::exchange(pipes_[stream], -1));
  }

  void collect(std::size_t stream, std::string& text) {
    std::array<char, 1 << 16> chunk{};
    const auto got = ::read(pipes_[stream], chunk.data(), chunk.size());
    got > 0 ? void(text.append(chunk.data(), static_cast<std::size_t>(got))) : close_pipe(stream);
  }

  void pump_until(const std::function<bool()>& done) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the process is stuck: " + result_.err);
      std::array<pollfd, 3> events{
          {{unsent_.empty() ? -1 : pipes_[0], POLLOUT, 0}, {pipes_[1], POLLIN, 0}, {pipes_[2], POLLIN, 0}}};
      ::poll(events.data(), events.size(), 1000);
      if (events[STDIN_FILENO].revents != 0) {
        const auto sent = ::write(pipes_[STDIN_FILENO], unsent_.data(), unsent_.size());
        unsent_.erase(0, sent < 0 ? std::string::npos : static_cast<std::size_t>(sent));
      }
      if (events[STDOUT_FILENO].revents != 0) collect(STDOUT_FILENO, result_.out);
      if (events[STDERR_FILENO].revents != 0) collect(STDERR_FILENO, result_.err);
    }
  }

  pid_t pid_ = -1;
  bool reaped_ = false;
  std::array<int, 3> pipes_{};
  std::string unsent_;
  std::size_t lines_read_ = 0;
  ProcessResult result_;
};

inline ProcessResult run_process(Words words, std::string input = {}, const ProcessOptions& options = {}) {
  Process process(std::move(words), options);
  process.write(std::move(input));
  process.close_input();
  return process.wait();
}

}  // namespace understudy
