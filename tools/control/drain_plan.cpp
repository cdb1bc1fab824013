#include "tools/control/drain_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace understudy {
namespace {

struct Receiver {
  std::optional<std::string> rack;
  std::int64_t replicas = 0;
  std::int64_t preferred = 0;  // Partitions whose first replica it is.
};

std::vector<NodeId> target_of(const PartitionState& state) {
  auto target = state.replicas;
  for (const auto broker : state.removing_replicas) std::erase(target, broker);
  return target;
}

class Planner {
 public:
  Planner(const ClusterStatus& status, const std::set<NodeId>& drained) : status_(status), drained_(drained) {
    for (const auto& broker : status.brokers) {
      if (broker.registered && !drained.contains(broker.id)) receivers_[broker.id].rack = broker.rack;
    }
    for (const auto& partition : status.partitions) {
      const auto target = target_of(partition.state);
      for (const auto broker : target) count(broker, broker == target.front());
    }
  }

  // Gives no_node if every receiver has a replica already.
  NodeId replace(const std::vector<NodeId>& target, bool is_preferred) {
    std::vector<std::optional<std::string>> racks;
    for (const auto replica : target) {
      const auto* broker = status_.broker(replica);
      if (broker != nullptr && !drained_.contains(replica)) racks.push_back(broker->rack);
    }
    const auto cost = [&](const Receiver& receiver) {
      const auto in_rack = receiver.rack ? std::ranges::count(racks, receiver.rack) : 0;
      return std::tuple(in_rack, receiver.replicas, is_preferred ? receiver.preferred : -receiver.preferred);
    };
    auto best = no_node;
    for (const auto& [id, receiver] : receivers_) {
      if (std::ranges::count(target, id) == 0 && (best == no_node || cost(receiver) < cost(receivers_.at(best))))
        best = id;
    }
    count(best, is_preferred);
    return best;
  }

 private:
  void count(NodeId broker, bool is_preferred) {
    const auto receiver = receivers_.find(broker);
    if (receiver == receivers_.end()) return;
    ++receiver->second.replicas;
    if (is_preferred) ++receiver->second.preferred;
  }

  const ClusterStatus& status_;
  const std::set<NodeId>& drained_;
  std::map<NodeId, Receiver> receivers_;
};

}  // namespace

client::ReplicaLists plan_drain(const ClusterStatus& status, const std::set<NodeId>& drained, bool may_shrink) {
  Planner planner(status, drained);
  client::ReplicaLists targets;
  for (const auto& partition : status.partitions) {
    auto target = target_of(partition.state);
    if (std::ranges::none_of(target, [&drained](NodeId broker) { return drained.contains(broker); })) continue;
    for (auto& replica : target) {
      if (drained.contains(replica)) replica = planner.replace(target, &replica == target.data());
    }
    const auto factor = target.size();
    std::erase(target, no_node);
    if (target.empty()) throw ClusterError("no other broker is live to take " + partition.name.text());
    if (target.size() < factor && !may_shrink) {
      throw ClusterError(fmt::format(
          "{} has {} replicas, and too few other brokers are live to take them; add a broker first, or give "
          "--allow-fewer-replicas",
          partition.name.text(), factor));
    }
    targets[{partition.name.topic, partition.name.index}] = std::move(target);
  }
  return targets;
}

}  // namespace understudy
