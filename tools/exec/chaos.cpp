#include "tools/exec/chaos.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/group_status.hpp"
#include "actors/coordinator/internal_topics.hpp"

namespace understudy {

enum class Chaos::Move : std::uint8_t {
  isolate_leader,
  drop_response,
  kill_leader,
  stop_leader,
  pause_leader,
  kill_controller,
  kill_coordinator,
  refuse_heartbeats,
  refuse_writes,
  refuse_reads,
  delay_writes,
  disconnect,
};

namespace {

constexpr Duration idle_poll = 50ms;
// Longer than Kafka's own session, for --profile kafka.
constexpr Duration election_wait_max = 30s;

// The partitions that clients use most plainly: those written to between two looks, or else those that hold records, or
// else all.
std::vector<const PartitionStatus*> partitions_in_use(const ClusterStatus& earlier, const ClusterStatus& now) {
  std::array<std::vector<const PartitionStatus*>, 3> ranks;
  for (const auto& partition : now.partitions) {
    if (!partition.leader || is_internal_topic(partition.name.topic)) continue;
    const auto* before = earlier.partition(partition.name);
    const auto end_before = before != nullptr && before->leader ? before->leader->log_end : 0;
    const auto end = partition.leader->log_end;
    ranks.at(end > end_before ? 0 : end > 0 ? 1 : 2).push_back(&partition);
  }
  return !ranks[0].empty() ? ranks[0] : !ranks[1].empty() ? ranks[1] : ranks[2];
}

std::vector<std::string> groups_in_use(const ClusterStatus& status) {
  std::vector<std::string> groups;
  if (!status.groups) return groups;
  for (const auto& group : status.groups->known) {
    if (group.members > 0) groups.push_back(group.id);
  }
  return groups;
}

Task<> await_use(Script& script) {
  while (true) {
    co_await script.sleep(idle_poll);
    auto status = co_await cluster_status(script);
    const auto used = partitions_in_use(status, status);
    if (used.empty()) continue;
    if (used.front()->leader->log_end > 0) co_return;
    co_await add_groups(script, status);
    if (!groups_in_use(status).empty()) co_return;
  }
}

// The program may have faults of its own in force, and one more could be more than a client can be asked to survive.
Task<ClusterStatus> await_health(Script& script) {
  const Condition healthy;
  while (true) {
    auto outcome = co_await wait_for(script, healthy, election_wait_max);
    if (outcome.met()) co_return std::move(outcome.status);
  }
}

Task<> heal_if_in_force(Script& script, FaultId id) {
  try {
    co_await heal(script, id);
  } catch (const ClusterError&) {  // NOLINT(bugprone-empty-catch): the program has healed it, or reset the cluster.
  }
}

}  // namespace

Task<> Chaos::prepare(Script& script) {
  Fault fault{.kind = FaultKind::drop_response};
  fault.api = "Produce";
  fault.after = random_.between(0, 1);
  const auto applied = co_await inject_fault(script, fault);
  opening_ = applied.id;
  announce_(applied, "");
}

Task<> Chaos::run(Script& script) {
  co_await await_use(script);
  // A lost answer and a deposed leader come first, since they find the two commonest mistakes.
  co_await play(script, Move::isolate_leader);
  co_await heal_if_in_force(script, opening_);
  std::vector<Move> deck;
  for (std::uint8_t move = 0; move <= raw(Move::disconnect); ++move) deck.push_back(Move{move});
  while (true) {
    random_.shuffle(deck);
    for (const auto move : deck) co_await play(script, move);
  }
}

Task<> Chaos::play(Script& script, Move move) {
  // Every move draws the same, so that what one finds in use does not shift the rest of the schedule.
  const auto calm = Milliseconds(random_.between(200, 500));
  const auto length = Milliseconds(random_.between(200, 800));
  const auto choice = random_.next();

  const auto earlier = co_await await_health(script);
  co_await script.sleep(calm);
  auto status = co_await await_health(script);
  if (move == Move::kill_coordinator || move == Move::refuse_heartbeats) co_await add_groups(script, status);
  const auto partitions = partitions_in_use(earlier, status);
  const auto groups = groups_in_use(status);
  if (partitions.empty()) co_return;
  const auto& partition = *partitions[choice % partitions.size()];

  Fault fault;
  std::string aim;
  const auto hit_leader = [&](FaultKind kind) {
    fault = {kind, {.kind = Target::Kind::leader, .partition = partition.name}};
    aim = "the leader of " + partition.name.text();
  };
  const auto hit_requests = [&](FaultKind kind, const char* api, std::optional<ErrorCode> code = {}) {
    fault.kind = kind;
    fault.api = api;
    fault.code = code;
    fault.topic = partition.name.topic;
  };
  switch (move) {
    case Move::isolate_leader:
      hit_leader(FaultKind::isolate);
      break;
    case Move::kill_leader:
      hit_leader(FaultKind::kill);
      break;
    case Move::stop_leader:
      hit_leader(FaultKind::stop);
      break;
    case Move::pause_leader:
      hit_leader(FaultKind::pause);
      break;
    case Move::kill_controller:
      fault = {FaultKind::kill, {.kind = Target::Kind::controller}};
      aim = "the controller";
      break;
    case Move::kill_coordinator:
      if (groups.empty()) co_return;
      fault = {FaultKind::kill, {.kind = Target::Kind::coordinator, .group = groups[choice % groups.size()]}};
      aim = "the coordinator of group " + fault.target.group;
      break;
    case Move::refuse_heartbeats:
      if (groups.empty()) co_return;
      fault.kind = FaultKind::error;
      fault.code = ErrorCode::not_coordinator;
      fault.group = groups[choice % groups.size()];
      fault.api = std::ranges::find(status.groups->known, *fault.group, &GroupStatus::id)->type == "consumer"
                      ? "ConsumerGroupHeartbeat"
                      : "Heartbeat";
      break;
    case Move::drop_response:
      hit_requests(FaultKind::drop_response, "Produce");
      break;
    case Move::refuse_writes:
      hit_requests(FaultKind::error, "Produce", ErrorCode::not_enough_replicas);
      break;
    case Move::refuse_reads:
      hit_requests(FaultKind::error, "Fetch", ErrorCode::not_leader_or_follower);
      break;
    case Move::delay_writes:
      hit_requests(FaultKind::delay, "Produce");
      fault.by = length / 2;
      break;
    case Move::disconnect:
      fault.kind = FaultKind::disconnect;
      break;
  }

  AppliedFault applied;
  try {
    applied = co_await inject_fault(script, fault);
  } catch (const ClusterError&) {
    co_return;  // The program has just deleted what it was aimed at.
  }
  announce_(applied, aim);
  if (move == Move::isolate_leader && partition.state.replicas.size() > 1) {
    const Condition deposed{
        .kind = Condition::Kind::leader, .partition = partition.name, .other_than = applied.nodes.front()};
    co_await wait_for(script, deposed, election_wait_max);
  }
  if (!lasts(fault.kind)) co_return;
  co_await script.sleep(length);
  co_await heal_if_in_force(script, applied.id);
}

}  // namespace understudy
