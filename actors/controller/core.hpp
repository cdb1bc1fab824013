// The controller's decisions, free of storage, network and clock. Each adds records to a draft and gives its reply.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/controller/election.hpp"
#include "protocol/messages/control.hpp"
#include "protocol/messages/operation.hpp"

namespace understudy {

// Brokers (brokers.cpp).

// Takes in the brokers that are registered now: failures, starts and bounces, and at failover all that happened with no
// controller. Gives those that need the full state.
std::vector<NodeId> decide_brokers(Draft& draft, std::vector<BrokerRegistration> registered);

[[nodiscard]] ReplicasFailedReply decide_replicas_failed(Draft& draft, NodeId broker, const ReplicasFailed& request);

[[nodiscard]] ControlledShutdownReply decide_controlled_shutdown(Draft& draft, NodeId broker,
                                                                 const ControlledShutdown& request);

[[nodiscard]] Failure decide_forget_broker(Draft& draft, NodeId broker);

// Why a broker's request in this epoch cannot be served, if it cannot.
[[nodiscard]] ErrorCode check_broker_epoch(const ClusterImage& image, NodeId broker, BrokerEpoch epoch);

// Elections on request (elect_leaders.cpp). Errors are those of ElectLeaders.

[[nodiscard]] Failure decide_preferred_election(Draft& draft, const std::string& topic, std::int32_t index,
                                                ElectionTrigger trigger);

[[nodiscard]] Failure decide_prefer(Draft& draft, const PreferLeader& request);

// Gives back its partitions to each broker that leads too few of those that prefer it.
void decide_rebalance(Draft& draft);

// Reassignments (reassignments.cpp). Errors are those of AlterPartitionReassignments, and change nothing.

// Starts or replaces the partition's reassignment, or without a target cancels it. It is over when the partition's
// state is no longer `is_being_reassigned`, which may be at once.
[[nodiscard]] Failure decide_reassignment(Draft& draft, const std::string& topic, std::int32_t index,
                                          const std::optional<std::vector<NodeId>>& target);

// What decide_reassignment would answer, so that a plan can be refused whole.
[[nodiscard]] Failure check_reassignment(const Draft& draft, const std::string& topic, std::int32_t index,
                                         const std::optional<std::vector<NodeId>>& target);

// Someone has replaced a topic's whole assignment. Each partition whose replicas differ is reassigned, and further ones
// are added. A failure's message names the partition.
[[nodiscard]] Failure decide_edited_assignment(Draft& draft, const std::string& topic, const Assignment& edited);

// Topics.

// For a deletion that is already marked in the store. It is over with the topic's RemoveTopicRecord.
[[nodiscard]] Failure decide_marked_deletion(Draft& draft, const std::string& topic);

// That the cluster would stay within max.partitions.
[[nodiscard]] Failure check_room_for_partitions(const Draft& draft, std::size_t added);

// Adds partitions that have been checked, and elects their first leaders.
void decide_growth(Draft& draft, TopicGrownRecord record);

// That a partition's replicas are some known brokers, each named once.
[[nodiscard]] Failure check_assigned_brokers(const ClusterImage& image, std::vector<NodeId> replicas);

// The rest (core.cpp).

[[nodiscard]] bool allows_unclean(const Settings& settings, const TopicImage& topic);

[[nodiscard]] AlterPartitionReply decide_alter_partition(Draft& draft, NodeId broker, const AlterPartition& request);

[[nodiscard]] ProducerIdBlock decide_producer_ids(Draft& draft, NodeId broker);

void decide_replicas_stopped(Draft& draft, NodeId broker, ReplicasStopped stopped);

// `settings` under the dynamic settings that `image` has for that broker.
[[nodiscard]] Settings settings_in_force(const Settings& settings, const ClusterImage& image, NodeId broker);

// Stores settings that have been checked, and holds the unclean elections that they allow.
void decide_settings(Draft& draft, ResourceSettings resource);

void decide_reset(Draft& draft, const ResetMetadata& reset);

// A client's request. forwarded.cpp lists the APIs.
[[nodiscard]] ForwardedResponse decide_forwarded(Draft& draft, const ForwardedRequest& request);

// The mailbox in which it waits.
[[nodiscard]] Lane lane_of(const ForwardedRequest& request);

}  // namespace understudy
