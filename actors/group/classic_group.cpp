#include "actors/group/classic_group.hpp"

#include <algorithm>
#include <array>

#include "protocol/invariant.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using kafka::JoinGroupResponse;

constexpr std::int16_t first_version_with_required_ids = 4;
constexpr std::int16_t first_version_with_skipped_assignment = 9;
constexpr std::int16_t stored_version = 3;
constexpr std::size_t pending_ids_max = 10'000;
// Leaves room in a string on the wire for the rest of the id.
constexpr std::size_t member_id_prefix_max = kafka::string_size_max - 37;
// A member whose first join is held this long has most likely given up and joined again under another id.
constexpr Duration new_member_timeout = 5min;

JoinGroupResponse refusal(ErrorCode error, std::string member_id = {}) {
  return {.error_code = error, .member_id = std::move(member_id)};
}

}  // namespace

ClassicGroup::ClassicGroup(Coordinator& coordinator, std::string id) : Group(coordinator, std::move(id)) {
  enter(State::empty);
}

ClassicGroup::ClassicGroup(Coordinator& coordinator, std::string id, const kafka::ClassicGroupValue& stored)
    : Group(coordinator, std::move(id)),
      state_(stored.members.empty() ? State::empty : State::stable),
      state_since_(stored.state_timestamp),
      generation_(stored.generation),
      protocol_type_(stored.protocol_type),
      protocol_name_(stored.protocol_name),
      leader_(stored.leader.value_or("")) {
  for (const auto& each : stored.members) {
    auto& member = members_[each.member_id];
    member = {each.member_id,
              each.group_instance_id,
              each.client_id,
              each.client_host,
              Milliseconds(each.session_timeout_ms),
              Milliseconds(each.rebalance_timeout_ms < 0 ? each.session_timeout_ms : each.rebalance_timeout_ms)};
    member.assignment = Bytes::copy_of(each.assignment.span());
    set_protocols(member, {{protocol_name_.value_or(""), each.metadata}});
    if (member.instance_id) static_members_[*member.instance_id] = member.id;
  }
}

void ClassicGroup::loaded() {
  note_subscriptions();
  for (auto& [id, member] : members_) renew_session(member);
  const bool lacks_leader = !members_.empty() && !members_.contains(leader_);
  if (lacks_leader) leader_ = members_.begin()->first;
  if (lacks_leader || std::ssize(members_) > settings().max_size) prepare_rebalance();
}

kafka::ClassicGroupValue ClassicGroup::snapshot() const {
  kafka::ClassicGroupValue value{protocol_type_, generation_, protocol_name_, std::nullopt, state_since_};
  if (!leader_.empty()) value.leader = leader_;
  if (state_ == State::preparing_rebalance && !members_.empty()) value.protocol_name = choose_protocol();
  for (const auto& [id, member] : members_) {
    value.members.push_back({id, member.instance_id, member.client_id, member.client_host,
                             static_cast<std::int32_t>(member.rebalance_timeout.count()),
                             static_cast<std::int32_t>(member.session_timeout.count()),
                             metadata_of(member, value.protocol_name), member.assignment});
  }
  return value;
}

void ClassicGroup::store() {
  coordinator_.write(kafka::encode_prefixed(raw(RecordType::classic_group), kafka::GroupKey{id()}),
                     kafka::encode_prefixed(stored_version, snapshot()));
}

void ClassicGroup::write_tombstones() {
  coordinator_.write(kafka::encode_prefixed(raw(RecordType::classic_group), kafka::GroupKey{id()}), std::nullopt);
}

void ClassicGroup::dismiss_waiting() {
  for (auto& [id, member] : members_) {
    answer_join(member, refusal(ErrorCode::rebalance_in_progress, id));
    answer_sync(member, ErrorCode::rebalance_in_progress);
  }
}

// Joining.

void ClassicGroup::join(const Join& join, const Sender& sender) {
  const auto& request = join.request;
  if (!has_room_for(request.member_id)) {
    pending_ids_.erase(request.member_id);
    if (const auto member = members_.find(request.member_id); member != members_.end()) remove_member(member->second);
    coordinator_.reply(sender, refusal(ErrorCode::group_max_size_reached));
    if (state_ == State::preparing_rebalance) rebalance();
  } else if (!shares_protocol_with(request)) {
    coordinator_.reply(sender, refusal(ErrorCode::inconsistent_group_protocol, request.member_id));
  } else if (request.member_id.empty()) {
    join_first_time(join, sender);
  } else if (!request.group_instance_id && pending_ids_.erase(request.member_id) > 0) {
    add_member(request.member_id, join, sender);
  } else {
    join_again(join, sender);
  }
}

bool ClassicGroup::has_room_for(const std::string& member_id) const {
  const auto size_max = static_cast<std::size_t>(settings().max_size);
  const auto member = members_.find(member_id);
  if (state_ != State::preparing_rebalance) return member != members_.end() || members_.size() < size_max;
  // The first to join again keep their places.
  return (member != members_.end() && member->second.joining) || joining_count_ < size_max;
}

bool ClassicGroup::shares_protocol_with(const kafka::JoinGroupRequest& request) const {
  if (state_ == State::empty) return !request.protocol_type.empty() && !request.protocols.empty();
  return request.protocol_type == protocol_type_ &&
         std::ranges::any_of(request.protocols, [this](const auto& protocol) { return all_support(protocol.name); });
}

bool ClassicGroup::all_support(const std::string& protocol) const {
  const auto supporters = supporters_.find(protocol);
  return (supporters == supporters_.end() ? 0 : supporters->second) == members_.size();
}

// Each member votes for its favourite among the protocols that all support.
std::string ClassicGroup::choose_protocol() const {
  std::map<std::string_view, std::size_t> votes;
  for (const auto& [id, member] : members_) {
    const auto favourite =
        std::ranges::find_if(member.protocols, [this](const auto& protocol) { return all_support(protocol.name); });
    INVARIANT(favourite != member.protocols.end());
    ++votes[favourite->name];
  }
  return std::string(std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first);
}

std::string ClassicGroup::new_member_id(const Join& join) {
  const auto prefix = join.request.group_instance_id.value_or(join.client_id).substr(0, member_id_prefix_max);
  const auto [high, low] = coordinator_.context().random().uuid();
  return fmt::format("{}-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", prefix, high >> 32, high >> 16 & 0xffff, high & 0xffff,
                     low >> 48, low & 0xffff'ffff'ffff);
}

void ClassicGroup::join_first_time(const Join& join, const Sender& sender) {
  const auto& instance_id = join.request.group_instance_id;
  if (instance_id && static_members_.contains(*instance_id)) {
    return replace_static_member(static_members_[*instance_id], join, sender);
  }
  if (instance_id || join.version < first_version_with_required_ids) {
    return add_member(new_member_id(join), join, sender);
  }
  if (pending_ids_.size() >= pending_ids_max) {
    return coordinator_.reply(sender, refusal(ErrorCode::coordinator_not_available));
  }
  auto member_id = new_member_id(join);
  pending_ids_[member_id] = deadline_in(Milliseconds(join.request.session_timeout_ms));
  coordinator_.reply(sender, refusal(ErrorCode::member_id_required, std::move(member_id)));
}

void ClassicGroup::add_member(const std::string& member_id, const Join& join, const Sender& sender) {
  if (members_.empty()) {
    protocol_type_ = join.request.protocol_type;
    leader_ = member_id;
  }
  auto& member = members_[member_id];
  member = {member_id, join.request.group_instance_id, join.client_id, join.client_host};
  member.is_new = true;
  member.session_deadline = deadline_in(new_member_timeout);
  if (member.instance_id) static_members_[*member.instance_id] = member_id;
  joined_during_delay_ = initial_delay_left_.has_value();
  await_join(member, join.request, sender);
  rebalance();
}

void ClassicGroup::join_again(const Join& join, const Sender& sender) {
  const auto& request = join.request;
  if (const auto error = check_member(request.member_id, request.group_instance_id); error != ErrorCode::none) {
    return coordinator_.reply(sender, refusal(error, request.member_id));
  }
  auto& member = members_.at(request.member_id);
  // It has most likely missed its answer. But a stable group's leader joins again to have the partitions reassigned.
  const bool repeats = state_ == State::completing_rebalance || (state_ == State::stable && member.id != leader_);
  if (repeats && member.protocols == request.protocols) return coordinator_.reply(sender, current_generation(member));
  await_join(member, request, sender);
  rebalance();
}

// KIP-345: the instance has restarted, and takes over its own assignment under a new id.
void ClassicGroup::replace_static_member(const std::string& old_id, const Join& join, const Sender& sender) {
  auto entry = members_.extract(old_id);
  answer_join(entry.mapped(), refusal(ErrorCode::fenced_instance_id, old_id));
  answer_sync(entry.mapped(), ErrorCode::fenced_instance_id);
  const auto old_leader = leader_;
  entry.key() = entry.mapped().id = new_member_id(join);
  if (leader_ == old_id) leader_ = entry.key();
  auto& member = members_.insert(std::move(entry)).position->second;
  static_members_[*member.instance_id] = member.id;
  member.is_new = false;
  await_join(member, join.request, sender);
  renew_session(member);
  if (state_ != State::stable || choose_protocol() != protocol_name_) return rebalance();

  store();
  auto response = current_generation(member);
  if (join.version >= first_version_with_skipped_assignment) {
    response.skip_assignment = member.id == leader_;
  } else {
    // An older client that knew it leads would assign, and a stable group would not pass that on.
    response.leader = old_leader;
    response.members.clear();
  }
  answer_join(member, std::move(response));
}

void ClassicGroup::await_join(Member& member, const kafka::JoinGroupRequest& request, const Sender& sender) {
  answer_join(member, refusal(ErrorCode::rebalance_in_progress, member.id));
  member.session_timeout = Milliseconds(request.session_timeout_ms);
  member.rebalance_timeout = Milliseconds(request.rebalance_timeout_ms);
  set_protocols(member, request.protocols);
  member.joining = sender;
  ++joining_count_;
}

void ClassicGroup::set_protocols(Member& member, const Protocols& protocols) {
  for (const auto& protocol : std::exchange(member.protocols, {})) {
    if (--supporters_[protocol.name] == 0) supporters_.erase(protocol.name);
  }
  std::set<std::string_view> names;
  for (const auto& protocol : protocols) {
    if (!names.insert(protocol.name).second) continue;
    member.protocols.push_back({protocol.name, Bytes::copy_of(protocol.metadata.span())});
    ++supporters_[protocol.name];
  }
}

void ClassicGroup::answer_join(Member& member, JoinGroupResponse response) {
  if (!member.joining) return;
  coordinator_.reply(*std::exchange(member.joining, std::nullopt), std::move(response));
  --joining_count_;
}

JoinGroupResponse ClassicGroup::current_generation(const Member& member) const {
  JoinGroupResponse response{.generation = generation_,
                             .protocol_type = protocol_type_,
                             .protocol_name = protocol_name_,
                             .leader = leader_,
                             .member_id = member.id};
  if (member.id != leader_) return response;
  for (const auto& [id, each] : members_)
    response.members.push_back({id, each.instance_id, metadata_of(each, protocol_name_)});
  return response;
}

Bytes ClassicGroup::metadata_of(const Member& member, const std::optional<std::string>& protocol) {
  const auto found = std::ranges::find_if(member.protocols, [&](const auto& each) { return each.name == protocol; });
  return found == member.protocols.end() ? Bytes() : found->metadata;
}

// Rebalancing.

void ClassicGroup::enter(State state) {
  state_ = state;
  state_since_ = coordinator_.context().wall_clock();
}

// Starts a rebalance, or ends its join phase if it has nobody left to wait for.
void ClassicGroup::rebalance() {
  if (state_ != State::preparing_rebalance) prepare_rebalance();
  if (state_ != State::preparing_rebalance || initial_delay_left_) return;
  if (joining_count_ == members_.size() && pending_ids_.empty()) complete_join();
}

void ClassicGroup::prepare_rebalance() {
  if (state_ == State::completing_rebalance) {
    for (auto& [id, member] : members_) {
      member.assignment = {};
      answer_sync(member, ErrorCode::rebalance_in_progress);
    }
  }
  sync_deadline_ = Instant::max();
  const bool is_first = state_ == State::empty;
  enter(State::preparing_rebalance);
  const auto delay = settings().initial_rebalance_delay;
  if (is_first && delay == 0ms) return complete_join();
  if (is_first) initial_delay_left_ = std::max(rebalance_timeout() - delay, 0ms);
  join_deadline_ = deadline_in(is_first ? delay : rebalance_timeout());
}

void ClassicGroup::extend_initial_delay() {
  const auto delay = std::min(settings().initial_rebalance_delay, *initial_delay_left_);
  *initial_delay_left_ -= delay;
  joined_during_delay_ = false;
  join_deadline_ = deadline_in(delay);
}

void ClassicGroup::complete_join() {
  initial_delay_left_.reset();
  joined_during_delay_ = false;
  join_deadline_ = Instant::max();
  // A static member keeps its place until its session ends.
  remove_members_if([](const Member& member) { return !member.joining && !member.instance_id; });
  if (!members_.empty() && !members_.at(leader_).joining) {
    const auto joined =
        std::ranges::find_if(members_, [](const auto& each) { return each.second.joining.has_value(); });
    if (joined == members_.end()) return void(join_deadline_ = deadline_in(std::max(rebalance_timeout(), 1000ms)));
    leader_ = joined->first;
  }

  ++generation_;
  protocol_name_ = members_.empty() ? std::nullopt : std::optional(choose_protocol());
  note_subscriptions();
  enter(members_.empty() ? State::empty : State::completing_rebalance);
  report_event(coordinator_.context(),
               {.kind = EventKind::group,
                .group = id(),
                .text = fmt::format("Rebalanced to generation {}, with {} member(s)", generation_, members_.size())});
  if (members_.empty()) return store();
  for (auto& [id, member] : members_) {
    answer_join(member, current_generation(member));
    renew_session(member);
    member.is_new = false;
    member.owes_sync = true;
  }
  sync_deadline_ = deadline_in(rebalance_timeout());
}

Milliseconds ClassicGroup::rebalance_timeout() const {
  Milliseconds longest{};
  for (const auto& [id, member] : members_) longest = std::max(longest, member.rebalance_timeout);
  return longest;
}

void ClassicGroup::note_subscriptions() {
  subscribed_topics_.reset();
  if (protocol_type_ != consumer_protocol_type) return;
  try {
    TopicNames topics;
    for (const auto& [id, member] : members_) {
      auto subscription = kafka::decode_prefixed<kafka::ConsumerSubscription>(metadata_of(member, protocol_name_));
      for (auto& topic : subscription.topics) topics.insert(std::move(topic));
    }
    subscribed_topics_ = std::move(topics);
  } catch (const Malformed&) {
    coordinator_.context().log(LogLevel::debug, "group {} has a member whose subscription is unreadable", quote(id()));
  }
}

void ClassicGroup::sync(const kafka::SyncGroupRequest& request, const Sender& sender) {
  const auto refuse = [&](ErrorCode error) {
    coordinator_.reply(sender, kafka::SyncGroupResponse{.error_code = error});
  };
  if (const auto error = check_member(request.member_id, request.group_instance_id); error != ErrorCode::none) {
    return refuse(error);
  }
  if (request.generation != generation_) return refuse(ErrorCode::illegal_generation);
  if ((request.protocol_type && request.protocol_type != protocol_type_) ||
      (request.protocol_name && protocol_name_ && request.protocol_name != protocol_name_)) {
    return refuse(ErrorCode::inconsistent_group_protocol);
  }
  if (state_ == State::preparing_rebalance) return refuse(ErrorCode::rebalance_in_progress);

  auto& member = members_.at(request.member_id);
  answer_sync(member, ErrorCode::rebalance_in_progress);
  member.syncing = sender;
  member.owes_sync = false;
  if (state_ == State::stable) return answer_sync(member, ErrorCode::none);
  if (member.id != leader_) return;
  for (auto& [id, each] : members_) each.assignment = {};
  for (const auto& share : request.assignments) {
    const auto owner = members_.find(share.member_id);
    if (owner != members_.end()) owner->second.assignment = Bytes::copy_of(share.assignment.span());
  }
  enter(State::stable);
  store();
  for (auto& [id, each] : members_) answer_sync(each, ErrorCode::none);
}

void ClassicGroup::answer_sync(Member& member, ErrorCode error) {
  if (!member.syncing) return;
  kafka::SyncGroupResponse response{.error_code = error};
  if (error == ErrorCode::none) response = {0, error, protocol_type_, protocol_name_, member.assignment};
  coordinator_.reply(*std::exchange(member.syncing, std::nullopt), std::move(response));
  renew_session(member);
}

// Staying and leaving.

ErrorCode ClassicGroup::check_member(const std::string& member_id,
                                     const std::optional<std::string>& instance_id) const {
  if (instance_id) {
    const auto holder = static_members_.find(*instance_id);
    if (holder == static_members_.end()) return ErrorCode::unknown_member_id;
    if (holder->second != member_id) return ErrorCode::fenced_instance_id;
  }
  return members_.contains(member_id) ? ErrorCode::none : ErrorCode::unknown_member_id;
}

ErrorCode ClassicGroup::heartbeat(const kafka::HeartbeatRequest& request) {
  if (const auto error = check_member(request.member_id, request.group_instance_id); error != ErrorCode::none) {
    return error;
  }
  if (request.generation != generation_) return ErrorCode::illegal_generation;
  renew_session(members_.at(request.member_id));
  return state_ == State::preparing_rebalance ? ErrorCode::rebalance_in_progress : ErrorCode::none;
}

void ClassicGroup::leave(std::vector<kafka::LeaveGroupResponse::Member>& leaving) {
  const auto size_before = members_.size();
  for (auto& each : leaving) {
    if (pending_ids_.erase(each.member_id) > 0) continue;
    // An operator may name a static member by its instance id alone.
    const auto named = static_members_.find(each.group_instance_id.value_or(""));
    const bool by_instance = each.member_id.empty() && each.group_instance_id && named != static_members_.end();
    const auto member_id = by_instance ? named->second : each.member_id;
    each.error_code = check_member(member_id, each.group_instance_id);
    if (each.error_code == ErrorCode::none) remove_member(members_.at(member_id));
  }
  if (members_.size() < size_before || state_ == State::preparing_rebalance) rebalance();
}

void ClassicGroup::visit_members(const std::function<void(const std::string&, const std::string&)>& visit) const {
  for (const auto& [member_id, member] : members_) visit(member_id, member.client_id);
}

void ClassicGroup::dismiss_members() {
  while (!members_.empty()) remove_member(members_.begin()->second);
}

void ClassicGroup::remove_member(Member& member) {
  answer_join(member, refusal(ErrorCode::unknown_member_id));
  answer_sync(member, ErrorCode::unknown_member_id);
  set_protocols(member, {});
  if (member.instance_id) static_members_.erase(*member.instance_id);
  const bool led = member.id == leader_;
  members_.erase(members_.find(member.id));
  if (led) leader_ = members_.empty() ? "" : members_.begin()->first;
}

void ClassicGroup::remove_members_if(const std::function<bool(Member&)>& condition) {
  for (auto next = members_.begin(); next != members_.end();) {
    auto& member = next++->second;
    if (!condition(member)) continue;
    coordinator_.context().log(LogLevel::info, "group {} dropped member {}, which did not answer in time", quote(id()),
                               quote(member.id));
    report_event(coordinator_.context(),
                 {.kind = EventKind::group, .group = id(), .text = "Dropped the silent member " + quote(member.id)});
    remove_member(member);
  }
}

// The join phase, the sync phase and each session have their own deadlines, and a heartbeat moves only the last.
void ClassicGroup::pass_deadlines() {
  expire_sessions();
  if (has_passed(sync_deadline_)) expire_unsynced();
  if (has_passed(join_deadline_)) {
    joined_during_delay_&& initial_delay_left_ > 0ms ? extend_initial_delay() : complete_join();
  }
}

void ClassicGroup::expire_sessions() {
  const auto size_before = members_.size();
  std::erase_if(pending_ids_, [this](const auto& pending) { return has_passed(pending.second); });
  // A member cannot send heartbeats while its request is held. Its session starts again with the answer.
  remove_members_if([this](const Member& member) {
    return (member.is_new || (!member.joining && !member.syncing)) && has_passed(member.session_deadline);
  });
  if (members_.size() < size_before || state_ == State::preparing_rebalance) rebalance();
}

void ClassicGroup::expire_unsynced() {
  sync_deadline_ = Instant::max();
  const auto size_before = members_.size();
  remove_members_if([](const Member& member) { return member.owes_sync; });
  if (members_.size() < size_before) rebalance();
}

// Offsets, and describing.

ErrorCode ClassicGroup::admit_commit(const Committer& committer, std::span<const PartitionId> /*partitions*/) {
  const auto& request = committer.request;
  if (request.generation < 0 && state_ == State::empty) return ErrorCode::none;
  if (request.generation < 0 && request.member_id.empty() && !request.group_instance_id) {
    // Producers from before KIP-447 do not know the member.
    return committer.transactional ? ErrorCode::none : ErrorCode::unknown_member_id;
  }
  if (const auto error = check_member(request.member_id, request.group_instance_id); error != ErrorCode::none) {
    return error;
  }
  if (request.generation != generation_) return ErrorCode::illegal_generation;
  if (committer.transactional) return ErrorCode::none;
  if (state_ == State::completing_rebalance) return ErrorCode::rebalance_in_progress;
  renew_session(members_.at(request.member_id));
  return ErrorCode::none;
}

bool ClassicGroup::is_subscribed_to(std::string_view topic) const {
  return subscribed_topics_ ? subscribed_topics_->contains(topic) : protocol_type_ == consumer_protocol_type;
}

// KIP-211: retention starts when the group empties, or at the commit for a topic that it no longer reads.
std::optional<Timestamp> ClassicGroup::retained_since(Timestamp committed) const {
  if (protocol_type_.empty() || (state_ == State::stable && subscribed_topics_)) return committed;
  if (state_ == State::empty) return std::max(state_since_, committed);
  return std::nullopt;
}

std::string_view ClassicGroup::state_name() const {
  constexpr std::array<std::string_view, 4> names{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};
  return names.at(raw(state_));
}

GroupView ClassicGroup::survey() const {
  return Group::survey(generation_, members_.size(), subscribed_topics_.value_or(TopicNames()));
}

kafka::DescribeGroupsResponse::Group ClassicGroup::describe() const {
  const bool stable = state_ == State::stable;
  kafka::DescribeGroupsResponse::Group group{.group_id = id(),
                                             .state = std::string(state_name()),
                                             .protocol_type = protocol_type_,
                                             .protocol_name = stable ? protocol_name_.value_or("") : ""};
  for (const auto& [id, member] : members_) {
    group.members.push_back({id, member.instance_id, member.client_id, member.client_host,
                             stable ? metadata_of(member, protocol_name_) : Bytes(), member.assignment});
  }
  return group;
}

}  // namespace understudy
