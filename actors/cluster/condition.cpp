#include "actors/cluster/condition.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/messages/address.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr const char* no_controller = "no controller is active";

std::string node_obstacle(const NodeStatus& node) {
  if (node.state == NodeState::failed) return fmt::format("{} failed: {}", node_name(node.id), node.failure);
  if (node.state == NodeState::unknown) return node_name(node.id) + " cannot be reached";
  if (node.state != NodeState::up) return fmt::format("{} is {}", node_name(node.id), state_name(node.state));
  if (node.paused) return node_name(node.id) + " is paused";
  return node.isolated ? node_name(node.id) + " is isolated" : "";
}

std::string agreement_obstacle(const BrokerStatus& broker, const ClusterStatus& status) {
  const auto name = node_name(broker.id);
  if (!broker.view) return name + " does not answer";
  if (!broker.registered) return name + " is not registered";
  if (broker.view->controller != status.controller || broker.view->controller_epoch != status.controller_epoch) {
    return name + " has not heard from the controller";
  }
  return broker.view->live_brokers == status.live_brokers ? "" : name + " has an old list of live brokers";
}

std::string voter_obstacle(const VoterStatus& voter, const ClusterStatus& status) {
  const auto name = node_name(voter.id);
  if (!voter.view) return name + " does not answer";
  if (voter.view->role == VoterRole::joining) return name + " has not copied the metadata log yet";
  const bool follows = voter.view->leader == status.controller && voter.view->epoch == status.controller_epoch;
  return follows ? "" : name + " has not heard from the controller";
}

std::string leader_obstacle(const PartitionStatus& partition, NodeId other_than) {
  const auto leader = partition.state.leader;
  if (leader == no_node) return partition.name.text() + " has no leader";
  if (leader == other_than) return fmt::format("{} leads {}", node_name(leader), partition.name.text());
  if (partition.leader) return {};
  return fmt::format("the controller says that {} leads {}, but that broker does not", node_name(leader),
                     partition.name.text());
}

std::string isr_obstacle(const PartitionStatus& partition, std::size_t size) {
  const auto& isr = partition.state.isr;
  if (isr.size() != size) return fmt::format("the ISR of {} is [{}]", partition.name.text(), join(isr, ","));
  // It is the leader's belief that decides whether a write is taken.
  if (partition.state.leader != no_node && (!partition.leader || partition.leader->isr.size() != size)) {
    return fmt::format("the leader of {} has not confirmed its ISR", partition.name.text());
  }
  return {};
}

std::string partition_health_obstacle(const PartitionStatus& partition) {
  if (auto obstacle = leader_obstacle(partition, no_node); !obstacle.empty()) return obstacle;
  if (auto obstacle = isr_obstacle(partition, partition.state.replicas.size()); !obstacle.empty()) return obstacle;
  if (partition.leader && partition.leader->caught_up) return {};
  return fmt::format("the high watermark of {} has not caught up with its new leader", partition.name.text());
}

// An idle cluster shows no sign of these, but the next write would fail.
bool spoils_health(const AppliedFault& applied) {
  return applied.kind == FaultKind::cut || applied.fault.full || applied.fault.fail;
}

std::string reassignment_obstacle(const ClusterStatus& status) {
  const auto moving =
      std::ranges::find_if(status.partitions, &PartitionState::is_being_reassigned, &PartitionStatus::state);
  return moving == status.partitions.end() ? "" : moving->name.text() + " is being reassigned";
}

std::string health_obstacle(const ClusterStatus& status) {
  if (const auto fault = std::ranges::find_if(status.faults, spoils_health); fault != status.faults.end()) {
    return fmt::format("fault {} is in force: {}", raw(fault->id), printable(fault->text()));
  }
  if (auto obstacle = obstacle_to_agreement(status); !obstacle.empty()) return obstacle;
  for (const auto& partition : status.partitions) {
    if (auto obstacle = partition_health_obstacle(partition); !obstacle.empty()) return obstacle;
  }
  return status.topics_being_deleted == 0 ? "" : "a topic is being deleted";
}

std::string group_obstacle(const Condition& condition, const GroupsStatus& groups) {
  const auto name = "group " + quote(condition.group_id.value_or(""));
  const auto group = std::ranges::find(groups.known, condition.group_id, &GroupStatus::id);
  if (group == groups.known.end())
    return groups.complete ? "there is no " + name : name + " has no coordinator that answers";
  if (condition.kind == Condition::Kind::lag) {
    if (!group->lag) return "the end of a partition that " + name + " reads is unknown";
    if (group->committed.empty() && group->subscribed_topics.empty()) return name + " reads no topic yet";
    return *group->lag <= condition.lag_max ? "" : fmt::format("the lag of {} is {}", name, *group->lag);
  }
  if (group->state != (condition.size == 0 ? "Empty" : "Stable")) return fmt::format("{} is {}", name, group->state);
  if (condition.size && group->members != condition.size) return fmt::format("{} has {} members", name, group->members);
  return group->generation > condition.after_generation
             ? ""
             : fmt::format("{} is in generation {}", name, group->generation);
}

}  // namespace

std::string obstacle_to_agreement(const ClusterStatus& status) {
  for (const auto& node : status.metadata_nodes) {
    if (auto obstacle = node_obstacle(node); !obstacle.empty()) return obstacle;
  }
  for (const auto& broker : status.brokers) {
    if (auto obstacle = node_obstacle(broker); !obstacle.empty()) return obstacle;
  }
  if (status.controller == no_node) return no_controller;
  for (const auto& broker : status.brokers) {
    if (auto obstacle = agreement_obstacle(broker, status); !obstacle.empty()) return obstacle;
  }
  for (const auto& voter : status.voters) {
    if (auto obstacle = voter_obstacle(voter, status); !obstacle.empty()) return obstacle;
  }
  return {};
}

std::string obstacle_to_firing(const AppliedFault& fault, std::int64_t count) {
  if (fault.fired >= count) return {};
  return fmt::format("fault {} has fired {}{}", raw(fault.id), times_text(fault.fired),
                     fault.in_force() ? "" : ", and has ended");
}

std::string obstacle_to(const Condition& condition, const ClusterStatus& status) {
  using enum Condition::Kind;
  if (condition.kind == healthy) return health_obstacle(status);
  if (condition.kind == fired) {
    const auto fault = std::ranges::find(status.faults, condition.fault, &AppliedFault::id);
    if (fault == status.faults.end()) return fmt::format("fault {} is not in force", raw(condition.fault));
    return obstacle_to_firing(*fault, condition.count);
  }
  if (status.controller == no_node) return no_controller;
  if (condition.kind == reassigned) return reassignment_obstacle(status);
  if (condition.group_id) return group_obstacle(condition, status.groups.value_or(GroupsStatus()));
  if (condition.kind == controller) {
    return shown_id(status.controller) == raw(condition.other_than)
               ? node_name(status.controller) + " is the controller"
               : "";
  }

  const auto* partition = status.partition(condition.partition);
  if (partition == nullptr) return "there is no partition " + quote(condition.partition.text());
  const auto& state = partition->state;
  if (condition.kind == leader) return leader_obstacle(*partition, condition.other_than);
  if (condition.kind == isr) {
    return isr_obstacle(*partition, condition.size ? static_cast<std::size_t>(*condition.size) : state.replicas.size());
  }
  return state.leader == no_node ? "" : fmt::format("{} leads {}", node_name(state.leader), partition->name.text());
}

}  // namespace understudy
