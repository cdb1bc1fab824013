// The one home of the rules for leaders, ISRs and their epochs: Kafka's four strategies. Each function adds the
// partition's records to the draft, and notes why the leader changed.
#pragma once

#include <vector>

#include "actors/controller/draft.hpp"

namespace understudy {

// What is new about a partition's replicas, beyond which of them are online.
struct ReplicaNews {
  ElectionTrigger trigger = ElectionTrigger::broker_failed;
  std::vector<NodeId> restarted;       // They have registered again, and may have lost what they had not synced.
  std::vector<NodeId> lost_log;        // They have lost synced records too.
  std::vector<NodeId> lost_directory;  // Their log directory has failed.
  // A replica's log has shrunk within one broker epoch, so its leader must forget how far it had come.
  bool needs_new_epoch = false;
  std::vector<NodeId> lost_unsynced;  // Of `restarted`, those that may have lost records that they counted as stored.
};

// Brings the eligible replicas and the last known leader of `state`, which follows `old`, up to date.
void follow_eligibility(const Draft& draft, const PartitionState& old, PartitionState& state,
                        const ReplicaNews& news = {});

// Makes the change that the partition needs now, if any: its first leader, an ISR without those that failed, or the
// offline election. A restarted replica never goes on leading in the same epoch.
void settle_partition(Draft& draft, const PartitionImage& partition, const ReplicaNews& news, bool allow_unclean);

// Moves `broker` to the front of the assignment, and makes it the leader. False if it is not online and in the ISR.
bool elect_preferred(Draft& draft, const PartitionImage& partition, NodeId broker, ElectionTrigger trigger);

// For a partition whose leader is stopping. False if no other ISR member can take over.
bool elect_for_shutdown(Draft& draft, const PartitionImage& partition);

// Starts, replaces or finishes the move to `target`. If that drops every ISR member, an unclean election replaces
// them: check_reassignment says whether one may.
void reassign_partition(Draft& draft, const PartitionImage& partition, const std::vector<NodeId>& target);

// Finishes the partition's reassignment, if it has one and the whole target is in the ISR.
void finish_reassignment(Draft& draft, const PartitionImage& partition);

}  // namespace understudy
