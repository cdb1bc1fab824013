#include <gtest/gtest.h>

#include "actors/cluster/condition.hpp"
#include "actors/cluster/targets.hpp"
#include "protocol/messages/address.hpp"
#include "runtime/random.hpp"
#include "tests/actors/cluster/brokers.hpp"

namespace understudy {
namespace {

using Ids = std::vector<NodeId>;
using enum Condition::Kind;

constexpr PartitionId partition_id{{1, 1}, 0};

// A healthy cluster in which broker 1 is the controller and broker 2 leads my-orders-0.
class ClusterRules : public testing::Test {
 protected:
  ClusterRules() {
    const Ids all{one, two, three};
    nodes_.metadata_nodes = {{zookeeper_node, NodeState::up}};
    controller() = {.active = true, .epoch = ControllerEpoch{2}, .topics = {{partition_id.topic, "my-orders"}}};
    controller().partitions = {{partition_id, two, LeaderEpoch{4}, {}, {two, three, one}, all}};
    for (const auto id : all) {
      const ReplicaView replica{partition_id, id == two, LeaderEpoch{4}, 0, 9, 9, true, all};
      const BrokerView view{BrokerEpoch{7}, one, ControllerEpoch{2}, all, {replica}};
      nodes_.brokers.push_back({{id, NodeState::up}, {}, id == three ? "west" : "east", false, view});
      controller().live_brokers.push_back({.id = id, .epoch = BrokerEpoch{7}});
    }
  }

  ControllerView& controller() { return claims_[one]; }
  PartitionState& state() { return controller().partitions.front(); }
  BrokerStatus& broker(NodeId id) { return nodes_.brokers.at(static_cast<std::size_t>(raw(id) - 1)); }
  BrokerView& view(NodeId id) { return broker(id).view.value(); }
  void kill(NodeId id) { broker(id) = {{id, NodeState::down}}; }

  [[nodiscard]] ClusterStatus status() const {
    auto status = nodes_;
    add_controller_views(status, claims_);
    return status;
  }

  std::string obstacle(Condition::Kind kind, NodeId other_than = no_node, std::optional<std::int32_t> size = {}) {
    return obstacle_to({kind, {"my-orders", 0}, other_than, size}, status());
  }

  Ids hit(const char* target, FaultKind kind = FaultKind::kill, bool wipe = false) {
    return resolve_targets({kind, parse_target(target), {}, wipe}, status(), random_).nodes;
  }

  ClusterStatus nodes_;
  std::map<NodeId, ControllerView> claims_;
  Random random_{1};
};

TEST_F(ClusterRules, AHealthyClusterMeetsEveryConditionButOffline) {
  for (const auto kind : {healthy, leader, isr, Condition::Kind::controller}) EXPECT_EQ(obstacle(kind), "");
  EXPECT_EQ(obstacle(offline), "broker:2 leads my-orders-0");
  EXPECT_EQ(obstacle(leader, two), "broker:2 leads my-orders-0");
  EXPECT_EQ(obstacle(Condition::Kind::controller, one), "broker:1 is the controller");
}

TEST_F(ClusterRules, ADeadBrokerIsNoLeaderWhateverTheControllerSays) {
  kill(two);
  EXPECT_EQ(obstacle(leader), "the controller says that broker:2 leads my-orders-0, but that broker does not");
  EXPECT_EQ(obstacle(healthy), "broker:2 is down");
  EXPECT_FALSE(status().partitions.front().leader.has_value());
}

TEST_F(ClusterRules, ALeaderOfAnOlderEpochDoesNotCount) {
  state().leader_epoch = LeaderEpoch{5};
  EXPECT_NE(obstacle(leader), "");
}

TEST_F(ClusterRules, TheLeaderMustConfirmAnIsr) {
  state().isr = {two, three};
  EXPECT_EQ(obstacle(isr, no_node, 2), "the leader of my-orders-0 has not confirmed its ISR");
  view(two).replicas.front().isr = state().isr;
  EXPECT_EQ(obstacle(isr, no_node, 2), "");
  EXPECT_EQ(obstacle(healthy), "the ISR of my-orders-0 is [2,3]");
}

TEST_F(ClusterRules, HealthNeedsEveryBrokerToAgree) {
  view(two).replicas.front().caught_up = false;
  EXPECT_EQ(obstacle(healthy), "the high watermark of my-orders-0 has not caught up with its new leader");
  view(three).live_brokers = {one, three};
  EXPECT_EQ(obstacle(healthy), "broker:3 has an old list of live brokers");
  view(three).controller_epoch = ControllerEpoch{1};
  EXPECT_EQ(obstacle(healthy), "broker:3 has not heard from the controller");
  view(three).epoch = BrokerEpoch{8};
  EXPECT_EQ(obstacle(healthy), "broker:3 is not registered");
  broker(three).isolated = true;
  EXPECT_EQ(obstacle(healthy), "broker:3 is isolated");
}

TEST_F(ClusterRules, TheHighestControllerEpochIsBelieved) {
  claims_[three] = {.active = true, .epoch = ControllerEpoch{3}};
  EXPECT_EQ(status().controller, three);
}

TEST_F(ClusterRules, AControllerKnownToBeDeposedLeavesEverythingUnknown) {
  view(two).controller_epoch = ControllerEpoch{3};
  EXPECT_EQ(status().controller, no_node);
  EXPECT_TRUE(status().partitions.empty());
  EXPECT_EQ(obstacle(offline), "no controller is active");
  EXPECT_THROW(hit("leader:my-orders-0"), ClusterError);
  EXPECT_EQ(hit("broker:1"), Ids{one});
}

TEST_F(ClusterRules, EachTargetNamesItsNodes) {
  EXPECT_EQ(hit("broker:3,1,3"), (Ids{one, three}));
  EXPECT_EQ(hit("rack:east"), (Ids{one, two}));
  EXPECT_EQ(hit("controller"), Ids{one});
  EXPECT_EQ(hit("leader:my-orders-0"), Ids{two});
  EXPECT_EQ(hit("follower:my-orders-0"), Ids{three});
  EXPECT_EQ(hit("zookeeper"), Ids{zookeeper_node});
  EXPECT_EQ(hit("all"), (Ids{zookeeper_node, one, two, three}));
}

TEST_F(ClusterRules, ATargetWithAChoicePicksANodeThatTheFaultWouldChange) {
  kill(three);
  broker(two).isolated = true;
  EXPECT_EQ(hit("follower:my-orders-0"), Ids{one});
  EXPECT_EQ(hit("all", FaultKind::start), Ids{three});
  for (int draw = 0; draw < 20; ++draw) {
    EXPECT_NE(hit("random"), Ids{three});
    EXPECT_EQ(hit("random", FaultKind::isolate), Ids{one});
    EXPECT_EQ(hit("random", FaultKind::start), Ids{three});
  }
}

TEST_F(ClusterRules, ATargetThatNamesNothingIsAnError) {
  state().leader = no_node;
  for (const auto* target : {"broker:1,4", "rack:north", "leader:my-orders-1", "leader:x-0", "leader:my-orders-0"}) {
    EXPECT_THROW(hit(target), ClusterError) << target;
  }
  EXPECT_THROW(hit("broker:1", FaultKind::start), ClusterError);
  nodes_.metadata_nodes.front().state = NodeState::down;
  EXPECT_THROW(hit("zookeeper", FaultKind::start, true), ClusterError);
}

TEST_F(ClusterRules, ReassignedWaitsForTheLastReplicaToLeave) {
  EXPECT_EQ(obstacle(reassigned), "");
  state().removing_replicas = {one};
  EXPECT_EQ(obstacle(reassigned), "my-orders-0 is being reassigned");
}

TEST_F(ClusterRules, ARandomEndOfALinkIsNeverItsOtherEnd) {
  for (int round = 0; round < 20; ++round) {
    const Fault fault{.kind = FaultKind::cut, .target = parse_target("random"), .peer = parse_target("controller")};
    EXPECT_NE(resolve_targets(fault, status(), random_).nodes, Ids{one});
  }
}

TEST(FaultSyntax, MalformedTargetsAndOptionsAreRefused) {
  for (const auto* target : {"", "2", "broker", "broker:", "broker:x", "broker:1,", "broker:-2", "leader:orders",
                             "leader:-0", "controller:x", "rack:"}) {
    EXPECT_THROW(std::ignore = parse_target(target), std::invalid_argument) << target;
  }
  EXPECT_THROW(check_options({.kind = FaultKind::kill, .wipe = true}), std::invalid_argument);
  EXPECT_THROW(check_options({.kind = FaultKind::start, .duration = 1s}), std::invalid_argument);
}

}  // namespace
}  // namespace understudy
