#include "tools/simulation/replay_checker.hpp"

#include <fmt/core.h>

#include <tuple>
#include <utility>

#include "protocol/records/record.hpp"
#include "runtime/log/log_summary.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {
namespace {

struct Producer {
  ProducerEpoch epoch = -1;
  std::int32_t last_sequence = -1;
  std::optional<Offset> transaction_start;

  friend bool operator==(const Producer&, const Producer&) = default;
};

using Aborted = std::tuple<ProducerId, Offset, Offset>;  // With its first offset and its marker's.

[[noreturn]] void fail(const ReplicaId& replica, const std::string& detail) {
  throw BrokenInvariant("replay-agrees", fmt::format("broker:{} {}", raw(replica.broker), detail), replica.partition);
}

std::string describe(const Producer& producer) {
  return fmt::format("epoch {}, sequence {} and a transaction from {}", producer.epoch, producer.last_sequence,
                     producer.transaction_start.value_or(-1));
}

}  // namespace

void ReplayChecker::appended(const ReplicaId& replica, const Batch& batch) {
  const auto& header = batch.header;
  const auto [entry, is_new] =
      written_[replica.partition].try_emplace({header.leader_epoch, header.base_offset}, Written{header});
  if (!is_new || !header.is_control()) return;
  if (const auto marker = read_marker(batch)) entry->second.commits = marker->committed;
}

std::vector<const ReplayChecker::Written*> ReplayChecker::batches_of(const ReplicaId& replica,
                                                                     const LogSummary& summary) {
  const auto& written = written_[replica.partition];
  std::vector<const Written*> batches;
  for (auto offset = summary.start; offset < summary.end; offset = batches.back()->header.end_offset()) {
    const auto epoch = summary.epochs.epoch_at(offset);
    const auto batch = written.find({epoch, offset});
    if (batch == written.end()) {
      fail(replica, fmt::format("has epoch {} at offset {}, where no such batch begins", raw(epoch), offset));
    }
    batches.push_back(&batch->second);
  }
  return batches;
}

void ReplayChecker::log_summarised(const ReplicaId& replica, const LogSummary& summary) {
  // Producers outlive their records, so a log whose start has moved cannot be replayed either.
  if (skipped_.contains(replica.partition.topic) || summary.start > 0) return;
  std::map<ProducerId, Producer> producers;
  std::vector<Aborted> aborted;
  for (const auto* batch : batches_of(replica, summary)) {
    const auto& header = batch->header;
    if (header.producer_id == no_producer) continue;
    auto& producer = producers[header.producer_id];
    if (std::exchange(producer.epoch, header.producer_epoch) != header.producer_epoch) producer.last_sequence = -1;
    if (header.base_sequence >= 0) producer.last_sequence = header.last_sequence();
    if (batch->commits) {
      const auto start = std::exchange(producer.transaction_start, std::nullopt);
      if (start && !*batch->commits) aborted.emplace_back(header.producer_id, *start, header.base_offset);
    } else if (header.is_transactional() && !producer.transaction_start) {
      producer.transaction_start = header.base_offset;
    }
  }

  if (const auto known = summary.producers.all().size(); known != producers.size()) {
    fail(replica, fmt::format("knows {} producers, but its log has {}", known, producers.size()));
  }
  for (const auto& [id, state] : summary.producers.all()) {
    const Producer known{state.epoch, state.last_sequence(), state.transaction_start};
    if (known == producers[id]) continue;
    fail(replica,
         fmt::format("has {} for producer {}, but its log has {}", describe(known), id, describe(producers[id])));
  }
  std::vector<Aborted> listed;
  for (const auto& each : summary.producers.transactions().aborted_between(0, summary.end)) {
    listed.emplace_back(each.producer_id, each.first_offset, each.marker_offset);
  }
  if (listed != aborted) {
    fail(replica,
         fmt::format("lists {} aborted transactions that are not its log's {}", listed.size(), aborted.size()));
  }
}

}  // namespace understudy::simulation
