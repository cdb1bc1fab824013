#include "actors/cluster/cluster.hpp"

#include <gtest/gtest.h>

#include "runtime/disk/file_system.hpp"
#include "runtime/runtime.hpp"
#include "tests/actors/cluster/brokers.hpp"

namespace understudy {
namespace {

using Ids = std::vector<NodeId>;

// Three simulated brokers. Each call runs one of the cluster's functions to its end.
class WholeCluster : public testing::Test {
 protected:
  WholeCluster() : runtime_(make_simulated_runtime({.seed = 1, .pack_messages = true})) {
    const auto settings = std::make_shared<const Settings>(make_settings(Profile::fast, 3));
    start_cluster(*runtime_, plain_cluster(*runtime_, 3, settings), [this](Script& script) { return serve(script); });
    runtime_->run_until([this] { return script_started_; }, 1s);
    run([](Script& script) { return await_serving(script); });
  }

  void run(const ScriptBody& body) {
    std::optional<std::exception_ptr> outcome;
    runtime_->post(first_script_address, Step{&body, &outcome});
    ASSERT_TRUE(runtime_->run_until([&] { return outcome.has_value(); }, 5min));
    if (outcome && *outcome) std::rethrow_exception(*outcome);
  }

  template <class Result>
  Result get(const std::function<Task<Result>(Script&)>& call) {
    Result result;
    run([&](Script& script) -> Task<> { result = co_await call(script); });
    return result;
  }

  AppliedFault fault(FaultKind kind, const char* target, std::optional<Duration> duration = {}, bool wipe = false) {
    const Fault fault{kind, parse_target(target), duration, wipe};
    return get<AppliedFault>([&](Script& script) { return inject_fault(script, fault); });
  }

  std::size_t undo(std::optional<FaultId> id = {}) {
    return get<std::vector<AppliedFault>>([&](Script& script) { return heal(script, id); }).size();
  }

  WaitOutcome wait(const Condition& condition = {}, Duration timeout = 30s) {
    return get<WaitOutcome>([&](Script& script) { return wait_for(script, condition, timeout); });
  }

  ClusterStatus status() { return get<ClusterStatus>(cluster_status); }
  bool runs(NodeId id) { return status().broker(id)->runs(); }
  void pass(Duration time) {
    runtime_->run_until([] { return false; }, time);
  }

  std::unique_ptr<SimulatedRuntime> runtime_;

 private:
  struct Step {
    const ScriptBody* body;
    std::optional<std::exception_ptr>* outcome;
  };

  static Task<> take(Script& script, Step step) {
    try {
      co_await (*step.body)(script);
      step.outcome->emplace();
    } catch (const ClusterError&) {
      *step.outcome = std::current_exception();
    }
  }

  Task<> serve(Script& script) {
    script.on<Step>([&script](Step& step, const Sender& /*sender*/) { script.start(take(script, step)); });
    script_started_ = true;
    co_await script.sleep(forever);
  }

  bool script_started_ = false;
};

TEST_F(WholeCluster, BecomesHealthyAndStaysSo) {
  const auto first = wait();
  ASSERT_EQ(first.obstacle, "");
  EXPECT_EQ(first.status.live_brokers.size(), 3);
  pass(1min);
  const auto later = wait({}, 0s);
  EXPECT_EQ(later.obstacle, "");
  EXPECT_EQ(later.status.controller_epoch, first.status.controller_epoch);
}

TEST_F(WholeCluster, AKilledControllerIsReplacedAndComesBack) {
  const auto old = wait().status.controller;
  EXPECT_EQ(fault(FaultKind::kill, "controller").nodes, Ids{old});
  EXPECT_EQ(wait({.kind = Condition::Kind::controller, .other_than = old}).obstacle, "");
  EXPECT_EQ(wait({}, 2s).obstacle, node_name(old) + " is down");
  EXPECT_EQ(undo(), 1);
  EXPECT_EQ(wait().obstacle, "");
}

TEST_F(WholeCluster, AnIsolatedControllerIsOutranked) {
  const auto old = wait().status.controller;
  fault(FaultKind::isolate, "controller");
  const auto after = wait({.kind = Condition::Kind::controller, .other_than = old});
  ASSERT_EQ(after.obstacle, "");
  EXPECT_TRUE(after.status.broker(old)->view.has_value());
  undo();
  EXPECT_EQ(wait().obstacle, "");
}

TEST_F(WholeCluster, ANodeStaysDownUntilItsLastFaultHeals) {
  const auto both = fault(FaultKind::kill, "broker:1,2");
  const auto second = fault(FaultKind::power_cut, "broker:2");
  undo(both.id);
  EXPECT_TRUE(runs(one));
  EXPECT_FALSE(runs(two));
  EXPECT_THROW(undo(both.id), ClusterError);
  undo(second.id);
  EXPECT_EQ(wait().obstacle, "");
}

TEST_F(WholeCluster, IsolationsOverlapAndOutliveARestart) {
  const auto both = fault(FaultKind::isolate, "broker:1,2");
  fault(FaultKind::isolate, "broker:2");
  fault(FaultKind::kill, "broker:2", 1s);
  undo(both.id);
  pass(10s);
  EXPECT_EQ(status().live_brokers, (Ids{one, NodeId{3}}));
  EXPECT_EQ(status().broker(two)->state, NodeState::starting);
  undo();
  EXPECT_EQ(wait().obstacle, "");
}

TEST_F(WholeCluster, ATimedFaultHealsByItself) {
  fault(FaultKind::kill, "broker:1", 5s);
  pass(4s);
  EXPECT_FALSE(runs(one));
  pass(1s);
  EXPECT_TRUE(runs(one));
  EXPECT_TRUE(status().faults.empty());
}

TEST_F(WholeCluster, AnOldTimerDoesNotUndoALaterFault) {
  fault(FaultKind::kill, "broker:1", 5s);
  fault(FaultKind::start, "broker:1");
  EXPECT_TRUE(status().faults.empty());
  fault(FaultKind::kill, "broker:1");
  pass(10s);
  EXPECT_FALSE(runs(one));
}

TEST_F(WholeCluster, AWipedBrokerReturnsWithAnEmptyDisk) {
  runtime_->files(one).append("marker", 0, std::array{as_bytes("x")});
  fault(FaultKind::kill, "broker:1");
  fault(FaultKind::start, "broker:1", {}, true);
  EXPECT_EQ(wait().obstacle, "");
  EXPECT_FALSE(runtime_->files(one).size("marker").has_value());
}

TEST_F(WholeCluster, APowerCutReachesTheDiskOfADeadNode) {
  const auto intact = [this] {
    int count = 0;
    for (int file = 0; file < 50; ++file) count += runtime_->files(one).size(std::to_string(file)) == 4 ? 1 : 0;
    return count;
  };
  for (int file = 0; file < 50; ++file)
    runtime_->files(one).append(std::to_string(file), 0, std::array{as_bytes("data")});
  fault(FaultKind::kill, "broker:1");
  pass(5s);
  EXPECT_EQ(intact(), 50);
  fault(FaultKind::power_cut, "broker:1");
  pass(5s);
  EXPECT_LT(intact(), 50);
}

TEST_F(WholeCluster, ARefusedFaultChangesNothing) {
  EXPECT_THROW(fault(FaultKind::kill, "broker:1,9"), ClusterError);
  EXPECT_TRUE(runs(one));
  EXPECT_TRUE(status().faults.empty());
}

TEST_F(WholeCluster, WithEveryNodeDownStatusStillAnswers) {
  fault(FaultKind::power_cut, "all");
  EXPECT_EQ(status().controller, no_node);
  EXPECT_EQ(status().node(zookeeper_node)->state, NodeState::down);
  undo();
  EXPECT_EQ(wait().obstacle, "");
}

TEST_F(WholeCluster, AWaitEndsSoonAfterItsCondition) {
  fault(FaultKind::kill, "broker:1", 2s);
  const auto began = runtime_->elapsed();
  EXPECT_EQ(wait().obstacle, "");
  EXPECT_LT(runtime_->elapsed() - began, 3s);
}

TEST_F(WholeCluster, StopsEvenWithNodesDownOrCutOff) {
  fault(FaultKind::kill, "broker:1", 10s);
  fault(FaultKind::isolate, "broker:2");
  const auto began = runtime_->elapsed();
  run(stop_cluster);
  EXPECT_LT(runtime_->elapsed() - began, 5s);
  pass(20s);
  for (const auto& broker : status().brokers) EXPECT_EQ(broker.state, NodeState::down);
  EXPECT_THROW(undo(), ClusterError);
}

}  // namespace
}  // namespace understudy
