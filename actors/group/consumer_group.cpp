#include "actors/group/consumer_group.hpp"

#include <algorithm>
#include <array>

#include "actors/group/assignors.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using kafka::ConsumerGroupDescribeResponse;
using kafka::ConsumerGroupHeartbeatResponse;

constexpr std::int16_t first_commit_version_with_epochs = 9;

template <class Value>
Value decode_or_default(const std::optional<Bytes>& value) {
  return value ? kafka::decode_prefixed<Value>(*value) : Value{};
}

// A heartbeat leaves out what has not changed.
kafka::SubscriptionValue updated(kafka::SubscriptionValue subscription, const ConsumerHeartbeat& heartbeat) {
  const auto& request = heartbeat.request;
  if (request.instance_id) subscription.instance_id = request.instance_id;
  if (request.rack_id) subscription.rack_id = request.rack_id;
  if (request.rebalance_timeout_ms != -1) subscription.rebalance_timeout_ms = request.rebalance_timeout_ms;
  if (request.server_assignor) subscription.server_assignor = request.server_assignor;
  if (request.subscribed_topic_regex) subscription.topic_regex = request.subscribed_topic_regex;
  if (request.subscribed_topic_names) {
    subscription.topic_names = *request.subscribed_topic_names;
    sort_uniquely(subscription.topic_names);
  }
  subscription.client_id = heartbeat.client_id;
  subscription.client_host = heartbeat.client_host;
  subscription.classic = {};
  return subscription;
}

ConsumerGroupDescribeResponse::Assignment name_topics(std::span<const PartitionId> partitions,
                                                      const ClusterView& view) {
  ConsumerGroupDescribeResponse::Assignment assignment;
  for (auto& each : by_topic(partitions)) {
    const auto* topic = view.topic(each.topic_id);
    if (topic != nullptr) assignment.topics.push_back({each.topic_id, topic->info.name, std::move(each.partitions)});
  }
  return assignment;
}

}  // namespace

Failure check_heartbeat(const ConsumerHeartbeat& heartbeat, const GroupSettings& settings) {
  const auto& request = heartbeat.request;
  const auto invalid = [](const char* reason) { return Failure{ErrorCode::invalid_request, reason}; };
  const auto is_blank = [](const std::optional<std::string>& text) { return text && trim(*text).empty(); };
  // KIP-1082: from version 1 a member makes up its own id.
  const bool needs_id = heartbeat.version > 0 || request.member_epoch > 0 || request.member_epoch == leaving_epoch;
  if (needs_id && is_blank(request.member_id)) return invalid("MemberId can't be empty.");
  if (is_blank(request.group_id)) return invalid("GroupId can't be empty.");
  if (is_blank(request.instance_id)) return invalid("InstanceId can't be empty.");
  if (is_blank(request.rack_id)) return invalid("RackId can't be empty.");
  if (request.member_epoch == joining_epoch) {
    if (request.rebalance_timeout_ms == -1) return invalid("RebalanceTimeoutMs must be provided in first request.");
    if (!request.owned_partitions || !request.owned_partitions->empty()) {
      return invalid("TopicPartitions must be empty when (re-)joining.");
    }
    if (!request.subscribed_topic_names && !request.subscribed_topic_regex) {
      return invalid("Either SubscribedTopicNames or SubscribedTopicRegex must be non-null when (re-)joining.");
    }
  }
  if (request.member_epoch == static_leaving_epoch && !request.instance_id) return invalid("InstanceId can't be null.");
  if (request.member_epoch < static_leaving_epoch) return invalid("MemberEpoch is invalid.");
  if (request.server_assignor && std::ranges::count(settings.consumer_assignors, *request.server_assignor) == 0) {
    return {ErrorCode::unsupported_assignor,
            fmt::format("ServerAssignor {} is not supported. Supported assignors: {}.", *request.server_assignor,
                        join(settings.consumer_assignors, ", "))};
  }
  return request.subscribed_topic_regex ? check_topic_regex(*request.subscribed_topic_regex) : Failure{};
}

// Storage.

void ConsumerGroup::erase(RecordType type, const std::string& name) {
  coordinator_.write(kafka::encode_prefixed(raw(type), kafka::MemberKey{id(), name}), std::nullopt);
}

void ConsumerGroup::erase_member_records(const std::string& member_id) {
  for (const auto type : {RecordType::current_assignment, RecordType::target_assignment, RecordType::subscription}) {
    erase(type, member_id);
  }
}

void ConsumerGroup::write_tombstones() {
  for (const auto& [id, member] : members_) {
    erase_member_records(id);
    unsubscribe(member.subscription);
  }
  for (const auto type : {RecordType::target_epoch, RecordType::group_epoch}) {
    coordinator_.write(kafka::encode_prefixed(raw(type), kafka::GroupKey{id()}), std::nullopt);
  }
}

// Compaction keeps each key's last record in any order, so nothing is derived until the log has been read.
void ConsumerGroup::replay(RecordType type, const Bytes& key, const std::optional<Bytes>& value) {
  if (type == RecordType::group_epoch) return void(epoch_ = decode_or_default<kafka::GroupEpochValue>(value));
  if (type == RecordType::target_epoch) return void(target_ = decode_or_default<kafka::TargetEpochValue>(value));
  const auto name = kafka::decode_prefixed<kafka::MemberKey>(key).member_id;
  if (type == RecordType::regex) {
    if (!value) return void(replayed_matches_.erase(name));
    replayed_matches_[name] = kafka::decode_prefixed<kafka::RegexValue>(*value).topics;
  } else if (!value) {
    // A member's three tombstones are always written together.
    if (type == RecordType::subscription) members_.erase(name);
  } else if (type == RecordType::subscription) {
    members_[name].subscription = kafka::decode_prefixed<kafka::SubscriptionValue>(Bytes::copy_of(value->span()));
  } else if (type == RecordType::target_assignment) {
    members_[name].target = flatten(kafka::decode_prefixed<kafka::TargetAssignmentValue>(*value).topics);
  } else {
    members_[name].current = from_stored(kafka::decode_prefixed<kafka::CurrentAssignmentValue>(*value));
  }
}

void ConsumerGroup::loaded() {
  is_stored_ = true;
  for (auto& [id, member] : members_) {
    member.id = id;
    subscriptions_.add(member.subscription);
    if (member.subscription.instance_id) static_members_[*member.subscription.instance_id] = id;
    hold(member.current);
    renew_session(member);
    if (member.current.revoking.empty()) continue;
    member.rebalance_deadline = deadline_in(Milliseconds(member.subscription.rebalance_timeout_ms));
  }
  for (auto& [regex, topics] : std::exchange(replayed_matches_, {})) {
    subscriptions_.restore_matches(regex, std::move(topics));
  }
}

// Heartbeats.

ConsumerGroupHeartbeatResponse ConsumerGroup::heartbeat(ConsumerHeartbeat heartbeat) {
  auto& request = heartbeat.request;
  const bool joins = request.member_epoch == joining_epoch;
  if (joins && request.member_id.empty()) request.member_id = coordinator_.context().random().uuid().text();
  auto failure = joins ? check_joiner(request.member_id, request.instance_id)
                       : check_member(request.member_id, request.instance_id);
  if (!failure && request.member_epoch > joining_epoch) failure = check_epoch(request);
  if (failure) return {.error_code = failure.code, .error_message = std::move(failure.message)};

  permissions_ = std::move(heartbeat.permissions);
  ConsumerGroupHeartbeatResponse response{.member_id = request.member_id, .member_epoch = request.member_epoch};
  if (request.member_epoch == leaving_epoch) {
    remove_members({request.member_id});
    return response;
  }
  auto& member = joins ? admit(request.member_id, request.instance_id) : members_.at(request.member_id);
  if (request.member_epoch == static_leaving_epoch) {
    auto away = member.current;
    away.epoch = static_leaving_epoch;
    away.revoking.clear();
    for (auto& [partition, epoch] : away.assigned) epoch = joining_epoch;
    set_current(member, std::move(away));
    return response;
  }

  const bool reassigned = step(member, updated(member.subscription, heartbeat), request.owned_partitions);
  response.member_epoch = member.current.epoch;
  response.heartbeat_interval_ms = static_cast<std::int32_t>(settings_in_force().consumer_heartbeat_interval.count());
  // A member sends every field after an error, when it may have missed an answer.
  const bool is_full = request.rebalance_timeout_ms != -1 && request.owned_partitions &&
                       (request.subscribed_topic_names || request.subscribed_topic_regex);
  if (is_full || reassigned) response.assignment = {by_topic(partitions_of(member.current.assigned))};
  return response;
}

bool ConsumerGroup::step(Member& member, kafka::SubscriptionValue subscription, const Reported& reported) {
  const auto assignor_before = assignor();
  const bool resubscribed = subscribe(member, std::move(subscription));
  renew_session(member);
  update_epoch(resubscribed || assignor() != assignor_before);
  update_target();
  if (!resubscribed && member.current.has_reached(target_.epoch)) return false;
  const auto before = partitions_of(member.current.assigned);
  advance(member, reported);
  return before != partitions_of(member.current.assigned);
}

void ConsumerGroup::renew_session(Member& member) {
  const auto& classic = member.subscription.classic;
  member.session_deadline = deadline_in(classic.present ? Milliseconds(classic.session_timeout_ms)
                                                        : settings_in_force().consumer_session_timeout);
}

const ConsumerGroup::Member* ConsumerGroup::static_member(const std::optional<std::string>& instance_id) const {
  const auto holder = instance_id ? static_members_.find(*instance_id) : static_members_.end();
  return holder == static_members_.end() ? nullptr : &members_.at(holder->second);
}

Failure ConsumerGroup::check_member(const std::string& member_id, const std::optional<std::string>& instance_id) const {
  if (!instance_id) {
    if (members_.contains(member_id)) return {};
    return {ErrorCode::unknown_member_id, fmt::format("Member {} is not a member of group {}.", member_id, id())};
  }
  const auto* holder = static_member(instance_id);
  if (holder == nullptr) return {ErrorCode::unknown_member_id, fmt::format("Instance id {} is unknown.", *instance_id)};
  if (holder->id == member_id) return {};
  return {ErrorCode::fenced_instance_id, fmt::format("Static member {} with instance id {} was fenced by member {}.",
                                                     member_id, *instance_id, holder->id)};
}

Failure ConsumerGroup::check_joiner(const std::string& member_id, const std::optional<std::string>& instance_id) const {
  const auto* holder = static_member(instance_id);
  if (holder == nullptr) {
    if (members_.contains(member_id) || std::ssize(members_) < settings().consumer_max_size) return {};
    return {ErrorCode::group_max_size_reached,
            fmt::format("The consumer group has reached its maximum capacity of {} members.",
                        settings().consumer_max_size)};
  }
  // The holder itself joins again when it has missed its first answer, or has been fenced.
  if (holder->id == member_id) return {};
  // A classic member has no way to say that it has gone.
  const bool is_released = holder->current.epoch == static_leaving_epoch || holder->subscription.classic.present;
  if (is_released && !members_.contains(member_id)) return {};
  return {ErrorCode::unreleased_instance_id,
          fmt::format("Static member {} with instance id {} cannot join the group because the instance id is owned by "
                      "{} member.",
                      member_id, *instance_id, holder->id)};
}

Failure ConsumerGroup::check_epoch(const Request& request) const {
  const auto& current = members_.at(request.member_id).current;
  if (request.member_epoch == current.epoch) return {};
  const auto is_assigned = [&](const PartitionId& partition) { return current.assigned.contains(partition); };
  const bool is_behind = request.member_epoch < current.epoch;
  if (is_behind && request.member_epoch == current.previous_epoch && request.owned_partitions &&
      std::ranges::all_of(flatten(*request.owned_partitions), is_assigned)) {
    return {};
  }
  return {
      ErrorCode::fenced_member_epoch,
      fmt::format("The consumer group member has a {} member epoch ({}) than the one known by the group coordinator "
                  "({}). The member must abandon all its partitions and rejoin.",
                  is_behind ? "smaller" : "greater", request.member_epoch, current.epoch)};
}

// A static member that comes back takes over its own partitions, under its new id, and nothing is reassigned.
ConsumerGroup::Member& ConsumerGroup::admit(const std::string& member_id,
                                            const std::optional<std::string>& instance_id) {
  const auto* holder = static_member(instance_id);
  if (holder == nullptr || (holder->id == member_id && holder->current.epoch != static_leaving_epoch)) {
    return members_.try_emplace(member_id, Member{member_id}).first->second;
  }
  auto entry = members_.extract(holder->id);
  erase_member_records(entry.key());
  static_members_[*instance_id] = entry.key() = entry.mapped().id = member_id;
  auto& member = members_.insert(std::move(entry)).position->second;
  member.current.epoch = member.current.previous_epoch = joining_epoch;
  store(RecordType::subscription, member_id, member.subscription);
  store(RecordType::target_assignment, member_id, kafka::TargetAssignmentValue{by_topic(member.target)});
  store(RecordType::current_assignment, member_id, to_stored(member.current));
  return member;
}

bool ConsumerGroup::subscribe(Member& member, kafka::SubscriptionValue subscription) {
  if (subscription == member.subscription) return false;
  if (has_regex(subscription) && !subscriptions_.has_regex(*subscription.topic_regex)) topics_are_stale_ = true;
  subscriptions_.add(subscription);
  const auto before = std::exchange(member.subscription, std::move(subscription));
  unsubscribe(before);
  if (member.subscription.instance_id) static_members_[*member.subscription.instance_id] = member.id;
  store(RecordType::subscription, member.id, member.subscription);
  return before.topic_names != member.subscription.topic_names || before.topic_regex != member.subscription.topic_regex;
}

void ConsumerGroup::unsubscribe(const kafka::SubscriptionValue& subscription) {
  if (subscription.instance_id) static_members_.erase(*subscription.instance_id);
  if (subscriptions_.remove(subscription)) erase(RecordType::regex, *subscription.topic_regex);
}

std::string ConsumerGroup::assignor() const {
  const auto& offered = settings().consumer_assignors;
  return subscriptions_.preferred_assignor().value_or(offered.empty() ? "uniform" : offered.front());
}

void ConsumerGroup::update_epoch(bool changed) {
  if (!changed && !topics_are_stale_) return;
  const auto view = coordinator_.view();
  if (std::exchange(topics_are_stale_, false)) {
    for (const auto& regex : subscriptions_.resolve(*view, permissions_.get())) {
      store(RecordType::regex, regex,
            kafka::RegexValue{subscriptions_.matches(regex), 0, coordinator_.context().wall_clock()});
      changed = true;
    }
  }
  const auto hash = subscriptions_.metadata_hash(*view);
  changed = changed || hash != epoch_.metadata_hash;
  if (changed) epoch_ = {epoch_.epoch + 1, hash};
  if (!std::exchange(is_stored_, true) || changed) store(RecordType::group_epoch, epoch_);
}

void ConsumerGroup::update_target() {
  if (target_.epoch >= epoch_.epoch) return;
  const auto wall_clock = coordinator_.context().wall_clock();
  const auto age = Milliseconds(wall_clock - target_.timestamp);
  if (age >= 0ms && age < settings_in_force().consumer_assignment_interval) return;

  // Static members sort by what survives their restarts, so that their ranges do too.
  std::vector<Member*> members;
  members.reserve(members_.size());
  for (auto& [id, member] : members_) members.push_back(&member);
  std::ranges::stable_sort(members, {}, [](const Member* member) {
    const auto& instance_id = member->subscription.instance_id;
    return std::pair(!instance_id, std::string_view(instance_id ? *instance_id : member->id));
  });
  std::map<std::string, std::vector<std::size_t>> subscribers;
  Assignment previous;
  for (const auto* member : members) {
    for (const auto& name : subscriptions_.topics_of(member->subscription))
      subscribers[name].push_back(previous.size());
    previous.push_back(member->target);
  }
  const auto view = coordinator_.view();
  std::vector<SubscribedTopic> topics;
  for (auto& [name, positions] : subscribers) {
    const auto* topic = view->topic(name);
    if (topic == nullptr) continue;
    topics.push_back({topic->info.id, static_cast<std::int32_t>(topic->partitions.size()), std::move(positions)});
  }

  auto assignment = assignor() == "range" ? assign_ranges(topics, members.size()) : assign_uniformly(topics, previous);
  for (std::size_t position = 0; position < members.size(); ++position) {
    auto& member = *members[position];
    if (member.target == assignment[position]) continue;
    member.target = std::move(assignment[position]);
    store(RecordType::target_assignment, member.id, kafka::TargetAssignmentValue{by_topic(member.target)});
  }
  target_ = {epoch_.epoch, wall_clock};
  store(RecordType::target_epoch, target_);
  report_event(coordinator_.context(),
               {.kind = EventKind::group,
                .group = id(),
                .text = fmt::format("Rebalancing to epoch {}, with {} member(s)", target_.epoch, members_.size())});
}

void ConsumerGroup::advance(Member& member, const Reported& reported) {
  const auto view = coordinator_.view();
  const auto is_subscribed = [&](const TopicId& topic_id) {
    const auto* topic = view->topic(topic_id);
    return topic != nullptr && subscriptions_.includes(member.subscription, topic->info.name);
  };
  const auto is_held = [this](const PartitionId& partition) { return held_.contains(partition); };
  set_current(member, reconcile(member.current, {target_.epoch, member.target, reported, is_subscribed, is_held}));
}

void ConsumerGroup::set_current(Member& member, CurrentAssignment current) {
  if (current == member.current) return;
  release(member.current);
  member.current = std::move(current);
  hold(member.current);
  member.rebalance_deadline = member.current.revoking.empty()
                                  ? Instant::max()
                                  : deadline_in(Milliseconds(member.subscription.rebalance_timeout_ms));
  store(RecordType::current_assignment, member.id, to_stored(member.current));
}

void ConsumerGroup::hold(const CurrentAssignment& current) {
  for (const auto& [partition, epoch] : current.assigned) held_.insert(partition);
  for (const auto& [partition, epoch] : current.revoking) held_.insert(partition);
}

void ConsumerGroup::release(const CurrentAssignment& current) {
  for (const auto& [partition, epoch] : current.assigned) held_.erase(partition);
  for (const auto& [partition, epoch] : current.revoking) held_.erase(partition);
}

// Leaving.

void ConsumerGroup::leave(std::vector<kafka::LeaveGroupResponse::Member>& leaving) {
  std::set<std::string> member_ids;
  for (auto& each : leaving) {
    const auto* named = each.member_id.empty() ? static_member(each.group_instance_id) : nullptr;
    const auto& member_id = named != nullptr ? named->id : each.member_id;
    each.error_code = check_member(member_id, each.group_instance_id).code;
    if (each.error_code == ErrorCode::none) member_ids.insert(member_id);
  }
  remove_members(member_ids);
}

void ConsumerGroup::visit_members(const std::function<void(const std::string&, const std::string&)>& visit) const {
  for (const auto& [member_id, member] : members_) visit(member_id, member.subscription.client_id);
}

void ConsumerGroup::dismiss_members() {
  std::set<std::string> member_ids;
  for (const auto& [member_id, member] : members_) member_ids.insert(member_id);
  remove_members(member_ids);
}

void ConsumerGroup::pass_deadlines() {
  std::set<std::string> late;
  for (const auto& [member_id, member] : members_) {
    if (!has_passed(std::min(member.session_deadline, member.rebalance_deadline))) continue;
    coordinator_.context().log(LogLevel::info, "group {} dropped member {}, which did not {} in time", quote(id()),
                               quote(member_id), member.session_deadline <= now() ? "answer" : "rebalance");
    report_event(coordinator_.context(),
                 {.kind = EventKind::group, .group = id(), .text = "Dropped the late member " + quote(member_id)});
    late.insert(member_id);
  }
  remove_members(late);
}

void ConsumerGroup::remove_members(const std::set<std::string>& member_ids) {
  if (member_ids.empty()) return;
  for (const auto& member_id : member_ids) {
    const auto member = std::move(members_.extract(member_id).mapped());
    release(member.current);
    erase_member_records(member_id);
    unsubscribe(member.subscription);
  }
  update_epoch(true);
  if (!members_.empty()) return;
  target_ = {epoch_.epoch, 0};
  store(RecordType::target_epoch, target_);
}

// Offsets, and describing.

ErrorCode ConsumerGroup::admit_commit(const Committer& committer, std::span<const PartitionId> partitions) {
  const auto& request = committer.request;
  const auto epoch = request.generation;
  if (epoch < 0 && members_.empty()) return ErrorCode::none;
  // Producers from before KIP-447 do not know the member.
  if (committer.transactional && epoch == -1 && request.member_id.empty() && !request.group_instance_id) {
    return ErrorCode::none;
  }
  const auto member = members_.find(request.member_id);
  if (member == members_.end()) return ErrorCode::unknown_member_id;
  const bool is_classic = member->second.subscription.classic.present;
  if (!committer.transactional && !is_classic && committer.version < first_commit_version_with_epochs) {
    return ErrorCode::unsupported_version;
  }
  const auto& current = member->second.current;
  // KIP-1251: an earlier epoch will do for the partitions that the member has held ever since.
  const auto held_since = [&](const PartitionId& partition) {
    return std::ranges::any_of(std::array{&current.assigned, &current.revoking}, [&](const HeldPartitions* held) {
      const auto found = held->find(partition);
      return found != held->end() && found->second <= epoch;
    });
  };
  const bool fits = epoch == current.epoch || (epoch < current.epoch && std::ranges::all_of(partitions, held_since));
  if (fits) return ErrorCode::none;
  return is_classic ? ErrorCode::illegal_generation : ErrorCode::stale_member_epoch;
}

ErrorCode ConsumerGroup::check_fetch(const kafka::OffsetFetchRequest::Group& request) const {
  if (!request.member_id && request.member_epoch < 0) return ErrorCode::none;
  const auto member = members_.find(request.member_id.value_or(""));
  if (member == members_.end()) return ErrorCode::unknown_member_id;
  return request.member_epoch == member->second.current.epoch ? ErrorCode::none : ErrorCode::stale_member_epoch;
}

std::string_view ConsumerGroup::state_name() const {
  if (members_.empty()) return "Empty";
  if (epoch_.epoch > target_.epoch) return "Assigning";
  const auto is_reconciled = [this](const auto& member) { return member.second.current.has_reached(target_.epoch); };
  return std::ranges::all_of(members_, is_reconciled) ? "Stable" : "Reconciling";
}

ConsumerGroupDescribeResponse::Group ConsumerGroup::describe() const {
  const auto view = coordinator_.view();
  ConsumerGroupDescribeResponse::Group group{.group_id = id(),
                                             .state = std::string(state_name()),
                                             .group_epoch = epoch_.epoch,
                                             .assignment_epoch = target_.epoch,
                                             .assignor = assignor()};
  for (const auto& [id, member] : members_) {
    const auto& subscription = member.subscription;
    auto held = member.current.assigned;
    held.insert(member.current.revoking.begin(), member.current.revoking.end());
    group.members.push_back({id, subscription.instance_id, subscription.rack_id, member.current.epoch,
                             subscription.client_id, subscription.client_host, subscription.topic_names,
                             subscription.topic_regex, name_topics(partitions_of(held), *view),
                             name_topics(member.target, *view),
                             static_cast<std::int8_t>(subscription.classic.present ? 0 : 1)});
  }
  return group;
}

}  // namespace understudy
