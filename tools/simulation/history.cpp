#include "tools/simulation/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

template <class... Args>
[[noreturn]] void fail(const char* anomaly, const PartitionId& partition, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw BrokenInvariant(anomaly, fmt::vformat(format, fmt::make_format_args(args...)), partition);
}

}  // namespace

History::RecordId History::sent(int producer, Promises promises, const PartitionId& partition) {
  sends_.push_back({producer, promises, partition});
  return partitions_[partition].sent.emplace_back(sends_.size() - 1);
}

void History::completed(RecordId record, Outcome outcome, Offset offset) {
  auto& send = sends_.at(record);
  send.outcome = outcome;
  send.offset = offset;
  if (outcome != Outcome::acknowledged) return;
  ++acknowledged_count_;
  if (send.promises.durable) see(send.partition, offset, record);
}

void History::see(const PartitionId& partition, Offset offset, RecordId record) {
  if (record >= sends_.size() || sends_[record].partition != partition) {
    fail("phantom-read", partition, "offset {} holds a record that nobody sent there", offset);
  }
  const auto first = partitions_[partition].seen.try_emplace(offset, record).first->second;
  if (first != record)
    fail("inconsistent-offsets", partition, "offset {} held records {} and {}", offset, first, record);
}

void History::sought(int consumer, const PartitionId& partition, Offset offset) {
  partitions_[partition].positions[consumer] = offset;
}

void History::polled(int consumer, const PartitionId& partition, const Read& read) {
  see(partition, read.offset, read.record);
  auto& history = partitions_[partition];
  auto& position = history.positions[consumer];
  if (read.offset < position) {
    fail("nonmonotonic-poll", partition, "consumer {} went back from {} to {}", consumer, position, read.offset);
  }
  if (read.offset > position) history.gaps.emplace_back(position, read.offset);
  position = read.offset + 1;
}

void History::listed_end(const PartitionId& partition, LeaderEpoch epoch, Offset end) {
  auto& ends = partitions_[partition].listed_ends;
  // A deposed leader may not know of later commits.
  for (const auto& [earlier, earlier_end] : ends) {
    if (earlier <= epoch && earlier_end > end) {
      fail("offset-regression", partition, "the end offset fell from {} in epoch {} to {} in epoch {}", earlier_end,
           raw(earlier), end, raw(epoch));
    }
  }
  ends[epoch] = end;
}

void History::found_by_time(const PartitionId& partition, Timestamp target, Offset offset) {
  partitions_[partition].time_searches.emplace_back(target, offset);
}

void History::verify(const PartitionId& partition, const std::vector<Read>& log) {
  for (const auto& read : log) see(partition, read.offset, read.record);
  verify_writes(partition, log);
  verify_reads(partition, log);
}

void History::verify_writes(const PartitionId& partition, const std::vector<Read>& log) {
  std::map<RecordId, Offset> offsets;
  std::map<int, RecordId> last_of_producer;
  for (const auto& [offset, record, timestamp] : log) {
    const auto& send = sends_[record];
    if (send.outcome == Outcome::failed) {
      fail("aborted-read", partition, "record {} was refused, but is at offset {}", record, offset);
    }
    if (const auto [first, is_new] = offsets.try_emplace(record, offset); !is_new && send.promises.once) {
      fail("duplicate", partition, "record {} is at offsets {} and {}", record, first->second, offset);
    }
    if (!send.promises.ordered) continue;
    if (const auto last = std::exchange(last_of_producer[send.producer], record); last > record) {
      fail("nonmonotonic-send", partition, "record {} at offset {} was sent before record {}", record, offset, last);
    }
  }
  for (const auto record : partitions_[partition].sent) {
    const auto& send = sends_[record];
    if (send.outcome == Outcome::acknowledged && send.promises.durable && !offsets.contains(record)) {
      fail("lost-write", partition, "record {} was acknowledged at offset {} and is gone", record, send.offset);
    }
  }
}

void History::verify_reads(const PartitionId& partition, const std::vector<Read>& log) {
  const auto& history = partitions_[partition];
  const auto first_from = [&](Offset offset) { return std::ranges::lower_bound(log, offset, {}, &Read::offset); };
  for (const auto& [offset, record] : history.seen) {
    if (const auto read = first_from(offset); read == log.end() || read->offset != offset) {
      fail("lost-write", partition, "record {} was seen at offset {}, which is gone", record, offset);
    }
  }
  for (const auto& [start, end] : history.gaps) {
    if (const auto read = first_from(start); read != log.end() && read->offset < end) {
      fail("poll-skip", partition, "a consumer passed over offset {}", read->offset);
    }
  }
  for (const auto& search : history.time_searches) {
    const auto read = std::ranges::find_if(log, [&](const Read& each) { return each.timestamp >= search.first; });
    if (read == log.end() || read->offset != search.second) {
      fail("time-search", partition, "offset {} is not the first at or after time {}", search.second, search.first);
    }
  }
}

}  // namespace understudy::simulation
