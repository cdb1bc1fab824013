#include "runtime/core/node_jobs.hpp"

#include <algorithm>

#include "runtime/disk/struck_disk.hpp"

namespace understudy {

NodeJobs::NodeJobs(NodeId node, std::unique_ptr<FileSystem> files, Executor& executor)
    : disk_(std::move(files)), executor_(executor) {
  for (std::size_t index = 0; index < queues_.size(); ++index) {
    queues_[index].stream = {.node = node, .queue = static_cast<JobQueue>(index)};
  }
}

void NodeJobs::submit(const Life& life, JobQueue queue, Job job, std::function<void(Message)> done) {
  const std::lock_guard lock(mutex_);
  if (!life.alive) return;
  queues_[raw(queue)].waiting.push_back({std::move(job), std::move(done)});
  start_what_can_run();
}

void NodeJobs::interrupt(int calls_left, std::function<void(FaultyDisk&)> aftermath) {
  const std::lock_guard lock(mutex_);
  for (auto& queue : queues_) {
    queue.waiting.clear();
    if (std::exchange(queue.slowed, nullptr)) queue.running = false;
  }
  if (aftermaths_.empty()) disk_.die_after(calls_left);
  aftermaths_.push_back(std::move(aftermath));
  start_what_can_run();
}

void NodeJobs::impose(const SharedFaultRule& rule) {
  const std::lock_guard lock(mutex_);
  rules_.push_back(rule);
}

void NodeJobs::lift(const SharedFaultRule& rule) {
  const std::lock_guard lock(mutex_);
  std::erase(rules_, rule);
  for (auto& queue : queues_) stop_awaiting(queue, rule);
}

void NodeJobs::start_what_can_run() {
  if (!aftermaths_.empty()) {
    if (aftermath_running_ || std::ranges::any_of(queues_, &Queue::running)) return;
    aftermath_running_ = true;
    executor_.execute(queues_[raw(JobQueue::background)].stream, [this] { run_aftermath(); });
    return;
  }
  for (auto& queue : queues_) {
    if (queue.running || queue.waiting.empty()) continue;
    queue.running = true;
    queue.current = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    queue.rules = rules_;
    executor_.execute(queue.stream, [this, &queue] { run_current(queue); });
  }
}

void NodeJobs::run_current(Queue& queue) {
  const auto [job, done] = std::exchange(queue.current, {});
  Message result;
  StruckDisk struck(disk_, queue.rules);
  try {
    result = queue.rules.empty() ? job(disk_) : job(struck);
  } catch (const IoError& error) {
    result = JobFailed{error.what()};
  } catch (const NodeDied&) {
    result = Message();
  } catch (...) {
    executor_.fail(std::current_exception());
  }
  if (!struck.slowed_by().empty()) return slow_down(queue, {std::move(result), done, struck.slowed_by()});
  if (result) done(std::move(result));
  const std::lock_guard lock(mutex_);
  queue.running = false;
  start_what_can_run();
}

void NodeJobs::slow_down(Queue& queue, Slowed slowed) {
  const std::lock_guard lock(mutex_);
  const auto rules = slowed.awaited;
  queue.slowed = std::make_shared<Slowed>(std::move(slowed));
  for (const auto& rule : rules) {
    if (rule->lifted || !aftermaths_.empty()) {
      stop_awaiting(queue, rule);
      continue;
    }
    executor_.after(rule->delay, [this, &queue, rule, job = std::weak_ptr(queue.slowed)] {
      const std::lock_guard later(mutex_);
      if (!job.expired()) stop_awaiting(queue, rule);
    });
  }
}

// Called with the lock held.
void NodeJobs::stop_awaiting(Queue& queue, const SharedFaultRule& rule) {
  if (!queue.slowed) return;
  std::erase(queue.slowed->awaited, rule);
  if (!queue.slowed->awaited.empty()) return;
  const auto slowed = std::exchange(queue.slowed, nullptr);
  if (slowed->result) slowed->done(std::move(slowed->result));
  queue.running = false;
  start_what_can_run();
}

void NodeJobs::run_aftermath() {
  std::unique_lock lock(mutex_);
  const auto aftermath = std::move(aftermaths_.front());
  lock.unlock();
  try {
    disk_.revive();
    aftermath(disk_);
  } catch (...) {
    executor_.fail(std::current_exception());
  }
  lock.lock();
  aftermaths_.pop_front();
  aftermath_running_ = false;
  start_what_can_run();
}

}  // namespace understudy
