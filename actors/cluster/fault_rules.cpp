#include "actors/cluster/fault_rules.hpp"

#include <algorithm>

#include "actors/cluster/fault_options.hpp"
#include "runtime/settings/log_directories.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using Effect = FaultRule::Effect;

constexpr Duration default_disk_delay = 200ms;

SharedFaultRule make_rule(Effect effect, const AppliedFault& applied) {
  const auto& fault = applied.fault;
  auto rule = std::make_shared<FaultRule>();
  rule->effect = effect;
  rule->nodes = applied.nodes;
  rule->peers = applied.peers;
  rule->one_way = fault.one_way || effect == Effect::hold;
  rule->delay = fault.delay.value_or(effect == Effect::disk_slow ? default_disk_delay : 0ns);
  rule->jitter = fault.jitter.value_or(0ns);
  rule->bandwidth = fault.bandwidth.value_or(0);
  rule->message = fault.message.value_or("");
  rule->skew = fault.skew.value_or(0ns);
  return rule;
}

std::string folder_of(const std::string& directory, NodeId node, const ClusterSpec& spec) {
  const auto broker = std::ranges::find(spec.brokers, node, &BrokerSpec::id);
  const auto directories =
      broker == spec.brokers.end() ? std::vector<LogDirectory>() : log_directories(*broker->settings);
  std::vector<std::string_view> names;
  for (const auto& [name, folder] : directories) {
    if (name.empty()) continue;
    if (name == directory) return folder;
    names.emplace_back(name);
  }
  throw ClusterError(fmt::format(
      "{} has no log directory {}; {}", node_name(node), quote(directory),
      names.empty() ? "leave out --directory, or set log.dirs" : "its log.dirs are " + printable(join(names, ", "))));
}

Effect disk_effect(const Fault& fault) {
  if (fault.full) return Effect::disk_full;
  if (fault.fail) return Effect::disk_fail;
  return fault.slow ? Effect::disk_slow : Effect::disk_corrupt;
}

std::vector<SharedFaultRule> disk_rules(const AppliedFault& applied, const ClusterSpec& spec) {
  std::vector<SharedFaultRule> rules;
  for (const auto node : applied.nodes) {
    auto& rule = *rules.emplace_back(make_rule(disk_effect(applied.fault), applied));
    rule.nodes = {node};
    if (applied.fault.directory) rule.folder = folder_of(*applied.fault.directory, node, spec);
  }
  return rules;
}

RequestEffect request_effect(const Fault& fault) {
  if (fault.kind == FaultKind::error) return RequestEffect::error;
  if (fault.kind == FaultKind::delay) return RequestEffect::delay;
  if (fault.kind == FaultKind::drop_response) return RequestEffect::drop_response;
  return fault.target.kind == Target::Kind::clients ? RequestEffect::hold_request : RequestEffect::hold_response;
}

}  // namespace

std::vector<SharedFaultRule> runtime_rules(const AppliedFault& applied, const ClusterSpec& spec) {
  if (strikes_requests(applied.fault)) return {};
  switch (applied.kind) {
    case FaultKind::isolate:
    case FaultKind::cut:
      return {make_rule(Effect::cut, applied)};
    case FaultKind::pause:
      return {make_rule(Effect::pause, applied)};
    case FaultKind::slow:
      return {make_rule(Effect::slow, applied)};
    case FaultKind::hold:
      return {make_rule(Effect::hold, applied)};
    case FaultKind::clock:
      return {make_rule(Effect::skew, applied)};
    case FaultKind::disconnect:
      return {make_rule(Effect::disconnect, applied)};
    case FaultKind::disk:
      return disk_rules(applied, spec);
    default:
      return {};
  }
}

RequestRule request_rule(const AppliedFault& applied) {
  const auto& fault = applied.fault;
  RequestRule rule{.id = raw(applied.id),
                   .effect = request_effect(fault),
                   .error = fault.code.value_or(ErrorCode::none),
                   .delay = fault.by.value_or(0ns),
                   .topic = fault.topic,
                   .partition = fault.partition,
                   .group = fault.group,
                   .client_id = fault.client_id,
                   .after = fault.after.value_or(0),
                   .count = fault.count};
  rule.brokers = rule.effect == RequestEffect::hold_request ? applied.peers : applied.nodes;
  if (fault.api) rule.api_key = api_key_of(*fault.api);
  return rule;
}

}  // namespace understudy
