#include "runtime/settings/dynamic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/settings/catalog.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

enum class Scope : std::uint8_t { cluster, broker, listener };

// Kafka's dynamic broker settings, apart from the topic defaults.
struct DynamicNames {
  Scope scope;
  std::optional<ValueRule> rule;  // Nothing for passwords.
  std::string_view names;
};

constexpr auto dynamic_names = std::to_array<DynamicNames>({
    {Scope::cluster, ValueRule{.type = ValueType::int32, .min = 0},
     "background.threads group.consumer.assignment.interval.ms group.coordinator.cached.buffer.max.bytes "
     "group.share.assignment.interval.ms group.streams.assignment.interval.ms log.cleaner.io.buffer.size "
     "log.cleaner.threads max.connection.creation.rate max.connections max.connections.per.ip num.io.threads "
     "num.network.threads num.recovery.threads.per.data.dir num.replica.fetchers producer.id.expiration.ms "
     "remote.fetch.max.wait.ms remote.log.manager.copier.thread.pool.size "
     "remote.log.manager.expiration.thread.pool.size remote.log.manager.follower.thread.pool.size "
     "remote.log.reader.threads share.coordinator.cached.buffer.max.bytes"},
    {Scope::cluster, ValueRule{.type = ValueType::int64, .min = 0},
     "follower.replication.throttled.rate leader.replication.throttled.rate log.cleaner.backoff.ms "
     "log.cleaner.dedupe.buffer.size remote.list.offsets.request.timeout.ms "
     "remote.log.index.file.cache.total.size.bytes remote.log.manager.copy.max.bytes.per.second "
     "remote.log.manager.fetch.max.bytes.per.second replica.alter.log.dirs.io.max.bytes.per.second"},
    {Scope::cluster, ValueRule{.type = ValueType::real},
     "log.cleaner.io.buffer.load.factor log.cleaner.io.max.bytes.per.second"},
    {Scope::cluster, ValueRule{.type = ValueType::boolean},
     "errors.deadletterqueue.auto.create.topics.enable follower.fetch.last.tiered.offset.enable "
     "group.consumer.assignor.offload.enable group.share.assignor.offload.enable "
     "group.streams.assignor.offload.enable transaction.partition.verification.enable"},
    {Scope::cluster, ValueRule{}, "errors.deadletterqueue.topic.name.prefix max.connections.per.ip.overrides"},
    {Scope::cluster, ValueRule{.type = ValueType::list}, "config.providers metric.reporters"},
    {Scope::broker, ValueRule{.type = ValueType::list},
     "cordoned.log.dirs listeners sasl.enabled.mechanisms sasl.kerberos.principal.to.local.rules ssl.cipher.suites "
     "ssl.enabled.protocols"},
    {Scope::broker, ValueRule{},
     "listener.security.protocol.map principal.builder.class sasl.kerberos.kinit.cmd "
     "sasl.kerberos.min.time.before.relogin sasl.kerberos.service.name sasl.kerberos.ticket.renew.jitter "
     "sasl.kerberos.ticket.renew.window.factor sasl.login.refresh.buffer.seconds "
     "sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor sasl.login.refresh.window.jitter "
     "sasl.mechanism.inter.broker.protocol ssl.client.auth ssl.endpoint.identification.algorithm "
     "ssl.engine.factory.class ssl.keymanager.algorithm ssl.protocol ssl.provider ssl.secure.random.implementation "
     "ssl.trustmanager.algorithm"},
    {Scope::broker, std::nullopt, "sasl.jaas.config"},
    {Scope::listener, ValueRule{},
     "ssl.keystore.location ssl.keystore.type ssl.truststore.location ssl.truststore.type"},
    {Scope::listener, std::nullopt,
     "ssl.key.password ssl.keystore.certificate.chain ssl.keystore.key ssl.keystore.password "
     "ssl.truststore.certificates ssl.truststore.password"},
});

constexpr std::string_view listener_prefix = "listener.name.";

const DynamicNames* find_dynamic(std::string_view name) {
  const auto* found = std::ranges::find_if(
      dynamic_names, [name](const DynamicNames& row) { return std::ranges::count(split_words(row.names), name) > 0; });
  return found == dynamic_names.end() ? nullptr : found;
}

// listener.name.LISTENER.NAME gives NAME.
std::string_view without_listener(std::string_view name) {
  const auto dot = name.starts_with(listener_prefix) ? name.find('.', listener_prefix.size()) : std::string_view::npos;
  return dot == std::string_view::npos ? name : name.substr(dot + 1);
}

const TopicSetting* find_topic_setting(std::string_view name, std::string_view TopicSetting::* column) {
  const auto found = std::ranges::find(topic_catalog(), name, column);
  return name.empty() || found == topic_catalog().end() ? nullptr : &*found;
}

const ValueRule* broker_rule(std::string_view name) {
  if (const auto* row = find_topic_setting(name, &TopicSetting::broker_name)) return &row->rule;
  const auto own = std::ranges::find(broker_catalog(), name, &BrokerSetting::name);
  if (own != broker_catalog().end()) return &own->rule;
  const auto* dynamic = find_dynamic(name);
  return dynamic != nullptr && dynamic->rule ? &*dynamic->rule : nullptr;
}

// What a list holds before its first edit. Nothing if the setting is not a list.
std::optional<std::string_view> default_list(ResourceType type, std::string_view name) {
  if (type == ResourceType::group) return std::nullopt;
  const auto column = type == ResourceType::topic ? &TopicSetting::name : &TopicSetting::broker_name;
  if (const auto* row = find_topic_setting(name, column)) {
    return row->rule.type == ValueType::list ? std::optional(row->defaults.kafka) : std::nullopt;
  }
  const auto* rule = type == ResourceType::broker ? broker_rule(name) : nullptr;
  return rule != nullptr && rule->type == ValueType::list ? std::optional("") : std::nullopt;
}

Failure not_a_list(ResourceType type, const SettingEdit& edit) {
  const bool appends = edit.kind == EditKind::append;
  if (type == ResourceType::broker) {
    return {ErrorCode::invalid_config, fmt::format("Config value {} is not allowed for config key: {}",
                                                   appends ? "append" : "subtract", edit.name)};
  }
  return {ErrorCode::invalid_config,
          fmt::format("Can't {} to key {} because its type is not LIST.", appends ? "APPEND" : "SUBTRACT", edit.name)};
}

std::string edit_list(std::string_view list, EditKind kind, std::string_view operands) {
  auto items = split(list, ',');
  std::erase(items, "");
  for (const auto operand : split(operands, ',')) {
    const auto found = std::ranges::find(items, operand);
    if (kind == EditKind::append && found == items.end()) items.push_back(operand);
    if (kind == EditKind::subtract && found != items.end()) items.erase(found);
  }
  return join(items, ",");
}

void refuse_those(const Properties& overrides, std::string_view reason, const auto& is_refused) {
  std::vector<std::string_view> names;
  for (const auto& [name, text] : overrides) {
    if (is_refused(name)) names.push_back(name);
  }
  if (!names.empty()) throw std::invalid_argument(fmt::format("{}: [{}]", reason, join(names, ", ")));
}

Scope scope_of(std::string_view name) {
  const auto* row = find_dynamic(name);
  return row != nullptr ? row->scope : Scope::cluster;
}

bool needs_broker_id(std::string_view name) {
  const auto base = without_listener(name);
  if (base == name) return scope_of(name) != Scope::cluster;
  return base != "max.connections" && base != "max.connection.creation.rate" && base != "num.network.threads";
}

}  // namespace

Failure apply_edits(ResourceType type, std::span<const SettingEdit> edits, Properties& overrides) {
  for (const auto& edit : edits) {
    if (edit.kind == EditKind::remove || !edit.value) {
      overrides.erase(edit.name);
    } else if (edit.kind == EditKind::set) {
      overrides[edit.name] = *edit.value;
    } else if (const auto fallback = default_list(type, edit.name)) {
      auto& list = overrides.try_emplace(edit.name, *fallback).first->second;
      list = edit_list(list, edit.kind, *edit.value);
    } else {
      return not_a_list(type, edit);
    }
  }
  return {};
}

bool is_dynamic_broker_setting(std::string_view name) {
  return find_topic_setting(name, &TopicSetting::broker_name) != nullptr || find_dynamic(name) != nullptr;
}

std::optional<ValueType> inert_setting_type(std::string_view name) {
  const auto* rule = broker_rule(without_listener(name));
  return rule != nullptr ? std::optional(rule->type) : std::nullopt;
}

Failure check_broker_overrides(const Properties& overrides, bool per_broker) {
  try {
    refuse_those(overrides, "Cannot update these configs dynamically", [](std::string_view name) {
      return is_broker_setting(name) && !is_dynamic_broker_setting(name) && !name.starts_with(listener_prefix);
    });
    refuse_those(overrides,
                 "These security configs can be dynamically updated only per-listener using the listener prefix",
                 [](std::string_view name) { return scope_of(name) == Scope::listener; });
    for (const auto& [name, text] : overrides) {
      const auto base = without_listener(name);
      if (const auto* rule = broker_rule(base)) std::ignore = parse_value(base, *rule, text);
    }
    if (!per_broker) {
      refuse_those(overrides, "Cannot update these configs at default cluster level, broker id must be specified",
                   needs_broker_id);
    }
  } catch (const std::invalid_argument& error) {
    return {ErrorCode::invalid_request, error.what()};
  }
  return {};
}

Failure check_stored_overrides(ResourceType type, const Properties& overrides) {
  if (type == ResourceType::access) return {};
  if (type == ResourceType::topic) return check_topic_overrides(overrides);
  if (type == ResourceType::broker) return check_broker_overrides(overrides, true);
  try {
    std::ignore = group_settings({}, overrides);
  } catch (const std::invalid_argument& error) {
    return {ErrorCode::invalid_config, error.what()};
  }
  return {};
}

}  // namespace understudy
