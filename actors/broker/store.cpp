#include "actors/broker/store.hpp"

#include "protocol/messages/operation.hpp"
#include "runtime/log/cleaner.hpp"
#include "runtime/machine.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t retention_timer = 0;
constexpr std::uint32_t cleaner_timer = 1;
constexpr Duration cleaner_backoff_min = 10ms;
// Retention and compaction remove files under a read. Only a failure that a fresh plan repeats is real.
constexpr int read_attempts_max = 3;

// To itself, so that the changes already in its mailbox share a commit.
struct Commit {};

// What a job hands back: the rest of its work, to be done on the loop.
struct Continue {
  std::function<void()> rest;
};

struct Batched {
  std::vector<LogChange> changes;
  std::vector<Sender> senders;  // One for each change.
};

struct Committed {
  std::vector<std::pair<Sender, Message>> replies;
  std::function<void(FileSystem&)> checkpoint;
};

Committed commit_batch(LogStore& store, FileSystem& files, const Batched& batch, Timestamp now) {
  store.commit(files, batch.changes, now);
  Committed committed;
  for (std::size_t index = 0; index < batch.changes.size(); ++index) {
    const auto& [partition, change] = batch.changes[index];
    const auto& sender = batch.senders[index];
    if (sender.tag == 0) continue;
    if (const auto* append = std::get_if<log_change::Append>(&change)) {
      committed.replies.emplace_back(sender, LogAppended{append->batches.back().header.end_offset()});
    } else if (std::holds_alternative<log_change::Remove>(change)) {
      committed.replies.emplace_back(sender, LogsRemoved{});
    } else {
      committed.replies.emplace_back(sender, LogRewritten{store.summary(partition)});
    }
  }
  return committed;
}

using Planner = std::function<ReadPlan<LogRead>(LogStore&, FileSystem&, const PartitionId&)>;

// A failed read concerns one reader, not the broker.
LogRead attempt_read(const std::function<LogRead()>& step) {
  try {
    return step();
  } catch (const DamagedLog& damage) {
    return LogRead{.failure = damage.what(), .damaged = true};
  } catch (const IoError& error) {
    return LogRead{.failure = error.what()};
  }
}

class Store final : public TypedMachine<Store, LogChange, Commit, Committed, ReadLog, SearchLog, Continue, LogDamaged,
                                        RemoveLogs, RecoveredStore, StoreClusterId, ForgetDamage, FlushForStop,
                                        JobFailed, Timer, MeasureLogs, ReconfigureStore> {
 public:
  Store(Context& context, SharedSettings settings, const LogStoreLimits& limits)
      : TypedMachine(context),
        settings_(std::move(settings)),
        store_(std::make_shared<LogStore>(context.node(), settings_, limits)) {
    write([id = context.random().uuid()](LogStore& store, FileSystem& files) { return store.recover(files, id); });
  }

  void on(RecoveredStore& recovered, const Sender& /*sender*/) {
    if (!recovered.logs.empty()) start_housekeeping();
    context_.send(context_.local(Role::broker), std::move(recovered));
  }

  void on(LogChange& change, const Sender& sender) {
    if (std::holds_alternative<log_change::Append>(change.change)) start_housekeeping();
    waiting_.changes.push_back(std::move(change));
    waiting_.senders.push_back(sender);
    if (!std::exchange(committing_, true)) context_.send(context_.self(), Commit{});
  }

  void on(RemoveLogs& removal, const Sender& sender) {
    if (removal.partitions.empty()) return context_.reply(sender, LogsRemoved{});
    for (const auto& partition : removal.partitions) {
      LogChange change{partition, log_change::Remove{}};
      on(change, &partition == &removal.partitions.back() ? sender : Sender());
    }
  }

  void on(Commit& /*reminder*/, const Sender& /*sender*/) {
    write([batch = std::exchange(waiting_, {}), now = context_.wall_clock(), may_checkpoint = !checkpointing_](
              LogStore& store, FileSystem& files) {
      auto committed = commit_batch(store, files, batch, now);
      if (may_checkpoint && store.wants_checkpoint()) committed.checkpoint = store.begin_checkpoint(files);
      return committed;
    });
  }

  void on(Committed& committed, const Sender& /*sender*/) {
    for (auto& [sender, reply] : committed.replies) context_.reply(sender, std::move(reply));
    if (committed.checkpoint) finish_checkpoint(std::move(committed.checkpoint));
    committing_ = false;
    if (stopper_) flush_for_stop();
    if (!committing_ && !waiting_.changes.empty()) {
      committing_ = true;
      context_.send(context_.self(), Commit{});
    }
  }

  void on(ReadLog& request, const Sender& replica) {
    read(replica, [request](LogStore& store, FileSystem& files, const PartitionId& partition) -> ReadPlan<LogRead> {
      return [plan = store.plan_read(files, partition, request.offset, request.limit, request.max_bytes)](
                 FileSystem& disk) { return LogRead{.batches = plan(disk)}; };
    });
  }

  void on(SearchLog& request, const Sender& replica) {
    read(replica, [request](LogStore& store, FileSystem& files, const PartitionId& partition) -> ReadPlan<LogRead> {
      return [plan = store.plan_timestamp_search(files, partition, request.timestamp, request.limit)](
                 FileSystem& disk) { return LogRead{.match = plan(disk)}; };
    });
  }

  void on(MeasureLogs& request, const Sender& client) {
    write([this, client, partitions = std::move(request.partitions)](LogStore& store, FileSystem& files) {
      LogsMeasured measured{files.display(""), files.space()};
      for (const auto& partition : partitions) measured.sizes.push_back(store.size(partition));
      return Continue{[this, client, measured = std::move(measured)] { context_.reply(client, measured); }};
    });
  }

  void on(ReconfigureStore& change, const Sender& /*sender*/) {
    const auto before = std::exchange(settings_, std::move(change.settings));
    if (settings_->cleaner_backoff != before->cleaner_backoff && context_.timer_is_set(cleaner_timer)) rest_cleaner();
  }

  void on(Timer& timer, const Sender& /*sender*/) {
    timer.id == retention_timer ? enforce_retention() : clean_next({});
  }

  void on(Continue& job, const Sender& /*sender*/) { job.rest(); }

  void on(LogDamaged& damage, const Sender& replica) {
    write([partition = replica.address.partition(), damage](LogStore& store, FileSystem& files) {
      store.mark_damaged(files, partition);
      return JobFailed{damage.reason + "; start the broker again and it will copy the log from another replica"};
    });
  }

  void on(StoreClusterId& request, const Sender& /*sender*/) {
    write([request](LogStore& store, FileSystem& files) {
      store.set_cluster_id(files, request.cluster_id);
      return Message();
    });
  }

  void on(ForgetDamage& /*request*/, const Sender& /*sender*/) {
    write([](LogStore& store, FileSystem& files) {
      store.forget_damage(files);
      return Message();
    });
  }

  void on(FlushForStop& /*request*/, const Sender& sender) {
    stopper_ = sender;
    flush_for_stop();
  }

  void on(JobFailed& failure, const Sender& /*sender*/) {
    context_.send({operator_node, Role::cluster}, NodeFailed{std::move(failure.reason)});
  }

 private:
  // What the jobs of the write queue share. After a failure they do nothing, so nothing more is acknowledged.
  template <class Work>
  void write(Work work) {
    context_.run_job(JobQueue::write, [store = store_, failed = failed_, work = std::move(work)](FileSystem& files) {
      if (std::exchange(*failed, true)) return Message();
      Message result = work(*store, files);
      *failed = false;
      return result;
    });
  }

  void read(const Sender& replica, const Planner& planner, int attempt = 1) {
    // Jobs call this, so it must not touch the actor.
    const auto answer = [this, replica, planner, attempt](LogRead result) {
      return Continue{[=, this, result = std::move(result)]() mutable {
        if (!result.failure.empty() && attempt < read_attempts_max) return read(replica, planner, attempt + 1);
        context_.reply(replica, std::move(result));
      }};
    };
    write([this, replica, planner, answer](LogStore& store, FileSystem& files) {
      ReadPlan<LogRead> plan;
      auto planning = attempt_read([&] {
        plan = planner(store, files, replica.address.partition());
        return LogRead();
      });
      if (!plan) return answer(std::move(planning));
      return Continue{[this, plan, answer] {
        context_.run_job(JobQueue::read,
                         [plan, answer](FileSystem& disk) { return answer(attempt_read([&] { return plan(disk); })); });
      }};
    });
  }

  // A broker with no records has no timers.
  void start_housekeeping() {
    if (std::exchange(keeps_house_, true)) return;
    context_.set_timer(retention_timer, settings_->retention_check_interval);
    rest_cleaner();
  }

  void rest_cleaner() {
    context_.set_timer(cleaner_timer, std::max<Duration>(settings_->cleaner_backoff, cleaner_backoff_min));
  }

  void tell_replica(const PartitionId& partition, Message news) {
    context_.send(replica_address(context_.node(), partition), std::move(news));
  }

  // The replica makes the change, so that it never reads what is gone.
  void enforce_retention() {
    write([this, now = context_.wall_clock()](LogStore& store, FileSystem& /*files*/) {
      return Continue{[this, starts = store.expired(now)] {
        for (const auto& [partition, start] : starts) tell_replica(partition, RetentionDue{start});
        context_.set_timer(retention_timer, settings_->retention_check_interval);
      }};
    });
  }

  void clean_next(std::optional<PartitionId> previous) {
    write([this, previous, now = context_.wall_clock()](LogStore& store, FileSystem& /*files*/) {
      return Continue{
          [this, cleaning = store.plan_cleaning(previous, now)] { cleaning ? clean(*cleaning) : rest_cleaner(); }};
    });
  }

  void clean(const PlannedCleaning& cleaning) {
    const auto before = cleaning.pass->cleaned_before();
    tell_replica(cleaning.partition, LogCleaned{before, before});
    context_.run_job(JobQueue::background, [this, cleaning](FileSystem& files) {
      std::string failure;
      try {
        cleaning.pass->run(files);
      } catch (const std::runtime_error& error) {
        failure = error.what();
      }
      return Continue{[this, cleaning, failure] { finish_cleaning(cleaning, failure); }};
    });
  }

  void finish_cleaning(const PlannedCleaning& cleaning, const std::string& failure) {
    if (!failure.empty()) context_.log(LogLevel::warning, "compaction will be tried again: {}", failure);
    write([this, cleaning](LogStore& store, FileSystem& files) {
      return Continue{[this, partition = cleaning.partition, end = store.finish_cleaning(files, cleaning)] {
        tell_replica(partition, LogCleaned{end});
        clean_next(partition);
      }};
    });
  }

  void finish_checkpoint(std::function<void(FileSystem&)> slow_half) {
    checkpointing_ = true;
    context_.run_job(JobQueue::background, [this, slow_half = std::move(slow_half)](FileSystem& files) {
      slow_half(files);
      return Continue{[this] {
        checkpointing_ = false;
        if (stopper_) flush_for_stop();
      }};
    });
  }

  // A checkpoint syncs what lazy logs have not, and makes the next start quick.
  void flush_for_stop() {
    if (committing_ || checkpointing_) return;
    committing_ = true;
    write([batch = std::exchange(waiting_, {}), now = context_.wall_clock(), stopper = *std::exchange(stopper_, {})](
              LogStore& store, FileSystem& files) {
      auto committed = commit_batch(store, files, batch, now);
      store.begin_checkpoint(files)(files);
      committed.replies.emplace_back(stopper, Flushed{});
      return committed;
    });
  }

  SharedSettings settings_;
  std::shared_ptr<LogStore> store_;
  std::shared_ptr<bool> failed_ = std::make_shared<bool>(false);
  Batched waiting_;
  bool committing_ = false;
  bool checkpointing_ = false;
  bool keeps_house_ = false;
  std::optional<Sender> stopper_;
};

}  // namespace

MachineFactory store_actor(SharedSettings settings, const LogStoreLimits& limits) {
  return make_factory<Store>(std::move(settings), limits);
}

}  // namespace understudy
