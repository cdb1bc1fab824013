#include "actors/quorum/registrar.hpp"

#include "actors/controller/commands.hpp"
#include "actors/quorum/replayed_metadata.hpp"
#include "runtime/machine.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t broker_heartbeat_timer = 1;

class QuorumRegistrar final : public Machine {
 public:
  QuorumRegistrar(Context& context, SharedSettings settings, Registration registration,
                  std::vector<NodeId> starting_together, std::vector<NodeId> voters)
      : context_(context),
        settings_(std::move(settings)),
        registration_(std::move(registration)),
        starting_together_(std::move(starting_together)),
        voters_(std::move(voters)) {
    context_.watch_links();
    beat();
  }

  void receive(Message& message, const Sender& sender) override {
    const auto any = [](const auto& /*body*/) {};
    registration_.follow(message);
    if (message.visit<AlterPartition, AllocateProducerIds, ForwardedRequest, ReplicasFailed, ControlledShutdown>(any)) {
      // The broker sends it again at ControllerFound.
      if (in_step_ && sender.tag != 0) context_.send({leader_, Role::controller}, std::move(message), sender.tag);
    } else if (message.visit<AlterPartitionReply, ProducerIdBlock, ForwardedResponse, ReplicasFailedReply,
                             ControlledShutdownReply>(any)) {
      if (in_step_ && sender.address.node == leader_) tell_broker(std::move(message), sender.tag);
    } else if (!message.visit<QuorumLeader, MetadataFeed, ForeignCluster, LinkReset, Timer, LeaveCluster,
                              BrokerShutDown>([&](auto& body) { on(body, sender); }) &&
               !message.visit<ReplicasStopped, DamageHandled>(any)) {
      unexpected_message(context_, message);
    }
  }

 private:
  void tell_broker(Message message, Tag tag = 0) {
    context_.send(context_.local(Role::broker), std::move(message), tag);
  }

  void beat() {
    BrokerHeartbeat heartbeat{
        controller_epoch_, registration_.of(context_), registration_.cluster_id, starting_together_, stream_,
        metadata_.end(),   leaver_.has_value()};
    heartbeat.broker.info.epoch = epoch_;
    heartbeat.broker.life = life_;
    heartbeat.broker.min_isr = settings_->topic_defaults.min_insync_replicas;
    const bool is_lost = !in_step_ || context_.now() - last_heard_ >= settings_->quorum.fetch_timeout;
    for (const auto voter : voters_) {
      if (is_lost || voter == leader_) context_.send({voter, Role::controller}, heartbeat);
    }
    // A session must span several heartbeats, whatever the settings say.
    context_.set_timer(broker_heartbeat_timer,
                       std::min<Duration>(settings_->quorum.heartbeat_interval, settings_->session_timeout() / 3));
  }

  void on(const Timer& /*timer*/, const Sender& /*sender*/) { beat(); }

  void subscribe() {
    ++stream_;
    in_step_ = false;
    beat();
  }

  void on(const QuorumLeader& leader, const Sender& sender) {
    if (leader.epoch <= controller_epoch_) return;
    controller_epoch_ = leader.epoch;
    leader_ = sender.address.node;
    subscribe();
  }

  void on(const LinkReset& reset, const Sender& /*sender*/) {
    if (reset.peer == leader_ || (!in_step_ && has_broker(voters_, reset.peer))) subscribe();
  }

  void on(const MetadataFeed& feed, const Sender& sender) {
    if (feed.stream != stream_ || sender.address.node != leader_) return;
    last_heard_ = context_.now();
    const bool was_live = is_live_;
    if (!metadata_.apply(context_, controller_epoch_, feed.stretch,
                         [this](const auto* records) { command(records); })) {
      return subscribe();
    }
    if (!std::exchange(in_step_, true) && epoch_ != no_broker_epoch) {
      tell_broker(ControllerFound{leader_, controller_epoch_});
    }
    if (was_live && !is_live_) leaver_ ? hand_over() : beat();
  }

  // The log may hold registrations of the broker's earlier lives, and what was decided for those is not for this one.
  void command(const std::vector<MetadataRecord>* records) {
    const auto& image = metadata_.image();
    const auto own = image.live_brokers().find(context_.node());
    const bool was_live = std::exchange(is_live_, own != image.live_brokers().end() && own->second.life == life_);
    if (!is_live_) return;
    const bool is_new = std::exchange(epoch_, own->second.info.epoch) != own->second.info.epoch;
    if (is_new) {
      registration_.cluster_id = image.cluster_id();
      registration_.lost_unsynced = false;
      starting_together_.clear();
      report_event(context_, {.kind = EventKind::session, .text = fmt::format("Registered in epoch {}", epoch_)});
      tell_broker(Registered{epoch_, image.cluster_id()});
    }
    const ControllerStamp stamp{leader_, controller_epoch_, epoch_};
    auto commands = is_new || !was_live || records == nullptr
                        ? full_commands(image, context_.node(), stamp)
                        : change_commands(image, *records, context_.node(), stamp);
    for (auto& each : commands) tell_broker(std::move(each));
  }

  // A broker with logs must not join a cluster that does not know them: its first command would be to delete them.
  void on(const ForeignCluster& foreign, const Sender& /*sender*/) {
    tell_broker(RegistrationRefused{fmt::format(
        "the directory of {} belongs to cluster {}, but the quorum holds cluster {}. Restore the voters' directories, "
        "or delete the broker's to give up its records",
        node_name(context_.node()), printable(registration_.cluster_id), printable(foreign.cluster_id))});
  }

  void on(const LeaveCluster& /*request*/, const Sender& sender) {
    leaver_ = sender;
    beat();
    if (!is_live_) hand_over();
  }

  void hand_over() {
    if (!has_broker(voters_, context_.node())) return context_.reply(*leaver_, ClusterLeft{});
    context_.send(context_.local(Role::controller), ShutDownBroker{});
  }

  void on(const BrokerShutDown& /*voter*/, const Sender& /*sender*/) { context_.reply(*leaver_, ClusterLeft{}); }

  Context& context_;
  SharedSettings settings_;
  Registration registration_;
  std::vector<NodeId> starting_together_;
  std::vector<NodeId> voters_;
  Uuid life_ = context_.random().uuid();

  NodeId leader_ = no_node;
  ControllerEpoch controller_epoch_{};
  Instant last_heard_;
  std::uint64_t stream_ = 0;
  bool in_step_ = false;  // Nothing that the leader has sent on this stream is missing.

  ReplayedMetadata metadata_;
  BrokerEpoch epoch_ = no_broker_epoch;
  bool is_live_ = false;
  std::optional<Sender> leaver_;
};

}  // namespace

MachineFactory quorum_registrar(SharedSettings settings, Registration registration,
                                std::vector<NodeId> starting_together, std::vector<NodeId> voters) {
  return make_factory<QuorumRegistrar>(std::move(settings), std::move(registration), std::move(starting_together),
                                       std::move(voters));
}

}  // namespace understudy
