// An actor written as coroutines, for code that reads best from top to bottom: commands, clients and workloads.
//
// Tasks of one script take turns, and switch only at a co_await. GCC 12 miscompiles an aggregate or lambda temporary
// inside a co_await expression, so name those on the line before.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "protocol/invariant.hpp"
#include "runtime/machine.hpp"
#include "runtime/script/task.hpp"

namespace understudy {

class Script;
class Socket;

inline constexpr Duration forever = Duration::max();

// The one way in which a task suspends: until it is woken, or a timeout passes. Gives false on a timeout.
class [[nodiscard]] Wait {
 public:
  Wait(Script& script, Tag tag, Duration timeout) : script_(script), tag_(tag), timeout_(timeout) {}
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  [[nodiscard]] bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> task);
  bool await_resume() const { return woken_; }  // NOLINT(modernize-use-nodiscard): a sleep has no use for it.

 private:
  friend class Script;

  Script& script_;
  Tag tag_;
  Duration timeout_;
  Instant deadline_;
  std::coroutine_handle<> task_;
  bool woken_ = false;
  Message reply_;
};

// Wakes the tasks of one script that are waiting on it. It remembers nothing, so wait in a loop on a condition.
class Signal {
 public:
  explicit Signal(Script& script) : script_(script) {}

  // Gives false on a timeout.
  Wait wait(Duration timeout = forever);
  // The tasks run once the caller has suspended.
  void notify();

 private:
  Script& script_;
  std::vector<Tag> waiting_;
};

// Tasks that run beside their starter, from when it next suspends. Destroying the group cancels them, so declare it
// after what they use. A task must not destroy or cancel its own group.
class TaskGroup {
 public:
  explicit TaskGroup(Script& script) : script_(script), ended_(script) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // An exception is kept for `join`.
  void start(Task<> task) { add(std::move(task), failure_); }
  // For a task that nobody joins: an exception ends the run.
  void start_unjoined(Task<> task);
  // Waits until all have ended, or throws as soon as one has thrown.
  Task<> join();
  void cancel() { tasks_.clear(); }
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }

 private:
  void add(Task<> task, std::exception_ptr& failure);
  Task<> supervise(Task<> task, std::list<Task<>>::iterator place, std::exception_ptr& failure);

  Script& script_;
  Signal ended_;
  std::exception_ptr failure_;
  std::list<Task<>> tasks_;
};

// Kept for as long as the script, so a lambda may capture.
using ScriptBody = std::function<Task<>(Script&)>;

// Stops when its body returns. An exception from the body ends the run.
class Script final : public Machine {
 public:
  Script(Context& context, ScriptBody body);
  ~Script() override;

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] Instant now() const { return context_.now(); }

  Wait sleep(Duration duration) { return {*this, new_tag(), duration}; }
  // Runs beside the body, until the script stops. An exception ends the run.
  void start(Task<> task) { tasks_.start_unjoined(std::move(task)); }

  // Gives an empty message on a timeout or NoSuchActor. A late reply is dropped.
  Task<Message> ask_any(Address to, Message request, Duration timeout);

  template <class Reply>
  Task<std::optional<Reply>> ask(Address to, Message request, Duration timeout) {
    const Message reply = co_await ask_any(to, std::move(request), timeout);
    if (!reply) co_return std::nullopt;
    if (reply.get_if<Reply>() == nullptr) unexpected_message(context_, reply);
    co_return std::move(*reply.get_if<Reply>());
  }

  // Gives the job's result, which may be empty, or JobFailed.
  Task<Message> run_job(JobQueue queue, Job job);

  // Takes the messages of one type that are not replies. The handler cannot suspend, but can start or signal a task.
  // Without a handler, a tagged message is dropped and an untagged one ends the run.
  template <class T>
  void on(std::function<void(T&, const Sender&)> handler) {
    handlers_[&message_type<T>] = [handler = std::move(handler)](Message& message, const Sender& sender) {
      handler(*message.get_if<T>(), sender);
    };
  }

  void receive(Message& message, const Sender& sender) override;

 private:
  friend class Signal;
  friend class Socket;
  friend class TaskGroup;
  friend class Wait;

  Tag new_tag() { return first_tag_ + tags_used_++; }
  Task<> run_body();
  Task<Message> await_reply(Tag tag, Duration timeout);
  void dispatch(Message& message, const Sender& sender);
  void wake(Tag tag);
  void run_ready_tasks();
  void arm_timer();

  Context& context_;
  ScriptBody body_;
  // Random, so that a reply to this script is told from another actor's request by its tag alone.
  Tag first_tag_;
  Tag tags_used_ = 0;
  std::map<Tag, Wait*> waits_;
  std::set<std::pair<Instant, Tag>> deadlines_;
  Instant timer_due_ = Instant::max();
  std::deque<Tag> ready_;
  std::map<SocketId, Socket*> sockets_;
  std::map<const MessageType*, std::function<void(Message&, const Sender&)>> handlers_;
  std::exception_ptr failure_;
  bool finished_ = false;
  bool dying_ = false;       // The context must not be used.
  std::list<Task<>> ended_;  // Each is destroyed once it has left the stack.
  TaskGroup tasks_{*this};
};

// For `Context::spawn` or `Runtime::start_node`, at Role::script.
[[nodiscard]] MachineFactory script_factory(ScriptBody body);

}  // namespace understudy
