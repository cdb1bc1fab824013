// What the benchmarks ask of the controller. Unless it says otherwise, each gives the number of records acknowledged.
#pragma once

#include <functional>

#include "protocol/ids.hpp"
#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

// As `create_topic`, for more partitions than Kafka makes in one request.
[[nodiscard]] std::int64_t create_wide_topic(const Target& target, std::int32_t partitions);

// Waits until every ISR is full, has every preferred replica lead, and writes to each partition.
[[nodiscard]] std::int64_t settle(const Target& target);

// Returns once each partition that `broker` leads has taken a write on its next replica. Calls `ready` once the broker
// may fail.
[[nodiscard]] std::int64_t write_after_failover(const Target& target, NodeId broker,
                                                const std::function<void()>& ready);

// Keeps the first broker's controller busy with requests that change nothing, until the process is killed.
[[noreturn]] void flood_controller(const Target& target, const std::function<void()>& ready);

// Hands the topic's first partition from one replica to the next, over and over. Each change writes two records.
// Each is timed from the request for an election until the new leader acknowledged a write.
[[nodiscard]] Timed change_leaders(const Target& target, Clock::duration duration);

[[nodiscard]] NodeId controller_id(const Target& target);

}  // namespace understudy::bench
