#include "actors/transaction/coordinator.hpp"

#include "actors/transaction/messages.hpp"
#include "actors/transaction/records.hpp"
#include "protocol/malformed.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t due_timer = Coordinator::first_state_timer;
constexpr std::uint32_t marker_hold_timer = due_timer + 1;
constexpr std::uint32_t producer_id_timer = due_timer + 2;

constexpr Duration producer_id_timeout = 5s;
// Beyond this, a request is told CONCURRENT_TRANSACTIONS at once.
constexpr std::size_t held_for_one_transaction_max = 64;
// Keeps each batch of tombstones small.
constexpr int due_at_once_max = 1000;
constexpr Timestamp never = INT64_MAX;

// As if a sweep ran at each multiple of `interval`, so that what falls due together shares a timer and a batch.
Timestamp first_sweep_after(Timestamp time, Milliseconds interval) {
  return (time / interval.count() + 1) * interval.count();
}

// Requests that wait for the same length of time, and are then given `error`.
struct WaitingRoom {
  struct Waiting {
    TransactionRequest request;
    Sender sender;
    Instant deadline;
  };

  std::uint32_t timer = 0;
  ErrorCode error = ErrorCode::none;
  std::map<Tag, Waiting> waiting;  // Oldest first.
};

class TransactionCoordinator final : public CoordinatorState {
 public:
  explicit TransactionCoordinator(Coordinator& host) : host_(host), context_(host.context()) {}

  [[nodiscard]] bool is_request(const Message& message) const override {
    return message.visit<TransactionRequest, DescribeTransaction, ListTransactions>([](auto&) {});
  }

  void replay(const Batch& batch) override {
    if (batch.header.is_control()) return;
    for (const auto& record : read_records(batch)) {
      if (!record.key) throw Malformed("a transaction record has no key");
      const auto id = decode_transaction_key(*record.key);
      if (record.value) {
        entries_.insert_or_assign(id, Entry{decode_transaction(*record.value)});
      } else {
        entries_.erase(id);
      }
    }
  }

  void loaded() override {
    for (auto& entry : entries_) follow_up(entry);
  }

  // Markers of the old epoch may have been fenced, and then the courier has given them up.
  void epoch_raised() override {
    for (auto& entry : entries_) {
      if (entry.second.delivery != 0) send_markers(entry);
    }
  }

  void receive(Message& message, const Sender& sender) override {
    const bool known = message.visit<TransactionRequest, MarkersDelivered, ProducerIdBlock, Timer, DescribeTransaction,
                                     ListTransactions>([&](auto& body) { on(body, sender); });
    if (!known) unexpected_message(context_, message);
  }

 private:
  struct Entry {
    Transaction transaction;
    Timestamp due = never;  // When it times out, or expires.
    Tag delivery = 0;       // Of its markers.
    std::vector<Tag> held;  // In `awaiting_markers_`, unless they have given up.
  };
  using NamedEntry = std::pair<const std::string, Entry>;

  void on(TransactionRequest& request, const Sender& sender) { serve(std::move(request), sender); }

  // The coordinator's own requests have no sender.
  void serve(TransactionRequest request, const Sender& sender, ProducerId fresh_id = no_producer) {
    static const Transaction unused;
    auto entry = entries_.find(request.transactional_id);
    const bool is_new = entry == entries_.end();
    if (is_new && !std::holds_alternative<InitProducer>(request.action)) {
      return answer(sender, {ErrorCode::invalid_producer_id_mapping});
    }
    if (is_new && host_.is_full(entries_.size(), host_.settings().limits.transactional_ids, "max.transactional.ids")) {
      return answer(sender, {ErrorCode::policy_violation});
    }
    const Circumstances at{context_.wall_clock(), fresh_id};
    auto decision =
        std::visit([&](const auto& action) { return decide(is_new ? unused : entry->second.transaction, action, at); },
                   request.action);
    if (decision.needs_producer_id) {
      const auto tag = hold(awaiting_ids_, std::move(request), sender, producer_id_timeout);
      return context_.send(context_.local(Role::broker), TakeProducerId{producer_id_timeout}, tag);
    }
    if (decision.next) {
      if (is_new) entry = entries_.try_emplace(request.transactional_id).first;
      store(*entry, std::move(*decision.next));
    }

    auto& [transaction, due, delivery, held] = entry->second;
    const auto* verification = std::get_if<VerifyProducer>(&request.action);
    // The markers take less time than a client's backoff. What needs verifying meanwhile is a late write.
    if (decision.error == ErrorCode::concurrent_transactions && verification == nullptr) {
      std::erase_if(held, [this](Tag tag) { return !awaiting_markers_.waiting.contains(tag); });
      if (held.size() < held_for_one_transaction_max) {
        return held.push_back(hold(awaiting_markers_, std::move(request), sender, settings().concurrent_hold));
      }
    }
    if (decision.error != ErrorCode::none) return answer(sender, {decision.error});
    auto missing = verification ? transaction.missing(verification->partitions) : NamedPartitions();
    // A successor may have added them. The answer waits for this write, which a deposed coordinator cannot commit.
    if (!missing.empty()) host_.write(encode_transaction_key(entry->first), encode_transaction(transaction));
    answer(sender, {.producer = transaction.next_identity(),
                    .coordinator_epoch = raw(host_.epoch()),
                    .missing = std::move(missing)});
  }

  void answer(const Sender& to, TransactionAnswer answer) {
    if (to.tag != 0) host_.reply(to, std::move(answer));
  }

  void store(NamedEntry& entry, Transaction next) {
    host_.write(encode_transaction_key(entry.first), encode_transaction(next));
    entry.second.transaction = std::move(next);
    follow_up(entry);
  }

  // Sees to whatever the transaction's status calls for next.
  void follow_up(NamedEntry& entry) {
    const auto& transaction = entry.second.transaction;
    const auto& rules = settings();
    if (transaction.status == TransactionStatus::ongoing) {
      return schedule(entry, first_sweep_after(transaction.started + transaction.timeout_ms, rules.abort_interval));
    }
    if (!transaction.is_ending()) {
      return schedule(entry,
                      first_sweep_after(transaction.updated + rules.id_expiration.count(), rules.expiry_interval));
    }
    schedule(entry, never);
    // An entry is neither changed nor removed while it is ending.
    host_.after_commit([this, &entry] { send_markers(entry); });
  }

  void send_markers(NamedEntry& entry) {
    const auto& transaction = entry.second.transaction;
    const Verdict verdict{transaction.producer.id, transaction.producer.epoch,
                          transaction.status == TransactionStatus::prepare_commit, transaction.bumps_epoch,
                          raw(host_.epoch())};
    entry.second.delivery = ++last_tag_;
    context_.send(context_.local(Role::transaction_courier),
                  DeliverMarkers{entry.first, verdict, transaction.partitions}, last_tag_);
  }

  void on(MarkersDelivered& delivered, const Sender& sender) {
    const auto entry = entries_.find(delivered.transactional_id);
    if (entry == entries_.end() || entry->second.delivery != sender.tag) return;
    if (delivered.postponed) return send_markers(*entry);
    entry->second.delivery = 0;
    store(*entry, completed(entry->second.transaction, context_.wall_clock()));
    for (const auto tag : std::exchange(entry->second.held, {})) resume(awaiting_markers_, tag, no_producer);
  }

  void on(ProducerIdBlock& block, const Sender& sender) { resume(awaiting_ids_, sender.tag, block.first); }

  Tag hold(WaitingRoom& room, TransactionRequest request, const Sender& sender, Duration time) {
    room.waiting[++last_tag_] = {std::move(request), sender, context_.now() + time};
    if (!context_.timer_is_set(room.timer)) context_.set_timer(room.timer, time);
    return last_tag_;
  }

  void resume(WaitingRoom& room, Tag tag, ProducerId fresh_id) {
    if (auto held = room.waiting.extract(tag)) serve(std::move(held.mapped().request), held.mapped().sender, fresh_id);
  }

  void turn_away(WaitingRoom& room) {
    for (auto& waiting = room.waiting; !waiting.empty(); waiting.erase(waiting.begin())) {
      const auto& oldest = waiting.begin()->second;
      if (oldest.deadline > context_.now()) return context_.set_timer(room.timer, oldest.deadline - context_.now());
      answer(oldest.sender, {room.error});
    }
  }

  void on(Timer& timer, const Sender& /*sender*/) {
    if (timer.id == due_timer) return sweep();
    turn_away(timer.id == marker_hold_timer ? awaiting_markers_ : awaiting_ids_);
  }

  void schedule(NamedEntry& entry, Timestamp due) {
    schedule_.erase({std::exchange(entry.second.due, due), entry.first});
    if (due == never) return;
    schedule_.emplace(due, entry.first);
    arm(due);
  }

  // A timer that is set too early is left to ring, which is cheaper than moving it for each transaction.
  void arm(Timestamp due) {
    if (due >= armed_for_) return;
    armed_for_ = due;
    context_.set_timer(due_timer, Milliseconds(std::max<Timestamp>(due - context_.wall_clock(), 0)));
  }

  void sweep() {
    const auto now = context_.wall_clock();
    armed_for_ = 0;
    for (int left = due_at_once_max; left > 0 && !schedule_.empty() && schedule_.begin()->first <= now; --left) {
      const auto entry = entries_.find(schedule_.begin()->second);
      const auto& transaction = entry->second.transaction;
      if (transaction.status == TransactionStatus::ongoing) {
        context_.log(LogLevel::info, "aborting the transaction of {}, which is past its timeout of {} ms",
                     quote(entry->first), transaction.timeout_ms);
        // In case the abort needs a producer id, and none comes.
        schedule(*entry, now + producer_id_timeout / 1ms);
        serve({entry->first, AbortOverdue{transaction.producer}}, {});
      } else {
        host_.write(encode_transaction_key(entry->first), std::nullopt);
        schedule(*entry, never);
        entries_.erase(entry);
      }
    }
    armed_for_ = never;
    if (!schedule_.empty()) arm(schedule_.begin()->first);
  }

  void on(DescribeTransaction& request, const Sender& sender) {
    TransactionDescribed described;
    if (const auto entry = entries_.find(request.transactional_id); entry != entries_.end()) {
      described.transaction = entry->second.transaction;
    }
    host_.reply(sender, std::move(described));
  }

  void on(ListTransactions& /*request*/, const Sender& sender) {
    TransactionsListed listed;
    for (const auto& [id, entry] : entries_) {
      listed.entries.push_back(
          {id, entry.transaction.producer.id, entry.transaction.status, entry.transaction.started});
    }
    host_.reply(sender, std::move(listed));
  }

  [[nodiscard]] const TransactionSettings& settings() const { return host_.settings().transactions; }

  Coordinator& host_;
  Context& context_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::set<std::pair<Timestamp, std::string_view>> schedule_;  // Its names are the keys of `entries_`.
  Timestamp armed_for_ = never;
  WaitingRoom awaiting_markers_{marker_hold_timer, ErrorCode::concurrent_transactions};
  WaitingRoom awaiting_ids_{producer_id_timer, ErrorCode::coordinator_load_in_progress};
  // Starts at random, since an answer meant for an earlier state can reach this one.
  Tag last_tag_ = context_.random().next() >> 1;
};

}  // namespace

std::unique_ptr<CoordinatorState> make_transaction_coordinator(Coordinator& host) {
  return std::make_unique<TransactionCoordinator>(host);
}

}  // namespace understudy
