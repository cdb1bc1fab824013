#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "actors/replica/log_tail.hpp"
#include "actors/replica/store_messages.hpp"
#include "runtime/context.hpp"
#include "runtime/observer.hpp"

namespace understudy {

// A replica's view of its log. Appends take effect at once and reach the store behind them.
class ReplicaLog {
 public:
  // Given nothing if the disk failed, or the log was cut while it was read.
  using ReadDone = std::function<void(LogRead*)>;

  ReplicaLog(Context& context, RecoveredLog recovered, std::size_t directory);

  [[nodiscard]] ReplicaId id() const { return {context_.node(), context_.self().partition()}; }
  // As users write it: orders-0.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Offset start() const { return summary_.start; }
  [[nodiscard]] Offset end() const { return summary_.end; }
  // A replica counts toward the high watermark only up to here.
  [[nodiscard]] Offset stored_end() const { return stored_end_; }
  [[nodiscard]] Offset high_watermark() const { return high_watermark_; }
  [[nodiscard]] Offset last_stable_offset() const {
    return std::max(start(), summary_.producers.transactions().last_stable_offset(high_watermark_));
  }
  [[nodiscard]] Offset stored_start() const { return stored_start_; }
  // How far compaction has come in this log, and in every replica's.
  [[nodiscard]] Offset cleaned_end() const { return cleaned_end_; }
  [[nodiscard]] Offset cleaned_everywhere() const { return cleaned_everywhere_; }
  [[nodiscard]] EpochCache& epochs() { return summary_.epochs; }
  [[nodiscard]] ProducerStates& producers() { return summary_.producers; }

  void configure(std::string topic, std::shared_ptr<const TopicSettings> settings);
  [[nodiscard]] const TopicSettings& settings() const { return *settings_; }

  void append(std::vector<Batch> batches);
  void raise_high_watermark(Offset offset) {
    high_watermark_ = offset;
    producers().transactions().settle(offset);
  }
  void store_high_watermark();
  // Never past the high watermark.
  void advance_start(Offset offset);
  void raise_cleaned_everywhere(Offset offset);

  // Until the store answers these two, `is_being_cut` holds and the log must be left alone.
  void truncate(Offset end);
  void restart_at(Offset start);
  [[nodiscard]] bool is_being_cut() const { return being_cut_; }

  // `done` is called before this returns if the batches are in memory.
  void read(Offset offset, Offset limit, std::size_t max_bytes, ReadDone done);
  void search(std::optional<Timestamp> timestamp, Offset limit, ReadDone done);
  // Ends the reads that are under way.
  void abandon_reads();

  // Gives the reason, once, after a read has met a bad batch.
  [[nodiscard]] std::optional<std::string> take_damage() { return std::exchange(damage_, std::nullopt); }
  void mark_for_next_start(std::string damage) { context_.send(store_, LogDamaged{std::move(damage)}); }

  // Lets go of stored batches: committed ones beyond `keep_bytes`, and any below `older_than`.
  void trim_tail(std::size_t keep_bytes, Offset older_than = 0);
  [[nodiscard]] bool is_at_rest() const { return tail_.empty() && stored_high_watermark_ == high_watermark_; }

  void on(LogAppended& appended, const Sender& sender);
  void on(LogStartMoved& moved, const Sender& sender);
  void on(LogRewritten& rewritten, const Sender& sender);
  void on(LogRead& read, const Sender& sender);
  void on(RetentionDue& due, const Sender& /*sender*/) { advance_start(due.start); }
  void on(LogDamaged& damage, const Sender& /*sender*/) { damage_ = std::move(damage.reason); }
  void on(LogCleaned& cleaned, const Sender& sender);

 private:
  void change(decltype(LogChange::change) change, Tag tag = 0);
  void ask_store(Message request, ReadDone done);

  Context& context_;
  Address store_;
  std::string name_;
  LogSummary summary_;
  std::shared_ptr<const TopicSettings> settings_;
  LogTail tail_;
  Offset stored_start_;
  Offset stored_end_;
  Offset cleaned_end_;
  Offset cleaned_everywhere_ = 0;
  Offset high_watermark_;
  Offset stored_high_watermark_;
  bool being_cut_ = false;
  std::optional<std::string> damage_;
  // Random, so that the store's answers to an earlier replica at this address match nothing.
  Tag change_tag_;
  Tag start_tag_;
  Tag last_read_tag_;
  std::map<Tag, ReadDone> reads_;
};

}  // namespace understudy
