// Why a partition's leader changed, and how long each part of the change took. `understudy explain` shows it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

enum class ElectionTrigger : std::uint8_t {
  partition_created,  // Need not be reported.
  broker_failed,
  broker_returned,  // Also a leader that restarted before its death was noticed.
  controller_failover,
  log_directory_failed,
  unclean_requested,
  unclean_enabled,
  reassignment,
  preferred_requested,
  preferred_znode,
  automatic_rebalance,
  controlled_shutdown,
};

enum class ElectionStrategy : std::uint8_t {
  offline,
  reassignment,
  preferred_replica,
  controlled_shutdown,
  eligible_replica,
  last_known_leader
};

enum class PassedOverReason : std::uint8_t {
  broker_down,
  log_directory_failed,
  lost_log,
  lost_unsynced,
  restarted,
  not_in_isr,
  shutting_down,
  being_removed,
  later_in_assignment,  // It could have led.
};

struct PassedOver {
  NodeId broker = no_node;
  PassedOverReason reason = PassedOverReason::later_in_assignment;
};

// From `report_clock`. The report is made at `told`.
struct ElectionTimes {
  Instant noticed;  // The cause reached the controller, which filed it. After a failover, when it won the election.
  Instant queued;   // The end of its wait in the mailbox.
  Instant decided;
  Instant stored;
  Instant told;  // The commands have been sent.
};

struct ElectionReport {
  PartitionId partition;
  NodeId controller = no_node;
  NodeId old_leader = no_node;
  NodeId leader = no_node;  // None if the partition went offline.
  LeaderEpoch leader_epoch = no_leader_epoch;
  ElectionTrigger trigger = ElectionTrigger::broker_failed;
  ElectionStrategy strategy = ElectionStrategy::offline;
  bool unclean = false;                 // The leader is from outside the ISR.
  std::vector<PassedOver> passed_over;  // Every other replica, in the order of the assignment.
  ElectionTimes times;
};

// A name for programs, and a clause for people.
struct Wording {
  std::string_view name;
  std::string_view text;
};

[[nodiscard]] Wording wording(ElectionTrigger trigger);
[[nodiscard]] Wording wording(ElectionStrategy strategy);
[[nodiscard]] Wording wording(PassedOverReason reason);

}  // namespace understudy
