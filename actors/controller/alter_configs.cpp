// AlterConfigs (key 33) and IncrementalAlterConfigs (key 44), with the checks of Kafka 4's broker and then those of its
// controller. A resource's edits are stored together or not at all.
#include <fmt/core.h>

#include <set>

#include "actors/controller/forwarded.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// A resource is one znode, and appending to a list could grow it without end.
constexpr std::size_t value_bytes_max = 32'767;
constexpr std::size_t resource_bytes_max = std::size_t{128} << 10;

struct Change {
  ResourceType type;
  std::string name;
  bool replaces_all = false;
  std::vector<SettingEdit> edits;
};

Failure invalid(std::string message) { return {ErrorCode::invalid_request, std::move(message)}; }

Failure check_edits(const std::vector<SettingEdit>& edits) {
  std::set<std::string_view> names;
  std::vector<std::string_view> nulls;
  for (const auto& edit : edits) {
    if (!names.insert(edit.name).second) return invalid("Error due to duplicate config keys");
    if (!edit.value && edit.kind != EditKind::remove) nulls.push_back(edit.name);
  }
  if (!nulls.empty()) return invalid("Null value not supported for : " + join(nulls, ", "));
  for (const auto& edit : edits) {
    if (edit.kind < EditKind::set || edit.kind > EditKind::subtract) {
      return invalid(fmt::format("Unknown operations type {}", int{raw(edit.kind)}));
    }
  }
  return {};
}

// Also writes a broker's id in its usual way.
Failure check_resource(const Draft& draft, ResourceSettings& resource) {
  auto& name = resource.name;
  switch (resource.type) {
    case ResourceType::topic:
      return name.empty() ? invalid("Default topic resources are not allowed.") : check_topic_name(name);
    case ResourceType::group:
      return name.empty() ? invalid("Default group resources are not allowed.") : Failure{};
    case ResourceType::broker: {
      if (name.empty()) return {};
      const auto id = parse_number<std::int32_t>(name);
      if (!id) return invalid("Node id must be an integer, but it is: " + name);
      if (NodeId{*id} != draft.parties().requester) {
        return invalid(
            fmt::format("Unexpected broker id, expected {}, but received {}", draft.parties().requester, name));
      }
      name = std::to_string(*id);
      return {};
    }
    case ResourceType::access:
      break;
  }
  return invalid(fmt::format("Unknown resource type {}", int{raw(resource.type)}));
}

Failure check_result(const Draft& draft, const ResourceSettings& resource) {
  if (auto failure = check_settings_size(resource.overrides)) return failure;
  if (resource.type == ResourceType::broker) return check_broker_overrides(resource.overrides, !resource.name.empty());
  if (resource.type == ResourceType::group) return check_group_overrides(draft.settings(), resource.overrides);
  if (auto failure = check_topic_overrides(resource.overrides)) return failure;
  if (draft.image().find_visible_topic(resource.name) != nullptr) return {};
  return {ErrorCode::unknown_topic_or_partition, fmt::format("The topic '{}' does not exist.", resource.name)};
}

Failure alter(Draft& draft, const Change& change, bool validate_only) {
  ResourceSettings resource{change.type, change.name};
  if (auto failure = check_edits(change.edits)) return failure;
  if (auto failure = check_resource(draft, resource)) return failure;
  const auto& current = draft.image().overrides_of(resource.type, resource.name);
  if (!change.replaces_all) resource.overrides = current;
  if (auto failure = apply_edits(resource.type, change.edits, resource.overrides)) return failure;
  if (auto failure = check_result(draft, resource)) return failure;
  if (!validate_only && resource.overrides != current) decide_settings(draft, std::move(resource));
  return {};
}

template <class Request>
typename Request::Response alter_each(Draft& draft, const Request& request, bool replaces_all, const auto& kind_of) {
  std::map<std::pair<std::int8_t, std::string_view>, int> mentions;
  for (const auto& resource : request.resources) ++mentions[{resource.resource_type, resource.resource_name}];
  typename Request::Response response;
  for (const auto& resource : request.resources) {
    Change change{ResourceType{resource.resource_type}, resource.resource_name, replaces_all};
    for (const auto& config : resource.configs) change.edits.push_back({config.name, kind_of(config), config.value});
    const auto failure = mentions.at({resource.resource_type, resource.resource_name}) > 1
                             ? invalid("Each resource must appear at most once.")
                             : alter(draft, change, request.validate_only);
    response.results.push_back({failure.code, failure ? std::optional(failure.message) : std::nullopt,
                                resource.resource_type, resource.resource_name});
  }
  return response;
}

}  // namespace

Failure check_settings_size(const Properties& overrides) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : overrides) {
    bytes += name.size() + value.size();
    if (value.size() <= value_bytes_max) continue;
    return {
        ErrorCode::invalid_config,
        fmt::format("The configuration value cannot be added because it exceeds the maximum value size of {} bytes.",
                    value_bytes_max)};
  }
  if (bytes <= resource_bytes_max) return {};
  return {ErrorCode::invalid_config,
          fmt::format("A resource's settings may take at most {} bytes.", resource_bytes_max)};
}

kafka::AlterConfigsResponse decide_alter_configs(Draft& draft, const kafka::AlterConfigsRequest& request,
                                                 std::int16_t /*version*/) {
  return alter_each(draft, request, true, [](const auto& /*config*/) { return EditKind::set; });
}

kafka::IncrementalAlterConfigsResponse decide_incremental_alter_configs(
    Draft& draft, const kafka::IncrementalAlterConfigsRequest& request, std::int16_t /*version*/) {
  return alter_each(draft, request, false, [](const auto& config) { return EditKind{config.config_operation}; });
}

}  // namespace understudy
