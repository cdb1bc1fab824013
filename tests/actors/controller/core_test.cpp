#include "actors/controller/commands.hpp"
#include "actors/controller/mailboxes.hpp"
#include "tests/actors/controller/core_fixture.hpp"

namespace understudy {
namespace {

constexpr Uuid new_directory{2, 2};

using Elections = CoreFixture;

TEST_F(Elections, TheFirstAssignedReplicaInTheIsrSucceedsADeadLeader) {
  const auto id = create_on("t", {1, 3, 2});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 0, isr 1,3,2");
  kill({1});
  EXPECT_EQ(summary_of(id), "leader 3, epoch 1, isr 3,2");
  start({1});
  EXPECT_EQ(summary_of(id), "leader 3, epoch 1, isr 3,2");
}

TEST_F(Elections, ThePolicySaysWhetherADeadFollowerRaisesTheLeaderEpoch) {
  const auto id = create_on("t", {1, 2, 3});
  kill({2});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 1, isr 1,3");
  policy.shrink_raises_leader_epoch = false;
  kill({3});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 1, isr 1");
  EXPECT_EQ(state(id).partition_epoch, PartitionEpoch{2});
}

TEST_F(Elections, TheLastMemberStaysInTheIsrAndOnlyItCanLeadAgain) {
  const auto id = create_on("t", {1, 2});
  kill({2});
  kill({1});
  start({2});
  EXPECT_EQ(summary_of(id), "leader -1, epoch 2, isr 1");
  EXPECT_EQ(image.find_partition(id)->phase, PartitionPhase::offline);
  start({1});
  EXPECT_EQ(summary_of(id), "leader 1, epoch 3, isr 1");
}

TEST_F(Elections, AnyOfTheMembersThatFailedTogetherCanLeadAgain) {
  const auto id = create_on("t", {1, 2});
  kill({1, 2});
  EXPECT_EQ(summary_of(id), "leader -1, epoch 1, isr 1,2");
  start({2});
  EXPECT_EQ(summary_of(id), "leader 2, epoch 2, isr 2");
}

TEST_F(Elections, OnlyATopicThatAllowsItGetsAnUncleanLeader) {
  const auto id = create_on("t", {1, 2, 3}, true);
  kill({2, 3});
  start({2, 3});
  kill({1});
  EXPECT_EQ(summary_of(id), "leader 2, epoch 2, isr 2");
  EXPECT_EQ(std::get<PartitionRecord>(records.back()).cause, PartitionCause::unclean_election);
}

TEST_F(Elections, ABounceIsAFailureAndThenAStart) {
  const auto shared = create_on("shared", {1, 2});
  const auto alone = create_on("alone", {1});
  enrol(1);
  EXPECT_EQ(notice(), ids({1}));
  EXPECT_EQ(summary_of(shared), "leader 2, epoch 1, isr 2");
  EXPECT_EQ(summary_of(alone), "leader 1, epoch 1, isr 1");
  EXPECT_TRUE(std::holds_alternative<RegistrationsHandledRecord>(records.back()));
}

TEST_F(Elections, AFailoverAloneChangesNothing) {
  create_on("t", {1, 2, 3});
  EXPECT_EQ(fail_over(), ids({1, 2, 3}));
  ASSERT_EQ(records.size(), 1);
  EXPECT_TRUE(std::holds_alternative<LiveBrokersRecord>(records[0]));
}

TEST_F(Elections, ARestartOfTheWholeClusterOnlyRaisesLeaderEpochs) {
  const auto id = create_on("t", {2, 3, 1});
  for (const auto broker : {1, 2, 3}) enrol(broker);
  fail_over();
  EXPECT_EQ(summary_of(id), "leader 2, epoch 1, isr 2,3,1");
}

TEST_F(Elections, ALeaderThatBouncedUnseenYieldsToAMemberThatStayedUp) {
  const auto id = create_on("t", {1, 2, 3});
  enrol(1);
  fail_over();
  EXPECT_EQ(summary_of(id), "leader 2, epoch 1, isr 2,3");
}

TEST_F(Elections, ANewDirectoryLeavesTheIsrEvenAsItsLastMember) {
  const auto clean = create_on("clean", {1});
  const auto unclean = create_on("unclean", {1}, true);
  kill({1});
  enrol(1).directory_id = new_directory;
  notice();
  EXPECT_EQ(summary_of(clean), "leader -1, epoch 2, isr ");
  EXPECT_EQ(summary_of(unclean), "leader 1, epoch 2, isr 1");
  enrol(1).directory_id = new_directory;
  fail_over();
  EXPECT_EQ(summary_of(clean), "leader -1, epoch 2, isr ");
}

TEST_F(Elections, ADamagedLogLeavesOnlyItsOwnIsr) {
  const auto damaged = create_on("damaged", {1, 2});
  const auto intact = create_on("intact", {1, 2});
  enrol(1).damaged = {damaged};
  registered.erase(2);
  fail_over();
  EXPECT_EQ(summary_of(damaged), "leader -1, epoch 1, isr 2");
  EXPECT_EQ(summary_of(intact), "leader 1, epoch 1, isr 1");
}

TEST_F(Elections, ASuccessorFinishesFromAnyPrefixOfADecision) {
  const auto wiped = create_on("wiped", {1, 2});
  const auto bounced = create_on("bounced", {2});
  const auto before = log.size();
  enrol(1).directory_id = new_directory;
  enrol(2);
  notice();
  const auto whole = log;
  for (auto kept = before; kept <= whole.size(); ++kept) {
    log = whole;
    log.resize(kept);
    fail_over();
    EXPECT_EQ(state(wiped).isr, ids({2}));
    EXPECT_EQ(state(bounced).leader, NodeId{2});
    EXPECT_GT(state(bounced).leader_epoch, LeaderEpoch{0});
  }
}

class IsrChanges : public CoreFixture {
 protected:
  IsrProposal proposal(const std::vector<int>& isr) {
    IsrProposal made{id, state(id).leader_epoch, state(id).partition_epoch};
    for (const auto broker : ids(isr)) made.isr.push_back({broker, image.live_epoch(broker)});
    return made;
  }

  ErrorCode propose(const IsrProposal& made, NodeId from = NodeId{1}, std::int64_t epoch_offset = 0) {
    const AlterPartition request{BrokerEpoch{raw(image.live_epoch(from)) + epoch_offset}, {made}};
    const auto reply = decide([&](Draft& draft) { return decide_alter_partition(draft, from, request); });
    return reply.outcomes.empty() ? reply.error : reply.outcomes[0].error;
  }

  PartitionId id = create_on("t", {1, 2, 3});
};

TEST_F(IsrChanges, AProposalRaisesOnlyThePartitionEpochAndMayBeResent) {
  const auto shrink = proposal({1, 3});
  EXPECT_EQ(propose(shrink), ErrorCode::none);
  EXPECT_EQ(propose(shrink), ErrorCode::none);
  EXPECT_TRUE(records.empty());
  EXPECT_EQ(summary_of(id), "leader 1, epoch 0, isr 1,3");
  EXPECT_EQ(state(id).partition_epoch, PartitionEpoch{1});
}

TEST_F(IsrChanges, StaleEpochsAreRefused) {
  const auto old = proposal({1});
  propose(proposal({1, 2}));
  EXPECT_EQ(propose(old), ErrorCode::invalid_update_version);
  EXPECT_EQ(propose(proposal({1}), NodeId{1}, -1), ErrorCode::stale_broker_epoch);
  kill({2});
  EXPECT_EQ(propose(old), ErrorCode::fenced_leader_epoch);
}

TEST_F(IsrChanges, AControllerThatIsShownANewerEpochSaysThatItIsNotTheController) {
  auto ahead = proposal({1});
  EXPECT_EQ(propose(ahead, NodeId{1}, 1), ErrorCode::not_controller);
  ahead.leader_epoch = LeaderEpoch{1};
  EXPECT_EQ(propose(ahead), ErrorCode::not_controller);
  EXPECT_TRUE(records.empty());
}

TEST_F(IsrChanges, AReplicaJoinsOnlyInItsPresentRegistration) {
  propose(proposal({1}));
  const auto before_bounce = proposal({1, 2});
  kill({2});
  EXPECT_EQ(propose(before_bounce), ErrorCode::ineligible_replica);
  start({2});
  EXPECT_EQ(propose(before_bounce), ErrorCode::ineligible_replica);
  EXPECT_EQ(propose(proposal({1, 2})), ErrorCode::none);
}

TEST_F(IsrChanges, NonsenseIsRefused) {
  start({4});
  for (const auto& isr : std::vector<std::vector<int>>{{}, {2, 3}, {1, 1}, {1, 4}}) {
    EXPECT_EQ(propose(proposal(isr)), ErrorCode::invalid_request);
  }
  EXPECT_EQ(propose(proposal({1, 2}), NodeId{2}), ErrorCode::invalid_request);
  EXPECT_EQ(propose({.partition = {id.topic, -1}}), ErrorCode::unknown_topic_id);
}

using ProducerIds = CoreFixture;

TEST_F(ProducerIds, BlocksNeverOverlapAcrossAFailover) {
  const auto allocate = [](Draft& draft) { return decide_producer_ids(draft, NodeId{1}); };
  EXPECT_EQ(decide(allocate).first, 0);
  fail_over();
  const auto block = decide(allocate);
  EXPECT_EQ(block.first, 1000);
  EXPECT_EQ(block.count, 1000);
}

using Commands = CoreFixture;

std::string names(const std::vector<Message>& commands) {
  std::vector<std::string_view> all;
  all.reserve(commands.size());
  for (const auto& command : commands) all.push_back(command.type().name);
  return join(all, " ");
}

TEST_F(Commands, ADecisionIsOneBatchForEachBroker) {
  start({4});
  create({.name = "t", .assignments = {{0, ids({1, 2})}, {1, ids({1, 3})}}});
  kill({1});
  const auto commands = change_commands(image, records, NodeId{2}, {});
  ASSERT_EQ(names(commands), "LeaderAndIsr UpdateMetadata");
  EXPECT_EQ(commands[0].get_if<LeaderAndIsr>()->partitions.size(), 1);
  EXPECT_EQ(commands[0].get_if<LeaderAndIsr>()->topics.at(0).name, "t");
  EXPECT_EQ(commands[1].get_if<UpdateMetadata>()->partitions.size(), 2);
  EXPECT_EQ(commands[1].get_if<UpdateMetadata>()->live_brokers.size(), 3);
  EXPECT_EQ(names(change_commands(image, records, NodeId{4}, {})), "UpdateMetadata");
  EXPECT_EQ(names(change_commands(image, {}, NodeId{2}, {})), "");
}

TEST_F(Commands, TheFullStateStartsWithMetadataAndResumesDeletions) {
  create_on("kept", {1});
  create_on("deleted", {1});
  serve(kafka::DeleteTopicsRequest{.topics = {{"deleted"}}});
  const auto commands = full_commands(image, NodeId{1}, {});
  ASSERT_EQ(names(commands), "UpdateMetadata LeaderAndIsr StopReplica");
  EXPECT_EQ(commands[0].get_if<UpdateMetadata>()->topics.size(), 1);
  EXPECT_EQ(commands[1].get_if<LeaderAndIsr>()->partitions.size(), 1);
  EXPECT_EQ(names(full_commands(image, NodeId{2}, {})), "UpdateMetadata LeaderAndIsr");
}

TEST(Phases, AnIllegalMoveIsRefused) {
  auto partition = PartitionPhase::online;
  EXPECT_THROW(move_to(partition, PartitionPhase::non_existent), InvariantViolation);
  EXPECT_EQ(partition, PartitionPhase::online);
  EXPECT_FALSE(is_legal(ReplicaPhase::online, ReplicaPhase::deletion_started));
  EXPECT_FALSE(is_legal(ReplicaPhase::deletion_successful, ReplicaPhase::online));
  EXPECT_TRUE(is_legal(ReplicaPhase::deletion_ineligible, ReplicaPhase::offline));
}

TEST(TwoMailboxes, ControlGoesFirstButDataIsNeverStarved) {
  Mailboxes<Lane> mailboxes;
  while (!mailboxes.is_full(Lane::data)) mailboxes.put(Lane::data, Lane::data);
  EXPECT_FALSE(mailboxes.take(false));
  EXPECT_FALSE(mailboxes.is_full(Lane::control));
  for (int count = 0; count < 100; ++count) mailboxes.put(Lane::control, Lane::control);
  for (int count = 0; count < Mailboxes<Lane>::control_run_max; ++count) EXPECT_EQ(mailboxes.take(true), Lane::control);
  EXPECT_EQ(mailboxes.take(true), Lane::data);
  EXPECT_EQ(mailboxes.take(true), Lane::control);
}

}  // namespace
}  // namespace understudy
