#include "runtime/log/cleaner.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "protocol/records/record.hpp"

namespace understudy {
namespace {

constexpr std::size_t key_overhead_bytes = 80;
constexpr std::size_t write_chunk_bytes = 1 << 20;

Timestamp newest_time(const Segment& segment) {
  return segment.max_timestamp >= 0 ? segment.max_timestamp : segment.opened_at;
}

// Tells, for batches taken in order, which belong to aborted transactions.
class AbortedBatches {
 public:
  explicit AbortedBatches(const std::vector<AbortedTransaction>& transactions) {
    for (const auto& each : transactions)
      markers_.emplace(std::pair(each.producer_id, each.marker_offset), each.first_offset);
  }

  [[nodiscard]] bool contains(const BatchHeader& batch) const {
    if (!batch.is_transactional()) return false;
    const auto next = markers_.lower_bound({batch.producer_id, batch.base_offset});
    return next != markers_.end() && next->first.first == batch.producer_id && next->second <= batch.base_offset;
  }

 private:
  std::map<std::pair<ProducerId, Offset>, Offset> markers_;  // Each with its transaction's first offset.
};

struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>()(key); }
};

}  // namespace

Offset retained_start(const StoredLog& log, const TopicSettings& settings, Timestamp now) {
  auto start = log.start();
  if (!settings.deletes) return start;
  std::uint64_t bytes = 0;
  for (const auto& segment : log.segments) bytes += segment.size;
  for (const auto& segment : log.segments) {
    bytes -= segment.size;
    const bool too_old = settings.retention_ms >= 0 && now - newest_time(segment) > settings.retention_ms;
    const bool too_much = settings.retention_bytes >= 0 && std::cmp_greater_equal(bytes, settings.retention_bytes);
    if (segment.end > log.high_watermark || !(too_old || too_much)) break;
    start = segment.end;
  }
  return start;
}

std::optional<CleaningPass> CleaningPass::plan(const StoredLog& log, const TopicSettings& settings,
                                               const LogStoreLimits& limits, Timestamp now,
                                               std::uint64_t& next_serial) {
  if (!settings.compacts() || log.segments.size() < 2) return std::nullopt;
  const auto summary = log.summary();
  const auto stable = summary.producers.transactions().last_stable_offset(log.high_watermark);
  const auto cleaned = log.cleaned_end();

  CleaningPass pass;
  std::uint64_t bytes = 0;
  std::uint64_t dirty_bytes = 0;
  bool overdue = false;
  for (const auto& segment : std::span(log.segments).first(log.segments.size() - 1)) {
    const bool dirty = segment.end > cleaned;
    const bool too_new =
        settings.min_compaction_lag_ms > 0 && now - newest_time(segment) < settings.min_compaction_lag_ms;
    if (dirty && (segment.end > stable || too_new)) break;
    pass.sources_.push_back(log.extent(segment, segment.first_entry()));
    bytes += segment.size;
    dirty_bytes += dirty ? segment.size : 0;
    overdue = overdue || (dirty && now - segment.opened_at > settings.max_compaction_lag_ms);
  }
  // Kafka goes by time alone, so a replica that is away for longer can miss a tombstone or a marker. Here each also
  // stays until every replica has cleaned past it.
  pass.expired_below_ = std::min(log.cleaned_by(now - settings.delete_retention_ms), log.cleaned_everywhere);
  const bool dirty_enough =
      static_cast<double>(dirty_bytes) > settings.min_cleanable_ratio * static_cast<double>(bytes);
  if (pass.sources_.empty() || !(dirty_enough || overdue || log.first_expiring < pass.expired_below_))
    return std::nullopt;

  pass.directory_ = log.directory_path();
  pass.cuts_ = log.cuts;
  pass.start_ = log.start();
  pass.cleaned_before_ = cleaned;
  pass.aborted_ = summary.producers.transactions().aborted_between(pass.start_, pass.sources_.back().end);
  for (const auto& [id, producer] : summary.producers.all()) {
    pass.producers_last_batches_.insert(producer.end_offset);
    if (!producer.recent.empty()) pass.producers_last_batches_.insert(producer.recent.back().end_offset);
  }
  pass.next_serial_ = std::exchange(next_serial, next_serial + pass.sources_.size());
  pass.segment_bytes_ = static_cast<std::uint64_t>(settings.segment_bytes);
  pass.limits_ = limits;
  pass.replacement_.mark = {.time = now, .retention_ms = settings.delete_retention_ms};
  return pass;
}

class CleaningPass::Rewrite {
 public:
  Rewrite(CleaningPass& pass, FileSystem& files)
      : pass_(pass), result_(pass.replacement_), files_(files), aborted_(pass.aborted_) {}

  void run() {
    result_.mark.end = find_latest_offsets();
    for (const auto& source : pass_.sources_) {
      if (source.offset >= result_.mark.end) break;
      ++result_.replaced_count;
      // Small neighbours are merged, and none is split.
      if (segment_ != nullptr && segment_->size + source.end_position() > pass_.segment_bytes_) close_segment();
      SegmentReader reader(files_, source);
      while (auto batch = reader.next()) {
        if (batch->header.end_offset() <= pass_.start_) continue;
        if (const auto kept = batch->header.base_offset < result_.mark.end ? clean(std::move(*batch)) : batch)
          write(*kept);
      }
    }
    close_segment();
    if (result_.segments.empty()) return;
    files_.sync_directory(pass_.directory_);
    files_.sync_directory(logs_directory);
    files_.sync_directory("");
  }

 private:
  // Gives the offset that it reached before its memory was full.
  Offset find_latest_offsets() {
    auto reached = std::min(pass_.cleaned_before_, pass_.sources_.back().end);
    std::size_t bytes = 0;
    for (const auto& source : pass_.sources_) {
      if (source.end <= reached) continue;
      SegmentReader reader(files_, source);
      while (const auto batch = reader.next()) {
        const auto& header = batch->header;
        if (header.end_offset() <= reached) continue;
        if (bytes >= pass_.limits_.cleaner_key_bytes) return reached;
        reached = header.end_offset();
        if (header.is_control() || aborted_.contains(header)) continue;
        for (const auto& record : read_records(*batch)) {
          if (!record.key) continue;
          const auto [entry, added] = latest_.insert_or_assign(std::string(record.key->text()), record.offset);
          if (added) bytes += entry->first.size() + key_overhead_bytes;
        }
      }
    }
    return reached;
  }

  // Some batches stay even when empty: a producer's last, so that a new replica learns its sequence; an epoch's first,
  // so that it learns the epoch; and the pass's last, so that a consumer can read to the end.
  bool must_stay(const BatchHeader& header) {
    return std::exchange(epoch_, header.leader_epoch) != header.leader_epoch ||
           header.end_offset() == result_.mark.end || pass_.producers_last_batches_.contains(header.end_offset());
  }

  // Notes what stays only because it has not expired yet.
  bool has_expired(Offset offset) {
    if (offset < pass_.expired_below_) return true;
    result_.first_expiring = std::min(result_.first_expiring, offset);
    return false;
  }

  std::optional<Batch> clean(Batch batch) {
    const auto& header = batch.header;
    const bool stays = must_stay(header);
    if (header.is_control()) {
      const bool ends_kept_batches = in_kept_transaction_.erase(header.producer_id) > 0;
      if (stays || ends_kept_batches || !has_expired(header.base_offset)) return batch;
      return std::nullopt;
    }
    auto records = aborted_.contains(header) ? std::vector<Record>() : read_records(batch);
    std::erase_if(records, [this](const Record& record) {
      if (!record.key) return true;
      const auto latest = latest_.find(record.key->text());
      if (latest != latest_.end() && latest->second > record.offset) return true;
      return !record.value && has_expired(record.offset);
    });
    if (records.empty() && !stays) return std::nullopt;
    if (header.is_transactional()) in_kept_transaction_.insert(header.producer_id);
    return std::ssize(records) == header.record_count ? batch : rebuild_batch(header, records);
  }

  void write(const Batch& batch) {
    if (segment_ == nullptr) {
      const auto base = batch.header.base_offset;
      segment_ = &result_.segments.emplace_back(
          Segment{.serial = pass_.next_serial_++, .base = base, .end = base, .opened_at = batch.header.max_timestamp});
      files_.make_directory(logs_directory);
      files_.make_directory(pass_.directory_);
    }
    segment_->append(batch.header, pass_.limits_.index_interval_bytes);
    unwritten_.insert(unwritten_.end(), batch.bytes.span().begin(), batch.bytes.span().end());
    if (unwritten_.size() >= write_chunk_bytes) flush();
  }

  void flush() {
    const ByteSpan part(unwritten_);
    files_.append(path(), segment_->written, {&part, 1});
    segment_->written = segment_->size;
    unwritten_.clear();
  }

  void close_segment() {
    if (segment_ == nullptr) return;
    flush();
    files_.sync(path());
    segment_ = nullptr;
  }

  [[nodiscard]] std::string path() const { return pass_.directory_ + '/' + segment_->file_name(); }

  CleaningPass& pass_;
  LogReplacement& result_;
  FileSystem& files_;
  AbortedBatches aborted_;
  std::unordered_map<std::string, Offset, KeyHash, std::equal_to<>> latest_;
  std::set<ProducerId> in_kept_transaction_;
  LeaderEpoch epoch_ = no_leader_epoch;
  Segment* segment_ = nullptr;
  std::vector<std::uint8_t> unwritten_;
};

void CleaningPass::run(FileSystem& files) {
  Rewrite(*this, files).run();
  finished_ = true;
}

std::optional<LogReplacement> CleaningPass::outcome(const StoredLog& log) const {
  const bool unchanged =
      log.cuts == cuts_ && !log.segments.empty() && log.path_of(log.segments.front()) == sources_.front().path;
  if (!finished_ || !unchanged) return std::nullopt;
  return replacement_;
}

std::vector<std::string> CleaningPass::written_paths() const {
  std::vector<std::string> paths;
  paths.reserve(replacement_.segments.size());
  for (const auto& segment : replacement_.segments) paths.push_back(directory_ + '/' + segment.file_name());
  return paths;
}

}  // namespace understudy
