#pragma once

#include <functional>
#include <map>
#include <set>

#include "actors/broker/controller_channel.hpp"
#include "actors/broker/hosted_directories.hpp"
#include "actors/coordinator/hosted_coordinators.hpp"
#include "actors/replica/messages.hpp"
#include "protocol/messages/operation.hpp"

namespace understudy {

// Starts, steers and ends a broker's replica actors.
class HostedReplicas {
 public:
  HostedReplicas(Context& context, std::shared_ptr<BrokerState> broker, HostedDirectories& directories,
                 HostedCoordinators& coordinators, ControllerChannel& channel)
      : context_(context),
        broker_(std::move(broker)),
        directories_(directories),
        coordinators_(coordinators),
        channel_(channel) {}

  // Logs found on disk. Each gets its actor when the controller names it.
  void recovered(std::vector<RecoveredLog> logs);
  void apply(LeaderAndIsr& command, BrokerEpoch broker_epoch);
  void reconfigure(const TopicView& topic);
  void peer_reset(NodeId peer);
  // Their log directory has failed.
  void take_offline(std::vector<PartitionId> partitions);
  // Whether the replica has been given a role since then.
  [[nodiscard]] bool is_newer_than(const PartitionId& partition, LeaderEpoch epoch) const;

  // Each calls `done` when every replica and store concerned has answered.
  void remove(std::vector<PartitionId> partitions, std::function<void()> done);
  void describe(std::function<void(std::vector<ReplicaView>)> done);
  // Waits until these replicas have handled what was sent to them, and all that any replica has appended is stored.
  void await_writes(const std::vector<PartitionId>& partitions, std::function<void()> done);
  // Stores everything, for a stop.
  void flush(std::function<void()> done);

  void on(LogDamaged& damage, const Sender& replica);
  void on(ReplicaView& view, const Sender& sender);
  void on(RecoveredLog& log, const Sender& sender);
  void on(ReplicaRetired& /*answer*/, const Sender& sender) { count_answer(sender.tag); }
  void on(LogsRemoved& /*answer*/, const Sender& sender) { count_answer(sender.tag); }
  void on(Flushed& /*answer*/, const Sender& sender) { count_answer(sender.tag); }
  void on(NoSuchActor& /*answer*/, const Sender& sender) { count_answer(sender.tag); }

 private:
  using Done = std::function<void(std::vector<ReplicaView>)>;

  struct Gathering {
    std::size_t missing = 0;
    std::vector<ReplicaView> views;
    Done done;
  };

  struct Topic {
    std::string name;
    std::shared_ptr<const TopicSettings> settings;
  };

  // A replica whose log is being removed or repaired. It has no actor until that is over.
  struct Held {
    int reasons = 0;
    std::optional<std::pair<Topic, PartitionState>> next;  // The controller's latest word on it.
  };

  using Roles = std::vector<std::pair<const Topic*, const PartitionState*>>;

  void assign(const Roles& roles);
  void release(const std::vector<PartitionId>& partitions);
  void remove_logs(const std::vector<PartitionId>& partitions, std::function<void()> done);
  void remove_strays(const std::vector<PartitionState>& wanted);
  [[nodiscard]] bool is_superseded(const PartitionState& state) const;

  // Calls `done` when `count` requests sent with the tag have been answered.
  [[nodiscard]] Tag expect(std::size_t count, Done done);
  template <class Request>
  void gather(const std::vector<Address>& addresses, const Request& request, Done done);
  void count_answer(Tag tag);
  [[nodiscard]] Address address(const PartitionId& partition) const {
    return replica_address(context_.node(), partition);
  }

  Context& context_;
  std::shared_ptr<BrokerState> broker_;
  HostedDirectories& directories_;
  HostedCoordinators& coordinators_;
  ControllerChannel& channel_;
  BrokerEpoch broker_epoch_ = no_broker_epoch;
  std::map<PartitionId, LeaderEpoch> running_;
  std::map<PartitionId, Held> held_;
  std::map<PartitionId, RecoveredLog> unopened_;
  std::set<PartitionId> repaired_;  // Among those.
  std::map<Tag, Gathering> gatherings_;
  Tag last_tag_ = 0;
};

}  // namespace understudy
