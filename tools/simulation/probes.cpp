#include "tools/simulation/probes.hpp"

#include <algorithm>
#include <array>

#include "actors/cluster/fault_options.hpp"
#include "runtime/reports/election_report.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/reports/probe.hpp"
#include "runtime/reports/served_request.hpp"

namespace understudy::simulation {
namespace {

// In the order of Probe.
constexpr std::array path_names{"duplicate-batch",
                                "follower-restarted-past-its-end",
                                "follower-lacked-the-leaders-epoch",
                                "log-compacted",
                                "vote-refused",
                                "leader-lost-its-quorum",
                                "metadata-log-truncated",
                                "snapshot-sent-to-a-voter",
                                "snapshot-sent-to-a-broker",
                                "voter-rejoined"};
static_assert(path_names.size() == raw(Probe::voter_rejoined) + 1);

constexpr std::array errors{
    ErrorCode::not_enough_replicas,
    ErrorCode::request_timed_out,
    ErrorCode::fenced_leader_epoch,
    ErrorCode::unknown_leader_epoch,
    ErrorCode::offset_not_available,
    ErrorCode::kafka_storage_error,
    ErrorCode::unknown_topic_id,
    ErrorCode::out_of_order_sequence_number,
    ErrorCode::invalid_producer_epoch,
    ErrorCode::producer_fenced,
    ErrorCode::invalid_txn_state,
    ErrorCode::concurrent_transactions,
    ErrorCode::coordinator_load_in_progress,
    ErrorCode::not_coordinator,
    ErrorCode::illegal_generation,
    ErrorCode::fenced_member_epoch,
    ErrorCode::stale_member_epoch,
    ErrorCode::no_reassignment_in_progress,
};

constexpr std::array event_kinds{EventKind::truncation, EventKind::znode, EventKind::disk};

constexpr std::array kraft_strategies{ElectionStrategy::eligible_replica, ElectionStrategy::last_known_leader};

constexpr const char* unclean_election = "election:unclean";
constexpr const char* partition_offline = "partition-offline";
constexpr const char* reassignment_ended = "reassignment-ended";
constexpr const char* failover_in_reassignment = "controller-failover-in-a-reassignment";

std::string name_of(ErrorCode error) { return "error:" + error_name(error); }
std::string name_of(EventKind kind) { return "event:" + std::string(event_kind_name(kind)); }
std::string name_of(FaultKind kind) { return "fault:" + std::string(fault_name(kind)); }
std::string name_of(ElectionTrigger trigger) { return "election:" + std::string(wording(trigger).name); }
std::string name_of(ElectionStrategy strategy) { return "election:" + std::string(wording(strategy).name); }

}  // namespace

ProbeCounts all_probes(Mode mode) {
  ProbeCounts probes;
  for (const auto* name :
       std::span(path_names).first(mode == Mode::kraft ? path_names.size() : raw(Probe::vote_refused))) {
    probes[name];
  }
  for (const auto* name : {unclean_election, partition_offline, reassignment_ended, failover_in_reassignment}) {
    probes[name];
  }
  for (const auto error : errors) probes[name_of(error)];
  for (const auto kind : event_kinds) probes[name_of(kind)];
  for (std::size_t kind = 0; kind < fault_kinds().size(); ++kind) probes[name_of(static_cast<FaultKind>(kind))];
  for (auto trigger = raw(ElectionTrigger::broker_failed); trigger <= raw(ElectionTrigger::controlled_shutdown);
       ++trigger) {
    probes[name_of(ElectionTrigger{trigger})];
  }
  if (mode == Mode::kraft) {
    for (const auto strategy : kraft_strategies) probes[name_of(strategy)];
    for (const auto& name : {name_of(EventKind::znode), name_of(ElectionTrigger::preferred_znode)}) probes.erase(name);
  }
  return probes;
}

void Probes::reached(Probe probe) { ++counts_[path_names.at(raw(probe))]; }

void Probes::elected(const ElectionReport& report) {
  if (report.trigger != ElectionTrigger::partition_created) ++counts_[name_of(report.trigger)];
  if (std::ranges::count(kraft_strategies, report.strategy) > 0) ++counts_[name_of(report.strategy)];
  if (report.unclean) ++counts_[unclean_election];
  if (report.leader == no_node) ++counts_[partition_offline];
}

void Probes::served(const ServedRequest& request) {
  ++requests_;
  if (request.error == ErrorCode::none || request.fault != 0) return;
  if (std::ranges::count(errors, request.error) > 0) ++counts_[name_of(request.error)];
}

void Probes::partition_changed(const PartitionState& state, bool /*unclean*/) {
  if (state.is_being_reassigned()) {
    being_reassigned_.insert(state.id);
  } else if (being_reassigned_.erase(state.id) > 0) {
    ++counts_[reassignment_ended];
  }
}

void Probes::controller_elected(NodeId /*broker*/, ControllerEpoch /*epoch*/) {
  if (!being_reassigned_.empty()) ++counts_[failover_in_reassignment];
}

void Probes::happened(const Event& event) {
  if (std::ranges::count(event_kinds, event.kind) > 0) ++counts_[name_of(event.kind)];
}

void Probes::count_fired(const std::vector<AppliedFault>& faults) {
  for (const auto& fault : faults) {
    if (fault.fired > 0) ++counts_[name_of(fault.kind)];
  }
}

}  // namespace understudy::simulation
