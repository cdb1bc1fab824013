#include "actors/cluster/status.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace understudy {
namespace {

template <class Item, class Key>
const Item* find_sorted(const std::vector<Item>& items, const Key& key, const auto& key_of) {
  const auto item = std::ranges::lower_bound(items, key, {}, key_of);
  return item != items.end() && std::invoke(key_of, *item) == key ? &*item : nullptr;
}

std::optional<ReplicaView> leader_view(const ClusterStatus& status, const PartitionState& state) {
  const auto* broker = status.broker(state.leader);
  const auto* replica = broker != nullptr ? broker->replica(state.id) : nullptr;
  if (replica == nullptr || !replica->leads || replica->leader_epoch != state.leader_epoch) return std::nullopt;
  return *replica;
}

void add_partitions(ClusterStatus& status, ControllerView& view) {
  std::ranges::sort(view.topics, {}, &TopicInfo::id);
  status.partitions.reserve(view.partitions.size());
  for (auto& state : view.partitions) {
    const auto* topic = find_sorted(view.topics, state.id.topic, &TopicInfo::id);
    if (topic == nullptr) continue;
    auto& partition = status.partitions.emplace_back();
    partition.name = {topic->name, state.id.index};
    partition.leader = leader_view(status, state);
    for (const auto id : state.replicas) {
      const auto* broker = id == state.leader ? nullptr : status.broker(id);
      const auto* replica = broker != nullptr ? broker->replica(state.id) : nullptr;
      if (replica != nullptr && is_deposed(*replica, id, state)) partition.deposed_leaders.push_back(id);
    }
    partition.state = std::move(state);
  }
  std::ranges::sort(status.partitions, {}, &PartitionStatus::name);
  status.topics = std::move(view.topics);
  std::ranges::sort(status.topics, {}, &TopicInfo::name);
}

}  // namespace

const ReplicaView* BrokerStatus::replica(const PartitionId& partition) const {
  return view ? find_sorted(view->replicas, partition, &ReplicaView::partition) : nullptr;
}

const NodeStatus* ClusterStatus::node(NodeId id) const {
  return raw(id) >= 0 ? broker(id) : find_sorted(metadata_nodes, id, &NodeStatus::id);
}

const BrokerStatus* ClusterStatus::broker(NodeId id) const { return find_sorted(brokers, id, &BrokerStatus::id); }

const TopicInfo* ClusterStatus::topic(const std::string& name) const {
  return find_sorted(topics, name, &TopicInfo::name);
}

std::span<const PartitionStatus> ClusterStatus::partitions_of(const std::string& topic) const {
  const auto topic_of = [](const PartitionStatus& partition) -> const std::string& { return partition.name.topic; };
  return std::ranges::equal_range(partitions, topic, {}, topic_of);
}

const PartitionStatus* ClusterStatus::partition(const PartitionName& name) const {
  return find_sorted(partitions, name, &PartitionStatus::name);
}

void add_controller_views(ClusterStatus& status, std::map<NodeId, ControllerView> views) {
  ControllerEpoch newest_heard_of{};
  for (auto& broker : status.brokers) {
    if (!broker.view) continue;
    std::ranges::sort(broker.view->replicas, {}, &ReplicaView::partition);
    std::ranges::sort(broker.view->live_brokers);
    newest_heard_of = std::max(newest_heard_of, broker.view->controller_epoch);
  }
  std::erase_if(views, [&](const auto& entry) { return !entry.second.active || entry.second.epoch < newest_heard_of; });
  if (views.empty()) return;
  auto& [controller, view] = *std::ranges::max_element(views, {}, [](const auto& entry) { return entry.second.epoch; });

  status.controller = controller;
  status.controller_epoch = view.epoch;
  status.topics_being_deleted = view.topics_being_deleted;
  status.control_mailbox = view.control_mailbox;
  status.data_mailbox = view.data_mailbox;
  std::ranges::sort(view.live_brokers, {}, &BrokerInfo::id);
  for (const auto& live : view.live_brokers) status.live_brokers.push_back(live.id);
  for (auto& broker : status.brokers) {
    const auto* live = find_sorted(view.live_brokers, broker.id, &BrokerInfo::id);
    broker.registered = live != nullptr && broker.view && broker.view->epoch == live->epoch;
  }
  add_partitions(status, view);
}

void add_unreached_brokers(ClusterStatus& status) {
  const auto add = [&status](NodeId id) {
    if (status.broker(id) != nullptr) return;
    const auto place = std::ranges::lower_bound(status.brokers, id, {}, &BrokerStatus::id);
    status.brokers.insert(place, BrokerStatus{{id, NodeState::unknown}});
  };
  std::ranges::for_each(status.live_brokers, add);
  for (const auto& partition : status.partitions) std::ranges::for_each(partition.state.replicas, add);
}

bool is_deposed(const ReplicaView& replica, NodeId broker, const PartitionState& state) {
  return replica.leads && broker != state.leader && replica.leader_epoch < state.leader_epoch;
}

std::string_view role_name(VoterRole role) {
  constexpr std::array<std::string_view, 5> names = {"joining", "follower", "prospective", "candidate", "leader"};
  return names.at(raw(role));
}

std::string_view state_name(NodeState state) {
  constexpr std::array<std::string_view, 5> names = {"starting", "up", "down", "failed", "unknown"};
  return names.at(raw(state));
}

}  // namespace understudy
