#include "tools/benchmarks/leadership.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <thread>

#include "protocol/kafka/leadership.hpp"
#include "protocol/kafka/topics.hpp"
#include "tools/benchmarks/brokers.hpp"

namespace understudy::bench {
namespace {

using namespace std::chrono_literals;

// Versions that Kafka 3.9 and Kafka 4 both serve.
constexpr std::int16_t create_partitions_version = 1;
constexpr std::int16_t elect_leaders_version = 1;

constexpr std::int32_t partitions_per_request = 5000;
constexpr std::size_t flooding_connections = 200;
constexpr std::int32_t flooding_partitions = 1000;
constexpr auto settling_pause = 200ms;
// Seconds pass before a failure is noticed, and the probe must not grow slack meanwhile.
constexpr auto failover_pause_max = 1ms;

// Takes those that acknowledged out of the share.
void write_what_can_be(Connection& connection, const Target& target, Share& share) {
  const auto response = connection.call(produce_request(target, share, make_batch({})), produce_version);
  std::set<std::int32_t> written;
  for (const auto& partition : response.topics.at(0).partitions) {
    if (partition.error_code == ErrorCode::none) written.insert(partition.index);
  }
  std::erase_if(share.partitions, [&](std::int32_t index) { return written.contains(index); });
}

void write_until_taken(Connection& connection, const Target& target, Share share) {
  retry(
      [&] {
        write_what_can_be(connection, target, share);
        if (!share.partitions.empty()) throw std::runtime_error("A partition took no write on " + share.leader);
      },
      failover_pause_max);
}

std::int64_t write_to_each(const Target& target, std::int32_t partitions) {
  std::set<std::int32_t> unwritten;
  for (std::int32_t index = 0; index < partitions; ++index) unwritten.insert(index);
  retry([&] {
    auto shares = share_out(target, 1);
    for (auto& share : shares) std::erase_if(share.partitions, [&](auto index) { return !unwritten.contains(index); });
    std::erase_if(shares, [](const Share& share) { return share.partitions.empty(); });
    auto refused = shares;
    sum_in_parallel(refused, [&](Share& share) {
      Connection connection(share.leader);
      write_what_can_be(connection, target, share);
      return std::int64_t{0};
    });
    for (const auto& share : shares) {
      for (const auto index : share.partitions) unwritten.erase(index);
    }
    for (const auto& share : refused) unwritten.insert(share.partitions.begin(), share.partitions.end());
    if (!unwritten.empty()) throw std::runtime_error("Some partitions took no write.");
  });
  return partitions;
}

// The work goes on after a timeout, and the writes that follow show when it is done.
void check_begun(ErrorCode code, const std::string& request) {
  if (code != ErrorCode::request_timed_out) check(code, request);
}

}  // namespace

std::int64_t create_wide_topic(const Target& target, std::int32_t partitions) {
  auto controller = connect_to_controller(target);
  auto count = std::min(partitions, partitions_per_request);
  const kafka::CreateTopicsRequest create{
      .topics = {{.name = target.topic, .num_partitions = count, .replication_factor = replica_count}},
      .timeout_ms = request_timeout_ms};
  check_begun(controller.call(create, create_topics_version).topics.at(0).error_code, "CreateTopics");
  while (count < partitions) {
    count = std::min(partitions, count + partitions_per_request);
    kafka::CreatePartitionsRequest grow{.topics = {{.name = target.topic, .count = count}},
                                        .timeout_ms = request_timeout_ms};
    grow.topics[0].assignments.reset();
    check_begun(controller.call(grow, create_partitions_version).topics.at(0).error_code, "CreatePartitions");
  }
  return write_to_each(target, partitions);
}

std::int64_t settle(const Target& target) {
  std::size_t partitions = 0;
  retry([&] {
    std::this_thread::sleep_for(settling_pause);
    bool preferred_lead = true;
    for (const auto& broker : split_addresses(target.bootstrap)) {
      const auto metadata = topic_metadata({broker, target.topic});
      partitions = metadata.topics.at(0).partitions.size();
      for (const auto& partition : metadata.topics.at(0).partitions) {
        if (std::ssize(partition.isr_nodes) < replica_count) throw std::runtime_error("An ISR is not full.");
        preferred_lead = preferred_lead && partition.leader_id == partition.replica_nodes.at(0);
      }
    }
    if (preferred_lead) return;
    kafka::ElectLeadersRequest every_partition{.timeout_ms = request_timeout_ms};
    every_partition.topics.reset();
    connect_to_controller(target).call(every_partition, elect_leaders_version);
    throw std::runtime_error("A preferred replica does not lead.");
  });
  return write_to_each(target, static_cast<std::int32_t>(partitions));
}

std::int64_t write_after_failover(const Target& target, NodeId broker, const std::function<void()>& ready) {
  const auto metadata = topic_metadata(target);
  std::map<NodeId, Share> successors;
  for (const auto& partition : metadata.topics.at(0).partitions) {
    if (partition.leader_id != broker) continue;
    const auto next = *std::ranges::find_if(partition.replica_nodes, [&](NodeId id) { return id != broker; });
    successors[next].leader = address_of(metadata, next);
    successors[next].partitions.push_back(partition.index);
  }
  if (successors.empty()) throw std::runtime_error("The broker leads no partition.");
  ready();
  return sum_in_parallel(successors, [&](const auto& successor) {
    auto share = successor.second;
    const auto records = std::ssize(share.partitions);
    Connection connection(share.leader);
    // Until one partition has moved, asking for thousands would only take the cores from the servers.
    const auto first = std::ranges::min_element(share.partitions);
    write_until_taken(connection, target, {share.leader, {*first}});
    share.partitions.erase(first);
    if (!share.partitions.empty()) write_until_taken(connection, target, share);
    return records;
  });
}

// With ZooKeeper, only the second request passes through the controller's queue.
void flood_controller(const Target& target, const std::function<void()>& ready) {
  const kafka::CreateTopicsRequest validate{
      .topics = {{.name = "flood", .num_partitions = flooding_partitions, .replication_factor = 2}},
      .validate_only = true};
  kafka::ListPartitionReassignmentsRequest list;
  list.topics.reset();
  std::deque<Connection> connections;
  const auto ask = [&](std::size_t index) {
    if (index % 2 == 0) return connections[index].send(validate, create_topics_version);
    connections[index].send(list, reassignments_version);
  };
  for (std::size_t index = 0; index < flooding_connections; ++index) {
    connections.emplace_back(first_broker(target));
    ask(index);
  }
  for (std::size_t answers = 0;; ++answers) {
    if (answers == flooding_connections) ready();
    const auto index = answers % flooding_connections;
    static_cast<void>(connections[index].receive_frame());
    ask(index);
  }
}

Timed change_leaders(const Target& target, Clock::duration duration) {
  const auto metadata = topic_metadata(target);
  const auto& partition = metadata.topics.at(0).partitions.at(0);
  auto replicas = partition.replica_nodes;
  std::ranges::rotate(replicas, std::ranges::find(replicas, partition.leader_id));
  std::map<NodeId, Connection> brokers;
  for (const auto id : replicas) brokers.try_emplace(id, address_of(metadata, id));
  const auto write_on = [&](NodeId id) {
    write_until_taken(brokers.at(id), target, {address_of(metadata, id), {partition.index}});
  };
  auto controller = connect_to_controller(target);
  kafka::ElectLeadersRequest elect;
  elect.topics.emplace().push_back({.name = target.topic, .partitions = {partition.index}});

  Timed changes;
  for (const auto deadline = Clock::now() + duration; Clock::now() < deadline; ++changes.count) {
    // A new order moves no leader. It only makes the next replica the preferred one.
    std::ranges::rotate(replicas, replicas.begin() + 1);
    reassign(controller, target, replicas);
    write_on(replicas.back());

    const auto start = Clock::now();
    controller.send(elect, elect_leaders_version);
    write_on(replicas.front());
    changes.total += Clock::now() - start;
    static_cast<void>(controller.receive_frame());
  }
  return changes;
}

NodeId controller_id(const Target& target) { return topic_metadata(target).controller_id; }

}  // namespace understudy::bench
