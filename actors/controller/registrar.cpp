// The actor at Role::registrar. It owns its node's ZooKeeper session, and keeps the broker registered in it.
#include <algorithm>

#include "actors/controller/candidate.hpp"
#include "actors/controller/membership.hpp"
#include "actors/controller/shared_session.hpp"
#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ensemble_client.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "protocol/messages/control.hpp"
#include "runtime/machine.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t heartbeat_timer = 1;

// Every step can be repeated, and a new connection starts them again. So a lost answer needs no handling of its own.
class Registrar final : public Machine, private ZkSession::Listener {
 public:
  Registrar(Context& context, const SharedSettings& settings, Registration registration)
      : context_(context),
        registration_(std::move(registration)),
        configured_cluster_id_(settings->membership.cluster_id) {
    Listener& listener = *this;
    const auto& ensemble = settings->membership.ensemble;
    const auto timeout = settings->zookeeper_session_timeout;
    client_ = ensemble ? make_ensemble_client(context, listener, *ensemble, timeout, heartbeat_timer)
                       : std::make_unique<ZkClient>(context, listener, timeout, heartbeat_timer);
  }

  void receive(Message& message, const Sender& sender) override {
    if (client_->receive(message) || registration_.follow(message)) return;
    if (auto* request = message.get_if<ZkRequest>()) {
      const auto answer = [this, sender](ZkOutcome outcome) {
        context_.reply(sender, SessionAnswer{std::move(outcome)});
      };
      ready_ ? client_->call(std::move(*request), answer) : answer(std::nullopt);
    } else if (message.get_if<LeaveCluster>() != nullptr) {
      leaver_ = sender;
      ready_ = false;
      context_.send(context_.local(Role::controller), SessionEnded{});
      leave();
    } else {
      unexpected_message(context_, message);
    }
  }

 private:
  void connected(ZkSessionId session) override {
    ready_ = false;
    if (leaver_) return leave();
    if (const auto last = std::exchange(session_, session); last != session && last != no_zk_session) {
      context_.log(LogLevel::info, "The ZooKeeper session has expired; registering again");
      context_.send(context_.local(Role::controller), SessionEnded{});
    }
    check_cluster_id();
  }

  void watches_fired(std::vector<ZkEvent> events) override {
    if (leaver_) return;
    if (std::erase_if(events, [path = own_path()](const ZkEvent& event) { return event.path == path; }) > 0) {
      register_broker();
    }
    if (!events.empty()) context_.send(context_.local(Role::controller), WatchesFired{std::move(events)});
  }

  // A broker with logs must not join a cluster that does not know them: its first command would be to delete them.
  void check_cluster_id() {
    ZkRequest request;
    if (registration_.cluster_id.empty()) {
      request.ops = znodes::create_skeleton();
      const auto id = configured_cluster_id_.empty() ? context_.random().uuid().text() : configured_cluster_id_;
      request.ops.push_back(zk::create(znodes::cluster_id, znodes::format_cluster_id(id)));
    }
    request.ops.push_back(zk::get_data(znodes::cluster_id));
    client_->call(std::move(request), [this](const ZkOutcome& outcome) {
      if (!outcome) return;
      if (auto reason = adopt_cluster_id(outcome->back())) {
        context_.send(context_.local(Role::broker), RegistrationRefused{std::move(*reason)});
      } else {
        register_broker();
      }
    });
  }

  // Gives the reason if the broker cannot join.
  std::optional<std::string> adopt_cluster_id(const ZkResult& stored) {
    auto& own = registration_.cluster_id;
    const auto mismatch = [&](const std::string& found) {
      return fmt::format(
          "the directory of {} belongs to cluster {}, but ZooKeeper {}. Restore ZooKeeper's directory, or delete the "
          "broker's to give up its records",
          node_name(context_.node()), printable(own), found);
    };
    if (!stored.ok()) return mismatch("holds no cluster");
    try {
      auto id = znodes::parse_cluster_id(stored.data);
      if (!own.empty() && own != id) return mismatch("holds cluster " + printable(id));
      if (!configured_cluster_id_.empty() && id != configured_cluster_id_) {
        return fmt::format("its cluster.id is {}, but ZooKeeper holds cluster {}; give it that id, or another chroot",
                           quote(configured_cluster_id_), quote(id));
      }
      own = std::move(id);
      return std::nullopt;
    } catch (const Malformed& error) {
      return fmt::format("ZooKeeper's {} cannot be read: {}", znodes::cluster_id, printable(error.what()));
    }
  }

  // The watch tells when another session lets go of the id, or someone deletes the registration.
  void register_broker() {
    if (leaver_) return;
    const auto broker = registration_.of(context_);
    ZkRequest request{{zk::create_ephemeral(own_path(), znodes::format_broker(broker, context_.wall_clock())),
                       zk::watching(zk::exists(own_path()))}};
    client_->call(std::move(request), [this](const ZkOutcome& outcome) {
      if (!outcome || leaver_) return;
      const auto& stat = outcome->back().stat;
      if (stat.ephemeral_owner != session_) {
        return context_.log(
            LogLevel::warning,
            "Waiting for {}, which is held by an earlier life of this broker, or by another with its id", own_path());
      }
      if (const BrokerEpoch epoch{stat.czxid}; std::exchange(epoch_, epoch) != epoch) {
        report_event(context_, {.kind = EventKind::session, .text = fmt::format("Registered in epoch {}", epoch)});
        context_.send(context_.local(Role::broker), Registered{epoch, registration_.cluster_id});
      }
      if (!std::exchange(ready_, true)) context_.send(context_.local(Role::controller), SessionReady{session_});
    });
  }

  // Both znodes go in one step, as they do when Kafka closes its session.
  void leave() {
    const std::vector<std::string> paths{own_path(), znodes::controller};
    client_->call({{zk::exists(paths[0]), zk::exists(paths[1])}}, [this, paths](const ZkOutcome& found) {
      if (!found) return;
      ZkRequest request{.atomic = true};
      for (std::size_t index = 0; index < paths.size(); ++index) {
        const auto& result = found->at(index);
        if (result.ok() && result.stat.ephemeral_owner == session_) request.ops.push_back(zk::remove(paths[index]));
      }
      if (request.ops.empty()) return context_.reply(*leaver_, ClusterLeft{});
      client_->call(std::move(request), [this](const ZkOutcome& removed) {
        if (removed) leave();
      });
    });
  }

  [[nodiscard]] std::string own_path() const { return znodes::child(znodes::broker_ids, context_.node()); }

  Context& context_;
  Registration registration_;
  std::string configured_cluster_id_;
  ZkSessionId session_ = no_zk_session;
  BrokerEpoch epoch_ = no_broker_epoch;
  bool ready_ = false;  // Registered, as seen on this connection.
  std::optional<Sender> leaver_;
  std::unique_ptr<ZkSession> client_;
};

}  // namespace

void join_cluster(Context& broker, const SharedSettings& settings, Registration registration,
                  std::vector<NodeId> starting_together) {
  broker.spawn(broker.local(Role::controller), controller_candidate(settings, std::move(starting_together)));
  broker.spawn(broker.local(Role::registrar), make_factory<Registrar>(settings, std::move(registration)));
}

}  // namespace understudy
