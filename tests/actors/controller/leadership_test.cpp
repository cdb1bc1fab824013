// The rules of preferred and unclean elections, controlled shutdown, failed directories and reassignment.
#include "protocol/kafka/leadership.hpp"

#include "actors/controller/commands.hpp"
#include "actors/controller/mailboxes.hpp"
#include "tests/actors/controller/core_fixture.hpp"

namespace understudy {
namespace {

using kafka::AlterPartitionReassignmentsRequest;
using kafka::ElectLeadersRequest;
using Numbers = std::vector<int>;

constexpr std::int8_t preferred = 0;
constexpr std::int8_t unclean = 1;

class Leadership : public CoreFixture {
 protected:
  Leadership() { start({4, 5}); }

  // As the partition's leader would ask.
  ErrorCode set_isr(const PartitionId& id, const Numbers& isr) {
    const auto leader = state(id).leader;
    IsrProposal proposal{id, state(id).leader_epoch, state(id).partition_epoch};
    for (const auto broker : ids(isr)) proposal.isr.push_back({broker, image.live_epoch(broker)});
    const AlterPartition request{image.live_epoch(leader), {proposal}};
    return decide([&](Draft& draft) { return decide_alter_partition(draft, leader, request); }).outcomes.at(0).error;
  }

  ErrorCode elect(std::int8_t type, const std::string& topic = "t", std::int32_t index = 0) {
    ElectLeadersRequest request{type};
    request.topics.emplace().push_back({topic, {index}});
    return serve(request).topics.at(0).partitions.at(0).error_code;
  }

  ErrorCode reassign(const std::optional<Numbers>& target, const std::string& topic = "t", bool any_factor = true) {
    AlterPartitionReassignmentsRequest::Partition partition;
    if (target) partition.replicas = ids(*target);
    const AlterPartitionReassignmentsRequest request{.allow_replication_factor_change = any_factor,
                                                     .topics = {{topic, {partition}}}};
    return serve(request).topics.at(0).partitions.at(0).error_code;
  }
  ErrorCode move(const Numbers& target) { return reassign(target); }
  ErrorCode cancel() { return reassign(std::nullopt); }

  ControlledShutdownReply shut_down(int broker) {
    const ControlledShutdown request{image.live_epoch(NodeId{broker})};
    return decide([&](Draft& draft) { return decide_controlled_shutdown(draft, NodeId{broker}, request); });
  }

  ErrorCode fail_directory(int broker, const PartitionId& id) {
    const ReplicasFailed request{image.live_epoch(NodeId{broker}), {id}};
    return decide([&](Draft& draft) { return decide_replicas_failed(draft, NodeId{broker}, request); }).error;
  }

  Failure prefer(int broker) {
    return decide([&](Draft& draft) { return decide_prefer(draft, {"t", 0, NodeId{broker}}); });
  }

  Failure forget(int broker) {
    return decide([&](Draft& draft) { return decide_forget_broker(draft, NodeId{broker}); });
  }

  // Such as "2,3,1 +3 -1".
  [[nodiscard]] std::string assignment_of(const PartitionId& id) const {
    const auto& now = state(id);
    auto replicas = join(now.replicas, ",");
    if (!now.is_being_reassigned()) return replicas;
    return replicas + " +" + join(now.adding_replicas, ",") + " -" + join(now.removing_replicas, ",");
  }

  // The partitions that the last decision tells this broker to delete.
  [[nodiscard]] std::vector<PartitionId> stopped_on(int broker) const {
    for (const auto& command : change_commands(image, records, NodeId{broker}, {})) {
      if (const auto* stop = command.get_if<StopReplica>()) return stop->partitions;
    }
    return {};
  }

  [[nodiscard]] std::string last_election() const {
    const auto& report = notes.elections.at(0);
    auto text = std::string(wording(report.trigger).name) + " " + std::string(wording(report.strategy).name);
    for (const auto& [broker, reason] : report.passed_over) {
      text += " " + std::to_string(raw(broker)) + ":" + std::string(wording(reason).name);
    }
    std::ranges::replace(text, '-', '_');
    return text;
  }
};

using RequestedElections = Leadership;

TEST_F(RequestedElections, ThePreferredReplicaLeadsOnlyFromWithinTheIsr) {
  const auto id = create_on("t", {1, 2, 3});
  EXPECT_EQ(elect(preferred), ErrorCode::election_not_needed);
  kill({1});
  start({1});
  EXPECT_EQ(elect(preferred), ErrorCode::preferred_leader_not_available);
  set_isr(id, {2, 3, 1});
  EXPECT_EQ(elect(preferred), ErrorCode::none);
  EXPECT_EQ(summary_of(id), "leader 1, epoch 2, isr 2,3,1");
  EXPECT_EQ(notes.elections.at(0).strategy, ElectionStrategy::preferred_replica);
}

TEST_F(RequestedElections, AnOperatorMayElectUncleanlyWhereTheTopicDoesNot) {
  const auto id = create_on("t", {1, 2, 3});
  EXPECT_EQ(elect(unclean), ErrorCode::election_not_needed);
  kill({2, 3});
  kill({1});
  EXPECT_EQ(elect(unclean), ErrorCode::eligible_leaders_not_available);
  start({3});
  EXPECT_EQ(elect(preferred), ErrorCode::preferred_leader_not_available);
  EXPECT_EQ(elect(unclean), ErrorCode::none);
  EXPECT_EQ(summary_of(id), "leader 3, epoch 3, isr 3");
  EXPECT_TRUE(notes.elections.at(0).unclean);
}

TEST_F(RequestedElections, ARequestForAllLeavesOutThoseThatNeedNone) {
  create({.name = "t", .assignments = {{0, ids({2, 1})}, {1, ids({1, 2})}}});
  kill({1});
  const auto partitions = serve(ElectLeadersRequest{}).topics.at(0).partitions;
  ASSERT_EQ(partitions.size(), 1);
  EXPECT_EQ(partitions[0].index, 1);
}

TEST_F(RequestedElections, NonsenseIsRefused) {
  create_on("t", {1});
  EXPECT_EQ(elect(preferred, "other"), ErrorCode::unknown_topic_or_partition);
  EXPECT_EQ(elect(unclean, "t", -1), ErrorCode::unknown_topic_or_partition);
  EXPECT_EQ(elect(7), ErrorCode::invalid_request);
}

TEST_F(RequestedElections, PreferReordersAndElectsInOneRecord) {
  const auto id = create_on("t", {1, 2, 3});
  EXPECT_FALSE(prefer(3));
  EXPECT_EQ(records.size(), 1);
  EXPECT_EQ(assignment_of(id), "3,1,2");
  EXPECT_EQ(summary_of(id), "leader 3, epoch 1, isr 1,2,3");
  EXPECT_FALSE(prefer(3));
  EXPECT_TRUE(records.empty());
}

TEST_F(RequestedElections, PreferSaysWhyItCannotAndChangesNothing) {
  const auto id = create_on("t", {1, 2, 3});
  set_isr(id, {1, 2});
  kill({2});
  EXPECT_EQ(prefer(2).message, "broker 2 cannot lead t-0: it is down");
  EXPECT_EQ(prefer(3).message, "broker 3 cannot lead t-0: it is not in the ISR (1)");
  EXPECT_EQ(prefer(4).message, "broker 4 has no replica of t-0; its replicas are 1,2,3");
  EXPECT_EQ(assignment_of(id), "1,2,3");
  move({1, 4});
  EXPECT_EQ(prefer(1).code, ErrorCode::reassignment_in_progress);
}

TEST_F(RequestedElections, TheBalanceCheckActsOnlyAboveThePercentageOfEachBroker) {
  NewTopic topic{.name = "t"};
  for (std::int32_t index = 0; index < 10; ++index) topic.assignments.push_back({index, ids({1, 2})});
  const auto topic_id = create(topic).topic_id;
  kill({1});
  start({1});
  const auto rebalanced = [this] {
    decide([](Draft& draft) { return decide_rebalance(draft), true; });
    return records.size();
  };
  EXPECT_EQ(rebalanced(), 0);
  for (std::int32_t index = 0; index < 9; ++index) set_isr({topic_id, index}, {2, 1});
  EXPECT_EQ(rebalanced(), 9);
  set_isr({topic_id, 9}, {2, 1});
  EXPECT_EQ(rebalanced(), 0);
  settings.controller.imbalance_percentage = 9;
  EXPECT_EQ(rebalanced(), 1);
}

TEST_F(RequestedElections, AReportSaysWhyEachOtherReplicaWasPassedOver) {
  const auto id = create_on("t", {1, 2, 3, 4, 5});
  set_isr(id, {1, 3, 4, 5});
  fail_directory(3, id);
  EXPECT_TRUE(notes.elections.empty());
  kill({1});
  EXPECT_EQ(last_election(),
            "broker_failed offline 1:broker_down 2:not_in_isr 3:log_directory_failed 5:later_in_assignment");
}

using ControlledShutdowns = Leadership;

TEST_F(ControlledShutdowns, HandOverWhatTheyCanAndNameTheRest) {
  const auto led = create_on("led", {1, 3, 2});
  const auto followed = create_on("followed", {2, 1});
  const auto single = create_on("single", {1});
  const auto alone = create_on("alone", {1, 2}, true);
  set_isr(alone, {1});
  EXPECT_EQ(shut_down(1).still_led, std::vector{alone});
  EXPECT_EQ(summary_of(led), "leader 3, epoch 1, isr 3,2");
  EXPECT_EQ(summary_of(followed), "leader 2, epoch 1, isr 2");
  EXPECT_EQ(summary_of(single), "leader 1, epoch 0, isr 1");
  EXPECT_EQ(summary_of(alone), "leader 1, epoch 0, isr 1");

  set_isr(alone, {1, 2});
  EXPECT_TRUE(shut_down(1).still_led.empty());
  EXPECT_EQ(summary_of(alone), "leader 2, epoch 1, isr 2");
  kill({1});
  EXPECT_EQ(summary_of(led), "leader 3, epoch 1, isr 3,2");
  EXPECT_EQ(summary_of(single), "leader -1, epoch 1, isr 1");
}

TEST_F(ControlledShutdowns, AStoppingBrokerGetsNothingNewUntilItRegistersAgain) {
  const auto id = create_on("t", {2, 1});
  shut_down(1);
  EXPECT_EQ(set_isr(id, {2, 1}), ErrorCode::ineligible_replica);
  EXPECT_EQ(summary_of(create_on("assigned", {1, 2})), "leader 2, epoch 0, isr 2");
  const auto placed = create({"placed", 20, 4}).topic_id;
  for (std::int32_t index = 0; index < 20; ++index)
    EXPECT_FALSE(has_broker(state({placed, index}).replicas, NodeId{1}));
  start({1});
  EXPECT_EQ(set_isr(id, {2, 1}), ErrorCode::none);
}

TEST_F(ControlledShutdowns, AnOldRegistrationIsRefused) {
  const auto id = create_on("t", {1, 2});
  const ControlledShutdown old{image.live_epoch(NodeId{2})};
  start({2});
  EXPECT_EQ(decide([&](Draft& draft) { return decide_controlled_shutdown(draft, NodeId{2}, old); }).error,
            ErrorCode::stale_broker_epoch);
  EXPECT_EQ(set_isr(id, {1, 2}), ErrorCode::none);
}

using FailedDirectories = Leadership;

TEST_F(FailedDirectories, TakeOnlyTheirOwnReplicasOffline) {
  const auto failed = create_on("failed", {1, 2});
  const auto other = create_on("other", {1, 2});
  EXPECT_EQ(fail_directory(1, failed), ErrorCode::none);
  EXPECT_EQ(summary_of(failed), "leader 2, epoch 1, isr 2");
  EXPECT_EQ(state(failed).offline_replicas, ids({1}));
  EXPECT_EQ(summary_of(other), "leader 1, epoch 0, isr 1,2");
  EXPECT_EQ(set_isr(failed, {2, 1}), ErrorCode::ineligible_replica);
  fail_directory(1, failed);
  EXPECT_TRUE(records.empty());
}

TEST_F(FailedDirectories, StayOfflineUntilTheBrokerRegistersWithoutThem) {
  const auto id = create_on("t", {1}, true);
  fail_directory(1, id);
  fail_over();
  enrol(1).offline = {id};
  notice();
  EXPECT_EQ(summary_of(id), "leader -1, epoch 1, isr 1");
  start({1});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 2, isr 1");
  EXPECT_TRUE(state(id).offline_replicas.empty());
}

using Reassignments = Leadership;

TEST_F(Reassignments, GrowThenWaitForTheWholeTargetThenShrink) {
  const auto id = create_on("t", {1, 2, 3});
  EXPECT_EQ(move({3, 4, 5}), ErrorCode::none);
  EXPECT_EQ(assignment_of(id), "3,4,5,1,2 +4,5 -1,2");
  EXPECT_EQ(summary_of(id), "leader 1, epoch 1, isr 1,2,3");
  EXPECT_EQ(serve(kafka::ListPartitionReassignmentsRequest{}).topics.at(0).partitions.at(0).adding_replicas,
            ids({4, 5}));
  set_isr(id, {1, 4, 5});
  EXPECT_EQ(assignment_of(id), "3,4,5,1,2 +4,5 -1,2");
  set_isr(id, {1, 4, 5, 3});
  EXPECT_EQ(assignment_of(id), "3,4,5");
  EXPECT_EQ(summary_of(id), "leader 3, epoch 2, isr 4,5,3");
  EXPECT_EQ(last_election(),
            "reassignment reassignment 4:later_in_assignment 5:later_in_assignment 1:being_removed 2:being_removed");
  EXPECT_EQ(notes.events.at(0).text, "Reassignment finished: replicas 3,4,5,1,2 are now 3,4,5");
  EXPECT_EQ(stopped_on(2), std::vector{id});
  EXPECT_TRUE(stopped_on(3).empty());
  EXPECT_TRUE(serve(kafka::ListPartitionReassignmentsRequest{}).topics.empty());
}

TEST_F(Reassignments, ANewOrderOrFewerReplicasFinishAtOnceAndKeepTheLeader) {
  const auto id = create_on("t", {1, 2, 3});
  move({3, 2, 1});
  EXPECT_EQ(assignment_of(id), "3,2,1");
  EXPECT_EQ(summary_of(id), "leader 1, epoch 1, isr 1,2,3");
  EXPECT_EQ(reassign(Numbers{2, 1}, "t", false), ErrorCode::invalid_replication_factor);
  move({2, 1});
  EXPECT_EQ(assignment_of(id), "2,1");
  EXPECT_EQ(summary_of(id), "leader 1, epoch 2, isr 1,2");
}

TEST_F(Reassignments, ACancelDeletesTheNewReplicasAndKeepsTheWorkingOrder) {
  const auto id = create_on("t", {1, 2, 3});
  EXPECT_EQ(cancel(), ErrorCode::no_reassignment_in_progress);
  move({3, 4, 5});
  set_isr(id, {1, 2, 3, 4});
  EXPECT_EQ(cancel(), ErrorCode::none);
  EXPECT_EQ(assignment_of(id), "3,1,2");
  EXPECT_EQ(summary_of(id), "leader 1, epoch 2, isr 1,2,3");
  EXPECT_EQ(stopped_on(4), std::vector{id});
  EXPECT_EQ(stopped_on(5), std::vector{id});
}

TEST_F(Reassignments, ANewTargetIsMeasuredAgainstTheOriginAndReplacesAnUnwantedLeader) {
  const auto id = create_on("t", {1, 2});
  move({3, 4});
  set_isr(id, {1, 2, 3});
  elect(preferred);
  move({5, 4});
  EXPECT_EQ(assignment_of(id), "5,4,1,2 +5,4 -1,2");
  EXPECT_EQ(summary_of(id), "leader 1, epoch 3, isr 1,2");
  EXPECT_EQ(stopped_on(3), std::vector{id});
}

TEST_F(Reassignments, ACancelThatWouldDropTheWholeIsrNeedsUncleanElections) {
  for (const bool allowed : {false, true}) {
    const std::string name = allowed ? "unclean" : "clean";
    const auto id = create_on(name, {1, 2}, allowed);
    reassign(Numbers{3, 4}, name);
    set_isr(id, {1, 3});
    elect(preferred, name);
    set_isr(id, {3});
    EXPECT_EQ(reassign(std::nullopt, name), allowed ? ErrorCode::none : ErrorCode::invalid_replica_assignment);
    EXPECT_EQ(state(id).isr, ids({allowed ? 1 : 3}));
  }
}

TEST_F(Reassignments, BadTargetsChangeNothing) {
  create_on("t", {1, 2});
  for (const auto& target : std::vector<Numbers>{{}, {1, 1}, {1, -1}, {1, 9}}) {
    EXPECT_EQ(move(target), ErrorCode::invalid_replica_assignment);
    EXPECT_TRUE(records.empty());
  }
  EXPECT_EQ(reassign(Numbers{1}, "other"), ErrorCode::unknown_topic_or_partition);
}

TEST_F(Reassignments, OutliveTheDeathsOfOldAndNewReplicas) {
  const auto id = create_on("t", {1, 2});
  kill({3});
  move({2, 3});
  kill({1});
  start({3});
  set_isr(id, {2, 3});
  EXPECT_EQ(assignment_of(id), "2,3");
  start({1});
  EXPECT_TRUE(full_commands(image, NodeId{1}, {}).at(1).get_if<LeaderAndIsr>()->partitions.empty());
}

TEST_F(Reassignments, ASuccessorFinishesFromAnyPrefixOfTheLastDecision) {
  policy = zookeeper_policy(Profile::kafka);
  const auto id = create_on("t", {1, 2});
  move({3, 4});
  const auto before = log.size();
  set_isr(id, {1, 2, 3, 4});
  const auto whole = log;
  for (auto kept = before + 1; kept <= whole.size(); ++kept) {
    log = whole;
    log.resize(kept);
    fail_over();
    EXPECT_EQ(assignment_of(id), "3,4");
    EXPECT_EQ(state(id).isr, ids({3, 4}));
    EXPECT_EQ(state(id).leader, NodeId{3});
  }
}

TEST_F(Reassignments, DeletingTheTopicDeletesOldAndNewReplicas) {
  const auto id = create_on("t", {1});
  move({2});
  serve(kafka::DeleteTopicsRequest{.topics = {{"t"}}});
  EXPECT_EQ(stopped_on(1), std::vector{id});
  EXPECT_EQ(stopped_on(2), std::vector{id});
  EXPECT_TRUE(serve(kafka::ListPartitionReassignmentsRequest{}).topics.empty());
  EXPECT_EQ(cancel(), ErrorCode::unknown_topic_or_partition);
}

TEST_F(Reassignments, NewPartitionsTakeTheReplicationFactorOfTheTarget) {
  const auto id = create_on("t", {1, 2});
  move({3, 4});
  EXPECT_EQ(serve(kafka::CreatePartitionsRequest{{{"t", 2}}}).topics.at(0).error_code, ErrorCode::none);
  EXPECT_EQ(state({id.topic, 1}).replicas.size(), 2);
  EXPECT_EQ(assignment_of(id), "3,4,1,2 +3,4 -1,2");
}

TEST_F(Reassignments, AnEditedAssignmentIsTakenWholeOrNotAtAll) {
  const auto topic = create({.name = "t", .assignments = {{0, ids({1, 2})}, {1, ids({1, 2})}}}).topic_id;
  const auto edit = [this](const Assignment& edited) {
    return decide([&](Draft& draft) { return decide_edited_assignment(draft, "t", edited); });
  };
  EXPECT_TRUE(edit({ids({2, 1}), ids({9})}).message.starts_with("Partition 1: "));
  EXPECT_TRUE(records.empty());
  EXPECT_EQ(edit({ids({2, 1})}).code, ErrorCode::invalid_partitions);
  EXPECT_FALSE(edit({ids({2, 1}), ids({1, 3}), ids({4})}));
  EXPECT_EQ(assignment_of({topic, 0}), "2,1");
  EXPECT_EQ(assignment_of({topic, 1}), "1,3,2 +3 -2");
  EXPECT_EQ(summary_of({topic, 2}), "leader 4, epoch 0, isr 4");
}

using ForgottenBrokers = Leadership;

TEST_F(ForgottenBrokers, MustBeDownAndEmptyAndThenGetNoReplicaAndHoldUpNoDeletion) {
  const auto id = create_on("t", {1, 5});
  EXPECT_EQ(forget(5).message, "broker 5 is still registered; stop it first");
  kill({5});
  EXPECT_EQ(forget(5).message, "broker 5 still has a replica of t-0; reassign its replicas first");
  serve(kafka::DeleteTopicsRequest{.topics = {{"t"}}});
  decide([&](Draft& draft) { return decide_replicas_stopped(draft, NodeId{1}, {{id}}), true; });
  EXPECT_NE(image.find_topic(id.topic), nullptr);
  EXPECT_FALSE(forget(5));
  EXPECT_EQ(image.find_topic(id.topic), nullptr);
  fail_over();
  EXPECT_EQ(create({"wide", 1, 5}).error_code, ErrorCode::invalid_replication_factor);
}

// The epochs are those of Kafka 3.9 with ZooKeeper.
class KafkaProfile : public Leadership {
 protected:
  KafkaProfile() { policy = zookeeper_policy(Profile::kafka); }
};

TEST_F(KafkaProfile, OfMembersThatFailTogetherOnlyTheLastCanLeadAgain) {
  const auto id = create_on("t", {2, 1});
  kill({1, 2});
  EXPECT_EQ(summary_of(id), "leader -1, epoch 2, isr 2");
  start({1});
  EXPECT_EQ(summary_of(id), "leader -1, epoch 2, isr 2");
}

TEST_F(KafkaProfile, AnElectionDropsFailedMembersAtOnceButFollowersLeaveInTurn) {
  const auto led = create_on("led", {1, 2, 3});
  const auto followed = create_on("followed", {3, 2, 1});
  kill({1, 2});
  EXPECT_EQ(summary_of(led), "leader 3, epoch 1, isr 3");
  EXPECT_EQ(summary_of(followed), "leader 3, epoch 2, isr 3");
  EXPECT_EQ(change_commands(image, records, NodeId{3}, {}).at(0).get_if<LeaderAndIsr>()->partitions.size(), 2);
}

TEST_F(KafkaProfile, ANewControllerDropsADeadLeaderBeforeItElects) {
  const auto shared = create_on("shared", {1, 2});
  const auto alone = create_on("alone", {1});
  registered.erase(1);
  fail_over();
  EXPECT_EQ(summary_of(shared), "leader 2, epoch 2, isr 2");
  EXPECT_EQ(notes.elections.at(0).trigger, ElectionTrigger::controller_failover);
  EXPECT_EQ(summary_of(alone), "leader -1, epoch 1, isr 1");
  fail_over();
  EXPECT_EQ(summary_of(alone), "leader -1, epoch 2, isr 1");
}

TEST_F(KafkaProfile, ABounceCostsTwoEpochsAndALostLogNeverStays) {
  const auto alone = create_on("alone", {1});
  start({1});
  EXPECT_EQ(summary_of(alone), "leader 1, epoch 2, isr 1");
  const auto id = create_on("t", {2, 3});
  registered.erase(2);
  enrol(3).damaged = {id};
  notice();
  EXPECT_EQ(summary_of(id), "leader -1, epoch 1, isr 2");
}

TEST_F(KafkaProfile, EachRemovedReplicaCostsAnEpoch) {
  const auto id = create_on("t", {1, 2, 3});
  move({3, 4, 5});
  set_isr(id, {1, 2, 3, 4, 5});
  EXPECT_EQ(summary_of(id), "leader 3, epoch 4, isr 3,4,5");
}

TEST_F(KafkaProfile, AnOfflinePartitionsMoveEndsInTheSameEpoch) {
  const auto id = create_on("t", {1});
  kill({1});
  move({2, 1});
  EXPECT_EQ(summary_of(id), "leader -1, epoch 2, isr 1");
  cancel();
  EXPECT_EQ(summary_of(id), "leader -1, epoch 2, isr 1");
  EXPECT_EQ(stopped_on(2), std::vector{id});
}

TEST_F(KafkaProfile, AMoveCostsAnEpochAtFailoverAndWhenATargetBrokerStarts) {
  const auto id = create_on("t", {1});
  move({2});
  kill({2});
  fail_over();
  EXPECT_EQ(summary_of(id), "leader 1, epoch 2, isr 1");
  start({2});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 3, isr 1");
}

TEST(MergedMailboxes, KeepTheOrderOfArrivalAndCountEachKindsWait) {
  Mailboxes<int> mailboxes(false);
  mailboxes.put(Lane::data, 1, Instant(1ms));
  mailboxes.put(Lane::data, 2, Instant(2ms));
  mailboxes.put(Lane::control, 3, Instant(3ms));
  EXPECT_FALSE(mailboxes.take(false, Instant(4ms)));
  for (const int work : {1, 2, 3}) EXPECT_EQ(mailboxes.take(true, Instant(10ms)), work);
  const auto& data = mailboxes.view(Lane::data);
  EXPECT_EQ(std::tie(data.depth, data.greatest_depth, data.taken, data.total_wait_us, data.longest_wait_us),
            std::make_tuple(0, 2, 2, 17'000, 9000));
  EXPECT_EQ(mailboxes.view(Lane::control).longest_wait_us, 7000);
}

}  // namespace
}  // namespace understudy
