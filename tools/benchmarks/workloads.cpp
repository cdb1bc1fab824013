#include "tools/benchmarks/workloads.hpp"

#include <algorithm>
#include <atomic>
#include <set>

#include "protocol/kafka/fetch.hpp"
#include "protocol/kafka/produce.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/records/record.hpp"
#include "tools/benchmarks/brokers.hpp"

namespace understudy::bench {
namespace {

// Kafka 3.9 and Kafka 4 both serve it.
constexpr std::int16_t delete_topics_version = 3;

void write_batches(Connection& connection, const kafka::ProduceRequest& request) {
  const auto response = connection.call(request, produce_version);
  const auto& partitions = response.topics.at(0).partitions;
  if (partitions.size() != request.topics[0].partitions.size()) throw std::logic_error("Produce left partitions out.");
  for (const auto& partition : partitions) check(partition.error_code, "Produce");
}

void write_one_record_each(const Target& target, const Share& share) {
  Connection connection(share.leader);
  write_batches(connection, produce_request(target, share, make_batch({.keyed = true})));
}

std::int64_t apply_load(const Target& target, const Load& load, const std::vector<Share>& shares, const auto& send) {
  const auto batch = make_batch(load.batch);
  const auto deadline = Clock::now() + load.duration_max;
  std::atomic<std::int64_t> started = 0;
  return sum_in_parallel(shares, [&](const Share& share) {
    Connection connection(share.leader);
    const auto request = produce_request(target, share, batch);
    const auto request_records = static_cast<std::int64_t>(share.partitions.size() * load.batch.records);
    std::int64_t acknowledged = 0;
    while (Clock::now() < deadline && started.fetch_add(request_records) < load.records_max) {
      send(connection, request);
      acknowledged += request_records;
    }
    return acknowledged;
  });
}

std::int64_t read_to_end(const Target& target, const Share& share) {
  Connection connection(share.leader);
  std::map<std::int32_t, Offset> unfinished;
  for (const auto index : share.partitions) unfinished[index] = 0;
  std::int64_t records = 0;
  while (!unfinished.empty()) {
    kafka::FetchRequest request{.max_bytes = fetch_bytes_max, .topics = {{.name = target.topic}}};
    for (const auto& [index, offset] : unfinished) {
      request.topics[0].partitions.push_back(
          {.index = index, .fetch_offset = offset, .partition_max_bytes = partition_fetch_bytes_max});
    }
    const auto response = connection.call(request, fetch_version);
    check(response.error_code, "Fetch");
    for (const auto& partition : response.topics.at(0).partitions) {
      check(partition.error_code, "Fetch");
      auto& offset = unfinished.at(partition.index);
      for (const auto& part : partition.records) {
        for (const auto& batch : split_batches(part)) {
          if (batch.header.base_offset != offset) throw std::runtime_error("Fetch skipped or repeated offsets.");
          if (!checksum_holds(batch)) throw std::runtime_error("Fetch gave a damaged batch.");
          offset = batch.header.end_offset();
          records += batch.header.record_count;
        }
      }
      if (offset >= partition.high_watermark) unfinished.erase(partition.index);
    }
  }
  return records;
}

}  // namespace

Timestamp wall_time() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

void write_first_record(const Target& target) {
  retry([&] {
    auto share = share_out(target, 1).at(0);
    share.partitions.resize(1);
    write_one_record_each(target, share);
  });
}

void create_topic(const Target& target, std::int32_t partitions, const std::map<std::string, std::string>& configs) {
  kafka::CreateTopicsRequest request{
      .topics = {{.name = target.topic, .num_partitions = partitions, .replication_factor = replica_count}},
      .timeout_ms = request_timeout_ms};
  for (const auto& [name, value] : configs) request.topics[0].configs.push_back({.name = name, .value = value});
  check(connect_to_controller(target).call(request, create_topics_version).topics.at(0).error_code, "CreateTopics");
  retry([&] {
    for (const auto& share : share_out(target, 1)) write_one_record_each(target, share);
  });
}

void delete_topic(const Target& target) {
  const kafka::DeleteTopicsRequest request{.topic_names = {target.topic}, .timeout_ms = request_timeout_ms};
  check(connect_to_controller(target).call(request, delete_topics_version).topics.at(0).error_code, "DeleteTopics");
}

std::int64_t produce(const Target& target, const Load& load) {
  const auto distinct = share_out(target, load.connections_per_leader);
  std::set<std::string> leaders;
  for (const auto& share : distinct) leaders.insert(share.leader);
  auto shares = distinct;
  while (shares.size() < leaders.size() * load.connections_per_leader) {
    shares.push_back(distinct[shares.size() % distinct.size()]);
  }
  return apply_load(target, load, shares, write_batches);
}

std::int64_t produce_to_floor(const Target& target, const Load& load) {
  const std::vector shares(replica_count * load.connections_per_leader, Share{target.bootstrap, {0}});
  return apply_load(target, load, shares, [](Connection& connection, const kafka::ProduceRequest& request) {
    connection.send(request, produce_version);
    static_cast<void>(connection.receive_frame());
  });
}

std::int64_t consume(const Target& target) {
  return sum_in_parallel(share_out(target, 1), [&](const Share& share) { return read_to_end(target, share); });
}

}  // namespace understudy::bench
