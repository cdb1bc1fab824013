// A simulated cluster that is broken by lines such as "cut broker:1 broker:2 --one-way".
#pragma once

#include <algorithm>

#include "actors/cluster/fault_options.hpp"
#include "runtime/text.hpp"
#include "tests/actors/cluster/brokers.hpp"
#include "tests/actors/group/group_fixture.hpp"

namespace understudy {

inline Fault fault_of(std::string_view line) {
  const auto words = split_words(line);
  Fault fault{.kind = parse_fault_kind(words.at(0))};
  const auto options = fault_options();
  for (std::size_t next = 1; next < words.size(); ++next) {
    auto option = std::ranges::find(options, words[next], &FaultOption::word);
    if (option == options.end()) {
      option = options.begin() + (fault.target.given() ? 1 : 0);
    } else if (option->form != FaultOption::Form::flag) {
      ++next;
    }
    option->set(fault, words.at(next));
  }
  return fault;
}

// Broker 1 leads orders-0, and 2 and 3 follow.
class FaultTest : public GroupTest {
 protected:
  using Ids = std::vector<NodeId>;
  using Values = std::vector<std::string>;

  static constexpr auto version = SimulatedCluster::named_topics_version;

  // Throws what the call threw.
  template <class Call>
  void attempt(const Call& call) {
    std::exception_ptr failure;
    cluster_->run([&](Script& script) -> Task<> {
      try {
        co_await call(script);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }

  AppliedFault fault(std::string_view line) {
    const auto parsed = fault_of(line);
    AppliedFault applied;
    attempt([&](Script& script) -> Task<> { applied = co_await inject_fault(script, parsed); });
    return applied;
  }

  std::string refusal(std::string_view line) {
    try {
      fault(line);
    } catch (const ClusterError& error) {
      return error.what();
    }
    return "not refused";
  }

  // Gives how often it fired.
  std::int64_t undo(const AppliedFault& fault, bool discard = false) {
    const std::optional<FaultId> id = fault.id;
    std::vector<AppliedFault> healed;
    attempt([&](Script& script) -> Task<> { healed = co_await heal(script, id, discard); });
    return healed.at(0).fired;
  }

  std::vector<AppliedFault> history() {
    std::vector<AppliedFault> faults;
    attempt([&](Script& script) -> Task<> { faults = co_await fault_history(script); });
    return faults;
  }

  std::string obstacle(const Condition& condition = {}, Duration timeout = 0s) {
    WaitOutcome outcome;
    attempt([&](Script& script) -> Task<> { outcome = co_await wait_for(script, condition, timeout); });
    return outcome.obstacle;
  }

  static PartitionName orders() { return {"orders", 0}; }
  PartitionState partition() { return cluster_->status().partition(orders())->state; }
  NodeState state_of(NodeId broker) { return cluster_->status().broker(broker)->state; }
  void await_isr(std::int32_t size) {
    cluster_->wait({.kind = Condition::Kind::isr, .partition = orders(), .size = size});
  }
  void await_other_leader(NodeId old) { cluster_->wait({Condition::Kind::leader, orders(), old}); }

  static kafka::ProduceRequest writing(const std::string& value, std::int16_t acks = -1) {
    return SimulatedCluster::produce_request("orders", batch_of({value}), acks);
  }

  ErrorCode write(const std::string& value, std::int16_t acks = -1) {
    return cluster_->produce(raw(partition().leader), "orders", batch_of({value}), acks).error_code;
  }

  Duration time_to_write(const std::string& value, std::int16_t acks = -1) {
    const auto began = now();
    EXPECT_EQ(cluster_->produce(1, "orders", batch_of({value}), acks).error_code, none);
    return now() - began;
  }

  Values read() {
    Values values;
    const auto leader = raw(partition().leader);
    while (true) {
      const auto more = values_of(cluster_->fetch(leader, "orders", std::ssize(values)).records);
      if (more.empty()) return values;
      values.insert(values.end(), more.begin(), more.end());
    }
  }

  Duration now() { return cluster_->runtime().elapsed(); }
};

}  // namespace understudy
