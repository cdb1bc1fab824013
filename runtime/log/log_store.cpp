#include "runtime/log/log_store.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "protocol/invariant.hpp"
#include "runtime/log/log_reading.hpp"
#include "runtime/log/store_state.hpp"

namespace understudy {
namespace {

using Configurations = std::unordered_map<PartitionId, log_change::Configure, IdHash>;

// Shared with a checkpoint's slow half.
struct Health {
  std::atomic<bool> failed = false;
  std::atomic<bool> checkpointing = false;
  std::string cause;  // The first failure. It may be read once `failed` is set.
  std::mutex failing;

  void fail(const IoError& error) {
    const std::lock_guard lock(failing);
    if (failed) return;
    cause = error.what();
    failed = true;
  }
};

// One call of LogStore::commit. Segments are written first, then the journal's entry, and only then is any file cut or
// removed. So a crash leaves at worst bytes that the manifest does not count.
class Commit {
 public:
  Commit(FileSystem& files, StoreState& state, Configurations& configurations, const TopicSettings& defaults,
         Timestamp now)
      : files_(files), state_(state), configurations_(configurations), defaults_(defaults), now_(now) {}

  void run(std::span<const LogChange> changes) {
    for (const auto& change : changes) {
      partition_ = change.partition;
      std::visit([this](const auto& kind) { apply(kind); }, change.change);
    }
    for (const auto& partition : to_sync_)
      if (auto* log = find(partition)) state_.sync_only_copies(files_, *log);
    state_.entry.write(files_, state_.journal, sync_);
    for (const auto& [path, size] : trims_) size > 0 ? files_.truncate(path, size) : files_.remove(path);
  }

  // The one that was being changed last.
  [[nodiscard]] const PartitionId& partition() const { return partition_; }
  [[nodiscard]] const std::map<PartitionId, std::string>& damaged() const { return damaged_; }

 private:
  StoredLog* find(const PartitionId& partition) {
    const auto found = state_.manifest.logs.find(partition);
    return found == state_.manifest.logs.end() ? nullptr : &found->second;
  }

  StoredLog& find_or_create() {
    const auto [found, is_new] = state_.manifest.logs.try_emplace(partition_);
    if (is_new) {
      found->second.directory = log_directory_name(configurations_[partition_].topic, partition_);
      record(journalled::Create{.directory = found->second.directory});
    }
    return found->second;
  }

  [[nodiscard]] const TopicSettings& settings() const {
    const auto found = configurations_.find(partition_);
    return found == configurations_.end() || !found->second.settings ? defaults_ : *found->second.settings;
  }

  void record(journalled::Step step) { state_.entry.add(partition_, std::move(step)); }

  void record_durably(journalled::Step step) {
    record(std::move(step));
    sync_ = true;
  }

  // Until files that are due to be trimmed have been, appends go to the journal alone.
  [[nodiscard]] bool may_write_segments() const { return trims_.empty(); }

  void apply(const log_change::Configure& configure) { configurations_[partition_] = configure; }

  void apply(const log_change::Append& append) {
    if (append.batches.empty()) {
      apply(log_change::MarkHighWatermark{.offset = append.high_watermark});
      return;
    }
    auto& log = find_or_create();
    const auto& topic = settings();
    const auto& limits = state_.limits;
    std::size_t bytes = 0;
    for (const auto& batch : append.batches) bytes += batch.bytes.size();
    const bool large = bytes >= (topic.sync ? limits.large_synced_append_bytes : limits.large_append_bytes);
    journalled::Append step{
        .whole = !large || !may_write_segments(), .synced = topic.sync, .high_watermark = append.high_watermark};

    for (auto rest = std::span(append.batches); !rest.empty(); rest = rest.subspan(step.batch_count)) {
      if (needs_new_segment(log, rest.front().header, topic)) roll(log, rest.front().header);
      step.batch_count = 0;
      for (const auto& batch : rest) {
        if (step.batch_count > 0 && needs_new_segment(log, batch.header, topic)) break;
        INVARIANT(batch.bytes.size() == batch.header.size);
        log.append(batch, limits.index_interval_bytes);
        state_.entry.add_payload(batch.bytes.span().first(step.whole ? batch.header.size : outline_size(batch.header)));
        state_.count_replay_of(batch.header, step.whole);
        ++step.batch_count;
      }
      place(log, rest.first(step.batch_count), step.whole);
      record(step);
    }
    log.set_high_watermark(append.high_watermark);
    log.settle(limits.unsettled_batches);
    sync_ = sync_ || topic.sync;
    if (topic.sync && log.has_only_copy_unsynced) to_sync_.push_back(partition_);
  }

  // As in Kafka, a segment's age is told by its records' timestamps where they have them.
  [[nodiscard]] Timestamp time_of(const BatchHeader& header) const {
    return header.max_timestamp >= 0 ? header.max_timestamp : std::max<Timestamp>(now_, 0);
  }

  [[nodiscard]] bool needs_new_segment(const StoredLog& log, const BatchHeader& header,
                                       const TopicSettings& topic) const {
    if (log.segments.empty()) return true;
    const auto& last = log.segments.back();
    const auto age_max = topic.compacts() ? std::min(topic.segment_ms, topic.max_compaction_lag_ms) : topic.segment_ms;
    return (topic.segment_bytes > 0 && last.size + header.size > static_cast<std::uint64_t>(topic.segment_bytes)) ||
           (topic.segment_ms > 0 && time_of(header) - last.opened_at > age_max);
  }

  void roll(StoredLog& log, const BatchHeader& first) {
    if (!log.segments.empty() && may_write_segments()) StoreState::write_segment(files_, log, log.segments.back());
    const journalled::Roll step{
        .serial = state_.manifest.next_serial++, .base = first.base_offset, .opened_at = time_of(first)};
    log.segments.push_back(step.segment());
    record(step);
  }

  void place(StoredLog& log, std::span<const Batch> batches, bool journalled_whole) {
    auto& segment = log.segments.back();
    if (!journalled_whole) {
      StoreState::write_segment(files_, log, segment, batches);
      segment.has_only_copy_unsynced = log.has_only_copy_unsynced = true;
    } else if (segment.size - segment.written >= state_.limits.write_behind_bytes && may_write_segments()) {
      StoreState::write_segment(files_, log, segment, batches);
    } else {
      for (const auto& batch : batches)
        segment.buffer.insert(segment.buffer.end(), batch.bytes.data(), batch.bytes.data() + batch.bytes.size());
    }
  }

  void apply(const log_change::MarkHighWatermark& mark) {
    auto* log = find(partition_);
    if (log == nullptr) return;
    const auto before = log->high_watermark;
    log->set_high_watermark(mark.offset);
    if (log->high_watermark == before) return;
    log->settle(state_.limits.unsettled_batches);
    record(journalled::HighWatermark{.offset = log->high_watermark});
  }

  void apply(const log_change::MarkCleanedEverywhere& mark) {
    if (auto* log = find(partition_)) log->cleaned_everywhere = mark.offset;
  }

  void apply(const log_change::Truncate& truncate) {
    auto* log = find(partition_);
    if (log == nullptr || truncate.end >= log->end()) return;
    const auto old_end = log->end();
    try {
      LogReading reading(files_, *log, state_.limits);
      cut(*log, reading, reading.locate_cut(truncate.end));
    } catch (const DamagedLog&) {
      if (!cut_at_damage(*log, old_end)) throw;
    }
  }

  void apply(const log_change::CutDamage& /*cut*/) {
    if (auto* log = find(partition_)) cut_at_damage(*log, log->end());
  }

  bool cut_at_damage(StoredLog& log, Offset old_end) {
    LogReading reading(files_, log, state_.limits);
    auto damage = reading.find_damage();
    if (!damage) return false;
    damage->at.offset = std::max(damage->at.offset, log.start());  // Deleted records stay deleted.
    cut(log, reading, damage->at);
    state_.note_damage(partition_, damage->message, old_end);
    damaged_[partition_] = std::move(damage->message);
    return true;
  }

  void cut(StoredLog& log, LogReading& reading, const LogPosition& at) {
    const auto first_affected = at.offset > log.start() ? at.segment : 0;
    for (auto index = first_affected; index < log.segments.size(); ++index)
      trim(log, log.segments[index], index == at.segment && at.offset > log.start() ? at.position : 0);
    record_durably(reading.cut(at));
  }

  void apply(const log_change::AdvanceStart& advance) {
    if (const auto* known = find(partition_); advance.start <= (known == nullptr ? 0 : known->start())) return;
    auto& log = find_or_create();
    for (const auto& segment : std::span(log.segments).first(log.segment_after(advance.start))) trim(log, segment, 0);
    log.advance_start(advance.start);
    record_durably(journalled::Start{.offset = advance.start});
  }

  void apply(const log_change::Remove& /*remove*/) {
    configurations_.erase(partition_);
    const auto* log = find(partition_);
    if (log == nullptr) return;
    if (log->has_directory) trims_.emplace_back(log->directory_path(), 0);
    state_.manifest.logs.erase(partition_);
    record_durably(journalled::Remove{});
  }

  void trim(const StoredLog& log, const Segment& segment, std::uint64_t size) {
    if (size >= segment.written) return;
    trims_.emplace_back(log.path_of(segment), size);
    if (size == 0) trims_.emplace_back(log.index_path_of(segment), 0);
  }

  FileSystem& files_;
  StoreState& state_;
  Configurations& configurations_;
  const TopicSettings& defaults_;
  Timestamp now_;

  PartitionId partition_;
  bool sync_ = false;
  std::vector<PartitionId> to_sync_;
  std::map<PartitionId, std::string> damaged_;
  std::vector<std::pair<std::string, std::uint64_t>> trims_;  // Paths with the size to keep. 0 removes.
};

// The slow half of a checkpoint.
struct Checkpoint {
  struct File {
    std::string path;
    bool is_new = false;
  };

  std::vector<File> unsynced;
  std::uint64_t generation = 0;
  Bytes manifest;
  std::shared_ptr<Health> health;

  void operator()(FileSystem& files) const {
    try {
      sync_files(files);
      Journal::write_checkpoint(files, generation, manifest.span());
    } catch (const IoError& error) {
      health->fail(error);
      throw;
    }
    health->checkpointing = false;
  }

  void sync_files(FileSystem& files) const {
    std::string synced_directory;
    for (const auto& file : unsynced) {
      try {
        files.sync(file.path);
        if (auto directory = parent_directory(file.path); file.is_new && directory != synced_directory) {
          files.sync_directory(directory);
          synced_directory = std::move(directory);
        }
      } catch (const IoError&) {
        // A commit may have removed the file since, and then the journal says so.
        if (files.size(file.path)) throw;
      }
    }
    if (synced_directory.empty()) return;
    files.sync_directory(logs_directory);
    files.sync_directory("");
  }
};

}  // namespace

struct LogStore::State : StoreState {
  NodeId broker = no_node;
  SharedSettings settings;
  Configurations configurations;
  std::shared_ptr<Health> health = std::make_shared<Health>();
  bool recovered = false;
  Timestamp last_commit_time = no_timestamp;

  void require_healthy(FileSystem& files) const {
    // A commit may be the first to tell of a checkpoint's failure, and the cause decides what is done about it.
    if (health->failed) throw IoError(health->cause);
    if (!recovered) throw IoError("the logs in " + files.display("") + " have not been recovered");
  }

  // After a failure, memory may be ahead of the disk.
  void change(FileSystem& files, const auto& work) {
    require_healthy(files);
    try {
      work();
    } catch (const IoError& error) {
      health->fail(error);
      throw;
    }
  }

  // Nothing for a log that no replica has opened.
  [[nodiscard]] const TopicSettings* settings_of(const PartitionId& partition) const {
    const auto found = configurations.find(partition);
    return found == configurations.end() ? nullptr : found->second.settings.get();
  }

  // Journals one step by itself, whatever a failed commit has left behind.
  void record_alone(FileSystem& files, const PartitionId& partition, journalled::Step step) {
    entry.clear();
    entry.add(partition, std::move(step));
    entry.write(files, journal, true);
  }

  template <class Result>
  ReadPlan<Result> plan(FileSystem& files, const PartitionId& partition, const auto& make_plan) {
    require_healthy(files);
    const auto found = manifest.logs.find(partition);
    if (found == manifest.logs.end()) return [](FileSystem& /*files*/) { return Result(); };
    return make_plan(LogReading(files, found->second, limits));
  }

  // Writes out what is too big to stay in the checkpoint, and lists the files that it will vouch for.
  void prepare_for_checkpoint(FileSystem& files, StoredLog& log, std::size_t kept_bytes_max, Checkpoint& checkpoint) {
    for (auto& segment : log.segments) {
      if (segment.buffer.size() > kept_bytes_max || &segment != &log.segments.back())
        write_segment(files, log, segment);
      if (std::exchange(segment.changed_since_checkpoint, false))
        checkpoint.unsynced.push_back({log.path_of(segment), std::exchange(segment.made_since_checkpoint, false)});
      if (LogReading(files, log, limits).file_index(segment))
        checkpoint.unsynced.push_back({log.index_path_of(segment), false});
      segment.index.unload();
    }
    if (const auto expiration = settings->topic_defaults.producer_lifetime(log.settled.producers.all().size()).count();
        expiration > 0 && last_commit_time >= 0)
      log.settled.producers.expire(last_commit_time - expiration);
  }
};

LogStore::LogStore(NodeId broker, SharedSettings settings, const LogStoreLimits& limits)
    : state_(std::make_unique<State>()) {
  state_->broker = broker;
  state_->settings = std::move(settings);
  state_->limits = limits;
}

LogStore::~LogStore() = default;

RecoveredStore LogStore::recover(FileSystem& files, Uuid fresh_id) {
  INVARIANT(!state_->recovered);
  auto store = recover_store(files, *state_, state_->broker, fresh_id);
  state_->recovered = true;
  return store;
}

void LogStore::set_cluster_id(FileSystem& files, const std::string& cluster_id) {
  state_->change(files, [&] {
    if (std::exchange(state_->identity.cluster_id, cluster_id) != cluster_id) state_->write_identity(files);
  });
}

void LogStore::forget_damage(FileSystem& files, const std::optional<PartitionId>& only) {
  state_->change(files, [&] {
    const auto is_meant = [&only](const auto& entry) { return !only || entry.first == *only; };
    if (std::erase_if(state_->manifest.damaged, is_meant) == 0) return;
    state_->record_alone(files, only.value_or(PartitionId()), journalled::ForgetDamage{});
  });
}

std::optional<std::string> LogStore::find_damage(FileSystem& files, const PartitionId& partition) {
  const auto found = state_->manifest.logs.find(partition);
  if (found == state_->manifest.logs.end()) return std::nullopt;
  const auto damage = LogReading(files, found->second, state_->limits).find_damage();
  return damage ? std::optional(damage->message) : std::nullopt;
}

void LogStore::mark_damaged(FileSystem& files, const PartitionId& partition) {
  const auto found = state_->manifest.logs.find(partition);
  if (found != state_->manifest.logs.end() && !std::exchange(found->second.suspect, true))
    state_->record_alone(files, partition, journalled::Suspect{});
}

std::map<PartitionId, std::string> LogStore::commit(FileSystem& files, std::span<const LogChange> changes,
                                                    Timestamp now) {
  Commit commit(files, *state_, state_->configurations, state_->settings->topic_defaults, now);
  state_->change(files, [&] {
    state_->last_commit_time = now;
    try {
      commit.run(changes);
    } catch (const DamagedLog&) {
      // Or the same truncation would meet the same damage after every restart.
      state_->record_alone(files, commit.partition(), journalled::Suspect{});
      throw;
    }
  });
  return commit.damaged();
}

LogSummary LogStore::summary(const PartitionId& partition) const {
  const auto found = state_->manifest.logs.find(partition);
  return found == state_->manifest.logs.end() ? LogSummary() : found->second.summary();
}

RecoveredLog LogStore::reopen(const PartitionId& partition) const { return state_->recovered_log(partition); }

bool LogStore::holds(const PartitionId& partition) const {
  return state_->configurations.contains(partition) || state_->manifest.logs.contains(partition);
}

std::uint64_t LogStore::size(const PartitionId& partition) const {
  const auto found = state_->manifest.logs.find(partition);
  if (found == state_->manifest.logs.end()) return 0;
  std::uint64_t bytes = 0;
  for (const auto& segment : found->second.segments) bytes += segment.size;
  return bytes;
}

ReadPlan<std::vector<Batch>> LogStore::plan_read(FileSystem& files, const PartitionId& partition, Offset offset,
                                                 Offset limit, std::size_t max_bytes) {
  return state_->plan<std::vector<Batch>>(
      files, partition, [&](LogReading reading) { return reading.plan_read(offset, limit, max_bytes); });
}

ReadPlan<std::optional<TimestampMatch>> LogStore::plan_timestamp_search(FileSystem& files, const PartitionId& partition,
                                                                        std::optional<Timestamp> timestamp,
                                                                        Offset limit) {
  return state_->plan<std::optional<TimestampMatch>>(files, partition, [&](LogReading reading) {
    return timestamp ? reading.plan_search(*timestamp, limit) : reading.plan_search_for_largest(limit);
  });
}

std::vector<std::pair<PartitionId, Offset>> LogStore::expired(Timestamp now) const {
  std::vector<std::pair<PartitionId, Offset>> starts;
  for (const auto& [partition, log] : state_->manifest.logs) {
    const auto* settings = state_->settings_of(partition);
    const auto start = settings != nullptr ? retained_start(log, *settings, now) : 0;
    if (start > log.start()) starts.emplace_back(partition, start);
  }
  return starts;
}

std::optional<PlannedCleaning> LogStore::plan_cleaning(std::optional<PartitionId> previous, Timestamp now) {
  auto& manifest = state_->manifest;
  for (auto next = previous ? manifest.logs.upper_bound(*previous) : manifest.logs.begin(); next != manifest.logs.end();
       ++next) {
    auto& [partition, log] = *next;
    const auto* settings = log.segments.size() > 1 ? state_->settings_of(partition) : nullptr;
    if (settings == nullptr) continue;
    if (auto pass = CleaningPass::plan(log, *settings, state_->limits, now, manifest.next_serial)) {
      return PlannedCleaning{partition, std::make_shared<CleaningPass>(std::move(*pass))};
    }
  }
  return std::nullopt;
}

Offset LogStore::finish_cleaning(FileSystem& files, const PlannedCleaning& cleaning) {
  const auto found = state_->manifest.logs.find(cleaning.partition);
  auto* log = found == state_->manifest.logs.end() ? nullptr : &found->second;
  state_->change(files, [&] {
    auto unwanted = cleaning.pass->written_paths();
    if (log == nullptr && !unwanted.empty()) unwanted = {parent_directory(unwanted.front())};
    if (const auto replacement = log != nullptr ? cleaning.pass->outcome(*log) : std::nullopt) {
      unwanted.clear();
      for (const auto& segment : std::span(log->segments).first(replacement->replaced_count)) {
        if (segment.written > 0) unwanted.insert(unwanted.end(), {log->path_of(segment), log->index_path_of(segment)});
      }
      state_->record_alone(files, cleaning.partition, *replacement);
      log->replace(*replacement);
      log->has_directory = log->has_directory || !replacement->segments.empty();
    }
    for (const auto& path : unwanted) files.remove(path);
  });
  return log != nullptr ? log->cleaned_end() : 0;
}

bool LogStore::wants_checkpoint() const {
  if (!state_->recovered || state_->health->failed || state_->health->checkpointing) return false;
  // A large checkpoint waits for more journal, so that its cost stays in proportion to what was written.
  return state_->journal.bytes_since_checkpoint() + state_->extra_replay_bytes >=
         std::max(state_->limits.replay_bytes, 2 * state_->checkpoint_bytes);
}

std::function<void(FileSystem&)> LogStore::begin_checkpoint(FileSystem& files) {
  constexpr std::size_t kept_bytes_total = std::size_t{16} << 20U;
  constexpr std::size_t kept_bytes_floor = 512;
  Checkpoint checkpoint{.health = state_->health};
  state_->change(files, [&] {
    INVARIANT(!state_->health->checkpointing.exchange(true));
    auto& logs = state_->manifest.logs;
    const auto share = std::max(kept_bytes_floor, kept_bytes_total / (logs.size() + 1));
    const auto kept_bytes_max = std::min(share, state_->limits.kept_buffer_bytes);
    for (auto& [partition, log] : logs) state_->prepare_for_checkpoint(files, log, kept_bytes_max, checkpoint);
    checkpoint.generation = state_->journal.roll(files);
    checkpoint.manifest = encode(state_->manifest);
    state_->checkpoint_bytes = checkpoint.manifest.size();
    state_->extra_replay_bytes = 0;
  });
  return checkpoint;
}

}  // namespace understudy
