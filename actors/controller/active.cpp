#include "actors/controller/active.hpp"

#include "actors/controller/commands.hpp"
#include "runtime/observer.hpp"

namespace understudy {
namespace {

// Decisions wait in the mailboxes while this many wait for the store.
constexpr std::size_t undurable_decisions_max = 256;
// Data requests stop far sooner, because a failover's writes would queue behind theirs.
constexpr std::size_t undurable_data_decisions_max = 32;
constexpr std::size_t undurable_data_records_max = 512;

bool is_control_request(const Message& message) {
  return message.visit<AlterPartition, AllocateProducerIds, ReplicasStopped>([](const auto& /*request*/) {});
}

bool is_data_request(const Message& message) {
  return message.visit<ForwardedRequest, DescribeController, ResetMetadata>([](const auto& /*request*/) {});
}

}  // namespace

bool refuse_controller_request(Context& context, const Message& request, const Sender& sender, ErrorCode error) {
  if (request.get_if<AlterPartition>() != nullptr) context.reply(sender, AlterPartitionReply{error});
  if (request.get_if<AllocateProducerIds>() != nullptr) context.reply(sender, ProducerIdBlock{error});
  if (request.get_if<ForwardedRequest>() != nullptr) context.reply(sender, ForwardedResponse{error});
  if (request.get_if<DescribeController>() != nullptr) context.reply(sender, ControllerView{});
  if (request.get_if<ResetMetadata>() != nullptr) context.reply(sender, MetadataReset{});
  return is_control_request(request) || is_data_request(request);
}

ActiveController::ActiveController(Context& context, SharedSettings settings, ElectionPolicy policy,
                                   ControllerEpoch epoch, MetadataStore& store, std::span<const MetadataRecord> stored)
    : context_(context), settings_(std::move(settings)), policy_(policy), epoch_(epoch), store_(store) {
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
  } else if (is_control_request(message) || is_data_request(message)) {
    file(std::move(message), sender);
  } else {
    return false;
  }
  schedule_step();
  return true;
}

void ActiveController::brokers_changed(std::vector<BrokerRegistration> registered) {
  registered_ = std::move(registered);
  started_ = true;
  file_broker_news();
  schedule_step();
}

void ActiveController::resign() {
  const auto refuse = [this](const Request& request) {
    refuse_controller_request(context_, request.message, request.sender, ErrorCode::not_controller);
  };
  for (const auto& decision : undurable_) refuse(decision.request);
  while (const auto request = mailboxes_.take(true)) refuse(*request);
}

void ActiveController::file(Message message, const Sender& sender) {
  const auto lane = is_data_request(message) ? Lane::data : Lane::control;
  // A view waits for the writes before it. Cut off from its store, a controller would leave the operator waiting.
  const bool stalled_view =
      message.get_if<DescribeController>() != nullptr && !undurable_.empty() &&
      context_.detector_now() - undurable_.front().decided > settings_->zookeeper_session_timeout / 2;
  if (!started_ || stalled_view) {
    refuse_controller_request(context_, message, sender, ErrorCode::not_controller);
  } else if (mailboxes_.is_full(lane) && message.get_if<ReplicasStopped>() == nullptr) {
    // ReplicasStopped is never sent again, and the commands that it answers bound it.
    const auto error = lane == Lane::data ? ErrorCode::throttling_quota_exceeded : ErrorCode::not_controller;
    refuse_controller_request(context_, message, sender, error);
  } else {
    mailboxes_.put(lane, {std::move(message), sender});
  }
}

void ActiveController::file_broker_news() {
  if (!std::exchange(broker_news_filed_, true)) mailboxes_.put(Lane::control, {BrokerNews{}});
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
  auto request = can_step() ? mailboxes_.take(data_allowed()) : std::nullopt;
  if (!request) return;
  Draft draft(image_, *settings_, policy_, context_.random(), {context_.node(), request->sender.address.node});
  std::set<NodeId> need_full_state;
  Decision decision{std::move(*request), context_.detector_now()};
  decision.reply = decide(draft, decision.request, need_full_state);
  decision.records = draft.take_records();
  follow_settings(decision.records);

  // Made now, because the image runs ahead of the store.
  for (const auto& [id, broker] : image_.live_brokers()) {
    const ControllerStamp stamp{context_.node(), epoch_, broker.info.epoch};
    const Address address{.node = id, .role = Role::broker, .incarnation = broker.incarnation};
    auto commands = need_full_state.contains(id) ? full_commands(image_, id, stamp)
                                                 : change_commands(image_, decision.records, id, stamp);
    for (auto& command : commands) decision.commands.emplace_back(address, std::move(command));
  }
  undurable_records_ += decision.records.size();
  store_.write(undurable_.emplace_back(std::move(decision)).records, [this] { release_oldest(); });
}

Message ActiveController::decide(Draft& draft, Request& request, std::set<NodeId>& need_full_state) {
  const auto& message = request.message;
  const auto from = request.sender.address.node;
  if (const auto* alter = message.get_if<AlterPartition>()) return decide_alter_partition(draft, from, *alter);
  if (const auto* forwarded = message.get_if<ForwardedRequest>()) return decide_forwarded(draft, *forwarded);
  if (message.get_if<AllocateProducerIds>() != nullptr) return decide_producer_ids(draft, from);
  if (message.get_if<DescribeController>() != nullptr) return describe_cluster(image_, epoch_);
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
  report(decision.records);
  for (auto& [address, command] : decision.commands) context_.send(address, std::move(command));
  if (decision.reply) context_.reply(decision.request.sender, std::move(decision.reply));
  log_changes(decision.records);
  schedule_step();
}

void ActiveController::report(std::span<const MetadataRecord> records) {
  for (const auto& record : records) {
    if (const auto* partition = std::get_if<PartitionRecord>(&record)) {
      context_.observer().partition_changed(partition->state, partition->cause == PartitionCause::unclean_election);
    }
  }
}

// A few lines a decision, however many partitions it changed.
void ActiveController::log_changes(std::span<const MetadataRecord> records) {
  std::size_t unclean = 0;
  std::size_t offline = 0;
  std::size_t without_isr = 0;
  for (const auto& record : records) {
    if (const auto* partition = std::get_if<PartitionRecord>(&record)) {
      const auto& state = partition->state;
      if (partition->cause == PartitionCause::unclean_election) ++unclean;
      if (state.leader == no_node) ++(state.isr.empty() ? without_isr : offline);
      context_.log(LogLevel::debug, "Partition {} of topic {} has leader {} in epoch {}, and an ISR of {}",
                   state.id.index, state.id.topic.text(), state.leader, state.leader_epoch, state.isr.size());
    } else if (const auto* created = std::get_if<TopicRecord>(&record)) {
      context_.log(LogLevel::info, "Created topic {} with {} partition(s)", created->topic.name,
                   created->assignment.size());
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
