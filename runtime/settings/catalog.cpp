#include "runtime/settings/catalog.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>

#include "protocol/releases.hpp"
#include "runtime/settings/log_directories.hpp"
#include "runtime/settings/usable_memory.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr ValueRule boolean{.type = ValueType::boolean};
constexpr ValueRule ratio{.type = ValueType::real, .min = 0, .max = 1};
constexpr ValueRule int32(std::int64_t min = INT64_MIN, std::int64_t max = INT64_MAX) {
  return {.type = ValueType::int32, .min = min, .max = max};
}
constexpr ValueRule int64(std::int64_t min = INT64_MIN) { return {.type = ValueType::int64, .min = min}; }
constexpr ValueRule one_of(std::string_view choices) { return {.choices = choices}; }

std::string check_gzip_level(std::string_view /*name*/, const Value& level) {
  return level.number == -1 || (level.number >= 1 && level.number <= 9)
             ? ""
             : "Value must be between 1 and 9 or equal to -1";
}

std::string check_replica_list(std::string_view name, const Value& list) {
  const auto is_replica = [](std::string_view item) {
    const auto parts = split(item, ':');
    return item.empty() ||
           (parts.size() == 2 && parse_number<std::uint64_t>(parts[0]) && parse_number<std::uint64_t>(parts[1]));
  };
  if (list.text == "*" || std::ranges::all_of(split(list.text, ','), is_replica)) return {};
  return fmt::format(
      "{} must be the literal '*' or a list of replicas in the following format: "
      "[partitionId]:[brokerId],[partitionId]:[brokerId],...",
      name);
}

std::string check_release(std::string_view /*name*/, const Value& release) {
  return find_kafka_release(release.text) != nullptr ? "" : "The known Kafka releases are " + kafka_release_names();
}

std::string check_log_dirs(std::string_view /*name*/, const Value& list) { return check_log_directories(list.text); }

constexpr ValueRule directory_list{.type = ValueType::list, .check = check_log_dirs};
constexpr ValueRule gzip_level{.type = ValueType::int32, .check = check_gzip_level};
constexpr ValueRule replica_list{.type = ValueType::list, .check = check_replica_list};
constexpr ValueRule policy_list{.type = ValueType::list, .choices = "compact delete"};
constexpr ValueRule assignor_list{.type = ValueType::list, .choices = "uniform range"};
constexpr const char* unlimited = "9223372036854775807";
constexpr std::int64_t minute_ms = 60'000;
constexpr std::int64_t hour_ms = 60 * minute_ms;
// Some 100 years. A longer time is as good as never, and would overflow a count of nanoseconds.
constexpr std::int64_t time_ms_max = hour_ms * 24 * 365 * 100;

void assign(bool& field, const Value& value) { field = value.number != 0; }
void assign(std::int32_t& field, const Value& value) { field = static_cast<std::int32_t>(value.number); }
void assign(std::int64_t& field, const Value& value) { field = value.number; }
void assign(double& field, const Value& value) { field = parse_number<double>(value.text).value_or(0); }
void assign(Milliseconds& field, const Value& value) {
  field = Milliseconds(value.number < 0 ? time_ms_max : std::min(value.number, time_ms_max));
}
void assign(std::vector<std::string>& field, const Value& value) {
  field.clear();
  for (const auto item : split(value.text, ',')) field.emplace_back(trim(item));
}
void assign(ThrottledReplicas& field, const Value& value) {
  field.all = value.text == "*";
  for (const auto item : split(value.text, ',')) {
    const auto parts = split(item, ':');
    if (parts.size() != 2) continue;
    const auto partition = parse_number<std::int32_t>(parts[0]);
    const auto broker = parse_number<std::int32_t>(parts[1]);
    if (partition && broker) field.listed.emplace_back(*partition, NodeId{*broker});
  }
  std::ranges::sort(field.listed);
}

template <auto Field, class Owner>
void to(Owner& owner, const Value& value) {
  assign(owner.*Field, value);
}

template <auto Part, auto Field>
void to_part(Settings& broker, const Value& value) {
  assign((broker.*Part).*Field, value);
}

template <auto Field>
constexpr auto to_controller = to_part<&Settings::controller, Field>;

template <auto Field>
constexpr auto to_quorum = to_part<&Settings::quorum, Field>;

template <auto Field>
constexpr auto to_limits = to_part<&Settings::limits, Field>;

template <auto Field>
constexpr auto to_groups = to_part<&Settings::groups, Field>;

template <auto Field>
constexpr auto to_transactions = to_part<&Settings::transactions, Field>;

template <auto Field>
void to_batch(TopicSettings& topic, const Value& value) {
  assign(topic.batch_rules.*Field, value);
}

void apply_compression(TopicSettings& topic, const Value& value) {
  constexpr std::array<std::string_view, 5> codecs = {"uncompressed", "gzip", "snappy", "lz4", "zstd"};
  const auto* codec = std::ranges::find(codecs, value.text);
  if (codec != codecs.end()) topic.batch_rules.compression = static_cast<Compression>(codec - codecs.begin());
}

void apply_cleanup(TopicSettings& topic, const Value& value) {
  topic.batch_rules.needs_keys = value.text.find("compact") != std::string::npos;
  topic.deletes = value.text.find("delete") != std::string::npos;
}

void apply_timestamp_type(TopicSettings& topic, const Value& value) {
  topic.batch_rules.log_append_time = value.text == "LogAppendTime";
}

void apply_segment_bytes(TopicSettings& topic, const Value& value) {
  topic.segment_bytes = topic.batch_rules.segment_bytes = value.number;
}

void apply_flush(TopicSettings& topic, const Value& value) { topic.sync = topic.sync || value.number == 1; }
void apply_release(Settings& broker, const Value& value) { broker.release = find_kafka_release(value.text); }
void apply_selector(Settings& broker, const Value& /*the_only_one*/) { broker.prefer_replica_in_rack = true; }
void apply_sync(Settings& broker, const Value& value) { broker.log_sync_always = value.text == "always"; }

void apply_migration(Settings& broker, const Value& value) {
  broker.groups.upgrades_online = value.text == "bidirectional" || value.text == "upgrade";
  broker.groups.downgrades_online = value.text == "bidirectional" || value.text == "downgrade";
}

std::int64_t up_to_three(std::int32_t broker_count) { return std::clamp(broker_count, 1, 3); }

// The other half is left for clients and for the workers that wait on the disk.
std::int64_t half_the_cores(std::int32_t /*broker_count*/) {
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? std::clamp(CPU_COUNT(&usable) / 2, 1, 4) : 4;
}

// One for each `Bytes` of the memory that the process may use, up to `Most`.
template <std::int64_t Bytes, std::int64_t Most = INT32_MAX>
constexpr Defaults one_for_each{.compute = [](std::int32_t /*broker_count*/) {
  return std::clamp<std::int64_t>(usable_memory_bytes() / Bytes, 1, Most);
}};

// Kafka's default of -1 means no limit, and here there is always one.
void apply_client_bytes(Settings& broker, const Value& value) {
  broker.limits.client_bytes = value.number > 0 ? value.number : one_for_each<8, 1 << 30>.compute(0);
}

using L = Limits;
using S = Settings;
using T = TopicSettings;
using B = BatchRules;
using C = ControllerSettings;
using G = GroupSettings;
using I = InternalTopicSettings;
using Q = QuorumSettings;
using X = TransactionSettings;

// clang-format off
constexpr auto broker_rows = std::to_array<BrokerSetting>({
    {"add.partitions.to.txn.retry.backoff.max.ms", int32(0), {"100"}, to_transactions<&X::concurrent_hold>},
    {"auto.create.topics.enable", boolean, {"true"}, to<&S::auto_create_topics>},
    {"auto.leader.rebalance.enable", boolean, {"true"}, to_controller<&C::auto_leader_rebalance>},
    {"broker.heartbeat.interval.ms", int32(1), {"2000", "250"}, to_quorum<&Q::heartbeat_interval>},
    {"broker.session.timeout.ms", int32(10), {"9000", "1000"}, to_quorum<&Q::broker_session_timeout>},
    {"connections.max.idle.ms", int64(), {"600000"}, to<&S::connections_max_idle>},
    {"control.plane.separate", boolean, {"true"}, to_controller<&C::separate_control_plane>},
    {"controlled.shutdown.enable", boolean, {"true"}, to_controller<&C::controlled_shutdown>},
    {"controlled.shutdown.max.retries", int32(0), {"3"}, to_controller<&C::shutdown_attempts>},
    {"controlled.shutdown.retry.backoff.ms", int64(0), {"5000", "250"}, to_controller<&C::shutdown_backoff>},
    {"controller.quorum.election.timeout.ms", int32(1), {"1000", "200"}, to_quorum<&Q::election_timeout>},
    {"controller.quorum.fetch.timeout.ms", int32(10), {"2000", "800"}, to_quorum<&Q::fetch_timeout>},
    {"default.replication.factor", int32(1, INT16_MAX), {.compute = up_to_three}, to<&S::default_replication_factor>},
    {"delete.topic.enable", boolean, {"true"}, to<&S::delete_topic_enable>},
    {"eligible.leader.replicas.enable", boolean, {"true"}, to_quorum<&Q::keeps_eligible_replicas>},
    {"fetch.max.bytes", int32(1024), {"57671680"}, to<&S::fetch_max_bytes>},
    {"follower.replication.throttled.rate", int64(0), {unlimited}, to<&S::follower_throttled_rate>},
    {"group.consumer.assignment.interval.ms", int32(0), {"1000", "0"}, to_groups<&G::consumer_assignment_interval>},
    {"group.consumer.assignors", assignor_list, {"uniform,range"}, to_groups<&G::consumer_assignors>},
    {"group.consumer.heartbeat.interval.ms", int32(1), {"5000", "500"}, to_groups<&G::consumer_heartbeat_interval>},
    {"group.consumer.max.assignment.interval.ms", int32(0), {"15000"}},
    {"group.consumer.max.heartbeat.interval.ms", int32(1), {"15000"}},
    {"group.consumer.max.session.timeout.ms", int32(1), {"60000"}},
    {"group.consumer.max.size", int32(1), {"2147483647"}, to_groups<&G::consumer_max_size>},
    {"group.consumer.min.assignment.interval.ms", int32(0), {"0"}},
    {"group.consumer.min.heartbeat.interval.ms", int32(1), {"5000", "1"}},
    {"group.consumer.min.session.timeout.ms", int32(1), {"45000", "1"}},
    {"group.consumer.migration.policy", one_of("bidirectional upgrade downgrade disabled"), {"bidirectional"},
     apply_migration},
    {"group.consumer.session.timeout.ms", int32(1), {"45000"}, to_groups<&G::consumer_session_timeout>},
    {"group.initial.rebalance.delay.ms", int32(0), {"3000", "0"}, to_groups<&G::initial_rebalance_delay>},
    {"group.max.session.timeout.ms", int32(0), {"1800000"}, to_groups<&G::max_session_timeout>},
    {"group.max.size", int32(1), {"2147483647"}, to_groups<&G::max_size>},
    {"group.min.session.timeout.ms", int32(0), {"6000"}, to_groups<&G::min_session_timeout>},
    {"kafka.version", {.check = check_release}, {"4.4"}, apply_release},
    {"leader.replication.throttled.rate", int64(0), {unlimited}, to<&S::leader_throttled_rate>},
    {"leader.imbalance.check.interval.seconds", int64(1), {"300"}, to_controller<&C::imbalance_check_seconds>},
    {"leader.imbalance.per.broker.percentage", int32(0), {"10"}, to_controller<&C::imbalance_percentage>},
    {"log.cleaner.backoff.ms", int64(0), {"15000"}, to<&S::cleaner_backoff>},
    {"log.dir", directory_list, {}, to<&S::log_dirs>},
    {"log.dirs", directory_list, {}, to<&S::log_dirs>},  // After log.dir, so that it wins.
    {"log.retention.check.interval.ms", int64(1), {"300000"}, to<&S::retention_check_interval>},
    {"log.sync", one_of("always lazy"), {"lazy", "always"}, apply_sync},
    {"max.connections", int32(0), one_for_each<512 << 10>, to_limits<&L::connections>},
    {"max.connections.per.ip", int32(0), {"2147483647"}, to_limits<&L::connections_per_address>},
    {"max.fetch.session.partitions", int32(0), one_for_each<16 << 10>, to_limits<&L::session_partitions>},
    {"max.groups", int32(1), one_for_each<32 << 10>, to_limits<&L::groups>},
    {"max.incremental.fetch.session.cache.slots", int32(0), {"1000"}, to<&S::max_incremental_fetch_session_cache_slots>},
    {"max.partitions", int32(1), one_for_each<64 << 10>, to_limits<&L::partitions>},
    {"max.producers.per.partition", int32(1), one_for_each<128 << 10>, to_limits<&L::producers_per_partition>},
    {"max.request.partition.size.limit", int32(1), {"2000"}, to<&S::described_partitions_max>},
    {"max.transactional.ids", int32(1), one_for_each<32 << 10>, to_limits<&L::transactional_ids>},
    {"metadata.log.max.record.bytes.between.snapshots", int64(1), {"20971520", "262144"},
     to_quorum<&Q::bytes_between_snapshots>},
    {"num.network.threads", int32(1, 256), {.compute = half_the_cores}, to<&S::network_threads>},
    {"num.partitions", int32(1), {"1"}, to<&S::num_partitions>},
    {"offset.metadata.max.bytes", int32(0), {"4096"}, to_groups<&G::offset_metadata_max_bytes>},
    {"offsets.commit.timeout.ms", int32(1), {"5000"}, to<&S::offsets_commit_timeout>},
    {"offsets.retention.check.interval.ms", int64(1), {"600000"}, to_groups<&G::offsets_retention_check_interval>},
    {"offsets.retention.minutes", int32(1), {"10080"}, to_groups<&G::offsets_retention_minutes>},
    {"offsets.topic.num.partitions", int32(1), {"50"}, to_part<&S::offsets_topic, &I::partitions>},
    {"offsets.topic.replication.factor", int32(1, INT16_MAX), {"3"}, to_part<&S::offsets_topic, &I::replication_factor>},
    {"offsets.topic.segment.bytes", int32(1048576), {"104857600"}, to_part<&S::offsets_topic, &I::segment_bytes>},
    {"producer.id.expiration.ms", int32(1), {"86400000"}, to<&S::producer_id_expiration>},
    {"queued.max.request.bytes", int64(-1), {"-1"}, apply_client_bytes},
    {"replica.fetch.max.bytes", int32(0), {"1048576"}, to<&S::replica_fetch_max_bytes>},
    {"replica.lag.time.max.ms", int64(10), {"30000", "2000"}, to<&S::replica_lag_time_max>},
    {"replica.selector.class", one_of("org.apache.kafka.common.replica.RackAwareReplicaSelector"), {}, apply_selector},
    {"socket.request.max.bytes", int32(1), {"104857600"}, to<&S::socket_request_max_bytes>},
    {"transaction.abort.timed.out.transaction.cleanup.interval.ms", int32(1), {"10000", "100"},
     to_transactions<&X::abort_interval>},
    {"transaction.max.timeout.ms", int32(1), {"900000"}, to_transactions<&X::max_timeout>},
    {"transaction.partition.verification.enable", boolean, {"true"}, to_transactions<&X::verify_partitions>},
    {"transaction.remove.expired.transaction.cleanup.interval.ms", int32(1), {"3600000"},
     to_transactions<&X::expiry_interval>},
    {"transaction.state.log.min.isr", int32(1), {"2"}, to<&S::transaction_state_log_min_isr>},
    {"transaction.state.log.num.partitions", int32(1), {"50"}, to_part<&S::transaction_topic, &I::partitions>},
    {"transaction.state.log.replication.factor", int32(1, INT16_MAX), {"3"},
     to_part<&S::transaction_topic, &I::replication_factor>},
    {"transaction.state.log.segment.bytes", int32(1048576), {"104857600"},
     to_part<&S::transaction_topic, &I::segment_bytes>},
    {"transactional.id.expiration.ms", int32(1), {"604800000"}, to_transactions<&X::id_expiration>},
    {"zookeeper.max.bytes", int64(1), one_for_each<16, 1 << 30>, to_limits<&L::znode_bytes>},
    {"zookeeper.session.timeout.ms", int32(10), {"18000", "1000"}, to<&S::zookeeper_session_timeout>},
});

constexpr auto topic_rows = std::to_array<TopicSetting>({
    {"cleanup.policy", policy_list, {"delete"}, "log.cleanup.policy", apply_cleanup},
    {"compression.gzip.level", gzip_level, {"-1"}, "compression.gzip.level"},
    {"compression.lz4.level", int32(1, 17), {"9"}, "compression.lz4.level"},
    {"compression.type", one_of("uncompressed zstd lz4 snappy gzip producer"), {"producer"}, "compression.type",
     apply_compression},
    {"compression.zstd.level", int32(-131072, 22), {"3"}, "compression.zstd.level"},
    {"delete.retention.ms", int64(0), {"86400000"}, "log.cleaner.delete.retention.ms", to<&T::delete_retention_ms>},
    {"errors.deadletterqueue.group.enable", boolean, {"false"}},
    {"file.delete.delay.ms", int64(0), {"60000"}, "log.segment.delete.delay.ms"},
    {"flush.messages", int64(1), {unlimited}, "log.flush.interval.messages", apply_flush, "only 1 has an effect"},
    {"flush.ms", int64(0), {unlimited}, "log.flush.interval.ms", nullptr, {},
     {{{"log.flush.scheduler.interval.ms", int64(0), {unlimited}}}}},
    {"follower.replication.throttled.replicas", replica_list, {""}, {}, to<&T::follower_throttled>},
    {"index.interval.bytes", int32(0), {"4096"}, "log.index.interval.bytes"},
    {.name = "internal.segment.bytes", .rule = int32(1), .apply = to<&T::segment_bytes>, .internal = true},
    {"leader.replication.throttled.replicas", replica_list, {""}, {}, to<&T::leader_throttled>},
    {"local.retention.bytes", int64(-2), {"-2"}, "log.local.retention.bytes"},
    {"local.retention.ms", int64(-2), {"-2"}, "log.local.retention.ms"},
    {"max.compaction.lag.ms", int64(1), {unlimited}, "log.cleaner.max.compaction.lag.ms",
     to<&T::max_compaction_lag_ms>},
    {"max.decompressed.message.bytes", int32(1, 2147483639), {"2147483639"}, "max.decompressed.message.bytes",
     to_batch<&B::max_decompressed_record_bytes>},
    {"max.message.bytes", int32(0), {"1048588"}, "message.max.bytes", to_batch<&B::max_message_bytes>},
    {"message.timestamp.after.max.ms", int64(0), {"3600000"}, "log.message.timestamp.after.max.ms",
     to_batch<&B::timestamp_after_max_ms>},
    {"message.timestamp.before.max.ms", int64(0), {unlimited}, "log.message.timestamp.before.max.ms",
     to_batch<&B::timestamp_before_max_ms>},
    {"message.timestamp.type", one_of("CreateTime LogAppendTime"), {"CreateTime"}, "log.message.timestamp.type",
     apply_timestamp_type},
    {"min.cleanable.dirty.ratio", ratio, {"0.5"}, "log.cleaner.min.cleanable.ratio", to<&T::min_cleanable_ratio>},
    {"min.compaction.lag.ms", int64(0), {"0"}, "log.cleaner.min.compaction.lag.ms", to<&T::min_compaction_lag_ms>},
    {"min.insync.replicas", int32(1), {"1", "2"}, "min.insync.replicas", to<&T::min_insync_replicas>},
    {"preallocate", boolean, {"false"}, "log.preallocate"},
    {"remote.copy.lag.bytes", int64(-1), {"-1"}, "log.remote.copy.lag.bytes"},
    {"remote.copy.lag.ms", int64(-1), {"0"}, "log.remote.copy.lag.ms"},
    {"remote.log.copy.disable", boolean, {"false"}},
    {"remote.log.delete.on.disable", boolean, {"false"}},
    {"remote.storage.enable", boolean, {"false"}},
    {"retention.bytes", int64(), {"-1"}, "log.retention.bytes", to<&T::retention_bytes>},
    {"retention.ms", int64(-1), {"604800000"}, "log.retention.ms", to<&T::retention_ms>, {},
     {{{"log.retention.minutes", int32(), {}, minute_ms}, {"log.retention.hours", int32(), {"168"}, hour_ms}}}},
    {"segment.bytes", int32(1048576), {"1073741824"}, "log.segment.bytes", apply_segment_bytes},
    {"segment.index.bytes", int32(4), {"10485760"}, "log.index.size.max.bytes"},
    {"segment.jitter.ms", int64(0), {"0"}, "log.roll.jitter.ms", nullptr, {},
     {{{"log.roll.jitter.hours", int32(0), {"0"}, hour_ms}}}},
    {"segment.ms", int64(1), {"604800000"}, "log.roll.ms", to<&T::segment_ms>, {},
     {{{"log.roll.hours", int32(1), {"168"}, hour_ms}}}},
    {"unclean.leader.election.enable", boolean, {"false"}, "unclean.leader.election.enable",
     to<&T::unclean_leader_election>},
});

constexpr auto group_rows = std::to_array<GroupSetting>({
    {"consumer.assignment.interval.ms", "group.consumer.assignment.interval.ms",
     "group.consumer.min.assignment.interval.ms", "group.consumer.max.assignment.interval.ms",
     &G::consumer_assignment_interval},
    {"consumer.heartbeat.interval.ms", "group.consumer.heartbeat.interval.ms",
     "group.consumer.min.heartbeat.interval.ms", "group.consumer.max.heartbeat.interval.ms",
     &G::consumer_heartbeat_interval},
    {"consumer.session.timeout.ms", "group.consumer.session.timeout.ms", "group.consumer.min.session.timeout.ms",
     "group.consumer.max.session.timeout.ms", &G::consumer_session_timeout},
});
// clang-format on

}  // namespace

std::span<const GroupSetting> group_catalog() { return group_rows; }
std::span<const BrokerSetting> broker_catalog() { return broker_rows; }
std::span<const TopicSetting> topic_catalog() { return topic_rows; }

std::string_view replacement_for(std::string_view name) {
  if (name == "broker.id" || name == "node.id" || name == "broker.rack") return "use --broker";
  if (name == "process.roles") return "use --mode kraft";
  return {};
}

}  // namespace understudy
