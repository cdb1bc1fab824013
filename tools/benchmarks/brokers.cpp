#include "tools/benchmarks/brokers.hpp"

#include <algorithm>
#include <thread>

#include "protocol/kafka/cluster.hpp"

namespace understudy::bench {
namespace {

// Kafka 3.9, Kafka 4 and librdkafka's mock cluster all serve it.
constexpr std::int16_t metadata_version = 2;
constexpr std::chrono::seconds retries_duration_max{120};

std::string address_of(const kafka::MetadataResponse& metadata, NodeId node) {
  const auto broker = std::ranges::find(metadata.brokers, node, &kafka::MetadataResponse::Broker::node_id);
  if (broker == metadata.brokers.end()) throw std::runtime_error("Metadata lacks broker " + std::to_string(raw(node)));
  return broker->host + ":" + std::to_string(broker->port);
}

}  // namespace

void check(ErrorCode code, const std::string& request) {
  if (code != ErrorCode::none) throw std::runtime_error(request + " failed with " + error_name(code));
}

// Pausing for a two-hundredth of the time so far keeps a timing within half a percent, yet leaves the cores to a
// server that is slow to start.
void retry(const std::function<void()>& attempt) {
  const auto start = Clock::now();
  for (;;) {
    try {
      attempt();
      return;
    } catch (const std::runtime_error&) {
      const auto elapsed = Clock::now() - start;
      if (elapsed > retries_duration_max) throw;
      std::this_thread::sleep_for(elapsed / 200);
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

std::vector<Share> share_out(const Target& target, std::size_t shares_per_leader) {
  kafka::MetadataRequest request;
  request.topics.emplace().push_back({.name = target.topic});
  const auto metadata = Connection(first_broker(target)).call(request, metadata_version);
  const auto& topic = metadata.topics.at(0);
  check(topic.error_code, "Metadata");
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

}  // namespace understudy::bench
