#include "tools/simulation/simulation.hpp"

#include <algorithm>

#include "runtime/reports/fan_out_observer.hpp"
#include "runtime/runtime.hpp"
#include "tools/simulation/broken_invariant.hpp"
#include "tools/simulation/nemesis.hpp"
#include "tools/simulation/quorum_checker.hpp"
#include "tools/simulation/replay_checker.hpp"
#include "tools/simulation/schedule.hpp"
#include "tools/simulation/watcher.hpp"
#include "tools/simulation/workloads.hpp"

namespace understudy::simulation {

namespace {

constexpr Duration run_time_max = 30min;
constexpr Duration convergence_time_max = 10s;
// Hundreds of times what a run takes, so only actors that spin without the clock moving reach it.
constexpr std::uint64_t steps_max = 20'000'000;

class SeedRun final : public Observer {
 public:
  SeedRun(std::uint64_t seed, const SeedOptions& options)
      : options_(options),
        random_(seed),
        plan_(options.steady ? steady_plan(options.mode) : draw_plan(random_, options.mode)),
        schedule_(plan_, random_.next()),
        result_{.seed = seed,
                .steady = options.steady,
                .order = options.order,
                .plan = plan_.summary(),
                .mode = options.mode},
        runtime_(make_simulated_runtime({.seed = random_.next() + options.order,
                                         .pack_messages = plan_.pack_messages,
                                         .log_level = options.show_logs ? LogLevel::debug : LogLevel::off,
                                         .observer = &observers_})) {}

  SeedResult run() && {
    try {
      simulate();
    } catch (const BrokenInvariant& broken) {
      report(broken.invariant(), broken.what(), broken.partition());
    } catch (const client::ClientError& error) {
      report("unexpected-error", error.what(), {});
    } catch (const std::exception& error) {
      report("no-crash", error.what(), {});
    }
    result_.trace_hash = runtime_->trace_hash();
    result_.simulated = runtime_->elapsed();
    result_.acknowledged_records = history_.acknowledged_count();
    result_.requests = probes_.requests();
    result_.probes = probes_.counts();
    return std::move(result_);
  }

  void topic_stored(const TopicId& topic, const std::string& name) override {
    const bool is_volatile = name == plan_.volatile_topic.name;
    const bool compacted = is_volatile || (name.starts_with("__") && plan_.compacts_internal_topics);
    checker_.license(topic, {.compacted = compacted, .unclean = is_volatile});
    if (compacted) replay_checker_.skip_topic(topic);
  }

 private:
  void simulate() {
    const auto settings =
        std::make_shared<const Settings>(make_settings(plan_.profile, plan_.brokers, plan_.settings, options_.mode));
    auto spec = plain_cluster(*runtime_, plan_.brokers, settings);
    spec.voters = plan_.voters;
    spec.store_limits = plan_.store_limits;
    for (const auto& broker : spec.brokers) bootstrap_.push_back(broker.advertised);
    start_cluster(*runtime_, std::move(spec), [this](Script& script) { return play(script); });
    std::uint64_t steps = 0;
    runtime_->run_until([&] { return finished_ || ++steps > steps_max; }, run_time_max);
    if (!finished_) {
      throw BrokenInvariant("progress",
                            fmt::format("the run {} while {}", steps > steps_max ? "spun" : "stuck", phase_));
    }
  }

  Task<> play(Script& script) {
    script_ = &script;
    Stage stage{script, plan_, bootstrap_, events_, checker_, history_};
    enter("starting the cluster");
    co_await await_serving(script);
    Workloads workloads(stage);
    co_await workloads.create_topics();
    co_await require_healthy(stage);
    co_await show_step("start", result_.plan);

    enter("breaking the cluster");
    Nemesis nemesis(stage, *runtime_);
    co_await play_moves(options_.moves.value_or(schedule_.workloads()), workloads, nemesis);
    while (!options_.moves && fired(nemesis) < fired_faults_min) {
      do {
        co_await play_moves(schedule_.next_round(), workloads, nemesis);
      } while (runtime_->elapsed() < simulated_time_min || history_.acknowledged_count() < acknowledged_records_min);
      const std::vector<Move> settling(1, "settle");
      co_await play_moves(settling, workloads, nemesis);
    }

    enter("waiting for the clients to finish");
    co_await nemesis.settle();
    result_.fired_faults = fired(nemesis);
    probes_.count_fired(nemesis.faults());
    co_await workloads.stop();

    // Every replica then replays its log, and what is read back comes from the disks.
    enter("restarting every node");
    const Fault restart{.kind = FaultKind::kill, .target = {.kind = Target::Kind::all}};
    co_await inject_fault(script, restart);
    co_await nemesis.settle();

    enter("reading everything back");
    co_await workloads.verify();
    const auto deadline = script.now() + convergence_time_max;
    while (!checker_.divergence().empty()) {
      if (script.now() >= deadline) throw BrokenInvariant("progress", checker_.divergence());
      co_await script.sleep(100ms);
    }
    co_await show_step("settle, restart every node and read everything back");
    finished_ = true;
  }

  Task<> show_step(std::string text, std::string output = {}) {
    if (options_.watcher != nullptr)
      co_await options_.watcher->stepped(*script_, 0, std::move(text), std::move(output));
  }

  Task<> play_moves(std::vector<Move> moves, Workloads& workloads, Nemesis& nemesis) {
    for (const auto& move : moves) {
      result_.moves.push_back(move);
      for (const auto& line : scenario::read_lines(move)) {
        auto words = line.expand([](const std::string& name) { return "$" + name; });
        if (words.front() == "workload") {
          workloads.start(words.back());
        } else {
          co_await nemesis.play(std::move(words), line.background);
        }
      }
      co_await show_step(move);
    }
  }

  static int fired(const Nemesis& nemesis) {
    return static_cast<int>(std::ranges::count_if(nemesis.faults(), [](const auto& fault) { return fault.fired > 0; }));
  }

  void enter(const char* phase) {
    phase_ = phase;
    events_.note(phase);
  }

  void report(const char* invariant, const std::string& detail, const std::optional<PartitionId>& partition) {
    result_.invariant = invariant;
    result_.detail = partition ? events_.partition_name(*partition) + ": " + detail : detail;
    result_.events = events_.recent(options_.events_shown, partition);
  }

  SeedOptions options_;
  Random random_;
  Plan plan_;
  Schedule schedule_;
  SeedResult result_;
  EventLog events_{[this] { return runtime_->elapsed(); }};
  ReplicationChecker checker_{events_, plan_.min_isr};
  ReplayChecker replay_checker_;
  QuorumChecker quorum_checker_{events_, plan_.voters.size()};
  Probes probes_;
  FanOutObserver observers_{{this, &events_, &checker_, &replay_checker_, &quorum_checker_, &probes_}};
  History history_;
  std::vector<Endpoint> bootstrap_;
  Script* script_ = nullptr;
  const char* phase_ = "";
  bool finished_ = false;
  std::unique_ptr<SimulatedRuntime> runtime_;  // Last, since its actors use the rest.
};

}  // namespace

std::string SeedResult::options() const {
  return fmt::format("--seed {}{}{}", seed, steady ? " --steady" : "", mode == Mode::kraft ? " --mode kraft" : "");
}

SeedResult run_seed(std::uint64_t seed, const SeedOptions& options) { return SeedRun(seed, options).run(); }

}  // namespace understudy::simulation
