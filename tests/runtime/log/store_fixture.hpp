#pragma once

#include "tests/runtime/log/support.hpp"

namespace understudy {

inline constexpr PartitionId orders{.topic = {1, 2}, .index = 0};
inline constexpr PartitionId payments{.topic = {3, 4}, .index = 7};

// With these, a few kilobytes take every path that gigabytes do.
inline constexpr LogStoreLimits tiny_limits{.large_append_bytes = 400,
                                            .large_synced_append_bytes = 400,
                                            .write_behind_bytes = 500,
                                            .kept_buffer_bytes = 200,
                                            .index_interval_bytes = 100,
                                            .unsettled_batches = 8,
                                            .replay_bytes = 40000};
inline constexpr std::size_t large_value = 450;

[[nodiscard]] inline log_change::Configure configuration(const TopicSettings& settings, std::string topic = "orders") {
  return {.topic = std::move(topic), .settings = std::make_shared<TopicSettings>(settings)};
}

class StoreFixture : public testing::Test {
 protected:
  void SetUp() override { restart(); }

  const RecoveredStore& restart() {
    store = std::make_unique<LogStore>(NodeId{1}, std::make_shared<Settings>(broker_settings), limits);
    recovered = store->recover(*disk, random.uuid());
    configure();
    return recovered;
  }

  void commit(const std::vector<LogChange>& changes) { store->commit(*disk, changes, now); }
  void configure() { commit({{orders, configuration(topic)}, {payments, configuration(topic, "payments")}}); }
  void checkpoint() { store->begin_checkpoint (*disk)(*disk); }
  [[nodiscard]] Offset end() const { return store->summary(orders).end; }

  // To orders, at its end, and committed at once unless `high_watermark` is given.
  void append(BatchSpec spec = {}, Offset high_watermark = INT64_MAX) {
    spec.offset = end();
    written.push_back(make_batch(spec));
    commit({{orders, log_change::Append{.batches = {written.back()}, .high_watermark = high_watermark}}});
  }

  void append_many(int count, const BatchSpec& spec = {}) {
    for (int index = 0; index < count; ++index) append(spec);
  }

  [[nodiscard]] std::vector<Batch> read(Offset offset = 0, Offset limit = INT64_MAX, std::size_t max_bytes = SIZE_MAX) {
    return store->plan_read(*disk, orders, offset, limit, max_bytes)(*disk);
  }

  [[nodiscard]] std::span<const Batch> written_from(std::size_t first, std::size_t count = std::dynamic_extent) const {
    return std::span(written).subspan(first, count);
  }

  [[nodiscard]] std::vector<std::string> segments() const { return paths_ending(*disk, ".log"); }

  std::unique_ptr<WatchedDisk> disk = std::make_unique<WatchedDisk>();
  Random random{1};
  LogStoreLimits limits = tiny_limits;
  Settings broker_settings;
  TopicSettings topic;
  Timestamp now = 1000;
  std::unique_ptr<LogStore> store;
  RecoveredStore recovered;
  std::vector<Batch> written;
};

}  // namespace understudy
