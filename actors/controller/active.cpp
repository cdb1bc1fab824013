#include "actors/controller/active.hpp"

#include <algorithm>

#include "actors/controller/commands.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/operation_log.hpp"
#include "runtime/reports/report_clock.hpp"

namespace understudy {
namespace {

// Decisions wait in the mailboxes while this many wait for the store.
constexpr std::size_t undurable_decisions_max = 256;
// Data requests stop far sooner, because a failover's writes would queue behind theirs.
constexpr std::size_t undurable_data_decisions_max = 32;
constexpr std::size_t undurable_data_records_max = 512;

// As in Kafka, whatever the interval.
constexpr Duration first_rebalance_delay = 5s;
constexpr std::int64_t rebalance_interval_seconds_max = std::int64_t{3600} * 24 * 365 * 100;

// Nothing if the message is not a request to the controller.
std::optional<Lane> mailbox_for(const Message& message) {
  const auto any = [](const auto& /*request*/) {};
  if (const auto* forwarded = message.get_if<ForwardedRequest>()) return lane_of(*forwarded);
  if (message.visit<DescribeController, ResetMetadata, ForgetBroker>(any)) return Lane::data;
  if (message.visit<AlterPartition, AllocateProducerIds, ReplicasStopped, ReplicasFailed, ControlledShutdown,
                    PreferLeader>(any)) {
    return Lane::control;
  }
  return std::nullopt;
}

OperationOutcome outcome_of(Failure failure) { return {failure.code, std::move(failure.message)}; }

}  // namespace

bool refuse_controller_request(Context& context, const Message& request, const Sender& sender, ErrorCode error) {
  if (request.get_if<AlterPartition>() != nullptr) context.reply(sender, AlterPartitionReply{error});
  if (request.get_if<AllocateProducerIds>() != nullptr) context.reply(sender, ProducerIdBlock{error});
  if (request.get_if<ReplicasFailed>() != nullptr) context.reply(sender, ReplicasFailedReply{error});
  if (request.get_if<ControlledShutdown>() != nullptr) context.reply(sender, ControlledShutdownReply{error});
  if (request.get_if<ForwardedRequest>() != nullptr) context.reply(sender, ForwardedResponse{error});
  if (request.get_if<DescribeController>() != nullptr) context.reply(sender, ControllerView{});
  if (request.get_if<ResetMetadata>() != nullptr) context.reply(sender, MetadataReset{});
  if (request.get_if<PreferLeader>() != nullptr || request.get_if<ForgetBroker>() != nullptr) {
    context.reply(sender, OperationOutcome{ErrorCode::not_controller, "no controller is ready"});
  }
  return mailbox_for(request).has_value();
}

ActiveController::ActiveController(Context& context, SharedSettings settings, ElectionPolicy policy,
                                   ControllerEpoch epoch, MetadataStore& store, std::span<const MetadataRecord> stored,
                                   std::optional<Instant> elected)
    : context_(context),
      settings_(std::move(settings)),
      policy_(policy),
      epoch_(epoch),
      store_(store),
      elected_(elected.value_or(report_clock(context))),
      next_rebalance_(context.now() + first_rebalance_delay),
      mailboxes_(settings_->controller.separate_control_plane) {
  for (const auto& record : stored) image_.apply(record);
  follow_settings(stored);
  // The last controller may have died between a write and its report.
  report(stored);
}

bool ActiveController::receive(Message& message, const Sender& sender) {
  if (message.get_if<ControllerStep>() != nullptr) {
    step_scheduled_ = false;
    step();
  } else if (const auto* reset = message.get_if<LinkReset>()) {
    if (reset->cause == LinkReset::Cause::peer_died || !image_.live_brokers().contains(reset->peer)) return true;
    out_of_date_.insert(reset->peer);
    file_broker_news();
  } else if (const auto* timer = message.get_if<Timer>(); timer != nullptr && timer->id == rebalance_timer) {
    submit(Lane::control, decide_rebalance);
  } else if (timer != nullptr && timer->id == view_timer) {
    refuse_stalled_views();
  } else if (mailbox_for(message)) {
    file(std::move(message), sender);
  } else {
    return false;
  }
  schedule_step();
  return true;
}

void ActiveController::brokers_changed(std::vector<BrokerRegistration> registered) {
  for (const auto& broker : registered) context_.locate(broker.info.id, broker.info.link);
  registered_ = std::move(registered);
  file_broker_news();
  started_ = true;
  for (auto& [lane, work] : std::exchange(submitted_early_, {})) put(lane, std::move(work));
  schedule_step();
}

void ActiveController::submit(Lane lane, std::function<void(Draft&)> decide, std::function<void()> done) {
  Submitted work{std::move(decide), std::move(done)};
  if (!started_) return void(submitted_early_.emplace_back(lane, std::move(work)));
  put(lane, std::move(work));
  schedule_step();
}

void ActiveController::resign() {
  context_.cancel_timer(rebalance_timer);
  context_.cancel_timer(view_timer);
  const auto refuse = [this](const Request& request) {
    refuse_controller_request(context_, request.message, request.sender, ErrorCode::not_controller);
  };
  for (const auto& decision : undurable_) refuse(decision.request);
  while (const auto request = mailboxes_.take(true)) refuse(*request);
}

void ActiveController::file(Message message, const Sender& sender) {
  const auto lane = mailbox_for(message).value_or(Lane::control);
  const bool is_view = message.get_if<DescribeController>() != nullptr;
  const bool stalled_view = is_view && !undurable_.empty() && time_until_stalled() <= 0s;
  // Views have room of their own, so that a flood can be watched.
  const bool is_full =
      is_view ? mailboxes_.depth(lane) >= 2 * Mailboxes<Request>::data_depth_max : mailboxes_.is_full(lane);
  if (!started_ || stalled_view) {
    refuse_controller_request(context_, message, sender, ErrorCode::not_controller);
  } else if (is_full && message.get_if<ReplicasStopped>() == nullptr) {
    // ReplicasStopped is never sent again, and the commands that it answers bound it.
    const auto error = lane == Lane::data ? ErrorCode::throttling_quota_exceeded : ErrorCode::not_controller;
    refuse_controller_request(context_, message, sender, error);
  } else {
    put(lane, std::move(message), sender);
  }
}

// A view waits for the writes before it. Cut off from its store, a controller would leave the operator waiting.
Duration ActiveController::time_until_stalled() const {
  return undurable_.front().decided + settings_->session_timeout() / 2 - context_.detector_now();
}

void ActiveController::refuse_stalled_views() {
  for (auto& decision : undurable_) {
    if (decision.reply.get_if<ControllerView>() == nullptr) continue;
    if (time_until_stalled() > 0s) return context_.set_timer(view_timer, time_until_stalled());
    context_.reply(decision.request.sender, ControllerView{});
    decision.reply = {};
    decision.request.message = {};
  }
}

// The first decision is the failover, which began with the election.
void ActiveController::put(Lane lane, Message message, const Sender& sender) {
  const auto now = report_clock(context_);
  mailboxes_.put(lane, {std::move(message), sender, started_ ? now : elected_}, now);
}

void ActiveController::file_broker_news() {
  if (!std::exchange(broker_news_filed_, true)) put(Lane::control, BrokerNews{});
}

bool ActiveController::data_allowed() const {
  return undurable_.size() < undurable_data_decisions_max && undurable_records_ < undurable_data_records_max;
}

bool ActiveController::can_step() const {
  return undurable_.size() < undurable_decisions_max && mailboxes_.has_work(data_allowed());
}

void ActiveController::schedule_step() {
  if (can_step() && !std::exchange(step_scheduled_, true)) context_.send(context_.self(), ControllerStep{});
}

void ActiveController::step() {
  const auto began = report_clock(context_);
  auto request = can_step() ? mailboxes_.take(data_allowed(), began) : std::nullopt;
  if (!request) return;
  Draft draft(image_, *settings_, policy_, context_.random(), {context_.node(), request->sender.address.node});
  std::set<NodeId> need_full_state;
  Decision decision{std::move(*request), context_.detector_now()};
  decision.reply = decide(draft, decision.request, need_full_state);
  // An answer that needed no write could otherwise come from a controller that has been replaced. A view may: that is
  // how a split brain shows.
  if (decision.reply && decision.request.message.get_if<DescribeController>() == nullptr) draft.add(NoOpRecord{});
  decision.records = draft.take_records();
  decision.notes = draft.take_notes();
  follow_settings(decision.records);
  schedule_rebalance(decision.records);
  if (!store_.is_read_by_brokers()) add_commands(decision, need_full_state);
  decision.times = {.noticed = decision.request.filed, .queued = began, .decided = report_clock(context_)};
  undurable_records_ += decision.records.size();
  const bool is_view = decision.reply.get_if<ControllerView>() != nullptr;
  store_.write(undurable_.emplace_back(std::move(decision)).records, [this] { release_oldest(); });
  if (is_view) refuse_stalled_views();
}

// Made with the decision, because the image runs ahead of the store.
void ActiveController::add_commands(Decision& decision, const std::set<NodeId>& need_full_state) const {
  for (const auto& [id, broker] : image_.live_brokers()) {
    const ControllerStamp stamp{context_.node(), epoch_, broker.info.epoch};
    const Address address{.node = id, .role = Role::broker, .incarnation = broker.incarnation};
    auto commands = need_full_state.contains(id) ? full_commands(image_, id, stamp)
                                                 : change_commands(image_, decision.records, id, stamp);
    for (auto& command : commands) decision.commands.emplace_back(address, std::move(command));
  }
}

Message ActiveController::decide(Draft& draft, Request& request, std::set<NodeId>& need_full_state) {
  const auto& message = request.message;
  const auto from = request.sender.address.node;
  if (const auto* alter = message.get_if<AlterPartition>()) return decide_alter_partition(draft, from, *alter);
  if (const auto* forwarded = message.get_if<ForwardedRequest>()) return decide_forwarded(draft, *forwarded);
  if (message.get_if<AllocateProducerIds>() != nullptr) return decide_producer_ids(draft, from);
  if (message.get_if<DescribeController>() != nullptr) return describe();
  if (const auto* failed = message.get_if<ReplicasFailed>()) return decide_replicas_failed(draft, from, *failed);
  if (const auto* stop = message.get_if<ControlledShutdown>()) return decide_controlled_shutdown(draft, from, *stop);
  if (const auto* prefer = message.get_if<PreferLeader>()) return outcome_of(decide_prefer(draft, *prefer));
  if (const auto* gone = message.get_if<ForgetBroker>()) return outcome_of(decide_forget_broker(draft, gone->broker));
  if (const auto* work = message.get_if<Submitted>()) {
    work->decide(draft);
    return {};
  }
  if (const auto* reset = message.get_if<ResetMetadata>()) {
    decide_reset(draft, *reset);
    return MetadataReset{true};
  }
  if (auto* stopped = message.get_if<ReplicasStopped>()) {
    decide_replicas_stopped(draft, from, std::move(*stopped));
    return {};
  }
  INVARIANT(message.get_if<BrokerNews>() != nullptr);
  broker_news_filed_ = false;
  need_full_state = std::exchange(out_of_date_, {});
  if (auto registered = std::exchange(registered_, std::nullopt)) {
    for (const auto broker : decide_brokers(draft, std::move(*registered))) need_full_state.insert(broker);
  }
  return {};
}

ControllerView ActiveController::describe() const {
  auto view = describe_cluster(image_, epoch_);
  view.control_mailbox = mailboxes_.view(Lane::control);
  view.data_mailbox = mailboxes_.view(Lane::data);
  return view;
}

// The checks keep Kafka's times, but one is held only if something has changed since the last. So an idle cluster has
// no timer.
void ActiveController::schedule_rebalance(std::span<const MetadataRecord> records) {
  const auto& settings = settings_->controller;
  const auto may_unbalance = [](const MetadataRecord& record) {
    return std::holds_alternative<PartitionRecord>(record) || std::holds_alternative<LiveBrokersRecord>(record) ||
           std::holds_alternative<DeleteTopicRecord>(record);
  };
  if (!settings.auto_leader_rebalance || context_.timer_is_set(rebalance_timer) ||
      std::ranges::none_of(records, may_unbalance)) {
    return;
  }
  const auto now = context_.now();
  const Duration interval =
      std::chrono::seconds(std::min(settings.imbalance_check_seconds, rebalance_interval_seconds_max));
  if (next_rebalance_ <= now) next_rebalance_ += ((now - next_rebalance_) / interval + 1) * interval;
  context_.set_timer(rebalance_timer, next_rebalance_ - now);
}

void ActiveController::follow_settings(std::span<const MetadataRecord> records) {
  const bool changed = std::ranges::any_of(records, [](const MetadataRecord& record) {
    const auto* settings = std::get_if<SettingsRecord>(&record);
    return settings != nullptr && settings->resource.type == ResourceType::broker;
  });
  if (changed) settings_ = std::make_shared<const Settings>(settings_in_force(*settings_, image_, context_.node()));
}

void ActiveController::release_oldest() {
  auto decision = std::move(undurable_.front());
  undurable_.pop_front();
  undurable_records_ -= decision.records.size();
  decision.times.stored = report_clock(context_);
  report(decision.records);
  for (auto& [address, command] : decision.commands) context_.send(address, std::move(command));
  if (decision.reply) context_.reply(decision.request.sender, std::move(decision.reply));
  decision.times.told = report_clock(context_);
  for (auto& election : decision.notes.elections) {
    election.times = decision.times;
    context_.observer().elected(election);
  }
  for (auto& event : decision.notes.events) report_event(context_, std::move(event));
  const auto has_leader = [](const ElectionReport& election) {
    return election.leader != no_node && election.trigger != ElectionTrigger::partition_created;
  };
  if (const auto count = std::ranges::count_if(decision.notes.elections, has_leader); count > 0) {
    context_.log(LogLevel::info, "{} partition(s) have a new leader; `events` and `explain` say why", count);
  }
  log_changes(decision.records);
  if (listener_) listener_(decision.records);
  if (const auto* work = decision.request.message.get_if<Submitted>(); work != nullptr && work->done) work->done();
  schedule_step();
}

void ActiveController::report(std::span<const MetadataRecord> records) {
  if (!records.empty()) context_.observer().records_stored({records});
  for (const auto& record : records) {
    if (const auto* partition = std::get_if<PartitionRecord>(&record)) {
      context_.observer().partition_changed(partition->state, partition->cause == PartitionCause::unclean_election);
    } else if (const auto* created = std::get_if<TopicRecord>(&record)) {
      context_.observer().topic_stored(created->topic.id, created->topic.name);
    } else if (const auto* removed = std::get_if<RemoveTopicRecord>(&record)) {
      context_.observer().topic_removed(removed->topic);
    }
  }
}

// A few lines a decision, however many partitions it changed.
void ActiveController::log_changes(std::span<const MetadataRecord> records) {
  const auto note = [this](const TopicId& topic, std::string text) {
    report_event(context_, {.kind = EventKind::topic, .partition = whole_topic(topic), .text = std::move(text)});
  };
  std::size_t unclean = 0;
  std::size_t offline = 0;
  std::size_t without_isr = 0;
  for (const auto& record : records) {
    if (const auto* partition = std::get_if<PartitionRecord>(&record)) {
      const auto& state = partition->state;
      if (partition->cause == PartitionCause::unclean_election) ++unclean;
      // It may have been only a step on the way to a new leader.
      const auto* now = image_.find_partition(state.id);
      const bool is_last = now != nullptr && now->state.partition_epoch == state.partition_epoch;
      if (is_last && state.leader == no_node) ++(state.heirs().empty() ? without_isr : offline);
      context_.log(LogLevel::debug, "Partition {} of topic {} has leader {} in epoch {}, and an ISR of {}",
                   state.id.index, state.id.topic.text(), state.leader, state.leader_epoch, state.isr.size());
    } else if (const auto* created = std::get_if<TopicRecord>(&record)) {
      context_.log(LogLevel::info, "Created topic {} with {} partition(s)", created->topic.name,
                   created->assignment.size());
      note(created->topic.id, fmt::format("Created with {} partition(s)", created->assignment.size()));
    } else if (const auto* grown = std::get_if<TopicGrownRecord>(&record)) {
      note(grown->topic, fmt::format("Now has {} partitions", grown->assignment.size()));
    } else if (const auto* deleted = std::get_if<DeleteTopicRecord>(&record)) {
      note(deleted->topic, "Deleted");
    }
  }
  if (unclean > 0) {
    context_.log(LogLevel::warning, "{} partition(s) got a leader from outside the ISR, and may lose records", unclean);
  }
  if (offline > 0) context_.log(LogLevel::warning, "{} partition(s) are offline until an ISR member returns", offline);
  if (without_isr > 0) {
    context_.log(LogLevel::error, "{} partition(s) lost their last in-sync log, and need an unclean election",
                 without_isr);
  }
}

}  // namespace understudy
