// `configs`, with the flags and the layout of kafka-configs, for topics, brokers and groups.
#include <algorithm>

#include "actors/cluster/fault.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/settings/sources.hpp"
#include "tools/client/admin.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::Client;
using client::ClientError;
using client::ConfigResource;
using Config = kafka::DescribeConfigsResponse::Config;

struct EntityType {
  std::string_view plural;
  ResourceType type;
  SettingSource own_source;

  [[nodiscard]] std::string_view singular() const { return plural.substr(0, plural.size() - 1); }
};

constexpr EntityType topics{"topics", ResourceType::topic, SettingSource::topic};
constexpr EntityType brokers{"brokers", ResourceType::broker, SettingSource::dynamic_broker};
constexpr EntityType groups{"groups", ResourceType::group, SettingSource::group};

const EntityType& parse_entity_type(const std::string& text) {
  for (const auto* type : {&topics, &brokers, &groups}) {
    if (type->plural == text) return *type;
  }
  throw std::invalid_argument(quote(text) + " is not topics, brokers or groups");
}

std::string_view source_name(std::int8_t source) {
  constexpr auto names = std::to_array<std::string_view>({"UNKNOWN", "DYNAMIC_TOPIC_CONFIG", "DYNAMIC_BROKER_CONFIG",
                                                          "DYNAMIC_DEFAULT_BROKER_CONFIG", "STATIC_BROKER_CONFIG",
                                                          "DEFAULT_CONFIG", "DYNAMIC_BROKER_LOGGER_CONFIG",
                                                          "DYNAMIC_CLIENT_METRICS_CONFIG", "DYNAMIC_GROUP_CONFIG"});
  return names.at(source > 0 && source < std::ssize(names) ? static_cast<std::size_t>(source) : 0);
}

// KEY=VALUE,KEY=[ITEM,ITEM],...
void add_assignments(Properties& settings, std::string_view text) {
  std::vector<std::string> pairs(1);
  bool in_brackets = false;
  for (const char letter : text) {
    if (letter == '[' || letter == ']') {
      in_brackets = letter == '[';
    } else if (letter == ',' && !in_brackets) {
      pairs.emplace_back();
    } else {
      pairs.back() += letter;
    }
  }
  for (const std::string_view pair : pairs) {
    const auto equals = pair.find('=');
    if (in_brackets || equals == std::string_view::npos || trim(pair.substr(0, equals)).empty()) {
      throw std::invalid_argument(quote(pair) + " is not KEY=VALUE; a value with commas goes in [brackets]");
    }
    settings[std::string(trim(pair.substr(0, equals)))] = trim(pair.substr(equals + 1));
  }
}

Json value_json(const std::optional<std::string>& value) { return value ? Json(*value) : Json(); }

Json to_json(const Config& config) {
  auto synonyms = Json::array();
  for (const auto& synonym : config.synonyms) {
    synonyms.push_back(
        {{"name", synonym.name}, {"value", value_json(synonym.value)}, {"source", source_name(synonym.source)}});
  }
  return {{"name", config.name},
          {"value", value_json(config.value)},
          {"source", source_name(config.config_source)},
          {"sensitive", config.is_sensitive},
          {"read_only", config.read_only},
          {"synonyms", synonyms}};
}

std::string to_text(const Config& config) {
  std::vector<std::string> synonyms;
  synonyms.reserve(config.synonyms.size());
  for (const auto& synonym : config.synonyms) {
    synonyms.push_back(
        fmt::format("{}:{}={}", source_name(synonym.source), synonym.name, synonym.value.value_or("null")));
  }
  return printable(fmt::format("  {}={} sensitive={} synonyms={{{}}}", config.name, config.value.value_or("null"),
                               config.is_sensitive, join(synonyms, ", ")));
}

class Configs final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    const auto add = [&options](const char* name, const char* placeholder, const char* help, auto take) {
      options.add({name, placeholder, help, false, false, take});
    };
    const auto shorthand = [this](const EntityType& type) {
      return [this, &type](const std::string& name) {
        types_.push_back(&type);
        names_.push_back(name);
      };
    };
    options.flag("--describe", describe_, "Show what has been set on the entity, or on each of its type");
    options.flag("--all", all_, "With --describe: static settings and defaults too");
    options.flag("--alter", alter_, "Change the entity's settings");
    add("--entity-type", "topics|brokers|groups", "The kind of entity",
        [this](const std::string& text) { types_.push_back(&parse_entity_type(text)); });
    add("--entity-name", "NAME", "A topic, a broker's id or a group",
        [this](const std::string& name) { names_.push_back(name); });
    add("--entity-default", "", "The default of all brokers", [this](const std::string&) { names_.emplace_back(); });
    add("--topic", "NAME", "Short for --entity-type topics --entity-name NAME", shorthand(topics));
    add("--broker", "ID", "Short for --entity-type brokers --entity-name ID", shorthand(brokers));
    add("--broker-defaults", "", "Short for --entity-type brokers --entity-default", shorthand(brokers));
    add("--group", "NAME", "Short for --entity-type groups --entity-name NAME", shorthand(groups));
    add("--add-config", "KEY=VALUE,...", "With --alter: what to set; a value with commas goes in [brackets]",
        [this](const std::string& text) { add_assignments(added_, text); });
    options.value("--add-config-file", "FILE", added_file_, "With --alter: a properties file of what to set");
    options.value("--delete-config", "KEY,...", deleted_, "With --alter: what to return to its default");
    options.value("--timeout", "DURATION", timeout_, "How long to keep trying (default 10s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    check_usage();
    auto edits = requested_edits();
    auto options = co_await client_options(context, timeout_);
    Client client(context.script, std::move(options));
    deadline_ = context.script.now() + timeout_;
    if (&type() == &brokers && !names_.empty() && !names_.front().empty()) co_await check_broker(client);
    if (alter_) {
      co_await alter(client, std::move(edits), context.output);
    } else {
      co_await show(client, context.output);
    }
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] const EntityType& type() const { return *types_.front(); }

  [[nodiscard]] std::string title(const std::string& name) const {
    return name.empty() ? "the brokers' default" : fmt::format("{} {}", type().singular(), quote(name));
  }

  void check_usage() const {
    const bool edits = !added_.empty() || added_file_ || !deleted_.empty();
    refuse_if(describe_ == alter_, "give exactly one of --describe and --alter");
    refuse_if(types_.size() != 1 || names_.size() > 1,
              "name one entity, with --entity-type and --entity-name, or with one of --topic, --broker and --group");
    refuse_if(alter_ && names_.empty(), "--alter needs --entity-name or --entity-default");
    refuse_if(alter_ != edits, "--alter goes with --add-config, --add-config-file or --delete-config");
    refuse_if(alter_ && all_, "--all needs --describe");
    refuse_if(added_file_ && !added_.empty(), "give --add-config or --add-config-file, not both");
    refuse_if(names_.empty() && &type() == &groups, "name the group with --entity-name");
    if (names_.empty()) return;
    refuse_if(names_.front().empty() && &type() != &brokers, "only brokers have a default; give a name");
    if (&type() == &brokers && !names_.front().empty()) std::ignore = parse_broker_id(names_.front());
  }

  [[nodiscard]] client::ConfigEdits requested_edits() const {
    client::ConfigEdits edits;
    try {
      for (const auto& [name, value] : added_file_ ? read_properties_file(*added_file_) : added_) {
        edits.push_back({name, raw(EditKind::set), value});
      }
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(printable(added_file_.value_or("")) + ": " + error.what());
    }
    for (const auto& list : deleted_) {
      for (const auto name : split(list, ',')) edits.push_back({std::string(trim(name)), raw(EditKind::remove)});
    }
    return edits;
  }

  Task<> check_broker(Client& client) {
    const std::set<std::string> no_topics;
    const auto placement = co_await describe_placement(client, no_topics, deadline_);
    const auto broker = parse_broker_id(names_.front());
    if (!placement.brokers.contains(broker)) throw ClientError(placement.missing_broker(broker));
  }

  Task<> alter(Client& client, client::ConfigEdits edits, Output& output) {
    const ConfigResource resource{type().type, names_.front()};
    const auto& name = resource.name;
    const auto failure = co_await alter_configs(client, resource, std::move(edits), deadline_);
    if (failure) throw ClientError(fmt::format("could not alter {}: {}", title(name), client::describe(failure)));
    if (json) {
      output.line("{}", json_text({{"entity_type", type().plural}, {"entity_name", name}, {"altered", true}}));
    } else if (name.empty()) {
      output.line("Completed updating default config for {} in the cluster.", type().plural);
    } else {
      output.line("Completed updating config for {} {}.", type().singular(), printable(name));
    }
  }

  Task<std::vector<std::string>> every_name(Client& client) {
    auto cluster = co_await describe_cluster(client, deadline_);
    std::vector<std::string> names;
    if (&type() == &topics) {
      for (const auto& topic : cluster.topics) names.push_back(topic.name.value_or(""));
      std::ranges::sort(names);
    } else {
      for (const auto& broker : cluster.brokers) names.push_back(std::to_string(raw(broker.node_id)));
      names.emplace_back();
    }
    co_return names;
  }

  Task<> show(Client& client, Output& output) {
    auto names = names_;
    if (names.empty()) names = co_await every_name(client);
    auto entities = Json::array();
    for (const auto& name : names) {
      const ConfigResource resource{type().type, name};
      auto described = co_await describe_configs(client, resource, deadline_);
      if (described.error_code != ErrorCode::none) {
        const Failure failure{described.error_code, described.error_message.value_or("")};
        throw ClientError(fmt::format("could not describe {}: {}", title(name), client::describe(failure)));
      }
      auto& configs = described.configs;
      const auto own_source = raw(name.empty() ? SettingSource::dynamic_default : type().own_source);
      if (!all_) std::erase_if(configs, [own_source](const Config& each) { return each.config_source != own_source; });
      std::ranges::sort(configs, {}, &Config::name);
      if (json) {
        entities.push_back({{"entity_type", type().plural}, {"entity_name", name}, {"configs", Json::array()}});
        for (const auto& config : configs) entities.back()["configs"].push_back(to_json(config));
        continue;
      }
      output.line("{}", heading(name));
      for (const auto& config : configs) output.line("{}", to_text(config));
    }
    if (json) output.line("{}", json_text({{"entities", entities}}));
  }

  [[nodiscard]] std::string heading(const std::string& name) const {
    if (name.empty()) return fmt::format("Default configs for {} in the cluster are:", type().plural);
    return fmt::format("{} configs for {} {} are:", all_ ? "All" : "Dynamic", type().singular(), printable(name));
  }

  bool describe_ = false;
  bool all_ = false;
  bool alter_ = false;
  std::vector<const EntityType*> types_;
  std::vector<std::string> names_;  // An empty one is the default.
  Properties added_;
  std::optional<std::string> added_file_;
  std::vector<std::string> deleted_;
  Duration timeout_ = 10s;
  Instant deadline_;
};

}  // namespace

CommandEntry configs_command() {
  return {
      "configs", "Show or change the settings of a topic, a broker or a group",
      "Examples:\n"
      "  understudy configs --alter --topic orders --add-config 'retention.ms=60000,cleanup.policy=[compact,delete]'\n"
      "  understudy configs --alter --broker-defaults --add-config min.insync.replicas=1\n"
      "  understudy configs --describe --broker 2 --all",
      make_command<Configs>};
}

}  // namespace understudy
