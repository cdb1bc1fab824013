// A broker's settings and a topic's, parsed. runtime/settings/catalog.cpp gives each field its Kafka name and default.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/messages/metadata.hpp"
#include "protocol/records/validation.hpp"
#include "runtime/time.hpp"

namespace understudy {

struct KafkaRelease;
struct SecuritySettings;  // runtime/security/listeners.hpp

enum class Profile : std::uint8_t { fast, kafka };

// Where the metadata lives.
enum class Mode : std::uint8_t { zookeeper, kraft };

[[nodiscard]] std::string_view mode_name(Mode mode);
// Throws std::invalid_argument.
[[nodiscard]] Mode parse_mode(std::string_view name);

// As a replication throttle's bytes a second.
inline constexpr std::int64_t unthrottled = INT64_MAX;

// The replicas of a topic that a throttle covers.
struct ThrottledReplicas {
  bool all = false;
  std::vector<std::pair<std::int32_t, NodeId>> listed;  // Partitions and brokers, sorted.

  [[nodiscard]] bool covers(std::int32_t partition, NodeId broker) const {
    return all || std::ranges::binary_search(listed, std::pair(partition, broker));
  }
};

struct TopicSettings {
  BatchRules batch_rules;
  std::int32_t min_insync_replicas = 0;
  bool unclean_leader_election = false;
  bool sync = true;  // log.sync=always, or flush.messages=1: a replica counts only what it has synced.
  std::int64_t segment_bytes = 0;
  std::int64_t segment_ms = 0;
  // These two are the broker's.
  Milliseconds producer_id_expiration{};
  std::int32_t producers_max = INT32_MAX;
  // A partition that is halfway to its limit forgets idle producers sooner, though long after their last retry.
  [[nodiscard]] Milliseconds producer_lifetime(std::size_t producers) const {
    return std::cmp_less(producers, producers_max / 2) ? producer_id_expiration
                                                       : std::min<Milliseconds>(producer_id_expiration, 15min);
  }

  bool deletes = false;  // By its cleanup.policy.
  std::int64_t retention_ms = -1;
  std::int64_t retention_bytes = -1;
  [[nodiscard]] bool compacts() const { return batch_rules.needs_keys; }
  double min_cleanable_ratio = 0;
  std::int64_t min_compaction_lag_ms = 0;
  std::int64_t max_compaction_lag_ms = INT64_MAX;
  std::int64_t delete_retention_ms = 0;

  // Each is empty unless the broker has a rate for it.
  ThrottledReplicas leader_throttled;
  ThrottledReplicas follower_throttled;
};

struct InternalTopicSettings {
  std::int32_t partitions = 0;
  std::int32_t replication_factor = 0;
  std::int32_t segment_bytes = 0;
};

struct GroupSettings {
  Milliseconds min_session_timeout{};
  Milliseconds max_session_timeout{};
  Milliseconds initial_rebalance_delay{};
  std::int32_t max_size = 0;

  // For the consumer protocol (KIP-848).
  Milliseconds consumer_session_timeout{};
  Milliseconds consumer_heartbeat_interval{};
  Milliseconds consumer_assignment_interval{};
  std::int32_t consumer_max_size = 0;
  std::vector<std::string> consumer_assignors;  // The first is the default.
  bool upgrades_online = false;                 // A group with members may change from the classic protocol,
  bool downgrades_online = false;               // or back to it.

  std::int32_t offset_metadata_max_bytes = 0;
  std::int32_t offsets_retention_minutes = 0;
  Milliseconds offsets_retention_check_interval{};
};

struct TransactionSettings {
  Milliseconds max_timeout{};
  Milliseconds abort_interval{};  // A transaction is aborted within this long of its timeout.
  Milliseconds id_expiration{};
  Milliseconds expiry_interval{};
  Milliseconds concurrent_hold{};  // How long a request waits for the markers of the transaction before it.
  bool verify_partitions = true;
};

struct ControllerSettings {
  bool separate_control_plane = true;  // Otherwise control requests queue with clients', here and on the brokers.

  bool auto_leader_rebalance = false;
  std::int64_t imbalance_check_seconds = 0;
  std::int32_t imbalance_percentage = 0;

  bool controlled_shutdown = false;
  std::int32_t shutdown_attempts = 0;
  Milliseconds shutdown_backoff{};
};

// A real ZooKeeper, from zookeeper.connect.
struct Ensemble {
  std::vector<Endpoint> servers;
  std::string chroot;  // Empty, or a path with no slash at its end.
};

// Of a node of a distributed cluster.
struct Membership {
  std::string cluster_id;
  std::optional<Ensemble> ensemble;
};

struct QuorumSettings {
  Milliseconds broker_session_timeout{};
  Milliseconds heartbeat_interval{};
  Milliseconds fetch_timeout{};  // How long a voter or a broker waits to hear from the leader.
  Milliseconds election_timeout{};
  std::int64_t bytes_between_snapshots = 0;
  bool keeps_eligible_replicas = false;
};

// The defaults follow the memory that the process may use.
struct Limits {
  std::int64_t client_bytes = 0;  // In requests and unsent replies, for the whole process.
  std::int32_t connections = 0;
  std::int32_t connections_per_address = 0;
  std::int32_t partitions = 0;
  std::int32_t groups = 0;
  std::int32_t transactional_ids = 0;
  std::int32_t producers_per_partition = 0;
  std::int32_t session_partitions = 0;  // In all of a broker's fetch sessions.
  std::int64_t znode_bytes = 0;         // For znodes, and as much again for watches.
};

struct Settings {
  Profile profile = Profile::fast;
  Mode mode = Mode::zookeeper;
  Membership membership;
  std::shared_ptr<const SecuritySettings> security;  // Null for one plain listener and no ACLs.
  Limits limits;
  Properties given;  // What the user set, by Kafka's names.
  // What clients have set since, for all brokers and for this one. Each wins over the one before.
  Properties dynamic_default;
  Properties dynamic_broker;
  const KafkaRelease* release = nullptr;  // Whose API versions are served.

  std::int32_t broker_count = 0;
  std::int32_t network_threads = 0;  // The process's event loops, which all its nodes share.
  bool log_sync_always = true;
  std::vector<std::string> log_dirs;  // Read them through log_directories.hpp.

  std::int32_t num_partitions = 0;
  std::int32_t default_replication_factor = 0;
  bool auto_create_topics = false;
  bool delete_topic_enable = false;

  Milliseconds zookeeper_session_timeout{};  // Heartbeats go out four times as often.
  bool kill_ends_session = false;            // A link reset by a node's death ends its session at once.
  Milliseconds replica_lag_time_max{};
  std::int32_t replica_fetch_max_bytes = 0;
  std::int64_t leader_throttled_rate = unthrottled;
  std::int64_t follower_throttled_rate = unthrottled;

  Milliseconds retention_check_interval{};
  Milliseconds cleaner_backoff{};

  std::int32_t socket_request_max_bytes = 0;
  std::int32_t fetch_max_bytes = 0;
  std::int32_t described_partitions_max = 0;  // In one DescribeTopicPartitions response.
  bool prefer_replica_in_rack = false;
  std::int32_t max_incremental_fetch_session_cache_slots = 0;
  Milliseconds connections_max_idle{};
  Milliseconds producer_id_expiration{};

  InternalTopicSettings offsets_topic;
  InternalTopicSettings transaction_topic;
  std::int32_t transaction_state_log_min_isr = 0;
  Milliseconds offsets_commit_timeout{};  // How long either kind of coordinator waits for a write.
  ControllerSettings controller;
  QuorumSettings quorum;
  GroupSettings groups;
  TransactionSettings transactions;

  TopicSettings topic_defaults;

  // How long a silent broker stays live.
  [[nodiscard]] Milliseconds session_timeout() const {
    return mode == Mode::kraft ? quorum.broker_session_timeout : zookeeper_session_timeout;
  }
};

using SharedSettings = std::shared_ptr<const Settings>;

// The profile's defaults for a cluster of `broker_count`, under `given`. Throws std::invalid_argument, with a message
// for the user, for a bad value or an unknown name. It leaves `security` to the caller, since that needs every
// source of settings at once.
[[nodiscard]] Settings make_settings(Profile profile, std::int32_t broker_count, const Properties& given = {},
                                     Mode mode = Mode::zookeeper);

// `broker` with these in place of its dynamic settings. They must have passed check_broker_overrides.
[[nodiscard]] Settings with_dynamic(const Settings& broker, Properties dynamic_default, Properties dynamic_broker);

// Whether make_settings accepts the name, even if only to ignore it.
[[nodiscard]] bool is_broker_setting(std::string_view name);

// Whether its value must never be shown or stored.
[[nodiscard]] bool is_secret_setting(std::string_view name);

// Those of `given` that have no effect here, or less than in Kafka. A name may be followed by a remark in brackets.
[[nodiscard]] std::vector<std::string> ignored_settings(const Properties& given);

// Kafka's answer to these as a topic's overrides: none, or INVALID_CONFIG with the reason.
[[nodiscard]] Failure check_topic_overrides(const Properties& overrides);

// `overrides` must have passed check_topic_overrides.
[[nodiscard]] TopicSettings topic_settings(const Settings& broker, const Properties& overrides);

// The same for a group.
[[nodiscard]] Failure check_group_overrides(const Settings& broker, const Properties& overrides);
[[nodiscard]] GroupSettings group_settings(const Settings& broker, const Properties& overrides);

// Kafka's numbers for where a value came from.
enum class SettingSource : std::int8_t {
  topic = 1,
  dynamic_broker,
  dynamic_default,
  static_broker,
  fallback,
  group = 8
};

struct SettingValue {
  std::string name;
  std::optional<std::string> value;
  SettingSource source = SettingSource::fallback;
};

struct SettingDescription : SettingValue {
  std::int8_t type = 0;  // Kafka's number for it in DescribeConfigs.
  bool read_only = false;
  bool sensitive = false;              // Its values are left out.
  std::vector<SettingValue> synonyms;  // Every value that applies, the one in force first.
};

// Every setting, defaults included.
[[nodiscard]] std::vector<SettingDescription> describe_topic(const Settings& broker, const Properties& overrides);
[[nodiscard]] std::vector<SettingDescription> describe_broker(const Settings& broker);
[[nodiscard]] std::vector<SettingDescription> describe_group(const Settings& broker, const Properties& overrides);
// Only what has been set for all brokers.
[[nodiscard]] std::vector<SettingDescription> describe_broker_default(const Settings& broker);

}  // namespace understudy
