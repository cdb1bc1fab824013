// What every coordinator (Role::group_coordinator, Role::transaction_coordinator) hears from its broker.
#pragma once

#include <set>

#include "protocol/messages/operation.hpp"

namespace understudy {

// This broker still leads the partition, in a later epoch.
struct CoordinatorEpochRaised {
  LeaderEpoch epoch = no_leader_epoch;
};

// This broker no longer leads the partition.
struct ResignCoordinator {};

// To group coordinators, once the broker's view shows a topic made, grown or deleted.
struct TopicsChanged {
  std::set<TopicId> deleted;
};

}  // namespace understudy
