#include "tools/simulation/transaction_history.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

TransactionHistory::TransactionId TransactionHistory::begun(int producer) {
  transactions_.push_back({producer});
  return std::ssize(transactions_) - 1;
}

TransactionHistory::RecordId TransactionHistory::sent(TransactionId transaction, const PartitionId& partition) {
  sends_.push_back({transaction, partition});
  return sends_.size() - 1;
}

void TransactionHistory::acknowledged(RecordId record, Offset offset) { sends_.at(record).acknowledged_at = offset; }

void TransactionHistory::ended(TransactionId transaction, bool committed) {
  at(transaction).fate = committed ? Fate::committed : Fate::aborted;
  if (!committed && at(transaction).seen) {
    throw BrokenInvariant("aborted-read", fmt::format("transaction {} was read, and then aborted", transaction));
  }
}

void TransactionHistory::see(const PartitionId& partition, const Read& read) {
  if (read.record >= sends_.size() || sends_[read.record].partition != partition) {
    throw BrokenInvariant("aborted-read",
                          fmt::format("offset {} holds a record that was never sent there", read.offset), partition);
  }
  const auto id = sends_[read.record].transaction;
  if (at(id).fate == Fate::aborted) {
    throw BrokenInvariant("aborted-read",
                          fmt::format("offset {} was read, but its transaction {} has not committed", read.offset, id),
                          partition);
  }
  at(id).seen = true;
}

void TransactionHistory::polled(const PartitionId& partition, const Read& read) {
  see(partition, read);
  polled_[partition].push_back(read);
}

void TransactionHistory::verify(const Logs& logs) {
  std::map<RecordId, Offset> found;
  for (const auto& [partition, log] : logs) {
    for (const auto& read : log) {
      see(partition, read);
      if (found.emplace(read.record, read.offset).second) continue;
      throw BrokenInvariant(
          "duplicate", fmt::format("record {} is at offsets {} and {}", read.record, found[read.record], read.offset),
          partition);
    }
    const auto& polled = polled_[partition];
    if (const auto odd = std::ranges::mismatch(polled, log).in1; odd != polled.end()) {
      throw BrokenInvariant("stable-reads",
                            fmt::format("a consumer's reads leave the final log at offset {}", odd->offset), partition);
    }
  }
  for (RecordId record = 0; record < sends_.size(); ++record) {
    const auto& [id, partition, offset] = sends_[record];
    if (!offset || !(at(id).seen || at(id).fate == Fate::committed)) continue;
    if (const auto place = found.find(record); place != found.end() && place->second == offset) continue;
    throw BrokenInvariant("torn-transaction",
                          fmt::format("transaction {} committed without its record at offset {}", id, *offset),
                          partition);
  }
}

void TransactionHistory::verify_offset(int producer, Offset fetched) const {
  const auto last =
      std::ranges::find_if(transactions_.rbegin(), transactions_.rend(), [producer](const Transaction& each) {
        return each.producer == producer && each.has_offset && (each.seen || each.fate == Fate::committed);
      });
  const auto expected = transactions_.rend() - last - 1;
  if (fetched == expected) return;
  throw BrokenInvariant("torn-transaction",
                        fmt::format("the group of producer {} has offset {}, but {} was the last to be committed",
                                    producer, fetched, expected));
}

}  // namespace understudy::simulation
