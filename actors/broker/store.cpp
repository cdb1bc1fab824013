#include "actors/broker/store.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "protocol/messages/operation.hpp"
#include "runtime/disk/folder.hpp"
#include "runtime/disk/system_failure.hpp"
#include "runtime/log/cleaner.hpp"
#include "runtime/log/stored_file.hpp"
#include "runtime/machine.hpp"

namespace understudy {
namespace {

constexpr std::uint32_t retention_timer = 0;
constexpr std::uint32_t cleaner_timer = 1;
constexpr std::uint32_t probe_timer = 2;
constexpr Duration probe_interval = 250ms;
constexpr std::size_t probe_bytes = 64 << 10;
constexpr const char* probe_file = "probe";
constexpr Duration cleaner_backoff_min = 10ms;
// Retention and compaction remove files under a read. Only a failure that a fresh plan repeats is real.
constexpr int read_attempts_max = 3;

// Without syncs, only this file shows that no record can have been lost. A stop writes it, and an append removes it.
constexpr const char* clean_stop_file = "clean-stop";

// To itself, so that the changes already in its mailbox share a commit.
struct Commit {};

// What a job hands back: the rest of its work, to be done on the loop.
struct Continue {
  std::function<void()> rest;
};

struct Batched {
  std::vector<LogChange> changes;
  std::vector<Sender> senders;               // One for each change.
  std::vector<std::function<void()>> after;  // For the loop, once the changes are stored or have failed.
};

struct Committed {
  std::vector<std::pair<Sender, Message>> replies;
  std::function<void(FileSystem&)> checkpoint;
};

Committed commit_batch(LogStore& store, FileSystem& files, const Batched& batch, Timestamp now) {
  auto damaged = store.commit(files, batch.changes, now);
  Committed committed;
  for (std::size_t index = 0; index < batch.changes.size(); ++index) {
    const auto& [partition, change] = batch.changes[index];
    const auto& sender = batch.senders[index];
    if (sender.tag == 0) continue;
    if (const auto* append = std::get_if<log_change::Append>(&change)) {
      committed.replies.emplace_back(sender, LogAppended{append->batches.back().header.end_offset()});
    } else if (const auto* advance = std::get_if<log_change::AdvanceStart>(&change)) {
      committed.replies.emplace_back(sender, LogStartMoved{advance->start});
    } else if (std::holds_alternative<log_change::CutDamage>(change)) {
      committed.replies.emplace_back(sender, store.reopen(partition));
    } else {
      committed.replies.emplace_back(sender, LogRewritten{store.summary(partition), damaged[partition]});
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

bool takes_writes(Folder& files) {
  bool taken = true;
  const auto attempt = [&taken](const auto& step) {
    try {
      step();
    } catch (const IoError&) {
      taken = false;
    }
  };
  attempt([&] {
    files.create();
    files.remove(probe_file);
    const std::string filler(probe_bytes, '.');
    files.append(probe_file, 0, std::array{as_bytes(filler)});
    files.sync(probe_file);
  });
  attempt([&] { files.remove(probe_file); });
  return taken;
}

class Store final : public TypedMachine<Store, LogChange, Commit, ReadLog, SearchLog, Continue, LogDamaged, RemoveLogs,
                                        RecoveredStore, StoreClusterId, ForgetDamage, FlushForStop, DirectoryFailed,
                                        Timer, MeasureLogs, ReconfigureStore> {
 public:
  Store(Context& context, StoreOptions options)
      : TypedMachine(context),
        settings_(std::move(options.settings)),
        folder_(std::move(options.folder)),
        halted_(std::move(options.halted)),
        store_(std::make_shared<LogStore>(context.node(), settings_, options.limits)) {
    write([id = context.random().uuid(), lazy = marks_clean_stop_](LogStore& store, Folder& files) {
      files.create();
      auto recovered = store.recover(files, id);
      recovered.lost_unsynced = lazy && !files.size(clean_stop_file);
      return recovered;
    });
  }

  void on(RecoveredStore& recovered, const Sender& /*sender*/) {
    if (!recovered.logs.empty()) start_housekeeping();
    context_.send(context_.local(Role::broker), std::move(recovered));
  }

  void on(LogChange& change, const Sender& sender) {
    if (std::holds_alternative<log_change::Append>(change.change)) start_housekeeping();
    waiting_.changes.push_back(std::move(change));
    waiting_.senders.push_back(sender);
    commit_soon();
  }

  void on(RemoveLogs& removal, const Sender& sender) {
    for (const auto& partition : removal.partitions) {
      LogChange change{partition, log_change::Remove{}};
      on(change, Sender());
    }
    if (sender.tag != 0) after_changes([this, sender] { confirm(sender, LogsRemoved{}); });
  }

  void on(Commit& /*reminder*/, const Sender& /*sender*/) {
    // A checkpoint for a stop syncs what lazy logs have not, and makes the next start quick.
    const auto stoppers = checkpointing_ ? std::vector<Sender>() : std::exchange(stoppers_, {});
    for (const auto& stopper : stoppers) waiting_.after.emplace_back([this, stopper] { confirm(stopper, Flushed{}); });
    const auto batch = std::make_shared<const Batched>(std::exchange(waiting_, {}));
    const auto appends = [](const LogChange& each) { return std::holds_alternative<log_change::Append>(each.change); };
    if (may_be_marked_ && std::ranges::any_of(batch->changes, appends)) remove_clean_stop();
    write(
        [this, batch, marks = marks_clean_stop_, now = context_.wall_clock(), may_checkpoint = !checkpointing_,
         stopping = !stoppers.empty()](LogStore& store, FileSystem& files) {
          const auto committed = std::make_shared<Committed>(commit_batch(store, files, *batch, now));
          if (stopping) {
            store.begin_checkpoint(files)(files);
            if (marks) write_stored_file(files, clean_stop_file, {});
          } else if (may_checkpoint && store.wants_checkpoint()) {
            committed->checkpoint = store.begin_checkpoint(files);
          }
          return Continue{[this, batch, committed] {
            for (auto& [sender, reply] : committed->replies) context_.reply(sender, std::move(reply));
            if (committed->checkpoint) finish_checkpoint(std::move(committed->checkpoint));
            end_commit(*batch);
          }};
        },
        [this, batch] {
          for (const auto& sender : batch->senders) {
            if (sender.tag != 0 && sender.address.role == Role::broker) context_.reply(sender, NoSuchActor{});
          }
          end_commit(*batch);
        });
    may_be_marked_ = may_be_marked_ || !stoppers.empty();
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
    after_changes([this, client, partitions = std::move(request.partitions)] { measure(partitions, client); });
  }

  void on(ReconfigureStore& change, const Sender& /*sender*/) {
    const auto before = std::exchange(settings_, std::move(change.settings));
    if (settings_->cleaner_backoff != before->cleaner_backoff && context_.timer_is_set(cleaner_timer)) rest_cleaner();
  }

  void on(Timer& timer, const Sender& /*sender*/) {
    if (timer.id == probe_timer) return probe();
    timer.id == retention_timer ? enforce_retention() : clean_next({});
  }

  void on(Continue& job, const Sender& /*sender*/) { job.rest(); }

  void on(LogDamaged& /*damage*/, const Sender& replica) {
    write([partition = replica.address.partition()](LogStore& store, FileSystem& files) {
      store.mark_damaged(files, partition);
      return Message();
    });
  }

  void on(StoreClusterId& request, const Sender& /*sender*/) {
    write([request](LogStore& store, FileSystem& files) {
      store.set_cluster_id(files, request.cluster_id);
      return Message();
    });
  }

  void on(ForgetDamage& request, const Sender& /*sender*/) {
    write([request](LogStore& store, FileSystem& files) {
      store.forget_damage(files, request.only);
      return Message();
    });
  }

  void on(FlushForStop& /*request*/, const Sender& sender) {
    stoppers_.push_back(sender);
    commit_soon();
  }

  void on(DirectoryFailed& failure, const Sender& /*sender*/) { fail(std::move(failure.reason)); }

 private:
  // What the jobs of the write queue share. After a failure they do nothing, so nothing more is acknowledged, and
  // `otherwise` runs on the loop.
  template <class Work>
  void write(Work work, std::function<void()> otherwise = nullptr) {
    context_.run_job(JobQueue::write,
                     [this, store = store_, halted = halted_, folder = folder_, work = std::move(work),
                      otherwise = std::move(otherwise)](FileSystem& node) -> Message {
                       std::string failure;
                       try {
                         Folder files(node, folder);
                         if (!*halted) return work(*store, files);
                       } catch (const IoError& error) {
                         *halted = true;
                         failure = error.what();
                       }
                       return Continue{[this, failure, otherwise] {
                         if (!failure.empty()) fail(failure);
                         if (otherwise) otherwise();
                       }};
                     });
  }

  template <class Work>
  void run_job(JobQueue queue, Work work) {
    context_.run_job(queue, [folder = folder_, work = std::move(work)](FileSystem& node) {
      Folder files(node, folder);
      return work(files);
    });
  }

  void remove_clean_stop() {
    may_be_marked_ = false;
    write([](LogStore& /*store*/, FileSystem& files) {
      if (files.size(clean_stop_file)) files.remove(clean_stop_file);
      return Message();
    });
  }

  void fail(std::string reason) {
    *halted_ = true;
    if (failure_) return;
    failure_ = reason;
    context_.send(context_.local(Role::broker), DirectoryFailed{std::move(reason)});
    if (!is_system_failure(*failure_)) return;
    may_pass(*failure_) ? context_.set_timer(probe_timer, probe_interval) : ask_for_restart();
  }

  // A restart disturbs the broker's other directories, so it waits until this one would gain by it.
  void probe() {
    run_job(JobQueue::background, [this](Folder& files) {
      return Continue{[this, works = takes_writes(files)] {
        works ? ask_for_restart() : context_.set_timer(probe_timer, probe_interval);
      }};
    });
  }

  // From a store, this does not stop the node.
  void ask_for_restart() { context_.send({operator_node, Role::cluster}, NodeFailed{*failure_}); }

  void confirm(const Sender& to, Message success) {
    *halted_ ? context_.reply(to, NoSuchActor{}) : context_.reply(to, std::move(success));
  }

  void after_changes(std::function<void()> then) {
    waiting_.after.push_back(std::move(then));
    commit_soon();
  }

  void commit_soon() {
    const bool due = !waiting_.changes.empty() || !waiting_.after.empty() || (!stoppers_.empty() && !checkpointing_);
    if (due && !std::exchange(committing_, true)) context_.send(context_.self(), Commit{});
  }

  void end_commit(const Batched& batch) {
    for (const auto& then : batch.after) then();
    committing_ = false;
    commit_soon();
  }

  void measure(const std::vector<PartitionId>& partitions, const Sender& client) {
    write(
        [this, client, partitions](LogStore& store, FileSystem& files) {
          LogsMeasured measured{files.display(""), files.space()};
          for (const auto& partition : partitions) {
            measured.sizes.push_back(store.holds(partition) ? std::optional(store.size(partition)) : std::nullopt);
          }
          return Continue{[this, client, measured = std::move(measured)] { context_.reply(client, measured); }};
        },
        [this, client] { context_.reply(client, NoSuchActor{}); });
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
        run_job(JobQueue::read,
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
    run_job(JobQueue::background, [this, cleaning](FileSystem& files) {
      std::string failure;
      bool damaged = false;
      try {
        cleaning.pass->run(files);
      } catch (const std::runtime_error& error) {
        failure = error.what();
        damaged = dynamic_cast<const DamagedLog*>(&error) != nullptr;
      }
      return Continue{[this, cleaning, failure, damaged] {
        if (!failure.empty()) context_.log(LogLevel::warning, "compaction will be tried again: {}", failure);
        finish_cleaning(cleaning, damaged);
      }};
    });
  }

  void finish_cleaning(const PlannedCleaning& cleaning, bool seemed_damaged) {
    write([this, cleaning, seemed_damaged](LogStore& store, FileSystem& files) {
      const auto end = store.finish_cleaning(files, cleaning);
      // A cut during the pass looks like damage too.
      const auto damage = seemed_damaged ? store.find_damage(files, cleaning.partition) : std::nullopt;
      return Continue{[this, partition = cleaning.partition, end, damage] {
        tell_replica(partition, LogCleaned{end});
        if (damage) tell_replica(partition, LogDamaged{*damage});
        clean_next(partition);
      }};
    });
  }

  void finish_checkpoint(std::function<void(FileSystem&)> slow_half) {
    checkpointing_ = true;
    run_job(JobQueue::background, [this, slow_half = std::move(slow_half)](FileSystem& files) {
      std::string failure;
      try {
        slow_half(files);
      } catch (const IoError& error) {
        failure = error.what();
      }
      return Continue{[this, failure] {
        if (!failure.empty()) fail(failure);
        checkpointing_ = false;
        commit_soon();
      }};
    });
  }

  SharedSettings settings_;
  bool marks_clean_stop_ = settings_->mode == Mode::kraft && !settings_->log_sync_always;
  bool may_be_marked_ = settings_->mode == Mode::kraft;
  std::string folder_;
  std::shared_ptr<std::atomic<bool>> halted_;
  std::shared_ptr<LogStore> store_;
  Batched waiting_;
  std::vector<Sender> stoppers_;
  bool committing_ = false;
  bool checkpointing_ = false;
  bool keeps_house_ = false;
  std::optional<std::string> failure_;
};

}  // namespace

MachineFactory store_actor(StoreOptions options) { return make_factory<Store>(std::move(options)); }

}  // namespace understudy
