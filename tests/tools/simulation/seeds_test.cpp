#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "runtime/text.hpp"
#include "tests/support/cluster_process.hpp"
#include "tools/scenario/scenario.hpp"
#include "tools/simulation/shrink.hpp"

namespace understudy::simulation {
namespace {

class Seed : public testing::TestWithParam<std::uint64_t> {};

TEST_P(Seed, KeepsEveryInvariantAndCoversEnough) {
  const auto result = run_seed(GetParam());
  ASSERT_TRUE(result.ok()) << result.invariant << ": " << result.detail << "\n" << join(result.events, "\n");
  EXPECT_GE(result.simulated, simulated_time_min);
  EXPECT_GE(result.acknowledged_records, acknowledged_records_min);
  EXPECT_GE(result.fired_faults, fired_faults_min);
}

INSTANTIATE_TEST_SUITE_P(Simulation, Seed, testing::Range<std::uint64_t>(1, 37), testing::PrintToStringParamName());

TEST(Simulate, ASeedGivesTheSameTraceInAnotherProcessAndOnAnotherThread) {
  const auto run = run_understudy({"simulate", "--seed", "101", "--seeds", "4", "--jobs", "2", "--json"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto lines = split(trim(run.out), '\n');
  ASSERT_EQ(lines.size(), 4);
  std::set<std::uint64_t> hashes;
  for (std::uint64_t seed = 101; const auto line : lines) {
    const auto hash = *hashes.insert(run_seed(seed).trace_hash).first;
    EXPECT_TRUE(line.starts_with(fmt::format(R"({{"seed":{},"ok":true,"trace_hash":"{:016x}",)", seed++, hash)))
        << line;
  }
  EXPECT_EQ(hashes.size(), 4);
}

TEST(Simulate, ShowingLogsDoesNotChangeTheTrace) {
  const auto run = run_understudy({"simulate", "--seed", "7", "--logs"});
  EXPECT_NE(run.err.find("[broker:1]"), std::string::npos);
  EXPECT_NE(run.out.find(fmt::format("trace {:016x}", run_seed(7).trace_hash)), std::string::npos) << run.out;
}

TEST(Simulate, ItsMovesReplayASeedExactlyAsAScenario) {
  const auto drawn = run_seed(11);
  const auto outcome = scenario::Scenario(scenario_text(drawn)).run();
  EXPECT_EQ(outcome.failure, "");
  EXPECT_EQ(outcome.trace_hash, drawn.trace_hash);
}

// No seed draws these: they wipe every copy.
TEST(Simulate, AFailureShrinksToTheMovesThatCauseIt) {
  const std::string wipe = "fault kill broker:1,2,3\nfault start broker:1,2,3 --wipe";
  const std::vector<std::string> moves{
      "workload producers", "workload consumers", "fault isolate broker:2 --for 1s", "sleep 2s", wipe, "sleep 1s"};
  const auto failure = run_seed(1, {.steady = true, .moves = moves});
  ASSERT_EQ(failure.invariant, "progress");
  const auto shrunk = shrink(failure, [](const SeedOptions& options) { return run_seed(1, options); });
  EXPECT_EQ(shrunk.moves, std::vector{wipe});
  EXPECT_TRUE(scenario::Scenario(scenario_text(shrunk)).run().failure.starts_with("progress: "));
}

TEST(Simulate, NamesTheProbesThatItNeverReached) {
  const auto run = run_understudy({"simulate", "--seeds", "2", "--probes"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto missed = run.out.find("Never reached: ");
  ASSERT_NE(missed, std::string::npos) << run.out;
  EXPECT_LT(run.out.rfind("fault:kill"), missed) << run.out;
}

TEST(Plant, EveryPatchStillApplies) {
  const auto run = run_process({UNDERSTUDY_SOURCE_DIR "/tools/plant", "--check"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

}  // namespace
}  // namespace understudy::simulation
