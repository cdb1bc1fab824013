// DescribeConfigs (key 32), AlterConfigs (key 33) and IncrementalAlterConfigs (key 44), for topics, groups, this broker
// and the default of all brokers. The controller decides on changes. Settings carry no documentation.
#include "protocol/kafka/configs.hpp"

#include <algorithm>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using kafka::DescribeConfigsRequest;
using kafka::DescribeConfigsResponse;

// Enough for some 13,000 topics. A short request could otherwise ask for gigabytes.
constexpr std::size_t described_settings_max = 500'000;

Failure invalid(std::string message) { return {ErrorCode::invalid_request, std::move(message)}; }

// These come from the command line here, but tools look for them among the settings.
void describe_identity(Call& call, std::vector<SettingDescription>& found) {
  constexpr std::int8_t string_type = 2;
  constexpr std::int8_t int_type = 3;
  const auto add = [&found](const char* name, const std::string& value, std::int8_t type) {
    const SettingValue own{name, value, SettingSource::static_broker};
    found.push_back({own, type, true, false, {own}});
  };
  const auto self = call.context().node();
  for (const auto* name : {"broker.id", "node.id"}) add(name, std::to_string(raw(self)), int_type);
  const auto view = call.view();
  const auto* broker = view->broker(self);
  if (broker != nullptr && broker->rack) add("broker.rack", *broker->rack, string_type);
}

Failure look_up_broker(Call& call, const std::string& name, std::vector<SettingDescription>& found) {
  const auto self = call.context().node();
  const auto id = name.empty() ? raw(self) : parse_number<std::int32_t>(name);
  if (!id) return invalid("Broker id must be an integer, but it is: " + name);
  if (NodeId{*id} != self) {
    return invalid(fmt::format("Unexpected broker id, expected {} or empty string, but received {}", self, name));
  }
  found = name.empty() ? describe_broker_default(call.settings()) : describe_broker(call.settings());
  if (!name.empty()) describe_identity(call, found);
  return {};
}

Failure look_up(Call& call, const DescribeConfigsRequest::Resource& resource, std::vector<SettingDescription>& found) {
  const auto& name = resource.resource_name;
  const auto view = call.view();
  switch (ResourceType{resource.resource_type}) {
    case ResourceType::topic: {
      if (auto failure = check_topic_name(name)) return failure;
      const auto* topic = view->topic(name);
      if (topic == nullptr) return {ErrorCode::unknown_topic_or_partition};
      found = describe_topic(call.settings(), topic->info.overrides);
      return {};
    }
    case ResourceType::broker:
      return look_up_broker(call, name, found);
    case ResourceType::group:
      if (name.empty()) return invalid("Group name must not be empty");
      found = describe_group(call.settings(), view->group_overrides(name));
      return {};
    case ResourceType::access:
      break;
  }
  return invalid(fmt::format("Unsupported resource type: {}", int{resource.resource_type}));
}

void serve_describe_configs(Call& call, DescribeConfigsRequest request) {
  DescribeConfigsResponse response;
  std::size_t described = 0;
  for (const auto& resource : request.resources) {
    std::vector<SettingDescription> settings;
    const auto failure = described < described_settings_max
                             ? look_up(call, resource, settings)
                             : Failure{ErrorCode::policy_violation, "Ask about fewer resources at once."};
    auto& result = response.results.emplace_back(
        DescribeConfigsResponse::Result{failure.code, failure.message, resource.resource_type, resource.resource_name});
    const auto& keys = resource.configuration_keys;
    for (const auto& setting : settings) {
      if (keys && !keys->empty() && std::ranges::count(*keys, setting.name) == 0) continue;
      ++described;
      auto& config = result.configs.emplace_back(DescribeConfigsResponse::Config{
          .name = setting.name,
          .value = setting.value,
          .read_only = setting.read_only,
          .is_default = setting.source == SettingSource::fallback,
          .config_source = raw(setting.source),
          .is_sensitive = setting.sensitive,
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

template <class Request>
void serve_alteration(Call& call, Request request) {
  // No secret has an effect when it is set this way, so none is kept.
  for (auto& resource : request.resources) {
    for (auto& config : resource.configs) {
      if (config.value && is_secret_setting(config.name)) config.value = "[hidden]";
    }
  }
  typename Request::Response timed_out;
  for (const auto& resource : request.resources) {
    timed_out.results.push_back(
        {ErrorCode::request_timed_out, std::nullopt, resource.resource_type, resource.resource_name});
  }
  forward(call, request, alter_timeout_ms, std::move(timed_out));
}

}  // namespace

const Api alter_configs_api = api_of<kafka::AlterConfigsRequest, serve_alteration<kafka::AlterConfigsRequest>>();
const Api incremental_alter_configs_api =
    api_of<kafka::IncrementalAlterConfigsRequest, serve_alteration<kafka::IncrementalAlterConfigsRequest>>();
const Api describe_configs_api = api_of<DescribeConfigsRequest, serve_describe_configs>();

}  // namespace understudy
