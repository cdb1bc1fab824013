#include "tools/benchmarks/coordination.hpp"

#include <algorithm>
#include <deque>

#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/produce.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"
#include "protocol/records/record.hpp"
#include "tools/benchmarks/brokers.hpp"

namespace understudy::bench {
namespace {

constexpr std::int8_t group_key = 0;
constexpr std::int8_t transaction_key = 1;
constexpr std::int32_t timeout_ms = 30'000;
// Versions that Kafka 3.9 and Kafka 4 both serve.
constexpr std::int16_t join_version = 5;
constexpr std::int16_t sync_version = 3;

std::string find_coordinator(const Target& target, const std::string& key, std::int8_t type) {
  kafka::FindCoordinatorResponse found;
  retry([&] {
    found = Connection(first_broker(target)).call(kafka::FindCoordinatorRequest{key, type}, 2);
    check(found.error_code, "FindCoordinator");
  });
  return found.host + ":" + std::to_string(found.port);
}

// `step` is one operation of one client.
std::int64_t repeat_in_parallel(auto& clients, const Crowd& crowd, const auto& step) {
  crowd.start = Clock::now();
  return sum_in_parallel(clients, [&](auto& client) {
    std::int64_t count = 0;
    for (; Clock::now() < crowd.start + crowd.duration; ++count) step(client);
    return count;
  });
}

class Committer {
 public:
  Committer(const Target& target, std::string group)
      : coordinator_(find_coordinator(target, group, group_key)),
        request_{.group_id = std::move(group), .topics = {{.name = target.topic, .partitions = {{}}}}} {
    retry([this] { commit(); });
  }

  void commit() {
    ++request_.topics[0].partitions[0].offset;
    check(coordinator_.call(request_, 7).topics.at(0).partitions.at(0).error_code, "OffsetCommit");
  }

  void read_back() {
    const auto stored = coordinator_.call(kafka::OffsetFetchRequest{.group_id = request_.group_id}, 5);
    if (stored.topics.at(0).partitions.at(0).offset != request_.topics[0].partitions[0].offset) {
      throw std::runtime_error("A committed offset was lost.");
    }
  }

 private:
  Connection coordinator_;
  kafka::OffsetCommitRequest request_;
};

class Transactor {
 public:
  Transactor(const Target& target, const Share& share, std::string id, bool version_two)
      : coordinator_(find_coordinator(target, id, transaction_key)),
        leader_(share.leader),
        id_(std::move(id)),
        topic_(target.topic),
        partition_(share.partitions.front()),
        version_two_(version_two) {
    retry([this] {
      const auto started = coordinator_.call(kafka::InitProducerIdRequest{id_, timeout_ms}, 4);
      check(started.error_code, "InitProducerId");
      producer_ = {Compression::none, started.producer_id, started.producer_epoch, 0, true};
    });
  }

  // The retries are for CONCURRENT_TRANSACTIONS, while the last transaction's markers are written.
  void commit_one() {
    if (!version_two_) retry([this] { add_partition(); });
    retry([this] { write(); });
    const auto ended = coordinator_.call(
        kafka::EndTxnRequest{id_, producer_.producer_id, producer_.producer_epoch, true}, version_two_ ? 5 : 3);
    check(ended.error_code, "EndTxn");
    ++producer_.base_sequence;
    if (version_two_) producer_ = {Compression::none, ended.producer_id, ended.producer_epoch, 0, true};
  }

 private:
  void add_partition() {
    const kafka::AddPartitionsToTxnRequest request{.transactional_id = id_,
                                                   .producer_id = producer_.producer_id,
                                                   .producer_epoch = producer_.producer_epoch,
                                                   .topics = {{topic_, {partition_}}}};
    check(coordinator_.call(request, 3).topics.at(0).partitions.at(0).error_code, "AddPartitionsToTxn");
  }

  void write() {
    const Record record{.timestamp = std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1),
                        .value = Bytes::copy_of(std::string(100, 'x'))};
    const kafka::ProduceRequest request{
        id_,
        -1,
        timeout_ms,
        {{.name = topic_, .partitions = {{partition_, build_batch({&record, 1}, producer_).bytes}}}}};
    check(leader_.call(request, version_two_ ? 12 : 11).topics.at(0).partitions.at(0).error_code, "Produce");
  }

  Connection coordinator_;
  Connection leader_;
  std::string id_;
  std::string topic_;
  std::int32_t partition_;
  bool version_two_;
  BatchOptions producer_;
};

struct Member {
  Member(const std::string& coordinator, const std::string& group)
      : connection(coordinator), join{group, timeout_ms, timeout_ms, "", std::nullopt, "bench", {{"bench"}}} {
    retry([this] {
      const auto refused = connection.call(join, join_version);
      if (refused.error_code != ErrorCode::member_id_required) throw std::runtime_error("JoinGroup gave no member id.");
      join.member_id = refused.member_id;
    });
  }

  Connection connection;
  kafka::JoinGroupRequest join;
};

void rebalance_once(std::deque<Member>& members, std::int64_t round) {
  for (auto& member : members) {
    member.join.protocols[0].metadata = Bytes::copy_of(std::to_string(round));
    member.connection.send(member.join, join_version);
  }
  for (auto& member : members) {
    const auto joined =
        kafka::decode_response<kafka::JoinGroupResponse>(member.connection.receive_frame(), join_version);
    check(joined.error_code, "JoinGroup");
    kafka::SyncGroupRequest sync{member.join.group_id, joined.generation, joined.member_id};
    for (const auto& other : joined.members) sync.assignments.push_back({other.member_id, other.metadata});
    member.connection.send(sync, sync_version);
  }
  for (auto& member : members) {
    const auto synced =
        kafka::decode_response<kafka::SyncGroupResponse>(member.connection.receive_frame(), sync_version);
    check(synced.error_code, "SyncGroup");
    if (synced.assignment != member.join.protocols[0].metadata) throw std::runtime_error("An assignment is stale.");
  }
}

}  // namespace

std::int64_t commit_offsets(const Target& target, const Crowd& crowd) {
  std::deque<Committer> clients;
  while (clients.size() < crowd.clients) clients.emplace_back(target, "commits-" + std::to_string(clients.size()));
  const auto commits = repeat_in_parallel(clients, crowd, [](Committer& client) { client.commit(); });
  for (auto& client : clients) client.read_back();
  return commits;
}

std::int64_t run_transactions(const Target& target, const Crowd& crowd) {
  const auto features =
      Connection(first_broker(target)).call(kafka::ApiVersionsRequest{"bench", "1"}, 3).finalized_features;
  const bool version_two = std::ranges::any_of(features, [](const auto& feature) {
    return feature.name == "transaction.version" && feature.max_version_level >= 2;
  });
  const auto shares = share_out(target, crowd.clients);
  std::deque<Transactor> clients;
  while (clients.size() < crowd.clients) {
    clients.emplace_back(target, shares[clients.size() % shares.size()],
                         "transactions-" + std::to_string(clients.size()), version_two);
  }
  return repeat_in_parallel(clients, crowd, [](Transactor& client) { client.commit_one(); });
}

std::int64_t rebalance(const Target& target, const Crowd& crowd) {
  const auto group = "rebalance-" + std::to_string(Clock::now().time_since_epoch().count());
  const auto coordinator = find_coordinator(target, group, group_key);
  std::deque<Member> members;
  // An empty group's first rebalance does not wait for members that only have their ids.
  members.emplace_back(coordinator, group);
  rebalance_once(members, -1);
  while (members.size() < crowd.clients) members.emplace_back(coordinator, group);
  rebalance_once(members, 0);
  std::int64_t rounds = 0;
  for (crowd.start = Clock::now(); Clock::now() < crowd.start + crowd.duration;) rebalance_once(members, ++rounds);
  return rounds;
}

}  // namespace understudy::bench
