// Random changes, reads, checkpoints, kills and power cuts, against a model that is a list of batches.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "protocol/records/record.hpp"
#include "tests/runtime/log/store_fixture.hpp"

namespace understudy {
namespace {

struct ModelLog {
  std::vector<Batch> batches;  // With those below the start.
  Offset start = 0;
  Offset end = 0;
  Offset durable_end = 0;
  bool sync = true;
  bool producers_are_exact = true;  // A deep truncation cannot see batches that were deleted.

  void apply(const log_change::Configure& configure) { sync = configure.settings->sync; }
  void apply(const log_change::MarkHighWatermark& /*mark*/) {}
  void apply(const log_change::Remove& /*remove*/) { *this = {}; }

  void apply(const log_change::Append& append) {
    batches.insert(batches.end(), append.batches.begin(), append.batches.end());
    end = batches.back().header.end_offset();
    if (sync) durable_end = end;
  }

  void apply(const log_change::Truncate& truncate) {
    if (truncate.end >= end) return;
    producers_are_exact = producers_are_exact && start == 0;
    end = truncate.end;
    for (; !batches.empty() && batches.back().header.end_offset() > truncate.end; batches.pop_back())
      if (truncate.end > start) end = std::min(end, batches.back().header.base_offset);
    start = std::min(start, end);
    durable_end = std::min(durable_end, end);
  }

  void apply(const log_change::AdvanceStart& advance) {
    if (advance.start > end) *this = {.end = advance.start, .sync = sync};
    start = std::max(start, advance.start);
    durable_end = std::max(durable_end, start);
  }

  [[nodiscard]] std::vector<Batch> read(Offset offset, Offset limit, std::size_t max_bytes) const {
    std::vector<Batch> found;
    std::size_t bytes = 0;
    for (const auto& batch : batches) {
      if (batch.header.end_offset() <= std::max(offset, start)) continue;
      bytes += batch.bytes.size();
      if (batch.header.base_offset >= limit || (!found.empty() && bytes > max_bytes)) break;
      found.push_back(batch);
    }
    return found;
  }

  [[nodiscard]] Offset search(std::optional<Timestamp> timestamp, Offset limit) const {
    Record best{.offset = -1};
    for (const auto& batch : batches) {
      for (const auto& record : read_records(batch)) {
        if (record.offset < start || record.offset >= limit) continue;
        if (timestamp && record.timestamp >= *timestamp) return record.offset;
        if (!timestamp && record.timestamp > best.timestamp) best = record;
      }
    }
    return best.offset;
  }

  [[nodiscard]] bool agrees_with(const LogSummary& summary) const {
    LogSummary replayed;
    for (const auto& batch : batches) {
      replayed.append(batch);
      const auto last = batch.header.end_offset() - 1;
      if (last >= start && summary.epochs.epoch_at(last) != batch.header.leader_epoch) return false;
    }
    replayed.end = end;
    if (producers_are_exact && start == 0) return same_summary(summary, replayed);
    return summary.start == start && summary.end == end &&
           (!producers_are_exact || same_producers(summary.producers, replayed.producers));
  }
};

constexpr int log_count = 3;
using Model = std::array<ModelLog, log_count>;

PartitionId partition(std::size_t index) { return {.topic = {1, 2}, .index = static_cast<std::int32_t>(index)}; }

class ModelRun {
 public:
  explicit ModelRun(std::uint64_t seed) : random_(seed) {}

  void run() {
    recover(false);
    for (int step = 0; step < 150 && !testing::Test::HasFailure(); ++step) {
      try {
        if (random_.one_in(12)) disk_.die_after(static_cast<int>(random_.below(12)));
        if (random_.one_in(25) || store_->wants_checkpoint()) checkpoint();
        commit();
        check_reads();
      } catch (const NodeDied&) {
        recover(random_.one_in(2));
      }
    }
  }

 private:
  log_change::Configure draw_configuration() {
    return configuration({.sync = random_.below(2) < sync_odds_,
                          .segment_bytes = segment_bytes_,
                          .segment_ms = segment_bytes_ < 5000 ? 400 : 0});
  }

  log_change::Append draw_append(const ModelLog& log) {
    log_change::Append append;
    auto offset = log.end;
    for (auto count = random_.between(1, 4); count > 0; --count) {
      if (random_.one_in(20)) offset += random_.between(1, 3);
      if (random_.one_in(10)) ++epoch_;
      const auto producer = random_.between(-1, 2);
      auto batch = make_batch({.offset = offset,
                               .records = static_cast<int>(random_.between(1, 3)),
                               .value_bytes = random_.below(random_.one_in(5) ? 300 : 20),
                               .epoch = epoch_,
                               .timestamp = ++clock_ + random_.between(0, 30),
                               .producer = producer,
                               .producer_epoch = static_cast<ProducerEpoch>(clock_ / 100),
                               .sequence = static_cast<std::int32_t>(clock_)});
      if (producer != no_producer && random_.one_in(10)) {
        batch = build_marker_batch(producer, batch.header.producer_epoch, {}, clock_);
        stamp_batch(batch, offset, LeaderEpoch{epoch_});
      }
      offset = batch.header.end_offset();
      append.batches.push_back(std::move(batch));
    }
    append.high_watermark = offset - random_.between(0, 20);
    return append;
  }

  void draw_change(std::vector<LogChange>& changes) {
    const auto index = random_.below(random_.one_in(2) ? 1 : log_count);
    auto& log = attempted_[index];
    const auto add = [&](const auto& change) {
      log.apply(change);
      changes.push_back({partition(index), change});
    };
    const auto choice = random_.below(100);
    if (choice < 10) {
      add(log_change::Truncate{std::max<Offset>(0, log.end - random_.between(0, choice == 0 ? 150 : 8))});
    } else if (choice < 13 && advances_start_) {
      add(log_change::AdvanceStart{random_.between(0, log.end + 2)});
    } else if (choice < 18) {
      add(log_change::MarkHighWatermark{random_.between(0, log.end)});
    } else if (choice < 22) {
      if (random_.one_in(6)) add(log_change::Remove{});
      add(draw_configuration());
    } else {
      add(draw_append(log));
    }
  }

  void commit() {
    std::vector<LogChange> changes;
    for (auto count = random_.between(1, 3); count > 0; --count) draw_change(changes);
    store_->commit(disk_, changes, clock_);
    model_ = attempted_;
  }

  // Commits slip in between any two calls of the slow half.
  void checkpoint() {
    const auto finish = store_->begin_checkpoint(disk_);
    bool committing = false;
    disk_.before = [&](const std::string& /*call*/) {
      if (committing || !random_.one_in(3)) return;
      committing = true;
      commit();
      committing = false;
    };
    finish(disk_);
    disk_.before = nullptr;
  }

  void check_reads() {
    const auto index = random_.below(log_count);
    const auto& log = model_[index];
    const auto offset = random_.between(log.start, log.end);
    const auto limit = random_.one_in(2) ? log.end : random_.between(log.start, log.end);
    const auto max_bytes = random_.below(3000);
    const auto batches = store_->plan_read(disk_, partition(index), offset, limit, max_bytes)(disk_);
    EXPECT_TRUE(same_batches(batches, log.read(offset, limit, max_bytes)));
    if (!random_.one_in(3)) return;
    EXPECT_TRUE(log.agrees_with(store_->summary(partition(index))));
    const auto timestamp = random_.one_in(2) ? std::optional(random_.between(0, clock_ + 40)) : std::nullopt;
    const auto match = store_->plan_timestamp_search(disk_, partition(index), timestamp, limit)(disk_);
    EXPECT_EQ(match ? match->offset : -1, log.search(timestamp, limit));
  }

  // Recovery is itself killed now and then. Gives true if the power was cut.
  bool restart(bool cut_power) {
    for (bool was_cut = false;; cut_power = random_.one_in(2)) {
      disk_.before = nullptr;
      if (cut_power) disk_.power_cut(random_);
      was_cut = was_cut || cut_power;
      disk_.revive();
      if (random_.one_in(3)) disk_.die_after(static_cast<int>(random_.below(8)));
      store_ = std::make_unique<LogStore>(NodeId{1}, std::make_shared<Settings>(), tiny_limits);
      try {
        const auto recovered = store_->recover(disk_, random_.uuid());
        disk_.revive();
        EXPECT_EQ(recovered.warnings, std::vector<std::string>());
        EXPECT_EQ(std::exchange(id_, recovered.directory_id).value_or(recovered.directory_id), recovered.directory_id);
        return was_cut;
      } catch (const NodeDied&) {  // NOLINT(bugprone-empty-catch)
      }
    }
  }

  // Whether the store holds `model`, less any tail that a power cut may take. Drops that tail from the model.
  bool store_holds(Model& model, bool power_was_cut) {
    for (std::size_t index = 0; index < log_count; ++index) {
      auto& log = model[index];
      const auto summary = store_->summary(partition(index));
      if (summary.end < (power_was_cut ? log.durable_end : log.end)) return false;
      log.apply(log_change::Truncate{summary.end});
      log.durable_end = log.end;
      const auto stored = store_->plan_read(disk_, partition(index), 0, INT64_MAX, SIZE_MAX)(disk_);
      if (!log.agrees_with(summary) || !same_batches(stored, log.read(0, INT64_MAX, SIZE_MAX))) return false;
    }
    return true;
  }

  void recover(bool cut_power) {
    const bool was_cut = restart(cut_power);
    // The commit that was under way happened whole or not at all.
    if (!store_holds(model_, was_cut)) {
      ASSERT_TRUE(store_holds(attempted_, was_cut));
      model_ = attempted_;
    }
    for (std::size_t index = 0; index < log_count; ++index) {
      const auto configure = draw_configuration();
      model_[index].apply(configure);
      const LogChange change{partition(index), configure};
      store_->commit(disk_, {&change, 1}, clock_);
    }
    attempted_ = model_;
  }

  Random random_;
  const std::uint64_t sync_odds_ = random_.below(3);  // In halves.
  const std::int64_t segment_bytes_ = random_.pick(std::array{600, 3000, 1000000});
  const bool advances_start_ = random_.one_in(2);
  WatchedDisk disk_;
  std::unique_ptr<LogStore> store_;
  std::optional<Uuid> id_;
  Model model_;
  Model attempted_;  // With the commit that is under way.
  int epoch_ = 0;
  Timestamp clock_ = 0;
};

TEST(LogStoreModel, NothingCommittedIsLostAndNothingTruncatedReturns) {
  const char* wanted = std::getenv("UNDERSTUDY_MODEL_SEEDS");
  const auto seeds = wanted == nullptr ? 100 : std::stoull(wanted);
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(ModelRun(seed).run());
  }
}

}  // namespace
}  // namespace understudy
