// The actor at Role::broker: it registers, takes the controller's commands, and publishes what clients may be told.
// Client traffic never passes through its mailbox, so a command waits behind it only if MergedMailbox makes it.
#include <algorithm>

#include "actors/broker/connection.hpp"
#include "actors/broker/controlled_shutdown.hpp"
#include "actors/broker/controller_channel.hpp"
#include "actors/broker/hosted_replicas.hpp"
#include "actors/broker/merged_mailbox.hpp"
#include "actors/broker/node.hpp"
#include "actors/controller/membership.hpp"
#include "actors/quorum/registrar.hpp"
#include "actors/quorum/voter.hpp"
#include "actors/replica/throttle.hpp"
#include "actors/transaction/courier.hpp"
#include "protocol/messages/inspection.hpp"
#include "runtime/machine.hpp"
#include "runtime/observer.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t controller_retry_timer = 0;
constexpr std::uint32_t shutdown_timer = 100;
constexpr Address cluster{operator_node, Role::cluster};

class Broker final : public Machine {
 public:
  Broker(Context& context, BrokerOptions options) : context_(context), options_(std::move(options)) {
    context_.watch_links();
    context_.spawn(throttle(ThrottleSide::leader), throttle_actor(options_.settings->leader_throttled_rate));
    context_.spawn(throttle(ThrottleSide::follower), throttle_actor(options_.settings->follower_throttled_rate));
    context_.spawn(context_.local(Role::transaction_courier), transaction_courier(state_));
    if (std::ranges::count(options_.voters, context_.node()) > 0) {
      context_.spawn(context_.local(Role::controller), quorum_voter(options_.settings, options_.voters));
    }
  }

  void receive(Message& message, const Sender& sender) override {
    if (options_.settings->controller.separate_control_plane || !merged_.hold(message, sender)) handle(message, sender);
  }

 private:
  void handle(Message& message, const Sender& sender) {
    if (shutdown_.receive(message, sender)) return;
    const bool known =
        message.visit<LeaderAndIsr, UpdateMetadata, StopReplica>([&](auto& command) {
          // The controller may hear of a registration first. Until the broker does, it cannot tell what is stale.
          if (command.stamp.broker_epoch > epoch_)
            return void(early_commands_.emplace_back(std::move(message), sender));
          if (admit(command.stamp)) obey(command, sender);
        }) ||
        message.visit<IsrProposal, TakeProducerId, AskController, ForwardedRequest, AlterPartitionReply,
                      ProducerIdBlock, ForwardedResponse, ReplicasFailedReply>(
            [&](auto& body) { channel_.on(body, sender); }) ||
        message.visit<ReplicaView, ReplicaRetired, LogsRemoved, LogDamaged, RecoveredLog, Flushed, NoSuchActor>(
            [&](auto& body) { replicas_.on(body, sender); }) ||
        message.visit<ConnectionOpened, ConnectionClosed, QueueMarker>([&](auto& body) { merged_.on(body, sender); }) ||
        message.visit<PlacementJournal::Opened, RecoveredStore, DirectoryFailed, JobFailed, Registered,
                      RegistrationRefused, ControllerFound, LinkReset, Timer, DescribeBroker, DescribeMetadata,
                      FlushForStop>([&](auto& body) { on(body, sender); });
    if (!known) unexpected_message(context_, message);
  }

  [[nodiscard]] Address throttle(ThrottleSide side) const { return throttle_address(context_.node(), side); }

  void on(PlacementJournal::Opened& opened, const Sender& /*sender*/) { directories_.on(opened); }

  void on(RecoveredStore& store, const Sender& sender) {
    directories_.on(store, sender);
    join_once_opened();
  }

  void on(DirectoryFailed& failure, const Sender& store) {
    auto replicas = directories_.fail(store, failure.reason);
    if (!directories_.any_online()) return context_.send(cluster, NodeFailed{std::move(failure.reason)});
    replicas_.take_offline(std::move(replicas));
    join_once_opened();
  }

  void on(JobFailed& failure, const Sender& /*sender*/) {
    context_.send(cluster, NodeFailed{std::move(failure.reason)});
  }

  void join_once_opened() {
    std::optional<HostedDirectories::Opened> opened;
    try {
      opened = directories_.take_opened();
    } catch (const IoError& mismatch) {
      context_.send(cluster, NodeFailed{mismatch.what()});
    }
    if (!opened) return;
    replicas_.recovered(std::move(opened->logs));
    auto& registration = opened->registration;
    for (const auto& partition : registration.offline) state_->set_offline(partition, true);
    has_damage_ = !registration.damaged.empty();
    registration.endpoint = options_.listeners.front().advertised;
    for (std::size_t index = 0; const auto& port : options_.listeners) {
      const auto* listener = listener_settings(index++);
      if (listener != nullptr)
        registration.listeners.push_back({listener->name, port.advertised, listener->protocol.name()});
    }
    registration.rack = options_.rack;
    registration.link = options_.link;
    if (options_.voters.empty()) {
      return join_cluster(context_, options_.settings, std::move(registration), options_.starting_together);
    }
    context_.spawn(context_.local(Role::registrar), quorum_registrar(options_.settings, std::move(registration),
                                                                     options_.starting_together, options_.voters));
  }

  void on(Registered& registered, const Sender& /*sender*/) {
    epoch_ = registered.epoch;
    if (!std::exchange(has_registered_, true)) directories_.tell_stores(StoreClusterId{registered.cluster_id});
    auto view = *state_->view();
    view.cluster_id = registered.cluster_id;
    state_->publish(std::move(view));
    for (auto& [command, sender] : std::exchange(early_commands_, {})) handle(command, sender);
  }

  void on(RegistrationRefused& refusal, const Sender& /*sender*/) {
    context_.send(cluster, NodeFailed{std::move(refusal.reason)});
  }

  void on(ControllerFound& found, const Sender& /*sender*/) {
    controller_epoch_ = found.epoch;
    auto view = *state_->view();
    view.controller = found.controller;
    state_->publish(std::move(view));
    reconnect();
  }

  void reconnect() {
    const auto controller = options_.voters.empty() ? Address{state_->view()->controller, Role::controller}
                                                    : context_.local(Role::registrar);
    channel_.reconnect(controller, epoch_);
    shutdown_.reconnect(controller, epoch_);
  }

  bool admit(const ControllerStamp& stamp) {
    if (stamp.broker_epoch < epoch_ || stamp.controller_epoch < controller_epoch_) {
      context_.log(LogLevel::debug, "ignored a stale command from the controller on {}", node_name(stamp.controller));
      return false;
    }
    controller_epoch_ = stamp.controller_epoch;
    return true;
  }

  void obey(UpdateMetadata& update, const Sender& /*sender*/) {
    const bool full = update.full;
    const auto before = state_->view();
    std::vector<TopicId> reconfigured;
    for (const auto& topic : update.topics) {
      const auto* known = before->topic(topic.id);
      if (known == nullptr ? full : known->info.overrides != topic.overrides) reconfigured.push_back(topic.id);
    }
    if (options_.link.port != 0) introduce(update);
    state_->publish(before->after(std::move(update)));
    const auto view = state_->view();
    if (view->settings != before->settings) {
      context_.send(throttle(ThrottleSide::leader), ThrottleRate{view->settings->leader_throttled_rate});
      context_.send(throttle(ThrottleSide::follower), ThrottleRate{view->settings->follower_throttled_rate});
      for (const auto& topic : view->topics()) replicas_.reconfigure(*topic);
      directories_.tell_stores(ReconfigureStore{view->settings});
    } else {
      for (const auto& id : reconfigured) {
        if (const auto* topic = view->topic(id)) replicas_.reconfigure(*topic);
      }
    }
    coordinators_.view_changed(*before);
    // A fenced broker returns in the epoch that it had, so nothing else tells a leader to propose it again.
    for (const auto& broker : view->brokers) {
      if (!options_.voters.empty() && before->broker(broker.id) == nullptr) replicas_.peer_reset(broker.id);
    }
    has_metadata_ = has_metadata_ || full;
    if (full) reconnect();
    serve_once_informed();
  }

  // In a process of its own, a broker is how the runtime learns of other nodes and the recorder of topics' names.
  void introduce(const UpdateMetadata& update) {
    for (const auto& broker : update.live_brokers) {
      const auto* known = state_->view()->broker(broker.id);
      if (known == nullptr || known->epoch != broker.epoch) context_.locate(broker.id, broker.link);
    }
    for (const auto& topic : update.topics) context_.observer().topic_stored(topic.id, topic.name);
    for (const auto& topic : update.deleted_topics) context_.observer().topic_removed(topic);
  }

  void obey(LeaderAndIsr& command, const Sender& /*sender*/) {
    replicas_.apply(command, epoch_);
    if (!command.full) return;
    if (std::exchange(has_damage_, false)) {
      directories_.tell_stores(ForgetDamage{});
      context_.send(context_.local(Role::registrar), DamageHandled{});
    }
    has_roles_ = true;
    serve_once_informed();
  }

  // A hold can make either command the later one.
  void serve_once_informed() {
    if (has_metadata_ && has_roles_ && !std::exchange(serving_, true)) serve();
  }

  void obey(StopReplica& command, const Sender& sender) {
    std::erase_if(command.partitions, [&](const PartitionId& partition) {
      const auto removal = command.removed_in.find(partition);
      return removal != command.removed_in.end() && replicas_.is_newer_than(partition, removal->second);
    });
    replicas_.remove(command.partitions, [this, sender, partitions = command.partitions] {
      context_.reply(sender, ReplicasStopped{partitions});
    });
  }

  [[nodiscard]] const ListenerSettings* listener_settings(std::size_t index) const {
    const auto& security = options_.settings->security;
    return security ? &security->listeners.at(index) : nullptr;
  }

  void serve() {
    for (std::size_t index = 0; const auto& [port, advertised] : options_.listeners) {
      const auto* listener = listener_settings(index++);
      context_.listen({.port = port,
                       .frame_bytes_max = static_cast<std::size_t>(options_.settings->socket_request_max_bytes),
                       .accept =
                           [state = state_, listener](Context& context, SocketId socket, const Endpoint& peer) {
                             return make_connection(context, state, listener, socket, peer);
                           },
                       .tls = listener != nullptr ? listener->tls : nullptr});
      context_.log(LogLevel::debug, "serving on {}", advertised.text());
    }
    context_.send(cluster, NodeServing{});
  }

  void on(LinkReset& reset, const Sender& /*sender*/) {
    if (raw(reset.peer) < 0) return;
    replicas_.peer_reset(reset.peer);
    if (reset.peer == channel_.controller() && reset.cause == LinkReset::Cause::dropped) reconnect();
  }

  void on(Timer& /*timer*/, const Sender& /*sender*/) { channel_.retry(); }

  void on(DescribeBroker& /*request*/, const Sender& sender) {
    replicas_.describe([this, sender](std::vector<ReplicaView> replicas) {
      const auto view = state_->view();
      BrokerView answer{epoch_, view->controller, controller_epoch_, {}, std::move(replicas)};
      for (const auto& broker : view->brokers) answer.live_brokers.push_back(broker.id);
      context_.reply(sender, std::move(answer));
    });
  }

  void on(DescribeMetadata& request, const Sender& sender) {
    const auto view = state_->view();
    KnownMetadata answer;
    for (const auto& topic : view->topics()) {
      if (request.topic && topic->info.name != *request.topic) continue;
      auto& known = answer.topics.emplace_back(KnownTopic{topic->info.name});
      for (const auto& state : topic->partitions) {
        if (state) known.partitions.push_back(*state);
      }
    }
    context_.reply(sender, std::move(answer));
  }

  void on(FlushForStop& /*request*/, const Sender& sender) {
    replicas_.flush([this, sender] { context_.reply(sender, Flushed{}); });
  }

  Context& context_;
  BrokerOptions options_;
  std::shared_ptr<BrokerState> state_ = std::make_shared<BrokerState>(options_.settings);
  HostedCoordinators coordinators_{context_, state_};
  HostedDirectories directories_{context_, options_.settings, options_.store_limits};
  ControllerChannel channel_{context_, controller_retry_timer};
  HostedReplicas replicas_{context_, state_, directories_, coordinators_, channel_};
  MergedMailbox merged_{context_, replicas_,
                        [this](Message& message, const Sender& sender) { handle(message, sender); }};
  BrokerShutdown shutdown_{context_, options_.settings, shutdown_timer};
  BrokerEpoch epoch_ = no_broker_epoch;
  ControllerEpoch controller_epoch_{};
  std::vector<std::pair<Message, Sender>> early_commands_;
  bool has_registered_ = false;
  bool has_damage_ = false;
  bool has_metadata_ = false;
  bool has_roles_ = false;
  bool serving_ = false;
};

}  // namespace

MachineFactory broker_node(BrokerOptions options) { return make_factory<Broker>(std::move(options)); }

}  // namespace understudy
