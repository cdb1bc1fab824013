#include "runtime/settings/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "protocol/releases.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/settings/catalog.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/settings/kafka_names.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

template <class Row>
const Row* find_row(std::span<const Row> catalog, std::string_view name) {
  const auto row = std::ranges::find(catalog, name, &Row::name);
  return row == catalog.end() ? nullptr : &*row;
}

// The broker settings behind a topic setting, the strongest first. Only the weakest has a default.
std::vector<Synonym> broker_names(const TopicSetting& row) {
  if (row.broker_name.empty()) return {};
  std::vector<Synonym> names{{row.broker_name, row.rule, row.synonyms[0].name.empty() ? row.defaults : Defaults{}}};
  for (const auto& synonym : row.synonyms) {
    if (!synonym.name.empty()) names.push_back(synonym);
  }
  return names;
}

const TopicSetting* topic_row_set_by(std::string_view broker_name) {
  for (const auto& row : topic_catalog()) {
    if (std::ranges::count(broker_names(row), broker_name, &Synonym::name) > 0) return &row;
  }
  return nullptr;
}

std::optional<std::string> default_text(const Settings& broker, const Defaults& defaults) {
  if (defaults.compute != nullptr) return std::to_string(defaults.compute(broker.broker_count));
  if (broker.profile == Profile::fast && defaults.fast != nullptr) return defaults.fast;
  if (defaults.kafka != nullptr) return defaults.kafka;
  return std::nullopt;
}

template <class Row>
std::optional<Value> given_value(const Properties& given, const Row& row) {
  const auto entry = given.find(row.name);
  if (entry == given.end()) return std::nullopt;
  return parse_value(row.name, row.rule, entry->second);
}

// Where a broker's settings come from, the strongest first.
std::array<std::pair<const Properties*, SettingSource>, 3> layers(const Settings& broker) {
  return {{{&broker.dynamic_broker, SettingSource::dynamic_broker},
           {&broker.dynamic_default, SettingSource::dynamic_default},
           {&broker.given, SettingSource::static_broker}}};
}

template <class Row>
std::optional<Value> given_value(const Settings& broker, const Row& row) {
  for (const auto& [given, source] : layers(broker)) {
    if (auto value = given_value(*given, row)) return value;
  }
  return std::nullopt;
}

template <class Row>
std::optional<Value> default_value(const Settings& broker, const Row& row) {
  const auto text = default_text(broker, row.defaults);
  if (!text) return std::nullopt;
  return parse_value(row.name, row.rule, *text);
}

template <class Row>
std::optional<Value> broker_value(const Settings& broker, const Row& row) {
  auto value = given_value(broker, row);
  return value ? value : default_value(broker, row);
}

std::optional<Value> topic_value(const Settings& broker, const Properties& overrides, const TopicSetting& row) {
  if (auto value = given_value(overrides, row)) return value;
  for (const auto& synonym : broker_names(row)) {
    auto value = given_value(broker, synonym);
    if (!value) continue;
    if (synonym.unit == 1) return value;
    const auto scaled = value->number < 0 ? -1 : value->number * synonym.unit;
    return Value{std::to_string(scaled), scaled};
  }
  return default_value(broker, row);
}

TopicSettings resolve_topic(const Settings& broker, const Properties& overrides) {
  TopicSettings topic{.sync = broker.log_sync_always,
                      .producer_id_expiration = broker.producer_id_expiration,
                      .producers_max = broker.limits.producers_per_partition};
  // An internal setting wins over the public one that sets the same field.
  for (const bool internal : {false, true}) {
    for (const auto& row : topic_catalog()) {
      if (row.apply == nullptr || row.internal != internal) continue;
      if (const auto value = topic_value(broker, overrides, row)) row.apply(topic, *value);
    }
  }
  if (broker.leader_throttled_rate == unthrottled) topic.leader_throttled = {};
  if (broker.follower_throttled_rate == unthrottled) topic.follower_throttled = {};
  return topic;
}

// Fills in every field from the profile and the layers.
Settings resolve_broker(Settings settings) {
  settings.kill_ends_session = settings.profile == Profile::fast;
  for (const auto& row : broker_catalog()) {
    const auto value = broker_value(settings, row);
    if (value && row.apply != nullptr) row.apply(settings, *value);
  }
  for (const auto& row : topic_catalog()) {
    for (const auto& synonym : broker_names(row)) given_value(settings, synonym);
  }
  settings.topic_defaults = resolve_topic(settings, {});
  return settings;
}

// The broker's setting under the group's name for it.
Synonym as_group_setting(const GroupSetting& row) {
  return {row.name, find_row(broker_catalog(), row.broker_name)->rule};
}

std::int64_t broker_number(const Settings& broker, std::string_view name) {
  return broker_value(broker, *find_row(broker_catalog(), name)).value_or(Value{}).number;
}

void check_group_bounds(const Settings& broker, const GroupSetting& row, const Properties& overrides) {
  const auto value = given_value(overrides, as_group_setting(row));
  const auto min = broker_number(broker, row.min_name);
  const auto max = broker_number(broker, row.max_name);
  if (value && (value->number < min || value->number > max)) {
    throw std::invalid_argument(fmt::format("{} must be in the range {} to {} inclusive.", row.name, min, max));
  }
}

[[noreturn]] void refuse_name(std::string_view name) {
  if (const auto* row = find_row(topic_catalog(), name)) {
    throw std::invalid_argument(
        fmt::format("{} is a topic's setting; {}", name,
                    row->broker_name.empty() ? "set it on the topic"
                                             : fmt::format("set {} to change it for every topic", row->broker_name)));
  }
  auto names = kafka_broker_setting_names();
  for (const auto& row : broker_catalog()) names.push_back(row.name);
  throw std::invalid_argument(fmt::format("unknown setting {}{}", quote(name), suggestion(name, names)));
}

void check_compaction_lags(const Properties& overrides) {
  const auto min = given_value(overrides, *find_row(topic_catalog(), "min.compaction.lag.ms"));
  const auto max = given_value(overrides, *find_row(topic_catalog(), "max.compaction.lag.ms"));
  if (min && max && min->number > max->number) {
    throw std::invalid_argument(fmt::format(
        "conflict topic config setting min.compaction.lag.ms ({}) > max.compaction.lag.ms ({})", min->text, max->text));
  }
}

void check_no_remote_storage(const Properties& overrides) {
  const auto enabled = given_value(overrides, *find_row(topic_catalog(), "remote.storage.enable"));
  if (enabled && enabled->number != 0) {
    throw std::invalid_argument(
        "Tiered Storage functionality is disabled in the broker. Topic cannot be configured with remote log storage.");
  }
}

// What was given for these broker settings, then their defaults. Kafka leaves out all before the first that is called
// `wanted`, so a topic's retention.ms lists nothing even when its value comes from log.retention.hours.
std::vector<SettingValue> broker_synonyms(const Settings& broker, std::span<const Synonym> names,
                                          std::string_view wanted) {
  std::vector<SettingValue> values;
  for (const auto& [given, source] : layers(broker)) {
    for (const auto& synonym : names) {
      const auto entry = given->find(synonym.name);
      if (entry != given->end()) values.push_back({entry->first, entry->second, source});
    }
  }
  for (const auto& synonym : names) {
    if (auto text = default_text(broker, synonym.defaults)) values.push_back({std::string(synonym.name), text});
  }
  values.erase(values.begin(), std::ranges::find(values, wanted, &SettingValue::name));
  return values;
}

template <class Row>
SettingDescription describe(const Row& row, const std::optional<Value>& value, std::vector<SettingValue> synonyms) {
  SettingDescription description;
  description.name = row.name;
  if (value) description.value = value->text;
  if (!synonyms.empty()) description.source = synonyms.front().source;
  description.type = raw(row.rule.type);
  description.synonyms = std::move(synonyms);
  return description;
}

// A dynamic setting as it was written, whether or not it means anything here.
SettingDescription describe_as_set(const Settings& broker, const std::string& name) {
  const auto type = inert_setting_type(name);
  auto synonyms = broker_synonyms(broker, std::array{Synonym{name}}, name);
  if (!type) {
    for (auto& synonym : synonyms) synonym.value.reset();
  }
  return {synonyms.front(), type ? raw(*type) : std::int8_t{0}, !is_dynamic_broker_setting(name), !type, synonyms};
}

}  // namespace

std::string_view mode_name(Mode mode) { return mode == Mode::kraft ? "kraft" : "zookeeper"; }

Mode parse_mode(std::string_view name) {
  for (const auto mode : {Mode::zookeeper, Mode::kraft}) {
    if (name == mode_name(mode)) return mode;
  }
  throw std::invalid_argument(quote(name) + " is neither zookeeper nor kraft");
}

bool is_broker_setting(std::string_view name) {
  return find_row(broker_catalog(), name) != nullptr || is_kafka_broker_setting(name) || is_security_setting(name);
}

bool is_secret_setting(std::string_view name) {
  const auto marks = {"password", "secret", "jaas", "passphrase", "keystore.key", "master.key", "private.key"};
  return name.starts_with(user_setting_prefix) ||
         std::ranges::any_of(marks, [name](const char* mark) { return name.find(mark) != name.npos; });
}

Settings make_settings(Profile profile, std::int32_t broker_count, const Properties& given, Mode mode) {
  for (const auto& [name, text] : given) {
    if (!is_broker_setting(name)) refuse_name(name);
  }
  return resolve_broker({.profile = profile, .mode = mode, .given = given, .broker_count = broker_count});
}

Settings with_dynamic(const Settings& broker, Properties dynamic_default, Properties dynamic_broker) {
  return resolve_broker({.profile = broker.profile,
                         .mode = broker.mode,
                         .membership = broker.membership,
                         .security = broker.security,
                         .given = broker.given,
                         .dynamic_default = std::move(dynamic_default),
                         .dynamic_broker = std::move(dynamic_broker),
                         .broker_count = broker.broker_count});
}

std::vector<std::string> ignored_settings(const Properties& given) {
  std::vector<std::string> ignored;
  for (const auto& [name, text] : given) {
    if (find_row(broker_catalog(), name) != nullptr || is_security_setting(name)) continue;
    const auto* row = topic_row_set_by(name);
    if (row != nullptr && row->apply != nullptr && row->caveat.empty()) continue;
    const auto remark = row != nullptr ? row->caveat : replacement_for(name);
    ignored.push_back(remark.empty() ? printable(name) : fmt::format("{} ({})", name, remark));
  }
  return ignored;
}

Failure check_topic_overrides(const Properties& overrides) {
  try {
    for (const auto& [name, text] : overrides) {
      if (find_row(topic_catalog(), name) == nullptr) {
        throw std::invalid_argument("Unknown topic config name: " + printable(name));
      }
    }
    for (const auto& row : topic_catalog()) given_value(overrides, row);
    check_compaction_lags(overrides);
    check_no_remote_storage(overrides);
  } catch (const std::invalid_argument& error) {
    return {ErrorCode::invalid_config, error.what()};
  }
  return {};
}

TopicSettings topic_settings(const Settings& broker, const Properties& overrides) {
  return overrides.empty() ? broker.topic_defaults : resolve_topic(broker, overrides);
}

Failure check_group_overrides(const Settings& broker, const Properties& overrides) {
  try {
    for (const auto& [name, text] : overrides) {
      const auto* row = find_row(group_catalog(), name);
      if (row == nullptr) throw std::invalid_argument("Unknown group config name: " + printable(name));
      check_group_bounds(broker, *row, overrides);
    }
  } catch (const std::invalid_argument& error) {
    return {ErrorCode::invalid_config, error.what()};
  }
  const auto group = group_settings(broker, overrides);
  if (overrides.empty() || group.consumer_session_timeout > group.consumer_heartbeat_interval) return {};
  return {ErrorCode::invalid_config, "consumer.session.timeout.ms must be greater than consumer.heartbeat.interval.ms"};
}

GroupSettings group_settings(const Settings& broker, const Properties& overrides) {
  auto group = broker.groups;
  for (const auto& row : group_catalog()) {
    const auto entry = overrides.find(row.name);
    if (entry == overrides.end()) continue;
    group.*row.field = Milliseconds(parse_value(row.name, as_group_setting(row).rule, entry->second).number);
  }
  return group;
}

std::vector<SettingDescription> describe_topic(const Settings& broker, const Properties& overrides) {
  std::vector<SettingDescription> descriptions;
  for (const auto& row : topic_catalog()) {
    const bool overridden = overrides.contains(row.name);
    if (row.internal && !overridden) continue;
    auto synonyms = broker_synonyms(broker, broker_names(row), row.broker_name);
    const auto value = topic_value(broker, overrides, row);
    if (overridden && value)
      synonyms.insert(synonyms.begin(), {std::string(row.name), value->text, SettingSource::topic});
    descriptions.push_back(describe(row, value, std::move(synonyms)));
  }
  return descriptions;
}

std::vector<SettingDescription> describe_broker(const Settings& broker) {
  std::vector<SettingDescription> descriptions;
  const auto add = [&](std::span<const Synonym> names) {
    for (const auto& name : names) {
      descriptions.push_back(describe(name, broker_value(broker, name), broker_synonyms(broker, names, name.name)));
      descriptions.back().read_only = !is_dynamic_broker_setting(name.name);
    }
  };
  for (const auto& row : broker_catalog()) add(std::array{Synonym{row.name, row.rule, row.defaults}});
  for (const auto& row : topic_catalog()) add(broker_names(row));
  // Kafka 4 has dropped this one, but consoles still read a cluster's version from it.
  const std::string protocol(broker.release->protocol_version);
  const Synonym version{"inter.broker.protocol.version"};
  descriptions.push_back(describe(version, Value{protocol}, {{std::string(version.name), protocol}}));
  descriptions.back().read_only = true;
  for (const auto* dynamic : {&broker.dynamic_broker, &broker.dynamic_default}) {
    for (const auto& [name, text] : *dynamic) descriptions.push_back(describe_as_set(broker, name));
  }
  std::ranges::stable_sort(descriptions, {}, &SettingDescription::name);
  descriptions.erase(std::ranges::unique(descriptions, {}, &SettingDescription::name).begin(), descriptions.end());
  return descriptions;
}

std::vector<SettingDescription> describe_broker_default(const Settings& broker) {
  const Settings alone{.dynamic_default = broker.dynamic_default};
  std::vector<SettingDescription> descriptions;
  for (const auto& [name, text] : alone.dynamic_default) descriptions.push_back(describe_as_set(alone, name));
  return descriptions;
}

std::vector<SettingDescription> describe_group(const Settings& broker, const Properties& overrides) {
  std::vector<SettingDescription> descriptions;
  for (const auto& row : group_catalog()) {
    const auto& base = *find_row(broker_catalog(), row.broker_name);
    auto synonyms = broker_synonyms(broker, std::array{Synonym{base.name, base.rule, base.defaults}}, base.name);
    const auto own = given_value(overrides, as_group_setting(row));
    if (own) synonyms.insert(synonyms.begin(), {std::string(row.name), own->text, SettingSource::group});
    descriptions.push_back(
        describe(as_group_setting(row), own ? own : broker_value(broker, base), std::move(synonyms)));
  }
  return descriptions;
}

}  // namespace understudy
