#include "runtime/script/script.hpp"

#include <bit>

#include "runtime/script/socket.hpp"

namespace understudy {

namespace {

constexpr std::uint32_t deadline_timer = 0;

struct BeginScript {};
struct NoJobResult {};

}  // namespace

Wait::~Wait() {
  script_.waits_.erase(tag_);
  if (timeout_ != forever) script_.deadlines_.erase({deadline_, tag_});
}

void Wait::await_suspend(std::coroutine_handle<> task) {
  task_ = task;
  script_.waits_.emplace(tag_, this);
  if (timeout_ == forever) return;
  const auto now = script_.now();
  deadline_ = now + std::min(timeout_, Instant::max() - now);
  script_.deadlines_.emplace(deadline_, tag_);
}

Wait Signal::wait(Duration timeout) {
  // Forgets those that timed out or were cancelled, at a cost that is constant on average.
  if (std::has_single_bit(waiting_.size())) {
    std::erase_if(waiting_, [&](Tag tag) { return !script_.waits_.contains(tag); });
  }
  return {script_, waiting_.emplace_back(script_.new_tag()), timeout};
}

void Signal::notify() {
  for (const auto tag : waiting_) script_.wake(tag);
  waiting_.clear();
}

void TaskGroup::start_unjoined(Task<> task) { add(std::move(task), script_.failure_); }

void TaskGroup::add(Task<> task, std::exception_ptr& failure) {
  const auto place = tasks_.emplace(tasks_.end());
  *place = supervise(std::move(task), place, failure);
  place->begin();
}

Task<> TaskGroup::supervise(Task<> task, std::list<Task<>>::iterator place, std::exception_ptr& failure) {
  {
    const auto tag = script_.new_tag();
    Wait turn(script_, tag, forever);
    script_.ready_.push_back(tag);
    co_await turn;
  }
  try {
    auto running = std::move(task);
    co_await running;
  } catch (...) {
    if (!failure) failure = std::current_exception();
  }
  script_.ended_.splice(script_.ended_.end(), tasks_, place);
  ended_.notify();
}

Task<> TaskGroup::join() {
  while (!tasks_.empty() && !failure_) co_await ended_.wait();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

Script::Script(Context& context, ScriptBody body)
    : context_(context), body_(std::move(body)), first_tag_(context.random().next() >> 1 | 1) {
  start(run_body());
  context_.send(context_.self(), BeginScript{});
}

Script::~Script() { dying_ = true; }

Task<> Script::run_body() {
  co_await body_(*this);
  finished_ = true;
}

Task<Message> Script::await_reply(Tag tag, Duration timeout) {
  Wait wait(*this, tag, timeout);
  co_await wait;
  co_return std::move(wait.reply_);
}

Task<Message> Script::ask_any(Address to, Message request, Duration timeout) {
  const auto tag = new_tag();
  context_.send(to, std::move(request), tag);
  auto reply = co_await await_reply(tag, timeout);
  if (reply.get_if<NoSuchActor>() != nullptr) reply = {};
  co_return reply;
}

Task<Message> Script::run_job(JobQueue queue, Job job) {
  const auto tag = new_tag();
  Job answering = [job = std::move(job)](FileSystem& files) {
    auto result = job(files);
    return result ? std::move(result) : Message(NoJobResult{});
  };
  context_.run_job(queue, std::move(answering), tag);
  auto result = co_await await_reply(tag, forever);
  if (result.get_if<NoJobResult>() != nullptr) result = {};
  co_return result;
}

void Script::receive(Message& message, const Sender& sender) {
  // The body sets its handlers before the first message, even one that overtook BeginScript.
  run_ready_tasks();
  if (!finished_) dispatch(message, sender);
  run_ready_tasks();
  if (finished_) {
    tasks_.cancel();
    context_.stop();
  } else {
    arm_timer();
  }
}

void Script::dispatch(Message& message, const Sender& sender) {
  if (message.get_if<BeginScript>() != nullptr) return;
  if (message.get_if<Timer>() != nullptr) {
    timer_due_ = Instant::max();
    for (const auto time = now(); !deadlines_.empty() && deadlines_.begin()->first <= time;) {
      ready_.push_back(deadlines_.extract(deadlines_.begin()).value().second);
    }
    return;
  }
  const auto pass_to_socket = [&](auto& event) {
    if (const auto socket = sockets_.find(event.socket); socket != sockets_.end()) socket->second->on(event);
  };
  if (message.visit<Frame, SocketDrained, SocketClosed>(pass_to_socket)) return;

  if (sender.tag - first_tag_ < tags_used_) {
    if (const auto wait = waits_.find(sender.tag); wait != waits_.end()) wait->second->reply_ = std::move(message);
    wake(sender.tag);
  } else if (const auto handler = handlers_.find(&message.type()); handler != handlers_.end()) {
    handler->second(message, sender);
  } else if (sender.tag == 0) {
    unexpected_message(context_, message);
  }
}

void Script::wake(Tag tag) {
  if (const auto wait = waits_.find(tag); wait != waits_.end()) {
    wait->second->woken_ = true;
    ready_.push_back(tag);
  }
}

void Script::run_ready_tasks() {
  while (!ready_.empty() && !finished_) {
    const auto wait = waits_.extract(ready_.front());
    ready_.pop_front();
    if (wait.empty()) continue;  // It was cancelled, or both woken and timed out.
    wait.mapped()->task_.resume();
    ended_.clear();
    if (failure_) std::rethrow_exception(failure_);
  }
}

// Most deadlines are timeouts that never fire, so the timer only ever moves earlier.
void Script::arm_timer() {
  if (deadlines_.empty() || deadlines_.begin()->first >= timer_due_) return;
  timer_due_ = deadlines_.begin()->first;
  context_.set_timer(deadline_timer, std::max(timer_due_ - now(), Duration::zero()));
}

MachineFactory script_factory(ScriptBody body) { return make_factory<Script>(std::move(body)); }

}  // namespace understudy
