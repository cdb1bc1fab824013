// The words for what nodes report.
#include <array>
#include <stdexcept>

#include "runtime/observer.hpp"
#include "runtime/reports/election_report.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr auto event_kind_names =
    std::to_array<std::string_view>({"node", "fault", "heal", "session", "controller", "topic", "election", "isr",
                                     "reassignment", "truncation", "group", "znode", "disk"});

}  // namespace

std::string_view event_kind_name(EventKind kind) { return event_kind_names.at(raw(kind)); }

EventKind parse_event_kind(std::string_view name) {
  for (std::size_t kind = 0; kind < event_kind_names.size(); ++kind) {
    if (event_kind_names.at(kind) == name) return static_cast<EventKind>(kind);
  }
  throw std::invalid_argument(quote(name) + " is not a kind of event; the kinds are " + join(event_kind_names, ", "));
}

void report_event(Context& context, Event event) {
  if (event.node == no_node) event.node = context.node();
  context.observer().happened(event);
}

Wording wording(ElectionTrigger trigger) {
  switch (trigger) {
    case ElectionTrigger::partition_created:
      return {"partition-created", "the partition was created"};
    case ElectionTrigger::broker_failed:
      return {"broker-failed", "a broker's session ended"};
    case ElectionTrigger::broker_returned:
      return {"broker-returned", "a broker registered again"};
    case ElectionTrigger::controller_failover:
      return {"controller-failover", "a new controller took over"};
    case ElectionTrigger::log_directory_failed:
      return {"log-directory-failed", "a log directory failed"};
    case ElectionTrigger::unclean_requested:
      return {"unclean-requested", "an operator asked for an unclean election"};
    case ElectionTrigger::unclean_enabled:
      return {"unclean-enabled", "unclean.leader.election.enable was turned on"};
    case ElectionTrigger::reassignment:
      return {"reassignment", "the partition was reassigned"};
    case ElectionTrigger::preferred_requested:
      return {"preferred-requested", "an operator asked for the preferred replica"};
    case ElectionTrigger::preferred_znode:
      return {"preferred-znode", "/admin/preferred_replica_election named the partition"};
    case ElectionTrigger::automatic_rebalance:
      return {"automatic-rebalance", "the controller rebalanced the leaders"};
    case ElectionTrigger::controlled_shutdown:
      return {"controlled-shutdown", "the leader asked to shut down"};
  }
  return {};
}

Wording wording(ElectionStrategy strategy) {
  switch (strategy) {
    case ElectionStrategy::offline:
      return {"offline", "the first assigned replica that is live and in the ISR"};
    case ElectionStrategy::eligible_replica:
      return {"eligible-replica", "the first live replica that left the ISR with every committed record"};
    case ElectionStrategy::last_known_leader:
      return {"last-known-leader", "the last leader, as every in-sync replica may have lost unsynced records"};
    case ElectionStrategy::reassignment:
      return {"reassignment", "the first replica of the new assignment that is live and in the ISR"};
    case ElectionStrategy::preferred_replica:
      return {"preferred-replica", "the first assigned replica, if it is live and in the ISR"};
    case ElectionStrategy::controlled_shutdown:
      return {"controlled-shutdown", "the first assigned replica that is live, in the ISR and not shutting down"};
  }
  return {};
}

Wording wording(PassedOverReason reason) {
  switch (reason) {
    case PassedOverReason::broker_down:
      return {"broker-down", "had no session, so the controller counted it as down"};
    case PassedOverReason::log_directory_failed:
      return {"log-directory-failed", "held the replica in a log directory that had failed"};
    case PassedOverReason::lost_log:
      return {"lost-log", "had lost its log"};
    case PassedOverReason::lost_unsynced:
      return {"lost-unsynced", "did not stop cleanly, and may have lost unsynced records"};
    case PassedOverReason::restarted:
      return {"restarted", "had restarted, and may have lost what it had not synced"};
    case PassedOverReason::not_in_isr:
      return {"not-in-isr", "was not in the ISR"};
    case PassedOverReason::shutting_down:
      return {"shutting-down", "was shutting down"};
    case PassedOverReason::being_removed:
      return {"being-removed", "was being removed from the replicas"};
    case PassedOverReason::later_in_assignment:
      return {"later-in-assignment", "could have led, but came later in the assignment"};
  }
  return {};
}

}  // namespace understudy
