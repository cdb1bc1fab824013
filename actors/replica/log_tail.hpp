#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "protocol/records/batch.hpp"

namespace understudy {

// The newest batches of a log, kept by reference so that followers and tailing consumers never wait for the disk.
class LogTail {
 public:
  [[nodiscard]] bool empty() const { return first_ == batches_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const BatchHeader& oldest() const { return batches_[first_].header; }

  void add(const Batch& batch) {
    bytes_ += batch.bytes.size();
    batches_.push_back(batch);
  }

  void drop_oldest() {
    bytes_ -= batches_[first_].bytes.size();
    batches_[first_++].bytes = {};
    if (first_ * 2 < batches_.size()) return;
    batches_.erase(batches_.begin(), batches_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_, 0)));
  }

  // As LogStore::plan_read. Gives nothing if `offset` is older than the tail.
  [[nodiscard]] std::optional<std::vector<Batch>> read(Offset offset, Offset limit, std::size_t max_bytes) const {
    if (empty() || offset < oldest().base_offset) return std::nullopt;
    const auto held = std::span(batches_).subspan(first_);
    const auto begin = std::ranges::partition_point(
        held, [offset](const Batch& batch) { return batch.header.end_offset() <= offset; });
    auto end = begin;
    for (std::size_t size = 0; end != held.end() && end->header.base_offset < limit; ++end) {
      size += end->bytes.size();
      if (size > max_bytes && end != begin) break;
    }
    return std::vector<Batch>(begin, end);
  }

 private:
  std::vector<Batch> batches_;
  std::size_t first_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace understudy
