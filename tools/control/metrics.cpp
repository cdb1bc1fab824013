// GET /metrics. What is unknown has no sample, since a zero would pass for good news.
#include <algorithm>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/group_status.hpp"
#include "runtime/reports/recorder.hpp"
#include "runtime/reports/tallies.hpp"
#include "tools/control/exposition.hpp"
#include "tools/control/monitoring.hpp"

namespace understudy {
namespace {

void add_single(Exposition& out, std::string_view name, std::integral auto value, std::string_view help) {
  out.family(name, name.ends_with("_total") ? "counter" : "gauge", help);
  out.sample(static_cast<double>(value));
}

void add_election_metrics(Exposition& out, const ControllerTallies& tallies) {
  out.family("leader_elections_total", "counter", "Elections that gave a partition a leader.");
  // Each has a sample from the start, so that a rate sees its first election.
  for (auto each = raw(ElectionTrigger::broker_failed); each <= raw(ElectionTrigger::controlled_shutdown); ++each) {
    const auto trigger = static_cast<ElectionTrigger>(each);
    const auto count = tallies.elections.contains(trigger) ? tallies.elections.at(trigger) : 0;
    out.sample(static_cast<double>(count), {{"trigger", wording(trigger).name}});
  }
  add_single(out, "unclean_leader_elections_total", tallies.unclean_elections,
             "Elections of a leader outside the ISR.");
  out.family("leader_election_seconds", "histogram", "From the controller's hearing of a cause to its commands.");
  out.histogram(tallies.election_times);
  out.family("failover_seconds", "histogram", "From a fault on a leader until the new one took over.");
  out.histogram(tallies.failover_times);
  add_single(out, "controller_elections_total", tallies.controller_elections, "Times that a controller took office.");
  add_single(out, "isr_shrinks_total", tallies.isr_shrinks, "Changes that made an ISR smaller.");
  add_single(out, "isr_expands_total", tallies.isr_expands, "Changes that made an ISR larger.");
}

void add_request_metrics(Exposition& out, const Tallies& tallies) {
  out.family("request_seconds", "histogram", "From a request's arrival until its answer.");
  for (const auto& [broker, apis] : tallies.requests) {
    const auto id = std::to_string(raw(broker));
    for (const auto& [api, tally] : apis) out.histogram(tally.times, {{"broker", id}, {"api", api}});
  }
  out.family("request_errors_total", "counter", "Requests, by the first error in their answer.");
  for (const auto& [broker, apis] : tallies.requests) {
    const auto id = std::to_string(raw(broker));
    for (const auto& [api, tally] : apis) {
      for (const auto& [error, count] : tally.errors) {
        out.sample(static_cast<double>(count), {{"broker", id}, {"api", api}, {"error", error_name(error)}});
      }
    }
  }
}

void add_broker_metrics(Exposition& out, const ClusterStatus& status) {
  out.family("broker_up", "gauge", "1 if the broker runs and answers.");
  for (const auto& broker : status.brokers) {
    out.sample(broker.view ? 1 : 0, {{"broker", std::to_string(raw(broker.id))}});
  }
  const auto add = [&](std::string_view name, std::string_view help, bool (*counts)(const ReplicaView&)) {
    out.family(name, "gauge", help);
    for (const auto& broker : status.brokers) {
      if (!broker.view) continue;
      out.sample(static_cast<double>(std::ranges::count_if(broker.view->replicas, counts)),
                 {{"broker", std::to_string(raw(broker.id))}});
    }
  };
  add("broker_partitions", "Replicas on the broker.", [](const ReplicaView& /*replica*/) { return true; });
  add("broker_leaders", "Replicas that lead, in the broker's own view.",
      [](const ReplicaView& replica) { return replica.leads; });
}

void add_partition_metrics(Exposition& out, const ClusterStatus& status) {
  const auto count = [&](bool (*counts)(const PartitionState&)) {
    return std::ranges::count_if(status.partitions, counts, &PartitionStatus::state);
  };
  add_single(out, "active_brokers", status.live_brokers.size(), "Brokers that the controller counts as live.");
  add_single(out, "topics", status.topics.size(), "Topics, the internal ones included.");
  add_single(out, "partitions", status.partitions.size(), "Partitions of those topics.");
  add_single(out, "offline_partitions", count([](const PartitionState& state) { return state.leader == no_node; }),
             "Partitions with no leader.");
  add_single(out, "under_replicated_partitions", count([](const PartitionState& state) {
               return state.leader != no_node &&
                      state.isr.size() + state.adding_replicas.size() < state.replicas.size();
             }),
             "Partitions with a leader, and fewer in-sync replicas than their replication factor.");
  add_single(out, "reassigning_partitions",
             count([](const PartitionState& state) { return state.is_being_reassigned(); }),
             "Partitions that are being reassigned.");
  add_single(out, "preferred_replica_imbalance", count([](const PartitionState& state) {
               return !state.replicas.empty() && state.leader != state.replicas.front();
             }),
             "Partitions that their first replica does not lead.");
}

void add_mailbox_metrics(Exposition& out, const ClusterStatus& status) {
  const auto add = [&](std::int64_t MailboxView::* field, double divisor) {
    out.sample(static_cast<double>(status.control_mailbox.*field) / divisor, {{"mailbox", "control"}});
    out.sample(static_cast<double>(status.data_mailbox.*field) / divisor, {{"mailbox", "data"}});
  };
  out.family("controller_mailbox_depth", "gauge", "Requests that wait for the controller.");
  add(&MailboxView::depth, 1);
  out.family("controller_mailbox_taken_total", "counter", "Requests that the present controller has taken.");
  add(&MailboxView::taken, 1);
  out.family("controller_mailbox_wait_seconds_total", "counter", "How long those requests waited.");
  add(&MailboxView::total_wait_us, 1e6);
}

void add_group_metrics(Exposition& out, const ClusterStatus& status, const GroupsStatus& groups) {
  out.family("consumer_group_members", "gauge", "Members of the group.");
  for (const auto& group : groups.known) out.sample(group.members, {{"group", group.id}});
  out.family("consumer_group_lag", "gauge", "Offsets between the group's commit and the high watermark.");
  for (const auto& group : groups.known) {
    for (const auto& position : group_positions(group, status)) {
      if (!position.lag) continue;
      const auto& name = position.partition->name;
      out.sample(static_cast<double>(*position.lag),
                 {{"group", group.id}, {"topic", name.topic}, {"partition", std::to_string(name.index)}});
    }
  }
}

}  // namespace

Task<ControlResponse> get_metrics(Script& script, const ControlRequest& /*request*/) {
  auto status = co_await cluster_status(script);
  co_await add_groups(script, status);
  const auto tallies = recorder_of(script.context()).tallies();
  const bool has_controller = status.controller != no_node;
  Exposition out;
  add_single(out, "active_controllers", has_controller ? 1 : 0, "1 if a controller is active.");
  add_single(out, "faults_in_force", status.faults.size(), "Injected faults that have not ended.");
  add_broker_metrics(out, status);
  if (has_controller) {
    add_partition_metrics(out, status);
    add_mailbox_metrics(out, status);
  }
  if (status.groups) add_group_metrics(out, status, *status.groups);
  add_election_metrics(out, tallies.controller);
  add_request_metrics(out, tallies);
  co_return ControlResponse{.body = std::move(out).text(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace understudy
