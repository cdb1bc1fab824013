#include "tools/simulation/simulation.hpp"

#include "runtime/runtime.hpp"
#include "tools/simulation/admin_workload.hpp"
#include "tools/simulation/broken_invariant.hpp"
#include "tools/simulation/nemesis.hpp"
#include "tools/simulation/transaction_workload.hpp"
#include "tools/simulation/workload.hpp"

namespace understudy::simulation {

namespace {

constexpr Duration run_time_max = 15min;
constexpr Duration convergence_time_max = 10s;
// Hundreds of times what a run takes, so only actors that spin without the clock moving reach it.
constexpr std::uint64_t steps_max = 50'000'000;

class SeedRun {
 public:
  SeedRun(std::uint64_t seed, const SeedOptions& options)
      : options_(options),
        random_(seed),
        plan_(draw_plan(random_)),
        result_{.seed = seed, .plan = plan_.summary()},
        runtime_(make_simulated_runtime({.seed = random_.next(),
                                         .pack_messages = plan_.pack_messages,
                                         .log_level = options.show_logs ? LogLevel::debug : LogLevel::off,
                                         .observer = &checker_})) {}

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
    return std::move(result_);
  }

 private:
  void simulate() {
    const auto settings = std::make_shared<const Settings>(make_settings(plan_.profile, plan_.brokers, plan_.settings));
    auto spec = plain_cluster(*runtime_, plan_.brokers, settings);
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
    Stage stage{script, plan_, bootstrap_, events_, checker_, history_};
    enter("starting the cluster");
    co_await await_serving(script);
    const auto partitions = co_await create_planned_topics(stage);
    AdminWorkload administrator(stage);
    co_await administrator.create_topic();
    TransactionWorkload transactions(stage);
    co_await transactions.create_topic();
    co_await require_healthy(stage);

    enter("breaking the cluster");
    TaskGroup workloads(script);
    start_workloads(stage, partitions, workloads);
    workloads.start_unjoined(administrator.run());
    transactions.start(workloads);
    Nemesis nemesis(stage, *runtime_);
    while (runtime_->elapsed() < simulated_time_min || nemesis.fired() < fired_faults_min ||
           history_.acknowledged_count() < acknowledged_records_min) {
      co_await nemesis.play_round();
      result_.fired_faults = nemesis.fired();
    }
    co_await nemesis.await_healing();
    result_.fired_faults = nemesis.fired();

    enter("waiting for the clients to finish");
    co_await require_healthy(stage);
    stage.stopping = true;
    stage.stirred.notify();
    co_await workloads.join();

    enter("reading everything back");
    co_await require_healthy(stage);
    co_await write_and_read_back(stage, partitions);
    co_await administrator.verify();
    enter("checking the transactions");
    co_await transactions.verify();
    const auto deadline = script.now() + convergence_time_max;
    while (!checker_.divergence().empty()) {
      if (script.now() >= deadline) throw BrokenInvariant("progress", checker_.divergence());
      co_await script.sleep(100ms);
    }
    finished_ = true;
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
  SeedResult result_;
  EventLog events_{[this] { return runtime_->elapsed(); }};
  ReplicationChecker checker_{events_, plan_.min_isr};
  History history_;
  std::vector<Endpoint> bootstrap_;
  const char* phase_ = "";
  bool finished_ = false;
  std::unique_ptr<SimulatedRuntime> runtime_;  // Last, since its actors use the rest.
};

}  // namespace

SeedResult run_seed(std::uint64_t seed, const SeedOptions& options) { return SeedRun(seed, options).run(); }

}  // namespace understudy::simulation
