// `elect`, `reassign`, `prefer` and `broker` on the simulated runtime, and what they leave in a data directory.
#include <gtest/gtest.h>

#include <fstream>

#include "actors/cluster/provision.hpp"
#include "runtime/text.hpp"
#include "tests/support/cluster_process.hpp"
#include "tests/support/simulated_cluster.hpp"
#include "tests/tools/words.hpp"
#include "tools/commands/command.hpp"

namespace understudy {
namespace {

struct Transcript final : Output {
  void write(std::string_view text) override { out += text; }
  void write_error(std::string_view text) override { err += text; }

  std::string out;
  std::string err;
  std::string failure;
};

Task<> run_line(Script& script, std::string line, Transcript& transcript) {
  LocalControlClient control;
  CommandContext context{script, transcript, control};
  try {
    const auto command = parse_command(words_of(line), transcript);
    co_await dynamic_cast<ScriptCommand&>(*command).run(context);
  } catch (const std::exception& error) {
    transcript.failure = error.what();
  }
}

class Operator : public SimulatedCluster {
 public:
  explicit Operator(std::int32_t brokers = 3, std::uint64_t seed = 1, const std::vector<std::string>& racks = {})
      : SimulatedCluster(brokers, {{"auto.leader.rebalance.enable", "false"}}, seed, racks) {}

  Transcript attempt(const std::string& line) {
    Transcript transcript;
    run([&](Script& script) { return run_line(script, line, transcript); });
    return transcript;
  }

  std::string say(const std::string& line) {
    const auto transcript = attempt(line);
    EXPECT_EQ(transcript.failure, "") << line;
    return transcript.out;
  }

  void expect_refusal(const std::string& line, std::string_view reason) {
    const auto failure = attempt(line).failure;
    EXPECT_NE(failure.find(reason), std::string::npos) << line << "\n" << failure;
  }

  // Each partition as LEADER/REPLICAS.
  std::string layout() {
    std::vector<std::string> words;
    for (const auto& each : status().partitions) {
      words.push_back(fmt::format("{}/{}", raw(each.state.leader), join(each.state.replicas, ",")));
    }
    return join(words, " ");
  }

  // Enough that a low throttle holds a move back.
  void fill(const std::string& topic) { say("produce --count 60 --size 100000 --topic " + topic); }

  bool is_throttled() {
    run([](Script& script) -> Task<> {
      const auto now = co_await cluster_status(script);
      co_await await_commands(script, now);
    });
    return (say("configs --describe --entity-type topics") + say("configs --describe --entity-type brokers"))
               .find("throttled") != std::string::npos;
  }
};

std::string targets(const std::string& entries) {
  return R"( --reassignment-json-file {"partitions":[)" + entries + "]}";
}

TEST(Elect, ReportsEachPartitionsOutcome) {
  Operator cluster;
  cluster.create_topic("t", {{1, 2}, {2, 3}, {3, 2}});
  cluster.say("fault stop broker:1");
  cluster.heal();
  cluster.say("fault stop broker:3");
  cluster.say("wait controller");
  const std::string line =
      R"(elect --election-type preferred --path-to-json-file {"partitions":[{"topic":"t","partition":0},)";
  cluster.expect_refusal(line + R"({"topic":"t","partition":3}]})", "entry 2: there is no partition t-3");
  EXPECT_EQ(cluster.layout(), "2/1,2 2/2,3 2/3,2");

  const auto run = cluster.attempt(line + R"({"topic":"t","partition":1},{"topic":"t","partition":2}]})");
  EXPECT_TRUE(
      run.out.starts_with("Successfully completed leader election (PREFERRED) for partitions t-0\n"
                          "Valid replica already elected for partitions t-1\n"
                          "Error completing leader election (PREFERRED) for partition: t-2: "))
      << run.out;
  EXPECT_EQ(run.failure, "1 replica(s) could not be elected");
  EXPECT_EQ(cluster.layout(), "1/1,2 2/2,3 2/3,2");
}

TEST(Reassign, AFileWithAMistakeChangesNothing) {
  Operator cluster;
  cluster.create_topic("t", {{1, 2}, {1, 2}});
  for (const auto& [entry, reason] : std::vector<std::pair<std::string, std::string>>{
           {R"({"topic":"t",})", "it is not JSON: parse error at line 1, column"},
           {R"({"topic":"t","partition":0,"replicas":[1]})", "it repeats entry 1"},
           {R"({"topic":"u","partition":1,"replicas":[1]})", "entry 2: there is no topic 'u'"},
           {R"({"topic":"t","partition":2,"replicas":[1]})", "entry 2: there is no partition t-2"},
           {R"({"topic":"t","partition":1,"replicas":[9]})", "entry 2: t-1: broker 9 is unknown or down"},
           {R"({"topic":"t","partition":1,"replicas":[]})", "'replicas' is empty"},
           {R"({"topic":"t","partition":1,"replicas":[1,1]})", "broker 1 is a replica twice"},
           {R"({"topic":"t","partition":1,"replica":[1]})", "unknown key 'replica'; did you mean replicas?"},
           {R"({"topic":"t","partition":"1","replicas":[1]})", "the partition must be a whole number"},
           {R"({"topic":"t","partition":4294967297,"replicas":[1]})", "the partition must be a whole number"},
           {R"({"topic":"t","partition":1,"replicas":[1],"replicas":[2]})",
            "entry 2: the key 'replicas' is given twice"},
           {R"({"topic":"t","partition":1,"replicas":[1,2],"log_dirs":["any"]})", "2 replicas but 1 log_dirs"},
           {R"({"topic":"t","partition":1,"replicas":[1],"log_dirs":["/x"]})", "broker 1 has no log directory '/x'"},
           {R"({"topic":"t","partition":1,"replicas":[1]})", "entry 2: t-1 would go from 2 replicas to 1"},
       }) {
    cluster.expect_refusal("reassign --execute --throttle 5 --disallow-replication-factor-change" +
                               targets(R"({"topic":"t","partition":0,"replicas":[3,2]},)" + entry),
                           reason);
  }
  EXPECT_EQ(cluster.layout(), "1/1,2 1/1,2");
  EXPECT_FALSE(cluster.is_throttled());
}

TEST(Reassign, AThrottledMoveOutlastsTheControllerAndVerifyEndsItsThrottle) {
  Operator cluster(4);
  cluster.create_topic("t", {{1, 2, 3}});
  cluster.fill("t");
  const auto move = targets(R"({"topic":"t","partition":0,"replicas":[4,2,3]})");
  cluster.say("reassign --execute --throttle 1000" + move);
  cluster.say("fault kill controller");
  cluster.say("heal");
  cluster.say("wait isr t-0 --size 3");
  EXPECT_EQ(cluster.say("reassign --list"),
            "Current partition reassignments:\nt-0: replicas: 4,2,3,1. adding: 4. removing: 1.\n");
  EXPECT_NE(cluster.say("topics --describe").find("\tAdding Replicas: 4\tRemoving Replicas: 1\t"), std::string::npos);
  EXPECT_NE(cluster.say("reassign --verify" + move).find("t-0 is still in progress"), std::string::npos);
  cluster.expect_refusal("reassign --execute" + move, "add --additional");

  cluster.pass(5s);
  cluster.say("reassign --execute --additional --throttle 100000000" + move);
  cluster.say("wait reassigned");
  cluster.say("reassign --verify --preserve-throttles" + move);
  EXPECT_TRUE(cluster.is_throttled());
  EXPECT_NE(cluster.say("reassign --verify" + move).find("t-0 is completed"), std::string::npos);
  EXPECT_FALSE(cluster.is_throttled());
}

TEST(Reassign, GenerateSpreadsOverRacksUnlessToldNotTo) {
  Operator cluster(4, 1, {"a", "a", "b", "b"});
  cluster.create_topic("t", std::vector<std::vector<int>>(12, {1, 2}));
  const std::string line =
      R"(reassign --generate --topics-to-move-json-file {"topics":[{"topic":"t"}]} --broker-list )";
  const auto shares_a_rack = [&](const std::string& rest) {
    const auto text = cluster.say(line + rest);
    return text.find("[1,2]", text.find("Proposed")) != std::string::npos;
  };
  EXPECT_FALSE(shares_a_rack("1,2,3,4"));
  EXPECT_TRUE(shares_a_rack("1,2,3,4 --disable-rack-aware"));
  cluster.expect_refusal(line + "1", "t has 2 replicas, but --broker-list names only 1");
  cluster.expect_refusal(line + "1,5", "broker 5 is unknown or down");
}

TEST(Prefer, TakesOneStepAndOnlyAnInSyncReplica) {
  Operator cluster(4);
  cluster.create_topic("t", {{1, 2, 3}});
  EXPECT_EQ(cluster.say("prefer t-0 3"), "broker 3 leads t-0, whose replicas are 3,1,2\n");
  cluster.say("fault kill broker:2");
  cluster.say("wait isr t-0 --size 2");
  cluster.expect_refusal("prefer t-0 2", "broker 2 cannot lead t-0");
  cluster.expect_refusal("prefer t-0 4", "broker 4 has no replica of t-0");
  cluster.expect_refusal("prefer t-1 1", "there is no partition t-1");
  EXPECT_EQ(cluster.layout(), "3/3,1,2");
}

TEST(Drain, SpreadsReplicasEvenlyAndKeepsRacksApart) {
  Operator cluster(5, 1, {"a", "b", "a", "b", "b"});
  cluster.create_topic("t", std::vector<std::vector<int>>(4, {2, 1}));
  cluster.expect_refusal("broker remove 2", "broker 2 still holds 4 replicas, such as t-0");
  EXPECT_EQ(cluster.say("broker drain 2"), "drained broker 2\n");
  EXPECT_EQ(cluster.layout(), "4/4,1 5/5,1 4/4,1 5/5,1");
  EXPECT_EQ(cluster.say("broker remove 2"), "removed broker 2\n");
  cluster.wait();
  cluster.expect_refusal("broker drain 2", "there is no broker 2");
  cluster.expect_refusal("broker drain 3,4,5", "t-0 has 2 replicas, and too few other brokers are live");
  cluster.say("broker drain 3,4,5 --allow-fewer-replicas");
  EXPECT_EQ(cluster.layout(), "1/1 1/1 1/1 1/1");
}

TEST(Drain, ReplacesABrokerThroughAControllerFailureWithoutLosingARecord) {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    Operator cluster(3, seed);
    cluster.create_topic("t", {{1, 2, 3}, {2, 3, 1}});
    cluster.fill("t");
    EXPECT_TRUE(cluster.say("broker add").starts_with("added broker 4 at "));
    const auto slow = cluster.attempt("broker drain 1 --throttle 1000 --timeout 2s");
    EXPECT_EQ(slow.out, "replicas left to move: 2\n");
    EXPECT_TRUE(slow.failure.starts_with("timed out: t-0 is not yet in sync on broker 4")) << slow.failure;
    cluster.say("fault kill controller --for 1s");
    cluster.say("broker drain 1 --throttle 2000000");
    cluster.wait();
    EXPECT_FALSE(cluster.is_throttled());
    cluster.say("broker remove 1");
    cluster.wait();
    EXPECT_EQ(split_words(cluster.say("consume --topic t --from-beginning --exit-at-end")).size(), 60U);
  }
}

TEST(Mistakes, AnUnknownTopicOrBrokerIsReportedWithoutALongWait) {
  Operator cluster;
  const auto began = cluster.runtime().elapsed();
  cluster.expect_refusal("consume --topic absent", "could not find topic 'absent'");
  cluster.expect_refusal("configs --describe --broker 9", "broker 9 is unknown or down; the live brokers are 1, 2, 3");
  EXPECT_LT(cluster.runtime().elapsed() - began, 1s);
}

class StoredShape : public testing::Test {
 protected:
  static std::string output_of(const ClusterProcess& cluster, std::string_view line) {
    const auto run = cluster.run(words_of(line));
    EXPECT_EQ(run.status, 0) << line << ": " << run.err;
    return run.out;
  }

  TemporaryDirectory directory_;
  Words data_{"--data", (directory_.path() / "data").string()};
};

TEST_F(StoredShape, APlainUpBringsBackTheResizedCluster) {
  {
    const ClusterProcess cluster(data_ + words_of("--topic t:2"));
    for (const auto* line :
         {"produce --topic t --count 10", "broker add 7:east", "broker drain 1", "broker remove 1"}) {
      output_of(cluster, line);
    }
  }
  const ClusterProcess cluster(data_);
  output_of(cluster, "wait healthy");
  const auto status = output_of(cluster, "status");
  EXPECT_EQ(status.find("broker:1"), std::string::npos) << status;
  EXPECT_NE(status.find("east", status.find("broker:7")), std::string::npos) << status;
  EXPECT_EQ(split_words(output_of(cluster, "consume --topic t --from-beginning --exit-at-end")).size(), 10U);
}

TEST_F(StoredShape, LikeCopiesReplicasLeadersAndSettingsAndResetRestoresThem) {
  const auto file = (directory_.path() / "described.txt").string();
  std::ofstream(file) << "Topic: t\tPartitionCount: 3\tReplicationFactor: 2\tConfigs: retention.ms=5000000\n"
                         "\tTopic: t\tPartition: 0\tLeader: 40\tReplicas: 0,40\tIsr: 40\n"
                         "\tTopic: t\tPartition: 1\tLeader: 0\tReplicas: 40,7,0\tIsr: 0,7,40\n"
                         "\tTopic: t\tPartition: 2\tLeader: 7\tReplicas: 7,0\tIsr: 7,0\n";
  const ClusterProcess cluster(data_ + Words{"--like", file});
  for (int round = 0; round < 2; ++round) {
    const auto described = output_of(cluster, "topics --describe");
    for (const auto* part : {"retention.ms=5000000", "0\tLeader: 40\tReplicas: 0,40\t",
                             "1\tLeader: 0\tReplicas: 40,7,0\t", "2\tLeader: 7\tReplicas: 7,0\t"}) {
      EXPECT_NE(described.find(part), std::string::npos) << described;
    }
    output_of(cluster, "prefer t-2 0");
    output_of(cluster, "reset");
  }
  for (const auto* line : {"broker drain 40 --allow-fewer-replicas", "broker remove 40", "reset"})
    output_of(cluster, line);
  EXPECT_NE(output_of(cluster, "topics --describe").find("0\tLeader: 0\tReplicas: 0,7\t"), std::string::npos);
  EXPECT_NE(output_of(cluster, "configs --describe --broker 7 --all").find("auto.leader.rebalance.enable=false"),
            std::string::npos);
}

}  // namespace
}  // namespace understudy
