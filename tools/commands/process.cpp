#include "tools/commands/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

namespace understudy {
namespace {

void ask_to_stop(int /*signal*/ = 0) { ::kill(::getpid(), SIGTERM); }

}  // namespace

int checked_call(int result, const std::string& action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot " + action);
  return result;
}

sigset_t stop_signal_set() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

void hold_stop_signals(bool held) {
  const auto signals = stop_signal_set();
  pthread_sigmask(held ? SIG_BLOCK : SIG_UNBLOCK, &signals, nullptr);
}

void stop_on_hangup() {
  const bool under_nohup = std::signal(SIGHUP, ask_to_stop) == SIG_IGN;
  if (under_nohup) std::signal(SIGHUP, SIG_IGN);
}

void stop_when_stdin_closes() {
  std::thread([] {
    std::array<char, 4096> ignored{};
    // The parent may have left the pipe non-blocking.
    for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN};; ::poll(&input, 1, -1)) {
      const auto got = ::read(STDIN_FILENO, ignored.data(), ignored.size());
      if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) break;
    }
    ask_to_stop();
  }).detach();
}

std::optional<ExitStatus> Detachment::fork() {
  std::array<int, 2> ends{};
  checked_call(::pipe(ends.data()), "make a pipe");
  const auto child = checked_call(::fork(), "start a process");
  if (child == 0) {
    // Whatever else it inherited, such as a lock or a pipe, must not be held for as long as the cluster runs.
    ready_pipe_ = checked_call(::dup2(ends[1], STDERR_FILENO + 1), "move a pipe");
    ::closefrom(ready_pipe_ + 1);
    return std::nullopt;
  }
  ::close(ends[1]);
  char ready = 0;
  const auto got = ::read(ends[0], &ready, 1);
  ::close(ends[0]);
  if (got == 1) return ExitStatus::done;
  int status = 0;
  checked_call(::waitpid(child, &status, 0), "wait for the cluster's process");
  if (WIFSIGNALED(status)) throw std::runtime_error(fmt::format("the cluster died of signal {}", WTERMSIG(status)));
  return WEXITSTATUS(status) == raw(ExitStatus::wrong_usage) ? ExitStatus::wrong_usage : ExitStatus::failed;
}

void Detachment::complete(const std::string& log_file) const {
  const int log =
      checked_call(::open(log_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600), "open " + log_file);
  const int nothing = checked_call(::open("/dev/null", O_RDWR), "open /dev/null");
  ::setsid();
  ::dup2(nothing, STDIN_FILENO);
  ::dup2(nothing, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);
  checked_call(static_cast<int>(::write(ready_pipe_, "", 1)), "tell the parent process that the cluster is ready");
  for (const int descriptor : {log, nothing, ready_pipe_}) ::close(descriptor);
}

}  // namespace understudy
