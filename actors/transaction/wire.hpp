// A transaction's partitions as Kafka's messages list them.
#pragma once

#include "actors/transaction/transaction.hpp"
#include "protocol/kafka/transactions.hpp"

namespace understudy {

[[nodiscard]] inline NamedPartitions from_wire(const std::vector<kafka::TxnTopic>& topics) {
  NamedPartitions partitions;
  for (const auto& topic : topics) {
    for (const auto index : topic.partitions) partitions[topic.name].insert(index);
  }
  return partitions;
}

[[nodiscard]] inline std::vector<kafka::TxnTopic> to_wire(const NamedPartitions& partitions) {
  std::vector<kafka::TxnTopic> topics;
  topics.reserve(partitions.size());
  for (const auto& [name, indexes] : partitions) topics.push_back({name, {indexes.begin(), indexes.end()}});
  return topics;
}

}  // namespace understudy
