// The quorum's log in memory: a snapshot, and the entries after it.
#pragma once

#include <deque>

#include "protocol/messages/quorum.hpp"

namespace understudy {

class MetadataLog {
 public:
  [[nodiscard]] const QuorumSnapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] Offset start() const { return snapshot_.tip.end; }
  [[nodiscard]] Offset end() const { return start() + std::ssize(entries_); }
  [[nodiscard]] LogTip tip() const { return tip_at(end()); }
  // For an offset from `start` to `end`.
  [[nodiscard]] LogTip tip_at(Offset end) const;
  // Whether this log has the prefix that ends at `tip`. Every leader's log has what the snapshot stands for.
  [[nodiscard]] bool holds(const LogTip& tip) const;
  // What a log that ends at `from` needs to reach `to`.
  [[nodiscard]] LogStretch stretch(Offset from, Offset to) const;
  // What the entries take in memory.
  [[nodiscard]] std::size_t entry_bytes() const { return entry_bytes_; }

  void append(QuorumEntry entry);
  void truncate(Offset end);
  // Keeps the entries after the snapshot, if this log leads up to it.
  void install(QuorumSnapshot snapshot);

 private:
  QuorumSnapshot snapshot_;
  std::deque<QuorumEntry> entries_;
  std::size_t entry_bytes_ = 0;
};

}  // namespace understudy
