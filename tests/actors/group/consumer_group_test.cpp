#include "tests/actors/group/group_fixture.hpp"

#include "protocol/kafka/topics.hpp"

namespace understudy {
namespace {

class ConsumerGroups : public GroupTest {
 protected:
  // Two members with two partitions each.
  void form(Properties settings = {}) {
    start(std::move(settings));
    obey(first_);
    obey(second_);
    obey(first_);
    obey(second_);
    ASSERT_EQ(state(), "consumer Stable");
  }

  kafka::ConsumerGroupDescribeResponse::Group describe() {
    return call(kafka::ConsumerGroupDescribeRequest{{group}}).groups.at(0);
  }

  ConsumerMember first_ = consumer("first");
  ConsumerMember second_ = consumer("second");
};

TEST_F(ConsumerGroups, APartitionMovesOnlyAfterItsOwnerLetsGo) {
  start();
  obey(first_);
  EXPECT_EQ(first_.assigned, (Indexes{0, 1, 2, 3}));
  const auto epoch = first_.request.member_epoch;
  obey(second_);
  EXPECT_EQ(second_.assigned, Indexes());

  ASSERT_EQ(heartbeat(first_), none);
  EXPECT_EQ(first_.assigned, (Indexes{0, 1}));
  EXPECT_EQ(first_.request.member_epoch, epoch);
  kill_coordinator();
  obey(second_);
  EXPECT_EQ(second_.assigned, Indexes());
  EXPECT_EQ(state(), "consumer Reconciling");

  obey(first_);
  EXPECT_EQ(first_.request.member_epoch, epoch + 1);
  obey(second_);
  EXPECT_EQ(second_.assigned, (Indexes{2, 3}));
  EXPECT_EQ(state(), "consumer Stable");
}

TEST_F(ConsumerGroups, AHeartbeatWithNothingNewGetsNoAssignment) {
  form();
  const auto response = call(kafka::ConsumerGroupHeartbeatRequest{group, "first", first_.request.member_epoch});
  EXPECT_EQ(response.error_code, none);
  EXPECT_EQ(response.heartbeat_interval_ms, 500);
  EXPECT_FALSE(response.assignment);
}

TEST_F(ConsumerGroups, BadRequestsGetKafkasErrors) {
  start({{"group.consumer.max.size", "1"}});
  const auto join_with = [this](auto change) {
    auto member = consumer("new");
    change(member.request);
    return heartbeat(member);
  };
  EXPECT_EQ(join_with([](auto& request) { request.member_id = " "; }), invalid_request);
  EXPECT_EQ(join_with([](auto& request) { request.rebalance_timeout_ms = -1; }), invalid_request);
  EXPECT_EQ(join_with([](auto& request) { request.subscribed_topic_names.reset(); }), invalid_request);
  EXPECT_EQ(join_with([](auto& request) { request.member_epoch = -2; }), invalid_request);
  EXPECT_EQ(join_with([](auto& request) { request.server_assignor = "sticky"; }), unsupported_assignor);
  EXPECT_EQ(join_with([](auto& request) { request.subscribed_topic_regex = "["; }), invalid_regular_expression);
  EXPECT_EQ(join_with([](auto& request) { request.member_epoch = 3; }), group_id_not_found);
  EXPECT_EQ(state(), "Dead");
  EXPECT_EQ(call(consumer("").request, 0).member_id.value().size(), 22);
  EXPECT_EQ(join_with([](auto&) {}), group_max_size_reached);
}

TEST_F(ConsumerGroups, AWrongEpochIsFencedUnlessTheMemberOnlyMissedAnAnswer) {
  form();
  auto stale = first_;
  --stale.request.member_epoch;
  auto greedy = stale;
  greedy.request.owned_partitions = {{orders_, {0, 1, 2}}};
  EXPECT_EQ(heartbeat(greedy), fenced_member_epoch);
  EXPECT_EQ(heartbeat(stale), none);
  ++stale.request.member_epoch;
  EXPECT_EQ(heartbeat(stale), fenced_member_epoch);
}

TEST_F(ConsumerGroups, ASilentMemberLosesItsPartitionsWithItsSession) {
  form();
  ASSERT_EQ(stay(first_, 44s), none);
  EXPECT_EQ(first_.assigned.size(), 2);
  ASSERT_EQ(stay(first_, 2s), none);
  EXPECT_EQ(first_.assigned.size(), 4);
  EXPECT_EQ(heartbeat(second_), unknown_member_id);
}

TEST_F(ConsumerGroups, AMemberThatDoesNotLetGoIsDroppedAtItsRebalanceTimeout) {
  start();
  obey(first_);
  obey(second_);
  EXPECT_EQ(stay(first_, 30s), none);
  EXPECT_EQ(stay(first_, 2s), unknown_member_id);
  obey(second_);
  EXPECT_EQ(second_.assigned.size(), 4);
}

TEST_F(ConsumerGroups, AStaticMemberThatSteppedOutComesBackToItsPartitions) {
  second_ = consumer("second", "b");
  form();
  const auto before = second_.assigned;
  const auto epoch = describe().group_epoch;
  auto successor = consumer("successor", "b");
  EXPECT_EQ(heartbeat(successor), unreleased_instance_id);
  leave(second_, -2);
  obey(successor);
  kill_coordinator();
  obey(successor);
  EXPECT_EQ(successor.assigned, before);
  EXPECT_EQ(describe().group_epoch, epoch);
  EXPECT_EQ(describe().members.size(), 2);
  EXPECT_EQ(heartbeat(second_), fenced_instance_id);
}

TEST_F(ConsumerGroups, MorePartitionsCauseARebalanceButNewLeadersDoNot) {
  form();
  const auto before = describe();
  kill_coordinator();
  cluster_->create_topic("unrelated");
  obey(first_);
  EXPECT_EQ(describe(), before);

  kafka::CreatePartitionsRequest growth;
  growth.topics.push_back({"orders", 6});
  ASSERT_EQ(call(growth).topics.at(0).error_code, none);
  cluster_->wait();
  obey(first_);
  EXPECT_EQ(first_.assigned.size(), 3);
}

TEST_F(ConsumerGroups, ARegexFollowsTopicsAsTheyComeAndGo) {
  start();
  first_.request.subscribed_topic_names->clear();
  first_.request.subscribed_topic_regex = "ord.*s";
  const auto topic_count = [this] {
    cluster_->pass(100ms);  // For the metadata to reach the coordinator.
    obey(first_);
    return describe().members.at(0).assignment.topics.size();
  };
  EXPECT_EQ(topic_count(), 1);
  cluster_->create_topic("orders-old");
  cluster_->create_topic("ordinals");
  EXPECT_EQ(topic_count(), 2);
  const auto epoch = describe().group_epoch;
  kill_coordinator();
  EXPECT_EQ(topic_count(), 2);
  EXPECT_EQ(describe().group_epoch, epoch);
  call(kafka::DeleteTopicsRequest{.topics = {{"ordinals"}}});
  cluster_->wait();
  EXPECT_EQ(topic_count(), 1);
}

TEST_F(ConsumerGroups, MembersChooseTheAssignorAndNewTargetsKeepTheirInterval) {
  start({{"group.consumer.assignment.interval.ms", "1000"}});
  obey(first_);
  EXPECT_EQ(describe().assignor, "uniform");
  second_.request.server_assignor = "range";
  obey(second_);
  EXPECT_EQ(describe().assignor, "range");
  EXPECT_EQ(state(), "consumer Assigning");
  ASSERT_EQ(stay(first_, 1s), none);
  EXPECT_EQ(first_.assigned, (Indexes{0, 1}));
}

TEST_F(ConsumerGroups, AnEarlierEpochMayCommitOnlyWhatTheMemberHasHeldSince) {
  form();
  const auto epoch = first_.request.member_epoch;
  leave(second_);
  obey(first_);
  EXPECT_EQ(commit(commit_request(1, epoch, "first", 0)), none);
  EXPECT_EQ(commit(commit_request(1, epoch, "first", 3)), stale_member_epoch);
  EXPECT_EQ(commit(commit_request(1, epoch + 1, "first", 3)), none);
  EXPECT_EQ(commit(commit_request(1, epoch + 2, "first", 0)), stale_member_epoch);
  EXPECT_EQ(commit(commit_request(1, epoch + 1, "first", 0), 8), unsupported_version);
  EXPECT_EQ(commit(commit_request(1)), unknown_member_id);
  EXPECT_EQ(call(kafka::OffsetFetchRequest{.groups = {{group, "first", epoch}}}).groups.at(0).error_code,
            stale_member_epoch);
}

TEST_F(ConsumerGroups, AnEmptyGroupChangesProtocolAndKeepsItsOffsets) {
  start({{"group.consumer.migration.policy", "disabled"}});
  obey(first_);
  ASSERT_EQ(commit(commit_request(7, first_.request.member_epoch, "first")), none);
  auto& old_style = classic();
  EXPECT_EQ(call(old_style.request).error_code, inconsistent_group_protocol);
  leave(first_);
  EXPECT_EQ(state(), "consumer Empty");

  ASSERT_EQ(join(old_style), none);
  sync(old_style);
  kill_coordinator();
  EXPECT_EQ(heartbeat(second_), group_id_not_found);
  ASSERT_EQ(leave(old_style), none);
  obey(second_);
  kill_coordinator();
  EXPECT_EQ(state(), "consumer Stable");
  EXPECT_EQ(fetch().offset, 7);
}

TEST_F(ConsumerGroups, AClassicGroupIsUpgradedAndDowngradedWithItsMembersInIt) {
  start();
  auto& old_style = classic();
  ASSERT_EQ(join(old_style), none);
  ASSERT_EQ(sync(old_style).size(), 4);

  obey(first_);
  EXPECT_EQ(first_.assigned, Indexes());
  EXPECT_EQ(heartbeat(old_style), rebalance_in_progress);
  EXPECT_EQ(commit(commit_request(1, 1, old_style.joined.member_id), 7), none);

  // Being cooperative, it joins once to learn what it must give up, and once more when it has.
  old_style.request.protocols[0].metadata = subscription({0, 1, 2, 3});
  ASSERT_EQ(join(old_style), none);
  EXPECT_EQ(sync(old_style), (Indexes{0, 1}));
  kill_coordinator();
  obey(first_);
  EXPECT_EQ(first_.assigned, Indexes());
  old_style.request.protocols[0].metadata = subscription({0, 1});
  ASSERT_EQ(join(old_style), none);
  EXPECT_EQ(sync(old_style), (Indexes{0, 1}));
  obey(first_);
  EXPECT_EQ(first_.assigned, (Indexes{2, 3}));
  EXPECT_EQ(heartbeat(old_style), none);
  EXPECT_EQ(state(), "consumer Stable");

  leave(first_);
  kill_coordinator();
  EXPECT_EQ(state(), "classic PreparingRebalance");
  EXPECT_EQ(heartbeat(old_style), rebalance_in_progress);
  ASSERT_EQ(join(old_style), none);
  EXPECT_EQ(sync(old_style).size(), 4);
}

TEST_F(ConsumerGroups, AGroupThatIsNotOfConsumersIsNotUpgraded) {
  start();
  auto& worker = classic();
  worker.request.protocol_type = "connect";
  ASSERT_EQ(join(worker), none);
  EXPECT_EQ(heartbeat(first_), group_id_not_found);
  EXPECT_EQ(heartbeat(worker), none);
}

}  // namespace
}  // namespace understudy
