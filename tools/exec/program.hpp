#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace understudy {

// The program that `exec` runs. It shares this process's standard streams, terminal and process group, and is passed
// the signals that this process gets.
//
// Its parent is a keeper process, which adopts whatever it leaves behind. When the program ends, or this object or this
// process does, even by SIGKILL, the keeper ends them all.
class Program {
 public:
  struct Ending {
    int status = 0;  // 128 + N after signal N. 127 if it was not found, and 126 if it could not be run.
    int start_error = 0;
    bool started = false;
  };

  // Make it before any thread starts. Throws std::system_error.
  explicit Program(const std::vector<std::string>& words);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // `variables` are NAME=VALUE. If a signal has come already, the program has ended without starting.
  void start(const std::vector<std::string>& variables) const;

  // Replaces what is called, on any thread, once the program and all that it started have ended.
  void when_ended(std::function<void()> call);
  // Throws std::runtime_error if the keeper was killed.
  [[nodiscard]] Ending wait();

 private:
  void relay_until_ended();

  pid_t keeper_ = -1;
  int channel_ = -1;
  int signals_ = -1;
  std::mutex mutex_;
  bool ended_ = false;
  std::optional<Ending> ending_;
  std::function<void()> when_ended_;
  std::thread relay_;
};

}  // namespace understudy
