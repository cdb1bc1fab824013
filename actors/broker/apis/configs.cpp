// DescribeConfigs (key 32), for topics and for this broker. Settings carry no documentation.
#include "protocol/kafka/configs.hpp"

#include <algorithm>

#include "actors/broker/apis/apis.hpp"
#include "protocol/topic_name.hpp"

namespace understudy {
namespace {

using kafka::DescribeConfigsRequest;
using kafka::DescribeConfigsResponse;

constexpr std::int8_t topic_resource = 2;
constexpr std::int8_t broker_resource = 4;

Failure look_up(Call& call, const DescribeConfigsRequest::Resource& resource, std::vector<SettingDescription>& found) {
  const auto& name = resource.resource_name;
  if (resource.resource_type == topic_resource) {
    if (auto failure = check_topic_name(name)) return failure;
    const auto view = call.view();
    const auto* topic = view->topic(name);
    if (topic == nullptr) return {ErrorCode::unknown_topic_or_partition};
    found = describe_topic(call.settings(), topic->info.overrides);
  } else if (resource.resource_type != broker_resource) {
    return {ErrorCode::invalid_request, fmt::format("Unsupported resource type: {}", int{resource.resource_type})};
  } else if (name == std::to_string(raw(call.context().node()))) {
    found = describe_broker(call.settings());
  } else if (!name.empty()) {
    return {
        ErrorCode::invalid_request,
        fmt::format("Unexpected broker id, expected {} or empty string, but received {}", call.context().node(), name)};
  }
  return {};
}

void serve_describe_configs(Call& call, DescribeConfigsRequest request) {
  DescribeConfigsResponse response;
  for (const auto& resource : request.resources) {
    std::vector<SettingDescription> settings;
    const auto failure = look_up(call, resource, settings);
    auto& result = response.results.emplace_back(
        DescribeConfigsResponse::Result{failure.code, std::nullopt, resource.resource_type, resource.resource_name});
    if (!failure.message.empty()) result.error_message = failure.message;
    const auto& keys = resource.configuration_keys;
    for (const auto& setting : settings) {
      if (keys && !keys->empty() && std::ranges::count(*keys, setting.name) == 0) continue;
      auto& config = result.configs.emplace_back(DescribeConfigsResponse::Config{
          .name = setting.name,
          .value = setting.value,
          .read_only = setting.read_only,
          .is_default = setting.source == SettingSource::fallback,
          .config_source = raw(setting.source),
          .config_type = setting.type,
      });
      if (!request.include_synonyms) continue;
      for (const auto& synonym : setting.synonyms) {
        config.synonyms.push_back({synonym.name, synonym.value, raw(synonym.source)});
      }
    }
  }
  call.respond(response);
}

}  // namespace

const Api describe_configs_api = api_of<DescribeConfigsRequest, serve_describe_configs>();

}  // namespace understudy
