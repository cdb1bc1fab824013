#include "tools/benchmarks/brokers.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <thread>

#include "protocol/kafka/leadership.hpp"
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

void reassign(Connection& controller, const Target& target, const std::vector<NodeId>& replicas) {
  kafka::AlterPartitionReassignmentsRequest request{.topics = {{.name = target.topic}}};
  request.topics[0].partitions.push_back({.replicas = replicas});
  const auto response = controller.call(request, reassignments_version);
  check(response.error_code, "AlterPartitionReassignments");
  check(response.topics.at(0).partitions.at(0).error_code, "AlterPartitionReassignments");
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

// The values are random, so that no file system or disk can compress them. For a codec they are 256 random words.
Bytes make_batch(const BatchShape& shape) {
  constexpr std::size_t word_bytes = 8;
  std::vector<Record> batch(shape.records, {.timestamp = shape.timestamp});
  std::mt19937_64 random(std::random_device{}());
  std::array<std::uint64_t, 256> words{};
  std::ranges::generate(words, std::ref(random));
  for (std::size_t index = 0; auto& record : batch) {
    if (shape.keyed) record.key = Bytes::copy_of(std::to_string(index++));
    const auto value = record.value.emplace(Bytes::uninitialised(shape.record_bytes)).writable();
    for (std::size_t done = 0; done < value.size(); done += word_bytes) {
      const auto word = shape.codec == Compression::none ? random() : words.at(random() % words.size());
      std::memcpy(&value[done], &word, std::min(word_bytes, value.size() - done));
    }
  }
  return build_batch(batch, {.compression = shape.codec}).bytes;
}

kafka::ProduceRequest produce_request(const Target& target, const Share& share, const Bytes& batch) {
  kafka::ProduceRequest request{.acks = -1, .timeout_ms = request_timeout_ms, .topics = {{.name = target.topic}}};
  for (const auto index : share.partitions) request.topics[0].partitions.push_back({.index = index, .records = batch});
  return request;
}

}  // namespace understudy::bench
