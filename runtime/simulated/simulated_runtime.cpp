#include <set>
#include <system_error>

#include "protocol/messages/codec.hpp"
#include "protocol/records/crc32c.hpp"
#include "runtime/core/world.hpp"
#include "runtime/simulated/memory_sockets.hpp"

namespace understudy {
namespace {

// Mostly quick, with a long tail, so that seeds reach the orders that a busy machine gives.
Duration draw_delay(Random& random, Duration usual) {
  const auto factor = random.one_in(16) ? (random.one_in(16) ? 40 : 6) : 1;
  return random.between(usual / 8, usual * factor);
}

class SimulatedLoop final : public Loop {
 public:
  SimulatedLoop(World& world, ActorSystem& system, std::uint64_t seed)
      : Loop(world, system, seed), usual_link_delay_(random().between(100us, 1ms)) {}
  ~SimulatedLoop() override { clear(); }

  void post(std::function<void()> work) override { schedule(Duration::zero(), std::move(work)); }
  void post(Parcel parcel) override { arrive(std::move(parcel)); }
  Sockets& sockets() override { return sockets_; }
  [[nodiscard]] Timestamp wall_clock() const override { return wall_clock_at_start + now_.time_since_epoch() / 1ms; }
  Duration link_delay() override { return draw_delay(random(), usual_link_delay_); }

  void trace(const Address& actor, const Message& message) override {
    mix(now_.time_since_epoch().count());
    mix(raw(actor.node) * 256 + raw(actor.role));
    mix(actor.topic.low + static_cast<std::uint64_t>(actor.index));
    mix(crc32c(as_bytes(message.type().name)));
    if (const auto* frame = message.get_if<Frame>()) mix(crc32c(frame->bytes.span()));
  }

  // Runs one actor, or else jumps to the next alarm. False if there is neither before `limit`.
  bool step(Instant limit) {
    if (const auto ready = scheduler_->ready_count(); ready > 0) {
      const auto position = random().below(ready);
      scheduler_->resume(position, 1 + random().below(4));
      return true;
    }
    const auto next = next_alarm();
    if (!next || *next > limit) return false;
    now_ = *next;
    ring_due_alarms();
    return true;
  }

  void skip_to(Instant time) { now_ = time; }
  [[nodiscard]] std::uint64_t trace_hash() const { return trace_hash_; }

 private:
  static constexpr Timestamp wall_clock_at_start = 1'700'000'000'000;

  void mix(auto value) { trace_hash_ = Random(trace_hash_ ^ static_cast<std::uint64_t>(value)).next(); }

  Duration usual_link_delay_;
  MemorySockets sockets_{*this};
  std::uint64_t trace_hash_ = 0;
};

class Simulation final : public World, public SimulatedRuntime {
 public:
  explicit Simulation(const SimulatedOptions& options)
      : World(options.log_level, Logger::Format::simulated, options.observer),
        pack_messages_(options.pack_messages),
        loop_(*this, actor_system_, options.seed) {
    loops_ = {&loop_};
  }

  std::int32_t reserve_port(const std::string& /*host*/, std::int32_t port) override {
    constexpr std::int32_t first_free_port = 40000;
    if (port == 0) port = std::max(first_free_port, ports_.empty() ? 0 : *ports_.rbegin() + 1);
    if (!ports_.insert(port).second) throw std::system_error(std::make_error_code(std::errc::address_in_use));
    return port;
  }

  void release_port(std::int32_t port) override { ports_.erase(port); }

  void run() override {
    quitting_ = false;
    while (!quitting_ && loop_.step(Instant::max())) {
    }
    rethrow_failure();
  }

  bool run_until(const std::function<bool()>& done, Duration limit) override {
    const auto end = loop_.now() + limit;
    quitting_ = false;
    while (!done()) {
      const bool stepped = loop_.step(end);
      rethrow_failure();
      if (!stepped) loop_.skip_to(end);
      if (!stepped || quitting_) return done();
    }
    return true;
  }

  void quit() override { quitting_ = true; }
  [[nodiscard]] Duration elapsed() const override { return loop_.now().time_since_epoch(); }
  [[nodiscard]] std::uint64_t trace_hash() const override { return loop_.trace_hash(); }
  FileSystem& files(NodeId node) override { return jobs_of(node).files(); }

  // Each queue keeps its own pace, so that some seeds have a leader whose disk is slower than its followers'.
  void execute(Stream& stream, std::function<void()> work) override {
    auto& random = loop_.random();
    if (stream.usual_time == Duration::zero()) stream.usual_time = random.between(100us, random.one_in(3) ? 6ms : 1ms);
    loop_.schedule(draw_delay(random, stream.usual_time), std::move(work));
  }

  void on_wire(Message& message) override {
    if (pack_messages_) message = unpack_message(pack_message(message).span());
  }

 private:
  std::unique_ptr<FileSystem> make_file_system(NodeId node) override {
    return make_memory_file_system(node_directory_name(node));
  }

  int writes_before_death() override {
    return static_cast<int>(loop_.random().below(loop_.random().one_in(4) ? 12 : 3));
  }

  bool pack_messages_;
  bool quitting_ = false;
  std::set<std::int32_t> ports_;
  SimulatedLoop loop_;
};

}  // namespace

std::unique_ptr<SimulatedRuntime> make_simulated_runtime(const SimulatedOptions& options) {
  return std::make_unique<Simulation>(options);
}

}  // namespace understudy
