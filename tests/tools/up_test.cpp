// `up` and `down`, as a user runs them.
#include <gtest/gtest.h>

#include "tests/support/cluster_process.hpp"
#include "tools/control/http.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

namespace fs = std::filesystem;

Json status_of(const ClusterProcess& cluster) { return Json::parse(cluster.run({"status", "--json"}).out); }
std::string last_port(const std::string& addresses) { return addresses.substr(addresses.rfind(':') + 1); }

class Up : public testing::Test {
 protected:
  // Expects one line of complaint, and not a byte changed.
  void expect_refusal(const Words& arguments, int status, const std::string& words) {
    const auto before = home_.contents();
    const auto port = std::ranges::count(arguments, "--port") > 0 ? Words{} : Words{"--port", "0"};
    const auto result = run_understudy(Words{"up", "--exit-on-stdin-close"} + port + arguments, "", at_home_);
    EXPECT_EQ(result.status, status) << result.err;
    EXPECT_NE(result.err.find(words), std::string::npos) << result.err;
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
    EXPECT_EQ(result.out, "");
    EXPECT_TRUE(home_.contents() == before) << words;
  }

  void make_stored_cluster(const Words& arguments = {"--topic", "orders:2"}) {
    ASSERT_EQ(ClusterProcess(arguments, at_home_).stop().status, 0);
  }

  TemporaryDirectory home_;
  ProcessOptions at_home_{.environment = {"TMPDIR=" + home_.path().string()}, .directory = home_.path()};
};

TEST_F(Up, IsHealthyAsSoonAsItSaysThatItIsReady) {
  ClusterProcess cluster({"--topic", "orders:4", "--topic", "audit:1:1"}, at_home_);
  EXPECT_EQ(std::ranges::count(cluster.bootstrap, ','), 2);
  EXPECT_EQ(cluster.run({"wait", "healthy", "--timeout", "0s"}).err, "");
  const auto partitions = status_of(cluster)["partitions"];
  ASSERT_EQ(partitions.size(), 5);
  EXPECT_EQ(partitions[0]["isr"].size(), 1);
  EXPECT_EQ(partitions[4]["isr"].size(), 3);
  EXPECT_EQ(home_.read("understudy-data/.gitignore"), "*\n");
}

TEST_F(Up, AnEphemeralClusterStopsCleanlyAndLeavesNothing) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, 0}) {
    ClusterProcess cluster({"--ephemeral", "--topic", "orders"}, at_home_);
    EXPECT_FALSE(fs::is_empty(home_.path()));
    if (signal == 0) cluster.process.close_input();
    EXPECT_EQ(cluster.stop(signal).status, 0) << signal;
    EXPECT_TRUE(fs::is_empty(home_.path())) << signal;
  }
}

TEST_F(Up, APlainUpBringsBackTheStoredClusterWithItsLeaders) {
  Json before;
  {
    const ClusterProcess cluster({"--broker", "7:east", "--broker", "0:west", "--topic", "orders:4"}, at_home_);
    before = status_of(cluster)["partitions"];
  }
  const ClusterProcess cluster({}, at_home_);
  const auto after = status_of(cluster);
  EXPECT_EQ(after["brokers"][1]["id"], 7);
  EXPECT_EQ(after["brokers"][1]["rack"], "east");
  ASSERT_EQ(after["partitions"].size(), 4);
  for (std::size_t index = 0; index < before.size(); ++index) {
    for (const auto* key : {"leader", "replicas", "isr"})
      EXPECT_EQ(after["partitions"][index][key], before[index][key]);
  }
}

TEST_F(Up, AStoredTopicIsKeptAsItIs) {
  make_stored_cluster();
  EXPECT_EQ(ClusterProcess({"--topic", "orders:2", "--log-level", "warning"}, at_home_).stop().err, "");
  ClusterProcess cluster({"--topic", "orders:5"}, at_home_);
  EXPECT_EQ(status_of(cluster)["partitions"].size(), 2);
  EXPECT_NE(cluster.stop().err.find("already exists as orders:2:3"), std::string::npos);
}

TEST_F(Up, LogsAsJsonOnRequest) {
  for (const auto& options : {Words{"--ephemeral"}, Words{"--ephemeral", "--processes"}}) {
    const auto log = ClusterProcess(options + Words{"--json-logs", "--topic", "orders"}, at_home_).stop().err;
    std::vector<Json> lines;
    for (const auto line : split(trim(log), '\n')) lines.push_back(Json::parse(line));
    const auto created = std::ranges::find(lines, Json("Created topic orders with 1 partition(s)"),
                                           [](const Json& line) { return line.at("message"); });
    ASSERT_NE(created, lines.end()) << log;
    EXPECT_EQ(created->at("level"), "info");
    EXPECT_TRUE(created->at("node").get<std::string>().starts_with("broker:"));
    EXPECT_TRUE(created->at("time").get<std::string>().ends_with('Z'));
  }
}

TEST_F(Up, ADeletedBrokerDirectoryAndAnAddedBrokerAreFine) {
  make_stored_cluster();
  fs::remove_all(home_ / "understudy-data/broker-2");
  EXPECT_EQ(ClusterProcess({"--brokers", "4"}, at_home_).run({"wait", "healthy"}).err, "");
  EXPECT_EQ(status_of(ClusterProcess({}, at_home_))["brokers"].size(), 4);
}

TEST_F(Up, ATopicThatLostItsOnlyLogIsNamedAndCanBeGivenUp) {
  const Words options{"--brokers", "1", "--topic", "orders"};
  ClusterProcess(options, at_home_).stop();
  fs::remove_all(home_ / "understudy-data/broker-1");
  const auto refused = run_understudy(Words{"up", "--port", "0"} + options, "", at_home_);
  EXPECT_EQ(refused.status, 1);
  EXPECT_NE(refused.err.find("orders-0 cannot be written"), std::string::npos) << refused.err;
  const ClusterProcess cluster(options + Words{"--set", "unclean.leader.election.enable=true"}, at_home_);
  EXPECT_EQ(cluster.run({"wait", "healthy"}).status, 0);
}

TEST_F(Up, DetachesAndComesDownWithItsPortsAndDirectoryFree) {
  const auto started = run_understudy({"up", "--detach", "--json", "--port", "0", "--brokers", "1"}, "", at_home_);
  ASSERT_EQ(started.status, 0) << started.err;
  const auto control = ready_field(started.out, "control");
  EXPECT_EQ(run_understudy({"down", "--control", control}).status, 0);
  EXPECT_NE(run_process({"cat", home_ / "understudy-data/understudy.log"}).out.find(control), std::string::npos);
  const auto bootstrap = ready_field(started.out, "bootstrap");
  const ClusterProcess again({"--port", last_port(bootstrap), "--control-port", last_port(control)}, at_home_);
  EXPECT_EQ(again.bootstrap, bootstrap);
  EXPECT_EQ(again.control, control);
}

TEST_F(Up, ADetachedFailureReachesTheCaller) {
  const auto result = run_understudy({"up", "--detach", "--port", "0", "--set", "nope=1"}, "", at_home_);
  EXPECT_EQ(result.status, 2);
  EXPECT_NE(result.err.find("unknown setting 'nope'"), std::string::npos);
}

TEST_F(Up, SetBeatsTheFileWhichBeatsTheEnvironment) {
  home_.write("server.properties", "num.partitions=3\r\ndefault.replication.factor=2\r\nnum.io.threads=8\r\n");
  auto options = at_home_;
  options.environment = options.environment + Words{"KAFKA_DEFAULT_REPLICATION_FACTOR=1", "KAFKA_HEAP_OPTS=-Xmx1G"};
  ClusterProcess cluster({"--config", "server.properties", "--set", "num.partitions=4", "--set",
                          "broker:2:num.io.threads=1", "--topic", "orders", "--log-level", "warning"},
                         options);
  const auto partitions = status_of(cluster)["partitions"];
  ASSERT_EQ(partitions.size(), 4);
  EXPECT_EQ(partitions[0]["replicas"].size(), 2);
  EXPECT_EQ(cluster.stop().err, "understudy: these settings are ignored: KAFKA_HEAP_OPTS, num.io.threads\n");
}

TEST_F(Up, AdvertisesTheHostThatItIsGiven) {
  const ClusterProcess cluster({"--ephemeral", "--brokers", "1", "--listen", "127.0.0.1", "--advertise", "localhost"});
  EXPECT_TRUE(cluster.bootstrap.starts_with("localhost:"));
}

TEST_F(Up, RefusesWrongUsageBeforeItMakesAnything) {
  home_.write("typo.properties", "num.partition=3\n");
  expect_refusal({"--combined"}, 2, "--mode kraft");
  expect_refusal({"--topic", "orders:3:4"}, 2, "asks for 4 replicas, but the cluster has only 3 brokers");
  expect_refusal({"--brokers", "1", "--set", "default.replication.factor=3"}, 2, "only 1 broker");
  expect_refusal({"--topic", "orders:0"}, 2, "NAME[:PARTITIONS[:REPLICAS]]");
  expect_refusal({"--topic", "my orders"}, 2, "my orders");
  expect_refusal({"--set", "min.insync.replica=2"}, 2, "did you mean min.insync.replicas?");
  expect_refusal({"--set", "broker:9:num.partitions=2"}, 2, "there is no broker 9");
  expect_refusal({"--config", "typo.properties"}, 2, "typo.properties: unknown setting 'num.partition'");
  expect_refusal({"--config", "absent"}, 2, "absent: No such file");
  expect_refusal({"--broker", "1", "--broker", "1:east"}, 2, "broker 1 is named twice");
  expect_refusal({"--data", "d", "--ephemeral"}, 2, "not both");
  expect_refusal({"--advertise", "kafka:9092"}, 2, "a port goes in --port");
  expect_refusal({"--ephemerl"}, 2, "did you mean --ephemeral?");
  expect_refusal({"--port", "65535"}, 2, "do not fit");
}

TEST_F(Up, RefusesATakenPort) {
  const ControlServer other(0);
  const auto port = std::to_string(other.port());
  expect_refusal({"--brokers", "1", "--port", port}, 1, "port " + port + ", for broker 1, is in use");
  expect_refusal({"--control-port", port}, 1, "port " + port + ", for the control API, is in use");
}

TEST_F(Up, RefusesADirectoryThatIsInUseOrForeign) {
  home_.write("notes.txt", "mine");
  expect_refusal({"--data", "."}, 1, "is not an understudy data directory");
  expect_refusal({"--data", "notes.txt"}, 1, "Not a directory");
  const TemporaryDirectory busy;
  const ClusterProcess cluster({"--data", busy.path()});
  expect_refusal({"--data", busy.path()}, 1, "is in use by another understudy");
  EXPECT_EQ(cluster.run({"wait", "healthy"}).status, 0);
}

TEST_F(Up, RefusesToStrandStoredData) {
  make_stored_cluster();
  expect_refusal({"--brokers", "2"}, 1, "leaving out broker 3 would strand its replicas");
  fs::rename(home_ / "understudy-data/zookeeper", home_ / "moved");
  expect_refusal({}, 1, "understudy-data/zookeeper' is missing");
  fs::rename(home_ / "moved", home_ / "understudy-data/zookeeper");
  EXPECT_EQ(status_of(ClusterProcess({}, at_home_))["partitions"].size(), 2);
}

TEST_F(Up, ADamagedDescriptionIsRefusedUntilTheBrokersAreNamed) {
  make_stored_cluster();
  auto text = home_.read("understudy-data/understudy.cluster");
  home_.write("understudy-data/understudy.cluster", text.replace(text.find("broker 3"), 8, "broker 4"));
  expect_refusal({}, 1, "is damaged");
  expect_refusal({"--brokers", "2"}, 1, "would strand");
  make_stored_cluster({"--brokers", "3"});
  EXPECT_EQ(status_of(ClusterProcess({}, at_home_))["partitions"].size(), 2);
}

}  // namespace
}  // namespace understudy
