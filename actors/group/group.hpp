// What the two kinds of group share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "actors/coordinator/coordinator.hpp"
#include "protocol/kafka/classic_group.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/versioned.hpp"
#include "protocol/messages/groups.hpp"

namespace understudy {

// Kafka's numbers, with which each key in __consumer_offsets begins.
enum class RecordType : std::int16_t {
  legacy_offset = 0,
  offset = 1,
  classic_group = 2,
  group_epoch = 3,
  subscription = 5,
  target_epoch = 6,
  target_assignment = 7,
  current_assignment = 8,
  regex = 16,
};

inline constexpr std::string_view consumer_protocol_type = "consumer";

// Who sends a commit.
struct Committer {
  const kafka::OffsetCommitRequest& request;
  std::int16_t version = 0;
  bool transactional = false;
};

class Group {
 public:
  Group(Coordinator& coordinator, std::string id) : coordinator_(coordinator), id_(std::move(id)) {}
  virtual ~Group() = default;

  [[nodiscard]] const std::string& id() const { return id_; }
  // In Kafka's words.
  [[nodiscard]] virtual std::string_view type_name() const = 0;
  [[nodiscard]] virtual std::string_view state_name() const = 0;
  [[nodiscard]] virtual std::string_view protocol_type() const = 0;
  [[nodiscard]] virtual bool is_empty() const = 0;
  // Without its offsets.
  [[nodiscard]] virtual GroupView survey() const = 0;

  [[nodiscard]] virtual ErrorCode heartbeat(const kafka::HeartbeatRequest& request) = 0;
  // Operators use this for members of either protocol. Fills in each member's error code.
  virtual void leave(std::vector<kafka::LeaveGroupResponse::Member>& leaving) = 0;
  // Calls `visit` with each member's id and client id.
  virtual void visit_members(const std::function<void(const std::string&, const std::string&)>& visit) const = 0;

  // The log has been replayed: every member's session starts afresh.
  virtual void loaded() = 0;
  // Removes every member, ahead of the group's deletion.
  virtual void dismiss_members() = 0;
  // Removes the group's own records from the log, but not its offsets.
  virtual void write_tombstones() = 0;

  // Whether the sender may commit for these partitions. It counts as a heartbeat where Kafka counts it.
  [[nodiscard]] virtual ErrorCode admit_commit(const Committer& committer, std::span<const PartitionId> partitions) = 0;
  [[nodiscard]] virtual ErrorCode check_fetch(const kafka::OffsetFetchRequest::Group& request) const = 0;
  // True too if the group cannot tell.
  [[nodiscard]] virtual bool is_subscribed_to(std::string_view topic) const = 0;
  // When the retention of an offset committed at `committed` began, if the group does not subscribe to its topic.
  // Nothing while offsets may not expire.
  [[nodiscard]] virtual std::optional<Timestamp> retained_since(Timestamp committed) const = 0;

  // No deadline is earlier. Heartbeats move deadlines later without touching this, so that they cost little.
  [[nodiscard]] Instant wake_at() const { return wake_at_; }
  void wake() {
    wake_at_ = Instant::max();
    pass_deadlines();
  }

 protected:
  // Acts on the deadlines that have passed, and calls `watch` for the others.
  virtual void pass_deadlines() = 0;

  [[nodiscard]] GroupView survey(std::int32_t generation, std::size_t members, const auto& topics) const {
    return {id_,        std::string(type_name()),           std::string(state_name()),
            generation, static_cast<std::int32_t>(members), {topics.begin(), topics.end()}};
  }

  Instant watch(Instant deadline) {
    wake_at_ = std::min(wake_at_, deadline);
    return deadline;
  }
  [[nodiscard]] Instant deadline_in(Duration delay) { return watch(now() + delay); }
  [[nodiscard]] bool has_passed(Instant deadline) {
    if (deadline > now()) watch(deadline);
    return deadline <= now();
  }

  [[nodiscard]] Instant now() const { return coordinator_.context().now(); }
  [[nodiscard]] const GroupSettings& settings() const { return coordinator_.settings().groups; }
  // With the dynamic settings, the group's own included.
  [[nodiscard]] GroupSettings settings_in_force() const {
    const auto view = coordinator_.view();
    return group_settings(*view->settings, view->group_overrides(id_));
  }

  Coordinator& coordinator_;

 private:
  std::string id_;
  Instant wake_at_ = Instant::max();
};

}  // namespace understudy
