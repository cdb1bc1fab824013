// Finding brokers and driving them, for every workload.
#pragma once

#include <functional>
#include <future>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"
#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/produce.hpp"
#include "tools/benchmarks/connection.hpp"
#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

// Kafka 3.9, Kafka 4 and librdkafka's mock cluster all serve these.
inline constexpr std::int16_t produce_version = 7;
inline constexpr std::int16_t fetch_version = 11;
inline constexpr std::int16_t create_topics_version = 4;
inline constexpr std::int32_t request_timeout_ms = 50'000;
inline constexpr std::int16_t replica_count = 3;
inline constexpr std::int16_t reassignments_version = 0;

// The Java consumer's defaults.
inline constexpr std::int32_t fetch_bytes_max = 50 << 20;
inline constexpr std::int32_t partition_fetch_bytes_max = 1 << 20;

// Throws std::runtime_error for any error.
void check(ErrorCode code, const std::string& request);
// Until it throws no std::runtime_error.
void retry(const std::function<void()>& attempt, Clock::duration pause_max = Clock::duration::max());

[[nodiscard]] std::string first_broker(const Target& target);
[[nodiscard]] Connection connect_to_controller(const Target& target);
// As the first broker has it.
[[nodiscard]] kafka::MetadataResponse topic_metadata(const Target& target);
[[nodiscard]] std::string address_of(const kafka::MetadataResponse& metadata, NodeId node);

// Begins to move partition 0.
void reassign(Connection& controller, const Target& target, const std::vector<NodeId>& replicas);

// Some partitions that one broker leads.
struct Share {
  std::string leader;
  std::vector<std::int32_t> partitions;
};

[[nodiscard]] std::vector<Share> share_out(const Target& target, std::size_t shares_per_leader);

[[nodiscard]] Bytes make_batch(const BatchShape& shape);
[[nodiscard]] kafka::ProduceRequest produce_request(const Target& target, const Share& share, const Bytes& batch);

// Each item gets a thread.
std::int64_t sum_in_parallel(auto&& items, const auto& work) {
  std::vector<std::future<std::int64_t>> results;
  results.reserve(items.size());
  for (auto& item : items) results.push_back(std::async(std::launch::async, [&] { return work(item); }));
  std::int64_t sum = 0;
  for (auto& result : results) sum += result.get();
  return sum;
}

}  // namespace understudy::bench
