// `configs`, `topics --alter`, `reset` and `up --kafka-version`, as processes against a live cluster.
#include <gtest/gtest.h>

#include "runtime/text.hpp"
#include "tests/support/cluster_process.hpp"
#include "tests/tools/words.hpp"

namespace understudy {
namespace {

class AdminCommands : public testing::Test {
 protected:
  std::string output_of(std::string_view line, std::string input = {}) {
    const auto run = cluster_.run(words_of(line), std::move(input));
    EXPECT_EQ(run.status, 0) << line << ": " << run.err;
    return run.out;
  }

  void expect_failure(std::string_view line, int status, std::string_view message) {
    const auto run = cluster_.run(words_of(line));
    EXPECT_EQ(run.status, status) << line;
    EXPECT_NE(run.err.find(message), std::string::npos) << run.err;
  }

  // One broker, so that a change shows as soon as it is answered.
  ClusterProcess cluster_{words_of("--ephemeral --brokers 1 --topic orders:2 --kafka-version 2.8")};
};

TEST_F(AdminCommands, SettingsAreAlteredAndDescribedInKafkasLayout) {
  EXPECT_EQ(output_of("configs --alter --topic orders --add-config retention.ms=5,cleanup.policy=[compact,delete]"),
            "Completed updating config for topic orders.\n");
  output_of("configs --alter --entity-type topics --entity-name orders --delete-config retention.ms");
  EXPECT_EQ(output_of("configs --describe --entity-type topics"),
            "Dynamic configs for topic orders are:\n  cleanup.policy=compact,delete sensitive=false synonyms={"
            "DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}\n");
  output_of("configs --alter --broker-defaults --add-config log.retention.ms=7");
  EXPECT_EQ(output_of("configs --describe --entity-type brokers"),
            "Dynamic configs for broker 1 are:\nDefault configs for brokers in the cluster are:\n"
            "  log.retention.ms=7 sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=7}\n");
  EXPECT_NE(output_of("configs --describe --broker 1 --all --json")
                .find(R"("name":"inter.broker.protocol.version","value":"2.8-IV1")"),
            std::string::npos);
}

TEST_F(AdminCommands, EachMistakeGetsItsReason) {
  expect_failure("configs --alter --broker 1 --add-config num.partitions=2", 1, "Cannot update these configs");
  expect_failure("configs --alter --topic orders --add-config retention.ms=soon", 1, "INVALID_CONFIG");
  expect_failure("configs --describe --topic missing", 1, "UNKNOWN_TOPIC_OR_PARTITION");
  expect_failure("configs --alter --topic orders --add-config cleanup.policy=compact,delete", 2, "[brackets]");
  expect_failure("configs --alter --entity-type topics --entity-default --delete-config a", 2, "only brokers");
  expect_failure("configs --describe --entity-type users", 2, "is not topics, brokers or groups");
  expect_failure("topics --alter --topic orders --partitions 1", 1, "would not be an increase");
  expect_failure("up --ephemeral --port 0 --kafka-version 2.9", 2, "is not a known Kafka release");
  EXPECT_EQ(cluster_.run({"reset", "--prefix", ""}).status, 2);
}

TEST_F(AdminCommands, ResetMakesTheFirstTopicsAgainAsTheyWere) {
  for (const auto* reset : {"reset --prefix o", "reset"}) {
    output_of("topics --alter --topic orders --partitions 3 --replica-assignment 1,1,1");
    output_of("topics --create --topic other");
    output_of("produce --topic orders --partition 2", "old\n");
    EXPECT_EQ(output_of(reset), "reset\n");
    EXPECT_EQ(output_of("topics --list"), "orders\n");
    EXPECT_NE(output_of("topics --describe").find("PartitionCount: 2\t"), std::string::npos);
    EXPECT_EQ(output_of("consume --topic orders --from-beginning --exit-at-end"), "");
  }
}

}  // namespace
}  // namespace understudy
