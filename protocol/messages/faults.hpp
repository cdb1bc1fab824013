// Faults that a node carries out itself, at the word of the operator's node.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/ids.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

// To Role::zookeeper, or to the active KRaft controller: ends these brokers' sessions at one instant.
struct ExpireSessions {
  std::vector<NodeId> brokers;
  bool only_count = false;
  UNDERSTUDY_FIELDS(brokers, only_count)
};

struct SessionsExpired {
  std::int32_t count = 0;
  UNDERSTUDY_FIELDS(count)
};

// To Role::group_coordinator: ends the sessions of the group's members, or of those with this client id. Answered with
// MembersEvicted, or a CoordinatorRefusal.
struct EvictMembers {
  std::string group_id;
  std::optional<std::string> client_id;
  bool only_count = false;
  UNDERSTUDY_FIELDS(group_id, client_id, only_count)
};

struct MembersEvicted {
  std::int32_t count = 0;
  std::vector<std::string> spared;  // The other members' client ids.
  UNDERSTUDY_FIELDS(count, spared)
};

using FaultMessages = MessageList<ExpireSessions, SessionsExpired, EvictMembers, MembersEvicted>;

}  // namespace understudy
