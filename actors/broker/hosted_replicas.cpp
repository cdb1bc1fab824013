#include "actors/broker/hosted_replicas.hpp"

#include <algorithm>
#include <utility>

#include "actors/replica/replica.hpp"
#include "runtime/reports/event.hpp"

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
  broker_epoch_ = broker_epoch;
  if (command.full) remove_strays(command.partitions);
  const auto settings = broker_->view()->settings;
  std::map<TopicId, Topic> topics;
  for (const auto& topic : command.topics) {
    topics[topic.id] = {topic.name, std::make_shared<const TopicSettings>(topic_settings(*settings, topic.overrides))};
  }
  Roles roles;
  roles.reserve(command.partitions.size());
  for (const auto& state : command.partitions) {
    const auto& topic = topics.at(state.id.topic);
    if (const auto held = held_.find(state.id); held != held_.end()) {
      if (!is_newer_than(state.id, state.leader_epoch)) held->second.next = {topic, state};
    } else {
      roles.emplace_back(&topic, &state);
    }
  }
  assign(roles);
}

// A role that came late must not start a replica that has been taken away, or has lost records, since.
bool HostedReplicas::is_superseded(const PartitionState& state) const {
  const auto view = broker_->view();
  const auto* topic = view->topic(state.id.topic);
  const auto* known = topic != nullptr ? topic->partition(state.id.index) : nullptr;
  return known != nullptr && known->leader_epoch > state.leader_epoch;
}

void HostedReplicas::assign(const Roles& roles) {
  std::vector<std::pair<PartitionId, ReplicaOptions>> starting;
  std::vector<PartitionId> unreported;
  const auto settings = broker_->view()->settings;
  for (const auto& [topic, state] : roles) {
    if (running_.contains(state->id) || std::ranges::count(state->replicas, context_.node()) == 0) continue;
    if (is_superseded(*state)) continue;
    const auto directory = directories_.place(state->id);
    if (!directories_.is_online(directory)) {
      // It was taken away and given back since its directory failed.
      if (std::ranges::count(state->offline_replicas, context_.node()) == 0) unreported.push_back(state->id);
      continue;
    }
    ReplicaOptions options{
        .topic = topic->name, .settings = settings, .topic_settings = topic->settings, .directory = directory};
    if (auto log = unopened_.extract(state->id)) options.log = std::move(log.mapped());
    options.healing = repaired_.erase(state->id) > 0;
    starting.emplace_back(state->id, std::move(options));
    running_.emplace(state->id, state->leader_epoch);
  }
  directories_.save();
  take_offline(std::move(unreported));
  for (auto& [partition, options] : starting) context_.spawn(address(partition), replica_actor(std::move(options)));

  const auto share = node_window_bytes / std::max<std::size_t>(running_.size(), 1);
  const auto window = static_cast<std::uint32_t>(std::clamp(share, window_bytes_min, window_bytes_max));
  for (const auto& [topic, state] : roles) {
    const auto running = running_.find(state->id);
    if (running == running_.end() || state->leader_epoch < running->second) continue;
    running->second = state->leader_epoch;
    context_.send(address(state->id), ReplicaRole{*state, broker_epoch_, window});
    coordinators_.follow(topic->name, *state);
  }
}

bool HostedReplicas::is_newer_than(const PartitionId& partition, LeaderEpoch epoch) const {
  if (const auto running = running_.find(partition); running != running_.end()) return running->second > epoch;
  const auto held = held_.find(partition);
  if (held == held_.end()) return false;
  const auto& next = held->second.next;
  return next && next->second.leader_epoch > epoch;
}

void HostedReplicas::release(const std::vector<PartitionId>& partitions) {
  const auto view = broker_->view();
  std::vector<std::pair<Topic, PartitionState>> due;
  for (const auto& partition : partitions) {
    if (--held_.at(partition).reasons > 0) continue;
    auto next = std::move(held_.extract(partition).mapped().next);
    const auto directory = directories_.find(partition);
    if (!directory || directories_.is_online(*directory)) broker_->set_offline(partition, false);
    if (!next) continue;
    // Its settings may have changed while it waited.
    if (const auto* topic = view->topic(partition.topic)) next->first.settings = topic->settings;
    due.push_back(std::move(*next));
  }
  Roles roles;
  for (const auto& [topic, state] : due) roles.emplace_back(&topic, &state);
  assign(roles);
}

void HostedReplicas::remove_strays(const std::vector<PartitionState>& wanted) {
  auto strays = directories_.known();
  for (const auto& [partition, epoch] : running_) strays.insert(partition);
  for (const auto& [partition, held] : held_) strays.insert(partition);
  for (const auto& [partition, log] : unopened_) strays.insert(partition);
  for (const auto& state : wanted) strays.erase(state.id);
  if (!strays.empty()) remove({strays.begin(), strays.end()}, [] {});
}

void HostedReplicas::reconfigure(const TopicView& topic) {
  const auto id = topic.info.id;
  for (auto replica = running_.lower_bound({id, 0}); replica != running_.end() && replica->first.topic == id;
       ++replica) {
    context_.send(address(replica->first), ReconfigureReplica{topic.settings});
  }
}

void HostedReplicas::peer_reset(NodeId peer) {
  for (const auto& [partition, epoch] : running_) context_.send(address(partition), PeerReset{peer});
}

void HostedReplicas::take_offline(std::vector<PartitionId> partitions) {
  if (partitions.empty()) return;
  for (const auto& partition : partitions) {
    broker_->set_offline(partition, true);
    coordinators_.resign(partition);
    running_.erase(partition);
    unopened_.erase(partition);
    context_.send(address(partition), LogOffline{});
  }
  ReplicasFailed report{.partitions = std::move(partitions)};
  context_.send(context_.local(Role::registrar), report);
  channel_.report(std::move(report), [] {});
}

// The replica has ended itself. It may start again once its log is cut and the controller has taken it out of the ISR.
void HostedReplicas::on(LogDamaged& damage, const Sender& replica) {
  const auto partition = replica.address.partition();
  if (running_.erase(partition) == 0) return;
  const auto text = damage.reason + "; the log is cut there, and copied again from another replica";
  context_.log(LogLevel::warning, "{}", text);
  report_event(context_, {.kind = EventKind::disk, .partition = partition, .text = text});
  ++held_[partition].reasons;
  broker_->set_offline(partition, true);
  coordinators_.resign(partition);
  const auto store = store_address(context_.node(), directories_.place(partition));
  const auto tag = expect(2, [this, partition, store](const auto&) {
    context_.send(store, ForgetDamage{partition});
    release({partition});
  });
  context_.send(store, LogChange{partition, log_change::CutDamage{}}, tag);
  channel_.report({.partitions = {partition}, .damaged = true}, [this, tag] { count_answer(tag); });
}

void HostedReplicas::on(RecoveredLog& log, const Sender& sender) {
  repaired_.insert(log.partition);
  unopened_[log.partition] = std::move(log);
  count_answer(sender.tag);
}

void HostedReplicas::remove(std::vector<PartitionId> partitions, std::function<void()> done) {
  std::vector<Address> replicas;
  for (const auto& partition : partitions) {
    coordinators_.resign(partition);
    auto& held = held_[partition];
    held.next.reset();
    // One that is held already may still be retiring.
    const bool was_held = held.reasons++ > 0;
    if (running_.erase(partition) > 0 || was_held) replicas.push_back(address(partition));
  }
  gather(replicas, RetireReplica{}, [this, partitions = std::move(partitions), done = std::move(done)](const auto&) {
    remove_logs(partitions, done);
  });
}

void HostedReplicas::remove_logs(const std::vector<PartitionId>& partitions, std::function<void()> done) {
  std::map<std::size_t, RemoveLogs> removals;
  for (const auto& partition : partitions) {
    if (const auto directory = directories_.find(partition)) removals[*directory].partitions.push_back(partition);
  }
  Done finish = [this, partitions, done = std::move(done)](const auto&) {
    for (const auto& partition : partitions) {
      unopened_.erase(partition);
      repaired_.erase(partition);
      directories_.forget(partition);
    }
    release(partitions);
    done();
  };
  if (removals.empty()) return finish({});
  const auto tag = expect(removals.size(), std::move(finish));
  for (auto& [directory, removal] : removals) {
    context_.send(store_address(context_.node(), directory), std::move(removal), tag);
  }
}

void HostedReplicas::describe(std::function<void(std::vector<ReplicaView>)> done) {
  std::vector<Address> replicas;
  replicas.reserve(running_.size());
  for (const auto& [partition, epoch] : running_) replicas.push_back(address(partition));
  gather(replicas, DescribeReplica{}, std::move(done));
}

void HostedReplicas::await_writes(const std::vector<PartitionId>& partitions, std::function<void()> done) {
  std::vector<Address> replicas;
  for (const auto& partition : partitions) {
    if (running_.contains(partition)) replicas.push_back(address(partition));
  }
  gather(replicas, DescribeReplica{}, [this, done = std::move(done)](const auto&) {
    gather(directories_.stores(), RemoveLogs{}, [done](const auto&) { done(); });
  });
}

// Describing the replicas makes each store its high watermark.
void HostedReplicas::flush(std::function<void()> done) {
  describe([this, done = std::move(done)](const auto&) {
    gather(directories_.stores(), FlushForStop{}, [done](const auto&) { done(); });
  });
}

Tag HostedReplicas::expect(std::size_t count, Done done) {
  gatherings_[++last_tag_] = {.missing = count, .done = std::move(done)};
  return last_tag_;
}

template <class Request>
void HostedReplicas::gather(const std::vector<Address>& addresses, const Request& request, Done done) {
  if (addresses.empty()) return done({});
  const auto tag = expect(addresses.size(), std::move(done));
  for (const auto& to : addresses) context_.send(to, request, tag);
}

void HostedReplicas::on(ReplicaView& view, const Sender& sender) {
  gatherings_.at(sender.tag).views.push_back(std::move(view));
  count_answer(sender.tag);
}

void HostedReplicas::count_answer(Tag tag) {
  // A replica that has ended turns back the answer to its own proposal too.
  const auto found = gatherings_.find(tag);
  if (found == gatherings_.end() || --found->second.missing > 0) return;
  auto gathering = std::move(gatherings_.extract(found).mapped());
  std::ranges::sort(gathering.views, {}, &ReplicaView::partition);
  gathering.done(std::move(gathering.views));
}

}  // namespace understudy
