// ZooKeeper, registrars and controllers on the simulated runtime, with stand-ins for the brokers. The controller's
// promises to real brokers are checked throughout.
#pragma once

#include <map>

#include "actors/controller/membership.hpp"
#include "actors/controller/shared_session.hpp"
#include "runtime/observer.hpp"
#include "runtime/runtime.hpp"
#include "tests/actors/controller/core_fixture.hpp"

namespace understudy {

class TestCluster : private Observer {
 public:
  struct Broker {
    Registration disk;
    Context* context = nullptr;  // Null until it has started.
    bool running = false;
    std::string refusal;
    BrokerEpoch epoch = no_broker_epoch;
    ControllerStamp last_stamp;
    std::map<PartitionId, PartitionState> logs;
    std::map<PartitionId, PartitionState> metadata;
    std::vector<Message> early;
  };

  // Starts brokers 1, 2 and 3.
  explicit TestCluster(std::uint64_t seed = 1, bool kill_ends_session = true, Profile profile = Profile::fast,
                       const Properties& given = {});

  void start(const std::vector<NodeId>& nodes);
  void stop(NodeId node, Death death = Death::kill);
  void restart_all();
  // The broker must be stopped.
  void wipe(NodeId broker);
  void isolate(NodeId node, bool isolated);
  [[nodiscard]] bool runs(NodeId node) const;
  void pass(Duration duration);

  // Waits until the newest controller and the running brokers agree on everything, and gives its view.
  ControllerView settle();
  [[nodiscard]] NodeId controller() const { return controllers.rbegin()->second; }

  // Sends a request from `from`'s broker, or from the operator. Its reply will be in `replies`.
  Tag send(const Address& to, Message request, NodeId from = operator_node);

  template <class Reply>
  std::optional<Reply> await(Tag tag) {
    if (!runtime->run_until([&] { return replies.contains(tag); }, 5s)) return std::nullopt;
    return std::move(*replies.extract(tag).mapped().get_if<Reply>());
  }

  template <class Request>
  auto serve(const Request& request) {
    const auto response = await<ForwardedResponse>(send({controller(), Role::controller}, forwarded(request))).value();
    return kafka::decode_body<typename Request::Response>(response.body, Request::api.max_version).topics.at(0);
  }

  PartitionId create_on(const std::string& name, const std::vector<NodeId>& replicas);
  // Through the session of a running broker.
  ZkResult zookeeper(NodeId broker, ZkOp op);

  std::map<NodeId, Broker> brokers;
  std::map<ControllerEpoch, NodeId> controllers;
  std::map<PartitionId, PartitionState> newest;  // The durable states.
  std::map<Tag, Message> replies;
  std::vector<std::string> failures;
  std::unique_ptr<SimulatedRuntime> runtime;

 private:
  void partition_changed(const PartitionState& state, bool unclean) override;
  void controller_elected(NodeId broker, ControllerEpoch epoch) override;
  void receive(NodeId id, Message& message, const Sender& sender);
  void obey(NodeId id, const LeaderAndIsr& command);
  void obey(NodeId id, const UpdateMetadata& command);
  void obey(NodeId id, const StopReplica& command);
  [[nodiscard]] bool agrees(const ControllerView& view) const;

  SharedSettings settings_;
  Random random_;
  Context* operator_ = nullptr;
  bool zookeeper_runs_ = false;
  Tag last_tag_ = 0;
  std::map<std::pair<PartitionId, PartitionEpoch>, PartitionState> history_;
  std::map<std::pair<PartitionId, LeaderEpoch>, BrokerEpoch> leaderships_;
};

}  // namespace understudy
