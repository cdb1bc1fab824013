#include "tools/benchmarks/history.hpp"

#include <random>

#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/fetch.hpp"
#include "protocol/kafka/offsets.hpp"
#include "protocol/records/batch.hpp"
#include "tools/benchmarks/brokers.hpp"

namespace understudy::bench {
namespace {

// Versions that Kafka 3.9 and Kafka 4 both serve.
constexpr std::int16_t list_offsets_version = 4;
constexpr std::int16_t alter_configs_version = 0;

constexpr std::int8_t topic_resource = 2;
constexpr std::size_t timed_batches = 2000;

}  // namespace

Timed look_up_times(const Target& target, Clock::duration duration) {
  const auto share = share_out(target, 1).at(0);
  Connection connection(share.leader);
  // Later than any record that the topic has.
  const auto first_time = wall_time() + 1;
  std::vector<Offset> offsets;
  while (offsets.size() < timed_batches) {
    const auto batch = make_batch({.records = 100, .timestamp = first_time + std::ssize(offsets)});
    const auto response = connection.call(produce_request(target, share, batch), produce_version);
    check(response.topics.at(0).partitions.at(0).error_code, "Produce");
    offsets.push_back(response.topics[0].partitions[0].base_offset);
  }
  kafka::ListOffsetsRequest request{.topics = {{.name = target.topic}}};
  auto& wanted = request.topics[0].partitions.emplace_back();
  std::minstd_rand random(std::random_device{}());
  Timed lookups;
  for (const auto start = Clock::now(); lookups.total < duration; lookups.total = Clock::now() - start) {
    const auto index = random() % timed_batches;
    wanted.timestamp = first_time + static_cast<Timestamp>(index);
    const auto found = connection.call(request, list_offsets_version).topics.at(0).partitions.at(0);
    check(found.error_code, "ListOffsets");
    if (found.offset != offsets[index]) throw std::runtime_error("ListOffsets gave a wrong offset.");
    ++lookups.count;
  }
  return lookups;
}

void compact_below(const Target& target, std::int64_t offset) {
  kafka::IncrementalAlterConfigsRequest alter{
      .resources = {{.resource_type = topic_resource, .resource_name = target.topic}}};
  alter.resources[0].configs.push_back({.name = "cleanup.policy", .value = "compact"});
  check(connect_to_controller(target).call(alter, alter_configs_version).results.at(0).error_code, "AlterConfigs");
  Connection connection(share_out(target, 1).at(0).leader);
  kafka::FetchRequest fetch{.max_bytes = 1, .topics = {{.name = target.topic}}};
  fetch.topics[0].partitions.push_back({.partition_max_bytes = 1});
  retry([&] {
    const auto partition = connection.call(fetch, fetch_version).topics.at(0).partitions.at(0);
    check(partition.error_code, "Fetch");
    const auto first = split_batches(partition.records.at(0)).at(0).header;
    if (first.record_count == 0) fetch.topics[0].partitions[0].fetch_offset = first.end_offset();
    if (first.base_offset < offset) throw std::runtime_error("The log is not compacted.");
  });
}

void set_replicated(const Target& target, bool is_replicated) {
  const auto metadata = topic_metadata(target);
  std::vector replicas{metadata.topics.at(0).partitions.at(0).leader_id};
  for (const auto& broker : metadata.brokers) {
    if (is_replicated && broker.node_id != replicas.front()) replicas.push_back(broker.node_id);
  }
  auto controller = connect_to_controller(target);
  reassign(controller, target, replicas);
  retry([&] {
    for (const auto& broker : split_addresses(target.bootstrap)) {
      const auto partition = topic_metadata({broker, target.topic}).topics.at(0).partitions.at(0);
      if (partition.replica_nodes != replicas || partition.isr_nodes.size() != replicas.size()) {
        throw std::runtime_error("The reassignment has not ended.");
      }
    }
  });
}

}  // namespace understudy::bench
