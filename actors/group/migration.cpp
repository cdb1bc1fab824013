// A consumer group's dealings with the classic protocol, so that an application can change protocol one instance at a
// time. The first member of the new protocol converts a classic group, and the last to leave converts it back. In
// between, the coordinator plays the leader for the classic members: each join and sync is one step of reconciliation.
#include <algorithm>
#include <tuple>

#include "actors/group/consumer_group.hpp"
#include "protocol/invariant.hpp"

namespace understudy {
namespace {

using kafka::JoinGroupResponse;
using State = CurrentAssignment::State;

constexpr std::int16_t first_join_version_with_required_ids = 4;

std::vector<PartitionId> with_ids(const std::vector<kafka::NamedPartitions>& topics, const ClusterView& view) {
  std::vector<PartitionId> partitions;
  for (const auto& each : topics) {
    const auto* topic = view.topic(each.topic);
    if (topic == nullptr) continue;
    for (const auto index : each.partitions) {
      if (topic->partition(index) != nullptr) partitions.push_back({topic->info.id, index});
    }
  }
  sort_uniquely(partitions);
  return partitions;
}

// In the version of the member's own subscription, which it must be able to read.
Bytes classic_assignment(const kafka::SubscriptionValue& subscription, const HeldPartitions& assigned,
                         const ClusterView& view) {
  kafka::ConsumerAssignment assignment;
  for (auto& each : by_topic(partitions_of(assigned))) {
    const auto* topic = view.topic(each.topic_id);
    if (topic != nullptr) assignment.topics.push_back({topic->info.name, std::move(each.partitions)});
  }
  const auto version = kafka::read_prefix(subscription.classic.protocols.front().metadata);
  return kafka::encode_prefixed(std::min(version, kafka::ConsumerAssignment::max_version), assignment);
}

// `rest` has all but what the consumer's own metadata says.
kafka::SubscriptionValue with_topics(kafka::SubscriptionValue rest, const kafka::ConsumerSubscription& metadata) {
  rest.topic_names = metadata.topics;
  sort_uniquely(rest.topic_names);
  rest.topic_regex = "";
  rest.rack_id = metadata.rack_id;
  rest.classic.present = true;
  return rest;
}

kafka::SubscriptionValue::Classic classic_part(const kafka::JoinGroupRequest& request) {
  kafka::SubscriptionValue::Classic classic{.session_timeout_ms = request.session_timeout_ms};
  std::set<std::string_view> names;
  for (const auto& [name, metadata] : request.protocols) {
    if (names.insert(name).second) classic.protocols.push_back({name, Bytes::copy_of(metadata.span())});
  }
  return classic;
}

}  // namespace

std::string ConsumerGroup::obstacle_to_upgrade(const kafka::ClassicGroupValue& classic, const GroupSettings& settings) {
  if (!settings.upgrades_online) return "online upgrade is disabled";
  if (classic.protocol_type != consumer_protocol_type) return "the group does not use the consumer embedded protocol";
  if (std::ssize(classic.members) > settings.consumer_max_size) {
    return "the group size exceeds the consumer group maximum size";
  }
  try {
    for (const auto& member : classic.members) {
      std::ignore = kafka::decode_prefixed<kafka::ConsumerSubscription>(member.metadata);
      if (member.assignment.empty()) continue;
      const auto user_data = kafka::decode_prefixed<kafka::ConsumerAssignment>(member.assignment).user_data;
      if (user_data && !user_data->empty()) return "an unsupported custom assignor is in use";
    }
  } catch (const Malformed&) {
    return "the embedded consumer protocol is malformed";
  }
  return {};
}

void ConsumerGroup::upgrade_from(const kafka::ClassicGroupValue& classic) {
  const auto view = coordinator_.view();
  const auto generation = classic.generation;
  for (const auto& each : classic.members) {
    const auto metadata = kafka::decode_prefixed<kafka::ConsumerSubscription>(each.metadata);
    auto& member = admit(each.member_id, std::nullopt);
    subscribe(
        member,
        with_topics({.instance_id = each.group_instance_id,
                     .client_id = each.client_id,
                     .client_host = each.client_host,
                     .rebalance_timeout_ms = each.rebalance_timeout_ms,
                     .classic = {true, each.session_timeout_ms, {{classic.protocol_name.value_or(""), each.metadata}}}},
                    metadata));
    // A rebalance that was cut short has wiped the assignments, but a cooperative member still has its partitions.
    member.target =
        with_ids(each.assignment.empty() ? metadata.owned_partitions
                                         : kafka::decode_prefixed<kafka::ConsumerAssignment>(each.assignment).topics,
                 *view);
    std::erase_if(member.target, [this](const PartitionId& partition) { return held_.contains(partition); });
    store(RecordType::target_assignment, member.id, kafka::TargetAssignmentValue{by_topic(member.target)});
    CurrentAssignment current{generation, generation};
    for (const auto& partition : member.target) current.assigned[partition] = generation;
    set_current(member, std::move(current));
    renew_session(member);
  }
  epoch_ = {generation};
  target_ = {generation};
  store(RecordType::target_epoch, target_);
  update_epoch(true);
}

std::optional<kafka::ClassicGroupValue> ConsumerGroup::downgraded() const {
  if (members_.empty() || subscriptions_.classic_count() < members_.size() || !settings().downgrades_online ||
      std::ssize(members_) > settings().max_size) {
    return std::nullopt;
  }
  const auto view = coordinator_.view();
  kafka::ClassicGroupValue classic{.protocol_type = std::string(consumer_protocol_type)};
  for (const auto& protocol : members_.begin()->second.subscription.classic.protocols) {
    if (!classic.protocol_name && subscriptions_.all_classic_members_support(protocol.name)) {
      classic.protocol_name = protocol.name;
    }
  }
  for (const auto& [id, member] : members_) {
    const auto& subscription = member.subscription;
    const auto& protocols = subscription.classic.protocols;
    const auto chosen =
        std::ranges::find_if(protocols, [&](const auto& each) { return each.name == classic.protocol_name; });
    INVARIANT(chosen != protocols.end());
    classic.generation = std::max(classic.generation, member.current.epoch);
    classic.members.push_back({id, subscription.instance_id, subscription.client_id, subscription.client_host,
                               subscription.rebalance_timeout_ms, subscription.classic.session_timeout_ms,
                               chosen->metadata, classic_assignment(subscription, member.current.assigned, *view)});
  }
  return classic;
}

JoinGroupResponse ConsumerGroup::join(const FromClient<kafka::JoinGroupRequest>& join) {
  const auto& request = join.request;
  const auto& instance_id = request.group_instance_id;
  const auto refuse = [](ErrorCode error) { return JoinGroupResponse{.error_code = error}; };
  const bool is_new = request.member_id.empty();
  const auto member_id = is_new ? coordinator_.context().random().uuid().text() : request.member_id;
  if (!settings().upgrades_online && !settings().downgrades_online)
    return refuse(ErrorCode::inconsistent_group_protocol);
  if (static_member(instance_id) == nullptr) {
    if (const auto failure = check_joiner(member_id, std::nullopt)) return refuse(failure.code);
  }
  const auto is_shared = [this](const auto& protocol) {
    return subscriptions_.all_classic_members_support(protocol.name);
  };
  if (request.protocol_type != consumer_protocol_type || std::ranges::none_of(request.protocols, is_shared)) {
    return refuse(ErrorCode::inconsistent_group_protocol);
  }
  if (is_new && !instance_id && join.version >= first_join_version_with_required_ids) {
    return {.error_code = ErrorCode::member_id_required, .member_id = member_id};
  }
  if (instance_id && !is_new) {
    if (const auto failure = check_member(member_id, instance_id)) return refuse(failure.code);
  }
  kafka::ConsumerSubscription metadata;
  try {
    metadata = kafka::decode_prefixed<kafka::ConsumerSubscription>(request.protocols.front().metadata);
  } catch (const Malformed&) {
    return refuse(ErrorCode::inconsistent_group_protocol);
  }

  auto& member = admit(member_id, instance_id);
  const std::optional owned = by_topic(with_ids(metadata.owned_partitions, *coordinator_.view()));
  step(member,
       with_topics({.instance_id = instance_id ? instance_id : member.subscription.instance_id,
                    .client_id = join.client_id,
                    .client_host = join.client_host,
                    .rebalance_timeout_ms = request.rebalance_timeout_ms,
                    .classic = classic_part(request)},
                   metadata),
       owned);
  member.rebalance_deadline = deadline_in(Milliseconds(request.rebalance_timeout_ms));
  // No member is told that it leads, so none assigns.
  return {.generation = member.current.epoch,
          .protocol_type = request.protocol_type,
          .protocol_name = request.protocols.front().name,
          .member_id = member_id};
}

ErrorCode ConsumerGroup::check_classic_member(const auto& request) const {
  if (const auto failure = check_member(request.member_id, request.group_instance_id)) return failure.code;
  const auto& member = members_.at(request.member_id);
  if (!member.subscription.classic.present) return ErrorCode::unknown_member_id;
  return request.generation == member.current.epoch ? ErrorCode::none : ErrorCode::illegal_generation;
}

ErrorCode ConsumerGroup::ask_to_join(Member& member) {
  if (member.rebalance_deadline == Instant::max()) {
    member.rebalance_deadline = deadline_in(Milliseconds(member.subscription.rebalance_timeout_ms));
  }
  return ErrorCode::rebalance_in_progress;
}

kafka::SyncGroupResponse ConsumerGroup::sync(const kafka::SyncGroupRequest& request) {
  if (const auto error = check_classic_member(request); error != ErrorCode::none) return {.error_code = error};
  auto& member = members_.at(request.member_id);
  if ((request.protocol_type && request.protocol_type != consumer_protocol_type) ||
      (request.protocol_name && request.protocol_name != member.subscription.classic.protocols.front().name)) {
    return {.error_code = ErrorCode::inconsistent_group_protocol};
  }
  member.rebalance_deadline = Instant::max();
  renew_session(member);
  if (member.current.epoch < target_.epoch && member.current.state != State::unrevoked_partitions) {
    return {.error_code = ask_to_join(member)};
  }
  return {.protocol_type = request.protocol_type,
          .protocol_name = request.protocol_name,
          .assignment = classic_assignment(member.subscription, member.current.assigned, *coordinator_.view())};
}

ErrorCode ConsumerGroup::heartbeat(const kafka::HeartbeatRequest& request) {
  if (const auto error = check_classic_member(request); error != ErrorCode::none) return error;
  auto& member = members_.at(request.member_id);
  renew_session(member);
  update_epoch(false);
  update_target();
  const auto& current = member.current;
  const auto is_awaited = [&](const PartitionId& each) {
    return !current.assigned.contains(each) && held_.contains(each);
  };
  const bool can_move =
      current.epoch < target_.epoch || current.state == State::unrevoked_partitions ||
      (current.state == State::unreleased_partitions && std::ranges::none_of(member.target, is_awaited));
  return can_move ? ask_to_join(member) : ErrorCode::none;
}

}  // namespace understudy
