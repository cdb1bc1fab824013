#include "actors/replica/replica.hpp"

#include <algorithm>
#include <list>

#include "actors/replica/follower.hpp"
#include "actors/replica/leader.hpp"
#include "actors/replica/log_reader.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/machine.hpp"
#include "runtime/reports/event.hpp"

namespace understudy {
namespace {

// Runs only while the replica has something in motion: an idle one has no timer.
constexpr std::uint32_t tick_timer = 0;
constexpr Duration tick_max = 500ms;

// To itself, so that the appends already in its mailbox reach each follower in one reply.
struct FeedFollowers {};

class Replica final : public Machine {
 public:
  Replica(Context& context, ReplicaOptions options)
      : context_(context),
        topic_(std::move(options.topic)),
        settings_(std::move(options.settings)),
        log_(context, std::move(options.log), options.directory) {
    log_.configure(topic_, std::move(options.topic_settings));
    standing_.healing = options.healing;
  }

  void receive(Message& message, const Sender& sender) override {
    const auto ignore = [](const auto& /*body*/) {};
    if (log_.is_being_cut() && !message.visit<LogRewritten, LogOffline>(ignore)) {
      // The cut has overtaken these two.
      if (!message.visit<LogAppended, LogStartMoved>(ignore)) deferred_.emplace_back(std::move(message), sender);
      return;
    }
    handle(message, sender);
    while (!deferred_.empty() && (retired_ || !log_.is_being_cut())) {
      auto [next, its_sender] = std::move(deferred_.front());
      deferred_.pop_front();
      handle(next, its_sender);
    }
  }

 private:
  void handle(Message& message, const Sender& sender) {
    if (retired_) {
      const auto role = sender.address.role;
      if (sender.tag != 0 && (role == Role::connection || role == Role::broker)) context_.reply(sender, NoSuchActor{});
      return;
    }
    const auto high_watermark = log_.high_watermark();
    const bool known = message.visit<LogAppended, LogRead, LogStartMoved, RetentionDue, LogDamaged>([&](auto& body) {
      log_.on(body, sender);
    }) || message.visit<FollowerFetch, FollowerFetchReply, AppendRecords, FeedFollowers, ReadRecords, Timer, FindOffset,
                        FindEpochEnd, LeaderReady, IsrOutcome, ReplicaRole, ReconfigureReplica, PeerReset,
                        DescribeReplica, InspectLog, RetireReplica, BeginVerification, DescribeProducers, DeleteRecords,
                        LogCleaned, LogRewritten, ThrottleGrant, LogOffline>([&](auto& body) { on(body, sender); });
    if (!known) unexpected_message(context_, message);
    if (auto damage = log_.take_damage()) meet_damage(std::move(*damage));
    if (retired_) return;
    advance();
    if (log_.high_watermark() != high_watermark) reader_.wake_watchers();
  }

  void advance() {
    const auto& leader = standing_.leader;
    leader ? leader->advance() : follower_.advance();
    if (standing_.healing && (leader || follower_.has_caught_up())) standing_.healing = false;
    if (leader && !feeding_ && leader->has_news_for_followers()) {
      feeding_ = true;
      context_.send(context_.self(), FeedFollowers{});
    }
    log_.trim_tail(reader_.has_consumers() ? window_bytes_ : 0);
    if (!ticking_ && (!log_.is_at_rest() || (leader && !leader->is_at_rest()))) {
      ticking_ = true;
      end_at_last_tick_ = log_.end();
      context_.set_timer(tick_timer, std::min<Duration>(tick_max, settings_->replica_lag_time_max / 2));
    }
  }

  // Cutting the last copy in sync would lose the good records after the bad batch, with nothing to heal it from.
  void meet_damage(std::string damage) {
    const auto& leader = standing_.leader;
    if (leader ? leader->isr().state().isr.size() > 1 : standing_.known_leader.id != no_node) {
      return end_for_repair(std::move(damage));
    }
    if (std::exchange(knows_damage_, true)) return;
    const auto text = damage + "; no other replica is in sync, so reads of that batch fail";
    context_.log(LogLevel::warning, "{}", text);
    report_event(context_, {.kind = EventKind::disk, .partition = log_.id().partition, .text = text});
    log_.mark_for_next_start(std::move(damage));
  }

  void end_for_repair(std::string damage) {
    context_.send(context_.local(Role::broker), LogDamaged{std::move(damage)});
    end(ErrorCode::kafka_storage_error);
  }

  void end(ErrorCode error) {
    if (standing_.leader) std::exchange(standing_.leader, nullptr)->resign({}, error);
    log_.abandon_reads();
    reader_.wake_watchers();
    retired_ = true;
    context_.stop();
  }

  void on(LogOffline& /*news*/, const Sender& /*sender*/) { end(ErrorCode::kafka_storage_error); }

  void on(LogRewritten& rewritten, const Sender& sender) {
    if (!rewritten.damage.empty()) return end_for_repair(std::move(rewritten.damage));
    log_.on(rewritten, sender);
  }

  void on(ThrottleGrant& grant, const Sender& /*sender*/) {
    if (grant.side == ThrottleSide::follower) return follower_.take_grant(grant.bytes);
    leader_allowance_.note_grant();
    if (!standing_.leader || !standing_.leader->feed_throttled(grant.bytes)) leader_allowance_.settle(grant.bytes);
  }

  void on(Timer& /*tick*/, const Sender& /*sender*/) {
    ticking_ = false;
    log_.trim_tail(window_bytes_, end_at_last_tick_);
    log_.store_high_watermark();
    if (standing_.leader) standing_.leader->check_lag();
    expire_producers();
  }

  // Only a partition that is being written gains producers, so the tick is often enough.
  void expire_producers() {
    const auto expiration = log_.settings().producer_lifetime(log_.producers().all().size());
    if (context_.now() < producers_expired_at_ + std::min<Duration>(expiration, 10min)) return;
    producers_expired_at_ = context_.now();
    log_.producers().expire(context_.wall_clock() - expiration.count());
  }

  void on(ReplicaRole& role, const Sender& /*sender*/) {
    const auto& state = role.state;
    if (state.leader_epoch < standing_.known_leader.epoch) return;
    if (state.leader_epoch > standing_.known_leader.epoch) reader_.wake_watchers();
    standing_.known_leader = {state.leader, state.leader_epoch};
    window_bytes_ = role.window_bytes;
    auto& leader = standing_.leader;
    if (state.leader != context_.node()) {
      if (leader) std::exchange(leader, nullptr)->resign(standing_.known_leader);
      const auto fetch_bytes = std::min(window_bytes_, static_cast<std::uint32_t>(settings_->replica_fetch_max_bytes));
      follower_.follow(standing_.known_leader, role.broker_epoch, fetch_bytes);
    } else if (leader) {
      leader->update(state);
    } else {
      follower_.follow({}, no_broker_epoch, 0);
      leader = std::make_shared<Leader>(context_, log_, leader_allowance_, *settings_, state);
    }
  }

  void on(ReconfigureReplica& change, const Sender& /*sender*/) { log_.configure(topic_, std::move(change.settings)); }

  void on(PeerReset& reset, const Sender& /*sender*/) {
    if (standing_.leader) standing_.leader->peer_reset(reset.peer);
    if (standing_.known_leader.id == reset.peer) follower_.fetch_again();
  }

  void on(DescribeReplica& /*request*/, const Sender& sender) {
    const auto& leader = standing_.leader;
    log_.store_high_watermark();
    context_.reply(sender, ReplicaView{.partition = log_.id().partition,
                                       .leads = leader != nullptr,
                                       .leader_epoch = standing_.known_leader.epoch,
                                       .log_start = log_.start(),
                                       .log_end = log_.end(),
                                       .high_watermark = log_.high_watermark(),
                                       .caught_up = leader && leader->knows_high_watermark(),
                                       .isr = leader ? leader->isr().state().isr : std::vector<NodeId>()});
  }

  void on(RetireReplica& /*request*/, const Sender& sender) {
    end(ErrorCode::not_leader_or_follower);
    context_.observer().log_removed(log_.id());
    context_.reply(sender, ReplicaRetired{});
  }

  void on(AppendRecords& request, const Sender& sender) {
    // Refused writes start no tick.
    if (std::ssize(log_.producers().all()) >= log_.settings().producers_max) expire_producers();
    if (standing_.leader) return standing_.leader->append(request, sender);
    context_.reply(sender,
                   RecordsAppended{.failure = {ErrorCode::not_leader_or_follower}, .leader = standing_.known_leader});
  }

  void on(BeginVerification& request, const Sender& sender) {
    if (standing_.leader) return context_.reply(sender, standing_.leader->begin_verification(request));
    context_.reply(sender, VerificationBegun{{ErrorCode::not_leader_or_follower}, standing_.known_leader});
  }

  void on(DescribeProducers& /*request*/, const Sender& sender) {
    context_.reply(sender, ProducersDescribed{.producers = log_.producers().all()});
  }

  void on(DeleteRecords& request, const Sender& sender) {
    if (standing_.leader) return standing_.leader->delete_records(request, sender);
    context_.reply(sender, RecordsDeleted{ErrorCode::not_leader_or_follower});
  }

  void on(LogCleaned& cleaned, const Sender& sender) {
    const auto before = log_.cleaned_end();
    log_.on(cleaned, sender);
    if (log_.cleaned_end() != before) follower_.fetch_again();
  }

  void on(FollowerFetch& fetch, const Sender& sender) {
    if (standing_.leader) standing_.leader->fetch(fetch, sender);
  }

  void on(FeedFollowers& /*reminder*/, const Sender& /*sender*/) {
    feeding_ = false;
    if (standing_.leader) standing_.leader->feed_followers();
  }

  void on(IsrOutcome& outcome, const Sender& sender) {
    if (standing_.leader) standing_.leader->resolve(outcome, sender.tag);
  }

  void on(LeaderReady& ready, const Sender& /*sender*/) {
    if (ready.leader_epoch == standing_.known_leader.epoch) follower_.fetch_again();
  }

  void on(FollowerFetchReply& reply, const Sender& sender) { follower_.take(reply, sender.tag); }
  void on(ReadRecords& request, const Sender& sender) { reader_.read(request, sender); }
  void on(FindOffset& request, const Sender& sender) { reader_.find_offset(request, sender); }
  void on(InspectLog& request, const Sender& sender) { reader_.show(request, sender); }
  void on(FindEpochEnd& request, const Sender& sender) { reader_.find_epoch_end(request, sender); }

  Context& context_;
  std::string topic_;
  SharedSettings settings_;
  ReplicaLog log_;
  Allowance leader_allowance_{context_, ThrottleSide::leader};
  Standing standing_;
  Follower follower_{context_, log_};
  LogReader reader_{context_, log_, standing_};
  std::list<std::pair<Message, Sender>> deferred_;  // What came while the log was being cut.
  std::uint32_t window_bytes_ = 0;
  Offset end_at_last_tick_ = 0;
  Instant producers_expired_at_ = context_.now();
  bool ticking_ = false;
  bool feeding_ = false;
  bool knows_damage_ = false;
  bool retired_ = false;
};

}  // namespace

MachineFactory replica_actor(ReplicaOptions options) { return make_factory<Replica>(std::move(options)); }

}  // namespace understudy
