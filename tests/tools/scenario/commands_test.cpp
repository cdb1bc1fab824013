// `scenario`, `save` and `request` as programs, and the embedded cluster.
#include <understudy/gtest.hpp>

#include "tests/support/cluster_process.hpp"
#include "tools/control/json.hpp"
#include "tools/scenario/scenario.hpp"

namespace understudy {
namespace {

testing::AssertionResult mentions(const std::string& text, const std::string& words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no " << words << " in:\n" << text;
}

class ScenarioCommand : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& text) {
    directory_.write(name, text);
    return directory_ / name;
  }

  TemporaryDirectory directory_;
};

TEST_F(ScenarioCommand, RunsNothingIfAnyFileHasAMistake) {
  const auto bad = write("b.scenario", "heal\nhael\n");
  const auto xml = write("results.xml", "an earlier pass");
  const auto result = run_understudy({"scenario", write("a.scenario", "heal"), bad, "--junit", xml});
  EXPECT_EQ(directory_.read("results.xml"), "");
  EXPECT_EQ(result.status, 2);
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(result.err, bad + ":2: unknown command 'hael'; did you mean heal?\n");
}

TEST_F(ScenarioCommand, AScenarioIsWrittenOverOnlyOnRequest) {
  const auto edited = write("edited.scenario", "heal");
  EmbeddedCluster cluster("");
  EXPECT_EQ(run_understudy({"scenario", "--junit", edited, write("a.scenario", "heal")}).status, 2);
  EXPECT_EQ(run_understudy({"save", edited, "--control", cluster.control()}).status, 2);
  EXPECT_EQ(directory_.read("edited.scenario"), "heal");
  EXPECT_EQ(run_understudy({"save", edited, "--force", "--control", cluster.control()}).status, 0);
  EXPECT_TRUE(mentions(directory_.read("edited.scenario"), "up "));
}

TEST_F(ScenarioCommand, ReportsAFailureAsTextJsonAndXml) {
  write("a.scenario", "heal");
  const auto failing = write("b.scenario", "heal\nexpect output '<&>'");
  const auto xml = write("results.xml", "");
  const auto result = run_understudy({"scenario", directory_.path(), "--seed", "5", "--seeds", "2", "--junit", xml});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(mentions(result.out, failing + ":2: the command did not print '<&>'"));
  EXPECT_TRUE(mentions(result.out, "understudy scenario " + failing + " --seed 5\n"));
  EXPECT_TRUE(mentions(result.out, "1 of 2 scenarios passed"));
  const auto report = directory_.read("results.xml");
  EXPECT_TRUE(mentions(report, R"(tests="2" failures="1")"));
  EXPECT_TRUE(mentions(report, R"(<failure message="the command did not print '&lt;&amp;&gt;'">)"));

  const auto line = Json::parse(run_understudy({"scenario", failing, "--json"}).out);
  EXPECT_EQ(line["ok"], false);
  EXPECT_EQ(line["line"], 2);
}

TEST_F(ScenarioCommand, FindsFilesBesideTheScenarioAndIgnoresTheEnvironment) {
  write("server.properties", "num.partitions=2");
  const auto path = write("a.scenario", "up --config server.properties --topic t\nexpect isr t-1 --size 3");
  const auto result = run_understudy({"scenario", path}, {}, {.environment = {"KAFKA_DEFAULT_REPLICATION_FACTOR=1"}});
  EXPECT_EQ(result.status, 0) << result.out << result.err;
}

TEST_F(ScenarioCommand, ALiveRunLeavesNoFilesEvenIfItIsInterrupted) {
  const TemporaryDirectory temporary;
  const ProcessOptions options{.environment = {"TMPDIR=" + temporary.path().string()}};
  EXPECT_EQ(run_understudy({"scenario", write("a.scenario", "up --topic t"), "--live"}, {}, options).status, 0);
  Process endless({UNDERSTUDY_PROGRAM, "scenario", write("b.scenario", "sleep 5m"), "--live", "--verbose"}, options);
  EXPECT_TRUE(mentions(endless.read_line(), "sleep 5m"));
  endless.signal(SIGINT);
  EXPECT_TRUE(mentions(endless.wait().out, "b.scenario:1: interrupted"));
  EXPECT_TRUE(temporary.contents().empty());
}

TEST(Request, GoesToTheBrokerNamedAndFailsOnAnErrorCode) {
  const ClusterProcess cluster;
  ASSERT_EQ(cluster.run({"topics", "--create", "--topic", "t", "--replica-assignment", "2"}).status, 0);
  ASSERT_EQ(cluster.run({"produce", "--topic", "t", "--record", "a"}).status, 0);
  const std::string fetch = R"({"topics": [{"name": "t", "partitions": [{"partition_max_bytes": 1000}]}]})";
  const auto found = cluster.run({"request", "--broker", "2", "Fetch", fetch, "--bootstrap-server", cluster.bootstrap});
  EXPECT_EQ(found.status, 0) << found.err;
  EXPECT_EQ(Json::parse(found.out)["topics"][0]["partitions"][0]["records"][0]["records"][0]["value"], "a");
  const auto refused = cluster.run({"request", "--broker", "1", "fetch", fetch, "--json"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(mentions(refused.out, R"("error_code":"NOT_LEADER_OR_FOLLOWER")"));
  EXPECT_EQ(cluster.run({"request", "Fetch", fetch, "--api-version", "13"}).status, 2);
}

class Embedded : public ClusterTest {
  [[nodiscard]] std::string cluster_options() const override { return "--topic orders"; }
};

TEST_F(Embedded, RunsCommandsAndReportsTheirFailures) {
  EXPECT_EQ(cluster().run("produce --topic orders --record 'a $b'"), "Wrote 1 record to orders.\n");
  const auto kill = cluster().fault("kill leader:orders-0");
  EXPECT_THROW(cluster().wait("healthy", std::chrono::milliseconds(1)), std::runtime_error);
  cluster().heal(kill);
  cluster().wait("healthy");
  EXPECT_EQ(cluster().run("consume --topic orders --from-beginning --exit-at-end"), "a $b\n");
  EXPECT_TRUE(mentions(cluster().events(), "Leads in epoch 1"));
  for (const auto* wrong : {"", "up", "sleep 1s", "fault kil all", "heal '"}) {
    EXPECT_EQ(cluster().try_run(wrong).status, 2) << wrong;
  }
  EXPECT_EQ(run_understudy({"wait", "healthy", "--control", cluster().control()}).status, 0);
  EXPECT_THROW(EmbeddedCluster("--brokers 0"), std::runtime_error);
}

TEST(Save, GivesAScenarioThatEndsInTheSameState) {
  EmbeddedCluster cluster("--broker 1:a --broker 2:b --broker 7:c --set broker:2:log.sync=lazy --topic first:2");
  for (
      const auto* command : {
          "topics --create --topic my.orders --replica-assignment 1:2:7 --config cleanup.policy=compact,delete",
          "topics --alter --topic first --partitions 3",
          "configs --alter --topic my.orders --add-config retention.ms=5000 --delete-config cleanup.policy",
          "configs --alter --broker-defaults --add-config log.cleanup.policy=[compact,delete]",
          "wait healthy",
          "fault kill controller",
          "wait controller",
          "heal",
          "wait healthy",
          "broker add 8:d",
          R"(reassign --execute --reassignment-json-file {"partitions": [{"topic": "my.orders", "partition": 0, "replicas": [2, 7, 8]}]})",
          "wait reassigned",
          "prefer my.orders-0 8",
          "topics --delete --topic first",
          "broker remove 1",
          "fault kill broker:7",
      }) {
    cluster.run(command);
  }
  const auto saved = cluster.run("save");
  EXPECT_TRUE(mentions(saved, "up --broker 1:a --broker 2:b --broker 7:c --set broker:2:log.sync=lazy\n"));
  EXPECT_TRUE(mentions(saved, "\nsleep "));
  const scenario::Scenario replay(saved + R"(
      eventually expect partition my.orders-0 --leader 8 --replicas 8,2,7 --isr 2,8
      ! expect leader first-0
      ! fault kill broker:1
      configs --describe --topic my.orders
      expect output retention.ms=5000
      ! expect output cleanup.policy
      configs --describe --broker-defaults
      expect output log.cleanup.policy=compact,delete)");
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const auto outcome = replay.run({.seed = seed});
    EXPECT_TRUE(outcome.ok()) << outcome.line << ": " << outcome.failure << "\n" << saved;
  }
}

}  // namespace
}  // namespace understudy
