// Finding brokers and driving them, for every workload.
#pragma once

#include <functional>
#include <future>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"
#include "tools/benchmarks/connection.hpp"
#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {

// Throws std::runtime_error for any error.
void check(ErrorCode code, const std::string& request);
// Until it throws no std::runtime_error.
void retry(const std::function<void()>& attempt);

[[nodiscard]] std::string first_broker(const Target& target);
[[nodiscard]] Connection connect_to_controller(const Target& target);

// Some partitions that one broker leads.
struct Share {
  std::string leader;
  std::vector<std::int32_t> partitions;
};

[[nodiscard]] std::vector<Share> share_out(const Target& target, std::size_t shares_per_leader);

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
