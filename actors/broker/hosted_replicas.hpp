#pragma once

#include <functional>
#include <map>
#include <set>

#include "actors/broker/cluster_view.hpp"
#include "actors/broker/store.hpp"
#include "actors/coordinator/hosted_coordinators.hpp"
#include "actors/replica/messages.hpp"
#include "protocol/messages/operation.hpp"

namespace understudy {

// Starts, steers and ends a broker's replica actors.
class HostedReplicas {
 public:
  HostedReplicas(Context& context, SharedSettings settings, HostedCoordinators& coordinators)
      : context_(context), settings_(std::move(settings)), coordinators_(coordinators) {}

  // Logs found on disk. Each gets its actor when the controller names it.
  void recovered(std::vector<RecoveredLog> logs);
  void apply(LeaderAndIsr& command, BrokerEpoch broker_epoch);
  void reconfigure(const TopicView& topic);
  // The broker's own settings have changed.
  void reconfigure(const ClusterView& view);
  void peer_reset(NodeId peer);

  // Each calls `done` when every replica concerned has answered.
  void remove(std::vector<PartitionId> partitions, std::function<void()> done);
  void describe(std::function<void(std::vector<ReplicaView>)> done);

  void on(ReplicaView& view, const Sender& sender);
  void on(ReplicaRetired& /*answer*/, const Sender& sender) { count_answer(sender.tag); }
  void on(LogsRemoved& /*answer*/, const Sender& sender) { count_answer(sender.tag); }
  void on(NoSuchActor& /*answer*/, const Sender& sender) { count_answer(sender.tag); }

 private:
  struct Gathering {
    std::size_t missing = 0;
    std::vector<ReplicaView> views;
    std::function<void(std::vector<ReplicaView>)> done;
  };

  // Sends `Request` to each address, and calls `done` when all have answered.
  template <class Request>
  void gather(const std::vector<Address>& addresses, const Request& request,
              std::function<void(std::vector<ReplicaView>)> done);
  void count_answer(Tag tag);
  void remove_strays(const std::vector<PartitionState>& wanted);
  [[nodiscard]] Address address(const PartitionId& partition) const {
    return replica_address(context_.node(), partition);
  }

  Context& context_;
  SharedSettings settings_;
  HostedCoordinators& coordinators_;
  std::set<PartitionId> running_;
  std::map<PartitionId, RecoveredLog> unopened_;
  std::map<Tag, Gathering> gatherings_;
  Tag last_tag_ = 0;
};

}  // namespace understudy
