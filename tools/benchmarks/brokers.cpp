#include "tools/benchmarks/brokers.hpp"

#include <algorithm>
#include <random>
#include <thread>

#include "protocol/records/record.hpp"

namespace understudy::bench {
namespace {

// Kafka 3.9, Kafka 4 and librdkafka's mock cluster all serve it.
constexpr std::int16_t metadata_version = 2;
constexpr std::chrono::seconds retries_duration_max{300};

}  // namespace

std::string address_of(const kafka::MetadataResponse& metadata, NodeId node) {
  const auto broker = std::ranges::find(metadata.brokers, node, &kafka::MetadataResponse::Broker::node_id);
  if (broker == metadata.brokers.end()) throw std::runtime_error("Metadata lacks broker " + std::to_string(raw(node)));
  return broker->host + ":" + std::to_string(broker->port);
}

void check(ErrorCode code, const std::string& request) {
  if (code != ErrorCode::none) throw std::runtime_error(request + " failed with " + error_name(code));
}

// Pausing for a two-hundredth of the time so far keeps a timing within half a percent, yet leaves the cores to a
// server that is slow to start.
void retry(const std::function<void()>& attempt, Clock::duration pause_max) {
  const auto start = Clock::now();
  for (;;) {
    try {
      attempt();
      return;
    } catch (const std::runtime_error&) {
      const auto elapsed = Clock::now() - start;
      if (elapsed > retries_duration_max) throw;
      std::this_thread::sleep_for(std::min(elapsed / 200, pause_max));
    }
  }
}

std::string first_broker(const Target& target) { return split_addresses(target.bootstrap).front(); }

Connection connect_to_controller(const Target& target) {
  kafka::MetadataRequest request;
  request.topics.emplace();
  const auto metadata = Connection(first_broker(target)).call(request, metadata_version);
  return Connection(address_of(metadata, metadata.controller_id));
}

kafka::MetadataResponse topic_metadata(const Target& target) {
  kafka::MetadataRequest request;
  request.topics.emplace().push_back({.name = target.topic});
  auto metadata = Connection(first_broker(target)).call(request, metadata_version);
  check(metadata.topics.at(0).error_code, "Metadata");
  return metadata;
}

std::vector<Share> share_out(const Target& target, std::size_t shares_per_leader) {
  const auto metadata = topic_metadata(target);
  const auto& topic = metadata.topics.at(0);
  std::map<NodeId, std::vector<std::int32_t>> led;
  for (const auto& partition : topic.partitions) led[partition.leader_id].push_back(partition.index);
  std::vector<Share> shares;
  for (const auto& [leader, partitions] : led) {
    const auto first = shares.size();
    const auto count = std::min(shares_per_leader, partitions.size());
    shares.resize(first + count, {.leader = address_of(metadata, leader)});
    for (std::size_t i = 0; i < partitions.size(); ++i) shares[first + i % count].partitions.push_back(partitions[i]);
  }
  return shares;
}

// The values are random, so that no file system or disk can compress them.
Bytes make_batch(std::size_t records, std::size_t record_bytes) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::vector<Record> batch(records, {.timestamp = now / std::chrono::milliseconds(1)});
  std::minstd_rand random(std::random_device{}());
  for (auto& record : batch) {
    for (auto& byte : record.value.emplace(Bytes::uninitialised(record_bytes)).writable()) {
      byte = static_cast<std::uint8_t>(random());
    }
  }
  return build_batch(batch).bytes;
}

kafka::ProduceRequest produce_request(const Target& target, const Share& share, const Bytes& batch) {
  kafka::ProduceRequest request{.acks = -1, .timeout_ms = request_timeout_ms, .topics = {{.name = target.topic}}};
  for (const auto index : share.partitions) request.topics[0].partitions.push_back({.index = index, .records = batch});
  return request;
}

}  // namespace understudy::bench
