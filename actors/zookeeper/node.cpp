// The ZooKeeper emulator. Calls change the tree at once, but every message to a client waits until all that came
// before it is synced, so no client sees anything that a power cut could undo.
#include "actors/zookeeper/node.hpp"

#include <algorithm>
#include <deque>

#include "actors/zookeeper/port.hpp"
#include "actors/zookeeper/storage.hpp"
#include "protocol/messages/faults.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/machine.hpp"
#include "runtime/reports/event.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t expiry_timer = 1;
constexpr std::uint32_t port_timer = 2;
// A checkpoint is due once the journal outgrows both this and the last checkpoint, so its cost stays linear.
constexpr std::uint64_t checkpoint_journal_bytes_min = std::uint64_t{256} << 10;
// While this many messages wait for the disk, a call ends its connection instead of running.
constexpr std::size_t held_messages_max = 65'536;

class ZooKeeper final
    : public TypedMachine<ZooKeeper, ExpireSessions, TreeLoaded, TransactionsStored, CheckpointWritten, JobFailed,
                          ZkConnect, ZkHeartbeat, ZkCall, LinkReset, Timer, FlushForStop, zk::Handshake, zk::Request,
                          FourLetterWord, PortClosed>,
      private PortSessions::Server {
 public:
  ZooKeeper(Context& context, SharedSettings settings, std::optional<std::vector<NodeId>> running_brokers, ZkPort port)
      : TypedMachine(context),
        settings_(std::move(settings)),
        running_brokers_(std::move(running_brokers)),
        port_(port) {
    context_.watch_links();
    context_.run_job(JobQueue::write, load_tree_job());
  }

  void on(TreeLoaded& loaded, const Sender& /*sender*/) {
    if (phase_ != Phase::loading) return;
    phase_ = Phase::serving;
    journal_ = std::move(loaded.journal);
    tree_ = std::move(loaded.tree);
    checkpoint_bytes_ = loaded.checkpoint_bytes;
    stored_zxid_ = tree_.last_zxid();
    adopt_sessions();
    Server& server = *this;
    port_sessions_.emplace(context_, server, tree_, port_, *settings_, port_timer);
    for (const auto& [node, early] : std::exchange(early_connects_, {})) connect(early.first, early.second);
    store_and_release();
    context_.send({operator_node, Role::cluster}, NodeServing{});
  }

  void on(TransactionsStored& stored, const Sender& /*sender*/) {
    if (phase_ == Phase::failed) return;
    stored_zxid_ = *std::exchange(storing_zxid_, std::nullopt);
    journal_bytes_ = stored.journal_bytes;
    if (stored.write_checkpoint) context_.run_job(JobQueue::background, std::move(stored.write_checkpoint));
    store_and_release();
  }

  void on(const CheckpointWritten& written, const Sender& /*sender*/) {
    checkpointing_ = false;
    checkpoint_bytes_ = written.bytes;
  }

  void on(const JobFailed& failed, const Sender& /*sender*/) {
    if (std::exchange(phase_, Phase::failed) == Phase::failed) return;
    context_.send({operator_node, Role::cluster}, NodeFailed{"ZooKeeper cannot use its storage: " + failed.reason});
  }

  void on(const ZkConnect& request, const Sender& sender) {
    if (phase_ == Phase::loading) early_connects_[sender.address.node] = {request, sender.address};
    if (phase_ != Phase::serving) return;
    connect(request, sender.address);
    store_and_release();
  }

  void on(const ZkHeartbeat& heartbeat, const Sender& sender) {
    admit(sender.address, heartbeat.connection, heartbeat.calls_sent);
  }

  void on(ZkCall& call, const Sender& sender) {
    if (call.connection == 0 && sender.address.role == Role::script) return show_operator(call.request, sender);
    auto* client = admit(sender.address, call.connection, call.number - 1);
    if (client == nullptr) return;
    if (held_.size() >= held_messages_max) return disconnect(*client);
    ++client->calls_received;
    auto results = tree_.execute(client->session, std::move(call.request), context_.wall_clock());
    notify_watchers();
    hold({client->address}, ZkReply{client->connection, ++client->messages_sent, std::move(results)});
    store_and_release();
  }

  void on(const LinkReset& reset, const Sender& /*sender*/) {
    if (phase_ != Phase::serving || reset.cause != LinkReset::Cause::peer_died || !settings_->kill_ends_session) return;
    const auto client = clients_.find(reset.peer);
    if (client == clients_.end() || client->second.address.incarnation != reset.incarnation) return;
    end_session(reset.peer);
    store_and_release();
  }

  void on(zk::Handshake& handshake, const Sender& sender) { serve_port(handshake, sender); }
  void on(zk::Request& request, const Sender& sender) { serve_port(request, sender); }
  void on(FourLetterWord& word, const Sender& sender) { serve_port(word, sender); }
  void on(PortClosed& closed, const Sender& sender) { serve_port(closed, sender); }

  void on(const Timer& timer, const Sender& /*sender*/) {
    if (phase_ != Phase::serving) return;
    if (timer.id == port_timer) {
      port_sessions_->expire_silent();
      return store_and_release();
    }
    std::vector<NodeId> silent;
    for (const auto& [node, client] : clients_) {
      if (client.deadline() <= context_.now()) silent.push_back(node);
    }
    for (const auto node : silent) {
      context_.log(LogLevel::info, "The session of {} expired", node_name(node));
      end_session(node);
    }
    set_expiry_timer();
    store_and_release();
  }

  void on(ExpireSessions& request, const Sender& sender) {
    std::erase_if(request.brokers,
                  [this](NodeId node) { return phase_ != Phase::serving || !clients_.contains(node); });
    const SessionsExpired expired{static_cast<std::int32_t>(request.brokers.size())};
    if (request.only_count || request.brokers.empty()) return context_.reply(sender, expired);
    for (const auto node : request.brokers) end_session(node);
    hold(sender, expired);
    store_and_release();
  }

  // Nothing changes from here on, so brokers that stop one after another shrink no ISR.
  void on(const FlushForStop& /*flush*/, const Sender& sender) {
    if (phase_ == Phase::failed) return context_.reply(sender, Flushed{});
    phase_ = Phase::stopping;
    hold(sender, Flushed{});
    store_and_release();
  }

 private:
  enum class Phase : std::uint8_t { loading, serving, stopping, failed };

  // A node's one session, and its newest connection.
  struct Client {
    ZkSessionId session = no_zk_session;
    Address address;
    Duration timeout{};
    Instant last_heard;
    std::uint64_t connection = 0;
    bool connected = false;
    std::uint64_t calls_received = 0;
    std::uint64_t messages_sent = 0;

    [[nodiscard]] Instant deadline() const { return last_heard + timeout; }
  };

  struct Held {
    Zxid zxid = 0;
    Sender to;
    Message message;
  };

  // The operator has no session, and can only read.
  void show_operator(const ZkRequest& request, const Sender& sender) {
    ZkReply reply;
    if (phase_ != Phase::serving || held_.size() >= held_messages_max) return context_.reply(sender, std::move(reply));
    for (const auto& op : request.ops) reply.results.push_back(tree_.peek(op.path, op.kind == ZkOpKind::get_children));
    hold(sender, std::move(reply));
    store_and_release();
  }

  void serve_port(auto& message, const Sender& sender) {
    if (phase_ != Phase::serving) return;
    port_sessions_->on(message, sender.address);
    store_and_release();
  }

  Client& add_client(const ZkSessionOpened& session) {
    const Address address{.node = session.node, .role = Role::registrar, .incarnation = session.incarnation};
    auto& client = clients_[session.node] = {session.id, address, Milliseconds(session.timeout_ms), context_.now()};
    set_expiry_timer();
    return client;
  }

  void adopt_sessions() {
    std::vector<NodeId> gone;
    for (const auto& [id, session] : tree_.sessions()) {
      if (session.opened.node == no_node) continue;
      add_client(session.opened);
      if (running_brokers_ && std::ranges::count(*running_brokers_, session.opened.node) == 0)
        gone.push_back(session.opened.node);
    }
    for (const auto node : gone) end_session(node);
  }

  void connect(const ZkConnect& request, const Address& from) {
    const auto found = clients_.find(from.node);
    auto* client = found == clients_.end() ? nullptr : &found->second;
    if (client != nullptr && client->address.incarnation == from.incarnation &&
        request.connection <= client->connection) {
      client->last_heard = context_.now();
      return;
    }
    if (client == nullptr || client->session != request.session) {
      // A node that does not know its session has lost it for good, and must not wait for it to expire.
      if (client != nullptr) end_session(from.node);
      const ZkSessionOpened session{new_session_id(), from.node, from.incarnation, request.timeout_ms};
      tree_.open_session(session);
      client = &add_client(session);
    }
    tree_.drop_watches(client->session);
    *client = {client->session, from, client->timeout, context_.now(), request.connection, true};
    hold({from}, ZkConnected{request.connection, client->session});
  }

  // The zxid keeps it unique in this tree, and the random part apart from the ids of a tree that was wiped.
  ZkSessionId new_session_id() override {
    const auto salt = context_.random().between(1, (1 << 22) - 1);
    return ZkSessionId{salt << 40 | (tree_.last_zxid() + 1)};
  }

  // The client whose connection this is, if nothing that it sent earlier is missing.
  Client* admit(const Address& from, std::uint64_t connection, std::uint64_t calls_before) {
    if (phase_ != Phase::serving) return nullptr;
    const auto found = clients_.find(from.node);
    if (found != clients_.end() && found->second.address == from && found->second.connection == connection) {
      auto& client = found->second;
      client.last_heard = context_.now();
      client.connected = client.connected && client.calls_received == calls_before;
      if (client.connected) return &client;
    }
    if (held_.size() < held_messages_max) hold({from}, ZkDisconnected{connection});
    store_and_release();
    return nullptr;
  }

  void disconnect(Client& client) {
    if (std::exchange(client.connected, false)) hold({client.address}, ZkDisconnected{client.connection});
  }

  void end_session(NodeId node) {
    report_event(context_, {.kind = EventKind::session, .node = node, .text = "Its ZooKeeper session ended"});
    auto client = clients_.extract(node).mapped();
    tree_.close_session(client.session);
    disconnect(client);
    notify_watchers();
  }

  void set_expiry_timer() {
    auto first = Instant::max();
    for (const auto& [node, client] : clients_) first = std::min(first, client.deadline());
    if (!clients_.empty()) context_.set_timer(expiry_timer, std::max(first - context_.now(), Duration::zero()));
  }

  void notify_watchers() override {
    std::map<ZkSessionId, std::vector<ZkEvent>> fired;
    for (auto& [session, event] : tree_.take_fired()) fired[session].push_back(std::move(event));
    for (auto& [session, events] : fired) {
      const auto node = tree_.sessions().at(session).opened.node;
      if (node == no_node) {
        port_sessions_->notify(session, std::move(events));
      } else if (auto& client = clients_.at(node); client.connected) {
        hold({client.address}, ZkNotification{client.connection, ++client.messages_sent, std::move(events)});
      }
    }
  }

  void hold(const Sender& to, Message message) override {
    held_.push_back({tree_.last_zxid(), to, std::move(message)});
  }

  // One write is in flight at a time, and all that arrives meanwhile shares the next sync.
  void store_and_release() {
    if (!storing_zxid_ && stored_zxid_ < tree_.last_zxid()) {
      std::optional<ZkSnapshot> snapshot;
      if (!checkpointing_ && journal_bytes_ > std::max(checkpoint_journal_bytes_min, checkpoint_bytes_)) {
        checkpointing_ = true;
        snapshot = tree_.snapshot();
      }
      storing_zxid_ = tree_.last_zxid();
      context_.run_job(JobQueue::write,
                       store_transactions_job(journal_, tree_.take_transactions(), std::move(snapshot)));
    }
    for (; !held_.empty() && held_.front().zxid <= stored_zxid_; held_.pop_front()) {
      context_.reply(held_.front().to, std::move(held_.front().message));
    }
  }

  SharedSettings settings_;
  std::optional<std::vector<NodeId>> running_brokers_;
  ZkPort port_;
  Phase phase_ = Phase::loading;
  ZnodeTree tree_;
  std::map<NodeId, Client> clients_;
  std::map<NodeId, std::pair<ZkConnect, Address>> early_connects_;
  std::optional<PortSessions> port_sessions_;
  std::deque<Held> held_;

  std::shared_ptr<Journal> journal_;
  Zxid stored_zxid_ = 0;
  std::optional<Zxid> storing_zxid_;
  std::uint64_t journal_bytes_ = 0;
  std::uint64_t checkpoint_bytes_ = 0;
  bool checkpointing_ = false;
};

}  // namespace

MachineFactory zookeeper_node_actor(SharedSettings settings, std::optional<std::vector<NodeId>> running_brokers,
                                    ZkPort port) {
  return make_factory<ZooKeeper>(std::move(settings), std::move(running_brokers), port);
}

}  // namespace understudy
