#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/core/node_jobs.hpp"

namespace understudy {

// Threads for work that may block, started as they are needed.
//
// Waking a thread costs more than a small write to the page cache. So a loop wakes one worker at the end of its turn,
// and that worker calls another only before work that is usually slow.
class WorkerPool {
 public:
  using RealTime = std::chrono::steady_clock::time_point;

  ~WorkerPool() { finish(); }

  // The work may wait until the next `wake`.
  void add(Executor::Stream& stream, std::function<void()> work);
  void wake();
  // Runs what is queued, and ends the threads.
  void finish();

  // True while a write has been running for longer than a healthy disk takes.
  [[nodiscard]] bool write_is_overdue(RealTime now) const;

 private:
  struct Task {
    Executor::Stream* stream;
    std::function<void()> work;
  };

  struct Worker {
    std::thread thread;
    RealTime writing_since = RealTime::max();
  };

  void call_worker(std::unique_lock<std::mutex>& lock);
  void work(Worker& self);
  void note_write(Worker& self, RealTime since);

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::deque<Task> tasks_;
  std::list<Worker> workers_;
  int sleeping_ = 0;
  bool worker_on_its_way_ = false;
  bool finishing_ = false;
  std::atomic<bool> has_tasks_ = false;
  std::atomic<RealTime> oldest_write_ = RealTime::max();
};

}  // namespace understudy
