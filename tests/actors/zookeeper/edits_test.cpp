// What the controller makes of znodes that are written through the port.
#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/kafka/leadership.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"
#include "tests/actors/zookeeper/port_client.hpp"

namespace understudy {
namespace {

const std::string topic_path = "/brokers/topics/t";
const std::string state_path = "/brokers/topics/t/partitions/0/state";
const std::string config_path = "/config/topics/t";
const std::string reassign_path = "/admin/reassign_partitions";
const std::string elect_path = "/admin/preferred_replica_election";
const std::vector<std::string> records{"a", "b", "c"};

ZkOp assign(const std::string& partitions) {
  return zk::set_data(topic_path, R"({"partitions":{)" + partitions + "}}");
}

std::string entries(const std::vector<std::pair<int, std::string>>& partitions) {
  std::vector<std::string> items;
  items.reserve(partitions.size());
  for (const auto& [index, replicas] : partitions) {
    items.push_back(fmt::format(R"({{"topic":"t","partition":{},"replicas":[{}]}})", index, replicas));
  }
  return R"({"version":1,"partitions":[)" + join(items, ",") + "]}";
}

std::vector<ZkOp> delete_all() {
  std::vector<ZkOp> ops;
  for (const auto* rest :
       {"/partitions/0/state", "/partitions/0", "/partitions/1/state", "/partitions/1", "/partitions", ""}) {
    ops.push_back(zk::remove(topic_path + rest));
  }
  ops.push_back(zk::remove(config_path));
  return ops;
}

// Four brokers. Topic t has two partitions on 1 and 2, and the first holds `records`.
struct Edited : Observer {
  explicit Edited(Profile profile = Profile::fast, std::uint64_t seed = 1, Properties settings = {})
      : cluster(4, manual(std::move(settings)), seed, {}, {}, this, profile) {
    cluster.create_topic("t", {{1, 2}, {1, 2}}, {{"retention.ms", "-1"}});
    EXPECT_EQ(cluster.produce(1, "t", batch_of(records)).error_code, ErrorCode::none);
  }

  static Properties manual(Properties settings) {
    settings["auto.leader.rebalance.enable"] = "false";
    return settings;
  }

  void happened(const Event& event) override {
    if (event.kind == EventKind::znode) told += event.text + '\n';
    if (event.kind == EventKind::controller && event.text == "Resigned") ++resignations;
  }

  // With `failover`, no controller is in office when the change is made.
  void write(std::vector<ZkOp> ops, bool failover = false) {
    if (failover) ops.insert(ops.begin(), zk::remove("/controller"));
    EXPECT_TRUE(PortClient(cluster).multi(ops));
    cluster.pass(2s);
  }

  std::optional<std::string> get(const std::string& path) { return PortClient(cluster).get(path); }

  // The leader, then the replicas.
  std::string roles(std::int32_t index = 0, const std::string& topic = "t") {
    const auto status = cluster.status();
    const auto* partition = status.partition({topic, index});
    return partition == nullptr
               ? "none"
               : fmt::format("{} of {}", partition->state.leader, join(partition->state.replicas, ","));
  }

  void expect_records() {
    cluster.wait();
    const auto leader = cluster.status().partition({"t", 0})->state.leader;
    EXPECT_EQ(values_of(cluster.fetch(raw(leader), "t", 0).records), records);
  }

  [[nodiscard]] testing::AssertionResult was_told(const std::string& part) const {
    return told.find(part) != std::string::npos ? testing::AssertionSuccess() : testing::AssertionFailure() << told;
  }

  std::string told;
  int resignations = 0;
  SimulatedCluster cluster;
};

// Each runs with a controller in office, and with the change found at a failover.
class ZnodeEdits : public testing::TestWithParam<bool> {
 protected:
  void write(std::vector<ZkOp> ops) { test.write(std::move(ops), GetParam()); }

  Edited test;
};

INSTANTIATE_TEST_SUITE_P(, ZnodeEdits, testing::Bool(),
                         [](const auto& run) { return run.param ? "AtFailover" : "Live"; });

TEST_P(ZnodeEdits, ANewOrderChangesThePreferredReplicaAndAnElectionTheLeader) {
  write({assign(R"("0":[2,1],"1":[1,2])")});
  EXPECT_EQ(test.roles(), "1 of 2,1");
  EXPECT_NE(test.get(topic_path).value().find("topic_id"), std::string::npos);
  write({zk::create(elect_path, entries({{0, ""}, {1, ""}, {7, ""}}))});
  EXPECT_EQ(test.roles(), "2 of 2,1");
  EXPECT_FALSE(test.get(elect_path));
  EXPECT_TRUE(test.was_told("Skipped 1 partition(s) of " + elect_path + ": t-7: No such partition"));
  EXPECT_EQ(test.resignations, GetParam() ? 2 : 0);
}

TEST_P(ZnodeEdits, AnOrderAndAnElectionThatComeTogetherRunInThatOrder) {
  write({zk::create(elect_path, entries({{0, ""}})), assign(R"("0":[2,1],"1":[1,2])")});
  EXPECT_EQ(test.roles(), "2 of 2,1");
}

TEST_P(ZnodeEdits, OtherReplicasBecomeAReassignmentAndFurtherPartitionsAreAdded) {
  write({assign(R"("0":[3,4],"1":[2],"2":[4,1])")});
  EXPECT_EQ(test.roles(0), "3 of 3,4");
  EXPECT_EQ(test.roles(1), "2 of 2");
  EXPECT_EQ(test.roles(2), "4 of 4,1");
  test.expect_records();
}

TEST_P(ZnodeEdits, AnUnsafeEditIsPutBackWithTheReason) {
  const std::vector<std::pair<std::vector<ZkOp>, std::string>> cases{
      {{zk::set_data(topic_path, "{")}, "Put back /brokers/topics/t: it stops being JSON at byte 2"},
      {{zk::set_data(topic_path, std::string(400'000, '['))}, "it stops being JSON"},
      {{assign(R"("0":[2,1],"1":[1,9])")}, "Partition 1: The manual partition assignment includes broker 9"},
      {{assign(R"("0":[1,1],"1":[1,2])")}, "more than once"},
      {{assign(R"("0":[4294967298,1],"1":[1,2])")}, "not a 32-bit integer"},
      {{assign(R"("0":2,"1":[1,2])")}, "where a list belongs"},
      {{assign(R"("0":[],"1":[1,2])")}, "needs a replica"},
      {{assign(R"("0":[1,2])")}, "a partition cannot be removed"},
      {{assign(R"("0":[1,2],"1":[1,2],"5":[1])")}, "'2' not found"},
      {{zk::set_data(topic_path, R"({"topic_id":"AAAAAAAAAAAAAAAAAAAAAQ","partitions":{"0":[1,2],"1":[1,2]}})")},
       "id cannot change"},
      {{zk::set_data(state_path, R"({"version":1,"leader":3,"leader_epoch":9,"controller_epoch":1,"isr":[3]})")},
       "Put back " + state_path + ": only the controller chooses a leader"},
      {{zk::remove(state_path)}, "Put back " + state_path + ": it was deleted"},
      {{zk::set_data(config_path, R"({"version":1,"config":{"retention.ms":"soon"}})")}, "Put back " + config_path},
      {delete_all(), "Put back 2 states"},
  };
  const auto read_all = [this] {
    return std::tuple(test.get(topic_path), test.get(state_path), test.get(config_path));
  };
  const auto before = read_all();
  for (const auto& [ops, reason] : cases) {
    SCOPED_TRACE(reason);
    test.told.clear();
    write(ops);
    EXPECT_TRUE(test.was_told(reason));
    EXPECT_EQ(read_all(), before);
    EXPECT_EQ(test.roles(), "1 of 1,2");
  }
  test.expect_records();
  if (!GetParam()) EXPECT_EQ(test.resignations, 0);
}

TEST_P(ZnodeEdits, ValidSettingsAreTaken) {
  write({zk::set_data(config_path, R"({"version":1,"config":{"max.message.bytes":"10"}})")});
  EXPECT_EQ(test.cluster.produce(1, "t", batch_of(records)).error_code, ErrorCode::message_too_large);
}

TEST_P(ZnodeEdits, AHandMadeTopicIsCreatedOrRemoved) {
  write({zk::create("/config/topics/good", R"({"version":1,"config":{"retention.ms":"5"}})"),
         zk::create("/brokers/topics/good", R"({"version":1,"partitions":{"0":[3,4]}})"),
         zk::create("/brokers/topics/bad", R"({"version":1,"partitions":{"0":[9]}})"),
         zk::create("/brokers/topics/b d")});
  EXPECT_EQ(test.roles(0, "good"), "3 of 3,4");
  EXPECT_EQ(test.cluster.status().topic("good")->overrides, (Properties{{"retention.ms", "5"}}));
  EXPECT_FALSE(test.get("/brokers/topics/bad") || test.get("/brokers/topics/b d"));
  EXPECT_TRUE(test.was_told("Removed /brokers/topics/bad: The manual partition assignment includes broker 9"));
}

TEST_P(ZnodeEdits, TheReassignmentsZnodeIsTrimmedAsEachEndsAndSurvivesAFailover) {
  test.cluster.inject(FaultKind::kill, "broker:4");
  test.cluster.pass(1s);
  write({zk::create(reassign_path, entries({{0, "4,3"}, {1, "3,1"}, {2, "1"}}))});
  EXPECT_EQ(test.roles(1), "1 of 3,1");
  EXPECT_TRUE(test.was_told("Skipped 1 partition(s) of " + reassign_path));
  EXPECT_EQ(test.get(reassign_path), entries({{0, "4,3"}}));
  test.write({}, true);
  EXPECT_EQ(test.get(reassign_path), entries({{0, "4,3"}}));
  test.cluster.heal();
  test.cluster.pass(1s);
  EXPECT_EQ(test.roles(), "4 of 4,3");
  EXPECT_FALSE(test.get(reassign_path));
  test.expect_records();
}

TEST_P(ZnodeEdits, ACancelledReassignmentLeavesTheZnodeAndStaysCancelled) {
  test.cluster.inject(FaultKind::kill, "broker:4");
  test.cluster.pass(1s);
  write({zk::create(reassign_path, entries({{0, "1,2,4"}}))});
  EXPECT_EQ(test.roles(), "1 of 1,2,4");
  test.cluster.call(1, kafka::AlterPartitionReassignmentsRequest{.topics = {{"t", {{0, std::nullopt}}}}});
  test.cluster.pass(1s);
  EXPECT_FALSE(test.get(reassign_path));
  test.write({}, true);
  EXPECT_EQ(test.roles(), "1 of 1,2");
}

TEST_P(ZnodeEdits, AnAdminZnodeThatMakesNoSenseIsRemoved) {
  write({zk::create(reassign_path, "{"), zk::create(elect_path), zk::create("/admin/delete_topics/absent")});
  for (const auto& path : {reassign_path, elect_path, std::string("/admin/delete_topics/absent")}) {
    EXPECT_FALSE(test.get(path));
    EXPECT_TRUE(test.was_told("Removed " + path));
  }
}

TEST_P(ZnodeEdits, AMarkDeletesItsTopicEvenIfItIsTakenAwayAgain) {
  test.cluster.inject(FaultKind::kill, "broker:2");
  test.cluster.pass(1s);
  write({zk::create("/admin/delete_topics/t")});
  EXPECT_EQ(test.roles(), "none");
  write({zk::remove("/admin/delete_topics/t")});
  EXPECT_EQ(test.roles(), "none");
  test.cluster.heal();
  test.cluster.pass(1s);
  for (const auto* parent : {"/brokers/topics", "/config/topics", "/admin/delete_topics", "/understudy/topics"}) {
    EXPECT_FALSE(test.get(parent + std::string("/t"))) << parent;
  }
}

TEST(Znodes, AMarkIsRemovedIfDeletionIsDisabled) {
  Edited test(Profile::fast, 1, {{"delete.topic.enable", "false"}});
  test.write({zk::create("/admin/delete_topics/t")});
  EXPECT_FALSE(test.get("/admin/delete_topics/t"));
  test.expect_records();
}

TEST(Znodes, SettingsThatBelongToNoTopicDoNotBlockItsCreation) {
  Edited test;
  test.write({zk::create("/config/topics/later", "oops")});
  test.cluster.create_topic("later");
  EXPECT_EQ(test.get("/config/topics/later"), R"({"version":1,"config":{}})");
}

TEST(Znodes, DeletingTheControllersZnodeOrARegistrationOnlyCausesElections) {
  Edited test;
  test.write({zk::remove("/brokers/ids/1")}, true);
  EXPECT_EQ(test.get("/controller_epoch"), "2");
  EXPECT_TRUE(test.get("/brokers/ids/1"));
  test.expect_records();
}

TEST(Znodes, TheControllersOwnWritesAreNotTakenForEdits) {
  Edited test;
  test.cluster.create_topic("wide", std::vector<std::vector<int>>(70, {3, 4}));
  test.cluster.inject(FaultKind::kill, "broker:3");
  test.cluster.pass(1s);
  test.write({}, true);
  EXPECT_EQ(test.roles(69, "wide"), "4 of 3,4");
  test.cluster.heal();
  test.write({zk::create("/admin/delete_topics/wide")});
  EXPECT_FALSE(test.get("/understudy/topics/wide"));
  EXPECT_EQ(test.told, "");
}

TEST(Znodes, UnderTheKafkaProfileAReorderWaitsForAControllerElection) {
  Edited test(Profile::kafka);
  test.write({assign(R"("0":[2,1],"1":[1,2])")});
  test.write({zk::create(elect_path, entries({{0, ""}}))});
  EXPECT_EQ(test.roles(), "1 of 1,2");
  test.cluster.runtime().reset_link(test.cluster.status().controller, zookeeper_node);
  test.cluster.pass(10s);
  EXPECT_EQ(test.roles(), "1 of 1,2");
  test.write({}, true);
  EXPECT_EQ(test.roles(), "1 of 2,1");
  test.write({zk::create(elect_path, entries({{0, ""}}))});
  EXPECT_EQ(test.roles(), "2 of 2,1");
}

TEST(Znodes, UnderTheKafkaProfileAddedPartitionsAndAnnouncedSettingsAreTakenAtOnce) {
  Edited test(Profile::kafka);
  test.write({assign(R"("0":[1,2],"1":[1,2],"2":[3,4])"), zk::set_data(config_path, R"({"version":1,"config":{}})")});
  EXPECT_EQ(test.roles(2), "3 of 3,4");
  EXPECT_FALSE(test.cluster.status().topic("t")->overrides.empty());
  test.write({zk::create("/config/changes/config_change_0000000000", R"({"version":2,"entity_path":"topics/t"})")});
  EXPECT_TRUE(test.cluster.status().topic("t")->overrides.empty());
}

TEST(Znodes, UnderTheKafkaProfileDamageStaysUntilItIsInTheWay) {
  Edited test(Profile::kafka);
  test.write(delete_all());
  EXPECT_FALSE(test.get(topic_path));
  test.write({zk::create(reassign_path, entries({{0, "2,3"}}))});
  EXPECT_EQ(test.roles(), "2 of 2,3");
  test.write({zk::set_data(topic_path, "oops")});
  EXPECT_EQ(test.get(topic_path), "oops");
  test.write({}, true);
  EXPECT_NE(test.get(topic_path), "oops");
  test.expect_records();
}

TEST(Znodes, NoMixOfEditsAndFailoversLosesARecordOrLeavesAZnodeWrong) {
  const std::vector<std::string> lists{"1,2", "2,1", "3,4", "4,2,1", "3,1", "9", ""};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Edited test(seed % 4 == 0 ? Profile::kafka : Profile::fast, seed);
    PortClient client(test.cluster);
    for (int step = 0; step < 40; ++step) {
      const std::vector<std::vector<ZkOp>> choices{
          {assign(fmt::format(R"("0":[{}],"1":[{}])", random.pick(lists), random.pick(lists)))},
          {zk::create(reassign_path, entries({{0, random.pick(lists)}, {1, random.pick(lists)}}))},
          {zk::create(elect_path, entries({{0, ""}}))},
          {zk::set_data(state_path, R"({"leader":4,"leader_epoch":0,"isr":[4]})")},
          {zk::remove(random.pick(std::array{state_path, config_path, reassign_path}))},
          {zk::remove("/controller")},
          {zk::remove(fmt::format("/brokers/ids/{}", random.between(1, 4)))},
          {zk::create("/brokers/topics/other", R"({"partitions":{"0":[2,3]}})")},
          {zk::create("/admin/delete_topics/other")},
          delete_all()};
      for (const auto& op : random.pick(choices)) client.run(op);
      test.cluster.pass(random.one_in(4) ? 300ms : random.between(0ms, 5ms));
      if (step == 20) test.cluster.inject(FaultKind::kill, fmt::format("broker:{}", random.between(1, 4)));
    }
    test.cluster.heal();
    test.cluster.pass(30s);
    test.write({}, true);
    test.expect_records();
    const auto state = test.cluster.status().partition({"t", 0})->state;
    EXPECT_NE(test.get(topic_path).value().find(fmt::format(R"("0":[{}])", join(state.replicas, ","))),
              std::string::npos);
    EXPECT_NE(test.get(state_path).value().find(fmt::format(R"("leader":{},)", state.leader)), std::string::npos);
    EXPECT_FALSE(test.get(reassign_path) || test.get(elect_path) || test.get("/admin/delete_topics/other"));
  }
}

}  // namespace
}  // namespace understudy
