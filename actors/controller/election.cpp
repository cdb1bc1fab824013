#include "actors/controller/election.hpp"

namespace understudy {
namespace {

std::vector<NodeId> those(std::vector<NodeId> brokers, const auto& keep) {
  std::erase_if(brokers, [&keep](NodeId broker) { return !keep(broker); });
  return brokers;
}

// The order of the assignment decides, never that of the ISR or the length of a log.
NodeId first_assigned(const PartitionState& state, const auto& is_eligible) {
  const auto found = std::ranges::find_if(state.replicas, is_eligible);
  return found == state.replicas.end() ? no_node : *found;
}

}  // namespace

std::optional<PartitionRecord> settle_partition(const PartitionImage& partition, const ReplicaNews& news,
                                                bool allow_unclean, const ElectionPolicy& policy) {
  const auto& old = partition.state;
  const auto is_online = [&](NodeId broker) { return partition.is_online(broker); };
  const auto restarted = [&](NodeId broker) { return has_broker(news.restarted, broker); };

  if (partition.phase == PartitionPhase::created) {
    auto isr = those(old.replicas, is_online);
    if (isr.empty()) return std::nullopt;
    const auto leader = isr.front();
    return PartitionRecord{{old.id, leader, LeaderEpoch{0}, PartitionEpoch{0}, old.replicas, std::move(isr)}};
  }

  const auto intact = those(old.isr, [&](NodeId broker) { return !has_broker(news.lost_log, broker); });
  // A restart counts as a failure while some member stayed up. If none did, they all stand as they were.
  auto isr = those(intact, [&](NodeId broker) { return is_online(broker) && !restarted(broker); });
  if (isr.empty()) isr = those(intact, is_online);

  const auto in_isr = [&](NodeId broker) { return has_broker(isr, broker); };
  auto leader = in_isr(old.leader) ? old.leader : first_assigned(old, in_isr);
  auto cause = PartitionCause::controller;
  if (leader == no_node && allow_unclean) {
    leader = first_assigned(old, is_online);
    if (leader != no_node) cause = PartitionCause::unclean_election;
    isr = {leader};
  }
  // With no leader, the ISR goes on naming the replicas that may lead again.
  if (leader == no_node) isr = intact;

  // A leader replicates before it syncs, so after a restart its old epoch may name records that it no longer has.
  const bool new_leadership = leader != old.leader || restarted(leader);
  if (!new_leadership && isr == old.isr) return std::nullopt;
  const auto epoch =
      new_leadership || policy.shrink_raises_leader_epoch ? successor(old.leader_epoch) : old.leader_epoch;
  return PartitionRecord{{old.id, leader, epoch, successor(old.partition_epoch), old.replicas, std::move(isr)}, cause};
}

}  // namespace understudy
