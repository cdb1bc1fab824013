// `topics`, with the flags and the layout of kafka-topics.
#include <regex.h>

#include <algorithm>

#include "tools/client/admin.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::Client;
using client::ClientError;
using Topic = kafka::MetadataResponse::Topic;
using Partition = kafka::MetadataResponse::Partition;
using ConfigsOfTopic = client::TopicConfigs::mapped_type;

constexpr std::int8_t default_source = 5;
constexpr Duration controller_patience = 1s;

// A regular expression for whole names, in which a comma also means "or".
class TopicPattern {
 public:
  explicit TopicPattern(const std::string& text) {
    auto pattern = "^(" + text + ")$";
    std::ranges::replace(pattern, ',', '|');
    std::erase(pattern, ' ');
    if (regcomp(&compiled_, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      throw std::invalid_argument("--topic: " + quote(text) + " is not a regular expression");
    }
  }
  TopicPattern(const TopicPattern&) = delete;
  TopicPattern& operator=(const TopicPattern&) = delete;
  ~TopicPattern() { regfree(&compiled_); }

  [[nodiscard]] bool matches(const std::string& name) const {
    return regexec(&compiled_, name.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

std::string name_of(const Topic& topic) { return topic.name.value_or(""); }

std::vector<kafka::CreateTopicsRequest::Assignment> parse_assignment(const std::string& text) {
  std::vector<kafka::CreateTopicsRequest::Assignment> assignments;
  for (const auto replicas : split(text, ',')) {
    assignments.push_back({.index = static_cast<std::int32_t>(assignments.size())});
    for (const auto broker : split(replicas, ':')) {
      const auto id = parse_number<std::int32_t>(trim(broker));
      if (!id) throw std::invalid_argument("--replica-assignment: " + quote(text) + " is not like 1:2:3,2:3:1");
      assignments.back().broker_ids.push_back(NodeId{*id});
    }
  }
  return assignments;
}

std::size_t min_isr_of(const Topic& topic, const ConfigsOfTopic& configs) {
  for (const auto& config : configs) {
    const auto value = parse_number<std::size_t>(config.value.value_or(""));
    if (config.name == "min.insync.replicas" && value) return *value;
  }
  throw ClientError("the broker does not give the min.insync.replicas of topic " + quote(name_of(topic)));
}

std::string optional_brokers(const std::optional<std::vector<NodeId>>& brokers) {
  return brokers ? join(*brokers, ",") : "N/A";
}

class Topics final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.flag("--create", create_, "Create a topic");
    options.flag("--alter", alter_, "Add partitions to topics");
    options.flag("--describe", describe_, "Show topics and their partitions");
    options.flag("--list", list_, "List the names of topics");
    options.flag("--delete", delete_, "Delete topics");
    options.value("--topic", "NAME", topic_, "The topic; a regular expression, except with --create");
    options.value("--topic-id", "ID", topic_id_, "With --describe: the topic's id");
    options.number("--partitions", partitions_, 1, INT32_MAX,
                   "With --alter, the new count; with --create, the broker's default otherwise");
    options.number("--replication-factor", replicas_, 1, INT16_MAX, "With --create; the broker's default otherwise");
    options.value("--replica-assignment", "1:2:3,...", assignment_,
                  "With --create or --alter: each partition's brokers");
    options.value("--config", "KEY=VALUE", configs_, "With --create: a setting of the topic");
    options.flag("--if-not-exists", if_not_exists_, "With --create: an existing topic is no error");
    options.flag("--if-exists", if_exists_, "With --alter, --describe or --delete: a missing topic is no error");
    options.flag("--exclude-internal", exclude_internal_, "Leave out Kafka's own topics");
    options.flag("--under-replicated-partitions", under_replicated_, "Describe only those with a short ISR");
    options.flag("--unavailable-partitions", unavailable_, "Describe only those without a live leader");
    options.flag("--under-min-isr-partitions", under_min_isr_, "Describe only those below the minimum ISR");
    options.flag("--at-min-isr-partitions", at_min_isr_, "Describe only those at the minimum ISR");
    options.flag("--topics-with-overrides", with_overrides_, "Describe only topics with settings of their own");
    options.value("--timeout", "DURATION", timeout_, "How long to keep trying (default 10s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    check_usage();
    auto new_topic = requested_topic();
    const TopicPattern pattern(topic_ && !create_ ? *topic_ : ".*");
    auto options = co_await client_options(context, timeout_);
    Client client(context.script, std::move(options));
    deadline_ = context.script.now() + timeout_;
    if (create_) {
      co_await create(client, std::move(new_topic), context.output);
      co_return ExitStatus::done;
    }
    auto cluster = co_await describe_cluster(client, deadline_);
    select(cluster.topics, pattern);
    if (describe_) {
      co_await show(client, cluster, context.output);
      co_return ExitStatus::done;
    }
    std::vector<std::string> names;
    for (const auto& topic : cluster.topics) {
      names.push_back(name_of(topic));
      if (delete_) co_await remove(client, topic);
      if (alter_) co_await grow(client, topic, new_topic);
    }
    if (json) {
      context.output.line("{}", json_text({{delete_ ? "deleted" : alter_ ? "altered" : "topics", names}}));
    } else if (list_) {
      context.output.line("{}", join(names, "\n"));
    }
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] bool filters_partitions() const {
    return under_replicated_ || unavailable_ || under_min_isr_ || at_min_isr_;
  }

  void check_usage() const {
    refuse_if(std::ranges::count(std::array{create_, alter_, describe_, list_, delete_}, true) != 1,
              "give exactly one of --create, --alter, --describe, --list and --delete");
    refuse_if((create_ || alter_ || delete_) && !topic_, "--create, --alter and --delete need --topic");
    refuse_if(alter_ && !partitions_, "--alter needs --partitions; to change settings, use `understudy configs`");
    refuse_if(!create_ && !alter_ && (partitions_ || assignment_),
              "--partitions and --replica-assignment need --create or --alter");
    refuse_if(!create_ && (replicas_ || !configs_.empty() || if_not_exists_),
              "--replication-factor, --config and --if-not-exists need --create");
    refuse_if(create_ && assignment_ && (partitions_ || replicas_),
              "--replica-assignment cannot go with --partitions or --replication-factor");
    refuse_if(!describe_ && (filters_partitions() || with_overrides_ || topic_id_),
              "--topic-id and the filters need --describe");
    refuse_if(filters_partitions() && with_overrides_, "--topics-with-overrides cannot go with a partition filter");
    refuse_if(topic_id_ && !Uuid::parse(*topic_id_), "--topic-id takes the 22 characters that --describe shows");
  }

  [[nodiscard]] kafka::CreateTopicsRequest::Topic requested_topic() const {
    kafka::CreateTopicsRequest::Topic topic{topic_.value_or(""), partitions_.value_or(-1), replicas_.value_or(-1)};
    if (assignment_) topic.assignments = parse_assignment(*assignment_);
    for (const std::string_view config : configs_) {
      const auto equals = config.find('=');
      if (equals == std::string::npos) throw std::invalid_argument("--config: " + quote(config) + " is not KEY=VALUE");
      topic.configs.push_back(
          {std::string(trim(config.substr(0, equals))), std::string(trim(config.substr(equals + 1)))});
    }
    return topic;
  }

  Task<> create(Client& client, kafka::CreateTopicsRequest::Topic topic, Output& output) {
    const auto name = topic.name;
    const auto failure = co_await create_topic(client, std::move(topic), deadline_);
    if (failure && !(if_not_exists_ && failure.code == ErrorCode::topic_already_exists)) {
      throw ClientError("could not create topic " + quote(name) + ": " + client::describe(failure));
    }
    if (json) {
      output.line("{}", json_text({{"topic", name}, {"created", !failure}}));
    } else if (!failure) {
      output.line("Created topic {}.", name);
    }
  }

  // As in Kafka's tool, an assignment lists every partition, and those that exist are passed over.
  Task<> grow(Client& client, const Topic& topic, const kafka::CreateTopicsRequest::Topic& wanted) {
    kafka::CreatePartitionsRequest::Topic growth{name_of(topic), wanted.num_partitions, std::nullopt};
    if (assignment_) {
      auto& added = growth.assignments.emplace();
      for (const auto& each : wanted.assignments) {
        if (each.index >= std::ssize(topic.partitions)) added.push_back({each.broker_ids});
      }
    }
    const auto failure = co_await add_partitions(client, std::move(growth), deadline_);
    if (failure) throw ClientError("could not alter topic " + quote(name_of(topic)) + ": " + client::describe(failure));
  }

  Task<> remove(Client& client, const Topic& topic) {
    const auto failure = co_await delete_topic(client, name_of(topic), topic.topic_id, deadline_);
    if (failure)
      throw ClientError("could not delete topic " + quote(name_of(topic)) + ": " + client::describe(failure));
  }

  void select(std::vector<Topic>& topics, const TopicPattern& pattern) const {
    std::erase_if(topics, [&](const Topic& topic) {
      const bool named = topic_id_ ? topic.topic_id.text() == *topic_id_ : pattern.matches(name_of(topic));
      return !named || (exclude_internal_ && topic.is_internal);
    });
    if (topics.empty() && (topic_ || topic_id_) && !list_ && !if_exists_) {
      throw ClientError(fmt::format("{} '{}' does not exist as expected", topic_id_ ? "TopicId" : "Topic",
                                    printable(topic_id_.value_or(topic_.value_or("")))));
    }
    std::ranges::sort(topics, {}, &Topic::name);
    for (auto& topic : topics) std::ranges::sort(topic.partitions, {}, &Partition::index);
  }

  // Replicas that a reassignment is adding do not count.
  [[nodiscard]] std::size_t replication_factor(const Topic& topic, const Partition& partition) const {
    const auto moving = reassignments_.find({name_of(topic), partition.index});
    if (moving == reassignments_.end() || moving->second.replicas != partition.replica_nodes)
      return partition.replica_nodes.size();
    return partition.replica_nodes.size() - moving->second.adding.size();
  }

  [[nodiscard]] std::string reassignment_fields(const Topic& topic, const Partition& partition) const {
    const auto moving = reassignments_.find({name_of(topic), partition.index});
    if (moving == reassignments_.end()) return {};
    return fmt::format("\tAdding Replicas: {}\tRemoving Replicas: {}", join(moving->second.adding, ","),
                       join(moving->second.removing, ","));
  }

  // Only the controller knows, and a description is most wanted when it cannot be reached.
  Task<> find_reassignments(Client& client, Output& output) {
    try {
      reassignments_ =
          co_await list_reassignments(client, std::min(deadline_, client.script().now() + controller_patience));
    } catch (const ClientError& error) {
      output.error_line("understudy: reassignments are not shown; {}", error.what());
    }
  }

  [[nodiscard]] bool shows(const kafka::MetadataResponse& cluster, const Topic& topic, const ConfigsOfTopic& configs,
                           const Partition& partition) const {
    if (!filters_partitions()) return !with_overrides_;
    const auto isr = partition.isr_nodes.size();
    const bool led =
        std::ranges::any_of(cluster.brokers, [&](const auto& broker) { return broker.node_id == partition.leader_id; });
    return (under_replicated_ && isr < replication_factor(topic, partition)) || (unavailable_ && !led) ||
           (under_min_isr_ && (!led || isr < min_isr_of(topic, configs))) ||
           (at_min_isr_ && isr == min_isr_of(topic, configs));
  }

  Task<> show(Client& client, kafka::MetadataResponse& cluster, Output& output) {
    std::vector<std::string> names;
    std::ranges::transform(cluster.topics, std::back_inserter(names), name_of);
    auto all_configs = co_await describe_topic_configs(client, names, deadline_);
    auto details = co_await describe_partitions(client, names, deadline_);
    co_await find_reassignments(client, output);
    auto described = Json::array();
    for (auto& topic : cluster.topics) {
      auto& configs = all_configs[name_of(topic)];
      const auto counts = std::pair(topic.partitions.size(),
                                    topic.partitions.empty() ? 0 : replication_factor(topic, topic.partitions.front()));
      std::erase_if(topic.partitions, [&](const Partition& each) { return !shows(cluster, topic, configs, each); });
      std::erase_if(configs, [](const auto& each) { return each.is_default || each.config_source == default_source; });
      if ((with_overrides_ && configs.empty()) || (filters_partitions() && topic.partitions.empty())) continue;
      if (json) {
        described.push_back(to_json(topic, counts, configs));
      } else {
        output.write(to_text(topic, counts, configs, details));
      }
    }
    if (json) output.line("{}", json_text({{"topics", described}}));
  }

  // Partitions and replicas, before any filter.
  using Counts = std::pair<std::size_t, std::size_t>;

  [[nodiscard]] Json to_json(const Topic& topic, Counts counts, const ConfigsOfTopic& configs) const {
    Json value{{"topic", name_of(topic)},         {"topic_id", topic.topic_id.text()},
               {"partition_count", counts.first}, {"replication_factor", counts.second},
               {"configs", Json::object()},       {"partitions", Json::array()}};
    for (const auto& config : configs) value["configs"][config.name] = config.value.value_or("null");
    for (const auto& partition : topic.partitions) {
      value["partitions"].push_back({{"partition", partition.index},
                                     {"leader", partition.leader_id == no_node ? Json() : Json(partition.leader_id)},
                                     {"replicas", partition.replica_nodes},
                                     {"isr", partition.isr_nodes}});
      if (const auto moving = reassignments_.find({name_of(topic), partition.index}); moving != reassignments_.end()) {
        value["partitions"].back()["adding_replicas"] = moving->second.adding;
        value["partitions"].back()["removing_replicas"] = moving->second.removing;
      }
    }
    return value;
  }

  [[nodiscard]] std::string to_text(const Topic& topic, Counts counts, const ConfigsOfTopic& configs,
                                    client::PartitionDetails& details) const {
    std::string text;
    if (!filters_partitions()) {
      std::vector<std::string> settings;
      for (const auto& config : configs) settings.push_back(config.name + "=" + config.value.value_or("null"));
      text = fmt::format("Topic: {}{}\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}\n", name_of(topic),
                         topic.topic_id.is_zero() ? "" : "\tTopicId: " + topic.topic_id.text(), counts.first,
                         counts.second, printable(join(settings, ",")));
    }
    for (const auto& partition : topic.partitions) {
      const auto& detail = details[{name_of(topic), partition.index}];
      text += fmt::format(
          "\tTopic: {}\tPartition: {}\tLeader: {}\tReplicas: {}\tIsr: {}{}\tElr: {}\tLastKnownElr: {}\n",
          name_of(topic), partition.index,
          partition.leader_id == no_node ? "none" : std::to_string(raw(partition.leader_id)),
          join(partition.replica_nodes, ","), join(partition.isr_nodes, ","), reassignment_fields(topic, partition),
          optional_brokers(detail.eligible_leader_replicas), optional_brokers(detail.last_known_elr));
    }
    return text;
  }

  bool create_ = false;
  bool alter_ = false;
  bool describe_ = false;
  bool list_ = false;
  bool delete_ = false;
  std::optional<std::string> topic_;
  std::optional<std::string> topic_id_;
  std::optional<std::int32_t> partitions_;
  std::optional<std::int16_t> replicas_;
  std::optional<std::string> assignment_;
  std::vector<std::string> configs_;
  bool if_not_exists_ = false;
  bool if_exists_ = false;
  bool exclude_internal_ = false;
  bool under_replicated_ = false;
  bool unavailable_ = false;
  bool under_min_isr_ = false;
  bool at_min_isr_ = false;
  bool with_overrides_ = false;
  Duration timeout_ = 10s;
  Instant deadline_;
  client::Reassignments reassignments_;
};

}  // namespace

CommandEntry topics_command() {
  return {"topics", "Create, grow, describe, list or delete topics",
          "Examples:\n"
          "  understudy topics --create --topic orders --partitions 6 --replication-factor 3\n"
          "  understudy topics --describe --under-replicated-partitions",
          make_command<Topics>};
}

}  // namespace understudy
