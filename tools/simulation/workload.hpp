// Clients that use the cluster over Kafka's protocol, and write down what they see. Each workload is one task that
// runs until the stage is stopping. An error that a correct cluster never gives them is thrown as ClientError.
#pragma once

#include "tools/simulation/stage.hpp"

namespace understudy::simulation {

struct WorkloadPartition {
  client::TopicPartition name;
  PartitionId id;
};
using WorkloadPartitions = std::vector<WorkloadPartition>;

[[nodiscard]] client::ClientOptions client_options(const Stage& stage, std::string id);
// Gives false once the stage is stopping.
Task<bool> pause(Stage& stage, Duration duration);
// What any consumer is given must be committed.
void check_fetched(Stage& stage, const PartitionId& partition, const client::Fetched& fetched);

Task<WorkloadPartitions> ensure_topic(Stage& stage, client::Client& client, const TopicPlan& plan);
Task<WorkloadPartitions> create_planned_topics(Stage& stage);

void start_producers(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks);
void start_consumers(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks);
Task<> list_offsets(Stage& stage, const WorkloadPartitions& partitions);
Task<> churn_topic(Stage& stage);
// For a topic that may lose records, so only its replicas are checked.
Task<> write_unchecked(Stage& stage, const WorkloadPartitions& partitions);

// For a healthy cluster whose workloads have stopped: each partition must take a write, and its whole log must agree
// with the history.
Task<> write_and_read_back(Stage& stage, const WorkloadPartitions& partitions);

}  // namespace understudy::simulation
