#include "actors/cluster/inspection.hpp"

#include <algorithm>
#include <limits>

#include "actors/cluster/cluster.hpp"
#include "protocol/malformed.hpp"
#include "protocol/records/record.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr Duration inspection_timeout = 5s;

using ShownRecords = std::map<Offset, ShownRecord>;

Task<std::optional<KnownMetadata>> ask_metadata(Script& script, NodeId broker, std::optional<std::string> topic) {
  const Address address{.node = broker, .role = Role::broker};
  return script.ask<KnownMetadata>(address, DescribeMetadata{std::move(topic)}, inspection_timeout);
}

Task<std::optional<InspectedLog>> ask_log(Script& script, NodeId broker, PartitionId partition, Offset from,
                                          Offset to) {
  return script.ask<InspectedLog>(replica_address(broker, partition), InspectLog{from, to}, inspection_timeout);
}

ShownRecord shown(const Batch& batch, const Record& record) {
  ShownRecord result{.epoch = batch.header.leader_epoch, .timestamp = record.timestamp};
  if (const auto marker = read_marker(batch)) {
    result.commits = marker->committed;
    return result;
  }
  const auto beginning = [&result](const std::optional<Bytes>& bytes) -> std::optional<std::string> {
    if (!bytes) return std::nullopt;
    result.cut_short = result.cut_short || bytes->size() > ShownRecord::bytes_max;
    return std::string(bytes->text().substr(0, ShownRecord::bytes_max));
  };
  result.key = beginning(record.key);
  result.value = beginning(record.value);
  return result;
}

// A job, because a batch may have to be decompressed. It gives nothing if one is malformed.
Job decoding(std::vector<Batch> batches, Offset from, Offset to) {
  return [batches = std::move(batches), from, to](FileSystem& /*files*/) -> Message {
    ShownRecords records;
    try {
      for (const auto& batch : batches) {
        for (const auto& record : read_records(batch)) {
          if (record.offset >= from && record.offset < to) records.emplace(record.offset, shown(batch, record));
        }
      }
    } catch (const Malformed&) {
      return {};
    }
    return records;
  };
}

Task<> read_window(Script& script, ComparedReplica& replica, InspectedLog& log, PartitionId partition, Offset from,
                   Offset to) {
  to = std::min(to, log.end);
  while (std::max(from, log.start) < to) {
    auto read = co_await ask_log(script, replica.broker, partition, from, to);
    log.unreadable = !read || read->unreadable;
    if (!read || read->batches.empty()) break;
    const auto next = read->batches.back().header.end_offset();
    const Job job = decoding(std::move(read->batches), from, to);
    const auto decoded = co_await script.run_job(JobQueue::compute, job);
    auto* records = decoded.get_if<ShownRecords>();
    log.unreadable = records == nullptr;
    if (records == nullptr) break;
    replica.records.merge(*records);
    from = std::max(next, from + 1);
  }
}

void mark_divergence(LogComparison& comparison) {
  const InspectedLog* reference = nullptr;
  const auto recency = [](const InspectedLog& log) {
    return std::pair(log.epochs.empty() ? no_leader_epoch : log.epochs.back().epoch, log.end);
  };
  for (const auto& replica : comparison.replicas) {
    if (!replica.log) continue;
    const bool leads = replica.broker == comparison.state.leader;
    if (leads || reference == nullptr || recency(*replica.log) > recency(*reference)) {
      reference = &*replica.log;
      comparison.reference = replica.broker;
    }
    if (leads) break;
  }
  for (auto& replica : comparison.replicas) {
    if (replica.log && reference != nullptr) replica.diverges_at = find_divergence(*replica.log, *reference);
  }
}

void choose_window(LogComparison& comparison, std::optional<Offset> from, std::int64_t count) {
  constexpr auto never = std::numeric_limits<Offset>::max();
  Offset start = never;
  Offset end = 0;
  Offset divergence = never;
  for (const auto& replica : comparison.replicas) {
    if (!replica.log) continue;
    start = std::min(start, replica.log->start);
    end = std::max(end, replica.log->end);
    divergence = std::min(divergence, replica.diverges_at.value_or(never));
  }
  const auto first = from.value_or(std::min(end - count, divergence - count / 4));
  comparison.from = std::min(std::max(first, start), end);
  comparison.to = comparison.from + std::min(count, end - comparison.from);
}

}  // namespace

Task<KnownMetadata> known_metadata(Script& script, const ClusterStatus& status, NodeId broker) {
  const auto* known = status.broker(broker);
  if (known == nullptr) throw ClusterError("there is no " + node_name(broker));
  std::optional<KnownMetadata> metadata;
  const std::optional<std::string> every_topic;
  if (known->view) metadata = co_await ask_metadata(script, broker, every_topic);
  if (!metadata) {
    throw ClusterError(fmt::format("{} does not answer; it is {}", node_name(broker), state_name(known->state)));
  }
  co_return std::move(*metadata);
}

Task<PartitionState> find_partition(Script& script, const ClusterStatus& status, PartitionName name) {
  if (const auto* partition = status.partition(name)) co_return partition->state;
  if (status.controller != no_node) throw ClusterError("there is no partition " + quote(name.text()));
  std::optional<PartitionState> newest;
  const std::optional<std::string> topic = name.topic;
  for (const auto& broker : status.brokers) {
    if (!broker.view) continue;
    const auto metadata = co_await ask_metadata(script, broker.id, topic);
    if (!metadata || metadata->topics.empty()) continue;
    for (const auto& state : metadata->topics.front().partitions) {
      if (state.id.index == name.index && (!newest || state.partition_epoch > newest->partition_epoch)) newest = state;
    }
  }
  if (!newest) throw ClusterError("no controller is active, and no running broker knows " + quote(name.text()));
  co_return std::move(*newest);
}

// Two logs hold the same record at an offset exactly if its epoch is the same in both (KIP-101).
std::optional<Offset> find_divergence(const InspectedLog& log, const InspectedLog& reference) {
  for (const auto& span : log.epochs) {
    const auto later = std::ranges::upper_bound(reference.epochs, span.epoch, {}, &EpochSpan::epoch);
    const bool is_shared = later != reference.epochs.begin() && std::prev(later)->epoch == span.epoch;
    const auto from = std::max({span.start, reference.start, is_shared ? std::prev(later)->end : span.start});
    // Past its end, the reference may only be behind, unless the epoch is over for it.
    const bool is_over = later != reference.epochs.end() || (reference.leads && reference.leader_epoch > span.epoch);
    if (from < span.end && (from < reference.end || is_over)) return from;
  }
  return std::nullopt;
}

Task<LogComparison> compare_logs(Script& script, PartitionName name, std::optional<Offset> from, std::int64_t count) {
  const auto status = co_await cluster_status(script);
  LogComparison comparison;
  comparison.state = co_await find_partition(script, status, name);
  const auto partition = comparison.state.id;
  for (const auto id : comparison.state.replicas) {
    auto& replica = comparison.replicas.emplace_back();
    replica.broker = id;
    const auto* broker = status.broker(id);
    if (broker == nullptr || broker->replica(partition) == nullptr) continue;
    replica.log = co_await ask_log(script, id, partition, 0, 0);
  }
  mark_divergence(comparison);
  choose_window(comparison, from, count);
  for (auto& replica : comparison.replicas) {
    if (replica.log) co_await read_window(script, replica, *replica.log, partition, comparison.from, comparison.to);
  }
  co_return comparison;
}

}  // namespace understudy
