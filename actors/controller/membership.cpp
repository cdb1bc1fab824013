#include "actors/controller/membership.hpp"

#include <algorithm>

#include "protocol/messages/control.hpp"
#include "runtime/sort_unique.hpp"

namespace understudy {

bool Registration::follow(const Message& message) {
  if (message.get_if<DamageHandled>() != nullptr) {
    damaged.clear();
    return true;
  }
  const auto* failed = message.get_if<ReplicasFailed>();
  if (failed == nullptr) return false;
  if (failed->damaged) return true;
  offline.insert(offline.end(), failed->partitions.begin(), failed->partitions.end());
  sort_unique(offline);
  return true;
}

BrokerRegistration Registration::of(const Context& context) const {
  return {.info = {context.node(), no_broker_epoch, endpoint, rack, link, listeners},
          .incarnation = context.self().incarnation,
          .directory_id = directory_id,
          .damaged = damaged,
          .offline = offline,
          .lost_unsynced = lost_unsynced};
}

}  // namespace understudy
