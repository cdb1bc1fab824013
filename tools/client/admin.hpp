// Single calls that retry what can be retried, and throw ClientError once the deadline has passed.
#pragma once

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/topics.hpp"
#include "tools/client/client.hpp"

namespace understudy::client {

// These three give the controller's answer. After a lost answer, a retry can find that the work is already done.
// As in Kafka, a refusal may come from a deposed controller, and be out of date.
Task<Failure> create_topic(Client& client, kafka::CreateTopicsRequest::Topic topic, Instant deadline);
Task<Failure> add_partitions(Client& client, kafka::CreatePartitionsRequest::Topic topic, Instant deadline);
// By id where the broker takes one and it is not zero, so that a late request cannot delete the name's next owner.
Task<Failure> delete_topic(Client& client, std::string name, TopicId id, Instant deadline);

// Every broker and topic.
Task<kafka::MetadataResponse> describe_cluster(Client& client, Instant deadline);

// These two give nothing if the broker does not serve their API.
using TopicConfigs = std::map<std::string, std::vector<kafka::DescribeConfigsResponse::Config>>;
Task<TopicConfigs> describe_topic_configs(Client& client, std::vector<std::string> topics, Instant deadline);
using PartitionDetails = std::map<TopicPartition, kafka::DescribeTopicPartitionsResponse::Partition>;
Task<PartitionDetails> describe_partitions(Client& client, std::vector<std::string> topics, Instant deadline);

struct ConfigResource {
  ResourceType type = ResourceType::topic;
  std::string name;
};

// These two ask the broker that the resource names, or else any.
Task<kafka::DescribeConfigsResponse::Result> describe_configs(Client& client, ConfigResource resource,
                                                              Instant deadline);
// Where IncrementalAlterConfigs is not served, as before Kafka 2.3, this throws ClientError.
using ConfigEdits = std::vector<kafka::IncrementalAlterConfigsRequest::Config>;
Task<Failure> alter_configs(Client& client, ConfigResource resource, ConfigEdits edits, Instant deadline);

// The list that `partition` belongs in, among a request's `topics`. Partitions must come in order.
auto& partitions_in(auto& topics, const TopicPartition& partition) {
  if (topics.empty() || topics.back().name != partition.topic) topics.push_back({partition.topic});
  return topics.back().partitions;
}

using ReplicaLists = std::map<TopicPartition, std::vector<NodeId>>;

struct Placement {
  std::map<NodeId, std::optional<std::string>> brokers;  // The live ones, with their racks.
  ReplicaLists replicas;                                 // Without the topics that do not exist.

  // For the user.
  [[nodiscard]] std::string missing_broker(NodeId broker) const;
};

// Asks the controller's broker if it can, which is the first to hear of a change.
Task<Placement> describe_placement(Client& client, std::set<std::string> topics, Instant deadline);

// These three give the controller's answer for each partition. After a lost answer, a retry can find the work done.
using PartitionOutcomes = std::map<TopicPartition, Failure>;
enum class ElectionType : std::int8_t { preferred, unclean };
// With no `partitions`, for all that need it.
Task<PartitionOutcomes> elect_leaders(Client& client, ElectionType type,
                                      std::optional<std::set<TopicPartition>> partitions, Instant deadline);
// Returns once they have started.
Task<PartitionOutcomes> reassign_partitions(Client& client, const ReplicaLists& targets, Instant deadline);
Task<PartitionOutcomes> cancel_reassignments(Client& client, const std::set<TopicPartition>& partitions,
                                             Instant deadline);

struct Reassignment {
  std::vector<NodeId> replicas;  // Old and new together.
  std::vector<NodeId> adding;
  std::vector<NodeId> removing;
};

using Reassignments = std::map<TopicPartition, Reassignment>;
// All that are running. Gives none if the broker does not serve the API.
Task<Reassignments> list_reassignments(Client& client, Instant deadline);

inline constexpr Timestamp latest_offset = -1;
inline constexpr Timestamp earliest_offset = -2;

struct ListedOffset {
  Offset offset = -1;  // If no record is that late.
  Leader source;       // Who answered.
};

// The first offset at or after `timestamp`, or one of the two above.
Task<ListedOffset> list_offset(Client& client, TopicPartition partition, Timestamp timestamp, Instant deadline,
                               bool read_committed = false);

}  // namespace understudy::client
