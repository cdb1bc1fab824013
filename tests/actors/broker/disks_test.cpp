// Several log directories, their failures, and damage that a running broker meets.
#include "protocol/kafka/cluster.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/log/placement.hpp"
#include "tests/actors/broker/operated_cluster.hpp"

namespace understudy {
namespace {

using Effect = FaultRule::Effect;
using Layout = std::map<std::string, Values>;

// On broker 1, partitions 0 and 2 are in /a, and 1 and 3 in /b. It holds the only replicas of 2 and 3.
class LogDirectories : public testing::TestWithParam<int> {
 protected:
  LogDirectories() {
    cluster.create_topic("orders", std::vector<std::vector<int>>(4, {1, 2, 3}));
    for (const int index : {2, 3}) cluster.reassign("orders", index, {1});
    cluster.pass(100ms);
    for (int index = 0; index < 4; ++index) EXPECT_EQ(write(1, index, "a"), ErrorCode::none);
  }

  ErrorCode write(int broker, int index, const std::string& value) {
    return cluster.produce(broker, "orders", batch_of({value}), -1, index).error_code;
  }

  SharedFaultRule strike(Effect effect, const std::string& folder) {
    return cluster.impose(effect, 1, [&](FaultRule& rule) { rule.folder = folder; });
  }

  void await_leader(int index, int broker) {
    cluster.await([&] { return cluster.state("orders", index).leader == NodeId{broker}; });
    cluster.pass(100ms);
  }

  void restart(const std::function<void()>& meanwhile = [] {}) {
    cluster.inject(FaultKind::power_cut, "broker:1");
    cluster.pass(1s);
    meanwhile();
    cluster.inject(FaultKind::start, "broker:1");
    cluster.pass(2s);
  }

  Layout layout() {
    Layout found;
    for (const auto& result : cluster.call(1, kafka::DescribeLogDirsRequest{.topics = std::nullopt}).results) {
      auto& names = found[result.log_dir];
      if (result.error_code != ErrorCode::none) names.emplace_back(error_name(result.error_code));
      for (const auto& topic : result.topics) {
        for (const auto& each : topic.partitions) names.push_back(topic.name + "-" + std::to_string(each.index));
      }
    }
    return found;
  }

  const Layout at_first{{"/a", {"orders-0", "orders-2"}}, {"/b", {"orders-1", "orders-3"}}};
  OperatedCluster cluster{3, {{"log.dirs", "/a,/b"}}, static_cast<std::uint64_t>(GetParam())};
};

TEST_P(LogDirectories, NewReplicasGoToTheOneWithFewestAndStayThere) {
  EXPECT_EQ(layout(), at_first);
  cluster.reassign("orders", 1, {2, 3});
  cluster.pass(1s);
  cluster.create_topic("empty", {{1}});
  restart();
  EXPECT_EQ(layout(), (Layout{{"/a", {"orders-0", "orders-2"}}, {"/b", {"empty-0", "orders-3"}}}));
  EXPECT_EQ(cluster.read(1, "orders", 3), Values{"a"});
}

TEST_P(LogDirectories, OneThatFailsTakesOnlyItsOwnReplicasOffline) {
  const auto full = strike(Effect::disk_full, "dir-b");
  EXPECT_EQ(write(1, 3, "torn"), ErrorCode::kafka_storage_error);
  cluster.runtime().lift(full, false);
  EXPECT_EQ(write(1, 3, "after"), ErrorCode::kafka_storage_error);
  EXPECT_EQ(cluster.fetch(1, "orders", 0, 3).error_code, ErrorCode::kafka_storage_error);
  const auto old_fetch = cluster.call(1, SimulatedCluster::fetch_request("orders", 0, 3), 5);
  EXPECT_EQ(old_fetch.topics.at(0).partitions.at(0).error_code, ErrorCode::not_leader_or_follower);
  await_leader(1, 2);
  EXPECT_EQ(cluster.state("orders", 3).leader, no_node);
  EXPECT_EQ(cluster.state("orders", 1).offline_replicas, OperatedCluster::ids({1}));
  EXPECT_TRUE(cluster.has_event("Log directory /b is offline"));
  EXPECT_EQ(write(2, 1, "b"), ErrorCode::none);
  EXPECT_EQ(write(1, 0, "b"), ErrorCode::none);
  EXPECT_EQ(layout().at("/b"), Values{"KAFKA_STORAGE_ERROR"});

  restart();
  cluster.wait();
  EXPECT_EQ(cluster.read(1, "orders", 1), (Values{"a", "b"}));
  EXPECT_EQ(cluster.read(1, "orders", 3), Values{"a"});
}

TEST_P(LogDirectories, TheReplicasOfOneThatCannotBeOpenedAreNotMadeAgainInAnother) {
  const auto broken = strike(Effect::disk_fail, "dir-b");
  restart();
  EXPECT_EQ(cluster.state("orders", 3).leader, no_node);
  EXPECT_EQ(write(1, 3, "b"), ErrorCode::kafka_storage_error);
  EXPECT_EQ(write(1, 2, "b"), ErrorCode::none);
  cluster.reassign("orders", 1, {2, 3});
  cluster.reassign("orders", 1, {2, 3, 1});
  cluster.await([this] { return !cluster.state("orders", 1).offline_replicas.empty(); });
  cluster.runtime().lift(broken, false);
  restart();
  cluster.wait();
  EXPECT_EQ(layout(), at_first);
  EXPECT_EQ(cluster.read(1, "orders", 3), Values{"a"});
}

TEST_P(LogDirectories, ANewControllerStillKnowsWhichReplicasAreOffline) {
  strike(Effect::disk_fail, "dir-b");
  EXPECT_EQ(write(1, 3, "b"), ErrorCode::kafka_storage_error);
  await_leader(1, 2);
  cluster.inject(FaultKind::isolate, "all");
  cluster.pass(3s);
  cluster.run([](Script& script) -> Task<> { co_await heal(script); });
  cluster.pass(5s);
  EXPECT_EQ(cluster.state("orders", 3).leader, no_node);
  EXPECT_EQ(cluster.state("orders", 2).leader, NodeId{1});
}

TEST_P(LogDirectories, WithNoneLeftTheBrokerStopsUntilItIsHealed) {
  const auto first = strike(Effect::disk_fail, "dir-a");
  const auto second = strike(Effect::disk_fail, "dir-b");
  EXPECT_EQ(write(1, 2, "b"), ErrorCode::kafka_storage_error);
  auto producer = cluster.connect(1);
  producer.send(SimulatedCluster::produce_request("orders", batch_of({"b"}), 1, 3), 12);
  EXPECT_FALSE(producer.receive_frame());
  EXPECT_EQ(cluster.status().broker(NodeId{1})->state, NodeState::failed);
  for (const auto& rule : {first, second}) cluster.runtime().lift(rule, false);
  cluster.heal();
  EXPECT_EQ(cluster.read(1, "orders", 3), Values{"a"});
}

TEST_P(LogDirectories, AWipedOneLosesOnlyItsOwnReplicasAndErasesNoOthers) {
  cluster.inject(FaultKind::kill, "all");
  cluster.pass(1s);
  cluster.runtime().files(NodeId{1}).remove("dir-b");
  cluster.inject(FaultKind::start, "all");
  cluster.wait({.kind = Condition::Kind::isr, .partition = {"orders", 1}});
  cluster.pass(1s);
  EXPECT_EQ(cluster.state("orders", 0).leader, NodeId{1});
  EXPECT_EQ(cluster.state("orders", 1).leader, NodeId{2});
  EXPECT_EQ(cluster.state("orders", 3).leader, no_node);
  for (const int index : {0, 1, 2}) EXPECT_EQ(cluster.read(1, "orders", index), Values{"a"});
  // The loss is reported once.
  cluster.reassign("orders", 1, {1});
  cluster.pass(1s);
  restart();
  EXPECT_EQ(cluster.state("orders", 1).leader, NodeId{1});
}

TEST_P(LogDirectories, ABrokerThatLostItsPlacementKeepsItsLogsButLeadsNone) {
  restart([this] { cluster.runtime().files(NodeId{1}).remove("placement"); });
  EXPECT_EQ(cluster.state("orders", 2).leader, no_node);
  EXPECT_EQ(layout(), at_first);
  EXPECT_EQ(cluster.log_end(1, "orders", 2), 1);
}

INSTANTIATE_TEST_SUITE_P(Seeds, LogDirectories, testing::Range(1, 4));

class Placements : public testing::Test {
 protected:
  Placement open(const std::string& names) {
    journal = {};
    return journal.open(*disk, log_directories(make_settings(Profile::fast, 1, {{"log.dirs", names}})), {9, 9})
        .placement;
  }

  void add_identity(const std::string& path) { disk->append(path, 0, std::array{as_bytes("id")}); }

  std::unique_ptr<FileSystem> disk = make_memory_file_system("broker-1");
  PlacementJournal journal;
};

TEST_F(Placements, FewerDirectoriesThanHoldReplicasAreRefused) {
  open("a,b,c");
  for (const std::string folder : {"dir-a", "dir-b", "dir-c"}) {
    disk->make_directory(folder);
    add_identity(folder + "/identity");
  }
  journal.record(*disk, {.folders = {{"dir-a", {1, 1}}, {"dir-b", {2, 2}}, {"dir-c", {3, 3}}},
                         .replicas = {{PartitionId{{7, 7}, 0}, Uuid{2, 2}}}});
  EXPECT_THROW(open("a,c"), IoError);
  EXPECT_THROW(open("b"), IoError);
  EXPECT_EQ(open("b,a").replicas.size(), 1U);
}

TEST_F(Placements, ABrokerWithOneDirectoryCannotBeGivenSeveral) {
  add_identity("identity");
  EXPECT_THROW(open("a,b"), IoError);
  EXPECT_EQ(disk->list(""), Values{"identity"});
}

TEST_F(Placements, TheJournalStaysInProportionToTheReplicas) {
  open("a,b");
  for (std::uint64_t count = 1; count <= 3000; ++count) {
    journal.record(*disk, {.replicas = {{PartitionId{{7, 7}, 0}, Uuid{count, count}}}});
  }
  EXPECT_FALSE(disk->size("placement/journal-0"));
  EXPECT_EQ(open("a,b").replicas.begin()->second, (Uuid{3000, 3000}));
}

TEST_F(Placements, NamesThatWouldShareAFolderAreRefused) {
  EXPECT_THROW(open("/a/b,a_b"), std::invalid_argument);
  EXPECT_THROW(open("a,,b"), std::invalid_argument);
  EXPECT_EQ(log_directories(make_settings(Profile::fast, 1, {{"log.dirs", "../x,y"}})).at(0).folder, "dir-.._x");
}

// Broker 1's second batch is damaged on its disk.
class DamageWhileRunning : public testing::TestWithParam<int> {
 protected:
  void fill(const std::vector<int>& replicas) {
    cluster.create_topic("orders", {replicas});
    for (const auto& value : values) cluster.produce(1, "orders", batch_of({value}));
    cluster.pass(5s);
    auto& files = cluster.runtime().files(NodeId{1});
    const auto folder = "logs/" + files.list("logs").at(0) + "/";
    const auto segment = folder + files.list(folder.substr(0, folder.size() - 1)).back();
    auto bytes = Bytes::copy_of(files.read(segment, 0, files.size(segment).value()).span());
    bytes.writable()[150'000] ^= 1U;
    files.remove(segment);
    files.append(segment, 0, std::array{bytes.span()});
  }

  const Values values{std::string(100'000, 'a'), std::string(100'000, 'b'), std::string(100'000, 'c')};
  OperatedCluster cluster{3, {}, static_cast<std::uint64_t>(GetParam())};
};

TEST_P(DamageWhileRunning, TheReplicaStepsDownAndCopiesTheLogAgain) {
  fill({1, 2, 3});
  const auto epoch = cluster.status().broker(NodeId{1})->view->epoch;
  const auto read = cluster.fetch(1, "orders", 1);
  EXPECT_EQ(read.error_code, ErrorCode::kafka_storage_error);
  EXPECT_TRUE(values_of(read.records).empty());
  cluster.wait({Condition::Kind::leader, {"orders", 0}, NodeId{1}});
  cluster.wait();
  cluster.pass(1s);
  EXPECT_TRUE(cluster.read(1, "orders") == values);
  EXPECT_EQ(cluster.status().broker(NodeId{1})->view->epoch, epoch);
  EXPECT_TRUE(cluster.has_event("fails its checksum"));

  // Healed, it may be the last replica in sync.
  cluster.reassign("orders", 0, {1});
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  EXPECT_TRUE(cluster.read(1, "orders") == values);
}

TEST_P(DamageWhileRunning, AConsumerThatComesBackIsSentAwayUntilTheReplicaHasHealed) {
  fill({1, 2, 3});
  cluster.set(ResourceType::broker, "", "follower.replication.throttled.rate", "0");
  cluster.set(ResourceType::topic, "orders", "follower.replication.throttled.replicas", "*");
  EXPECT_EQ(cluster.fetch(1, "orders", 1).error_code, ErrorCode::kafka_storage_error);
  cluster.pass(1s);
  EXPECT_EQ(cluster.log_end(1, "orders"), 1);
  EXPECT_EQ(cluster.fetch(1, "orders", 2).error_code, ErrorCode::not_leader_or_follower);
  cluster.set(ResourceType::broker, "", "follower.replication.throttled.rate", std::nullopt);
  cluster.pass(1s);
  EXPECT_TRUE(cluster.read(1, "orders") == values);
}

TEST_P(DamageWhileRunning, ACutLogNeverLeadsEvenIfItsBrokerDiesBeforeTheControllerHears) {
  fill({1, 2, 3});
  cluster.inject(FaultKind::kill, "zookeeper");
  EXPECT_EQ(cluster.fetch(1, "orders", 1).error_code, ErrorCode::kafka_storage_error);
  cluster.pass(200ms);
  cluster.inject(FaultKind::power_cut, "all");
  cluster.heal();
  cluster.pass(1s);
  EXPECT_NE(cluster.state("orders").leader, NodeId{1});
  for (const int broker : {1, 2, 3}) EXPECT_TRUE(cluster.read(broker, "orders") == values);
}

TEST_P(DamageWhileRunning, TheOnlyReplicaGoesOnServingItsGoodBatches) {
  fill({1});
  EXPECT_EQ(cluster.fetch(1, "orders", 1).error_code, ErrorCode::kafka_storage_error);
  EXPECT_TRUE(values_of(cluster.fetch(1, "orders", 2).records) == Values{values[2]});
  EXPECT_TRUE(cluster.has_event("no other replica is in sync"));
}

INSTANTIATE_TEST_SUITE_P(Seeds, DamageWhileRunning, testing::Range(1, 4));

// Moves, throttles, disk faults and power cuts at random. The parameter is the seed.
class Upheaval : public testing::TestWithParam<int> {
 protected:
  static constexpr int partitions = 4;

  int pick(int count) { return static_cast<int>(random.below(static_cast<std::uint64_t>(count))); }

  // Asks every broker, so that a deposed leader has its chance to acknowledge.
  void write(int index) {
    for (int broker = 1; broker <= 4; ++broker) {
      const auto value = std::to_string(++written) + std::string(3000, '.');
      auto request = SimulatedCluster::produce_request("orders", batch_of({value}), -1, index);
      request.timeout_ms = 300;
      auto producer = cluster.connect(broker);
      producer.send(request, 12);
      const auto frame = producer.receive_frame();
      if (!frame) continue;
      const auto result = kafka::decode_response<kafka::ProduceResponse>(*frame, 12).topics.at(0).partitions.at(0);
      if (result.error_code == ErrorCode::none) acknowledged.emplace_back(index, result.base_offset, value);
    }
  }

  void move(int index) {
    std::vector<int> target{1, 2, 3, 4};
    std::ranges::rotate(target, target.begin() + pick(4));
    target.pop_back();
    const kafka::AlterPartitionReassignmentsRequest request{
        .topics = {{"orders", {{index, OperatedCluster::ids(target)}}}}};
    auto admin = cluster.connect(1 + pick(4));
    admin.send(request);
    admin.receive_frame(200ms);
  }

  void suffer(int victim) {
    const auto target = "broker:" + std::to_string(victim);
    const auto effect = std::array{Effect::disk_full, Effect::disk_fail, Effect::disk_corrupt}.at(pick(3));
    const auto rule = cluster.impose(effect, victim, [this](FaultRule& narrowed) {
      narrowed.folder = std::array{"dir-a", "dir-b", ""}.at(pick(3));
    });
    for (int step = 0; step < 12; ++step) {
      const int index = pick(partitions);
      pick(3) == 0 ? move(index) : write(index);
      auto consumer = cluster.connect(victim);
      consumer.send(SimulatedCluster::fetch_request("orders", 0, index), 12);
      consumer.receive_frame(10ms);
      if (pick(5) == 0) cluster.runtime().reset_link(NodeId{victim}, NodeId{1 + victim % 4});
    }
    cluster.runtime().lift(rule, false);
    if (effect != Effect::disk_corrupt || pick(2) == 0) cluster.inject(FaultKind::power_cut, target);
    cluster.heal();
  }

  Random random{static_cast<std::uint64_t>(GetParam())};
  OperatedCluster cluster{4,
                          {{"log.dirs", "a,b"},
                           {"control.plane.separate", GetParam() % 2 == 0 ? "true" : "false"},
                           {"leader.replication.throttled.rate", "200000"},
                           {"follower.replication.throttled.rate", "200000"}},
                          static_cast<std::uint64_t>(GetParam()),
                          {},
                          {.write_behind_bytes = 1024, .replay_bytes = 20'000}};
  int written = 0;
  std::vector<std::tuple<int, Offset, std::string>> acknowledged;
};

TEST_P(Upheaval, EveryReplicaEndsWithEveryAcknowledgedRecord) {
  cluster.create_topic(
      "orders", std::vector<std::vector<int>>(partitions, {1, 2, 3}),
      {{"leader.replication.throttled.replicas", "*"}, {"follower.replication.throttled.replicas", "*"}});
  for (int round = 0; round < 6; ++round) suffer(1 + pick(4));
  cluster.pass(5s);
  cluster.wait();
  EXPECT_GT(acknowledged.size(), 20U);
  for (int index = 0; index < partitions; ++index) {
    for (const auto broker : cluster.state("orders", index).replicas) {
      const auto values = cluster.read(raw(broker), "orders", index);
      for (const auto& [partition, offset, value] : acknowledged) {
        if (partition != index) continue;
        ASSERT_TRUE(offset < std::ssize(values) && values[offset] == value) << raw(broker) << " lacks " << offset;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Upheaval, testing::Range(1, 5));

}  // namespace
}  // namespace understudy
