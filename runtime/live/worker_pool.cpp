#include "runtime/live/worker_pool.hpp"

#include <algorithm>

namespace understudy {
namespace {

constexpr std::size_t workers_max = 32;
constexpr Duration slow_work = 60us;
constexpr Duration overdue_write = 100ms;

}  // namespace

void WorkerPool::add(Executor::Stream& stream, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back({&stream, std::move(work)});
  has_tasks_ = true;
}

void WorkerPool::wake() {
  if (!has_tasks_) return;
  std::unique_lock lock(mutex_);
  call_worker(lock);
}

// Releases the lock.
void WorkerPool::call_worker(std::unique_lock<std::mutex>& lock) {
  const bool needed = !tasks_.empty() && !worker_on_its_way_;
  const bool rouse = needed && sleeping_ > 0;
  if (rouse) {
    worker_on_its_way_ = true;
  } else if (needed && !finishing_ && workers_.size() < workers_max) {
    worker_on_its_way_ = true;
    auto& worker = workers_.emplace_back();
    worker.thread = std::thread([this, &worker] { work(worker); });
  }
  lock.unlock();
  if (rouse) wanted_.notify_one();
}

void WorkerPool::work(Worker& self) {
  std::unique_lock lock(mutex_);
  while (true) {
    worker_on_its_way_ = false;
    while (!tasks_.empty()) {
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      has_tasks_ = !tasks_.empty();
      auto& stream = *task.stream;
      const auto start = std::chrono::steady_clock::now();
      if (stream.queue == JobQueue::write) note_write(self, start);
      const bool slow = stream.usual_time == Duration::zero() || stream.usual_time > slow_work;
      slow || stream.queue == JobQueue::background ? call_worker(lock) : lock.unlock();

      std::exchange(task.work, nullptr)();
      const auto taken = std::chrono::steady_clock::now() - start;

      lock.lock();
      stream.usual_time += (std::min<Duration>(taken, 4 * slow_work) - stream.usual_time) / 4;
      if (stream.queue == JobQueue::write) note_write(self, RealTime::max());
    }
    if (finishing_) return;
    ++sleeping_;
    wanted_.wait(lock);
    --sleeping_;
  }
}

void WorkerPool::note_write(Worker& self, RealTime since) {
  self.writing_since = since;
  oldest_write_ = std::ranges::min_element(workers_, {}, &Worker::writing_since)->writing_since;
}

bool WorkerPool::write_is_overdue(RealTime now) const { return oldest_write_.load() < now - overdue_write; }

void WorkerPool::finish() {
  wake();
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
  }
  wanted_.notify_all();
  for (auto& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

}  // namespace understudy
