#include "tools/exec/program.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>

#include "runtime/text.hpp"

namespace understudy {
namespace {

// What is left gets SIGTERM, and after this long SIGKILL. What even that cannot end is given up after as long again.
constexpr Duration grace = 2s;
constexpr std::size_t order_bytes_max = 1 << 17;

// An order to the keeper is one packet: one of these, and then the variables or a signal's number.
constexpr char start_order = 's';
constexpr char signal_order = 'k';
constexpr char terminal_signal_order = 't';  // The terminal has sent it to the whole group, the program included.

int checked(int result, const char* action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), action);
  return result;
}

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

void send_order(int channel, const std::string& order) { ::send(channel, order.data(), order.size(), MSG_NOSIGNAL); }

// Gives whether the channel, and not a signal, ended the wait.
bool await_channel(int channel, int signals, signalfd_siginfo& signal) {
  std::array<pollfd, 2> events{{{channel, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (true) {
    if (::poll(events.data(), events.size(), -1) <= 0) continue;
    if (events[0].revents != 0) return true;
    if (::read(signals, &signal, sizeof signal) > 0) return false;
  }
}

std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto process = parse_number<pid_t>(entry.path().filename().string());
    if (!process) continue;
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    std::string status;
    std::ifstream file(entry.path() / "stat");
    std::getline(file, status, '\0');
    const auto fields = split_words(std::string_view(status).substr(status.rfind(')') + 1));
    if (fields.size() > 1 && parse_number<pid_t>(fields[1]) == ::getpid()) children.push_back(*process);
  }
  return children;
}

class Keeper {
 public:
  Keeper(std::vector<std::string> words, int channel) : words_(std::move(words)), channel_(channel) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    // What kills the cluster by its group or its name should miss this process. In a container, the group may have no
    // number by which the program could rejoin it.
    ::prctl(PR_SET_NAME, "keeper");
    if (group_ > 0) ::setpgid(0, 0);
  }

  void run() {
    const int signals = checked(::signalfd(-1, &child_ended_, SFD_CLOEXEC), "cannot watch for signals");
    for (signalfd_siginfo signal{}; !ending_;) await_channel(channel_, signals, signal) ? take_order() : void(reap());
    end_all();
    ::send(channel_, &*ending_, sizeof *ending_, MSG_NOSIGNAL);
  }

 private:
  void take_order() {
    std::string order(order_bytes_max, '\0');
    const auto size = ::recv(channel_, order.data(), order.size(), 0);
    if (size <= 0) return void(ending_.emplace(Program::Ending{.status = EXIT_FAILURE}));
    order.resize(static_cast<std::size_t>(size));
    if (order[0] == start_order) return start(std::string_view(order).substr(1));
    const int signal = static_cast<unsigned char>(order[1]);
    if (program_ == 0) {
      ending_ = {.status = 128 + signal};
    } else if (order[0] == signal_order) {
      ::kill(program_, signal);
    }
  }

  void start(std::string_view variables) {
    for (const auto variable : split(variables, '\0')) {
      const auto equals = variable.find('=');
      if (equals == std::string_view::npos) continue;
      ::setenv(std::string(variable.substr(0, equals)).c_str(), std::string(variable.substr(equals + 1)).c_str(), 1);
    }
    std::vector<char*> arguments;
    arguments.reserve(words_.size() + 1);
    for (auto& word : words_) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    const auto none = signal_set({});
    const auto ignored_here = signal_set({SIGPIPE});
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setpgroup(&attributes, group_);
    constexpr short resets = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    posix_spawnattr_setflags(&attributes, group_ > 0 ? resets | POSIX_SPAWN_SETPGROUP : resets);
    const int error = posix_spawnp(&program_, arguments[0], nullptr, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    if (error != 0) ending_ = {.status = error == ENOENT ? 127 : 126, .start_error = error};
  }

  // Gives whether any child is left.
  bool reap() {
    while (true) {
      int status = 0;
      const auto child = ::waitpid(-1, &status, WNOHANG);
      if (child <= 0) return child == 0;
      if (child != program_ || ending_) continue;
      ending_ = {.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), .started = true};
    }
  }

  // As each child dies, its own children become this process's.
  void end_all() {
    const auto began = std::chrono::steady_clock::now();
    std::set<pid_t> asked;
    while (reap()) {
      const auto waited = std::chrono::steady_clock::now() - began;
      if (waited > 2 * grace) return;
      for (const auto child : own_children()) {
        if (asked.insert(child).second || waited > grace) ::kill(child, waited > grace ? SIGKILL : SIGTERM);
      }
      constexpr timespec a_while{.tv_nsec = 50'000'000};
      ::sigtimedwait(&child_ended_, nullptr, &a_while);
    }
  }

  std::vector<std::string> words_;
  int channel_;
  pid_t group_ = ::getpgrp();
  sigset_t child_ended_ = signal_set({SIGCHLD});
  pid_t program_ = 0;
  std::optional<Program::Ending> ending_;
};

}  // namespace

Program::Program(const std::vector<std::string>& words) {
  const auto relayed = signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2});
  pthread_sigmask(SIG_BLOCK, &relayed, nullptr);
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
  keeper_ = checked(::fork(), "cannot start a process");
  if (keeper_ == 0) {
    ::close(ends[0]);
    try {
      Keeper(words, ends[1]).run();
    } catch (...) {
      ::_exit(EXIT_FAILURE);
    }
    ::_exit(EXIT_SUCCESS);
  }
  ::close(ends[1]);
  channel_ = ends[0];
  signals_ = checked(::signalfd(-1, &relayed, SFD_CLOEXEC), "cannot watch for signals");
  relay_ = std::thread([this] { relay_until_ended(); });
}

Program::~Program() {
  ::shutdown(channel_, SHUT_WR);
  if (relay_.joinable()) relay_.join();
  ::waitpid(keeper_, nullptr, 0);
  ::close(channel_);
  ::close(signals_);
}

void Program::start(const std::vector<std::string>& variables) const {
  send_order(channel_, start_order + join(variables, std::string(1, '\0')));
}

void Program::relay_until_ended() {
  for (signalfd_siginfo signal{}; !await_channel(channel_, signals_, signal);) {
    const bool typed = signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP;
    send_order(channel_, {typed ? terminal_signal_order : signal_order, static_cast<char>(signal.ssi_signo)});
  }
  Ending ending;
  auto size = ::recv(channel_, &ending, sizeof ending, 0);
  // An order that the keeper left unread shows as a reset, ahead of its last word.
  if (size < 0) size = ::recv(channel_, &ending, sizeof ending, 0);
  const std::lock_guard lock(mutex_);
  ended_ = true;
  if (size > 0) ending_ = ending;
  if (when_ended_) when_ended_();
}

void Program::when_ended(std::function<void()> call) {
  const std::lock_guard lock(mutex_);
  when_ended_ = std::move(call);
  if (ended_ && when_ended_) when_ended_();
}

Program::Ending Program::wait() {
  if (relay_.joinable()) relay_.join();
  if (!ending_) throw std::runtime_error("the process that watched over the command was killed");
  return *ending_;
}

}  // namespace understudy
