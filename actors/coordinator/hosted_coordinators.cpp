#include "actors/coordinator/hosted_coordinators.hpp"

#include <algorithm>

#include "actors/coordinator/coordinator.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "actors/group/group_coordinator.hpp"
#include "actors/transaction/coordinator.hpp"

namespace understudy {
namespace {

// Nothing if only leaders, replicas or settings differ.
std::optional<TopicsChanged> compare_topics(const ClusterView& before, const ClusterView& after) {
  const auto same_shape = [](const ClusterView::SharedTopic& one, const ClusterView::SharedTopic& other) {
    return one == other || (one->info.id == other->info.id && one->partitions.size() == other->partitions.size());
  };
  if (std::ranges::equal(before.topics(), after.topics(), same_shape)) return std::nullopt;
  TopicsChanged change;
  // Both lists are ordered by name.
  auto kept = after.topics().begin();
  for (const auto& topic : before.topics()) {
    while (kept != after.topics().end() && *kept != topic && (*kept)->info.name < topic->info.name) ++kept;
    if (kept == after.topics().end() || (*kept)->info.id != topic->info.id) change.deleted.insert(topic->info.id);
  }
  return change;
}

}  // namespace

void HostedCoordinators::follow(std::string_view topic, const PartitionState& state) {
  const auto role = coordinator_role(topic);
  if (!role) return;
  const auto running = running_.find(state.id);
  if (running != running_.end() && state.leader_epoch <= running->second.epoch) return;
  if (state.leader != context_.node()) return resign(state.id);
  if (running != running_.end()) {
    running->second.epoch = state.leader_epoch;
    return context_.send(running->second.address, CoordinatorEpochRaised{state.leader_epoch});
  }
  const auto make_state = role == Role::group_coordinator ? make_group_coordinator : make_transaction_coordinator;
  const auto address = partition_address(context_.node(), *role, state.id);
  running_[state.id] = {address, state.leader_epoch};
  context_.spawn(address, make_factory<Coordinator>(broker_, state.leader_epoch, make_state));
}

void HostedCoordinators::resign(const PartitionId& partition) {
  if (const auto running = running_.extract(partition)) context_.send(running.mapped().address, ResignCoordinator{});
}

void HostedCoordinators::view_changed(const ClusterView& before) {
  if (running_.empty()) return;
  const auto view = broker_->view();
  auto change = compare_topics(before, *view);
  // ACLs decide which topics a pattern matches.
  if (!change && view->access != before.access) change.emplace();
  if (!change) return;
  for (const auto& [partition, running] : running_) {
    if (running.address.role == Role::group_coordinator) context_.send(running.address, *change);
  }
}

}  // namespace understudy
