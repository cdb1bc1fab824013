#include "actors/controller/znodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "protocol/malformed.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/text.hpp"

namespace understudy::znodes {
namespace {

using Json = nlohmann::json;

constexpr std::string_view default_entity = "<default>";

// JSON must be UTF-8, so each byte that is not part of a character becomes U+FFFD.
std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

auto parse_with(std::string_view data, const auto& read) {
  try {
    return read(Json::parse(data));
  } catch (const Json::parse_error& error) {
    throw Malformed(fmt::format("it stops being JSON at byte {}", error.byte));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // It begins with the exception's name, in brackets.
    throw Malformed(std::string(message.substr(message.find(' ') + 1)));
  }
}

template <class T>
T require(std::optional<T> value, const char* what) {
  if (!value) throw Malformed(fmt::format("{} is not valid", what));
  return *value;
}

std::string text_of(const Json& json) { return json.get<std::string>(); }

Uuid uuid_of(const Json& json) { return require(Uuid::parse(text_of(json)), "an id"); }

std::int32_t int_of(const Json& json) {
  // The library would round a fraction, and wrap a number that is too large.
  if (!json.is_number_integer() || json.get<double>() < INT32_MIN || json.get<double>() > INT32_MAX) {
    throw Malformed("a broker or a partition is not a 32-bit integer");
  }
  return json.get<std::int32_t>();
}

const Json::array_t& list_of(const Json& json) {
  if (!json.is_array()) throw Malformed(fmt::format("it has a JSON {} where a list belongs", json.type_name()));
  return json.get_ref<const Json::array_t&>();
}

std::vector<NodeId> brokers_of(const Json& json) {
  std::vector<NodeId> brokers;
  for (const auto& broker : list_of(json)) brokers.push_back(NodeId{int_of(broker)});
  return brokers;
}

std::string format_partitions(const std::vector<PartitionId>& partitions) {
  std::vector<std::string> items;
  items.reserve(partitions.size());
  for (const auto& partition : partitions) {
    items.push_back(fmt::format(R"({{"topic_id":"{}","partition":{}}})", partition.topic.text(), partition.index));
  }
  return join(items, ",");
}

std::vector<PartitionId> partitions_in(const Json& json) {
  std::vector<PartitionId> partitions;
  for (const auto& item : json) {
    partitions.push_back({uuid_of(item.at("topic_id")), item.at("partition").get<std::int32_t>()});
  }
  return partitions;
}

std::vector<NamedEndpoint> default_listener(const BrokerInfo& broker) {
  return {{"PLAINTEXT", broker.endpoint, "PLAINTEXT"}};
}

using ReplicasByPartition = std::map<std::int32_t, std::vector<NodeId>>;

std::string format_moves(const ReplicasByPartition& moves) {
  std::vector<std::string> items;
  for (const auto& [index, brokers] : moves) items.push_back(fmt::format(R"("{}":[{}])", index, join(brokers, ",")));
  return join(items, ",");
}

// A hand that changed a partition's replicas may have left these behind, so only those that still fit are kept.
ReplicasByPartition moves_in(const Json& topic, const char* key, const Assignment& assignment) {
  ReplicasByPartition moves;
  if (!topic.contains(key)) return moves;
  for (const auto& [name, listed] : topic.at(key).get_ref<const Json::object_t&>()) {
    const auto index = require(parse_number<std::int32_t>(name), "a partition's number");
    if (index < 0 || index >= std::ssize(assignment)) continue;
    const auto& replicas = assignment[static_cast<std::size_t>(index)];
    auto brokers = brokers_of(listed);
    std::erase_if(brokers, [&replicas](NodeId broker) { return std::ranges::count(replicas, broker) == 0; });
    if (!brokers.empty() && brokers.size() < replicas.size()) moves[index] = std::move(brokers);
  }
  return moves;
}

}  // namespace

std::vector<ZkOp> create_skeleton() {
  std::vector<ZkOp> ops;
  ops.reserve(skeleton.size());
  for (const std::string_view path : skeleton) {
    ops.push_back(
        {ZkOpKind::create, std::string(path), path == features ? R"({"version":2,"features":{},"status":1})" : ""});
    ops.back().null_data = ops.back().data.empty() && !path.starts_with("/zookeeper");
  }
  return ops;
}

bool is_editable(std::string_view path) {
  return std::ranges::any_of(editable, [path](const char* root) { return below(root, path).has_value(); });
}

std::string child(std::string_view parent, std::string_view name) { return fmt::format("{}/{}", parent, name); }

std::string child(std::string_view parent, NodeId broker) { return fmt::format("{}/{}", parent, broker); }

std::string partitions_of(std::string_view topic) { return fmt::format("{}/{}/partitions", topics, topic); }

std::string partition_of(std::string_view topic, std::size_t index) {
  return fmt::format("{}/{}/partitions/{}", topics, topic, index);
}

std::string state_of(std::string_view topic, std::size_t index) {
  return fmt::format("{}/{}/partitions/{}/state", topics, topic, index);
}

std::string format_cluster_id(std::string_view id) {
  return fmt::format(R"({{"version":"1","id":{}}})", json_string(id));
}

std::string parse_cluster_id(std::string_view data) {
  return parse_with(data, [](const Json& json) { return text_of(json.at("id")); });
}

std::string format_controller(NodeId broker, Timestamp now) {
  return fmt::format(R"({{"version":2,"brokerid":{},"timestamp":"{}","kraftControllerEpoch":-1}})", broker, now);
}

std::string format_broker(const BrokerRegistration& broker, Timestamp now) {
  const auto& info = broker.info;
  std::vector<std::string> endpoints;
  std::vector<std::string> protocols;
  for (const auto& [name, endpoint, protocol] : info.listeners.empty() ? default_listener(info) : info.listeners) {
    endpoints.push_back(json_string(name + "://" + endpoint.text()));
    protocols.push_back(json_string(name) + ':' + json_string(protocol));
  }
  return fmt::format(R"({{"version":5,"host":{},"port":{},"endpoints":[{}],"listener_security_protocol_map":{{{}}},)"
                     R"("jmx_port":-1,"timestamp":"{}","features":{{}},{}{}"incarnation":{},"directory_id":"{}",)"
                     R"("damaged":[{}],"offline":[{}]}})",
                     json_string(info.endpoint.host), info.endpoint.port, join(endpoints, ","), join(protocols, ","),
                     now, info.rack ? fmt::format(R"("rack":{},)", json_string(*info.rack)) : "",
                     info.link.port == 0 ? ""
                                         : fmt::format(R"("link_host":{},"link_port":{},)", json_string(info.link.host),
                                                       info.link.port),
                     broker.incarnation, broker.directory_id.text(), format_partitions(broker.damaged),
                     format_partitions(broker.offline));
}

BrokerRegistration parse_broker(std::string_view data, NodeId id, BrokerEpoch epoch) {
  return parse_with(data, [&](const Json& json) {
    BrokerRegistration broker{.info = {id, epoch, {text_of(json.at("host")), json.at("port").get<std::int32_t>()}},
                              .incarnation = Incarnation{json.at("incarnation").get<std::uint32_t>()},
                              .directory_id = uuid_of(json.at("directory_id"))};
    for (const auto& url : list_of(json.at("endpoints"))) {
      auto listener = require(parse_named_endpoint(text_of(url)), "an endpoint");
      listener.protocol = text_of(json.at("listener_security_protocol_map").at(listener.name));
      broker.info.listeners.push_back(std::move(listener));
    }
    if (broker.info.listeners == default_listener(broker.info)) broker.info.listeners.clear();
    if (json.contains("rack")) broker.info.rack = text_of(json.at("rack"));
    if (json.contains("link_host"))
      broker.info.link = {text_of(json.at("link_host")), json.at("link_port").get<std::int32_t>()};
    broker.damaged = partitions_in(json.at("damaged"));
    if (json.contains("offline")) broker.offline = partitions_in(json.at("offline"));
    return broker;
  });
}

std::string format_handled(const HandledRegistration& handled) {
  return fmt::format(R"({{"version":1,"broker_epoch":{},"directory_id":"{}"}})", handled.epoch,
                     handled.directory_id.text());
}

HandledRegistration parse_handled(std::string_view data, NodeId broker) {
  return parse_with(data, [broker](const Json& json) {
    return HandledRegistration{broker, BrokerEpoch{json.at("broker_epoch").get<std::int64_t>()},
                               uuid_of(json.at("directory_id"))};
  });
}

std::string format_topic(const TopicRecord& record) {
  auto data = fmt::format(R"({{"version":3,"topic_id":"{}","partitions":{{)", record.topic.id.text());
  for (std::size_t index = 0; index < record.assignment.size(); ++index) {
    data += fmt::format(R"({}"{}":[{}])", index == 0 ? "" : ",", index, join(record.assignment[index], ","));
  }
  return data += fmt::format(R"(}},"adding_replicas":{{{}}},"removing_replicas":{{{}}}}})",
                             format_moves(record.adding_replicas), format_moves(record.removing_replicas));
}

TopicRecord parse_topic(std::string_view data, std::string name) {
  return parse_with(data, [&name](const Json& json) {
    TopicRecord record{
        .topic = {json.contains("topic_id") ? uuid_of(json.at("topic_id")) : TopicId(), std::move(name)}};
    const auto& partitions = json.at("partitions");
    for (std::size_t index = 0; index < partitions.size(); ++index) {
      record.assignment.push_back(brokers_of(partitions.at(std::to_string(index))));
    }
    if (record.assignment.empty() || std::ranges::any_of(record.assignment, &std::vector<NodeId>::empty)) {
      throw Malformed("a topic needs a partition, and a partition needs a replica");
    }
    record.adding_replicas = moves_in(json, "adding_replicas", record.assignment);
    record.removing_replicas = moves_in(json, "removing_replicas", record.assignment);
    return record;
  });
}

const char* configs_of(ResourceType type) {
  if (type == ResourceType::topic) return topic_configs;
  if (type == ResourceType::access) return access;
  return type == ResourceType::broker ? broker_configs : group_configs;
}

std::string config_of(ResourceType type, std::string_view name) {
  if (type == ResourceType::topic) return child(topic_configs, name);
  return child(configs_of(type), name.empty() ? std::string(default_entity) : url_encoded(name));
}

std::string parse_config_name(std::string_view znode_name) {
  return znode_name == default_entity ? "" : require(url_decoded(znode_name), "the URL-encoding of its name");
}

std::string format_config(const Properties& overrides) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : overrides) pairs.push_back(json_string(name) + ':' + json_string(value));
  return fmt::format(R"({{"version":1,"config":{{{}}}}})", join(pairs, ","));
}

Properties parse_config(std::string_view data) {
  return parse_with(data, [](const Json& json) {
    Properties overrides;
    for (const auto& [name, value] : json.at("config").get_ref<const Json::object_t&>()) {
      overrides[name] = text_of(value);
    }
    return overrides;
  });
}

std::string parse_changed_topic(std::string_view data) {
  try {
    const auto entity = parse_with(data, [](const Json& json) { return text_of(json.at("entity_path")); });
    return std::string(below("topics", entity).value_or(""));
  } catch (const Malformed&) {
    return {};
  }
}

std::string format_admin_entries(const std::vector<AdminEntry>& entries) {
  std::vector<std::string> items;
  items.reserve(entries.size());
  for (const auto& [topic, partition, replicas] : entries) {
    items.push_back(fmt::format(R"({{"topic":{},"partition":{},"replicas":[{}]}})", json_string(topic), partition,
                                join(replicas, ",")));
  }
  return fmt::format(R"({{"version":1,"partitions":[{}]}})", join(items, ","));
}

std::vector<AdminEntry> parse_admin_entries(std::string_view data, bool with_replicas) {
  return parse_with(data, [with_replicas](const Json& json) {
    std::vector<AdminEntry> entries;
    for (const auto& item : list_of(json.at("partitions"))) {
      entries.push_back({text_of(item.at("topic")), int_of(item.at("partition"))});
      if (with_replicas) entries.back().replicas = brokers_of(item.at("replicas"));
    }
    return entries;
  });
}

std::string format_state(const PartitionRecord& record, ControllerEpoch epoch) {
  const auto& state = record.state;
  const auto& offline = state.offline_replicas;
  return fmt::format(R"({{"version":1,"leader":{},"leader_epoch":{},"controller_epoch":{},"isr":[{}]{}{}}})",
                     state.leader, state.leader_epoch, epoch, join(state.isr, ","),
                     record.cause == PartitionCause::unclean_election ? R"(,"leader_recovery_state":1)" : "",
                     offline.empty() ? "" : fmt::format(R"(,"offline_replicas":[{}])", join(offline, ",")));
}

PartitionRecord parse_state(std::string_view data, PartitionState known) {
  return parse_with(data, [&known](const Json& json) {
    known.leader = NodeId{json.at("leader").get<std::int32_t>()};
    known.leader_epoch = LeaderEpoch{json.at("leader_epoch").get<std::int32_t>()};
    known.isr = brokers_of(json.at("isr"));
    if (json.contains("offline_replicas")) known.offline_replicas = brokers_of(json.at("offline_replicas"));
    if (known.leader_epoch < LeaderEpoch{0}) throw Malformed("the leader epoch is negative");
    const bool unclean = json.contains("leader_recovery_state") && json.at("leader_recovery_state").get<int>() == 1;
    return PartitionRecord{std::move(known), unclean ? PartitionCause::unclean_election : PartitionCause::controller};
  });
}

std::string format_producer_ids(const ProducerIdsRecord& record) {
  return fmt::format(R"({{"version":1,"broker":{},"block_start":"{}","block_end":"{}"}})", record.broker, record.first,
                     record.last);
}

ProducerIdsRecord parse_producer_ids(std::string_view data) {
  return parse_with(data, [](const Json& json) {
    const auto id = [&json](const char* key) { return require(parse_number<ProducerId>(text_of(json.at(key))), key); };
    return ProducerIdsRecord{NodeId{json.at("broker").get<std::int32_t>()}, id("block_start"), id("block_end")};
  });
}

}  // namespace understudy::znodes
