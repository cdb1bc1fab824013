#pragma once

#include <cstddef>
#include <cstdint>

namespace understudy {

// Tests and simulations lower these to reach every path with little data.
struct LogStoreLimits {
  // An append this large goes straight to its segment. Where that costs a second sync, it must be larger to pay.
  std::size_t large_append_bytes = std::size_t{32} << 10U;
  std::size_t large_synced_append_bytes = std::size_t{256} << 10U;
  std::size_t write_behind_bytes = std::size_t{64} << 10U;
  // The most that one log's buffer may hold and stay in a checkpoint. It is less when there are thousands of logs.
  std::size_t kept_buffer_bytes = std::size_t{16} << 10U;
  std::size_t index_interval_bytes = std::size_t{16} << 10U;
  // Producers' batches above the high watermark that a truncation can undo without reading the log.
  std::size_t unsettled_batches = 1024;
  // The keys that one pass of compaction holds in memory. A log with more takes several passes.
  std::size_t cleaner_key_bytes = std::size_t{128} << 20U;
  // The replay that calls for a checkpoint, as the bytes of journal that would take as long.
  std::uint64_t replay_bytes = std::uint64_t{32} << 20U;
};

}  // namespace understudy
