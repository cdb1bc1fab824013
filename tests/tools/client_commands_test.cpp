// `topics`, `produce` and `consume`, as processes against a live cluster.
#include <gtest/gtest.h>

#include "tests/support/cluster_process.hpp"

namespace understudy {
namespace {

class ClientCommands : public testing::Test {
 protected:
  std::string output_of(const Words& words, std::string input = {}) {
    const auto run = cluster_.run(words, std::move(input));
    EXPECT_EQ(run.status, 0) << run.err;
    return run.out;
  }
  void expect_failure(const Words& words, const std::string& message, std::string input = {}) {
    const auto run = cluster_.run(words, std::move(input));
    EXPECT_EQ(run.status, 1);
    EXPECT_NE(run.err.find(message), std::string::npos) << run.err;
  }
  void create(const std::string& topic, const std::string& assignment) {
    EXPECT_EQ(output_of({"topics", "--create", "--topic", topic, "--replica-assignment", assignment}),
              "Created topic " + topic + ".\n");
    output_of({"wait", "healthy"});
  }

  ClusterProcess cluster_;
  Words read_all_{"consume", "--topic", "orders", "--from-beginning", "--exit-at-end"};
};

TEST_F(ClientCommands, TopicsAreCreatedListedDescribedAndDeleted) {
  create("orders", "1:2,2:3");
  create("other", "3");
  expect_failure({"topics", "--create", "--topic", "orders"}, "TOPIC_ALREADY_EXISTS");
  EXPECT_EQ(output_of({"topics", "--create", "--topic", "orders", "--if-not-exists"}), "");
  expect_failure({"topics", "--create", "--topic", "wide", "--replication-factor", "4"}, "INVALID_REPLICATION_FACTOR");
  EXPECT_EQ(output_of({"topics", "--list", "--bootstrap-server", cluster_.bootstrap}), "orders\nother\n");

  const auto described = output_of({"topics", "--describe", "--topic", "ord.*"});
  EXPECT_TRUE(described.starts_with("Topic: orders\tTopicId: ")) << described;
  EXPECT_NE(described.find("\tPartitionCount: 2\tReplicationFactor: 2\tConfigs: "), std::string::npos);
  EXPECT_NE(described.find("\n\tTopic: orders\tPartition: 1\tLeader: 2\tReplicas: 2,3\tIsr: 2,3\t"), std::string::npos);

  EXPECT_EQ(output_of({"topics", "--delete", "--topic", "other", "--json"}), "{\"deleted\":[\"other\"]}\n");
  output_of({"wait", "healthy"});
  expect_failure({"topics", "--describe", "--topic", "other"}, "Topic 'other' does not exist as expected");
}

TEST_F(ClientCommands, DescribeFiltersPartitions) {
  create("orders", "1:2,2:3");
  EXPECT_EQ(output_of({"topics", "--describe", "--under-replicated-partitions"}), "");
  output_of({"fault", "kill", "broker:3"});
  output_of({"wait", "isr", "orders-1", "--size", "1"});
  const Words at_leader{"--bootstrap-server", std::string(cluster_.bootstrap, cluster_.bootstrap.find(',') + 1)};
  for (const auto* filter : {"--under-replicated-partitions", "--under-min-isr-partitions"}) {
    EXPECT_TRUE(
        output_of(Words{"topics", "--describe", filter} + at_leader).starts_with("\tTopic: orders\tPartition: 1"));
  }
  EXPECT_TRUE(
      output_of({"topics", "--describe", "--at-min-isr-partitions"}).starts_with("\tTopic: orders\tPartition: 0"));
  EXPECT_EQ(output_of({"topics", "--describe", "--unavailable-partitions"}), "");
}

TEST_F(ClientCommands, LinesComeBackWithTheirKeysAndOffsets) {
  EXPECT_EQ(output_of({"produce", "--topic", "orders", "--key-separator", "=", "--compression", "zstd"}, "a=1\nb=2=3"),
            "Wrote 2 records to orders.\n");
  EXPECT_EQ(output_of(read_all_ + Words{"--print-key", "--print-offset"}), "Offset:0\ta\t1\nOffset:1\tb\t2=3\n");
  const auto line =
      output_of({"consume", "--topic", "orders", "--partition", "0", "--offset", "1", "--max-messages", "1", "--json"});
  EXPECT_TRUE(line.ends_with(R"("key":"b","value":"2=3","headers":[]})"
                             "\n"))
      << line;
}

TEST_F(ClientCommands, EveryAcksLevelWrites) {
  create("orders", "1:2:3");
  for (const auto* acks : {"0", "1", "all"})
    output_of({"produce", "--topic", "orders", "--count", "2", "--acks", acks});
  EXPECT_EQ(output_of({"consume", "--topic", "orders", "--from-beginning", "--max-messages", "6"}),
            "1\n2\n1\n2\n1\n2\n");
  EXPECT_EQ(output_of({"consume", "--topic", "orders", "--timeout", "1s"}), "");
}

TEST_F(ClientCommands, AcksAllIsRefusedWithTwoOfThreeBrokersDown) {
  create("orders", "1:2:3");
  output_of({"fault", "kill", "broker:2,3"});
  output_of({"wait", "isr", "orders-0", "--size", "1"});
  expect_failure({"produce", "--topic", "orders", "--count", "1", "--retries", "0"}, "NOT_ENOUGH_REPLICAS");
}

TEST_F(ClientCommands, AnIsolatedLeaderLosesWhatItTookWithAcksOne) {
  create("orders", "1:2:3");
  output_of({"produce", "--topic", "orders"}, "kept\n");
  output_of({"fault", "isolate", "broker:1"});
  output_of({"wait", "leader", "orders-0", "--not", "1"});
  output_of({"produce", "--topic", "orders", "--acks", "1", "--broker", "1"}, "lost\n");
  output_of({"heal"});
  output_of({"wait", "healthy"});
  EXPECT_EQ(output_of(read_all_), "kept\n");
  expect_failure({"produce", "--topic", "orders", "--count", "1", "--broker", "1"}, "NOT_LEADER_OR_FOLLOWER");
}

TEST_F(ClientCommands, BadInputIsNamed) {
  create("orders", "1");
  expect_failure({"produce", "--topic", "orders", "--key-separator", ":"}, "line 2 has no key separator",
                 "a:1\nb\nc:3\n");
  expect_failure({"produce", "--topic", "orders", "--count", "1", "--size", "2000000"}, "MESSAGE_TOO_LARGE");
  expect_failure({"produce", "--topic", "orders", "--partition", "1"}, "has no partition 1");
  expect_failure({"produce", "--topic", "a b"}, "INVALID_TOPIC");
  expect_failure({"consume", "--topic", "orders", "--partition", "0", "--offset", "9"}, "OFFSET_OUT_OF_RANGE");
  expect_failure({"consume", "--topic", "absent", "--timeout", "200ms"}, "UNKNOWN_TOPIC_OR_PARTITION");
  EXPECT_EQ(output_of(read_all_), "1\n");

  for (const auto& words : std::vector<Words>{{"topics"},
                                              {"topics", "--list", "--topic", "("},
                                              {"topics", "--create", "--topic", "a", "--replica-assignment", "x"},
                                              {"produce", "--topic", "a", "--acks", "2"},
                                              {"consume", "--topic", "a", "--offset", "3"}}) {
    EXPECT_EQ(cluster_.run(words).status, 2) << words.back();
  }
}

}  // namespace
}  // namespace understudy
