// What the controller does when brokers come, go, lose a log directory or ask to stop.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "actors/controller/core.hpp"

namespace understudy {
namespace {

// What the registrations that no controller has handled say about their brokers.
class Arrivals {
 public:
  explicit Arrivals(ElectionTrigger trigger) : news_{trigger} {}

  void add(const BrokerRegistration& broker, const HandledRegistration* last) {
    const auto id = broker.info.id;
    handled.registrations.push_back({id, broker.info.epoch, broker.directory_id});
    news_.restarted.push_back(id);
    if (broker.lost_unsynced) news_.lost_unsynced.push_back(id);
    if (last != nullptr && last->directory_id != broker.directory_id) new_directories_.push_back(id);
    for (const auto& partition : broker.damaged) reported_[partition].lost_log.push_back(id);
    for (const auto& partition : broker.offline) reported_[partition].lost_directory.push_back(id);
  }

  // Valid until the next call.
  const ReplicaNews& news_of(const PartitionId& partition) {
    news_.lost_log = new_directories_;
    news_.lost_directory.clear();
    if (const auto found = reported_.find(partition); found != reported_.end()) {
      const auto& reported = found->second;
      news_.lost_log.insert(news_.lost_log.end(), reported.lost_log.begin(), reported.lost_log.end());
      news_.lost_directory = reported.lost_directory;
    }
    return news_;
  }

  RegistrationsHandledRecord handled;

 private:
  ReplicaNews news_;
  std::vector<NodeId> new_directories_;
  std::map<PartitionId, ReplicaNews> reported_;
};

// `act` is given each visible partition, and whether its topic allows unclean elections.
void for_each_partition(const Draft& draft, const auto& act) {
  for (const auto& [id, topic] : draft.image().topics()) {
    if (topic.hidden) continue;
    const bool allow_unclean = allows_unclean(draft.settings(), topic);
    for (const auto& partition : topic.partitions) act(partition, allow_unclean);
  }
}

// Kafka takes a new registration of a live broker as a failure, and then a start.
void fail_bounced(Draft& draft, std::vector<BrokerRegistration> registered, Arrivals& arrivals) {
  const auto bounced = [&draft](const BrokerRegistration& broker) {
    const auto epoch = draft.image().live_epoch(broker.info.id);
    return epoch != no_broker_epoch && epoch != broker.info.epoch;
  };
  if (std::ranges::none_of(registered, bounced)) return;
  std::erase_if(registered, [&draft](const BrokerRegistration& broker) {
    return draft.image().live_epoch(broker.info.id) != broker.info.epoch;
  });
  draft.add(LiveBrokersRecord{std::move(registered)});
  for_each_partition(draft, [&](const PartitionImage& partition, bool allow_unclean) {
    settle_partition(draft, partition, {.lost_log = arrivals.news_of(partition.state.id).lost_log}, allow_unclean);
  });
}

// Kafka raises the leader epoch again at failover, and when a broker of the target starts.
void resume_reassignment(Draft& draft, const PartitionImage& partition, bool failover,
                         const std::vector<NodeId>& newly_live) {
  if (!partition.state.is_being_reassigned() || partition.phase == PartitionPhase::created) return;
  const auto target = target_replicas(partition.state);
  if (draft.policy().step_by_step && (failover || without(target, newly_live) != target)) {
    reassign_partition(draft, partition, target);
  } else {
    finish_reassignment(draft, partition);
  }
}

// Those that waited only for brokers that have been forgotten.
void remove_deleted_topics(Draft& draft) {
  std::vector<TopicId> deleted;
  for (const auto& [id, topic] : draft.image().topics()) {
    if (topic.hidden && topic.replicas_to_delete == 0) deleted.push_back(id);
  }
  for (const auto& id : deleted) draft.add(RemoveTopicRecord{id});
}

}  // namespace

std::vector<NodeId> decide_brokers(Draft& draft, std::vector<BrokerRegistration> registered) {
  const auto& image = draft.image();
  std::vector<NodeId> newly_live;
  const bool failover = image.live_brokers().empty();
  Arrivals arrivals(failover ? ElectionTrigger::controller_failover : ElectionTrigger::broker_failed);
  for (auto& broker : registered) {
    if (image.live_epoch(broker.info.id) != broker.info.epoch) newly_live.push_back(broker.info.id);
    const auto known = image.known_brokers().find(broker.info.id);
    const auto* last = known == image.known_brokers().end() ? nullptr : &known->second;
    if (last == nullptr || last->epoch != broker.info.epoch) arrivals.add(broker, last);
  }
  if (newly_live.empty() && registered.size() == image.live_brokers().size()) return {};

  if (draft.policy().step_by_step) fail_bounced(draft, registered, arrivals);
  draft.add(LiveBrokersRecord{std::move(registered)});
  for_each_partition(draft, [&](const PartitionImage& partition, bool allow_unclean) {
    settle_partition(draft, partition, arrivals.news_of(partition.state.id), allow_unclean);
    resume_reassignment(draft, partition, failover, newly_live);
  });
  remove_deleted_topics(draft);
  if (!arrivals.handled.registrations.empty()) draft.add(std::move(arrivals.handled));
  return newly_live;
}

ErrorCode check_broker_epoch(const ClusterImage& image, NodeId broker, BrokerEpoch epoch) {
  const auto known = image.known_brokers().find(broker);
  // A broker that knows more than this controller must ask again, here or at its successor.
  if (known == image.known_brokers().end() || epoch > known->second.epoch) return ErrorCode::not_controller;
  return epoch == no_broker_epoch || epoch != image.live_epoch(broker) ? ErrorCode::stale_broker_epoch
                                                                       : ErrorCode::none;
}

ReplicasFailedReply decide_replicas_failed(Draft& draft, NodeId broker, const ReplicasFailed& request) {
  const auto& image = draft.image();
  if (const auto error = check_broker_epoch(image, broker, request.broker_epoch); error != ErrorCode::none) {
    return {error};
  }
  ReplicaNews news{.trigger = ElectionTrigger::log_directory_failed, .needs_new_epoch = request.damaged};
  (request.damaged ? news.lost_log : news.lost_directory) = {broker};
  std::map<TopicId, bool> unclean;
  for (const auto& id : request.partitions) {
    const auto* partition = image.find_visible_partition(id);
    if (partition == nullptr || !has_broker(partition->state.replicas, broker)) continue;
    const auto [allowed, first] = unclean.try_emplace(id.topic);
    if (first) allowed->second = allows_unclean(draft.settings(), *image.find_topic(id.topic));
    settle_partition(draft, *partition, news, allowed->second);
    finish_reassignment(draft, *partition);
  }
  return {};
}

ControlledShutdownReply decide_controlled_shutdown(Draft& draft, NodeId broker, const ControlledShutdown& request) {
  const auto& image = draft.image();
  if (const auto error = check_broker_epoch(image, broker, request.broker_epoch); error != ErrorCode::none) {
    return {error};
  }
  if (!image.stopping_brokers().contains(broker)) draft.add(BrokerStoppingRecord{broker});
  ControlledShutdownReply reply;
  std::size_t handed_over = 0;
  for_each_partition(draft, [&](const PartitionImage& partition, bool /*allow_unclean*/) {
    const auto& state = partition.state;
    if (state.replicas.size() == 1 || !has_broker(state.isr, broker)) return;
    if (state.leader != broker)
      return settle_partition(draft, partition, {ElectionTrigger::controlled_shutdown}, false);
    if (elect_for_shutdown(draft, partition)) {
      ++handed_over;
    } else {
      reply.still_led.push_back(state.id);
    }
  });
  draft.note(
      Event{.kind = EventKind::node,
            .node = broker,
            .text = fmt::format("Controlled shutdown: handed over {} partition(s); {} have no other replica in sync",
                                handed_over, reply.still_led.size())});
  if (!draft.policy().shutdown_waits_for_heirs) reply.still_led.clear();
  return reply;
}

Failure decide_forget_broker(Draft& draft, NodeId broker) {
  const auto& image = draft.image();
  if (image.live_brokers().contains(broker)) {
    return {ErrorCode::invalid_request, fmt::format("broker {} is still registered; stop it first", broker)};
  }
  if (!image.known_brokers().contains(broker)) return {};
  for (const auto& [id, topic] : image.topics()) {
    for (const auto& partition : topic.partitions) {
      if (topic.hidden || !has_broker(partition.state.replicas, broker)) continue;
      return {ErrorCode::invalid_replica_assignment,
              fmt::format("broker {} still has a replica of {}-{}; reassign its replicas first", broker,
                          topic.info.name, partition.state.id.index)};
    }
  }
  draft.add(BrokerForgottenRecord{broker});
  remove_deleted_topics(draft);
  draft.note(Event{.kind = EventKind::node, .node = broker, .text = "Forgotten, so it is given no more replicas"});
  return {};
}

}  // namespace understudy
