#include "actors/coordinator/coordinator.hpp"

#include <algorithm>

#include "protocol/malformed.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t deadline_timer = 0;

// Most loads take less than a client's backoff, so a request waits this long before it is told to come back.
constexpr Duration load_hold = 250ms;
constexpr std::size_t queued_requests_max = 4096;
constexpr std::size_t load_bytes_max = 1 << 20;
constexpr Duration load_retry_delay = 500ms;
// A batch is closed at the end of the message that takes it past this.
constexpr std::size_t batch_bytes_target = 256 << 10;

// The end of the current message decides what it waits for.
constexpr Offset undecided = INT64_MAX;

// To itself, so that the requests already in its mailbox share one batch.
struct FlushRecords {};

// As opposed to a fault of the partition, which a client cures by finding its coordinator again.
bool is_fault_of_batch(ErrorCode error) { return !is_retriable(error); }

}  // namespace

Coordinator::Coordinator(Context& context, std::shared_ptr<BrokerState> broker, LeaderEpoch epoch,
                         StateFactory make_state)
    : context_(context), broker_(std::move(broker)), first_epoch_(epoch), epoch_(epoch), make_state_(make_state) {
  begin_load();
}

void Coordinator::receive(Message& message, const Sender& sender) {
  const auto* timer = message.get_if<Timer>();
  if (sender.address.role == Role::replica && sender.address.partition() == context_.self().partition()) {
    if (const auto* appended = message.get_if<RecordsAppended>()) {
      on_appended(*appended, sender.tag);
    } else if (load_ && sender.tag == load_->tag) {
      on_loading(message);
    }
  } else if (message.get_if<FlushRecords>() != nullptr) {
    flush_due_ = false;
    flush();
  } else if (timer != nullptr && timer->id == deadline_timer) {
    on_timer();
  } else if (const auto* raised = message.get_if<CoordinatorEpochRaised>()) {
    epoch_ = raised->epoch;
    if (!load_) state_->epoch_raised();
  } else if (message.get_if<ResignCoordinator>() != nullptr) {
    refuse_all(ErrorCode::not_coordinator);
    return context_.stop();
  } else if (state_->is_request(message)) {
    load_ ? queue(message, sender) : serve(message, sender);
  } else if (!load_) {
    state_->receive(message, sender);
  } else if (auto* change = message.get_if<TopicsChanged>()) {
    if (!missed_change_) missed_change_.emplace();
    missed_change_->deleted.merge(change->deleted);
  }
  settle();
}

void Coordinator::serve(Message& request, const Sender& sender) {
  serving_ = sender;
  served_ = false;
  state_->receive(request, sender);
  if (!served_) unanswered_.emplace(sender.address, sender.tag);
  serving_.reset();
}

void Coordinator::queue(Message& request, const Sender& sender) {
  if (queued_.size() >= queued_requests_max) {
    return context_.reply(sender, CoordinatorRefusal{ErrorCode::coordinator_load_in_progress});
  }
  arm(queued_.emplace_back(std::move(request), sender, context_.now() + load_hold).deadline);
}

void Coordinator::write(Bytes key, std::optional<Bytes> value) {
  unsent_bytes_ += key.size() + (value ? value->size() : 0);
  unsent_.push_back({.timestamp = context_.wall_clock(), .key = std::move(key), .value = std::move(value)});
}

void Coordinator::write(AppendRecords append) {
  flush();
  send(std::move(append), serving_.value_or(Sender{}));
}

void Coordinator::reply(const Sender& to, Message message) {
  if (serving_ && serving_->tag == to.tag && serving_->address == to.address) {
    served_ = true;
  } else {
    unanswered_.erase({to.address, to.tag});
  }
  held_.push_back({undecided, to, std::move(message)});
}

bool Coordinator::is_full(std::size_t held, std::int32_t limit, std::string_view name) {
  const auto known = view();
  const auto* topic = known->topic(context_.self().topic);
  if (topic == nullptr || std::cmp_less(held * topic->partitions.size(), limit)) return false;
  if (!std::exchange(has_been_full_, true)) {
    context_.log(LogLevel::warning, "{}-{} holds its share of {}, {}, and refuses more", topic->info.name,
                 context_.self().index, name, limit);
  }
  return true;
}

void Coordinator::after_commit(std::function<void()> then) {
  held_.push_back({.until = undecided, .then = std::move(then)});
}

// Ends a message: sends the replies that are free to go, and sees that the records go too.
void Coordinator::settle() {
  while (true) {
    for (auto held = held_.rbegin(); held != held_.rend() && held->until == undecided; ++held) {
      held->until = next_offset();
    }
    if (held_.empty() || held_.front().until > committed_) break;
    auto held = std::move(held_.front());
    held_.pop_front();
    held.then ? held.then() : context_.reply(held.to, std::move(held.reply));
  }
  if (unsent_bytes_ >= batch_bytes_target) flush();
  if (!unsent_.empty() && !std::exchange(flush_due_, true)) context_.send(context_.self(), FlushRecords{});
}

void Coordinator::flush() {
  if (unsent_.empty()) return;
  AppendRecords append{.records = {.batch = build_batch(unsent_)}};
  unsent_.clear();
  unsent_bytes_ = 0;
  send(std::move(append), {});
}

void Coordinator::send(AppendRecords append, const Sender& requester) {
  append.acks = Acks::all;
  append.timeout = settings().offsets_commit_timeout;
  append.fence = {first_epoch_, sent_end_};
  sent_end_ += append.records.batch.header.last_offset_delta + 1;
  arm(writes_.emplace_back(++last_tag_, sent_end_, context_.now() + append.timeout, requester).deadline);
  context_.send(replica(), std::move(append), last_tag_);
}

void Coordinator::on_appended(const RecordsAppended& appended, Tag tag) {
  const auto write = std::ranges::find(writes_, tag, &Write::tag);
  if (write == writes_.end()) return;
  const auto error = appended.failure.code;
  if (error == ErrorCode::none) {
    committed_ = write->end;
    return void(writes_.erase(writes_.begin(), write + 1));
  }
  context_.log(LogLevel::debug, "a coordinator's write failed with {}, so it loads its log again", error_name(error));
  if (const auto requester = write->requester; requester.tag != 0 && is_fault_of_batch(error)) {
    unanswered_.erase({requester.address, requester.tag});
    std::erase_if(
        held_, [&](const Held& held) { return held.to.tag == requester.tag && held.to.address == requester.address; });
    context_.reply(requester, CoordinatorRefusal{error});
  }
  const bool moved = error == ErrorCode::not_leader_or_follower || error == ErrorCode::kafka_storage_error;
  reload(moved ? ErrorCode::not_coordinator : ErrorCode::coordinator_not_available);
}

// A timer that is set too early is left to ring, which is cheaper than moving it for each write.
void Coordinator::arm(Instant deadline) {
  if (deadline >= armed_for_) return;
  armed_for_ = deadline;
  context_.set_timer(deadline_timer, deadline - context_.now());
}

void Coordinator::on_timer() {
  armed_for_ = Instant::max();
  const auto now = context_.now();
  if (!writes_.empty() && writes_.front().deadline <= now) reload(ErrorCode::coordinator_not_available);
  if (retry_load_at_ <= now) load_->tag == 0 ? begin_load() : read_on();
  for (; !queued_.empty() && queued_.front().deadline <= now; queued_.pop_front()) {
    context_.reply(queued_.front().sender, CoordinatorRefusal{ErrorCode::coordinator_load_in_progress});
  }
  if (!writes_.empty()) arm(writes_.front().deadline);
  if (!queued_.empty()) arm(queued_.front().deadline);
  arm(retry_load_at_);
}

void Coordinator::refuse_all(ErrorCode error) {
  for (const auto& held : std::exchange(held_, {})) {
    if (!held.then) context_.reply(held.to, CoordinatorRefusal{error});
  }
  for (const auto& [address, tag] : std::exchange(unanswered_, {})) {
    context_.reply({address, tag}, CoordinatorRefusal{error});
  }
  for (const auto& queued : std::exchange(queued_, {})) context_.reply(queued.sender, CoordinatorRefusal{error});
}

void Coordinator::reload(ErrorCode error) {
  refuse_all(error);
  writes_.clear();
  unsent_.clear();
  unsent_bytes_ = 0;
  begin_load();
}

// Loading finds the log's end, then its start, and reads between them as the high watermark allows. So nothing is
// served until all that an earlier leader, or an earlier state, may have written is committed.

void Coordinator::begin_load() {
  state_ = make_state_(*this);
  load_ = Load{.tag = ++last_tag_};
  retry_load_at_ = Instant::max();
  context_.send(replica(), FindOffset{.target = FindOffset::Target::latest, .uncommitted = true}, load_->tag);
}

void Coordinator::on_loading(Message& answer) {
  if (const auto* read = answer.get_if<RecordsRead>()) return on_read(*read);
  if (answer.get_if<LogAdvanced>() != nullptr) {
    load_->advanced = true;
    if (!load_->reading) read_on();
    return;
  }
  const auto* found = answer.get_if<OffsetFound>();
  if (found == nullptr || !found->match) return retry_load_later();
  if (load_->end < 0) {
    load_->end = found->match->offset;
    return context_.send(replica(), FindOffset{.target = FindOffset::Target::earliest}, load_->tag);
  }
  load_->next = found->match->offset;
  read_on();
}

void Coordinator::read_on() {
  retry_load_at_ = Instant::max();
  if (load_->next >= load_->end) return finish_load();
  load_->tag = ++last_tag_;
  load_->reading = true;
  load_->advanced = false;
  context_.send(
      replica(),
      ReadRecords{
          .offset = load_->next, .max_bytes = load_bytes_max, .watch = load_->tag, .watch_for = load_retry_delay},
      load_->tag);
}

void Coordinator::on_read(const RecordsRead& read) {
  if (read.error != ErrorCode::none) return retry_load_later();
  load_->reading = false;
  for (const auto& batch : read.batches) {
    try {
      state_->replay(batch);
    } catch (const Malformed& error) {
      context_.log(LogLevel::error, "the coordinator of partition {} skipped a bad record near offset {}: {}",
                   context_.self().index, batch.header.base_offset, error.what());
    }
    load_->next = batch.header.end_offset();
  }
  // Compaction may have left nothing between here and the high watermark.
  if (read.batches.empty()) load_->next = std::max(load_->next, read.high_watermark);
  if (!read.batches.empty() || load_->advanced || load_->next >= load_->end) return read_on();
  retry_load_at_ = context_.now() + load_retry_delay;
  arm(retry_load_at_);
}

void Coordinator::retry_load_later() {
  load_->tag = 0;
  retry_load_at_ = context_.now() + load_retry_delay;
  arm(retry_load_at_);
}

void Coordinator::finish_load() {
  sent_end_ = committed_ = load_->next;
  load_.reset();
  state_->loaded();
  if (missed_change_) {
    Message change = *std::exchange(missed_change_, std::nullopt);
    state_->receive(change, {});
  }
  for (auto& queued : std::exchange(queued_, {})) {
    serve(queued.request, queued.sender);
    settle();
  }
}

}  // namespace understudy
