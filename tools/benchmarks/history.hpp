// Work on the records that partition 0 of a topic already holds.
#pragma once

#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

// Writes batches of rising timestamps, then asks for the offsets of random ones, one at a time, and checks each.
[[nodiscard]] Timed look_up_times(const Target& target, Clock::duration duration);

// Turns compaction on, and returns once the leader has no record below `offset`.
void compact_below(const Target& target, std::int64_t offset);

// Reassigns the partition to its leader alone, or to every broker, and returns once just those are in sync.
void set_replicated(const Target& target, bool is_replicated);

}  // namespace understudy::bench
