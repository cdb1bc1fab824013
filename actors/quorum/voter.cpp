#include "actors/quorum/voter.hpp"

#include "actors/controller/active.hpp"
#include "actors/quorum/broker_sessions.hpp"
#include "actors/quorum/describe_quorum.hpp"
#include "actors/quorum/replayed_metadata.hpp"
#include "protocol/messages/faults.hpp"
#include "runtime/machine.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/probe.hpp"
#include "runtime/reports/report_clock.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t raft_timer = 1;
constexpr std::uint32_t session_timer = 2;
constexpr std::uint32_t handover_timer = 3;

// A deletion waits for no broker: one that misses it deletes the logs when it is next live.
void remove_hidden_topics(Draft& draft) {
  std::vector<TopicId> hidden;
  for (const auto& [id, topic] : draft.image().topics()) {
    if (topic.hidden) hidden.push_back(id);
  }
  for (const auto& id : hidden) draft.add(RemoveTopicRecord{id});
}

class Voter final : public Machine, private Raft::Listener, private MetadataStore {
 public:
  Voter(Context& context, SharedSettings settings, std::vector<NodeId> voters)
      : context_(context),
        settings_(std::move(settings)),
        raft_(context, *this, *settings_, std::move(voters), raft_timer) {
    context_.watch_links();
  }

  void receive(Message& message, const Sender& sender) override {
    if (!raft_.receive(message, sender)) dispatch(message, sender);
    if (raft_.leader() != no_node) end_handover();
  }

 private:
  void dispatch(Message& message, const Sender& sender) {
    if (message.visit<BrokerHeartbeat, LinkReset, JobFailed, DescribeVoter, ExpireSessions, FlushForStop,
                      ShutDownBroker>([&](auto& body) { on(body, sender); })) {
      return;
    }
    // A broker that does not follow the log would hear an answer before its effects.
    const bool is_served =
        controller_ && (sender.address.role != Role::registrar || subscribers_.contains(sender.address.node));
    const auto* forwarded = message.get_if<ForwardedRequest>();
    if (is_served && forwarded != nullptr && is_describe_quorum(*forwarded)) {
      return context_.reply(sender, describe_quorum(context_, *forwarded, raft_, subscribers_));
    }
    if (is_served && controller_->receive(message, sender)) return;
    if (const auto* timer = message.get_if<Timer>()) return timer->id == handover_timer ? end_handover() : settle();
    if (message.get_if<ControllerStep>() != nullptr) return;
    if (!refuse_controller_request(context_, message, sender, ErrorCode::not_controller)) {
      unexpected_message(context_, message);
    }
  }

  // The log.

  void loaded() override {
    if (is_controller_node(context_.node())) context_.send({operator_node, Role::cluster}, NodeServing{});
  }

  void on(const JobFailed& failed, const Sender& /*sender*/) {
    context_.send({operator_node, Role::cluster}, NodeFailed{"the metadata log cannot be used: " + failed.reason});
  }

  void elected() override {
    context_.log(LogLevel::info, "Elected controller in epoch {}", raft_.epoch());
    context_.observer().controller_elected(context_.node(), raft_.epoch());
    elected_ = report_clock(context_);
    std::vector<MetadataRecord> first;
    if (const auto& id = settings_->membership.cluster_id; raft_.log().end() == 0) {
      first.emplace_back(ClusterIdRecord{id.empty() ? context_.random().uuid().text() : id});
    }
    raft_.append(pack_records(first));
  }

  void deposed() override {
    if (!controller_) return;
    report_event(context_, {.kind = EventKind::controller, .text = "Resigned"});
    controller_->resign();
    context_.cancel_timer(session_timer);
    sessions_.reset();
    controller_.reset();
    subscribers_.clear();
    undurable_.clear();
  }

  void commit_advanced() override {
    const auto& log = raft_.log();
    committed_.apply(context_, raft_.epoch(), log.stretch(committed_.end(), raft_.committed()), [](const auto*) {});
    if (!controller_ && raft_.is_active()) take_office();
    for (auto& [broker, subscriber] : subscribers_) feed(subscriber);
    while (!undurable_.empty() && undurable_.front().first <= raft_.committed()) {
      const auto durable = std::move(undurable_.front().second);
      undurable_.pop_front();
      durable();
    }
    // A snapshot waits until the log outgrows the last one too, so that its cost stays linear.
    const auto bytes_max = static_cast<std::size_t>(settings_->quorum.bytes_between_snapshots);
    if (log.entry_bytes() > std::max(bytes_max, log.snapshot().records.size())) {
      raft_.compact(pack_records(records_of(committed_.image())));
    }
  }

  [[nodiscard]] bool is_read_by_brokers() const override { return true; }

  void write(std::span<const MetadataRecord> records, std::function<void()> durable) override {
    if (!records.empty()) raft_.append(pack_records(records));
    if (raft_.committed() == raft_.log().end() && undurable_.empty()) return durable();
    undurable_.emplace_back(raft_.log().end(), std::move(durable));
  }

  // The controller.

  // A standby has applied the log all along, so it reads neither disk nor network.
  void take_office() {
    MetadataStore& store = *this;
    controller_.emplace(context_, settings_, kraft_policy(*settings_), raft_.epoch(), store,
                        records_of(committed_.image()), elected_);
    controller_->on_durable([this](std::span<const MetadataRecord> records) {
      const auto deletes = [](const auto& record) { return std::holds_alternative<DeleteTopicRecord>(record); };
      if (std::ranges::any_of(records, deletes)) controller_->submit(Lane::control, remove_hidden_topics);
    });
    controller_->submit(Lane::control, remove_hidden_topics);
    sessions_.emplace(controller_->image(), *settings_, context_.now());
    for (const auto& [broker, incarnation] : last_deaths_) end_session_of(broker, incarnation);
    settle();
    for (const auto& [id, broker] : committed_.image().live_brokers()) seekers_.insert(id);
    for (const auto broker : std::exchange(seekers_, {})) {
      context_.send({broker, Role::registrar}, QuorumLeader{raft_.epoch()});
    }
  }

  // The brokers.

  void on(const BrokerHeartbeat& heartbeat, const Sender& sender) {
    const auto broker = sender.address.node;
    if (!controller_) return void(seekers_.insert(broker));
    const auto& cluster_id = committed_.image().cluster_id();
    if (!heartbeat.cluster_id.empty() && heartbeat.cluster_id != cluster_id) {
      return context_.reply(sender, ForeignCluster{cluster_id});
    }
    // One that was meant for another leader may have waited in a link while the broker was restarted.
    if (heartbeat.controller_epoch != raft_.epoch()) return context_.reply(sender, QuorumLeader{raft_.epoch()});

    auto& subscriber = subscribers_[broker];
    if (subscriber.address != sender.address || subscriber.stream != heartbeat.stream) {
      subscriber = {sender.address, heartbeat.stream, std::min(heartbeat.applied, raft_.committed())};
    }
    subscriber.applied = heartbeat.applied;
    subscriber.last_heard = context_.now();
    feed(subscriber);
    sessions_->heard(heartbeat, context_.now());
    settle();
  }

  void feed(Subscriber& subscriber) {
    auto stretch = raft_.log().stretch(std::exchange(subscriber.sent, raft_.committed()), raft_.committed());
    if (stretch.snapshot) context_.observer().reached(Probe::snapshot_sent_to_a_broker);
    context_.send(subscriber.address, MetadataFeed{subscriber.stream, std::move(stretch)});
  }

  void on(const LinkReset& reset, const Sender& /*sender*/) {
    if (reset.cause != LinkReset::Cause::peer_died || !settings_->kill_ends_session) return;
    last_deaths_[reset.peer] = reset.incarnation;
    if (!controller_) return;
    end_session_of(reset.peer, reset.incarnation);
    settle();
  }

  void end_session_of(NodeId broker, Incarnation incarnation) {
    const auto* live = sessions_->find(broker);
    if (live != nullptr && live->incarnation == incarnation) sessions_->end(broker);
  }

  void settle() {
    if (!controller_) return;
    const auto now = context_.now();
    std::erase_if(subscribers_,
                  [&](const auto& entry) { return now - entry.second.last_heard >= settings_->session_timeout(); });
    // As in Kafka, a broker's epoch is a place in the log.
    if (auto live = sessions_->settle(now, BrokerEpoch{raft_.log().end()})) {
      for (const auto& [id, broker] : controller_->image().live_brokers()) {
        if (sessions_->find(id) != nullptr) continue;
        report_event(context_, {.kind = EventKind::session, .node = id, .text = "Its session ended, so it is fenced"});
      }
      controller_->brokers_changed(std::move(*live));
    }
    if (const auto deadline = sessions_->next_deadline(now)) context_.set_timer(session_timer, *deadline - now);
  }

  // The operator.

  void on(const DescribeVoter& /*request*/, const Sender& sender) { context_.reply(sender, raft_.view()); }

  // All that has been answered is synced already.
  void on(const FlushForStop& /*request*/, const Sender& sender) { context_.reply(sender, Flushed{}); }

  // The active controller's own lease is its office.
  void on(ExpireSessions& request, const Sender& sender) {
    const bool resigns = controller_ && has_broker(request.brokers, context_.node());
    std::erase_if(request.brokers, [this](NodeId node) {
      return !controller_ || (node != context_.node() && sessions_->find(node) == nullptr);
    });
    const SessionsExpired expired{static_cast<std::int32_t>(request.brokers.size())};
    if (request.only_count || request.brokers.empty()) return context_.reply(sender, expired);
    for (const auto node : request.brokers) sessions_->end(node);
    settle();
    if (resigns) {
      raft_.resign();
      return context_.reply(sender, expired);
    }
    controller_->submit(
        Lane::control, [](Draft& /*nothing*/) {}, [this, sender, expired] { context_.reply(sender, expired); });
  }

  // A leader stays until it has a successor, which may need its vote.
  void on(const ShutDownBroker& /*request*/, const Sender& sender) {
    const bool has_successor = raft_.leads() && !raft_.followers().empty();
    stoppers_.push_back(sender);
    raft_.resign(true);
    has_successor ? context_.set_timer(handover_timer, settings_->quorum.election_timeout) : end_handover();
  }

  void end_handover() {
    for (const auto& stopper : std::exchange(stoppers_, {})) context_.reply(stopper, BrokerShutDown{});
  }

  Context& context_;
  SharedSettings settings_;
  Raft raft_;
  ReplayedMetadata committed_;
  std::set<NodeId> seekers_;  // Brokers that have looked here for the controller.
  std::map<NodeId, Incarnation> last_deaths_;
  std::vector<Sender> stoppers_;

  Instant elected_;
  std::optional<ActiveController> controller_;
  std::optional<BrokerSessions> sessions_;
  std::map<NodeId, Subscriber> subscribers_;
  std::deque<std::pair<Offset, std::function<void()>>> undurable_;  // Each until that much is committed.
};

}  // namespace

MachineFactory quorum_voter(SharedSettings settings, std::vector<NodeId> voters) {
  return make_factory<Voter>(std::move(settings), std::move(voters));
}

}  // namespace understudy
