#include "tests/actors/group/group_fixture.hpp"

namespace understudy {
namespace {

using ClassicGroups = GroupTest;

TEST_F(ClassicGroups, AJoinMovesTheGroupThroughItsStatesAndOnlyTheLeaderSeesTheMembers) {
  start();
  auto& first = classic();
  auto& second = classic();
  ASSERT_EQ(join(first), none);
  EXPECT_TRUE(first.joined.member_id.starts_with("test-"));
  EXPECT_EQ(state(), "classic CompletingRebalance");
  EXPECT_EQ(sync(first), (Indexes{0, 1, 2, 3}));
  EXPECT_EQ(state(), "classic Stable");

  send_join(second);
  EXPECT_EQ(state(), "classic PreparingRebalance");
  EXPECT_EQ(heartbeat(first), rebalance_in_progress);
  EXPECT_EQ(call(sync_request(first)).error_code, rebalance_in_progress);
  ASSERT_EQ(join(first), none);
  ASSERT_EQ(await_join(second), none);
  EXPECT_EQ(second.joined.generation, 2);
  EXPECT_EQ(second.joined.leader, first.joined.member_id);
  EXPECT_EQ(first.joined.members.size(), 2);
  EXPECT_TRUE(second.joined.members.empty());

  second.waiting->send(sync_request(second));
  EXPECT_FALSE(second.waiting->receive_frame(1s));
  EXPECT_EQ(sync(first).size(), 2);
  EXPECT_FALSE(second.waiting->receive<kafka::SyncGroupResponse>().assignment.empty());

  EXPECT_EQ(leave(first), none);
  EXPECT_EQ(leave(second), none);
  EXPECT_EQ(state(), "classic Empty");
}

TEST_F(ClassicGroups, BadRequestsGetKafkasErrors) {
  start();
  auto& member = classic();
  const auto join_with = [&](auto change) {
    auto request = classic().request;
    change(request);
    return call(request).error_code;
  };
  EXPECT_EQ(join_with([](auto& request) { request.group_id = ""; }), invalid_group_id);
  EXPECT_EQ(join_with([](auto& request) { request.session_timeout_ms = 5999; }), invalid_session_timeout);
  EXPECT_EQ(join_with([](auto& request) { request.member_id = "ghost"; }), unknown_member_id);
  EXPECT_EQ(join_with([](auto& request) { request.protocols.clear(); }), inconsistent_group_protocol);
  ASSERT_EQ(join(member), none);
  EXPECT_EQ(join_with([](auto& request) { request.protocol_type = "connect"; }), inconsistent_group_protocol);
  EXPECT_EQ(join_with([](auto& request) { request.protocols[0].name = "other"; }), inconsistent_group_protocol);
  EXPECT_EQ(cluster_->call(coordinator_ % 3 + 1, member.request).error_code, not_coordinator);

  auto wrong_protocol = sync_request(member);
  wrong_protocol.protocol_name = "other";
  EXPECT_EQ(call(wrong_protocol).error_code, inconsistent_group_protocol);
  ++member.joined.generation;
  EXPECT_EQ(heartbeat(member), illegal_generation);
  member.joined.member_id = "ghost";
  EXPECT_EQ(heartbeat(member), unknown_member_id);
  EXPECT_EQ(leave(member), unknown_member_id);
}

TEST_F(ClassicGroups, MembersVoteAmongTheProtocolsThatAllSupport) {
  start();
  auto& leader = classic({"range", "sticky"});
  auto& second = classic({"custom", "sticky", "range"});
  auto& third = classic({"sticky", "range"});
  ASSERT_EQ(join(leader), none);
  EXPECT_EQ(leader.joined.protocol_name, "range");
  send_join(second);
  send_join(third);
  ASSERT_EQ(join(leader), none);
  EXPECT_EQ(leader.joined.protocol_name, "sticky");
}

TEST_F(ClassicGroups, OldVersionsJoinInOneStepAndAVanishedOneIsDroppedWithItsSession) {
  start();
  auto& leader = classic();
  ASSERT_EQ(join(leader), none);
  sync(leader);
  cluster_->connect(coordinator_).send(classic().request, 0);
  cluster_->pass(50ms);
  ASSERT_EQ(join(leader), none);
  EXPECT_EQ(sync(leader).size(), 2);
  EXPECT_EQ(stay(leader, 9s), none);
  EXPECT_EQ(stay(leader, 2s), rebalance_in_progress);
}

TEST_F(ClassicGroups, AnAbandonedMemberIdHoldsUpARebalanceOnlyForItsSession) {
  start();
  auto& member = classic();
  ASSERT_EQ(join(member), none);
  sync(member);
  EXPECT_EQ(call(classic().request).error_code, member_id_required);
  send_join(member);
  EXPECT_FALSE(member.waiting->receive_frame(9s));
  EXPECT_TRUE(member.waiting->receive_frame(2s));
}

TEST_F(ClassicGroups, AMemberThatDoesNotJoinAgainIsDroppedAtTheRebalanceTimeout) {
  start();
  auto& leader = classic();
  auto& other = classic();
  form(leader, other);
  send_join(leader);
  EXPECT_EQ(stay(other, 29s), rebalance_in_progress);
  EXPECT_EQ(stay(other, 2s), unknown_member_id);
  ASSERT_EQ(await_join(leader), none);
  EXPECT_EQ(leader.joined.members.size(), 1);
}

TEST_F(ClassicGroups, ALeaderThatNeverSyncsIsDroppedDespiteItsHeartbeats) {
  start();
  auto& leader = classic();
  auto& other = classic();
  join_both(leader, other);
  other.waiting->send(sync_request(other));
  EXPECT_EQ(stay(leader, 29s), none);
  EXPECT_EQ(stay(leader, 2s), unknown_member_id);
  EXPECT_EQ(other.waiting->receive<kafka::SyncGroupResponse>().error_code, rebalance_in_progress);
  ASSERT_EQ(join(other), none);
  EXPECT_EQ(sync(other).size(), 4);
}

TEST_F(ClassicGroups, TheFirstRebalanceWaitsAsLongAsMembersKeepComing) {
  start({{"group.initial.rebalance.delay.ms", "3000"}});
  auto& first = classic();
  auto& second = classic();
  send_join(first);
  cluster_->pass(2s);
  send_join(second);
  EXPECT_FALSE(first.waiting->receive_frame(3s));
  ASSERT_EQ(await_join(first), none);
  EXPECT_EQ(first.joined.generation, 1);
  EXPECT_EQ(first.joined.members.size(), 2);
}

TEST_F(ClassicGroups, AFollowerCausesARebalanceOnlyWhenItsMetadataChanges) {
  start();
  auto& leader = classic();
  auto& other = classic();
  form(leader, other);
  ASSERT_EQ(join(other), none);
  EXPECT_EQ(other.joined.generation, 2);
  EXPECT_EQ(heartbeat(leader), none);

  // A cooperative member does this once it has given up partitions.
  other.request.protocols[0].metadata = subscription({1});
  send_join(other);
  EXPECT_EQ(heartbeat(leader), rebalance_in_progress);
}

TEST_F(ClassicGroups, AStaticMemberReturnsWithoutARebalanceAndFencesItsPredecessor) {
  start();
  auto& leader = classic({"range"}, "a");
  auto& other = classic();
  form(leader, other);
  const auto before = sync(leader);
  auto& successor = classic({"range"}, "a");
  ASSERT_EQ(join(successor), none);
  EXPECT_TRUE(successor.joined.skip_assignment);
  EXPECT_EQ(sync(successor), before);
  EXPECT_EQ(heartbeat(other), none);
  EXPECT_EQ(heartbeat(leader), fenced_instance_id);

  kill_coordinator();
  EXPECT_EQ(heartbeat(successor), none);
  const auto old_client = call(classic({"range"}, "a").request, 8);
  EXPECT_NE(old_client.leader, old_client.member_id);
  EXPECT_EQ(call(kafka::LeaveGroupRequest{group, "", {{"", "a"}}}).members.at(0).error_code, none);
  EXPECT_EQ(heartbeat(other), rebalance_in_progress);
}

TEST_F(ClassicGroups, AFullGroupRefusesNewcomers) {
  start({{"group.max.size", "2"}});
  form(classic(), classic());
  EXPECT_EQ(call(classic().request).error_code, group_max_size_reached);
  EXPECT_EQ(state(), "classic Stable");
}

TEST_F(ClassicGroups, NoChangeOfLeaderCausesARebalance) {
  start();
  auto& leader = classic();
  auto& other = classic();
  form(leader, other);
  const auto before = sync(other);
  cluster_->inject(FaultKind::kill, "broker:" + std::to_string(coordinator_ % 3 + 1));
  cluster_->heal();
  kill_coordinator();
  EXPECT_EQ(heartbeat(leader), none);
  EXPECT_EQ(sync(other), before);
  // The new coordinator keeps sessions too.
  EXPECT_EQ(stay(leader, 11s), rebalance_in_progress);
}

TEST_F(ClassicGroups, ADeposedCoordinatorSendsWaitingMembersAway) {
  start();
  form(classic(), classic());
  auto& newcomer = classic();
  send_join(newcomer);
  cluster_->inject(FaultKind::isolate, "broker:" + std::to_string(coordinator_));
  cluster_->wait({Condition::Kind::leader, {std::string(offsets_topic), 0}, NodeId{coordinator_}});
  cluster_->heal();
  EXPECT_EQ(await_join(newcomer), not_coordinator);
}

TEST_F(ClassicGroups, AreDescribedListedAndDeletedOnceEmpty) {
  start();
  auto& member = classic();
  ASSERT_EQ(join(member), none);
  sync(member);
  const auto described = call(kafka::DescribeGroupsRequest{{group, "other"}}).groups;
  EXPECT_EQ(described.at(0).protocol_name, "range");
  EXPECT_EQ(described[0].members.at(0).metadata, subscription());
  EXPECT_EQ(described.at(1).error_code, group_id_not_found);
  const auto missing = call(kafka::DescribeGroupsRequest{{"other"}}, 5).groups.at(0);
  EXPECT_EQ(missing.error_code, none);
  EXPECT_EQ(missing.state, "Dead");
  EXPECT_EQ(call(kafka::ListGroupsRequest{{"STABLE"}, {"Classic"}}).groups.size(), 1);
  EXPECT_TRUE(call(kafka::ListGroupsRequest{{"Empty"}}).groups.empty());

  const auto remove = [this] { return call(kafka::DeleteGroupsRequest{{group}}).groups.at(0).error_code; };
  EXPECT_EQ(remove(), non_empty_group);
  ASSERT_EQ(commit(commit_request(5, 1, member.joined.member_id)), none);
  ASSERT_EQ(leave(member), none);
  EXPECT_EQ(remove(), none);
  kill_coordinator();
  EXPECT_EQ(remove(), group_id_not_found);
  EXPECT_EQ(fetch().offset, -1);
}

}  // namespace
}  // namespace understudy
