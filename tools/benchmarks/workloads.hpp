// What the benchmarks ask of a cluster. Every system gets the same requests, in the same versions, with acks=all.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "protocol/records/batch.hpp"

namespace understudy::bench {

using Clock = std::chrono::steady_clock;

struct Target {
  std::string bootstrap;
  std::string topic;
};

// Operations, and the time that they took without their setting up.
struct Timed {
  std::int64_t count = 0;
  Clock::duration total{};
};

[[nodiscard]] Timestamp wall_time();

struct BatchShape {
  std::size_t records = 1;
  std::size_t record_bytes = 100;
  Compression codec = Compression::none;
  bool keyed = false;  // By the record's place in the batch.
  Timestamp timestamp = wall_time();
};

// Each connection serves an equal share of one leader's partitions, or one of them with others, and keeps one request
// in flight. A request holds one batch for each partition of the share. The load ends at whichever limit comes first.
struct Load {
  std::size_t connections_per_leader = 0;
  BatchShape batch;
  std::chrono::milliseconds duration_max{};
  std::int64_t records_max = 0;
};

// Retries until one record is acknowledged, making the topic by first use.
void write_first_record(const Target& target);

// Returns once every partition has taken a write, so that every follower is known to be fetching.
void create_topic(const Target& target, std::int32_t partitions, const std::map<std::string, std::string>& configs);

void delete_topic(const Target& target);

// Gives the number of records acknowledged. Any error ends the run: nothing is broken on purpose here.
[[nodiscard]] std::int64_t produce(const Target& target, const Load& load);

// The same load, as bare frames to bench_floor.
[[nodiscard]] std::int64_t produce_to_floor(const Target& target, const Load& load);

// Reads the whole topic, checking offsets and checksums, and gives the number of records.
[[nodiscard]] std::int64_t consume(const Target& target);

}  // namespace understudy::bench
