#pragma once

#include <array>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/context.hpp"
#include "runtime/core/life.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/fault_rule.hpp"

namespace understudy {

// Runs work off the loops: on threads, or after a simulated delay.
class Executor {
 public:
  // What an executor may remember about a stream of work.
  struct Stream {
    NodeId node = no_node;
    JobQueue queue = JobQueue::write;
    Duration usual_time{};
  };

  virtual ~Executor() = default;
  virtual void execute(Stream& stream, std::function<void()> work) = 0;
  // On a loop, so the work must not block.
  virtual void after(Duration delay, std::function<void()> work) = 0;
  // An exception that is our own bug.
  virtual void fail(std::exception_ptr failure) = 0;
};

// A node's disk and job queues. They outlive its incarnations, so that a restart waits for the old one's jobs.
class NodeJobs {
 public:
  NodeJobs(NodeId node, std::unique_ptr<FileSystem> files, Executor& executor);

  void submit(const Life& life, JobQueue queue, Job job, std::function<void(Message)> done);

  // Drops the waiting jobs and ends the running ones within `calls_left` writes to the disk. Then `aftermath` has the
  // disk to itself, before any later job.
  void interrupt(int calls_left, std::function<void(FaultyDisk&)> aftermath);

  // For disk faults. They strike the jobs that start later.
  void impose(const SharedFaultRule& rule);
  void lift(const SharedFaultRule& rule);

  [[nodiscard]] FileSystem& files() { return disk_; }

 private:
  struct Pending {
    Job job;
    std::function<void(Message)> done;
  };

  // A job that has run, but keeps its queue and its result until its slow disks have taken their time.
  struct Slowed {
    Message result;
    std::function<void(Message)> done;
    std::vector<SharedFaultRule> awaited;
  };

  struct Queue {
    Executor::Stream stream;
    std::deque<Pending> waiting;
    Pending current;
    std::vector<SharedFaultRule> rules;  // Those in force when the current job started.
    std::shared_ptr<Slowed> slowed;
    bool running = false;
  };

  void start_what_can_run();
  void run_current(Queue& queue);
  void slow_down(Queue& queue, Slowed slowed);
  void stop_awaiting(Queue& queue, const SharedFaultRule& rule);
  void run_aftermath();

  FaultyDisk disk_;
  Executor& executor_;
  std::mutex mutex_;
  std::array<Queue, 4> queues_;
  std::vector<SharedFaultRule> rules_;
  std::deque<std::function<void(FaultyDisk&)>> aftermaths_;
  bool aftermath_running_ = false;
};

}  // namespace understudy
