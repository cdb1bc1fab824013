// CreateTopics (key 19) and CreatePartitions (key 37), with the checks of Kafka 4 in their order, and its messages.
// As there, a broker that is down can be given replicas, and the name of a deleted topic is free at once.
#include <fmt/core.h>

#include "actors/controller/commands.hpp"
#include "actors/controller/forwarded.hpp"
#include "actors/controller/placement.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using NewTopic = kafka::CreateTopicsRequest::Topic;
using Result = kafka::CreateTopicsResponse::Topic;

constexpr std::int64_t partitions_per_request_max = 10'000;
constexpr int use_default = -1;
constexpr std::int16_t first_version_with_configs = 5;

std::int64_t partition_count(const Settings& settings, const NewTopic& topic) {
  if (!topic.assignments.empty()) return std::ssize(topic.assignments);
  return topic.num_partitions == use_default ? settings.num_partitions : std::max(topic.num_partitions, 0);
}

Failure too_many_partitions() {
  return {ErrorCode::policy_violation, "Excessively large number of partitions per request."};
}

Failure check_name(const ClusterImage& image, const std::string& name) {
  if (name == "__cluster_metadata") {
    return {ErrorCode::invalid_request, "Creation of internal topic __cluster_metadata is prohibited."};
  }
  if (auto failure = check_topic_name(name)) return failure;
  const auto* other = image.find_colliding_topic(name);
  if (other == nullptr) return {};
  if (other->info.name == name) {
    return {ErrorCode::topic_already_exists, fmt::format("Topic '{}' already exists.", name)};
  }
  return {ErrorCode::invalid_topic_exception,
          fmt::format("Topic '{}' collides with existing topic: {}", name, other->info.name)};
}

Failure read_overrides(const NewTopic& topic, Properties& overrides) {
  std::vector<std::string_view> nulls;
  for (const auto& config : topic.configs) {
    if (config.value) {
      overrides[config.name] = *config.value;
    } else {
      nulls.push_back(config.name);
    }
  }
  if (nulls.empty()) return check_topic_overrides(overrides);
  return {ErrorCode::invalid_config, "Null value not supported for topic configs: " + join(nulls, ",")};
}

Failure bad_assignment(std::string message) { return {ErrorCode::invalid_replica_assignment, std::move(message)}; }

Failure check_replicas(const ClusterImage& image, std::int64_t index, const std::vector<NodeId>& replicas,
                       std::size_t replication_factor) {
  if (auto failure = check_assigned_brokers(image, replicas)) return failure;
  if (replicas.size() != replication_factor) {
    return bad_assignment(
        fmt::format("The manual partition assignment includes a partition with {} replica(s), but this is not "
                    "consistent with previous partitions, which have {} replica(s).",
                    replicas.size(), replication_factor));
  }
  if (std::ranges::any_of(replicas, [&image](NodeId broker) { return image.is_usable(broker); })) return {};
  return bad_assignment(fmt::format(
      "All brokers specified in the manual partition assignment for partition {} are fenced or in controlled shutdown.",
      index));
}

Failure read_assignment(const ClusterImage& image, const NewTopic& topic, Assignment& assignment) {
  if (topic.replication_factor != use_default) {
    return {ErrorCode::invalid_request,
            "A manual partition assignment was specified, but replication factor was not set to -1."};
  }
  if (topic.num_partitions != use_default) {
    return {ErrorCode::invalid_request,
            "A manual partition assignment was specified, but numPartitions was not set to -1."};
  }
  std::map<std::int32_t, std::vector<NodeId>> by_index;
  for (const auto& [index, replicas] : topic.assignments) {
    if (!by_index.emplace(index, replicas).second) {
      return bad_assignment(fmt::format("Found multiple manual partition assignments for partition {}", index));
    }
    if (auto failure = check_replicas(image, index, replicas, topic.assignments.front().broker_ids.size()))
      return failure;
  }
  for (auto& [index, replicas] : by_index) {
    if (index != std::ssize(assignment)) {
      return bad_assignment("partitions should be a consecutive 0-based integer sequence");
    }
    assignment.push_back(std::move(replicas));
  }
  return {};
}

Failure add_placed(Draft& draft, std::size_t count, std::size_t factor, Assignment& assignment) {
  const auto& image = draft.image();
  const auto unable = [factor](const std::string& reason) {
    return Failure{ErrorCode::invalid_replication_factor,
                   fmt::format("Unable to replicate the partition {} time(s): {}", factor, reason)};
  };
  auto live = live_broker_infos(image);
  std::erase_if(live, [&image](const BrokerInfo& broker) { return !image.is_usable(broker.id); });
  if (live.empty()) return unable("All brokers are currently fenced or in controlled shutdown.");
  if (factor > image.known_brokers().size()) {
    return unable(
        fmt::format("The target replication factor of {} cannot be reached because only {} broker(s) are registered "
                    "or some brokers have all their log directories cordoned.",
                    factor, image.known_brokers().size()));
  }
  auto start = draft.random().below(live.size());
  const auto shift = draft.random().below(live.size());
  // A topic that grows goes on round the brokers from where its first partition began.
  if (!assignment.empty()) start = position_in_ring(live, assignment.front().front());
  auto added = place_replicas(live, {.partitions = count,
                                     .replication_factor = std::min(factor, live.size()),
                                     .start = start,
                                     .shift = shift,
                                     .first_partition = assignment.size()});

  // Brokers that are down take turns at the places that the live ones cannot fill.
  std::vector<NodeId> down;
  for (const auto& [broker, handled] : image.known_brokers()) {
    if (!image.is_usable(broker)) down.push_back(broker);
  }
  for (std::size_t turn = 0; auto& replicas : added) {
    while (replicas.size() < factor) replicas.push_back(down[turn++ % down.size()]);
    assignment.push_back(std::move(replicas));
  }
  return {};
}

Failure place(Draft& draft, const NewTopic& topic, Assignment& assignment) {
  if (topic.replication_factor < use_default || topic.replication_factor == 0) {
    return {ErrorCode::invalid_replication_factor,
            "Replication factor must be larger than 0, or -1 to use the default value."};
  }
  if (topic.num_partitions < use_default || topic.num_partitions == 0) {
    return {ErrorCode::invalid_partitions, "Number of partitions was set to an invalid non-positive value."};
  }
  const auto factor =
      topic.replication_factor == use_default ? draft.settings().default_replication_factor : topic.replication_factor;
  return add_placed(draft, static_cast<std::size_t>(partition_count(draft.settings(), topic)),
                    static_cast<std::size_t>(factor), assignment);
}

Failure plan(Draft& draft, const NewTopic& topic, TopicRecord& record) {
  if (auto failure = check_name(draft.image(), topic.name)) return failure;
  if (auto failure = read_overrides(topic, record.topic.overrides)) return failure;
  return topic.assignments.empty() ? place(draft, topic, record.assignment)
                                   : read_assignment(draft.image(), topic, record.assignment);
}

Result failed(const std::string& name, Failure failure) {
  Result result{.name = name, .error_code = failure.code, .error_message = std::move(failure.message)};
  result.configs.emplace();
  return result;
}

Result succeeded(const Settings& settings, const TopicRecord& record, std::int16_t version) {
  Result result{.name = record.topic.name,
                .topic_id = record.topic.id,
                .num_partitions = static_cast<std::int32_t>(record.assignment.size()),
                .replication_factor = static_cast<std::int16_t>(record.assignment.front().size())};
  if (version < first_version_with_configs) return result;
  auto& configs = result.configs.emplace();
  for (auto& setting : describe_topic(settings, record.topic.overrides)) {
    configs.push_back({std::move(setting.name), std::move(setting.value), setting.read_only, raw(setting.source)});
  }
  std::ranges::sort(configs, {}, &kafka::CreateTopicsResponse::Config::name);
  return result;
}

void elect_first_leaders(Draft& draft, const TopicId& id) {
  for (const auto& partition : draft.image().topics().at(id).partitions) {
    if (partition.phase == PartitionPhase::created) settle_partition(draft, partition, {}, false);
  }
}

// A topic's assignment is one znode, which is written together with its copy in one request of at most 1 MB.
Failure check_znode_size(const Settings& settings, const Assignment& assignment) {
  constexpr std::size_t bytes_max = std::size_t{400} << 10;
  constexpr std::size_t partition_bytes = std::string_view(R"("00000":[],)").size();
  std::size_t bytes = 0;
  if (!settings.membership.ensemble) return {};
  for (const auto& replicas : assignment) bytes += partition_bytes + join(replicas, ",").size();
  if (bytes <= bytes_max) return {};
  return {ErrorCode::policy_violation, "The topic's assignment would be too large for a ZooKeeper request of 1 MB."};
}

void create(Draft& draft, TopicRecord record) {
  const auto id = record.topic.id;
  // Logs are named by topic id, and a broker that missed its StopReplica deletes them at its next full LeaderAndIsr.
  if (const auto* hidden = draft.image().find_topic(record.topic.name)) draft.add(RemoveTopicRecord{hidden->info.id});
  draft.add(std::move(record));
  elect_first_leaders(draft, id);
}

// `allowance` is how many partitions the request may still add.
Failure plan_growth(Draft& draft, const kafka::CreatePartitionsRequest::Topic& wanted, std::int64_t& allowance,
                    TopicGrownRecord& record) {
  const auto* topic = draft.image().find_visible_topic(wanted.name);
  if (topic == nullptr) return {ErrorCode::unknown_topic_or_partition};
  const auto present = std::ssize(topic->partitions);
  const auto added = wanted.count - present;
  if (added == 0) return {ErrorCode::invalid_partitions, fmt::format("Topic already has {} partition(s).", present)};
  if (added < 0) {
    return {ErrorCode::invalid_partitions,
            fmt::format("The topic {} currently has {} partition(s); {} would not be an increase.", wanted.name,
                        present, wanted.count)};
  }
  if (wanted.assignments && std::ssize(*wanted.assignments) != added) {
    return bad_assignment(
        fmt::format("Attempted to add {} additional partition(s), but only {} assignment(s) were specified.", added,
                    wanted.assignments->size()));
  }
  if (added > allowance) return too_many_partitions();
  if (auto failure = check_room_for_partitions(draft, static_cast<std::size_t>(added))) return failure;
  allowance -= added;
  record.topic = topic->info.id;
  auto& assignment = record.assignment;
  for (const auto& partition : topic->partitions) assignment.push_back(partition.state.replicas);
  const auto factor = target_replicas(topic->partitions.front().state).size();
  if (!wanted.assignments) return add_placed(draft, static_cast<std::size_t>(added), factor, assignment);
  for (const auto& [replicas] : *wanted.assignments) {
    if (auto failure = check_replicas(draft.image(), std::ssize(assignment), replicas, factor)) return failure;
    assignment.push_back(replicas);
  }
  return {};
}

}  // namespace

Failure check_assigned_brokers(const ClusterImage& image, std::vector<NodeId> replicas) {
  if (replicas.empty()) return bad_assignment("The manual partition assignment includes an empty replica list.");
  std::ranges::sort(replicas);
  for (auto previous = no_node; const auto broker : replicas) {
    if (!image.known_brokers().contains(broker)) {
      return bad_assignment(
          fmt::format("The manual partition assignment includes broker {}, but no such broker is registered.", broker));
    }
    if (std::exchange(previous, broker) == broker) {
      return bad_assignment(
          fmt::format("The manual partition assignment includes the broker {} more than once.", broker));
    }
  }
  return {};
}

Failure check_room_for_partitions(const Draft& draft, std::size_t added) {
  const auto limit = draft.settings().limits.partitions;
  if (std::cmp_less_equal(draft.image().partition_count() + added, limit)) return {};
  return {ErrorCode::policy_violation, fmt::format("The cluster would have more than max.partitions, {}.", limit)};
}

void decide_growth(Draft& draft, TopicGrownRecord record) {
  const auto id = record.topic;
  draft.add(std::move(record));
  elect_first_leaders(draft, id);
}

kafka::CreateTopicsResponse decide_create_topics(Draft& draft, const kafka::CreateTopicsRequest& request,
                                                 std::int16_t version) {
  std::map<std::string_view, int> mentions;
  std::int64_t partitions = 0;
  for (const auto& topic : request.topics) {
    ++mentions[topic.name];
    partitions += partition_count(draft.settings(), topic);
  }
  kafka::CreateTopicsResponse response;
  for (const auto& topic : request.topics) {
    const auto count = std::exchange(mentions[topic.name], 0);
    if (count == 0) continue;
    TopicRecord record{.topic = {draft.random().uuid(), topic.name}};
    Failure failure;
    if (partitions > partitions_per_request_max) {
      failure = too_many_partitions();
    } else if (count > 1) {
      failure = {ErrorCode::invalid_request, "Duplicate topic name."};
    } else {
      failure = plan(draft, topic, record);
      // Groups and transactions go on working in a full cluster.
      if (!failure && !is_internal_topic(topic.name))
        failure = check_room_for_partitions(draft, record.assignment.size());
    }
    response.topics.push_back(failure ? failed(topic.name, failure) : succeeded(draft.settings(), record, version));
    if (!failure && !request.validate_only) create(draft, std::move(record));
  }
  return response;
}

kafka::CreatePartitionsResponse decide_create_partitions(Draft& draft, const kafka::CreatePartitionsRequest& request,
                                                         std::int16_t /*version*/) {
  std::map<std::string_view, int> mentions;
  for (const auto& topic : request.topics) ++mentions[topic.name];
  kafka::CreatePartitionsResponse response;
  auto allowance = partitions_per_request_max;
  for (const auto& topic : request.topics) {
    const auto count = std::exchange(mentions[topic.name], 0);
    if (count == 0) continue;
    TopicGrownRecord record;
    auto failure = count > 1 ? Failure{ErrorCode::invalid_request, "Duplicate topic name."}
                             : plan_growth(draft, topic, allowance, record);
    if (!failure) failure = check_znode_size(draft.settings(), record.assignment);
    response.topics.push_back({topic.name, failure.code, message_of(failure)});
    if (!failure && !request.validate_only) decide_growth(draft, std::move(record));
  }
  return response;
}

}  // namespace understudy
