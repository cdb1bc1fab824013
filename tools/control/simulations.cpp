// POST /v1/simulations: starts the process that runs one, and waits for it without holding up the loop.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <system_error>

#include "actors/cluster/fault.hpp"
#include "runtime/text.hpp"
#include "tools/commands/process.hpp"
#include "tools/control/stepping.hpp"

namespace understudy {
namespace {

constexpr Duration simulation_timeout = 60s;
constexpr Duration simulation_look_interval = 10ms;

std::atomic<bool> can_step_through = false;
std::atomic<bool> is_simulating = false;

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = {})
      : descriptor_(checked_call(::memfd_create("simulation", MFD_CLOEXEC), "make a file in memory")) {
    // A short write shows as a malformed body.
    std::ignore = ::pwrite(descriptor_, text.data(), text.size(), 0);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::string text() const {
    std::string text(static_cast<std::size_t>(::lseek(descriptor_, 0, SEEK_END)), '\0');
    checked_call(static_cast<int>(::pread(descriptor_, text.data(), text.size(), 0)), "read the simulation's result");
    return text;
  }

 private:
  int descriptor_;
};

class SteppingProcess {
 public:
  explicit SteppingProcess(const std::string& body) : input_(body) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, input_.descriptor(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDOUT_FILENO);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    // It must not keep a port or the data directory's lock.
    ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    std::string name = "understudy";
    std::string argument = stepping_argument;
    const std::array<char*, 3> arguments{name.data(), argument.data(), nullptr};
    const int error = ::posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start the simulator");
    is_simulating = true;
  }
  SteppingProcess(const SteppingProcess&) = delete;
  SteppingProcess& operator=(const SteppingProcess&) = delete;
  ~SteppingProcess() {
    if (!has_ended()) {
      kill();
      ::waitpid(pid_, nullptr, 0);
    }
    is_simulating = false;
  }

  [[nodiscard]] bool has_ended() {
    if (int status = -1; !status_ && ::waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
    return status_.has_value();
  }

  // Only before it has ended.
  void kill() const { ::kill(pid_, SIGKILL); }

  [[nodiscard]] ControlResponse answer() const {
    const int status = status_.value_or(-1);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return {200, output_.text()};
    if (WIFEXITED(status) && WEXITSTATUS(status) == 2) return {400, output_.text()};
    return error_response(
        409,
        fmt::format("the simulation did not finish. Here it may take {} of CPU, {} in all and {} MiB; for more, run "
                    "`understudy scenario` or `understudy simulate`",
                    duration_text(stepping_cpu_time_max), duration_text(simulation_timeout),
                    stepping_memory_bytes_max >> 20));
  }

 private:
  MemoryFile input_;
  MemoryFile output_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

}  // namespace

void step_through_if_asked(std::span<const std::string> arguments) {
  if (arguments.size() == 1 && arguments.front() == stepping_argument) step_through();
  can_step_through = true;
}

Task<ControlResponse> post_simulation(Script& script, const ControlRequest& request) {
  check_simulation_body(request.body);
  if (!can_step_through) throw ClusterError("this cluster is inside another program; simulate from `understudy up`");
  if (is_simulating) co_return error_response(503, "another simulation is running; try again when it ends");
  try {
    SteppingProcess process(request.body);
    const auto deadline = script.now() + simulation_timeout;
    while (!process.has_ended()) {
      if (script.now() >= deadline || request.abandoned.stop_requested()) process.kill();
      co_await script.sleep(simulation_look_interval);
    }
    co_return process.answer();
  } catch (const std::system_error& error) {
    co_return error_response(503, error.what());
  }
}

}  // namespace understudy
