// A context that only records what a machine asks of it, so that rules can be tested one message at a time.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "runtime/machine.hpp"
#include "runtime/observer.hpp"
#include "runtime/request_faults.hpp"

namespace understudy {

class RecordingContext : public Context {
 public:
  struct Sent {
    Address to;
    Message message;
    Tag tag = 0;
  };

  explicit RecordingContext(Address self) : self_(self) {}

  // Removes and gives the oldest message of this type that the machine sent.
  template <class T>
  std::optional<T> take(Sender* recipient = nullptr) {
    for (auto entry = sent.begin(); entry != sent.end(); ++entry) {
      if (auto* body = entry->message.get_if<T>()) {
        if (recipient != nullptr) *recipient = {entry->to, entry->tag};
        auto taken = std::move(*body);
        sent.erase(entry);
        return taken;
      }
    }
    return std::nullopt;
  }

  static void deliver(Machine& machine, Message message, const Sender& sender = {}) {
    machine.receive(message, sender);
  }

  // Moves the clock on, firing timers in order.
  void advance(Machine& machine, Duration duration) {
    const auto end = now_ + duration;
    while (true) {
      auto next = timers_.end();
      for (auto timer = timers_.begin(); timer != timers_.end(); ++timer) {
        if (timer->second <= end && (next == timers_.end() || timer->second < next->second)) next = timer;
      }
      if (next == timers_.end()) break;
      const auto id = next->first;
      now_ = next->second;
      timers_.erase(next);
      deliver(machine, Timer{id}, {self_});
    }
    now_ = end;
  }

  [[nodiscard]] bool has_timers() const { return !timers_.empty(); }

  [[nodiscard]] const Address& self() const override { return self_; }
  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] Instant detector_now() const override { return now_; }
  [[nodiscard]] Timestamp wall_clock() const override { return 1'700'000'000'000 + now_.time_since_epoch() / 1ms; }
  Random& random() override { return random_; }
  Observer& observer() override { return observer_; }
  RequestFaults& request_faults() override { return request_faults_; }
  void send(const Address& to, Message message, Tag tag) override { sent.push_back({to, std::move(message), tag}); }
  void watch_links() override {}
  void set_timer(std::uint32_t id, Duration delay) override { timers_[id] = now_ + delay; }
  void cancel_timer(std::uint32_t id) override { timers_.erase(id); }
  [[nodiscard]] bool timer_is_set(std::uint32_t id) const override { return timers_.contains(id); }
  void spawn(const Address& address, MachineFactory /*factory*/) override { spawned.push_back(address); }
  void stop() override { stopped = true; }
  void run_job(JobQueue /*queue*/, Job job, Tag tag) override { jobs.emplace_back(std::move(job), tag); }
  void listen(Listener /*listener*/) override {}
  SocketId connect(const Endpoint& /*endpoint*/, std::size_t /*frame_bytes_max*/, const TlsContext* /*tls*/) override {
    return {};
  }
  void write_frame(SocketId /*socket*/, BytesList parts) override { frames.push_back(Bytes::join(parts)); }
  bool was_backlogged(SocketId /*socket*/) override { return false; }
  void pause_reading(SocketId /*socket*/, bool /*paused*/) override {}
  void close(SocketId /*socket*/) override {}

  std::deque<Sent> sent;
  std::vector<Address> spawned;
  std::deque<std::pair<Job, Tag>> jobs;
  std::deque<Bytes> frames;
  bool stopped = false;

 protected:
  [[nodiscard]] bool logs(LogLevel /*level*/) const override { return false; }
  void write_log(LogLevel /*level*/, const std::string& /*text*/) override {}

 private:
  Address self_;
  Instant now_ = Instant(1h);
  Random random_{1};
  Observer observer_;
  RequestFaults request_faults_;
  std::map<std::uint32_t, Instant> timers_;
};

}  // namespace understudy
