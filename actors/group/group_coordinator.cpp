// Finds or makes the group that a request names, keeps the groups' timers, and rebuilds them from the log.
#include "actors/group/group_coordinator.hpp"

#include <algorithm>

#include "actors/group/classic_group.hpp"
#include "actors/group/consumer_group.hpp"
#include "actors/group/offset_store.hpp"
#include "protocol/messages/faults.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t deadline_timer = Coordinator::first_state_timer;
constexpr std::uint32_t retention_timer = deadline_timer + 1;

constexpr std::int16_t first_commit_version_with_group_errors = 9;
constexpr std::int16_t first_transactional_version_with_group_errors = 6;

// Kafka ignores case in ListGroups' filters.
bool passes(const std::vector<std::string>& filter, std::string_view name) {
  return filter.empty() ||
         std::ranges::any_of(filter, [name](const auto& each) { return lower_case(trim(each)) == lower_case(name); });
}

class GroupCoordinator final : public CoordinatorState {
 public:
  explicit GroupCoordinator(Coordinator& coordinator) : coordinator_(coordinator), context_(coordinator.context()) {}

  [[nodiscard]] bool is_request(const Message& message) const override {
    return visit_request(message, [](auto&) {});
  }

  void replay(const Batch& batch) override {
    if (batch.header.is_control()) return apply_marker(batch);
    for (const auto& record : read_records(batch)) {
      if (record.key) replay(batch.header, record);
    }
  }

  void loaded() override {
    for (const auto& [id, offsets] : offsets_.groups()) {
      if (!groups_.contains(id)) make<ClassicGroup>(id);
    }
    for (auto& [id, entry] : groups_) {
      entry.group->loaded();
      schedule(id);
    }
  }

  void receive(Message& message, const Sender& sender) override {
    const bool known = visit_request(message, [&](auto& request) { on(request, sender); }) ||
                       message.visit<Timer, TopicsChanged>([this](auto& event) { on(event); });
    if (!known) unexpected_message(context_, message);
  }

 private:
  struct Entry {
    std::unique_ptr<Group> group;
    Instant scheduled = Instant::max();
  };

  static bool visit_request(const Message& message, auto&& handler) {
    return message.visit<FromClient<kafka::OffsetCommitRequest>, FromClient<kafka::HeartbeatRequest>, ConsumerHeartbeat,
                         CommitTransactionalOffsets, WriteGroupMarker, FetchGroupOffsets, ClassicGroup::Join,
                         FromClient<kafka::SyncGroupRequest>, FromClient<kafka::LeaveGroupRequest>,
                         FromClient<kafka::OffsetDeleteRequest>, kafka::ListGroupsRequest, DescribeClassicGroup,
                         DescribeConsumerGroup, DeleteGroup, ForgetGroups, SurveyGroups, EvictMembers>(handler);
  }

  // Null if there is no such group, or it is of the other kind.
  template <class Kind = Group>
  [[nodiscard]] Kind* find(const std::string& id) const {
    const auto entry = groups_.find(id);
    return entry == groups_.end() ? nullptr : dynamic_cast<Kind*>(entry->second.group.get());
  }

  // In place of any group with that id.
  template <class Kind, class... Args>
  Kind& make(const std::string& id, const Args&... args) {
    auto group = std::make_unique<Kind>(coordinator_, id, args...);
    auto& made = *group;
    groups_[id].group = std::move(group);
    return made;
  }

  [[nodiscard]] bool has_no_room_for(const std::string& id) const {
    return !groups_.contains(id) &&
           coordinator_.is_full(groups_.size(), coordinator_.settings().limits.groups, "max.groups");
  }

  // An empty group may change protocol, and keeps its offsets. Null if members of the other kind are in the way.
  template <class Kind>
  Kind* find_or_make(const std::string& id) {
    if (auto* group = find<Kind>(id)) return group;
    auto* other = find(id);
    if (other != nullptr && !other->is_empty()) return nullptr;
    if (other != nullptr) other->write_tombstones();
    return &make<Kind>(id);
  }

  void replay(const BatchHeader& batch, const Record& record) {
    const auto type = static_cast<RecordType>(kafka::read_prefix(*record.key));
    if (type == RecordType::offset || type == RecordType::legacy_offset) return offsets_.replay(batch, record);
    const auto id = kafka::decode_prefixed<kafka::GroupKey>(*record.key).group_id;
    if (type == RecordType::classic_group) {
      if (record.value)
        return void(make<ClassicGroup>(id, kafka::decode_prefixed<kafka::ClassicGroupValue>(*record.value)));
      if (find<ClassicGroup>(id) != nullptr) groups_.erase(id);
      return;
    }
    auto* group = find<ConsumerGroup>(id);
    if (group == nullptr && !record.value) return;
    if (type == RecordType::group_epoch && !record.value) return void(groups_.erase(id));
    (group != nullptr ? *group : make<ConsumerGroup>(id)).replay(type, *record.key, record.value);
  }

  void apply_marker(const Batch& batch) {
    if (const auto marker = read_marker(batch)) offsets_.end_transaction(batch.header.producer_id, marker->committed);
  }

  // Timers.

  // Call after anything that may have made the group, or given it an earlier deadline.
  void schedule(const std::string& id) {
    const auto found = groups_.find(id);
    if (found == groups_.end()) return;
    if (!std::exchange(checks_retention_, true)) {
      context_.set_timer(retention_timer, coordinator_.settings().groups.offsets_retention_check_interval);
    }
    auto& entry = found->second;
    if (entry.group->wake_at() >= entry.scheduled) return;
    schedule_.erase({entry.scheduled, id});
    entry.scheduled = entry.group->wake_at();
    const auto place = schedule_.emplace(entry.scheduled, id).first;
    if (place == schedule_.begin()) context_.set_timer(deadline_timer, entry.scheduled - context_.now());
  }

  void on(Timer& timer) { timer.id == retention_timer ? enforce_retention() : wake_groups(); }

  void wake_groups() {
    while (!schedule_.empty() && schedule_.begin()->first <= context_.now()) {
      const auto id = std::move(schedule_.extract(schedule_.begin()).value().second);
      auto& entry = groups_.at(id);
      entry.scheduled = Instant::max();
      entry.group->wake();
      settle(id);
    }
    if (!schedule_.empty()) context_.set_timer(deadline_timer, schedule_.begin()->first - context_.now());
  }

  void enforce_retention() {
    for (auto next = groups_.begin(); next != groups_.end();) {
      auto& group = *next++->second.group;
      offsets_.erase_expired(group);
      if (group.is_empty() && !offsets_.groups().contains(group.id())) erase(group);
    }
    checks_retention_ = false;
    if (!groups_.empty()) schedule(groups_.begin()->first);
  }

  void erase(Group& group) {
    offsets_.erase_group(group.id());
    group.write_tombstones();
    const auto entry = groups_.find(group.id());
    schedule_.erase({entry->second.scheduled, group.id()});
    groups_.erase(entry);
  }

  void on(TopicsChanged& change) {
    offsets_.erase_topics(change.deleted);
    for (const auto& [id, entry] : groups_) {
      if (auto* group = dynamic_cast<ConsumerGroup*>(entry.group.get())) group->topics_changed();
    }
  }

  // Membership.

  void on(ClassicGroup::Join& join, const Sender& sender) {
    const auto& id = join.request.group_id;
    const auto& member_id = join.request.member_id;
    if (member_id.empty() && has_no_room_for(id)) {
      return coordinator_.reply(sender, kafka::JoinGroupResponse{.error_code = ErrorCode::policy_violation});
    }
    if (auto* group = member_id.empty() ? find_or_make<ClassicGroup>(id) : find<ClassicGroup>(id)) {
      group->join(join, sender);
    } else if (auto* mixed = find<ConsumerGroup>(id); mixed != nullptr && !mixed->is_empty()) {
      coordinator_.reply(sender, mixed->join(join));
    } else {
      coordinator_.reply(sender,
                         kafka::JoinGroupResponse{.error_code = ErrorCode::unknown_member_id, .member_id = member_id});
    }
    settle(id);
  }

  void on(FromClient<kafka::SyncGroupRequest>& sync, const Sender& sender) {
    const auto& id = sync.request.group_id;
    if (auto* group = find<ClassicGroup>(id)) {
      group->sync(sync.request, sender);
    } else if (auto* mixed = find<ConsumerGroup>(id)) {
      coordinator_.reply(sender, mixed->sync(sync.request));
    } else {
      coordinator_.reply(sender, kafka::SyncGroupResponse{.error_code = ErrorCode::unknown_member_id});
    }
    schedule(id);
  }

  void on(FromClient<kafka::HeartbeatRequest>& heartbeat, const Sender& sender) {
    auto* group = find(heartbeat.request.group_id);
    const auto error = group != nullptr ? group->heartbeat(heartbeat.request) : ErrorCode::unknown_member_id;
    coordinator_.reply(sender, kafka::HeartbeatResponse{.error_code = error});
    schedule(heartbeat.request.group_id);
  }

  void on(FromClient<kafka::LeaveGroupRequest>& leave, const Sender& sender) {
    const auto& id = leave.request.group_id;
    kafka::LeaveGroupResponse response;
    const auto error = groups_.contains(id) ? ErrorCode::none : ErrorCode::unknown_member_id;
    for (const auto& each : leave.request.members) {
      response.members.push_back({each.member_id, each.group_instance_id, error});
    }
    if (auto* group = find(id)) group->leave(response.members);
    coordinator_.reply(sender, std::move(response));
    settle(id);
  }

  void on(ConsumerHeartbeat& heartbeat, const Sender& sender) {
    const auto id = heartbeat.request.group_id;
    const auto epoch = heartbeat.request.member_epoch;
    const auto refuse = [&](std::string reason) {
      coordinator_.reply(sender,
                         kafka::ConsumerGroupHeartbeatResponse{0, ErrorCode::group_id_not_found, std::move(reason)});
    };
    if (epoch == joining_epoch && has_no_room_for(id)) {
      return coordinator_.reply(
          sender, kafka::ConsumerGroupHeartbeatResponse{0, ErrorCode::policy_violation, "The cluster has max.groups."});
    }
    auto* group = epoch == joining_epoch ? find_or_make<ConsumerGroup>(id) : find<ConsumerGroup>(id);
    if (group == nullptr && epoch == joining_epoch) {
      auto& classic = *find<ClassicGroup>(id);
      const auto snapshot = classic.snapshot();
      const auto obstacle = ConsumerGroup::obstacle_to_upgrade(snapshot, coordinator_.settings().groups);
      if (!obstacle.empty()) {
        return refuse(fmt::format("Cannot upgrade classic group {} to consumer group because {}.", id, obstacle));
      }
      classic.dismiss_waiting();
      classic.write_tombstones();
      group = &make<ConsumerGroup>(id);
      group->upgrade_from(snapshot);
    }
    if (group == nullptr) {
      const bool is_unknown = epoch > joining_epoch && !groups_.contains(id);
      return refuse(is_unknown ? fmt::format("Consumer group {} not found.", id) : why_not_found(id, "consumer"));
    }
    coordinator_.reply(sender, group->heartbeat(std::move(heartbeat)));
    settle(id);
  }

  // Call after anything that may have changed the group's members.
  void settle(const std::string& id) {
    auto* mixed = find<ConsumerGroup>(id);
    if (const auto classic = mixed != nullptr ? mixed->downgraded() : std::nullopt) {
      mixed->write_tombstones();
      auto& group = make<ClassicGroup>(id, *classic);
      group.store();
      group.loaded();
    }
    schedule(id);
  }

  // Offsets.

  // A client that assigns itself partitions commits without a generation, and that makes its group.
  ErrorCode admit(const Committer& committer, std::span<const PartitionId> partitions) {
    const auto& request = committer.request;
    auto* group = find(request.group_id);
    if (request.generation < 0 && has_no_room_for(request.group_id)) return ErrorCode::policy_violation;
    if (group == nullptr && request.generation < 0) group = &make<ClassicGroup>(request.group_id);
    const auto error = group != nullptr ? group->admit_commit(committer, partitions) : ErrorCode::group_id_not_found;
    schedule(request.group_id);
    const bool is_new_error = error == ErrorCode::group_id_not_found || error == ErrorCode::stale_member_epoch;
    const auto first_version = committer.transactional ? first_transactional_version_with_group_errors
                                                       : first_commit_version_with_group_errors;
    return is_new_error && committer.version < first_version ? ErrorCode::illegal_generation : error;
  }

  void on(FromClient<kafka::OffsetCommitRequest>& commit, const Sender& sender) {
    coordinator_.reply(sender, offsets_.commit(commit, [&](std::span<const PartitionId> partitions) {
      return admit({commit.request, commit.version, false}, partitions);
    }));
  }

  void on(CommitTransactionalOffsets& commit, const Sender& sender) {
    coordinator_.reply(sender, offsets_.commit(commit, [&](std::span<const PartitionId> partitions) {
      return admit({commit.offsets, commit.version, true}, partitions);
    }));
  }

  void on(WriteGroupMarker& marker, const Sender& sender) {
    apply_marker(marker.append.records.batch);
    coordinator_.write(std::move(marker.append));
    coordinator_.reply(sender, GroupMarkerWritten{});
  }

  void on(FetchGroupOffsets& request, const Sender& sender) {
    kafka::OffsetFetchResponse::Group result{request.group.group_id};
    if (const auto* group = find(result.group_id)) result.error_code = group->check_fetch(request.group);
    if (result.error_code == ErrorCode::none) result.topics = offsets_.fetch(request);
    coordinator_.reply(sender, std::move(result));
  }

  void on(FromClient<kafka::OffsetDeleteRequest>& deletion, const Sender& sender) {
    const auto refuse = [&](ErrorCode error) { coordinator_.reply(sender, kafka::OffsetDeleteResponse{error}); };
    const auto* group = find(deletion.request.group_id);
    if (group == nullptr) return refuse(ErrorCode::group_id_not_found);
    if (!group->is_empty() && group->protocol_type() != consumer_protocol_type)
      return refuse(ErrorCode::non_empty_group);
    coordinator_.reply(sender, offsets_.erase(deletion.request, *group));
  }

  // Administration.

  [[nodiscard]] std::string why_not_found(const std::string& id, std::string_view type) const {
    if (groups_.contains(id)) return fmt::format("Group {} is not a {} group.", id, type);
    return fmt::format("Group {} not found.", id);
  }

  void on(kafka::ListGroupsRequest& request, const Sender& sender) {
    kafka::ListGroupsResponse response;
    for (const auto& [id, entry] : groups_) {
      const auto& group = *entry.group;
      if (!passes(request.states, group.state_name()) || !passes(request.types, group.type_name())) continue;
      response.groups.push_back(
          {id, std::string(group.protocol_type()), std::string(group.state_name()), std::string(group.type_name())});
    }
    coordinator_.reply(sender, std::move(response));
  }

  void on(SurveyGroups& request, const Sender& sender) {
    GroupViews views;
    for (const auto& [id, entry] : groups_) {
      if (request.only && request.only != id) continue;
      views.groups.emplace_back(entry.group->survey()).committed = offsets_.survey(id);
    }
    coordinator_.reply(sender, std::move(views));
  }

  void on(DescribeClassicGroup& request, const Sender& sender) {
    const auto& id = request.group_id;
    if (const auto* group = find<ClassicGroup>(id)) return coordinator_.reply(sender, group->describe());
    coordinator_.reply(sender, kafka::DescribeGroupsResponse::Group{ErrorCode::group_id_not_found,
                                                                    why_not_found(id, "classic"), id, "Dead"});
  }

  void on(DescribeConsumerGroup& request, const Sender& sender) {
    const auto& id = request.group_id;
    if (const auto* group = find<ConsumerGroup>(id)) return coordinator_.reply(sender, group->describe());
    coordinator_.reply(sender, kafka::ConsumerGroupDescribeResponse::Group{ErrorCode::group_id_not_found,
                                                                           why_not_found(id, "consumer"), id});
  }

  void on(DeleteGroup& request, const Sender& sender) {
    kafka::DeleteGroupsResponse::Group result{request.group_id};
    auto* group = find(request.group_id);
    if (group == nullptr) {
      result.error_code = ErrorCode::group_id_not_found;
    } else if (!group->is_empty()) {
      result.error_code = ErrorCode::non_empty_group;
    } else {
      erase(*group);
    }
    coordinator_.reply(sender, std::move(result));
  }

  // In both protocols, a member that is made to leave fares as one whose session ran out.
  void on(EvictMembers& request, const Sender& sender) {
    std::vector<kafka::LeaveGroupResponse::Member> leaving;
    std::set<std::string> spared;
    auto* group = find(request.group_id);
    if (group == nullptr) return coordinator_.reply(sender, MembersEvicted{});
    group->visit_members([&](const std::string& member_id, const std::string& client_id) {
      if (request.client_id.value_or(client_id) == client_id) {
        leaving.emplace_back().member_id = member_id;
      } else {
        spared.insert(client_id);
      }
    });
    if (!request.only_count && !leaving.empty()) group->leave(leaving);
    coordinator_.reply(sender,
                       MembersEvicted{static_cast<std::int32_t>(leaving.size()), {spared.begin(), spared.end()}});
    settle(request.group_id);
  }

  void on(ForgetGroups& request, const Sender& sender) {
    auto next = groups_.lower_bound(request.prefix);
    while (next != groups_.end() && next->first.starts_with(request.prefix)) {
      auto& group = *next++->second.group;
      group.dismiss_members();
      erase(group);
    }
    coordinator_.reply(sender, GroupsForgotten{});
  }

  Coordinator& coordinator_;
  Context& context_;
  std::map<std::string, Entry> groups_;
  OffsetStore offsets_{coordinator_};
  std::set<std::pair<Instant, std::string>> schedule_;
  bool checks_retention_ = false;  // Its timer runs only while there are groups.
};

}  // namespace

std::unique_ptr<CoordinatorState> make_group_coordinator(Coordinator& coordinator) {
  return std::make_unique<GroupCoordinator>(coordinator);
}

}  // namespace understudy
