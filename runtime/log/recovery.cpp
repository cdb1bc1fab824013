// Recovery has three steps, and a crash in any of them leaves a directory that recovers the same way.
//
// 1. Replay the checkpoint and the journal in memory.
// 2. Compare the segment files with the batches that were replayed, and cut each log at the first that is lost.
// 3. Once those cuts are in the journal, trim or remove whatever the manifest does not count.
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "protocol/malformed.hpp"
#include "runtime/log/log_reading.hpp"
#include "runtime/log/store_state.hpp"
#include "runtime/log/stored_file.hpp"

namespace understudy {
namespace {

// A batch that the last checkpoint did not find in a synced file.
struct ReplayedBatch {
  std::uint64_t position = 0;
  Offset base_offset = 0;
  std::uint32_t size = 0;
  bool whole = true;
  Bytes bytes;  // Its outline, unless whole.
};

struct ReplayedLog {
  std::map<std::uint64_t, std::vector<ReplayedBatch>> batches;  // By their segment's serial.
  Offset synced_end = 0;                                        // A loss below this is damage.
};

struct Loss {
  LogPosition at;
  std::string message;
  bool is_damage = false;
};

class Replayer {
 public:
  explicit Replayer(StoreState& state) : state_(state) {}

  void load_checkpoint(const Bytes& bytes) {
    state_.manifest = decode_manifest(bytes.span());
    state_.checkpoint_bytes = bytes.size();
  }

  void apply_entry(const Bytes& bytes) {
    auto entry = decode_entry(bytes);
    payload_ = std::move(entry.payload);
    for (const auto& step : entry.steps) {
      partition_ = step.partition;
      std::visit([this](const auto& kind) { apply(kind); }, step.step);
    }
  }

  // Call it first before the log changes.
  ReplayedLog& replayed(const PartitionId& partition, const StoredLog& log) {
    const auto [found, is_new] = replayed_.try_emplace(partition);
    if (is_new) found->second.synced_end = log.end();
    return found->second;
  }

  [[nodiscard]] ReplayedLog take(const PartitionId& partition, const StoredLog& log) {
    auto node = replayed_.extract(partition);
    return node ? std::move(node.mapped()) : ReplayedLog{.synced_end = log.end()};
  }

 private:
  StoredLog& log() {
    const auto found = state_.manifest.logs.find(partition_);
    if (found == state_.manifest.logs.end()) throw Malformed("an entry names an unknown log");
    return found->second;
  }

  void apply(const journalled::Create& create) { state_.manifest.logs[partition_].directory = create.directory; }

  void apply(const journalled::Roll& roll) {
    log().segments.push_back(roll.segment());
    note_serial(roll.serial);
  }

  void note_serial(std::uint64_t serial) {
    state_.manifest.next_serial = std::max(state_.manifest.next_serial, serial + 1);
  }

  void apply(const LogReplacement& replacement) {
    if (replacement.replaced_count > log().segments.size()) throw Malformed("a cleaning lies past its log");
    log().replace(replacement);
    for (const auto& segment : replacement.segments) note_serial(segment.serial);
  }

  void apply(const journalled::Append& append) {
    auto& target = log();
    auto& history = replayed(partition_, target);
    for (std::uint64_t count = 0; count < append.batch_count; ++count) {
      const auto batch = take_batch(append.whole);
      const auto& header = batch.header;
      if (target.segments.empty() || header.base_offset < target.end()) throw Malformed("a batch is out of place");
      const auto& segment = target.segments.back();
      history.batches[segment.serial].push_back(
          {segment.size, header.base_offset, header.size, append.whole, batch.bytes});
      target.append(batch, state_.limits.index_interval_bytes);
      state_.count_replay_of(header, append.whole);
    }
    if (append.synced) history.synced_end = target.end();
    // Nothing is settled yet, so that a lost tail can be cut off without reading the log.
    target.set_high_watermark(append.high_watermark);
  }

  void apply(const journalled::HighWatermark& mark) { log().set_high_watermark(mark.offset); }

  void apply(const LogCut& cut) {
    auto& target = log();
    if (cut.segment_count > target.segments.size() ||
        (cut.segment_count > 0 && cut.segment_size > target.segments[cut.segment_count - 1].size))
      throw Malformed("a truncation lies past its log");
    auto& history = replayed(partition_, target);
    history.synced_end = std::min(history.synced_end, cut.end);
    target.cut(cut);
    if (target.segments.empty()) return;
    auto& batches = history.batches[target.segments.back().serial];
    while (!batches.empty() && batches.back().position >= cut.segment_size) batches.pop_back();
  }

  void apply(const journalled::Start& start) { log().advance_start(start.offset); }

  void apply(const journalled::Remove& /*remove*/) {
    state_.manifest.logs.erase(partition_);
    replayed_.erase(partition_);
  }

  void apply(const journalled::Suspect& mark) {
    // A commit that failed marks its log, whose creation may have failed with it.
    if (state_.manifest.logs.contains(partition_)) log().suspect = mark.suspect;
  }

  void apply(const journalled::Damage& damage) { state_.manifest.damaged[partition_] = damage.warning; }

  void apply(const journalled::ForgetDamage& /*forget*/) {
    auto& damaged = state_.manifest.damaged;
    partition_.topic.is_zero() ? damaged.clear() : void(damaged.erase(partition_));
  }

  Batch take_batch(bool whole) {
    const auto header = read_batch_header(payload_.span());
    const auto size = !header ? 0 : whole ? header->size : outline_size(*header);
    if (!header || size > payload_.size()) throw Malformed("an entry lacks a batch");
    Batch batch{.header = *header, .bytes = payload_.slice(0, size)};
    payload_ = payload_.slice(size, payload_.size() - size);
    return batch;
  }

  StoreState& state_;
  std::map<PartitionId, ReplayedLog> replayed_;
  PartitionId partition_;
  Bytes payload_;
};

// Says whether a segment's file holds the batches that it should, taken in order.
class FileComparison {
 public:
  FileComparison(FileSystem& files, std::string path, std::uint64_t size)
      : files_(files), path_(std::move(path)), size_(size) {}

  [[nodiscard]] bool holds(const ReplayedBatch& batch) {
    if (batch.position + batch.size > size_) return false;
    if (batch.position + batch.size > chunk_position_ + chunk_.size()) {
      const auto wanted = std::max<std::uint64_t>(batch.size, SegmentReader::scan_chunk_bytes);
      chunk_position_ = batch.position;
      chunk_ = files_.read(path_, chunk_position_, std::min(wanted, size_ - chunk_position_));
      if (chunk_.size() < batch.size) return false;
    }
    const auto stored = chunk_.slice(batch.position - chunk_position_, batch.size);
    if (!stored.text().starts_with(batch.bytes.text())) return false;
    if (batch.whole) return true;
    const auto header = read_batch_header(stored.span());
    return header && checksum_holds({.header = *header, .bytes = stored});
  }

 private:
  FileSystem& files_;
  std::string path_;
  std::uint64_t size_;
  Bytes chunk_;
  std::uint64_t chunk_position_ = 0;
};

class Recovery {
 public:
  Recovery(FileSystem& files, StoreState& state) : files_(files), state_(state), replayer_(state) {}

  RecoveredStore run(NodeId broker, Uuid fresh_id) {
    RecoveredStore store;
    if (const auto damage = open(broker, fresh_id)) store.warnings.push_back(start_afresh(*damage, fresh_id));

    const auto directories = files_.list(logs_directory);
    for (auto& [partition, log] : state_.manifest.logs) {
      log.has_directory = std::ranges::binary_search(directories, log.directory);
      reconcile(partition, log);
    }
    state_.entry.write(files_, state_.journal, true);
    remove_strays(directories);

    store.cluster_id = state_.identity.cluster_id;
    store.directory_id = state_.identity.directory_id;
    store.logs.reserve(state_.manifest.logs.size());
    for (const auto& [partition, log] : state_.manifest.logs) store.logs.push_back(state_.recovered_log(partition));
    for (const auto& [partition, warning] : state_.manifest.damaged) {
      store.damaged.push_back(partition);
      store.warnings.push_back(warning);
    }
    return store;
  }

 private:
  [[nodiscard]] std::optional<StoreIdentity> read_identity() const {
    const auto file = read_stored_file(files_, identity_name);
    if (!file) return std::nullopt;
    try {
      return decode_identity(file->body.span());
    } catch (const Malformed&) {
      return std::nullopt;
    }
  }

  // Gives the damage, if the manifest cannot be trusted.
  std::optional<std::string> open(NodeId broker, Uuid fresh_id) {
    const auto stored = read_identity();
    if (stored && stored->broker != broker) {
      throw IoError(fmt::format("{} holds the data of broker {}, not broker {}", files_.display(""),
                                raw(stored->broker), raw(broker)));
    }
    state_.identity = stored.value_or(StoreIdentity{.broker = broker, .directory_id = fresh_id});
    if (!state_.identity.abandoning.empty()) return state_.identity.abandoning;

    const auto names = files_.list("");
    const bool has_logs = std::ranges::binary_search(names, std::string(logs_directory));
    const bool had_identity = std::ranges::binary_search(names, std::string(identity_name));
    if (std::ranges::none_of(names, Journal::owns) && (had_identity || has_logs))
      return "the journal in " + files_.display("") + " is missing";

    auto damage =
        state_.journal.open(files_, {.checkpoint = [this](const Bytes& bytes) { replayer_.load_checkpoint(bytes); },
                                     .entry = [this](const Bytes& bytes) { replayer_.apply_entry(bytes); }});
    if (damage || stored) return damage;
    // A new directory gets its journal first, so an empty journal alone is a first start that was interrupted.
    const bool replayed = state_.checkpoint_bytes + state_.journal.bytes_since_checkpoint() > 0;
    if (replayed || has_logs || had_identity) return describe_unreadable(files_, identity_name);
    state_.write_identity(files_);
    return std::nullopt;
  }

  // Gives the warning.
  std::string start_afresh(const std::string& damage, Uuid fresh_id) {
    // The old id goes first: with only some files moved, the rest could pass for a healthy directory.
    state_.identity.directory_id = fresh_id;
    state_.identity.abandoning = damage;
    state_.write_identity(files_);

    const auto names = files_.list("");
    std::string prefix;
    const auto has_prefix = [&prefix](const std::string& name) { return name.starts_with(prefix); };
    for (int number = 1; prefix.empty() || std::ranges::any_of(names, has_prefix); ++number)
      prefix = fmt::format("damaged-{}.", number);
    for (const auto& name : names)
      if (name == logs_directory || Journal::owns(name)) files_.rename(name, prefix + name);

    state_.manifest = {};
    state_.checkpoint_bytes = state_.extra_replay_bytes = 0;
    if (const auto failure = state_.journal.open(files_, {})) throw IoError(*failure);
    state_.identity.abandoning.clear();
    state_.write_identity(files_);
    return fmt::format("{}; this broker starts with no logs, and its old files are kept as {}*", damage,
                       files_.display(prefix));
  }

  void reconcile(const PartitionId& partition, StoredLog& log) {
    auto history = replayer_.take(partition, log);
    std::optional<Loss> loss;
    for (std::size_t index = 0; index < log.segments.size() && !loss; ++index) loss = match_file(log, index, history);
    if (loss || log.suspect) cut_at_first_loss(partition, log, std::move(loss));
    if (std::exchange(log.suspect, false)) state_.entry.add(partition, journalled::Suspect{.suspect = false});

    state_.sync_only_copies(files_, log);
    if (history.synced_end < log.end() && !log.segments.empty())
      state_.entry.add(partition, journalled::Append{.synced = true, .high_watermark = log.high_watermark});
    log.settle(state_.limits.unsettled_batches);
  }

  // Finds how much of the segment its file holds, and puts the rest in its buffer. At a loss, the segment ends there.
  std::optional<Loss> match_file(StoredLog& log, std::size_t index, ReplayedLog& history) {
    auto& segment = log.segments[index];
    const auto path = log.has_directory || segment.written > 0 ? log.path_of(segment) : std::string();
    const auto file_size = log.has_directory ? files_.size(path).value_or(0) : 0;
    if (file_size < segment.written) {
      // The full check will find the last whole batch.
      segment.cut(segment.written);
      return Loss{.at = {.segment = index, .offset = segment.base}, .is_damage = true};
    }

    FileComparison file(files_, path, file_size);
    if (const auto size = static_cast<std::uint32_t>(segment.buffer.size());
        size > 0 && file_size > segment.written &&
        file.holds({.position = segment.written, .size = size, .bytes = Bytes::copy_of(segment.buffer)})) {
      segment.note_written(size);
      segment.buffer.clear();
    }
    const auto batches = history.batches.find(segment.serial);
    if (batches == history.batches.end()) return std::nullopt;
    for (const auto& batch : batches->second) {
      if (segment.buffer.empty() && file.holds(batch)) {
        segment.note_written(batch.size);
        if (!batch.whole && batch.base_offset >= history.synced_end)
          segment.has_only_copy_unsynced = log.has_only_copy_unsynced = true;
      } else if (batch.whole) {
        segment.buffer.insert(segment.buffer.end(), batch.bytes.span().begin(), batch.bytes.span().end());
      } else {
        segment.cut(batch.position);
        const auto where = files_.size(log.path_of(segment)) ? fmt::format(" is damaged from byte {}", segment.written)
                                                             : std::string(" is missing");
        return Loss{.at = {.segment = index, .position = batch.position, .offset = batch.base_offset},
                    .message = files_.display(log.path_of(segment)) + where,
                    .is_damage = batch.base_offset < history.synced_end};
      }
    }
    return std::nullopt;
  }

  void cut_at_first_loss(const PartitionId& partition, StoredLog& log, std::optional<Loss> loss) {
    LogReading reading(files_, log, state_.limits);
    const auto cut_at = [&](LogPosition at) {
      at.offset = std::max(at.offset, log.start());  // Deleted records stay deleted.
      state_.entry.add(partition, reading.cut(at));
    };
    if (loss) log.segments.resize(loss->at.segment + 1);
    if (loss && !loss->is_damage && !log.suspect) {
      try {
        cut_at(loss->at);
        return;
      } catch (const DamagedLog&) {  // NOLINT(bugprone-empty-catch)
        // There is damage before the lost tail. The full check finds it again.
      }
    }
    if (auto damage = reading.find_damage())
      loss = {.at = damage->at, .message = std::move(damage->message), .is_damage = true};
    if (!loss) return;
    const auto old_end = log.end();
    cut_at(loss->at);
    if (loss->is_damage) state_.note_damage(partition, loss->message, old_end);
  }

  // Files that are not the store's own are left alone.
  void remove_strays(const std::vector<std::string>& directories) {
    std::set<std::string_view> in_use;
    for (const auto& [partition, log] : state_.manifest.logs) {
      if (!log.has_directory) continue;
      in_use.insert(log.directory);
      trim_files(log);
    }
    for (const auto& name : directories)
      if (!in_use.contains(name) && is_log_directory_name(name)) files_.remove(logs_directory + ('/' + name));
  }

  void trim_files(const StoredLog& log) {
    std::set<std::string> in_use;
    for (const auto& segment : log.segments) {
      if (segment.written == 0) continue;
      in_use.insert({segment.file_name(), segment.index_name()});
      if (const auto path = log.path_of(segment); files_.size(path) > segment.written)
        files_.truncate(path, segment.written);
    }
    const auto directory = log.directory_path() + '/';
    for (const auto& name : files_.list(log.directory_path()))
      if (!in_use.contains(name) && (name.ends_with(".log") || name.ends_with(".index")))
        files_.remove(directory + name);
  }

  FileSystem& files_;
  StoreState& state_;
  Replayer replayer_;
};

}  // namespace

RecoveredStore recover_store(FileSystem& files, StoreState& state, NodeId broker, Uuid fresh_id) {
  return Recovery(files, state).run(broker, fresh_id);
}

}  // namespace understudy
