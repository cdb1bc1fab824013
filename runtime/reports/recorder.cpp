#include "runtime/reports/recorder.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "protocol/invariant.hpp"
#include "runtime/reports/operation_log.hpp"
#include "runtime/reports/report_clock.hpp"
#include "runtime/reports/served_request.hpp"
#include "runtime/reports/tallies.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// Rings that share one numbering. Each grows as it is used, and then reuses its oldest entry with that entry's memory.
template <class Entry, std::size_t RingCount>
class History {
 public:
  // The caller overwrites every other field.
  Entry& add(std::size_t ring_index, Duration time) {
    auto& ring = rings_.at(ring_index);
    if (ring.entries.size() < Recorder::entries_max) ring.entries.emplace_back();
    auto& entry = ring.entries[ring.added++ % Recorder::entries_max];
    entry.number = ++last_number_;
    entry.time = time;
    return entry;
  }

  // `show` gives an entry as the reader sees it.
  template <class Shown>
  [[nodiscard]] Page<Shown> select(const Selection<Shown>& selection, const auto& show) const {
    const auto since = std::min(selection.since.value_or(0), last_number_);
    auto kept = after(since);
    Page<Shown> page{.next = last_number_, .missed = selection.since ? last_number_ - since - kept.size() : 0};
    if (!selection.since) std::ranges::reverse(kept);
    for (std::size_t seen = 0; seen < kept.size(); ++seen) {
      if (page.entries.size() == selection.limit) {
        if (!selection.since) break;
        page.next = kept[seen]->number - 1;
        page.missed = page.next - since - seen;
        break;
      }
      decltype(auto) shown = show(*kept[seen]);
      if (!selection.matches || selection.matches(shown)) page.entries.push_back(std::move(shown));
    }
    if (!selection.since) std::ranges::reverse(page.entries);
    return page;
  }

  [[nodiscard]] const std::vector<Entry>& unordered(std::size_t ring_index) const {
    return rings_.at(ring_index).entries;
  }

 private:
  struct Ring {
    std::vector<Entry> entries;
    std::uint64_t added = 0;
  };

  [[nodiscard]] std::vector<const Entry*> after(std::uint64_t number) const {
    std::vector<const Entry*> found;
    for (const auto& ring : rings_) {
      for (std::size_t age = 1; age <= ring.entries.size(); ++age) {
        const auto& entry = ring.entries[(ring.added - age) % Recorder::entries_max];
        if (entry.number <= number) break;
        found.push_back(&entry);
      }
    }
    std::ranges::sort(found, {}, [](const Entry* entry) { return entry->number; });
    return found;
  }

  std::array<Ring, RingCount> rings_;
  std::uint64_t last_number_ = 0;
};

// A failover makes thousands of elections and ISR changes at once, so they are put into words only when they are read.
struct KeptEvent : RecordedEvent {
  std::shared_ptr<const RecordedElection> election;
  std::string old_isr;  // Of an ISR change, whose `text` is the new ISR.
};

std::string election_text(const ElectionReport& report) {
  const auto because = wording(report.trigger).text;
  if (report.leader == no_node) return fmt::format("No replica can take over, as {}", because);
  const bool replaces = report.old_leader != no_node && report.old_leader != report.leader;
  return fmt::format("Leads in epoch {}{}{}, as {}", report.leader_epoch,
                     replaces ? " in place of " + node_name(report.old_leader) : std::string(),
                     report.unclean ? " from outside the ISR" : "", because);
}

RecordedEvent in_words(const KeptEvent& kept) {
  RecordedEvent event = static_cast<const RecordedEvent&>(kept);
  if (kept.election) {
    event.text = election_text(kept.election->report);
    event.leader_epoch = kept.election->report.leader_epoch;
  }
  if (!kept.old_isr.empty()) event.text = fmt::format("The ISR went from {} to {}", kept.old_isr, kept.text);
  return event;
}

bool follows_a_failure(ElectionTrigger trigger) {
  return trigger == ElectionTrigger::broker_failed || trigger == ElectionTrigger::controller_failover ||
         trigger == ElectionTrigger::log_directory_failed || trigger == ElectionTrigger::controlled_shutdown;
}

}  // namespace

struct Recorder::Events {
  struct Partition {
    PartitionEpoch epoch{-1};
    std::uint32_t isr_size = 0;
    std::string isr;  // As it is shown, which for a usual ISR takes no memory of its own.
    std::shared_ptr<RecordedElection> election;
  };

  struct Topic {
    std::string name;
    std::vector<Partition> partitions;
  };

  [[nodiscard]] Partition* find(const PartitionId& id) {
    const auto topic = topics.find(id.topic);
    if (topic == topics.end() || id.index < 0) return nullptr;
    auto& partitions = topic->second.partitions;
    const auto index = static_cast<std::size_t>(id.index);
    if (index >= partitions.size()) partitions.resize(index + 1);
    return &partitions[index];
  }

  KeptEvent& add(const Event& event, Duration time) {
    const bool names_partition = event.partition && event.partition->index >= 0;
    const std::size_t ring = names_partition ? 0U : (event.group.empty() ? 1U : 2U);
    auto& kept = history.add(ring, time);
    kept.kind = event.kind;
    kept.node = event.node;
    kept.partition = names_partition ? event.partition : std::nullopt;
    const auto topic = event.partition ? topics.find(event.partition->topic) : topics.end();
    kept.topic.assign(topic == topics.end() ? event.topic : topic->second.name, 0, text_bytes_max);
    kept.group.assign(event.group, 0, text_bytes_max);
    kept.text.assign(event.text, 0, text_bytes_max);
    kept.election.reset();
    kept.old_isr.clear();
    return kept;
  }

  std::mutex mutex;
  History<KeptEvent, 3> history;
  std::map<TopicId, Topic> topics;
  std::map<NodeId, std::shared_ptr<const RecordedEvent>> last_faults;
  ControllerTallies tallies;
};

struct Recorder::Requests {
  std::mutex mutex;
  History<RecordedRequest, 2> history;
  decltype(Tallies::requests) tallies;
};

Recorder::Recorder(std::function<Duration()> clock)
    : clock_(std::move(clock)),
      events_(std::make_unique<Events>()),
      requests_(std::make_unique<Requests>()),
      operations_(std::make_unique<OperationLog>()) {}

Recorder::~Recorder() = default;

Page<RecordedEvent> Recorder::events(const Selection<RecordedEvent>& selection) const {
  const std::lock_guard lock(events_->mutex);
  return events_->history.select(selection, in_words);
}

Page<RecordedRequest> Recorder::requests(const Selection<RecordedRequest>& selection) const {
  const std::lock_guard lock(requests_->mutex);
  return requests_->history.select(selection, std::identity());
}

std::optional<RecordedElection> Recorder::last_election(const PartitionId& partition) const {
  const std::lock_guard lock(events_->mutex);
  const auto* known = events_->find(partition);
  if (known == nullptr || !known->election) return std::nullopt;
  return *known->election;
}

std::optional<RecordedElection> Recorder::election(const PartitionId& partition, LeaderEpoch epoch) const {
  if (auto last = last_election(partition); last && last->report.leader_epoch == epoch) return last;
  const std::lock_guard lock(events_->mutex);
  for (const auto& event : events_->history.unordered(0)) {
    if (event.election && event.partition == partition && event.election->report.leader_epoch == epoch) {
      return *event.election;
    }
  }
  return std::nullopt;
}

Tallies Recorder::tallies() const {
  const std::scoped_lock lock(events_->mutex, requests_->mutex);
  return {events_->tallies, requests_->tallies};
}

std::vector<std::string> Recorder::recent_lines(std::size_t count) const {
  const auto page = events({.limit = count});
  std::vector<std::string> lines;
  lines.reserve(page.entries.size());
  for (const auto& event : page.entries) lines.push_back(event_line(event));
  return lines;
}

void Recorder::became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset /*log_end*/) {
  if (epoch == LeaderEpoch{0}) return;
  const std::lock_guard lock(events_->mutex);
  const auto* partition = events_->find(replica.partition);
  if (partition == nullptr || !partition->election) return;
  auto& election = *partition->election;
  if (!election.took_over && election.report.leader == replica.broker && epoch >= election.report.leader_epoch) {
    const auto time = election.took_over.emplace(now());
    if (election.fault) events_->tallies.failover_times.add(time - election.fault->time);
  }
}

void Recorder::partition_changed(const PartitionState& state, bool /*unclean*/) {
  const std::lock_guard lock(events_->mutex);
  auto* partition = events_->find(state.id);
  // A new controller reports what it finds, which is seldom news.
  if (partition == nullptr || state.partition_epoch <= partition->epoch) return;
  partition->epoch = state.partition_epoch;
  auto isr = state.isr.empty() ? std::string("none") : join(state.isr, ",");
  if (!partition->isr.empty() && isr != partition->isr) {
    const Event event{.kind = EventKind::isr, .node = state.leader, .partition = state.id, .text = isr};
    events_->add(event, now()).old_isr = partition->isr;
    if (state.isr.size() < partition->isr_size) ++events_->tallies.isr_shrinks;
    if (state.isr.size() > partition->isr_size) ++events_->tallies.isr_expands;
  }
  partition->isr_size = static_cast<std::uint32_t>(state.isr.size());
  partition->isr = std::move(isr);
}

void Recorder::controller_elected(NodeId broker, ControllerEpoch epoch) {
  happened(
      {.kind = EventKind::controller, .node = broker, .text = fmt::format("Is the controller in epoch {}", epoch)});
  const std::lock_guard lock(events_->mutex);
  ++events_->tallies.controller_elections;
}

void Recorder::topic_stored(const TopicId& topic, const std::string& name) {
  const std::lock_guard lock(events_->mutex);
  events_->topics[topic].name = name;
}

void Recorder::topic_removed(const TopicId& topic) {
  const std::lock_guard lock(events_->mutex);
  events_->topics.erase(topic);
}

void Recorder::records_stored(const DurableRecords& stored) { operations_->add_records(now(), stored.records); }

void Recorder::elected(const ElectionReport& report) {
  operations_->add_election(now(), report);
  if (report.trigger == ElectionTrigger::partition_created) return;
  auto election = std::make_shared<RecordedElection>(RecordedElection{.report = report});
  const std::lock_guard lock(events_->mutex);
  election->told = now();
  if (report.leader != no_node) {
    ++events_->tallies.elections[report.trigger];
    if (report.unclean) ++events_->tallies.unclean_elections;
    events_->tallies.election_times.add(report.times.told - report.times.noticed);
  }
  auto* partition = events_->find(report.partition);
  const auto fault = events_->last_faults.find(report.old_leader);
  // A fault from before the old leader's own election did not depose it.
  if (follows_a_failure(report.trigger) && fault != events_->last_faults.end() &&
      (partition == nullptr || !partition->election || partition->election->told <= fault->second->time)) {
    election->fault = fault->second;
  }
  if (partition != nullptr) partition->election = election;
  const Event event{.kind = EventKind::election,
                    .node = report.leader == no_node ? report.old_leader : report.leader,
                    .partition = report.partition};
  events_->add(event, election->told).election = election;
}

void Recorder::happened(const Event& event) {
  const std::lock_guard lock(events_->mutex);
  const RecordedEvent& kept = events_->add(event, now());
  if (event.kind == EventKind::fault) events_->last_faults[event.node] = std::make_shared<RecordedEvent>(kept);
}

void Recorder::served(const ServedRequest& request) {
  const bool went_well = request.error == ErrorCode::none && request.fault == 0;
  const std::lock_guard lock(requests_->mutex);
  auto& kept = requests_->history.add(went_well ? 0U : 1U, now());
  kept.broker = request.broker;
  kept.client_id = request.client_id.substr(0, client_id_bytes_max);
  kept.api = request.api;
  kept.version = request.version;
  kept.error = request.error;
  kept.took = request.took;
  kept.answered = request.answered;
  kept.fault = request.fault;
  kept.fault_kind = request.fault_kind;
  auto& tally = requests_->tallies[request.broker][kept.api];
  tally.times.add(request.took);
  if (request.error != ErrorCode::none) ++tally.errors[request.error];
}

Instant report_clock(Context& context) {
  const auto* recorder = context.observer().as_recorder();
  return recorder != nullptr ? Instant(recorder->now()) : context.now();
}

Recorder& recorder_of(Context& context) {
  auto* recorder = context.observer().as_recorder();
  INVARIANT(context.node() == operator_node && recorder != nullptr);
  return *recorder;
}

std::string event_line(const RecordedEvent& event) {
  auto subject = event.group.empty() ? event.topic : event.group;
  if (event.partition) subject = fmt::format("{}-{}", event.topic, event.partition->index);
  return event_line(std::chrono::duration<double>(event.time).count(), event_kind_name(event.kind),
                    event.node == no_node ? "" : node_name(event.node), subject, event.text);
}

std::string event_line(double seconds, std::string_view kind, std::string_view node, std::string_view subject,
                       std::string_view text) {
  return printable(fmt::format("{:10.3f}s  {:<12}  {:<9}  {}{}{}", seconds, kind, node.empty() ? "-" : node, subject,
                               subject.empty() ? "" : ": ", text));
}

}  // namespace understudy
