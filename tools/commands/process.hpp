// How the process of a running cluster relates to its parent, its terminal and signals.
#pragma once

#include <csignal>
#include <optional>
#include <string>

#include "tools/commands/command.hpp"

namespace understudy {

// Gives the result of a system call, or throws std::system_error if it is negative.
int checked_call(int result, const std::string& action);

[[nodiscard]] sigset_t stop_signal_set();
// Holds back the signals that stop a cluster, or lets them through, on this thread and those that it then starts.
void hold_stop_signals(bool held);

// Each sends this process SIGTERM when the thing happens.
void stop_on_hangup();
void stop_when_stdin_closes();

// Moves a process to the background once it is ready. Until then, its messages go where its parent's do.
class Detachment {
 public:
  // Call it before any thread starts. Gives nothing in the child, and in the parent what it should exit with, once the
  // child is ready or has failed.
  [[nodiscard]] std::optional<ExitStatus> fork();
  // Leaves the terminal and lets the parent go.
  void complete(const std::string& log_file) const;

 private:
  int ready_pipe_ = -1;
};

}  // namespace understudy
