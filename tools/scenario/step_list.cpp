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
    options.add({"broker", "ID", "The broker", true, false,
                 [this](const std::string& text) { broker_ = parse_broker_id(text); }});
  }

  Task<> run(Stage& stage) override {
    const auto status = co_await cluster_status(stage.script);
    if (status.broker(broker_) == nullptr) throw ClusterError(fmt::format("there is no broker {}", raw(broker_)));
    if (status.controller == broker_) co_return;
    Fault rivals;
    for (const auto& broker : status.brokers) {
      if (broker.id != broker_) rivals.target.brokers.push_back(broker.id);
    }
    const auto kill = co_await inject_fault(stage.script, rivals);
    co_await require(stage, Condition::Kind::controller);
    co_await heal(stage.script, kill.id);
    co_await require(stage, Condition::Kind::healthy);
  }

 private:
  static Task<> require(Stage& stage, Condition::Kind kind) {
    const Condition condition{kind};
    const auto timeout = stage.spec.settings->zookeeper_session_timeout + default_wait_timeout;
    const auto outcome = co_await wait_for(stage.script, condition, timeout);
    if (!outcome.met()) throw ClusterError("timed out: " + outcome.obstacle);
  }

  NodeId broker_ = no_node;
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
