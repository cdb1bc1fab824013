#include "actors/cluster/cluster.hpp"
#include "tools/scenario/expectations.hpp"

namespace understudy::scenario {
namespace {

class Sleep final : public Step {
 public:
  void describe(Options& options) override { options.value("duration", "TIME", duration_, "How long").required = true; }
  Task<> run(Stage& stage) override { co_await stage.script.sleep(duration_); }

 private:
  Duration duration_{};
};

// The first controller is whoever wins a race, and a scenario that breaks the links to it has to know which.
class MakeController final : public Step {
 public:
  void describe(Options& options) override {
    options.add({"node", "ID", "The broker, or in KRaft mode the voter", true, false,
                 [this](const std::string& text) { id_ = parse_broker_id(text); }});
  }

  Task<> run(Stage& stage) override {
    auto status = co_await cluster_status(stage.script);
    if (!status.voters.empty()) {
      // With voters of their own, the controller is already out of every broker's way.
      if (status.broker(id_) == nullptr || status.metadata_nodes.empty()) co_await make_voter_lead(stage, status);
      co_return;
    }
    if (status.broker(id_) == nullptr) throw ClusterError(fmt::format("there is no broker {}", raw(id_)));
    if (status.controller == id_) co_return;
    Fault rivals;
    for (const auto& broker : status.brokers) {
      if (broker.id != id_) rivals.target.brokers.push_back(broker.id);
    }
    const auto kill = co_await inject_fault(stage.script, rivals);
    co_await require(stage, Condition::Kind::controller);
    co_await heal(stage.script, kill.id);
    co_await require(stage, Condition::Kind::healthy);
  }

 private:
  // A voter cannot win alone, so the leader is deposed while no other voter's pre-vote can get out.
  Task<> make_voter_lead(Stage& stage, const ClusterStatus& status) const {
    Fault silence{.kind = FaultKind::hold, .peer = {Target::Kind::metadata}, .message = "Vote"};
    for (const auto& voter : status.voters) {
      if (shown_id(voter.id) != raw(id_)) silence.target.brokers.push_back(voter.id);
    }
    if (silence.target.brokers.size() == status.voters.size()) {
      throw ClusterError(fmt::format("node {} is not a voter", raw(id_)));
    }
    if (shown_id(status.controller) == raw(id_)) co_return;
    const auto hold = co_await inject_fault(stage.script, silence);
    const Fault deposal{FaultKind::kill, {Target::Kind::controller}};
    const auto kill = co_await inject_fault(stage.script, deposal);
    co_await heal(stage.script, kill.id);
    co_await require(stage, Condition::Kind::healthy);
    co_await heal(stage.script, hold.id);
  }

  static Task<> require(Stage& stage, Condition::Kind kind) {
    const Condition condition{kind};
    const auto timeout = stage.spec.settings->session_timeout() + default_wait_timeout;
    const auto outcome = co_await wait_for(stage.script, condition, timeout);
    if (!outcome.met()) throw ClusterError("timed out: " + outcome.obstacle);
  }

  NodeId id_ = no_node;
};

}  // namespace

std::vector<StepEntry> step_list() {
  return {
      {"sleep", make_step<Sleep>},
      {"make-controller", make_step<MakeController>},
      {"expect error", expect_error, true},
      {"expect output", expect_output, true},
      {"expect field", expect_field, true},
      {"expect lost", expect_lost},
      {"expect duplicated", expect_duplicated},
      {"expect records", expect_records},
      {"expect partition", expect_partition},
      {"expect replica", expect_replica},
  };
}

}  // namespace understudy::scenario
