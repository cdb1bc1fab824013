// Kafka's znodes, and ours under /understudy: their paths, and their contents to and from values.
// Each `parse` throws Malformed.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/messages/zookeeper.hpp"
#include "protocol/metadata_records.hpp"

namespace understudy::znodes {

inline constexpr const char* controller = "/controller";
inline constexpr const char* controller_epoch = "/controller_epoch";
inline constexpr const char* cluster_id = "/cluster/id";
inline constexpr const char* broker_ids = "/brokers/ids";
inline constexpr const char* topics = "/brokers/topics";
inline constexpr const char* topic_configs = "/config/topics";
inline constexpr const char* broker_configs = "/config/brokers";
inline constexpr const char* group_configs = "/config/groups";
inline constexpr const char* topic_deletions = "/admin/delete_topics";
inline constexpr const char* reassignments = "/admin/reassign_partitions";
inline constexpr const char* preferred_elections = "/admin/preferred_replica_election";
inline constexpr const char* config_changes = "/config/changes";
inline constexpr const char* features = "/feature";
inline constexpr const char* producer_id_block = "/latest_producer_id_block";
inline constexpr const char* own_root = "/understudy";
inline constexpr const char* topic_copies = "/understudy/topics";
inline constexpr const char* access = "/understudy/access";
inline constexpr const char* handled_brokers = "/understudy/brokers";
// Each write of a controller raises this one's version, on condition of the write before.
inline constexpr const char* write_chain = "/understudy/write_chain";

// What is created if it is missing. Parents come first.
// clang-format off
inline constexpr std::array skeleton{
    "/admin", topic_deletions,
    "/brokers", broker_ids, topics, "/brokers/seqid",
    "/config", config_changes, topic_configs, broker_configs, group_configs,
    "/config/clients", "/config/users", "/config/ips",
    "/cluster", "/consumers", features, "/isr_change_notification", "/log_dir_event_notification", producer_id_block,
    own_root, topic_copies, handled_brokers, access, write_chain,
    "/zookeeper", "/zookeeper/config", "/zookeeper/quota",
};
// clang-format on
[[nodiscard]] std::vector<ZkOp> create_skeleton();

// The controller follows what others write below these.
inline constexpr std::array editable{topics, "/admin", "/config"};
[[nodiscard]] bool is_editable(std::string_view path);

// What follows `parent` and a slash, if the path starts so.
[[nodiscard]] inline std::optional<std::string_view> below(std::string_view parent, std::string_view path) {
  if (path.size() <= parent.size() || path[parent.size()] != '/' || !path.starts_with(parent)) return std::nullopt;
  return path.substr(parent.size() + 1);
}

[[nodiscard]] std::string child(std::string_view parent, std::string_view name);
[[nodiscard]] std::string child(std::string_view parent, NodeId broker);
[[nodiscard]] std::string partitions_of(std::string_view topic);
[[nodiscard]] std::string partition_of(std::string_view topic, std::size_t index);
[[nodiscard]] std::string state_of(std::string_view topic, std::size_t index);

[[nodiscard]] std::string format_cluster_id(std::string_view id);
[[nodiscard]] std::string parse_cluster_id(std::string_view data);

[[nodiscard]] std::string format_controller(NodeId broker, Timestamp now);

// The broker's id is the znode's name, and its epoch is the znode's czxid.
[[nodiscard]] std::string format_broker(const BrokerRegistration& broker, Timestamp now);
[[nodiscard]] BrokerRegistration parse_broker(std::string_view data, NodeId id, BrokerEpoch epoch);

[[nodiscard]] std::string format_handled(const HandledRegistration& handled);
[[nodiscard]] HandledRegistration parse_handled(std::string_view data, NodeId broker);

[[nodiscard]] std::string format_topic(const TopicRecord& record);
// Without the overrides, and with a zero id if it names none.
[[nodiscard]] TopicRecord parse_topic(std::string_view data, std::string name);

// A broker's default is called <default>. Other names are URL-encoded, as Kafka does with those of users.
[[nodiscard]] const char* configs_of(ResourceType type);
[[nodiscard]] std::string config_of(ResourceType type, std::string_view name);
[[nodiscard]] std::string parse_config_name(std::string_view znode_name);
[[nodiscard]] std::string format_config(const Properties& overrides);
[[nodiscard]] Properties parse_config(std::string_view data);

// The topic that a notice under /config/changes names. Empty for any other data.
[[nodiscard]] std::string parse_changed_topic(std::string_view data);

// One partition of /admin/reassign_partitions or, without replicas, of /admin/preferred_replica_election.
struct AdminEntry {
  std::string topic;
  std::int32_t partition = 0;
  std::vector<NodeId> replicas;
};

[[nodiscard]] std::string format_admin_entries(const std::vector<AdminEntry>& entries);
[[nodiscard]] std::vector<AdminEntry> parse_admin_entries(std::string_view data, bool with_replicas);

// `known` has the partition epoch, the id and the replicas.
[[nodiscard]] std::string format_state(const PartitionRecord& record, ControllerEpoch epoch);
[[nodiscard]] PartitionRecord parse_state(std::string_view data, PartitionState known);

[[nodiscard]] std::string format_producer_ids(const ProducerIdsRecord& record);
[[nodiscard]] ProducerIdsRecord parse_producer_ids(std::string_view data);

}  // namespace understudy::znodes
