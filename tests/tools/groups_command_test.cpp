// `groups`, and groups in `status` and `wait`, as processes against a live cluster.
#include <gtest/gtest.h>

#include "tests/support/cluster_process.hpp"
#include "tools/commands/offset_reset.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

// The topic orders has one partition, with five records.
class GroupsCommand : public testing::Test {
 protected:
  GroupsCommand() {
    output_of({"topics", "--create", "--topic", "orders", "--partitions", "1"});
    output_of({"produce", "--topic", "orders"}, "a\nb\nc\nd\ne\n");
  }

  std::string output_of(const Words& words, std::string input = {}) {
    const auto run = cluster_.run(words, std::move(input));
    EXPECT_EQ(run.status, 0) << run.err;
    return run.out;
  }

  void expect_failure(const Words& words, int status, const std::string& message) {
    const auto run = cluster_.run(words);
    EXPECT_EQ(run.status, status);
    EXPECT_NE(run.err.find(message), std::string::npos) << run.err;
  }

  Json committed() {
    return Json::parse(
        output_of({"groups", "--describe", "--group", "billing", "--json"}))["offsets"][0]["current_offset"];
  }

  Json after_reset(const Words& strategy) {
    output_of(reset_ + Words{"--topic", "orders", "--execute"} + strategy);
    return committed();
  }

  ClusterProcess cluster_;
  Words reset_{"groups", "--reset-offsets", "--group", "billing"};
};

TEST_F(GroupsCommand, DescribesOffsetsAndLagInKafkasLayout) {
  after_reset({"--to-offset", "2"});
  EXPECT_EQ(
      output_of({"groups", "--describe", "--all-groups"}),
      "\nGROUP           TOPIC           PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     "
      "HOST            CLIENT-ID\n"
      "billing         orders          0          2               5               3               -               "
      "-               -\n");
  EXPECT_EQ(output_of({"groups", "--list"}), "billing\n");
  EXPECT_EQ(output_of({"groups", "--list", "--state", "empty"}),
            "GROUP                     STATE\nbilling                   Empty\n");
  EXPECT_EQ(output_of({"groups", "--list", "--state", "stable", "--json"}), "{\"groups\":[]}\n");
  EXPECT_NE(output_of({"groups", "--describe", "--group", "billing", "--state"}).find("Empty"), std::string::npos);
  expect_failure({"groups", "--describe", "--group", "other"}, 1, "there is no group 'other'");
}

TEST_F(GroupsCommand, ResetsOffsetsByEachStrategyWithinTheLog) {
  EXPECT_EQ(after_reset({"--to-current"}), 5);
  EXPECT_EQ(after_reset({"--shift-by", "-2"}), 3);
  EXPECT_EQ(after_reset({"--to-current"}), 3);
  EXPECT_EQ(after_reset({"--shift-by", "-9"}), 0);
  EXPECT_EQ(after_reset({"--to-offset", "99"}), 5);
  EXPECT_EQ(after_reset({"--by-duration", "PT1H"}), 0);
  EXPECT_EQ(after_reset({"--to-datetime", "2999-01-01T00:00:00.000"}), 5);
  EXPECT_EQ(after_reset({"--to-earliest"}), 0);

  const TemporaryDirectory directory;
  directory.write("plan.csv", output_of(reset_ + Words{"--all-topics", "--to-latest", "--export"}));
  EXPECT_EQ(directory.read("plan.csv"), "orders,0,5\n");
  EXPECT_EQ(committed(), 0);
  output_of(reset_ + Words{"--from-file", directory / "plan.csv", "--execute"});
  EXPECT_EQ(committed(), 5);
}

TEST_F(GroupsCommand, DeletesOffsetsAndGroups) {
  after_reset({"--to-latest"});
  output_of({"groups", "--delete-offsets", "--group", "billing", "--topic", "orders:0"});
  EXPECT_TRUE(committed().is_null());
  EXPECT_EQ(output_of({"groups", "--delete", "--group", "billing"}),
            "Deletion of requested consumer groups ('billing') was successful.\n");
  expect_failure({"groups", "--delete", "--group", "billing"}, 1, "there is no group 'billing'");
}

TEST_F(GroupsCommand, WrongUsageNamesItsCause) {
  expect_failure({"groups", "--describe"}, 2, "--group or --all-groups");
  expect_failure({"groups", "--list", "--state", "busy"}, 2, "'busy' is neither a state");
  expect_failure(reset_ + Words{"--topic", "orders"}, 2, "give one of --to-earliest");
  expect_failure(reset_ + Words{"--topic", "orders:x", "--to-latest"}, 2, "not like orders:0,1");
  expect_failure(reset_ + Words{"--topic", "orders:3", "--to-latest"}, 1, "has no partition 3");
  expect_failure(reset_ + Words{"--topic", "other", "--to-latest"}, 1, "there is no topic 'other'");
  expect_failure(reset_ + Words{"--topic", "orders", "--shift-by", "1"}, 1, "no offset for orders-0 to shift");
  expect_failure({"wait", "lag"}, 2, "needs a group's id");
}

TEST_F(GroupsCommand, StatusAndWaitSeeGroupsAndTheirLag) {
  const std::string id = "my group";
  expect_failure({"wait", "lag", id, "--timeout", "10ms"}, 1, "there is no group 'my group'");
  output_of({"groups", "--reset-offsets", "--group", id, "--topic", "orders", "--to-offset", "2", "--execute"});
  output_of({"wait", "lag", id, "--max", "3"});
  expect_failure({"wait", "lag", id, "--max", "2", "--timeout", "10ms"}, 1, "the lag of group 'my group' is 3");
  output_of({"wait", "group", id, "--members", "0"});
  expect_failure({"wait", "group", id, "--timeout", "10ms"}, 1, "is Empty");
  expect_failure({"wait", "group", id, "--members", "0", "--after-generation", "0", "--timeout", "10ms"}, 1,
                 "generation 0");

  EXPECT_EQ(Json::parse(output_of({"status", "--json"}))["groups"][0]["lag"], 3);
  const auto text = output_of({"status"});
  EXPECT_NE(text.find("my group  classic  Empty"), std::string::npos) << text;
  EXPECT_EQ(text.find("__consumer_offsets"), std::string::npos);
}

TEST(OffsetResetTimes, AreReadInIso8601) {
  EXPECT_EQ(parse_date_time("1970-01-01T00:00:01.250"), 1250);
  EXPECT_EQ(parse_date_time("1970-01-01T02:00:01+02:00"), 1000);
  EXPECT_EQ(parse_date_time("1970-01-01T00:01:00.000Z"), 60'000);
  EXPECT_THROW(std::ignore = parse_date_time("1970-01-01"), std::invalid_argument);
  EXPECT_EQ(parse_iso_duration("P1DT2H3M4.5S"), 26h + 3min + 4500ms);
  EXPECT_EQ(parse_iso_duration("90s"), 90s);
  for (const auto* bad : {"P", "P1M", "PT1", "PTH"}) {
    EXPECT_THROW(std::ignore = parse_iso_duration(bad), std::invalid_argument) << bad;
  }
}

}  // namespace
}  // namespace understudy
