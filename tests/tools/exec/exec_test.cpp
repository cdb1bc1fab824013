#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <set>

#include "tests/support/cluster_process.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;

class Exec : public testing::Test {
 protected:
  // The script finds the program in $0.
  static Words words(const std::string& script, const Words& options = {}) {
    return Words{UNDERSTUDY_PROGRAM, "exec"} + options + Words{"--", "sh", "-c", script, UNDERSTUDY_PROGRAM};
  }

  ProcessResult run(const std::string& script, const Words& options = {}, const std::string& input = {}) {
    return run_process(words(script, options), input, in_scratch);
  }

  static bool is_running(const std::string& pid) { return ::kill(std::stoi(pid), 0) == 0; }

  // What removes it is no child of this process, so there is nothing to wait for but the directory itself.
  [[nodiscard]] bool scratch_empties() const {
    const auto deadline = std::chrono::steady_clock::now() + Process::patience / 10;
    while (!std::filesystem::is_empty(scratch.path()) && std::chrono::steady_clock::now() < deadline)
      ::poll(nullptr, 0, 1);
    return std::filesystem::is_empty(scratch.path());
  }

  TemporaryDirectory scratch;
  ProcessOptions in_scratch{.environment = {"TMPDIR=" + scratch.path().string()}};
};

constexpr const char* lose_two_records = R"sh(
  leader=$("$0" fault isolate leader:orders-0 --json | sed 's/.*"nodes":\[\([0-9]*\).*/\1/')
  printf 'a\nb\n' | "$0" produce --topic orders --acks 1 --broker "$leader" >&2
  "$0" wait leader orders-0 --not "$leader" >&2)sh";

TEST_F(Exec, GivesTheCommandAClusterAndItsStreamsAndPassesOnItsStatus) {
  const auto result = run(R"("$0" produce --topic orders --bootstrap-server "$KAFKA_BOOTSTRAP_SERVERS" >&2 &&
                             "$0" wait healthy >&2 && echo done; exit 7)",
                          {}, "a\nb\n");
  EXPECT_EQ(result.status, 7) << result.err;
  EXPECT_EQ(result.out, "done\n");
  EXPECT_THAT(result.err, HasSubstr("2 records acknowledged, 0 lost"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(Exec, LeavesTheCommandsArgumentsAlone) {
  const auto result = run_understudy({"exec", "--", "printf", "<%s>", "--json", "", "[a,b]", "--", "--help", "a b"});
  EXPECT_EQ(result.out, "<--json><><[a,b]><--><--help><a b>") << result.err;
}

TEST_F(Exec, LostRecordsFailTheRunUnlessAllowed) {
  const auto failed = run(lose_two_records, {"--topic", "orders"});
  EXPECT_EQ(failed.status, 1) << failed.err;
  EXPECT_THAT(failed.err, HasSubstr("LOST 2 records"));
  EXPECT_THAT(failed.err, HasSubstr("acks=all"));

  const auto allowed =
      run(lose_two_records, {"--topic", "orders", "--allow-loss", "--json", "--report", scratch / "audit"});
  EXPECT_EQ(allowed.status, 0) << allowed.err;
  EXPECT_THAT(allowed.out, HasSubstr(R"("lost":2,)"));
  EXPECT_EQ(scratch.read("audit"), allowed.out);
}

TEST_F(Exec, NamesWhatIsWrongWithItsCommand) {
  const auto expect = [&](const Words& words, int status, const std::string& message) {
    const auto result = run_understudy(words, {}, in_scratch);
    EXPECT_EQ(result.status, status);
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  };
  expect({"exec"}, 2, "name a command");
  expect({"exec", "--", "no-such-program"}, 127, "no such command");
  expect({"exec", "--", "/etc/passwd"}, 126, "Permission denied");
  expect({"exec", "--seed", "1", "--", "true"}, 2, "--chaos");
  expect({"exec", "--topic", "orders:1:9", "--", "true"}, 2, "9 replicas");
  expect({"exec", "--report", scratch / "no/audit", "--", "true"}, 1, "cannot write the report");
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(Exec, PassesOnSignalsWhileTheClusterStillServes) {
  Process trapping(words(R"(trap '"$0" wait healthy && exit 5' TERM; echo ready; sleep 600 & wait)"));
  trapping.read_line();
  trapping.signal(SIGTERM);
  EXPECT_EQ(trapping.wait().status, 5);

  Process plain(words("echo ready; exec sleep 600"));
  plain.read_line();
  plain.signal(SIGUSR1);
  EXPECT_EQ(plain.wait().status, 128 + SIGUSR1);
}

TEST_F(Exec, EndsDescendantsThatLeftTheSessionOrIgnoreSigterm) {
  const auto result = run(R"sh(trap '' TERM; echo $(setsid sh -c 'sleep 600 >/dev/null & echo $!'))sh");
  EXPECT_EQ(result.status, 0);
  EXPECT_FALSE(is_running(result.out));
}

TEST_F(Exec, LeavesNothingEvenIfItIsKilled) {
  Process process(words("sleep 600 & echo $!; wait"), in_scratch);
  const auto grandchild = process.read_line();
  EXPECT_FALSE(std::filesystem::is_empty(scratch.path()));
  process.signal(SIGKILL);
  process.wait();
  EXPECT_FALSE(is_running(grandchild));
  EXPECT_TRUE(scratch_empties());
}

TEST_F(Exec, AnyEphemeralClusterThatIsKilledLeavesNoDirectory) {
  ClusterProcess cluster({"--ephemeral"}, in_scratch);
  EXPECT_FALSE(std::filesystem::is_empty(scratch.path()));
  cluster.stop(SIGKILL);
  EXPECT_TRUE(scratch_empties());
}

TEST_F(Exec, TheCommandMayOutlastTheCluster) { EXPECT_EQ(run(R"("$0" down && exit 3)").status, 3); }

TEST_F(Exec, ManyRunAtOnce) {
  std::list<Process> processes;
  std::set<std::string> addresses;
  for (int count = 0; count < 8; ++count) processes.emplace_back(words("echo $KAFKA_BOOTSTRAP_SERVERS; cat"));
  for (auto& process : processes) addresses.insert(process.read_line());
  EXPECT_EQ(addresses.size(), 8U);
  for (auto& process : processes) {
    process.close_input();
    EXPECT_EQ(process.wait().status, 0);
  }
}

}  // namespace
}  // namespace understudy
