#include "actors/controller/candidate.hpp"

#include "actors/controller/active.hpp"
#include "actors/controller/admin_znodes.hpp"
#include "actors/controller/edited_topics.hpp"
#include "actors/controller/zk_store.hpp"
#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "runtime/machine.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/reports/report_clock.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t gathering_timer = 1;
constexpr std::uint32_t retry_timer = 2;
constexpr Duration retry_delay = 100ms;

// Whatever happens, the candidate reads /controller again and acts on what it finds. So the answer to a bid never
// matters, and neither does its loss.
class Candidate final : public Machine {
 public:
  Candidate(Context& context, SharedSettings settings, std::vector<NodeId> starting_together)
      : context_(context), settings_(std::move(settings)), awaited_(std::move(starting_together)) {
    std::erase(awaited_, context_.node());
    context_.watch_links();
  }

  void receive(Message& message, const Sender& sender) override {
    const auto handle = [&](auto& body) { on(body, sender); };
    if (controller_ && controller_->receive(message, sender)) return;
    if (message.visit<SessionReady, SessionEnded, SessionAnswer, WatchesFired, Timer>(handle)) return;
    if (message.visit<ControllerStep, LinkReset>([](const auto& /*for_the_controller*/) {})) return;
    if (!refuse_controller_request(context_, message, sender, ErrorCode::not_controller)) {
      unexpected_message(context_, message);
    }
  }

 private:
  void on(const SessionReady& ready, const Sender& /*sender*/) {
    if (std::exchange(session_, ready.session) == no_zk_session && !awaited_.empty()) {
      context_.set_timer(gathering_timer, settings_->zookeeper_session_timeout);
    }
    // The watches are gone, and with them any news since. A reload catches up.
    resign();
    look();
  }

  void on(const SessionEnded& /*ended*/, const Sender& /*sender*/) { resign(); }

  void on(SessionAnswer& answer, const Sender& sender) {
    calls_.answer(sender.tag, answer);
    if (!store_) return;
    store_->answer(sender.tag, answer);
    if (auto failure = store_->failure()) give_up(*failure);
  }

  void on(WatchesFired& fired, const Sender& /*sender*/) {
    std::vector<ZkEvent> edits;
    for (auto& event : fired.events) {
      if (znodes::is_editable(event.path)) {
        // Those that come before a load has ended are covered by the reads that follow it.
        const bool matters = edited_topics_ && event.kind != ZkEventKind::children_changed;
        if (matters && !store_->is_own(event)) edits.push_back(std::move(event));
      } else if (event.path == znodes::broker_ids && admin_znodes_) {
        read_brokers();
      } else if (event.path == znodes::controller || !awaited_.empty()) {
        look();
      }
    }
    if (edits.empty()) return;
    edited_topics_->notice(edits);
    if (!admin_znodes_) return;
    for (const auto& event : edits) admin_znodes_->notice(event);
  }

  void on(const Timer& timer, const Sender& /*sender*/) {
    if (timer.id == gathering_timer) awaited_.clear();
    look();
  }

  // The epoch is read first: if /controller is ours after that, no later election can have raised it.
  void look() {
    ZkRequest request{{zk::get_data(znodes::controller_epoch), zk::watching(zk::exists(znodes::controller))}};
    if (!awaited_.empty()) request.ops.push_back(zk::watching(zk::get_children(znodes::broker_ids)));
    calls_.call(std::move(request), [this](std::vector<ZkResult>& results) {
      const auto& stored = results[0];
      const auto& seat = results[1];
      if (seat.ok() || have_gathered(results.back().children)) {
        awaited_.clear();
        context_.cancel_timer(gathering_timer);
      }
      const auto epoch = stored.ok() ? parse_number<std::int32_t>(stored.data) : 0;
      if (!epoch) return fail(fmt::format("ZooKeeper's {} is not a number", znodes::controller_epoch));
      if (seat.ok() && seat.stat.ephemeral_owner == session_) {
        return take_office(ControllerEpoch{*epoch}, stored.stat.version);
      }
      resign();
      if (!seat.ok() && awaited_.empty()) bid(successor(ControllerEpoch{*epoch}), stored);
    });
  }

  [[nodiscard]] bool have_gathered(const std::vector<std::string>& registered) const {
    return std::ranges::all_of(awaited_, [&registered](NodeId broker) {
      return std::ranges::count(registered, std::to_string(raw(broker))) > 0;
    });
  }

  void bid(ControllerEpoch epoch, const ZkResult& stored) {
    ZkRequest request{.atomic = true};
    request.ops.push_back(
        zk::create_ephemeral(znodes::controller, znodes::format_controller(context_.node(), context_.wall_clock())));
    if (!stored.ok()) request.ops.push_back(zk::create(znodes::controller_epoch, "0"));
    request.ops.push_back(zk::set_data(znodes::controller_epoch, std::to_string(raw(epoch)), stored.stat.version));
    // Any winner fires the watch. Only a stale version with the seat still free does not.
    calls_.call(std::move(request), [this](const std::vector<ZkResult>& results) {
      if (results.front().ok() && !results.back().ok()) look();
    });
  }

  void take_office(ControllerEpoch epoch, std::int32_t epoch_version) {
    if (store_ && epoch == epoch_) return;
    resign();
    if (std::exchange(epoch_, epoch) != epoch) {
      context_.log(LogLevel::info, "Elected controller in epoch {}", epoch);
      context_.observer().controller_elected(context_.node(), epoch);
    }
    store_.emplace(context_, ++terms_, epoch, epoch_version);
    store_->load([this, elected = report_clock(context_)](const std::vector<MetadataRecord>& stored) {
      controller_.emplace(context_, settings_, zookeeper_policy(settings_->profile), epoch_, *store_, stored, elected);
      edited_topics_.emplace(context_, *store_, *controller_, settings_->profile);
      edited_topics_->start(served_epoch_ != epoch_, [this] {
        served_epoch_ = epoch_;
        read_brokers();
        admin_znodes_.emplace(context_, *store_, *controller_);
      });
    });
  }

  void read_brokers() {
    store_->read_brokers([this](auto registered) { controller_->brokers_changed(std::move(registered)); });
  }

  void give_up(const ZkStore::Failure& failure) {
    using enum ZkStore::Failure::Kind;
    resign();
    // SessionReady follows a lost connection.
    if (failure.kind == deposed) look();
    if (failure.kind == unreadable) fail(failure.detail);
    if (failure.kind == conflict) {
      context_.log(LogLevel::warning, "Reloading the metadata: {}", failure.detail);
      context_.set_timer(retry_timer, retry_delay);
    }
  }

  void resign() {
    if (controller_) {
      report_event(context_, {.kind = EventKind::controller, .text = "Resigned"});
      context_.log(LogLevel::debug, "No longer acting as the controller of epoch {}", epoch_);
      controller_->resign();
    }
    if (store_) {
      ZkRequest request;
      for (const auto* root : znodes::editable) request.ops.push_back(zk::remove_watches(root));
      calls_.call(std::move(request), [](const auto& /*results*/) {});
    }
    admin_znodes_.reset();
    edited_topics_.reset();
    controller_.reset();
    store_.reset();
  }

  void fail(std::string reason) { context_.send({operator_node, Role::cluster}, NodeFailed{std::move(reason)}); }

  Context& context_;
  SharedSettings settings_;
  std::vector<NodeId> awaited_;  // Empty once there has been an election, or the wait is over.
  SessionCalls calls_{context_, 0, [] {}};
  ZkSessionId session_ = no_zk_session;
  ControllerEpoch epoch_{};         // The last that this broker won.
  ControllerEpoch served_epoch_{};  // The last in which it finished loading.
  std::uint32_t terms_ = 0;
  std::optional<ZkStore> store_;
  std::optional<ActiveController> controller_;
  std::optional<EditedTopics> edited_topics_;
  std::optional<AdminZnodes> admin_znodes_;
};

}  // namespace

MachineFactory controller_candidate(SharedSettings settings, std::vector<NodeId> starting_together) {
  return make_factory<Candidate>(std::move(settings), std::move(starting_together));
}

}  // namespace understudy
