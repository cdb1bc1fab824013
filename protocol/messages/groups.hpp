// Messages between the operator's node and the group coordinators (Role::group_coordinator).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/ids.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

// Answered with GroupViews, or a CoordinatorRefusal.
struct SurveyGroups {
  std::optional<std::string> only;
  UNDERSTUDY_FIELDS(only)
};

struct CommittedTopic {
  std::string name;
  std::vector<std::pair<std::int32_t, Offset>> offsets;  // By partition.
  UNDERSTUDY_FIELDS(name, offsets)
};

struct GroupView {
  std::string id;
  std::string type;
  std::string state;
  std::int32_t generation = 0;  // Or the group's epoch.
  std::int32_t members = 0;
  std::vector<std::string> subscribed_topics;
  std::vector<CommittedTopic> committed;
  UNDERSTUDY_FIELDS(id, type, state, generation, members, subscribed_topics, committed)
};

struct GroupViews {
  std::vector<GroupView> groups;
  UNDERSTUDY_FIELDS(groups)
};

using GroupMessages = MessageList<SurveyGroups, GroupViews>;

}  // namespace understudy
