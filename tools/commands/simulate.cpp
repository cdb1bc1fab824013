#include "tools/commands/simulate.hpp"

#include <atomic>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "tools/control/json.hpp"
#include "tools/simulation/shrink.hpp"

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
    options.add({"--mode", "zookeeper|kraft", "Where the metadata lives (default: zookeeper)", false, false,
                 [this](const std::string& name) { seed_options_.mode = parse_mode(name); }});
    options.number("--jobs", jobs_, 1, 1024, "Seeds to run at once (default: one for each core)");
    options.flag("--fail-fast", fail_fast_, "Start no more seeds after a failure");
    options.flag("--no-shrink", no_shrink_, "Do not shrink the first failure and save it as seed-N.scenario");
    options.flag("--probes", show_probes_, "Show how often each rare path was reached");
    options.flag("--steady", seed_options_.steady, "The benchmark's load: 6 partitions and a fault every 10 s");
    options.flag("--twice", twice_, "Run each seed twice, and fail it if the traces differ");
    options.flag("--logs", seed_options_.show_logs, "Show the nodes' logs on standard error");
    options.number("--events", seed_options_.events_shown, 0, 50'000, "Events to show for a failure (default 40)");
  }

  ExitStatus run_alone(Output& output) override {
    probes_ = simulation::all_probes(seed_options_.mode);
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
    report_probes(output);
    if (first_failure_ && !no_shrink_) save_shrunk(output);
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
        output.progress(fmt::format("{} of {} seeds run, {} failed", reported_, total_, failures_));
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
    if (twice_ && finished.result.ok() &&
        simulation::run_seed(seed, {.steady = seed_options_.steady, .mode = seed_options_.mode}).trace_hash !=
            finished.result.trace_hash) {
      finished.result.invariant = "determinism";
      finished.result.detail = "a second run gave another trace";
    }
    return finished;
  }

  void report(Output& output, const Finished& finished) {
    const auto& result = finished.result;
    ++reported_;
    failures_ += result.ok() ? 0 : 1;
    if (!result.ok() && !first_failure_ && result.invariant != "determinism") first_failure_ = result;
    for (const auto& [name, count] : result.probes) probes_[name] += count;
    simulated_ += result.simulated;
    busy_ += finished.wall;
    const auto hash = fmt::format("{:016x}", result.trace_hash);
    const auto replay = fmt::format("understudy simulate {}{}", result.options(), twice_ ? " --twice" : "");
    if (json) {
      Json line{{"seed", result.seed},
                {"ok", result.ok()},
                {"trace_hash", hash},
                {"simulated_s", seconds(result.simulated)},
                {"wall_s", seconds(finished.wall)},
                {"acknowledged", result.acknowledged_records},
                {"requests", result.requests},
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

  // With --json, standard output has only a line for each seed.
  void remark(Output& output, const std::string& text) const {
    json ? output.error_line("{}", text) : output.line("{}", text);
  }

  void report_probes(Output& output) const {
    std::vector<std::string> missed;
    for (const auto& [name, count] : probes_) {
      if (show_probes_) remark(output, fmt::format("{:>10}  {}", count, name));
      if (count == 0) missed.push_back(name);
    }
    if (total_ == 1 || seed_options_.steady) return;
    remark(output, missed.empty() ? fmt::format("All {} probes were reached.", probes_.size())
                                  : fmt::format("Never reached: {}.", join(missed, ", ")));
  }

  void save_shrunk(Output& output) const {
    const auto seed = first_failure_->seed;
    output.error_line("Shrinking seed {}, which takes up to a few minutes...", seed);
    const auto shrunk = shrink(*first_failure_, [seed](const auto& options) { return run_seed(seed, options); });
    const auto path = fmt::format("seed-{}.scenario", seed);
    if (!(std::ofstream(path) << scenario_text(shrunk)).flush()) throw std::runtime_error("cannot write " + path);
    remark(output, fmt::format("Shrunk from {} moves to {}. Replay it with: understudy scenario {}",
                               first_failure_->moves.size(), shrunk.moves.size(), path));
  }

  std::optional<std::uint64_t> first_;
  std::optional<std::uint64_t> count_;
  std::uint64_t jobs_ = std::max(1U, std::thread::hardware_concurrency());
  bool fail_fast_ = false;
  bool twice_ = false;
  bool no_shrink_ = false;
  bool show_probes_ = false;
  simulation::SeedOptions seed_options_;

  std::uint64_t total_ = 0;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;                              // For all below, and the output.
  std::map<std::uint64_t, Finished> unreported_;  // Results come out in the order of their seeds.
  std::uint64_t reported_ = 0;
  std::uint64_t failures_ = 0;
  std::optional<SeedResult> first_failure_;
  simulation::ProbeCounts probes_;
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
