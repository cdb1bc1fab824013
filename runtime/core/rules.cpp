#include "runtime/core/rules.hpp"

namespace understudy {
namespace {

using Effect = FaultRule::Effect;

bool is_pause(const FaultRule& rule, NodeId node) { return rule.effect == Effect::pause && rule.is_on(node); }

bool has_effect(const FaultRule& rule, Effect effect, NodeId from, NodeId to) {
  return rule.effect == effect && rule.is_on_link(from, to);
}

bool is_stall(const FaultRule& rule, NodeId from, NodeId to) {
  return is_pause(rule, to) || has_effect(rule, Effect::cut, from, to);
}

bool fire(const std::vector<SharedFaultRule>& rules, const auto& matches) {
  bool found = false;
  for (const auto& rule : rules) {
    if (!matches(*rule)) continue;
    ++rule->fired;
    found = true;
  }
  return found;
}

}  // namespace

bool Rules::cuts(NodeId from, NodeId to) const {
  return std::ranges::any_of(rules_, [&](const auto& rule) { return has_effect(*rule, Effect::cut, from, to); });
}

bool Rules::stalls(NodeId from, NodeId to) const {
  return std::ranges::any_of(rules_, [&](const auto& rule) { return is_stall(*rule, from, to); });
}

bool Rules::slows(NodeId from, NodeId to) const {
  return std::ranges::any_of(rules_, [&](const auto& rule) { return has_effect(*rule, Effect::slow, from, to); });
}

bool Rules::would_hold(NodeId from, NodeId to, std::string_view type) const {
  return std::ranges::any_of(rules_, [&](const auto& rule) { return rule->holds(from, to, type); });
}

bool Rules::pauses(NodeId node) {
  return fire(rules_, [&](const FaultRule& rule) { return is_pause(rule, node); });
}

Duration Rules::skew(NodeId node) {
  Duration total{};
  for (const auto& rule : rules_) {
    if (rule->effect != Effect::skew || !rule->is_on(node)) continue;
    ++rule->fired;
    total += rule->skew;
  }
  return total;
}

bool Rules::holds(NodeId from, NodeId to, std::string_view type) {
  return fire(rules_, [&](const FaultRule& rule) { return rule.holds(from, to, type); });
}

Lateness Rules::enter(const Crossing& crossing, Instant now, Random& random) {
  Lateness lateness;
  for (const auto& rule : rules_) {
    if (is_stall(*rule, crossing.from, crossing.to)) ++rule->fired;
    if (!has_effect(*rule, Effect::slow, crossing.from, crossing.to)) continue;
    ++rule->fired;
    auto delay = rule->delay + random.between(0ns, rule->jitter);
    if (rule->bandwidth > 0) delay += rule->transmit(crossing.from, crossing.to, crossing.lane, crossing.bytes(), now);
    lateness.add(rule, delay);
  }
  return lateness;
}

}  // namespace understudy
