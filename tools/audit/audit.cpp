#include "tools/audit/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "protocol/records/record.hpp"
#include "runtime/random.hpp"
#include "runtime/reports/client_reports.hpp"
#include "runtime/reports/event.hpp"
#include "tools/audit/ledger.hpp"

namespace understudy {
namespace {

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) { return Random(Random(hash).next() ^ value).next(); }
std::uint64_t mix(std::uint64_t hash, std::string_view text) { return mix(hash, std::hash<std::string_view>()(text)); }
std::uint64_t mix(std::uint64_t hash, const std::optional<Bytes>& bytes) {
  return bytes ? mix(hash, bytes->text()) : mix(hash, std::uint64_t{0});
}

std::uint64_t fingerprint(const Record& record) {
  auto hash = mix(mix(static_cast<std::uint64_t>(record.timestamp), record.key), record.value);
  for (const auto& header : record.headers) hash = mix(mix(hash, std::string_view(header.key)), header.value);
  return hash;
}

// Its length, and then KEY: VALUE.
Ledger::Sample sample_of(const Record& record) {
  Ledger::Sample sample{};
  std::size_t size = 0;
  const auto add = [&](std::string_view text) {
    size += text.copy(sample.data() + 1 + size, sample.size() - 1 - size);
  };
  if (record.key) {
    add(record.key->text());
    add(": ");
  }
  add(record.value ? record.value->text() : "null");
  sample[0] = static_cast<char>(size);
  return sample;
}

// With their producer's timestamps, which a retry repeats, even where the topic shows the time of the append.
std::vector<Record> records_as_sent(Batch batch) {
  constexpr std::uint16_t all_but_log_append_time = 0xfff7;
  batch.header.attributes &= all_but_log_append_time;
  return read_records(batch);
}

}  // namespace

struct Audit::State {
  struct OpenRequest {
    Ledger::Request* request = nullptr;
    std::vector<std::pair<PartitionId, std::size_t>> writes;
    bool expects_answer = true;
  };

  const std::string* intern(std::string_view text) {
    const auto found = texts.find(text);
    return &*(found != texts.end() ? found : texts.emplace(text).first);
  }

  OpenRequest& open(const RequestId& id, std::string_view client_id) {
    auto& opened = open_requests[id];
    if (opened.request != nullptr) return opened;
    const auto& connection = id.connection;
    opened.request = &ledger.requests.emplace_back(
        Ledger::Request{.client_id = intern(client_id),
                        .connection = mix(raw(connection.incarnation), static_cast<std::uint64_t>(connection.index)),
                        .arrived = ++tick,
                        .broker = connection.node});
    return opened;
  }

  Lineage& lineage(const ReplicaId& replica) { return ledger.partitions[replica.partition].lineage; }

  [[nodiscard]] Duration time() const { return clock ? clock() : Duration(); }

  std::function<Duration()> clock;
  std::mutex mutex;
  Ledger ledger;
  std::uint64_t tick = 0;
  std::set<std::string, std::less<>> texts;
  std::map<RequestId, OpenRequest> open_requests;
};

Audit::Audit(std::function<Duration()> clock) : state_(std::make_unique<State>()) {
  state_->ledger.has_times = clock != nullptr;
  state_->clock = std::move(clock);
}

Audit::~Audit() = default;

AuditReport Audit::report() const {
  const std::lock_guard lock(state_->mutex);
  return judge(state_->ledger);
}

void Audit::log_opened(const ReplicaId& replica, Offset start, Offset end) {
  const std::lock_guard lock(state_->mutex);
  state_->lineage(replica).opened(replica.broker, start, end);
}

void Audit::became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) {
  const std::lock_guard lock(state_->mutex);
  auto& partition = state_->ledger.partitions[replica.partition];
  const auto now = ++state_->tick;
  if (!partition.lineage.began_leading(replica.broker, epoch, log_end, now)) return;
  for (const auto& [group, commit] : partition.commits) {
    if (commit.offset > log_end) partition.overshoots.try_emplace(group, Ledger::Overshoot{commit, log_end, now, true});
  }
}

void Audit::appended(const ReplicaId& replica, const Batch& batch) {
  const std::lock_guard lock(state_->mutex);
  state_->lineage(replica).appended(replica.broker, batch.header.leader_epoch, batch.header.end_offset());
}

void Audit::truncated(const ReplicaId& replica, Offset start, Offset end) {
  const std::lock_guard lock(state_->mutex);
  state_->lineage(replica).truncated(replica.broker, start, end);
}

void Audit::high_watermark_moved(const ReplicaId& replica, LeaderEpoch epoch, bool leads, Offset high_watermark) {
  if (!leads) return;
  const std::lock_guard lock(state_->mutex);
  state_->lineage(replica).committed(epoch, high_watermark);
}

void Audit::log_removed(const ReplicaId& replica) {
  const std::lock_guard lock(state_->mutex);
  state_->lineage(replica).removed(replica.broker);
}

void Audit::partition_changed(const PartitionState& state, bool unclean) {
  const std::lock_guard lock(state_->mutex);
  auto& partition = state_->ledger.partitions[state.id];
  partition.replica_count = state.replicas.size();
  if (unclean) partition.lineage.elected_uncleanly(state.leader_epoch);
}

void Audit::topic_stored(const TopicId& topic, const std::string& name) {
  const std::lock_guard lock(state_->mutex);
  state_->ledger.topic_names[topic] = name;
}

void Audit::produce_arrived(const RequestId& request, std::string_view client_id) {
  const std::lock_guard lock(state_->mutex);
  state_->open(request, client_id);
}

void Audit::accepted(const AcceptedBatch& accepted) {
  const auto& header = accepted.batch.header;
  const auto records = records_as_sent(accepted.batch);
  if (records.empty()) return;
  std::vector<std::uint64_t> prints;
  prints.reserve(records.size());
  for (const auto& record : records) prints.push_back(fingerprint(record));

  const std::lock_guard lock(state_->mutex);
  auto& ledger = state_->ledger;
  auto& opened = state_->open(accepted.request, "");
  opened.expects_answer = accepted.acks != 0;
  const auto client = mix(0, std::string_view(*opened.request->client_id));
  auto& writes = ledger.partitions[accepted.partition].writes;
  if (accepted.recognised) {
    for (auto position = writes.size(); position-- > 0;) {
      const auto& write = writes[position];
      if (write.base_offset != header.base_offset) continue;
      if (ledger.fingerprints[write.first_record] != mix(client, prints.front())) continue;
      opened.writes.emplace_back(accepted.partition, position);
      break;
    }
    return;
  }
  opened.writes.emplace_back(accepted.partition, writes.size());
  writes.push_back({opened.request, header.base_offset, ledger.fingerprints.size(),
                    static_cast<std::uint32_t>(records.size()), header.leader_epoch, accepted.acks,
                    header.producer_id != no_producer, header.is_transactional()});
  for (const auto print : prints) ledger.fingerprints.push_back(mix(client, print));
  for (const auto& record : records) ledger.samples.push_back(sample_of(record));
  while (ledger.samples.size() > Ledger::samples_max) ledger.samples.pop_front();
}

void Audit::produce_ended(const ProduceOutcome& outcome) {
  const std::lock_guard lock(state_->mutex);
  const auto found = state_->open_requests.find(outcome.request);
  if (found == state_->open_requests.end()) return;
  auto& [request, writes, expects_answer] = found->second;
  request->error = outcome.error;
  if (outcome.fault != 0)
    request->fault = state_->intern(fmt::format("fault {}: {}", outcome.fault, outcome.fault_kind));
  if (outcome.answered) {
    request->answered = ++state_->tick;
    request->answer_time = state_->time();
    const std::set<PartitionId> successful(outcome.successful.begin(), outcome.successful.end());
    for (const auto& [partition, position] : writes) {
      if (successful.contains(partition)) state_->ledger.partitions[partition].writes[position].acknowledged = true;
    }
  }
  // Otherwise a leader may yet take one of its batches.
  const bool is_over = outcome.answered ? outcome.error != ErrorCode::request_timed_out : !expects_answer;
  if (is_over) state_->open_requests.erase(found);
}

void Audit::offset_committed(const OffsetCommitted& commit) {
  const std::lock_guard lock(state_->mutex);
  auto& partition = state_->ledger.partitions[commit.partition];
  const std::string group(commit.group);
  const auto& latest = partition.commits[group] = {state_->intern(commit.client_id), commit.offset};
  const auto log_end = partition.lineage.log_end();
  if (!log_end || commit.offset <= *log_end) return;
  const auto reached = [&](const Ledger::Write& write) { return write.base_offset + write.count >= commit.offset; };
  if (partition.overshoots.contains(group)) return;
  partition.overshoots[group] = {latest, *log_end, ++state_->tick, std::ranges::any_of(partition.writes, reached)};
}

void Audit::happened(const Event& event) {
  if (event.kind != EventKind::fault && event.kind != EventKind::heal) return;
  const std::lock_guard lock(state_->mutex);
  auto& faults = state_->ledger.faults;
  const auto now = state_->time();
  if (event.kind == EventKind::fault) return faults.push_back({++state_->tick, event.node, event.text, now, now});
  const auto name = event.text.substr(0, event.text.find(" healed")) + ":";
  const auto healed = std::ranges::find_if(faults.rbegin(), faults.rend(), [&](const Ledger::Fault& fault) {
    return fault.node == event.node && fault.text.starts_with(name);
  });
  if (healed != faults.rend()) healed->end_time = now;
}

}  // namespace understudy
