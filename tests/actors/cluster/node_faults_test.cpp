// Faults on nodes, their disks and clocks, and groups; what faults report; and brokers that come and go.
#include "protocol/messages/codec.hpp"
#include "runtime/disk/file_system.hpp"
#include "runtime/reports/recorder.hpp"
#include "tests/actors/cluster/fault_fixture.hpp"

namespace understudy {
namespace {

using NodeFaults = FaultTest;

TEST_F(NodeFaults, AStoppedLeaderHandsOverBeforeItGoes) {
  start({{"zookeeper.session.timeout.ms", "60000"}});
  EXPECT_EQ(write("a"), none);
  const auto stop = fault("stop leader:orders-0");
  EXPECT_EQ(state_of(one), NodeState::down);
  EXPECT_EQ(obstacle({Condition::Kind::leader, orders(), one}, 1s), "");
  const auto election = cluster_->runtime().recorder().last_election({orders_, 0});
  EXPECT_EQ(election.value().report.strategy, ElectionStrategy::controlled_shutdown);
  EXPECT_EQ(undo(stop), 1);
  cluster_->wait();
  EXPECT_EQ(read(), Values{"a"});
}

TEST_F(NodeFaults, EveryNodeCanBeStoppedEvenIfOneIsPaused) {
  start();
  EXPECT_EQ(write("a"), none);
  fault("pause broker:3");
  EXPECT_EQ(fault("stop all").fired, 4);
  EXPECT_EQ(cluster_->status().node(zookeeper_node)->state, NodeState::down);
  cluster_->heal();
  EXPECT_EQ(read(), Values{"a"});
}

TEST_F(NodeFaults, AShortPauseOnlyDelays) {
  start();
  const auto epoch = partition().leader_epoch;
  fault("pause broker:1 --for 500ms");
  EXPECT_EQ(obstacle(), "broker:1 is paused");
  EXPECT_NEAR(time_to_write("a") / 1ms, 500, 80);
  EXPECT_EQ(partition().leader_epoch, epoch);
}

TEST_F(NodeFaults, APausedLeaderIsReplacedAndKeepsItsSocketsOpen) {
  start();
  auto connection = cluster_->connect(1);
  const auto first = fault("pause broker:1");
  const auto second = fault("pause broker:1,2");
  connection.send(writing("late"), version);
  undo(second);
  await_other_leader(one);
  EXPECT_EQ(write("a"), none);
  EXPECT_FALSE(connection.receive_frame(10s));
  EXPECT_TRUE(connection.is_open());
  EXPECT_GT(undo(first), 0);
  EXPECT_EQ(connection.receive<kafka::ProduceResponse>(version).topics.at(0).partitions.at(0).error_code,
            not_leader_or_follower);
  cluster_->wait();
  EXPECT_EQ(read(), Values{"a"});
}

TEST_F(NodeFaults, APauseOutlivesARestartAndNotTheClustersStop) {
  start();
  fault("pause broker:1");
  undo(fault("kill broker:1"));
  cluster_->pass(5s);
  EXPECT_EQ(state_of(one), NodeState::starting);
  fault("pause zookeeper");
  fault("disk broker:2 --slow --delay 1h");
  const auto began = now();
  cluster_->run(stop_cluster);
  EXPECT_LT(now() - began, 5s);
}

TEST_F(NodeFaults, AnExpiredSessionMovesLeadersAndTheBrokerRegistersAgain) {
  start();
  const auto epoch = cluster_->status().broker(one)->view.value().epoch;
  const auto applied = fault("expire-session broker:1");
  EXPECT_EQ(applied.fired, 1);
  EXPECT_FALSE(applied.in_force());
  await_other_leader(one);
  cluster_->wait();
  EXPECT_GT(cluster_->status().broker(one)->view.value().epoch, epoch);

  fault("kill broker:3");
  await_isr(2);
  EXPECT_EQ(refusal("expire-session broker:3"), "broker:3 has no session");
  fault("pause zookeeper");
  EXPECT_EQ(refusal("expire-session all"), "zookeeper does not answer, so it cannot end a session");
}

TEST_F(NodeFaults, AHoldOfAMessageThatNeverCrossesItsLinkIsRefused) {
  start();
  EXPECT_EQ(refusal("hold broker:1 broker:2 --message MetadataFeed"), "MetadataFeed needs KRaft mode");
  EXPECT_EQ(refusal("hold broker:1 broker:2 --message ZkCall"),
            "ZkCall passes only to or from ZooKeeper, so this would never fire");
}

TEST_F(NodeFaults, SkewsAddUpInTheTimesThatABrokerStamps) {
  start({{"log.message.timestamp.type", "LogAppendTime"}});
  const auto minutes_ahead = [this] {
    const auto stamp = cluster_->produce(1, "orders", batch_of({"a"})).log_append_time_ms;
    return std::chrono::round<std::chrono::minutes>(Milliseconds(stamp - 1'700'000'000'000) - now()).count();
  };
  const auto ahead = fault("clock broker:1 --skew 5m");
  fault("clock broker:2 --skew 1h");
  EXPECT_EQ(minutes_ahead(), 5);
  fault("clock all --skew -20m");
  EXPECT_EQ(minutes_ahead(), -15);
  EXPECT_GT(undo(ahead), 0);
  EXPECT_EQ(minutes_ahead(), -20);
  EXPECT_EQ(obstacle({}, 1s), "");
}

TEST_F(NodeFaults, ABrokerWhoseDiskIsFullOrHasFailedStopsUntilItHeals) {
  start();
  Values written;
  for (const auto& [flag, cause] : {std::pair("--full", "No space left"), std::pair("--fail", "Input/output error")}) {
    const auto leader = partition().leader;
    const auto disk = fault(std::string("disk leader:orders-0 ") + flag);
    EXPECT_TRUE(obstacle().ends_with(flag));
    cluster_->connect(raw(leader)).send(writing("unanswered", 0), version);
    await_other_leader(leader);
    EXPECT_EQ(state_of(leader), NodeState::failed);
    EXPECT_NE(cluster_->status().broker(leader)->failure.find(cause), std::string::npos);
    EXPECT_EQ(write(written.emplace_back(flag)), none);
    undo(fault("clock all --skew 1s"));
    EXPECT_EQ(state_of(leader), NodeState::failed);
    EXPECT_GT(undo(disk), 0);
    cluster_->wait();
  }
  auto values = read();
  std::erase(values, "unanswered");
  EXPECT_EQ(values, written);
}

TEST_F(NodeFaults, ADiskFaultThatNeverFiredRestartsNothing) {
  start();
  const auto epoch = cluster_->status().broker(one)->view.value().epoch;
  EXPECT_EQ(undo(fault("disk broker:1 --corrupt")), 0);
  EXPECT_EQ(cluster_->status().broker(one)->view.value().epoch, epoch);
}

TEST_F(NodeFaults, ZooKeeperComesBackFromAFullDisk) {
  start();
  const auto disk = fault("disk zookeeper --full");
  fault("kill broker:3");
  cluster_->pass(1s);
  EXPECT_EQ(cluster_->status().node(zookeeper_node)->state, NodeState::failed);
  undo(disk);
  await_isr(2);
}

TEST_F(NodeFaults, OneFailedDirectoryLeavesTheOtherServing) {
  start({{"log.dirs", "/data/a,/data/b"}});
  EXPECT_EQ(refusal("disk broker:1 --fail --directory /data/c"),
            "broker:1 has no log directory '/data/c'; its log.dirs are /data/a, /data/b");
  const auto disk = fault("disk broker:1 --fail --directory /data/b");
  for (std::int32_t index = 0; index < 4; ++index) {
    const auto leader = cluster_->status().partition({"orders", index})->state.leader;
    cluster_->produce(raw(leader), "orders", batch_of({"a"}), 1, index);
  }
  cluster_->pass(1s);
  const auto status = cluster_->status();
  EXPECT_EQ(status.broker(one)->state, NodeState::up);
  const auto is_spared = [](const auto& each) { return std::ranges::count(each.state.isr, one) > 0; };
  EXPECT_TRUE(std::ranges::any_of(status.partitions_of("orders"), is_spared));
  EXPECT_FALSE(std::ranges::all_of(status.partitions_of("orders"), is_spared));
  undo(disk);
  cluster_->wait();
}

TEST_F(NodeFaults, ASlowDiskDelaysWritesUntilItHeals) {
  start();
  const auto slow = fault("disk broker:2 --slow");
  EXPECT_GT(time_to_write("a"), 200ms);
  const auto stalled = fault("disk broker:1,2 --slow --delay 1h");
  auto connection = cluster_->connect(1);
  connection.send(writing("b"), version);
  EXPECT_FALSE(connection.receive_frame(1s));
  undo(stalled);
  EXPECT_TRUE(connection.receive_frame(1s));
  EXPECT_GT(undo(slow), 1);
  cluster_->pass(1s);
  EXPECT_LT(time_to_write("c"), 200ms);
}

TEST_F(NodeFaults, AKillDoesNotWaitForASlowDisk) {
  start();
  fault("disk broker:2 --slow --delay 1h");
  EXPECT_EQ(write("a"), none);
  fault("kill broker:2");
  cluster_->heal();
  EXPECT_EQ(read(), Values{"a"});
}

TEST_F(NodeFaults, ACorruptDiskHarmsNoOtherReplica) {
  start();
  const std::string value(5000, 'x');
  EXPECT_EQ(write(value), none);
  const auto disk = fault("disk broker:1 --corrupt");
  undo(fault("kill broker:1"));
  EXPECT_EQ(obstacle({.kind = Condition::Kind::fired, .fault = disk.id}, 5s), "");
  await_other_leader(one);
  EXPECT_EQ(read(), Values{value});
  undo(disk);
  cluster_->wait();
  fault("stop broker:2");
  await_other_leader(two);
  EXPECT_EQ(partition().leader, one);
  EXPECT_EQ(read(), Values{value});
}

TEST_F(NodeFaults, EvictingEndsClassicMembersSessions) {
  start();
  auto& leader = classic();
  auto& other = classic({"range"}, "static");
  form(leader, other);
  EXPECT_EQ(refusal("evict group:billing --client-id x"),
            "group 'billing' has no member with client id 'x'; it has 'test'");
  EXPECT_EQ(heartbeat(leader), none);
  const auto applied = fault("evict group:billing --client-id test");
  EXPECT_EQ(applied.fired, 2);
  EXPECT_EQ(applied.nodes, Ids{NodeId{coordinator_}});
  EXPECT_EQ(heartbeat(leader), unknown_member_id);
  EXPECT_EQ(heartbeat(other), unknown_member_id);
  EXPECT_EQ(refusal("evict group:billing"), "group 'billing' has no members");
}

TEST_F(NodeFaults, EvictingOneConsumerGivesItsPartitionsToTheOther) {
  start();
  auto stays = consumer("stays");
  obey(stays);
  auto connection = cluster_->connect(coordinator_);
  const auto goes = consumer("goes").request;
  connection.send_frame(kafka::encode_request(goes, goes.api.max_version, 0, "unlucky"));
  ASSERT_EQ(connection.receive<kafka::ConsumerGroupHeartbeatResponse>().error_code, none);
  obey(stays);
  ASSERT_EQ(stays.assigned.size(), 2);
  EXPECT_EQ(fault("evict group:billing --client-id unlucky").fired, 1);
  kill_coordinator();
  obey(stays);
  EXPECT_EQ(stays.assigned.size(), 4);
}

TEST_F(NodeFaults, ANameThatMeansNothingIsRefusedWithASuggestion) {
  start();
  ASSERT_EQ(commit(commit_request(1)), none);
  for (const auto& [line, reason] : std::vector<std::pair<std::string, std::string>>{
           {"pause coordinator:biling", "there is no group 'biling'; did you mean billing?"},
           {"drop-response --group biling", "there is no group 'biling'; did you mean billing?"},
           {"drop-response --topic order", "there is no topic 'order'; did you mean orders?"},
           {"drop-response --topic orders --partition 4", "there is no partition 'orders-4'; the last is orders-3"},
           {"stop leader:order-0", "there is no partition 'order-0'; did you mean orders?"},
           {"cut broker:1 broker:4", "there is no broker 4; the brokers are 1, 2, 3"},
           {"cut broker:1 leader:orders-0", "both ends of the link are broker:1"},
           {"kill rack:east", "no broker is in rack 'east'; give brokers racks with `up --broker ID:RACK`"},
           {"disk all --full --directory a",
            "broker:1 has no log directory 'a'; leave out --directory, or set log.dirs"},
       }) {
    EXPECT_EQ(refusal(line), reason);
  }
  EXPECT_THROW(obstacle({.kind = Condition::Kind::fired, .fault = FaultId{1}}), ClusterError);
  EXPECT_TRUE(history().empty());
  EXPECT_EQ(fault("pause coordinator:billing").nodes, Ids{NodeId{coordinator_}});
}

TEST_F(NodeFaults, TheHistoryAndTheEventsKeepHealedFaults) {
  start();
  undo(fault("pause leader:orders-0"));
  fault("kill broker:2");
  fault("start broker:2");
  fault("cut broker:3 clients");
  const auto faults = history();
  ASSERT_EQ(faults.size(), 4);
  EXPECT_EQ(fault_line(faults[0].fault), "fault pause leader:orders-0");
  EXPECT_EQ(fault_line(faults[0].pinned()), "fault pause broker:1");
  EXPECT_TRUE(faults[1].overtaken);
  EXPECT_EQ(std::ranges::count_if(faults, &AppliedFault::in_force), 1);

  const auto is_of_fault = [](const RecordedEvent& event) {
    return event.kind == EventKind::fault || event.kind == EventKind::heal;
  };
  const auto events = cluster_->runtime().recorder().events({.matches = is_of_fault}).entries;
  ASSERT_EQ(events.size(), 5);
  EXPECT_EQ(events[0].text, "fault 1: pause broker:1");
  EXPECT_EQ(events[1].kind, EventKind::heal);
  EXPECT_EQ(events[4].node, three);
}

TEST_F(NodeFaults, ABrokerJoinsARunningClusterAndLeavesForGood) {
  start();
  BrokerSpec added;
  const auto add = [&](NodeId id) {
    const BrokerSpec wanted{.id = id};
    attempt([&](Script& script) -> Task<> { added = co_await add_broker(script, wanted); });
  };
  EXPECT_THROW(add(two), ClusterError);
  const auto isolation = fault("isolate broker:3");
  add(no_node);
  EXPECT_EQ(added.id, NodeId{4});
  undo(isolation);
  cluster_->wait();
  EXPECT_EQ(cluster_->status().live_brokers.size(), 4);

  fault("kill broker:4");
  attempt([&](Script& script) { return remove_broker(script, added.id); });
  EXPECT_THROW(attempt([&](Script& script) { return remove_broker(script, added.id); }), ClusterError);
  EXPECT_TRUE(cluster_->status().faults.empty());
  cluster_->heal();
  EXPECT_EQ(cluster_->status().brokers.size(), 3);
  EXPECT_TRUE(cluster_->runtime().files(added.id).list("").empty());
  EXPECT_EQ(cluster_->runtime().reserve_port("127.0.0.1", added.port), added.port);
}

class OverlappingFaults : public FaultTest, public testing::WithParamInterface<std::uint64_t> {
 protected:
  void TearDown() override {
    if (HasFailure()) std::cerr << understudy::join(cluster_->runtime().recorder().recent_lines(80), "\n") << '\n';
  }
};

TEST_P(OverlappingFaults, LoseNoAcknowledgedRecordAndLeaveAHealthyCluster) {
  Values lines{"kill random",
               "power-cut random",
               "stop random",
               "pause random",
               "pause zookeeper",
               "isolate random",
               "cut random random",
               "cut random zookeeper --one-way",
               "cut clients random",
               "slow random all --delay 100ms --jitter 300ms --bandwidth 10KB",
               "slow clients all --delay 100ms",
               "hold random all",
               "expire-session random",
               "disk random --full",
               "disk random --fail",
               "disk random --slow",
               "disk broker:3 --corrupt",
               "disk zookeeper --full",
               "clock random --skew -1h",
               "disconnect"};
  Random random(GetParam());
  for (int count = 0; count < 12; ++count)
    lines.push_back("hold all all --message " + std::string(random.pick(message_names())));
  cluster_.emplace(3, Properties{{"auto.leader.rebalance.enable", "false"}}, GetParam());
  cluster_->create_topic("orders");
  std::vector<AppliedFault> in_force;
  std::map<Offset, std::string> acknowledged;
  for (int step = 0; step < 60; ++step) {
    if (in_force.size() > random.below(3)) {
      random.shuffle(in_force);
      undo(in_force.back(), in_force.back().kind == FaultKind::hold && random.one_in(2));
      in_force.pop_back();
    } else if (refusal(random.pick(lines)) == "not refused" && history().back().in_force()) {
      in_force.push_back(history().back());
    }
    cluster_->pass(random.between(0ms, 1500ms));
    for (int broker = 1; broker <= 3; ++broker) {
      const auto value = fmt::format("{} to {}", step, broker);
      auto connection = cluster_->connect(broker);
      connection.send(writing(value), version);
      const auto frame = connection.receive_frame(500ms);
      if (!frame) continue;
      const auto result = kafka::decode_response<kafka::ProduceResponse>(*frame, version).topics.at(0).partitions.at(0);
      if (result.error_code == none) acknowledged[result.base_offset] = value;
    }
  }
  cluster_->heal();
  cluster_->pass(5s);
  cluster_->wait();
  EXPECT_EQ(write("last"), none);
  const auto values = read();
  EXPECT_GT(acknowledged.size(), 5);
  for (const auto& [offset, value] : acknowledged) EXPECT_EQ(values.at(static_cast<std::size_t>(offset)), value);
}

INSTANTIATE_TEST_SUITE_P(Seeds, OverlappingFaults, testing::Range<std::uint64_t>(1, 11));

}  // namespace
}  // namespace understudy
