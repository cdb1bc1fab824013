#include "actors/broker/store.hpp"

#include "protocol/messages/operation.hpp"
#include "runtime/machine.hpp"

namespace understudy {
namespace {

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

// A failed read concerns one reader, not the broker.
template <class Result>
Message attempt_read(const Result& step) {
  try {
    return step();
  } catch (const DamagedLog& damage) {
    return LogRead{.failure = damage.what(), .damaged = true};
  } catch (const IoError& error) {
    return LogRead{.failure = error.what()};
  }
}

class Store final
    : public TypedMachine<Store, LogChange, Commit, Committed, ReadLog, SearchLog, Continue, LogDamaged, RemoveLogs,
                          RecoveredStore, StoreClusterId, ForgetDamage, FlushForStop, JobFailed> {
 public:
  Store(Context& context, SharedSettings settings)
      : TypedMachine(context), store_(std::make_shared<LogStore>(context.node(), std::move(settings))) {
    write([id = context.random().uuid()](LogStore& store, FileSystem& files) { return store.recover(files, id); });
  }

  void on(RecoveredStore& recovered, const Sender& /*sender*/) {
    context_.send(context_.local(Role::broker), std::move(recovered));
  }

  void on(LogChange& change, const Sender& sender) {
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

  template <class Planner>
  void read(const Sender& replica, Planner planner) {
    write([this, replica, planner](LogStore& store, FileSystem& files) {
      auto planned = attempt_read([&] { return planner(store, files, replica.address.partition()); });
      if (const auto* failure = planned.template get_if<LogRead>()) return answer(replica, *failure);
      return Continue{[this, replica, plan = std::move(*planned.template get_if<ReadPlan<LogRead>>())] {
        context_.run_job(JobQueue::read, [this, replica, plan](FileSystem& disk) {
          return answer(replica, std::move(*attempt_read([&] { return plan(disk); }).template get_if<LogRead>()));
        });
      }};
    });
  }

  // Jobs call this, so it must not touch the actor.
  Continue answer(const Sender& replica, LogRead read) {
    return {[this, replica, read = std::move(read)]() mutable { context_.reply(replica, std::move(read)); }};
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

  std::shared_ptr<LogStore> store_;
  std::shared_ptr<bool> failed_ = std::make_shared<bool>(false);
  Batched waiting_;
  bool committing_ = false;
  bool checkpointing_ = false;
  std::optional<Sender> stopper_;
};

}  // namespace

MachineFactory store_actor(SharedSettings settings) { return make_factory<Store>(std::move(settings)); }

}  // namespace understudy
