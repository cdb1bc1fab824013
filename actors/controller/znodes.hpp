// Kafka's znodes, and ours under /understudy: their paths, and their contents to and from values.
// Each `parse` throws Malformed.
#pragma once

#include <array>
#include <string>
#include <string_view>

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
inline constexpr const char* producer_id_block = "/latest_producer_id_block";
inline constexpr const char* handled_brokers = "/understudy/brokers";
// Each write of a controller raises this one's version, on condition of the write before.
inline constexpr const char* write_chain = "/understudy/write_chain";

// What a broker creates, empty, if it is missing. Parents come first.
inline constexpr std::array skeleton{
    "/admin",     topic_deletions,   "/brokers",        broker_ids,      topics,         "/brokers/seqid",
    "/cluster",   "/config",         "/config/changes", topic_configs,   broker_configs, group_configs,
    "/consumers", producer_id_block, "/understudy",     handled_brokers, write_chain,
};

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
// Without the overrides.
[[nodiscard]] TopicRecord parse_topic(std::string_view data, std::string name);

// A broker's default is called <default>. Other names are URL-encoded, as Kafka does with those of users.
[[nodiscard]] std::string config_of(ResourceType type, std::string_view name);
[[nodiscard]] std::string parse_config_name(std::string_view znode_name);
[[nodiscard]] std::string format_config(const Properties& overrides);
[[nodiscard]] Properties parse_config(std::string_view data);

// The partition epoch is the znode's version. `known` has that, the id and the replicas.
[[nodiscard]] std::string format_state(const PartitionRecord& record, ControllerEpoch epoch);
[[nodiscard]] PartitionRecord parse_state(std::string_view data, PartitionState known);

[[nodiscard]] std::string format_producer_ids(const ProducerIdsRecord& record);
[[nodiscard]] ProducerIdsRecord parse_producer_ids(std::string_view data);

}  // namespace understudy::znodes
