// GET /v1/explain, GET /v1/log and GET /v1/view.
#include "tools/control/inspection.hpp"

#include <algorithm>
#include <span>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/inspection.hpp"
#include "runtime/reports/recorder.hpp"
#include "runtime/text.hpp"
#include "tools/control/body.hpp"
#include "tools/control/query.hpp"

namespace understudy {
namespace {

constexpr std::size_t shown_epochs_max = 100;

Json brokers_json(const std::vector<NodeId>& brokers) {
  auto list = Json::array();
  for (const auto broker : brokers) list.push_back(raw(broker));
  return list;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json state_json(const std::string& topic, const PartitionState& state) {
  return {{"topic", topic},
          {"partition", state.id.index},
          {"leader", raw(state.leader)},
          {"leader_epoch", raw(state.leader_epoch)},
          {"replicas", brokers_json(state.replicas)},
          {"isr", brokers_json(state.isr)}};
}

// Explaining.

Json times_json(const RecordedElection& election) {
  const auto& times = election.report.times;
  std::optional<Duration> noticing;
  if (election.fault) noticing = std::max(times.noticed.time_since_epoch() - election.fault->time, 0ns);
  std::optional<Duration> telling;
  if (election.took_over) telling = *election.took_over - times.stored.time_since_epoch();
  const auto known = [](std::optional<Duration> time) { return time ? Json(in_milliseconds(*time)) : Json(); };
  return {{"noticing", known(noticing)},
          {"queueing", known(times.queued - times.noticed)},
          {"deciding", known(times.decided - times.queued)},
          {"storing", known(times.stored - times.decided)},
          {"telling", known(telling)},
          {"total", known(noticing.value_or(0ns) + (times.stored - times.noticed) + telling.value_or(0ns))}};
}

Json election_json(const RecordedElection& election) {
  const auto& report = election.report;
  Json object;
  object["time_s"] = std::chrono::duration<double>(election.told).count();
  object["controller"] = shown_id(report.controller);
  object["controller_node"] = node_name(report.controller);
  object["old_leader"] = raw(report.old_leader);
  object["leader"] = raw(report.leader);
  object["leader_epoch"] = raw(report.leader_epoch);
  object["trigger"] = wording(report.trigger).name;
  object["trigger_text"] = wording(report.trigger).text;
  object["strategy"] = wording(report.strategy).name;
  object["strategy_text"] =
      report.unclean ? "the first live replica, as no member of the ISR could lead" : wording(report.strategy).text;
  object["unclean"] = report.unclean;
  object["fault"] = election.fault ? Json(election.fault->text) : Json();
  auto passed_over = Json::array();
  for (const auto& [broker, reason] : report.passed_over) {
    passed_over.push_back({{"broker", raw(broker)}, {"reason", wording(reason).name}, {"text", wording(reason).text}});
  }
  object["passed_over"] = std::move(passed_over);
  object["times_ms"] = times_json(election);
  return object;
}

std::string summary(const PartitionName& name, const PartitionState& state, bool was_elected) {
  if (state.leader == no_node) {
    const auto why = state.leader_epoch == no_leader_epoch ? "none of its replicas has been live since it was created"
                     : state.heirs().empty()               ? "the last member of its ISR lost its log"
                                                           : "no member of its ISR can lead";
    return fmt::format("{} has no leader, because {}.", name.text(), why);
  }
  auto leads = fmt::format("{} leads {} in epoch {}.", node_name(state.leader), name.text(), state.leader_epoch);
  if (was_elected) return leads;
  if (state.leader_epoch != LeaderEpoch{0})
    return leads +
           " No election is on record. An epoch also rises with no election, as when a follower is lost, and a process "
           "keeps only the elections that it held itself.";
  return leads + " It was the first live replica in the assignment when the partition was created.";
}

bool has(const std::vector<NodeId>& brokers, NodeId broker) { return std::ranges::count(brokers, broker) > 0; }

std::vector<std::string> ways_to_a_leader(const ClusterStatus& status, const PartitionName& name,
                                          const PartitionState& state) {
  std::vector<std::string> advice;
  const bool is_new = state.leader_epoch == no_leader_epoch;
  for (const auto id : is_new ? state.replicas : state.heirs()) {
    const auto* broker = status.broker(id);
    const auto node = node_name(id);
    if (has(state.offline_replicas, id)) {
      advice.push_back(fmt::format("Heal the log directory of {} and restart it, and it leads again.", node));
    } else if (broker != nullptr && broker->runs()) {
      advice.push_back(fmt::format("{} leads again once the controller hears from it: understudy heal", node));
    } else if (broker != nullptr) {
      advice.push_back(
          fmt::format("Start {0}, and it leads with every committed record: understudy fault start {0}", node));
    }
  }
  const auto survivor = std::ranges::find_if(state.replicas, [&](NodeId id) {
    return has(status.live_brokers, id) && !has(state.isr, id) && !has(state.offline_replicas, id);
  });
  if (survivor != state.replicas.end() && !is_new) {
    advice.push_back(
        fmt::format("Let {} lead from outside the ISR, and lose the records that it lacks: understudy elect "
                    "--election-type unclean --topic {} --partition {}",
                    node_name(*survivor), name.topic, name.index));
  } else if (advice.empty()) {
    advice.emplace_back("Start one of its replicas, and then ask for an unclean election.");
  }
  return advice;
}

std::vector<std::string> advice_for(const ClusterStatus& status, const PartitionName& name,
                                    const PartitionState& state) {
  if (status.controller == no_node) {
    return {"No controller is active, so this is what the brokers last heard, and no election can be held."};
  }
  std::vector<std::string> advice;
  if (state.leader == no_node) {
    advice = ways_to_a_leader(status, name, state);
  } else if (const auto preferred = state.replicas.front(); preferred != state.leader) {
    advice.push_back(has(state.isr, preferred)
                         ? fmt::format("{} is preferred and in sync. To have it lead now: understudy elect "
                                       "--election-type preferred --topic {} --partition {}",
                                       node_name(preferred), name.topic, name.index)
                         : node_name(preferred) + " is preferred, but cannot lead until it is in the ISR.");
  }
  for (const auto& broker : status.brokers) {
    if (const auto* replica = broker.replica(state.id); replica != nullptr && is_deposed(*replica, broker.id, state)) {
      advice.push_back(fmt::format("{0} still acts as the leader, in epoch {1}: understudy status --as {0}",
                                   node_name(broker.id), replica->leader_epoch));
    }
  }
  return advice;
}

// Logs side by side.

Json record_json(Offset offset, const ShownRecord& record) {
  Json object{{"offset", offset},           {"epoch", raw(record.epoch)},     {"timestamp", record.timestamp},
              {"key", or_null(record.key)}, {"value", or_null(record.value)}, {"cut_short", record.cut_short}};
  if (record.commits) object["marker"] = *record.commits ? "commit" : "abort";
  return object;
}

Json replica_json(const ComparedReplica& replica) {
  Json object{{"broker", raw(replica.broker)}, {"answered", replica.log.has_value()}};
  if (!replica.log) return object;
  const auto& log = *replica.log;
  object["leads"] = log.leads;
  object["leader_epoch"] = raw(log.leader_epoch);
  object["log_start"] = log.start;
  object["high_watermark"] = log.high_watermark;
  object["log_end"] = log.end;
  object["diverges_at"] = or_null(replica.diverges_at);
  object["unreadable"] = log.unreadable;
  object["epochs"] = Json::array();
  for (const auto& span : std::span(log.epochs).last(std::min(log.epochs.size(), shown_epochs_max))) {
    object["epochs"].push_back({{"epoch", raw(span.epoch)}, {"start", span.start}});
  }
  object["records"] = Json::array();
  for (const auto& [offset, record] : replica.records) object["records"].push_back(record_json(offset, record));
  return object;
}

Json comparison_json(const PartitionName& name, const LogComparison& comparison) {
  auto object = state_json(name.topic, comparison.state);
  object["reference"] = raw(comparison.reference);
  object["from"] = comparison.from;
  object["to"] = comparison.to;
  object["logs"] = Json::array();
  for (const auto& replica : comparison.replicas) object["logs"].push_back(replica_json(replica));
  return object;
}

// One broker's beliefs.

Json believed_partition_json(const ClusterStatus& status, const BrokerStatus& broker, const std::string& topic,
                             const PartitionState& state) {
  auto object = state_json(topic, state);
  const auto* replica = broker.replica(state.id);
  if (state.is_being_reassigned()) {
    object["adding_replicas"] = brokers_json(state.adding_replicas);
    object["removing_replicas"] = brokers_json(state.removing_replicas);
  }
  object["role"] = replica == nullptr ? Json() : Json(replica->leads ? "leader" : "follower");
  object["log_start"] = replica == nullptr ? Json() : Json(replica->log_start);
  object["high_watermark"] = replica == nullptr ? Json() : Json(replica->high_watermark);
  object["log_end"] = replica == nullptr ? Json() : Json(replica->log_end);
  const auto* actual = status.partition({topic, state.id.index});
  object["actual_leader"] = actual == nullptr ? Json() : Json(raw(actual->state.leader));
  return object;
}

Json view_json(const ClusterStatus& status, const BrokerStatus& broker, const BrokerView& view,
               const KnownMetadata& metadata) {
  Json object{{"as", raw(broker.id)},
              {"controller", view.controller == no_node ? Json() : Json(shown_id(view.controller))},
              {"controller_node", view.controller == no_node ? Json() : Json(node_name(view.controller))},
              {"controller_epoch", raw(view.controller_epoch)},
              {"actual_controller", status.controller == no_node ? Json() : Json(shown_id(status.controller))},
              {"actual_controller_node", status.controller == no_node ? Json() : Json(node_name(status.controller))},
              {"live_brokers", brokers_json(view.live_brokers)}};
  auto& partitions = object["partitions"] = Json::array();
  for (const auto& topic : metadata.topics) {
    for (const auto& state : topic.partitions) {
      partitions.push_back(believed_partition_json(status, broker, topic.name, state));
    }
  }
  return object;
}

PartitionName named_partition(const Query& query) { return parse_partition_name(query.required("partition")); }

}  // namespace

Task<ControlResponse> get_explanation(Script& script, const ControlRequest& request) {
  const Query query(request.path, {"partition", "epoch"});
  const auto name = named_partition(query);
  const auto epoch = query.number("epoch", -1, INT32_MAX);
  const auto status = co_await cluster_status(script);
  const auto state = co_await find_partition(script, status, name);
  const auto& recorder = recorder_of(script.context());
  auto election = recorder.last_election(state.id);
  // A controller can die between storing an election and reporting it.
  if (election && election->report.leader != state.leader) election.reset();
  auto answer = state_json(name.topic, state);
  answer["summary"] = summary(name, state, election.has_value());
  if (epoch) election = recorder.election(state.id, LeaderEpoch{static_cast<std::int32_t>(*epoch)});
  answer["election"] = election ? election_json(*election) : Json();
  answer["advice"] = advice_for(status, name, state);
  co_return respond(answer);
}

Task<ControlResponse> get_log(Script& script, const ControlRequest& request) {
  const Query query(request.path, {"partition", "from", "limit"});
  const auto name = named_partition(query);
  const auto from = query.number("from", 0, INT64_MAX);
  const auto limit = query.number("limit", 0, log_limit_max).value_or(default_log_limit);
  const auto comparison = co_await compare_logs(script, name, from, limit);
  co_return respond(comparison_json(name, comparison));
}

Task<ControlResponse> get_view(Script& script, const ControlRequest& request) {
  const auto node = parse_node_name(Query(request.path, {"node"}).required("node"));
  if (raw(node) < 0) throw std::invalid_argument("only a broker has a view of the cluster");
  const auto status = co_await cluster_status(script);
  const auto metadata = co_await known_metadata(script, status, node);
  const auto& broker = *status.broker(node);
  co_return respond(view_json(status, broker, broker.view.value_or(BrokerView()), metadata));
}

}  // namespace understudy
