#include "tools/commands/simulate.hpp"

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "tools/control/json.hpp"
#include "tools/simulation/simulation.hpp"

namespace understudy {
namespace {

using simulation::SeedResult;
using WallClock = std::chrono::steady_clock;

double seconds(Duration duration) { return static_cast<double>(duration / 1ms) / 1000; }

class Simulate final : public Command {
 public:
  void describe(Options& options) override {
    options.value("--seed", "N", first_, "Run this seed; with --seeds, the first to run (default 1)");
    options.number("--seeds", count_, 1, INT32_MAX, "Run this many seeds (default 100, or 1 with --seed)");
    options.value("--mode", "MODE", mode_, "Where the metadata lives: zookeeper");
    options.number("--jobs", jobs_, 1, 1024, "Seeds to run at once (default: one for each core)");
    options.flag("--fail-fast", fail_fast_, "Start no more seeds after a failure");
    options.flag("--twice", twice_, "Run each seed twice, and fail it if the traces differ");
    options.flag("--logs", seed_options_.show_logs, "Show the nodes' logs on standard error");
    options.number("--events", seed_options_.events_shown, 0, 50'000, "Events to show for a failure (default 40)");
  }

  ExitStatus run_alone(Output& output) override {
    if (mode_ != "zookeeper") throw std::invalid_argument("--mode: " + quote(mode_) + " is not zookeeper");
    total_ = count_.value_or(first_ ? 1 : 100);
    const auto began = WallClock::now();
    std::vector<std::future<void>> workers;
    for (auto left = seed_options_.show_logs ? 1 : std::min(jobs_, total_); left > 0; --left) {
      workers.push_back(std::async(std::launch::async, [&] { work(output); }));
    }
    for (auto& worker : workers) worker.get();
    if (!json) {
      output.line("{} of {} seeds passed: {:.0f} simulated seconds in {:.2f} s, {:.0f} times real time on each core.",
                  reported_ - failures_, reported_, seconds(simulated_), seconds(WallClock::now() - began),
                  seconds(simulated_) / std::chrono::duration<double>(busy_).count());
    }
    return failures_ == 0 ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  struct Finished {
    SeedResult result;
    Duration wall{};
  };

  void work(Output& output) {
    while (!stopping_) {
      const auto index = started_++;
      if (index >= total_) return;
      auto finished = run_one(first_.value_or(1) + index);
      if (fail_fast_ && !finished.result.ok()) stopping_ = true;
      const std::lock_guard lock(mutex_);
      unreported_[index] = std::move(finished);
      try {
        while (const auto next = unreported_.extract(reported_)) report(output, next.mapped());
      } catch (...) {
        stopping_ = true;
        throw;
      }
    }
  }

  [[nodiscard]] Finished run_one(std::uint64_t seed) const {
    const auto began = WallClock::now();
    Finished finished{simulation::run_seed(seed, seed_options_)};
    finished.wall = WallClock::now() - began;
    if (twice_ && finished.result.ok() && simulation::run_seed(seed).trace_hash != finished.result.trace_hash) {
      finished.result.invariant = "determinism";
      finished.result.detail = "a second run gave another trace";
    }
    return finished;
  }

  void report(Output& output, const Finished& finished) {
    const auto& result = finished.result;
    ++reported_;
    failures_ += result.ok() ? 0 : 1;
    simulated_ += result.simulated;
    busy_ += finished.wall;
    const auto hash = fmt::format("{:016x}", result.trace_hash);
    const auto replay = fmt::format("understudy simulate --seed {}{}", result.seed, twice_ ? " --twice" : "");
    if (json) {
      Json line{{"seed", result.seed},
                {"ok", result.ok()},
                {"trace_hash", hash},
                {"simulated_s", seconds(result.simulated)},
                {"wall_s", seconds(finished.wall)},
                {"acknowledged", result.acknowledged_records},
                {"faults", result.fired_faults}};
      if (!result.ok()) {
        line.update({{"invariant", result.invariant},
                     {"detail", result.detail},
                     {"events", result.events},
                     {"replay", replay}});
      }
      output.line("{}", json_text(line));
    } else if (!result.ok()) {
      output.line("Seed {} broke {} at {:.3f} s: {}", result.seed, result.invariant, seconds(result.simulated),
                  result.detail);
      // One story at a time is enough; each of the others is a replay away.
      if (failures_ == 1) output.line("  {}\n  {}", result.plan, join(result.events, "\n  "));
      output.line("  Replay it with: {}", replay);
    } else if (total_ == 1) {
      output.line("Seed {}: {}\n  {} records acknowledged, {} faults fired, trace {}", result.seed, result.plan,
                  result.acknowledged_records, result.fired_faults, hash);
    }
  }

  std::optional<std::uint64_t> first_;
  std::optional<std::uint64_t> count_;
  std::string mode_ = "zookeeper";
  std::uint64_t jobs_ = std::max(1U, std::thread::hardware_concurrency());
  bool fail_fast_ = false;
  bool twice_ = false;
  simulation::SeedOptions seed_options_;

  std::uint64_t total_ = 0;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;                              // For all below, and the output.
  std::map<std::uint64_t, Finished> unreported_;  // Results come out in the order of their seeds.
  std::uint64_t reported_ = 0;
  std::uint64_t failures_ = 0;
  Duration simulated_{};
  Duration busy_{};
};

}  // namespace

CommandEntry simulate_command() {
  return {"simulate", "Run clusters, clients and faults from seeds, and check every invariant",
          "Examples:\n"
          "  understudy simulate --seeds 1000\n"
          "  understudy simulate --seed 7 --logs",
          make_command<Simulate>};
}

}  // namespace understudy
