#include "actors/broker/hosted_replicas.hpp"

#include <algorithm>

#include "actors/replica/replica.hpp"

namespace understudy {
namespace {

// Each replica's window is its share of this, so that thousands catching up at once stay within it.
constexpr std::size_t node_window_bytes = 256 << 20;
constexpr std::size_t window_bytes_min = 16 << 10;
constexpr std::size_t window_bytes_max = 16 << 20;

}  // namespace

void HostedReplicas::recovered(std::vector<RecoveredLog> logs) {
  for (auto& log : logs) unopened_.emplace(log.partition, std::move(log));
}

void HostedReplicas::apply(LeaderAndIsr& command, BrokerEpoch broker_epoch) {
  if (command.full) remove_strays(command.partitions);
  std::map<TopicId, ReplicaOptions> topics;
  for (const auto& topic : command.topics) {
    topics[topic.id] = {topic.name, settings_,
                        std::make_shared<const TopicSettings>(topic_settings(*settings_, topic.overrides))};
  }
  for (const auto& state : command.partitions) {
    if (!running_.insert(state.id).second) continue;
    auto options = topics.at(state.id.topic);
    if (auto log = unopened_.extract(state.id)) options.log = std::move(log.mapped());
    context_.spawn(address(state.id), replica_actor(std::move(options)));
  }
  const auto share = node_window_bytes / std::max<std::size_t>(running_.size(), 1);
  const auto window = static_cast<std::uint32_t>(std::clamp(share, window_bytes_min, window_bytes_max));
  for (const auto& state : command.partitions) {
    context_.send(address(state.id), ReplicaRole{state, broker_epoch, window});
    coordinators_.follow(topics.at(state.id.topic).topic, state);
  }
}

void HostedReplicas::remove_strays(const std::vector<PartitionState>& wanted) {
  auto strays = running_;
  for (const auto& [partition, log] : unopened_) strays.insert(partition);
  for (const auto& state : wanted) strays.erase(state.id);
  if (!strays.empty()) remove({strays.begin(), strays.end()}, [] {});
}

void HostedReplicas::reconfigure(const TopicView& topic) {
  const auto id = topic.info.id;
  for (auto partition = running_.lower_bound({id, 0}); partition != running_.end() && partition->topic == id;
       ++partition) {
    context_.send(address(*partition), ReconfigureReplica{topic.settings});
  }
}

void HostedReplicas::reconfigure(const ClusterView& view) {
  settings_ = view.settings;
  for (const auto& topic : view.topics()) reconfigure(*topic);
}

void HostedReplicas::peer_reset(NodeId peer) {
  for (const auto& partition : running_) context_.send(address(partition), PeerReset{peer});
}

void HostedReplicas::remove(std::vector<PartitionId> partitions, std::function<void()> done) {
  std::vector<Address> replicas;
  for (const auto& partition : partitions) {
    coordinators_.resign(partition);
    unopened_.erase(partition);
    if (running_.erase(partition) > 0) replicas.push_back(address(partition));
  }
  gather(replicas, RetireReplica{}, [this, partitions = std::move(partitions), done = std::move(done)](auto) {
    gather({context_.local(Role::store)}, RemoveLogs{partitions}, [done](auto) { done(); });
  });
}

void HostedReplicas::describe(std::function<void(std::vector<ReplicaView>)> done) {
  std::vector<Address> replicas;
  replicas.reserve(running_.size());
  for (const auto& partition : running_) replicas.push_back(address(partition));
  gather(replicas, DescribeReplica{}, std::move(done));
}

template <class Request>
void HostedReplicas::gather(const std::vector<Address>& addresses, const Request& request,
                            std::function<void(std::vector<ReplicaView>)> done) {
  if (addresses.empty()) return done({});
  gatherings_[++last_tag_] = {.missing = addresses.size(), .done = std::move(done)};
  for (const auto& to : addresses) context_.send(to, request, last_tag_);
}

void HostedReplicas::on(ReplicaView& view, const Sender& sender) {
  gatherings_.at(sender.tag).views.push_back(std::move(view));
  count_answer(sender.tag);
}

void HostedReplicas::count_answer(Tag tag) {
  if (--gatherings_.at(tag).missing > 0) return;
  auto gathering = std::move(gatherings_.extract(tag).mapped());
  std::ranges::sort(gathering.views, {}, &ReplicaView::partition);
  gathering.done(std::move(gathering.views));
}

}  // namespace understudy
