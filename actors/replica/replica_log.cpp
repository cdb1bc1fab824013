#include "actors/replica/replica_log.hpp"

#include "protocol/invariant.hpp"
#include "runtime/reports/probe.hpp"

namespace understudy {
namespace {

// Followers that are further behind than this read from the disk.
constexpr std::size_t uncommitted_tail_bytes_max = 64 << 20;

}  // namespace

ReplicaLog::ReplicaLog(Context& context, RecoveredLog recovered, std::size_t directory)
    : context_(context),
      store_(store_address(context.node(), directory)),
      summary_(std::move(recovered.summary)),
      stored_start_(summary_.start),
      stored_end_(summary_.end),
      cleaned_end_(recovered.cleaned_end),
      high_watermark_(std::clamp(recovered.high_watermark, summary_.start, summary_.end)),
      stored_high_watermark_(high_watermark_),
      change_tag_(context.random().next() >> 1 | 1),
      start_tag_(change_tag_ + 1),
      last_read_tag_(start_tag_) {
  context_.observer().log_opened(id(), start(), end());
  context_.observer().log_summarised(id(), summary_);
}

void ReplicaLog::change(decltype(LogChange::change) change, Tag tag) {
  context_.send(store_, LogChange{id().partition, std::move(change)}, tag);
}

void ReplicaLog::configure(std::string topic, std::shared_ptr<const TopicSettings> settings) {
  name_ = fmt::format("{}-{}", topic, id().partition.index);
  settings_ = settings;
  change(log_change::Configure{std::move(topic), std::move(settings)});
}

void ReplicaLog::append(std::vector<Batch> batches) {
  INVARIANT(!being_cut_);
  for (const auto& batch : batches) {
    INVARIANT(batch.header.base_offset >= end());
    summary_.append(batch);
    tail_.add(batch);
    context_.observer().appended(id(), batch);
  }
  stored_high_watermark_ = high_watermark_;
  change(log_change::Append{std::move(batches), high_watermark_}, change_tag_);
}

void ReplicaLog::store_high_watermark() {
  if (std::exchange(stored_high_watermark_, high_watermark_) == high_watermark_) return;
  change(log_change::MarkHighWatermark{high_watermark_});
}

void ReplicaLog::advance_start(Offset offset) {
  offset = std::min(offset, high_watermark_);
  if (offset <= start()) return;
  summary_.advance_start(offset);
  context_.observer().truncated(id(), start(), end());
  change(log_change::AdvanceStart{offset}, start_tag_);
}

void ReplicaLog::raise_cleaned_everywhere(Offset offset) {
  if (offset <= cleaned_everywhere_) return;
  cleaned_everywhere_ = offset;
  change(log_change::MarkCleanedEverywhere{offset});
}

void ReplicaLog::on(LogCleaned& cleaned, const Sender& /*sender*/) {
  context_.observer().reached(Probe::log_compacted);
  cleaned_end_ = std::min(cleaned.end, end());
  trim_tail(SIZE_MAX, cleaned_end_);
  producers().transactions().truncate_start(std::min(cleaned.aborted_gone_below, high_watermark_));
}

void ReplicaLog::truncate(Offset end) {
  being_cut_ = true;
  change(log_change::Truncate{end}, change_tag_);
}

void ReplicaLog::restart_at(Offset start) {
  context_.observer().reached(Probe::follower_restarted_past_its_end);
  being_cut_ = true;
  // Emptying it first drops what it knew of producers and epochs, which the gap makes stale.
  change(log_change::Truncate{summary_.start});
  change(log_change::AdvanceStart{start});
  // This cuts nothing, but its answer describes the log.
  change(log_change::Truncate{start}, change_tag_);
}

void ReplicaLog::on(LogAppended& appended, const Sender& sender) {
  if (sender.tag == change_tag_) stored_end_ = appended.end;
}

void ReplicaLog::on(LogStartMoved& moved, const Sender& sender) {
  if (sender.tag == start_tag_) stored_start_ = moved.start;
}

void ReplicaLog::on(LogRewritten& rewritten, const Sender& sender) {
  if (sender.tag != change_tag_) return;
  being_cut_ = false;
  summary_ = std::move(rewritten.summary);
  tail_ = {};
  stored_start_ = start();
  stored_end_ = end();
  cleaned_end_ = std::min(cleaned_end_, end());
  cleaned_everywhere_ = std::min(cleaned_everywhere_, end());
  high_watermark_ = std::clamp(high_watermark_, start(), end());
  context_.observer().truncated(id(), start(), end());
  context_.observer().log_summarised(id(), summary_);
  abandon_reads();
}

void ReplicaLog::read(Offset offset, Offset limit, std::size_t max_bytes, ReadDone done) {
  auto batches = offset < limit ? tail_.read(offset, limit, max_bytes) : std::vector<Batch>();
  if (!batches) return ask_store(ReadLog{offset, std::min(limit, stored_end_), max_bytes}, std::move(done));
  LogRead read{.batches = std::move(*batches)};
  done(&read);
}

void ReplicaLog::search(std::optional<Timestamp> timestamp, Offset limit, ReadDone done) {
  ask_store(SearchLog{timestamp, std::min(limit, stored_end_)}, std::move(done));
}

void ReplicaLog::ask_store(Message request, ReadDone done) {
  reads_.emplace(++last_read_tag_, std::move(done));
  context_.send(store_, std::move(request), last_read_tag_);
}

void ReplicaLog::abandon_reads() {
  for (const auto& [tag, done] : std::exchange(reads_, {})) done(nullptr);
}

void ReplicaLog::on(LogRead& read, const Sender& sender) {
  const auto pending = reads_.extract(sender.tag);
  if (!pending) return;
  if (read.failure.empty()) return pending.mapped()(&read);
  if (read.damaged) {
    damage_ = std::move(read.failure);
  } else {
    context_.send(store_, DirectoryFailed{std::move(read.failure)});
  }
  pending.mapped()(nullptr);
}

void ReplicaLog::trim_tail(std::size_t keep_bytes, Offset older_than) {
  while (!tail_.empty() && tail_.oldest().end_offset() <= stored_end_) {
    const auto oldest_end = tail_.oldest().end_offset();
    const auto bytes_max = oldest_end <= high_watermark_ ? keep_bytes : uncommitted_tail_bytes_max;
    if (oldest_end > older_than && tail_.bytes() <= bytes_max) return;
    tail_.drop_oldest();
  }
  if (tail_.empty() && older_than > 0) tail_ = {};
}

}  // namespace understudy
