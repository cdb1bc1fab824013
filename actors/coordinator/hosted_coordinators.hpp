#pragma once

#include <map>

#include "actors/broker/broker_state.hpp"
#include "runtime/context.hpp"

namespace understudy {

// Keeps a coordinator running for each partition of an internal topic that this broker leads.
class HostedCoordinators {
 public:
  HostedCoordinators(Context& context, std::shared_ptr<BrokerState> broker)
      : context_(context), broker_(std::move(broker)) {}

  // Call once the replica has been sent the same state.
  void follow(std::string_view topic, const PartitionState& state);
  void resign(const PartitionId& partition);
  // Call once the broker has published the view that follows `before`.
  void view_changed(const ClusterView& before);

 private:
  struct Running {
    Address address;
    LeaderEpoch epoch = no_leader_epoch;
  };

  Context& context_;
  std::shared_ptr<BrokerState> broker_;
  std::map<PartitionId, Running> running_;
};

}  // namespace understudy
