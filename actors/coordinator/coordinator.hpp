// The actor for one led partition of an internal topic. It loads the partition into a CoordinatorState, and stores what
// that state writes.
//
// The state changes as soon as it writes, without waiting for the log. That is safe because no reply leaves until
// everything written before it is committed, and because a write that fails, or may have, ends the state: whoever is
// waiting is refused, and a new state is loaded from the log.
#pragma once

#include <deque>
#include <list>
#include <set>

#include "actors/broker/broker_state.hpp"
#include "actors/coordinator/messages.hpp"
#include "actors/replica/messages.hpp"
#include "protocol/records/record.hpp"
#include "runtime/machine.hpp"

namespace understudy {

// The rules of one kind of coordinator, and all that they remember.
class CoordinatorState {
 public:
  virtual ~CoordinatorState() = default;

  // Whether the message expects an answer through Coordinator::reply. Requests wait while the log is loading. Other
  // messages, timers included, are dropped then, and may arrive later although an earlier state caused them.
  [[nodiscard]] virtual bool is_request(const Message& message) const = 0;

  // Each batch of the log, in order. It shares its buffer with others: copy what you keep. May throw Malformed.
  virtual void replay(const Batch& batch) = 0;
  // The whole log has been replayed. The state may write and set timers from now on.
  virtual void loaded() = 0;
  // The broker still leads, in a later epoch. Another may have led in between, though it committed nothing.
  virtual void epoch_raised() {}
  virtual void receive(Message& message, const Sender& sender) = 0;
};

class Coordinator final : public Machine {
 public:
  using StateFactory = std::unique_ptr<CoordinatorState> (*)(Coordinator&);

  // The state may use this timer id and those above it.
  static constexpr std::uint32_t first_state_timer = 1;

  // `epoch` is the one in which this broker began to lead.
  Coordinator(Context& context, std::shared_ptr<BrokerState> broker, LeaderEpoch epoch, StateFactory make_state);

  void receive(Message& message, const Sender& sender) override;

  // For the state.

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] const Settings& settings() const { return broker_->settings(); }
  [[nodiscard]] std::shared_ptr<const ClusterView> view() const { return broker_->view(); }
  // The partition's current leader epoch, which Kafka calls the coordinator epoch.
  [[nodiscard]] LeaderEpoch epoch() const { return epoch_; }
  // The offset that the next record written will have.
  [[nodiscard]] Offset next_offset() const { return sent_end_ + std::ssize(unsent_); }

  // No value makes a tombstone. The records written for one message share a batch, so the log holds all or none.
  void write(Bytes key, std::optional<Bytes> value);
  // A batch with a producer: a transactional one or a marker. Its acks, timeout and fence are filled in here. If the
  // replica rejects it, the request being served is refused with the replica's own error.
  void write(AppendRecords append);

  // Each request gets one, now or later. It leaves when all that has been written by the end of the current message is
  // committed.
  void reply(const Sender& to, Message message);
  // Runs `then` at the time when such a reply would leave, unless the state ends first. It may write and reply.
  void after_commit(std::function<void()> then);
  // Whether it holds its even share of what the setting `name` allows the cluster. The first time, it logs that.
  [[nodiscard]] bool is_full(std::size_t held, std::int32_t limit, std::string_view name);

 private:
  struct Held {
    Offset until = 0;
    Sender to;
    Message reply;
    std::function<void()> then;  // In place of a reply.
  };

  struct Write {
    Tag tag = 0;
    Offset end = 0;
    Instant deadline;
    Sender requester;  // Only of a batch with a producer.
  };

  struct Queued {
    Message request;
    Sender sender;
    Instant deadline;
  };

  struct Load {
    Offset next = -1;
    Offset end = -1;
    Tag tag = 0;  // Of the answer that it waits for. 0 while it waits to try again.
    bool advanced = false;
    bool reading = false;
  };

  void serve(Message& request, const Sender& sender);
  void queue(Message& request, const Sender& sender);
  void settle();
  void flush();
  void send(AppendRecords append, const Sender& requester);
  void on_appended(const RecordsAppended& appended, Tag tag);
  void on_timer();
  void arm(Instant deadline);
  void refuse_all(ErrorCode error);
  void reload(ErrorCode error);

  void begin_load();
  void on_loading(Message& answer);
  void on_read(const RecordsRead& read);
  void read_on();
  void retry_load_later();
  void finish_load();

  [[nodiscard]] Address replica() const { return replica_address(context_.node(), context_.self().partition()); }

  Context& context_;
  std::shared_ptr<BrokerState> broker_;
  LeaderEpoch first_epoch_;
  LeaderEpoch epoch_;
  StateFactory make_state_;
  std::unique_ptr<CoordinatorState> state_;
  // Starts at random, since an answer meant for the last actor at this address can reach this one.
  Tag last_tag_ = context_.random().next() >> 1;
  Instant armed_for_ = Instant::max();

  std::optional<Load> load_;
  Instant retry_load_at_ = Instant::max();
  std::list<Queued> queued_;
  std::optional<TopicsChanged> missed_change_;

  std::vector<Record> unsent_;
  std::size_t unsent_bytes_ = 0;
  bool flush_due_ = false;
  Offset sent_end_ = 0;
  Offset committed_ = 0;
  std::deque<Write> writes_;

  std::optional<Sender> serving_;  // The current request.
  bool served_ = false;            // It has its reply.
  std::set<std::pair<Address, Tag>> unanswered_;
  std::deque<Held> held_;
  bool has_been_full_ = false;
};

}  // namespace understudy
