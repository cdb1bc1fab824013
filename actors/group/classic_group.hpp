// A group in the classic protocol: members join, the coordinator picks a leader among them, and that leader assigns.
//
// Kafka's fifth state, Dead, is a group that the coordinator no longer has.
#pragma once

#include <map>
#include <set>

#include "actors/group/group.hpp"
#include "actors/group/messages.hpp"
#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/group_admin.hpp"
#include "protocol/kafka/group_records.hpp"

namespace understudy {

class ClassicGroup final : public Group {
 public:
  enum class State : std::uint8_t { empty, preparing_rebalance, completing_rebalance, stable };
  using Join = FromClient<kafka::JoinGroupRequest>;

  ClassicGroup(Coordinator& coordinator, std::string id);
  // As it was stored. If it has members but no leader, it rebalances once it is loaded.
  ClassicGroup(Coordinator& coordinator, std::string id, const kafka::ClassicGroupValue& stored);

  // These two reply to `sender`, perhaps only when the other members have caught up.
  void join(const Join& join, const Sender& sender);
  void sync(const kafka::SyncGroupRequest& request, const Sender& sender);
  [[nodiscard]] ErrorCode heartbeat(const kafka::HeartbeatRequest& request) override;
  void leave(std::vector<kafka::LeaveGroupResponse::Member>& leaving) override;
  void visit_members(const std::function<void(const std::string&, const std::string&)>& visit) const override;

  [[nodiscard]] kafka::DescribeGroupsResponse::Group describe() const;

  // For changing protocol.
  void store();
  [[nodiscard]] kafka::ClassicGroupValue snapshot() const;
  // Sends away those who wait, to join the group that takes this one's place.
  void dismiss_waiting();

  [[nodiscard]] std::string_view type_name() const override { return "classic"; }
  [[nodiscard]] std::string_view state_name() const override;
  [[nodiscard]] std::string_view protocol_type() const override { return protocol_type_; }
  [[nodiscard]] bool is_empty() const override { return state_ == State::empty; }
  [[nodiscard]] GroupView survey() const override;
  void loaded() override;
  void dismiss_members() override;
  void write_tombstones() override;
  [[nodiscard]] ErrorCode admit_commit(const Committer& committer, std::span<const PartitionId> partitions) override;
  [[nodiscard]] ErrorCode check_fetch(const kafka::OffsetFetchRequest::Group& /*request*/) const override {
    return ErrorCode::none;
  }
  [[nodiscard]] bool is_subscribed_to(std::string_view topic) const override;
  [[nodiscard]] std::optional<Timestamp> retained_since(Timestamp committed) const override;

 private:
  using Protocols = std::vector<kafka::JoinGroupRequest::Protocol>;
  using TopicNames = std::set<std::string, std::less<>>;

  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    std::string client_id;
    std::string client_host;
    Milliseconds session_timeout{};
    Milliseconds rebalance_timeout{};
    Protocols protocols;  // The favourite first.
    Bytes assignment;
    std::optional<Sender> joining;
    std::optional<Sender> syncing;
    Instant session_deadline = Instant::max();
    bool is_new = false;     // It has not been in a generation yet.
    bool owes_sync = false;  // For the current generation.
  };

  void pass_deadlines() override;
  void expire_sessions();
  void expire_unsynced();

  [[nodiscard]] ErrorCode check_member(const std::string& member_id,
                                       const std::optional<std::string>& instance_id) const;
  [[nodiscard]] bool has_room_for(const std::string& member_id) const;
  [[nodiscard]] bool shares_protocol_with(const kafka::JoinGroupRequest& request) const;
  [[nodiscard]] bool all_support(const std::string& protocol) const;
  [[nodiscard]] std::string choose_protocol() const;
  [[nodiscard]] std::string new_member_id(const Join& join);

  void join_first_time(const Join& join, const Sender& sender);
  void join_again(const Join& join, const Sender& sender);
  void add_member(const std::string& member_id, const Join& join, const Sender& sender);
  void replace_static_member(const std::string& old_id, const Join& join, const Sender& sender);
  void await_join(Member& member, const kafka::JoinGroupRequest& request, const Sender& sender);
  void set_protocols(Member& member, const Protocols& protocols);
  void remove_member(Member& member);
  void remove_members_if(const std::function<bool(Member&)>& condition);
  void renew_session(Member& member) { member.session_deadline = deadline_in(member.session_timeout); }

  void answer_join(Member& member, kafka::JoinGroupResponse response);
  void answer_sync(Member& member, ErrorCode error);
  [[nodiscard]] kafka::JoinGroupResponse current_generation(const Member& member) const;
  [[nodiscard]] static Bytes metadata_of(const Member& member, const std::optional<std::string>& protocol);

  void enter(State state);
  void rebalance();
  void prepare_rebalance();
  void extend_initial_delay();
  void complete_join();
  [[nodiscard]] Milliseconds rebalance_timeout() const;
  void note_subscriptions();

  State state_ = State::empty;
  Timestamp state_since_ = no_timestamp;
  std::int32_t generation_ = 0;
  std::string protocol_type_;  // Empty for a group that only stores offsets.
  std::optional<std::string> protocol_name_;
  std::string leader_;
  std::map<std::string, Member> members_;
  std::map<std::string, std::string> static_members_;  // By instance id.
  std::map<std::string, Instant> pending_ids_;         // Handed out with MEMBER_ID_REQUIRED, each until its deadline.
  std::map<std::string, std::size_t> supporters_;      // Of each protocol.
  std::size_t joining_count_ = 0;
  std::optional<TopicNames> subscribed_topics_;  // Nothing if the metadata does not say.

  Instant join_deadline_ = Instant::max();
  Instant sync_deadline_ = Instant::max();
  // Set while the first rebalance waits for more members: how much longer it may be drawn out.
  std::optional<Milliseconds> initial_delay_left_;
  bool joined_during_delay_ = false;
};

}  // namespace understudy
