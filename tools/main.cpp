#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tools/commands/terminal.hpp"
#include "tools/control/stepping.hpp"

namespace {

// By default each freed buffer of a MiB goes back to the kernel, and the next must be faulted in page by page. But each
// arena keeps what it once needed, so with many of them the process would grow for hours, as each took its turn at a
// peak.
void reuse_large_buffers() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, static_cast<int>(std::thread::hardware_concurrency()) + 2);
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Otherwise a data file could take the number of a closed standard stream, and be sent the log.
void fill_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) return;
  }
}

}  // namespace

int main(int count, char** arguments) {
  reuse_large_buffers();
  raise_descriptor_limit();
  fill_standard_streams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails like any other.
  const std::vector<std::string> words(arguments + 1, arguments + count);
  understudy::step_through_if_asked(words);
  understudy::Terminal terminal;
  return static_cast<int>(understudy::run_command_line(words, terminal));
}
