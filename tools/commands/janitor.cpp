#include "tools/commands/janitor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

namespace understudy {
namespace {

[[noreturn]] void tidy_after(int lifeline, const std::string& directory) {
  // What kills the cluster by its group or its name should miss this process.
  ::setsid();
  ::prctl(PR_SET_NAME, "janitor");
  // It must hold open no port, and no pipe that someone reads to its end.
  ::dup2(lifeline, STDIN_FILENO);
  ::closefrom(STDIN_FILENO + 1);
  char nothing = 0;
  while (::read(STDIN_FILENO, &nothing, 1) < 0 && errno == EINTR) {
  }
  std::error_code ignored;
  std::filesystem::remove_all(directory, ignored);
  ::_exit(0);
}

}  // namespace

Janitor::Janitor(const std::string& directory) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  process_ = ::fork();
  if (process_ == 0) {
    ::close(ends[1]);
    tidy_after(ends[0], directory);
  }
  const int error = errno;
  ::close(ends[0]);
  lifeline_ = ends[1];
  if (process_ > 0) return;
  ::close(lifeline_);
  throw std::system_error(error, std::generic_category(), "cannot start a process");
}

Janitor::~Janitor() {
  ::kill(process_, SIGKILL);
  while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
  ::close(lifeline_);
}

}  // namespace understudy
