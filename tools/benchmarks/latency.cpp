#include "tools/benchmarks/latency.hpp"

#include <algorithm>
#include <mutex>
#include <thread>

#include "protocol/kafka/fetch.hpp"
#include "protocol/records/record.hpp"
#include "tools/benchmarks/brokers.hpp"

namespace understudy::bench {
namespace {

constexpr std::chrono::milliseconds time_to_connect{200};

struct Timetable {
  Clock::time_point first;
  Clock::duration interval{};
  std::int64_t records = 0;

  [[nodiscard]] Clock::time_point due(std::int64_t record) const { return first + record * interval; }
};

std::vector<Clock::duration> time_arrivals(const Target& target, const Share& share, Offset first,
                                           const Timetable& timetable) {
  Connection connection(share.leader);
  kafka::FetchRequest request{
      .max_wait_ms = 500, .min_bytes = 1, .max_bytes = fetch_bytes_max, .topics = {{.name = target.topic}}};
  auto& wanted = request.topics[0].partitions.emplace_back();
  wanted.index = share.partitions.at(0);
  wanted.partition_max_bytes = partition_fetch_bytes_max;
  std::vector<Clock::duration> delays;
  while (std::ssize(delays) < timetable.records) {
    wanted.fetch_offset = first + std::ssize(delays);
    const auto response = connection.call(request, fetch_version);
    const auto now = Clock::now();
    if (now > timetable.due(timetable.records) + std::chrono::minutes(1))
      throw std::runtime_error("Records are missing.");
    const auto& partition = response.topics.at(0).partitions.at(0);
    check(partition.error_code, "Fetch");
    for (const auto& part : partition.records) {
      for (const auto& batch : split_batches(part)) {
        delays.push_back(now - timetable.due(batch.header.base_offset - first));
      }
    }
  }
  return delays;
}

std::vector<Clock::duration> time_partition(const Target& target, const Share& share, const Timetable& timetable) {
  Connection connection(share.leader);
  const auto request = produce_request(target, share, make_batch({}));
  const auto write_next = [&] {
    const auto answer = connection.call(request, produce_version).topics.at(0).partitions.at(0);
    check(answer.error_code, "Produce");
    return answer.base_offset;
  };
  auto arrivals = std::async(std::launch::async, time_arrivals, target, share, write_next() + 1, timetable);
  for (std::int64_t record = 0; record < timetable.records; ++record) {
    std::this_thread::sleep_until(timetable.due(record));
    write_next();
  }
  return arrivals.get();
}

}  // namespace

Latencies measure_latencies(const Target& target, std::int64_t rate, Clock::duration duration) {
  const auto shares = share_out(target, SIZE_MAX);
  const auto gap = Clock::duration(std::chrono::seconds(1)) / rate;
  const auto interval = gap * std::ssize(shares);
  const auto start = Clock::now() + time_to_connect;
  std::mutex mutex;
  std::vector<Clock::duration> delays;
  const auto records = sum_in_parallel(shares, [&](const Share& share) {
    const auto own =
        time_partition(target, share, {start + gap * share.partitions.at(0), interval, duration / interval});
    const std::lock_guard lock(mutex);
    delays.insert(delays.end(), own.begin(), own.end());
    return std::ssize(own) + 1;
  });
  std::ranges::sort(delays);
  return {records, delays.at(delays.size() * 99 / 100)};
}

}  // namespace understudy::bench
