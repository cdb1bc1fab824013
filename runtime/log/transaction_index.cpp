#include "runtime/log/transaction_index.hpp"

#include <algorithm>

namespace understudy {
namespace {

// Beyond this, older markers are taken to be committed. That is safe: a marker's verdict never changes.
constexpr std::size_t releases_max = 2048;

auto first_ending_from(auto& transactions, Offset offset) {
  return std::ranges::partition_point(transactions, [offset](const auto& each) { return each.marker_offset < offset; });
}

}  // namespace

void TransactionIndex::end(Offset first_offset, Offset marker_offset, bool committed) {
  const auto transaction = open_.extract(first_offset);
  if (!transaction) return;
  const auto stable_after = open_.empty() ? marker_offset + 1 : open_.begin()->first;
  if (!committed) aborted_.push_back({transaction.mapped(), first_offset, marker_offset, stable_after});
  if (stable_after < first_offset) return;
  if (releases_.size() == releases_max) settle(releases_[releases_max / 2].marker_offset);
  releases_.push_back({first_offset, marker_offset});
}

Offset TransactionIndex::last_stable_offset(Offset high_watermark) const {
  const auto release = first_ending_from(releases_, high_watermark);
  if (release != releases_.end()) return std::min(high_watermark, release->first_offset);
  return open_.empty() ? high_watermark : std::min(high_watermark, open_.begin()->first);
}

std::vector<AbortedTransaction> TransactionIndex::aborted_between(Offset from, Offset to) const {
  std::vector<AbortedTransaction> found;
  for (auto next = first_ending_from(aborted_, from); next != aborted_.end(); ++next) {
    if (next->first_offset < to) found.push_back(*next);
    if (next->stable_after >= to) break;
  }
  return found;
}

void TransactionIndex::settle(Offset high_watermark) {
  releases_.erase(releases_.begin(), first_ending_from(releases_, high_watermark));
}

void TransactionIndex::truncate_start(Offset start) {
  aborted_.erase(aborted_.begin(), first_ending_from(aborted_, start));
  settle(start);
}

void TransactionIndex::truncate_end(Offset end) {
  open_.erase(open_.lower_bound(end), open_.end());
  releases_.erase(first_ending_from(releases_, end), releases_.end());
  aborted_.erase(first_ending_from(aborted_, end), aborted_.end());
}

}  // namespace understudy
