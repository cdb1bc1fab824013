// A simulated cluster, with what an operator does to its replicas and disks.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/leadership.hpp"
#include "runtime/fault_rule.hpp"
#include "runtime/reports/recorder.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {

using Values = std::vector<std::string>;

class OperatedCluster : public SimulatedCluster {
 public:
  using SimulatedCluster::SimulatedCluster;

  // No value removes the setting.
  void set(ResourceType type, const std::string& resource, const std::string& name, std::optional<std::string> value) {
    const std::int8_t operation = value ? 0 : 1;
    const kafka::IncrementalAlterConfigsRequest request{{{raw(type), resource, {{name, operation, std::move(value)}}}}};
    ASSERT_EQ(call(2, request).results.at(0).error_code, ErrorCode::none);
  }

  // No target cancels.
  void reassign(const std::string& topic, std::int32_t index, const std::vector<int>& target) {
    kafka::AlterPartitionReassignmentsRequest request{.topics = {{topic, {{index}}}}};
    auto& replicas = request.topics[0].partitions[0].replicas;
    if (!target.empty()) replicas = ids(target);
    ASSERT_EQ(call(2, request).topics.at(0).partitions.at(0).error_code, ErrorCode::none);
  }

  SharedFaultRule impose(FaultRule::Effect effect, int node, const std::function<void(FaultRule&)>& narrow) {
    auto rule = std::make_shared<FaultRule>();
    rule->effect = effect;
    rule->nodes = {NodeId{node}};
    narrow(*rule);
    runtime().impose(rule);
    return rule;
  }

  // Throws if a simulated minute passes first.
  void await(const std::function<bool()>& holds) {
    for (const auto deadline = runtime().elapsed() + 1min; !holds(); pass(20ms)) {
      if (runtime().elapsed() > deadline) throw std::runtime_error("a condition never came to hold");
    }
  }

  PartitionState state(const std::string& topic, std::int32_t index = 0) {
    std::optional<PartitionState> found;
    // There may be no controller at the moment.
    await([&] {
      const auto now = status();
      if (const auto* partition = now.partition({topic, index})) found = partition->state;
      return found.has_value();
    });
    return found.value();
  }

  // -1 if the broker runs no such replica.
  Offset log_end(int broker, const std::string& topic, std::int32_t index = 0) {
    const auto id = state(topic, index).id;
    const auto now = status();
    const auto* replica = now.broker(NodeId{broker})->replica(id);
    return replica == nullptr ? -1 : replica->log_end;
  }

  Values read(int broker, const std::string& topic, std::int32_t index = 0) {
    return values_of(fetch(broker, topic, 0, index).records);
  }

  bool has_event(std::string_view text) {
    return std::ranges::any_of(runtime().recorder().recent_lines(1000),
                               [text](const std::string& line) { return line.find(text) != std::string::npos; });
  }

  static std::vector<NodeId> ids(const std::vector<int>& brokers) {
    std::vector<NodeId> nodes;
    nodes.reserve(brokers.size());
    for (const int broker : brokers) nodes.push_back(NodeId{broker});
    return nodes;
  }
};

}  // namespace understudy
