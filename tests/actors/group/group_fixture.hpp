// One group on a simulated cluster, and members of both protocols that do only what a test tells them.
#pragma once

#include <gtest/gtest.h>

#include <list>

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/consumer_group.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_admin.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/versioned.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {

inline void PrintTo(ErrorCode error, std::ostream* out) { *out << error_name(error); }  // NOLINT: GoogleTest's name.

class GroupTest : public testing::Test {
 protected:
  using enum ErrorCode;
  using Indexes = std::vector<std::int32_t>;

  static constexpr const char* group = "billing";
  static constexpr std::int16_t named_offsets_version = 9;

  struct ClassicMember {
    kafka::JoinGroupRequest request;
    std::unique_ptr<SimulatedCluster::Connection> waiting;
    kafka::JoinGroupResponse joined;
  };

  struct ConsumerMember {
    kafka::ConsumerGroupHeartbeatRequest request;  // Every field is sent each time.
    Indexes assigned;                              // Of the topic orders.
  };

  // The topic orders has four partitions.
  void start(Properties settings = {}) {
    settings.emplace("offsets.topic.num.partitions", "1");
    // The coordinator stays where a test has put it.
    settings.emplace("auto.leader.rebalance.enable", "false");
    cluster_.emplace(3, settings);
    orders_ = cluster_->create_topic("orders", {{1, 2, 3}, {2, 3, 1}, {3, 1, 2}, {1, 3, 2}});
    coordinator_ = raw(cluster_->call(1, kafka::FindCoordinatorRequest{group}, 3).node_id);
    cluster_->wait();
  }

  template <class Request>
  typename Request::Response call(const Request& request, std::int16_t version = Request::api.max_version) {
    return cluster_->call(coordinator_, request, version);
  }

  void kill_coordinator() {
    const PartitionName partition{std::string(offsets_topic), 0};
    cluster_->inject(FaultKind::kill, "broker:" + std::to_string(coordinator_));
    cluster_->wait({Condition::Kind::leader, partition, NodeId{coordinator_}});
    coordinator_ = raw(cluster_->status().partition(partition)->state.leader);
    cluster_->heal();
  }

  std::string state() {
    const auto groups = call(kafka::ListGroupsRequest{}).groups;
    return groups.empty() ? "Dead" : groups.front().type + " " + groups.front().state;
  }

  // The classic protocol. Sessions last 10 s and rebalances 30 s.

  static Bytes subscription(const Indexes& owned = {}) {
    return kafka::encode_prefixed(1, kafka::ConsumerSubscription{{"orders"}, std::nullopt, {{"orders", owned}}});
  }

  ClassicMember& classic(const std::vector<std::string>& protocols = {"range"},
                         std::optional<std::string> instance = {}) {
    auto& member = classic_members_.emplace_back();
    member.request = {group, 10'000, 30'000, "", std::move(instance), "consumer"};
    for (const auto& name : protocols) member.request.protocols.push_back({name, subscription()});
    return member;
  }

  void send_join(ClassicMember& member) {
    if (member.request.member_id.empty() && !member.request.group_instance_id) {
      const auto first = call(member.request);
      ASSERT_EQ(first.error_code, member_id_required);
      member.request.member_id = first.member_id;
    }
    const auto address = cluster_->status().broker(NodeId{coordinator_})->address;
    member.waiting = std::make_unique<SimulatedCluster::Connection>(*cluster_, address);
    member.waiting->send(member.request);
    cluster_->pass(50ms);
  }

  static ErrorCode await_join(ClassicMember& member) {
    member.joined = member.waiting->receive<kafka::JoinGroupResponse>();
    if (member.joined.error_code == none) member.request.member_id = member.joined.member_id;
    return member.joined.error_code;
  }

  ErrorCode join(ClassicMember& member) {
    send_join(member);
    return await_join(member);
  }

  // A leader deals the four partitions out in turn.
  static kafka::SyncGroupRequest sync_request(const ClassicMember& member) {
    const auto& joined = member.joined;
    kafka::SyncGroupRequest request{group,      joined.generation,   joined.member_id, member.request.group_instance_id,
                                    "consumer", joined.protocol_name};
    for (const auto& each : joined.members) {
      Indexes share;
      for (auto index = request.assignments.size(); index < 4; index += joined.members.size()) {
        share.push_back(static_cast<std::int32_t>(index));
      }
      request.assignments.push_back(
          {each.member_id, kafka::encode_prefixed(0, kafka::ConsumerAssignment{{{"orders", share}}})});
    }
    return request;
  }

  Indexes sync(const ClassicMember& member) {
    const auto response = call(sync_request(member));
    EXPECT_EQ(response.error_code, none);
    const auto topics = kafka::decode_prefixed<kafka::ConsumerAssignment>(response.assignment).topics;
    return topics.empty() ? Indexes() : topics.front().partitions;
  }

  ErrorCode heartbeat(const ClassicMember& member) {
    return call(kafka::HeartbeatRequest{group, member.joined.generation, member.joined.member_id,
                                        member.request.group_instance_id})
        .error_code;
  }

  ErrorCode leave(const ClassicMember& member) {
    return call(kafka::LeaveGroupRequest{group, member.joined.member_id}, 2).error_code;
  }

  // Ends with the group in CompletingRebalance, and `leader` leading.
  void join_both(ClassicMember& leader, ClassicMember& other) {
    ASSERT_EQ(join(leader), none);
    send_join(other);
    ASSERT_EQ(join(leader), none);
    ASSERT_EQ(await_join(other), none);
  }

  void form(ClassicMember& leader, ClassicMember& other) {
    join_both(leader, other);
    sync(leader);
    sync(other);
  }

  // The member sends heartbeats all the while. Gives the last one's error.
  template <class Member>
  ErrorCode stay(Member& member, std::chrono::seconds time) {
    for (; time > 1s; time -= 1s) {
      cluster_->pass(1s);
      heartbeat(member);
    }
    cluster_->pass(1s);
    return heartbeat(member);
  }

  // The consumer protocol.

  static ConsumerMember consumer(std::string id, std::optional<std::string> instance = {}) {
    ConsumerMember member{{group, std::move(id), 0, std::move(instance), std::nullopt, 30'000}};
    member.request.subscribed_topic_names.emplace(1, "orders");
    member.request.owned_partitions.emplace();
    return member;
  }

  // The member does not act on its assignment: it goes on saying that it owns what it did.
  ErrorCode heartbeat(ConsumerMember& member) {
    const auto response = call(member.request);
    if (response.error_code != none) return response.error_code;
    member.request.member_epoch = response.member_epoch;
    member.assigned.clear();
    for (const auto& topic : response.assignment.value_or(kafka::ConsumerGroupHeartbeatResponse::Assignment()).topics) {
      if (topic.topic_id == orders_) member.assigned = topic.partitions;
    }
    return none;
  }

  void obey(ConsumerMember& member) {
    ASSERT_EQ(heartbeat(member), none);
    member.request.owned_partitions = {{orders_, member.assigned}};
    ASSERT_EQ(heartbeat(member), none);
  }

  void leave(ConsumerMember& member, std::int32_t epoch = -1) {
    member.request.member_epoch = epoch;
    ASSERT_EQ(heartbeat(member), none);
  }

  // Offsets.

  static kafka::OffsetCommitRequest commit_request(Offset offset, std::int32_t generation = -1, std::string member = {},
                                                   std::int32_t partition = 0, std::string topic = "orders") {
    return {.group_id = group,
            .generation = generation,
            .member_id = std::move(member),
            .topics = {{.name = std::move(topic), .partitions = {{partition, offset}}}}};
  }

  ErrorCode commit(const kafka::OffsetCommitRequest& request, std::int16_t version = named_offsets_version) {
    return call(request, version).topics.at(0).partitions.at(0).error_code;
  }

  kafka::OffsetFetchResponse::Partition fetch(const std::string& topic = "orders", bool require_stable = false) {
    const kafka::OffsetFetchRequest request{group, {{{.name = topic, .partitions = {0}}}}, {}, require_stable};
    return call(request, 7).topics.at(0).partitions.at(0);
  }

  std::optional<SimulatedCluster> cluster_;
  std::list<ClassicMember> classic_members_;
  TopicId orders_;
  int coordinator_ = 0;
};

}  // namespace understudy
