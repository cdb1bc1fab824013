#include <csignal>
#include <random>
#include <thread>
#include <variant>

#include "runtime/live/asio.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "runtime/core/world.hpp"
#include "runtime/live/tcp_sockets.hpp"
#include "runtime/live/worker_pool.hpp"
#include "runtime/security/crypto.hpp"

namespace understudy {
namespace {

// A turn ends after this many actors, or this long, so that sockets and timers are never kept waiting.
constexpr int actors_between_clock_reads = 16;
constexpr Duration turn_max = 500us;
constexpr std::size_t messages_per_actor = 32;
// A loop that is later than this for its next timer counts as stalled, and its clock leaves the rest out.
constexpr Duration lateness_max = 100ms;
// With more actors waiting than this, the detectors' clock slows in proportion: a follower is not late while it waits
// its turn behind half a million others.
constexpr std::size_t timely_ready_max = 4096;

std::uint64_t entropy() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

class LiveLoop final : public Loop {
 public:
  LiveLoop(World& world, ActorSystem& system, WorkerPool& workers, std::vector<TcpSockets*>& all_sockets,
           std::size_t client_bytes_max)
      : Loop(world, system, entropy()),
        workers_(workers),
        urgent_(std::in_place, system),
        sockets_(io_, *this, all_sockets, all_sockets.size(), client_bytes_max) {
    all_sockets.push_back(&sockets_);
  }
  ~LiveLoop() override {
    clear();
    urgent_.reset();
  }

  void post(std::function<void()> work) override { add_to_inbox(std::move(work)); }
  void post(Parcel parcel) override { add_to_inbox(std::move(parcel)); }
  TcpSockets& sockets() override { return sockets_; }
  [[nodiscard]] std::string nonce() override { return new_secret(); }
  [[nodiscard]] Instant detector_now() const override { return now_ - stall_; }
  [[nodiscard]] Timestamp wall_clock() const override {
    return std::chrono::system_clock::now().time_since_epoch() / 1ms;
  }

  [[nodiscard]] asio::io_context& io() { return io_; }

  void run() {
    const auto keep_running = asio::make_work_guard(io_);
    try {
      wake();
      io_.run();
    } catch (...) {
      world().fail(std::current_exception());
    }
  }

 private:
  using Posted = std::variant<Parcel, std::function<void()>>;

  // Heartbeats and elections never wait behind replicas.
  Scheduler& scheduler_for(Role role) override {
    return role == Role::zookeeper || role == Role::registrar || role == Role::controller ? *urgent_ : *scheduler_;
  }

  [[nodiscard]] bool has_ready() const { return urgent_->ready_count() + scheduler_->ready_count() > 0; }

  void add_to_inbox(Posted posted) {
    std::unique_lock lock(inbox_mutex_);
    inbox_.push_back(std::move(posted));
    const bool first = inbox_.size() == 1;
    lock.unlock();
    if (first) asio::post(io_, [this] { turn(); });
  }

  void wake() override {
    if (in_turn_ || std::exchange(turn_posted_, true)) return;
    asio::post(io_, [this] {
      turn_posted_ = false;
      turn();
    });
  }

  void turn() {
    in_turn_ = true;
    read_clock();
    take_inbox();
    ring_due_alarms();
    for (const auto end = now_ + turn_max; has_ready() && now_ < end; read_clock()) {
      for (auto count = urgent_->ready_count(); count > 0; --count) urgent_->resume(0, messages_per_actor);
      for (int count = 0; count < actors_between_clock_reads && scheduler_->ready_count() > 0; ++count) {
        // A store or a connection hears from thousands of replicas. With a fixed share of each round it would fall ever
        // further behind, while they kept the rounds long with their timers.
        scheduler_->resume(0, std::max(messages_per_actor, scheduler_->ready_count()));
      }
    }
    workers_.wake();
    sockets_.flush();
    in_turn_ = false;
    if (has_ready()) wake();
    arm_timer();
  }

  void take_inbox() {
    {
      const std::lock_guard lock(inbox_mutex_);
      taken_.swap(inbox_);
    }
    for (auto& posted : taken_) {
      auto* parcel = std::get_if<Parcel>(&posted);
      parcel != nullptr ? arrive(std::move(*parcel)) : std::get<1>(posted)();
    }
    taken_.clear();
  }

  void read_clock() {
    const auto real = std::chrono::steady_clock::now();
    Duration passed = real - std::exchange(last_reading_, real);
    if (const auto next = next_alarm())
      passed = std::min(passed, std::max(*next - now_, Duration::zero()) + lateness_max);
    now_ += passed;
    const auto rounds = static_cast<Duration::rep>(1 + scheduler_->ready_count() / timely_ready_max);
    stall_ += workers_.write_is_overdue(real) ? passed : passed - passed / rounds;
  }

  // Setting the timer is a system call, so one that will ring too early is left alone.
  void arm_timer() {
    const auto next = next_alarm();
    if (!next || (armed_for_ && *armed_for_ <= *next)) return;
    armed_for_ = next;
    timer_.expires_at(last_reading_ + (*next - now_));
    timer_.async_wait([this](boost::system::error_code replaced) {
      if (replaced) return;
      armed_for_.reset();
      turn();
    });
  }

  WorkerPool& workers_;
  std::optional<Scheduler> urgent_;
  asio::io_context io_{1};
  TcpSockets sockets_;
  asio::steady_timer timer_{io_};
  std::optional<Instant> armed_for_;
  WorkerPool::RealTime last_reading_ = std::chrono::steady_clock::now();
  Duration stall_{};
  bool in_turn_ = false;
  bool turn_posted_ = false;
  std::mutex inbox_mutex_;
  std::vector<Posted> inbox_;
  std::vector<Posted> taken_;
};

class LiveRuntime final : public World {
 public:
  explicit LiveRuntime(LiveOptions options)
      : World(options.log_level, options.json_logs ? Logger::Format::json : Logger::Format::text, options.observer),
        options_(std::move(options)) {
    for (int count = 0; count < options_.loops; ++count) {
      loops_.push_back(&live_loops_.emplace_back(*this, actor_system_, workers_, all_sockets_,
                                                 options_.client_bytes_max / static_cast<std::size_t>(options_.loops)));
    }
    if (options_.on_signal) {
      signals_.emplace(live_loops_.front().io(), SIGINT, SIGTERM);
      await_signal();
    }
    if (options_.gateway) open_gateway(*options_.gateway);
  }

  ~LiveRuntime() override {
    close_gateway();
    workers_.finish();
  }

  std::int32_t reserve_port(const std::string& host, std::int32_t port) override {
    return live_loops_.front().sockets().ports().reserve(host, port);
  }

  void release_port(std::int32_t port) override { live_loops_.front().sockets().ports().release(port); }

  void run() override {
    {
      std::vector<std::jthread> threads;
      for (auto loop = std::next(live_loops_.begin()); loop != live_loops_.end(); ++loop) {
        threads.emplace_back([loop] { loop->run(); });
      }
      live_loops_.front().run();
    }
    rethrow_failure();
  }

  void quit() override {
    for (auto& loop : live_loops_) loop.io().stop();
  }

  void execute(Stream& stream, std::function<void()> work) override { workers_.add(stream, std::move(work)); }

 private:
  std::unique_ptr<FileSystem> make_file_system(NodeId node) override {
    return make_posix_file_system(options_.data_directory / node_directory_name(node), options_.really_sync);
  }

  void await_signal() {
    signals_->async_wait([this](boost::system::error_code cancelled, int /*signal*/) {
      if (cancelled) return;
      first_loop().post(options_.on_signal);
      await_signal();
    });
  }

  LiveOptions options_;
  WorkerPool workers_;
  std::vector<TcpSockets*> all_sockets_;
  std::list<LiveLoop> live_loops_;
  std::optional<asio::signal_set> signals_;
};

}  // namespace

std::unique_ptr<Runtime> make_live_runtime(LiveOptions options) {
  return std::make_unique<LiveRuntime>(std::move(options));
}

}  // namespace understudy
