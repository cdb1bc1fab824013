#pragma once

#include <functional>
#include <vector>

#include "runtime/fault_rule.hpp"
#include "runtime/random.hpp"

namespace understudy {

// What slow links add to one message's journey. A rule's share goes when the rule is lifted.
class Lateness {
 public:
  void add(SharedFaultRule rule, Duration delay) { shares_.emplace_back(std::move(rule), delay); }

  [[nodiscard]] Duration total() const {
    Duration total{};
    for (const auto& [rule, delay] : shares_) total += rule->lifted ? 0ns : delay;
    return total;
  }

 private:
  std::vector<std::pair<SharedFaultRule, Duration>> shares_;
};

// One loop's list of the rules on nodes and links. Callers ask `any` first, which is all that they pay with no fault.
class Rules {
 public:
  void add(SharedFaultRule rule) { rules_.push_back(std::move(rule)); }
  void remove(const SharedFaultRule& rule) { std::erase(rules_, rule); }
  [[nodiscard]] bool any() const { return !rules_.empty(); }

  [[nodiscard]] bool cuts(NodeId from, NodeId to) const;
  // The link is cut, or nobody reads its far end.
  [[nodiscard]] bool stalls(NodeId from, NodeId to) const;
  [[nodiscard]] bool slows(NodeId from, NodeId to) const;
  [[nodiscard]] bool would_hold(NodeId from, NodeId to, std::string_view type) const;

  // Each of the rest counts a firing of the rules that it finds.

  [[nodiscard]] bool pauses(NodeId node);
  [[nodiscard]] Duration skew(NodeId node);
  [[nodiscard]] bool holds(NodeId from, NodeId to, std::string_view type);

  struct Crossing {
    NodeId from;
    NodeId to;
    Lane lane;
    std::function<std::size_t()> bytes;
  };
  // For a message that enters a link.
  [[nodiscard]] Lateness enter(const Crossing& crossing, Instant now, Random& random);

 private:
  std::vector<SharedFaultRule> rules_;
};

}  // namespace understudy
