#include "actors/controller/election.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/text.hpp"

namespace understudy {
namespace {

std::vector<NodeId> those(std::vector<NodeId> brokers, const auto& keep) {
  std::erase_if(brokers, [&keep](NodeId broker) { return !keep(broker); });
  return brokers;
}

// The order of the assignment decides, never that of the ISR or the length of a log.
NodeId first_of(const std::vector<NodeId>& assigned, const auto& is_eligible) {
  const auto found = std::ranges::find_if(assigned, is_eligible);
  return found == assigned.end() ? no_node : *found;
}

bool has_all(const std::vector<NodeId>& brokers, const std::vector<NodeId>& wanted) {
  return std::ranges::all_of(wanted, [&brokers](NodeId broker) { return has_broker(brokers, broker); });
}

// As the leader has it, since that is who holds the high watermark back.
std::int32_t min_isr_of(const ClusterImage& image, const PartitionState& state) {
  const auto leader = std::to_string(raw(state.leader));
  for (const auto* layer :
       {&image.find_topic(state.id.topic)->info.overrides, &image.overrides_of(ResourceType::broker, leader),
        &image.overrides_of(ResourceType::broker, "")}) {
    const auto set = layer->find("min.insync.replicas");
    if (set != layer->end()) return parse_number<std::int32_t>(trim(set->second)).value_or(1);
  }
  const auto broker = image.live_brokers().find(state.leader);
  return broker == image.live_brokers().end() ? 1 : broker->second.min_isr;
}

// The states that one partition passes through in one decision. Edit `state`, `step` to make a record of it, and
// `commit` at the end. What is edited after the last step becomes part of that step.
class PartitionChange {
 public:
  PartitionChange(Draft& draft, const PartitionImage& partition)
      : state(partition.state), draft_(draft), old_(partition.state) {}

  [[nodiscard]] bool is_online(NodeId broker) const { return draft_.image().is_online(state, broker); }
  [[nodiscard]] bool can_lead(NodeId broker) const { return has_broker(state.isr, broker) && is_online(broker); }
  [[nodiscard]] bool has_steps() const { return !steps_.empty(); }

  [[nodiscard]] NodeId first_clean(const std::vector<NodeId>& assigned) const {
    return first_of(assigned, [this](NodeId broker) { return can_lead(broker); });
  }
  [[nodiscard]] NodeId first_online(const std::vector<NodeId>& assigned) const {
    return first_of(assigned, [this](NodeId broker) { return is_online(broker); });
  }

  void step(bool new_leader_epoch = true, PartitionCause cause = PartitionCause::controller) {
    if (new_leader_epoch) state.leader_epoch = successor(state.leader_epoch);
    state.partition_epoch = successor(state.partition_epoch);
    steps_.push_back({state, cause});
  }

  void elect_unclean(NodeId leader) {
    state.leader = leader;
    state.isr = {leader};
    state.eligible.clear();
    state.last_known_leader = no_node;
    step(true, PartitionCause::unclean_election);
  }

  // Kafka's OfflineReplica, for each in the order of their ids. The last member stays, to name who may lead again.
  void leave_isr_in_turn(std::vector<NodeId> brokers) {
    std::ranges::sort(brokers);
    for (const auto broker : brokers) {
      if (!has_broker(state.isr, broker)) continue;
      if (state.leader == broker) state.leader = no_node;
      if (state.isr.size() > 1) std::erase(state.isr, broker);
      step();
    }
  }

  void commit(ElectionStrategy strategy, const ReplicaNews& news) {
    if (!is_unclean()) follow_eligibility(draft_, old_, state, news);
    if (steps_.empty() && (state.eligible != old_.eligible || state.last_known_leader != old_.last_known_leader)) {
      step(false);
    }
    if (steps_.empty()) return;
    if (state.leader != old_.leader) draft_.note(report(strategy, news));
    steps_.back().dropped = without(old_.replicas, state.replicas);
    steps_.back().state = std::move(state);
    for (auto& record : steps_) draft_.add(std::move(record));
  }

  PartitionState state;

 private:
  [[nodiscard]] bool is_unclean() const {
    return std::ranges::count(steps_, PartitionCause::unclean_election, &PartitionRecord::cause) > 0;
  }

  [[nodiscard]] ElectionReport report(ElectionStrategy strategy, const ReplicaNews& news) const {
    ElectionReport report{.partition = state.id,
                          .controller = draft_.parties().controller,
                          .old_leader = old_.leader,
                          .leader = state.leader,
                          .leader_epoch = state.leader_epoch,
                          .trigger = news.trigger,
                          .strategy = strategy,
                          .unclean = is_unclean()};
    if (news.trigger == ElectionTrigger::broker_failed &&
        (old_.leader == no_node || has_broker(news.restarted, old_.leader))) {
      report.trigger = ElectionTrigger::broker_returned;
    }
    for (const auto broker : without(state.replicas, {state.leader})) {
      report.passed_over.push_back({broker, why_not(broker, news)});
    }
    for (const auto broker : without(old_.replicas, state.replicas)) {
      report.passed_over.push_back({broker, PassedOverReason::being_removed});
    }
    return report;
  }

  [[nodiscard]] PassedOverReason why_not(NodeId broker, const ReplicaNews& news) const {
    using enum PassedOverReason;
    const auto& image = draft_.image();
    if (!image.live_brokers().contains(broker)) return broker_down;
    if (has_broker(state.offline_replicas, broker)) return log_directory_failed;
    if (image.stopping_brokers().contains(broker)) return shutting_down;
    if (!has_broker(old_.heirs(), broker)) return not_in_isr;
    if (has_broker(news.lost_log, broker)) return lost_log;
    if (draft_.policy().keeps_eligible && has_broker(news.lost_unsynced, broker)) return lost_unsynced;
    return has_broker(news.restarted, broker) && !has_broker(state.isr, broker) ? restarted : later_in_assignment;
  }

  Draft& draft_;
  const PartitionState& old_;  // The image's, so valid until the commit.
  std::vector<PartitionRecord> steps_;
};

void elect_first(Draft& draft, const PartitionImage& partition) {
  auto state = partition.state;
  state.isr = those(state.replicas, [&partition](NodeId broker) { return partition.is_online(broker); });
  if (state.isr.empty()) return;
  state.leader = state.isr.front();
  state.leader_epoch = LeaderEpoch{0};
  draft.add(PartitionRecord{std::move(state)});
}

// Kafka holds an election first, which drops all the failed members at once, except when it has just taken office.
void drop_failed_in_turn(PartitionChange& change, bool failover, bool allow_unclean) {
  const auto& state = change.state;
  if (!failover) {
    if (state.leader == no_node) return;
    const auto heir = allow_unclean ? change.first_online(state.replicas) : change.first_clean(state.replicas);
    if (!change.is_online(state.leader) && heir != no_node) return;
  }
  change.leave_isr_in_turn(those(state.isr, [&change](NodeId broker) { return !change.is_online(broker); }));
}

void note_reassignment(Draft& draft, const PartitionState& old, const PartitionState& now) {
  if (now.replicas == old.replicas && now.adding_replicas == old.adding_replicas &&
      now.removing_replicas == old.removing_replicas) {
    return;
  }
  const auto target = target_replicas(now);
  std::string_view what = old.is_being_reassigned() ? "Reassignment replaced" : "Reassignment started";
  if (!now.is_being_reassigned()) {
    const bool reverted = old.is_being_reassigned() && target == without(old.replicas, old.adding_replicas);
    what = reverted ? "Reassignment cancelled" : "Reassignment finished";
  }
  draft.note(Event{.kind = EventKind::reassignment,
                   .partition = old.id,
                   .text = fmt::format("{}: replicas {} {} {}", what, join(old.replicas, ","),
                                       now.is_being_reassigned() ? "will be" : "are now", join(target, ","))});
}

// KIP-966, when no member of the ISR can lead: its members become eligible replicas, and the first of those leads. Once
// all of them may have lost records, the last leader is the one most likely to have the rest.
ElectionStrategy elect_from_outside_the_isr(const Draft& draft, const PartitionChange& change, const ReplicaNews& news,
                                            NodeId& leader) {
  auto leaderless = change.state;
  leaderless.leader = no_node;
  leaderless.isr.clear();
  follow_eligibility(draft, change.state, leaderless, news);
  const auto heirs = leaderless.heirs();
  leader = first_of(leaderless.replicas,
                    [&](NodeId broker) { return has_broker(heirs, broker) && change.is_online(broker); });
  if (leader == no_node) return ElectionStrategy::offline;
  return leaderless.eligible.empty() ? ElectionStrategy::last_known_leader : ElectionStrategy::eligible_replica;
}

}  // namespace

void follow_eligibility(const Draft& draft, const PartitionState& old, PartitionState& state, const ReplicaNews& news) {
  const auto is_whole = [&](NodeId broker) {
    return has_broker(state.replicas, broker) && !has_broker(news.lost_log, broker);
  };
  state.eligible.clear();
  state.last_known_leader = no_node;
  if (state.leader != no_node && (!draft.policy().keeps_eligible || state.isr.size() == state.replicas.size() ||
                                  std::ssize(state.isr) >= min_isr_of(draft.image(), state))) {
    return;
  }
  // With the feature turned off since, those that it has named still count.
  if (!draft.policy().keeps_eligible && !old.isr.empty()) return;
  state.eligible = those(state.replicas, [&](NodeId broker) {
    return (has_broker(old.isr, broker) || has_broker(old.eligible, broker)) && !has_broker(state.isr, broker) &&
           is_whole(broker) && !has_broker(news.lost_unsynced, broker);
  });
  const auto last = old.leader == no_node ? old.last_known_leader : old.leader;
  if (state.leader == no_node && is_whole(last)) state.last_known_leader = last;
}

void settle_partition(Draft& draft, const PartitionImage& partition, const ReplicaNews& news, bool allow_unclean) {
  if (partition.phase == PartitionPhase::created) return elect_first(draft, partition);
  PartitionChange change(draft, partition);
  auto& state = change.state;
  const auto is_online = [&](NodeId broker) { return change.is_online(broker); };
  const auto restarted = [&](NodeId broker) { return has_broker(news.restarted, broker); };

  state.offline_replicas = those(state.replicas, [&](NodeId broker) {
    return has_broker(news.lost_directory, broker) ||
           (has_broker(state.offline_replicas, broker) && !restarted(broker));
  });
  const bool directories_changed =
      !std::ranges::is_permutation(state.offline_replicas, partition.state.offline_replicas);
  // A replica that lost its log must never be the member that stays.
  if (draft.policy().step_by_step && without(state.isr, news.lost_log) == state.isr) {
    drop_failed_in_turn(change, news.trigger == ElectionTrigger::controller_failover, allow_unclean);
  }

  const bool keeps_eligible = draft.policy().keeps_eligible;
  auto intact = without(state.isr, news.lost_log);
  if (keeps_eligible) intact = without(std::move(intact), news.lost_unsynced);
  // A restart counts as a failure while some member stayed up. If none did, they all stand as they were.
  auto isr = those(intact, [&](NodeId broker) { return is_online(broker) && !restarted(broker); });
  if (isr.empty()) isr = those(intact, is_online);

  const auto in_isr = [&](NodeId broker) { return has_broker(isr, broker); };
  auto leader = in_isr(state.leader) ? state.leader : first_of(state.replicas, in_isr);
  auto strategy = ElectionStrategy::offline;
  if (leader == no_node && (keeps_eligible || state.isr.empty())) {
    strategy = elect_from_outside_the_isr(draft, change, news, leader);
    if (leader != no_node) isr = {leader};
  } else if (leader == no_node) {
    // The ISR goes on naming the replicas that may lead again.
    isr = intact;
  }

  // A leader replicates before it syncs, so after a restart its old epoch may name records that it no longer has.
  const bool new_leadership = leader != state.leader || restarted(leader) || news.needs_new_epoch;
  if (leader == no_node && allow_unclean && change.first_online(state.replicas) != no_node) {
    change.elect_unclean(change.first_online(state.replicas));
  } else if (new_leadership || isr != state.isr) {
    state.leader = leader;
    state.isr = std::move(isr);
    change.step(new_leadership || draft.policy().shrink_raises_leader_epoch);
  } else if (directories_changed && !change.has_steps()) {
    change.step(false);
  }
  change.commit(strategy, news);
}

bool elect_preferred(Draft& draft, const PartitionImage& partition, NodeId broker, ElectionTrigger trigger) {
  PartitionChange change(draft, partition);
  if (!change.can_lead(broker)) return false;
  auto& replicas = change.state.replicas;
  const auto position = std::ranges::find(replicas, broker);
  std::rotate(replicas.begin(), position, std::next(position));
  change.state.leader = broker;
  change.step();
  note_reassignment(draft, partition.state, change.state);
  change.commit(ElectionStrategy::preferred_replica, {trigger});
  return true;
}

bool elect_for_shutdown(Draft& draft, const PartitionImage& partition) {
  PartitionChange change(draft, partition);
  auto& state = change.state;
  state.isr = those(state.isr, [&draft](NodeId broker) { return draft.image().is_usable(broker); });
  state.leader = change.first_clean(state.replicas);
  if (state.leader == no_node) return false;
  change.step();
  change.commit(ElectionStrategy::controlled_shutdown, {ElectionTrigger::controlled_shutdown});
  return true;
}

void reassign_partition(Draft& draft, const PartitionImage& partition, const std::vector<NodeId>& target) {
  const auto& old = partition.state;
  const auto origin = without(old.replicas, old.adding_replicas);
  auto adding = without(target, origin);
  auto removing = without(origin, target);
  auto replicas = target;
  replicas.insert(replicas.end(), removing.begin(), removing.end());

  PartitionChange change(draft, partition);
  auto& state = change.state;
  const auto unwanted = without(old.replicas, replicas);
  if (!old.heirs().empty() && has_all(unwanted, old.heirs())) change.elect_unclean(change.first_online(origin));
  const bool in_turn = draft.policy().step_by_step;
  if (in_turn) change.leave_isr_in_turn(unwanted);
  state.isr = without(state.isr, unwanted);

  const bool finished = (adding.empty() && removing.empty()) || has_all(state.isr, target);
  if (finished) replicas = target;
  if (!has_broker(replicas, state.leader)) state.leader = change.first_clean(replicas);
  if (finished && !in_turn) state.isr = without(state.isr, removing);
  // A leader learns of new followers, and forgets old ones, only with a new epoch. With no leader to keep or elect,
  // Kafka ends a move in the epoch that it had.
  change.step(!(in_turn && finished && state.leader == no_node));
  if (finished) {
    change.leave_isr_in_turn(removing);
    adding.clear();
    removing.clear();
  }
  state.offline_replicas = those(state.offline_replicas, [&](NodeId broker) { return has_broker(replicas, broker); });
  state.replicas = std::move(replicas);
  state.adding_replicas = std::move(adding);
  state.removing_replicas = std::move(removing);
  note_reassignment(draft, old, state);
  change.commit(ElectionStrategy::reassignment, {ElectionTrigger::reassignment});
}

void finish_reassignment(Draft& draft, const PartitionImage& partition) {
  if (!partition.state.is_being_reassigned()) return;
  const auto target = target_replicas(partition.state);
  if (has_all(partition.state.isr, target)) reassign_partition(draft, partition, target);
}

}  // namespace understudy
