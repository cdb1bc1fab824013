// A group in the consumer protocol (KIP-848). Any change of members, subscriptions or topics raises the group's epoch.
// The coordinator then computes a target assignment, and each member moves to it at its own heartbeats.
#pragma once

#include <set>

#include "actors/group/group.hpp"
#include "actors/group/messages.hpp"
#include "actors/group/reconciliation.hpp"
#include "actors/group/subscriptions.hpp"
#include "protocol/kafka/classic_group.hpp"

namespace understudy {

inline constexpr std::int32_t joining_epoch = 0;
inline constexpr std::int32_t leaving_epoch = -1;
inline constexpr std::int32_t static_leaving_epoch = -2;  // The instance means to come back.

using ConsumerHeartbeat = FromClient<kafka::ConsumerGroupHeartbeatRequest>;

// The checks that need no group.
[[nodiscard]] Failure check_heartbeat(const ConsumerHeartbeat& heartbeat, const GroupSettings& settings);

class ConsumerGroup final : public Group {
 public:
  using Group::Group;

  void replay(RecordType type, const Bytes& key, const std::optional<Bytes>& value);

  [[nodiscard]] kafka::ConsumerGroupHeartbeatResponse heartbeat(ConsumerHeartbeat heartbeat);
  void leave(std::vector<kafka::LeaveGroupResponse::Member>& leaving) override;
  void visit_members(const std::function<void(const std::string&, const std::string&)>& visit) const override;
  // The next heartbeat looks at the topics again.
  void topics_changed() { topics_are_stale_ = true; }

  [[nodiscard]] kafka::ConsumerGroupDescribeResponse::Group describe() const;

  // For members that speak the classic protocol, in migration.cpp.

  // Empty if the classic group may be converted.
  [[nodiscard]] static std::string obstacle_to_upgrade(const kafka::ClassicGroupValue& classic,
                                                       const GroupSettings& settings);
  void upgrade_from(const kafka::ClassicGroupValue& classic);
  // The classic group that this should become, with no leader. Nothing while it should stay as it is.
  [[nodiscard]] std::optional<kafka::ClassicGroupValue> downgraded() const;
  [[nodiscard]] kafka::JoinGroupResponse join(const FromClient<kafka::JoinGroupRequest>& join);
  [[nodiscard]] kafka::SyncGroupResponse sync(const kafka::SyncGroupRequest& request);
  [[nodiscard]] ErrorCode heartbeat(const kafka::HeartbeatRequest& request) override;

  [[nodiscard]] std::string_view type_name() const override { return "consumer"; }
  [[nodiscard]] std::string_view state_name() const override;
  [[nodiscard]] std::string_view protocol_type() const override { return consumer_protocol_type; }
  [[nodiscard]] bool is_empty() const override { return members_.empty(); }
  [[nodiscard]] GroupView survey() const override {
    return Group::survey(epoch_.epoch, members_.size(), subscriptions_.topics());
  }
  void loaded() override;
  void dismiss_members() override;
  void write_tombstones() override;
  [[nodiscard]] ErrorCode admit_commit(const Committer& committer, std::span<const PartitionId> partitions) override;
  [[nodiscard]] ErrorCode check_fetch(const kafka::OffsetFetchRequest::Group& request) const override;
  [[nodiscard]] bool is_subscribed_to(std::string_view topic) const override { return subscriptions_.includes(topic); }
  [[nodiscard]] std::optional<Timestamp> retained_since(Timestamp committed) const override { return committed; }

 private:
  using Request = kafka::ConsumerGroupHeartbeatRequest;
  using Reported = std::optional<std::vector<kafka::TopicPartitions>>;

  struct Member {
    std::string id;
    kafka::SubscriptionValue subscription{.topic_regex = ""};
    std::vector<PartitionId> target;
    CurrentAssignment current;
    Instant session_deadline = Instant::max();
    // For giving up the partitions that are being revoked; or a classic member's, for its next join or sync.
    Instant rebalance_deadline = Instant::max();
  };

  void pass_deadlines() override;

  [[nodiscard]] Failure check_member(const std::string& member_id, const std::optional<std::string>& instance_id) const;
  [[nodiscard]] Failure check_joiner(const std::string& member_id, const std::optional<std::string>& instance_id) const;
  [[nodiscard]] Failure check_epoch(const Request& request) const;
  [[nodiscard]] ErrorCode check_classic_member(const auto& request) const;
  [[nodiscard]] const Member* static_member(const std::optional<std::string>& instance_id) const;
  [[nodiscard]] std::string assignor() const;

  Member& admit(const std::string& member_id, const std::optional<std::string>& instance_id);
  // Takes the member's word, and moves it toward its target. True if its assignment changed.
  bool step(Member& member, kafka::SubscriptionValue subscription, const Reported& reported);
  void renew_session(Member& member);
  [[nodiscard]] ErrorCode ask_to_join(Member& member);
  // True if it now asks for other topics.
  bool subscribe(Member& member, kafka::SubscriptionValue subscription);
  void unsubscribe(const kafka::SubscriptionValue& subscription);
  void update_epoch(bool changed);
  void update_target();
  void advance(Member& member, const Reported& reported);
  void set_current(Member& member, CurrentAssignment current);
  void hold(const CurrentAssignment& current);
  void release(const CurrentAssignment& current);
  void remove_members(const std::set<std::string>& member_ids);

  void store(RecordType type, const auto& value) {
    coordinator_.write(kafka::encode_prefixed(raw(type), kafka::GroupKey{id()}), kafka::encode_prefixed(0, value));
  }
  void store(RecordType type, const std::string& name, const auto& value) {
    coordinator_.write(kafka::encode_prefixed(raw(type), kafka::MemberKey{id(), name}),
                       kafka::encode_prefixed(0, value));
  }
  void erase(RecordType type, const std::string& name);
  void erase_member_records(const std::string& member_id);

  kafka::GroupEpochValue epoch_{.epoch = 1};
  kafka::TargetEpochValue target_{.epoch = 1};
  std::map<std::string, Member> members_;
  std::map<std::string, std::string> static_members_;  // By instance id.
  std::set<PartitionId> held_;                         // Assigned to a member, or still being revoked from it.
  Subscriptions subscriptions_;
  std::map<std::string, Subscriptions::Topics> replayed_matches_;  // Only while loading.
  bool topics_are_stale_ = true;
  std::shared_ptr<const Permissions> permissions_;  // Of the last heartbeat. A pattern matches what they let it see.
  bool is_stored_ = false;
};

}  // namespace understudy
