#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "actors/broker/cluster_view.hpp"
#include "protocol/kafka/group_records.hpp"

namespace understudy {

struct Permissions;

void sort_uniquely(auto& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

// None, or INVALID_REGULAR_EXPRESSION. The syntax is RE2's, as in Kafka.
[[nodiscard]] Failure check_topic_regex(const std::string& regex);

// What the members of a consumer group ask for, taken together.
class Subscriptions {
 public:
  using Topics = std::vector<std::string>;  // Sorted.

  void add(const kafka::SubscriptionValue& member);
  // True if it was the last member with its regular expression.
  bool remove(const kafka::SubscriptionValue& member);

  // Matches the regular expressions against the view's topics, and gives those whose matches changed.
  std::vector<std::string> resolve(const ClusterView& view, const Permissions* permissions);
  void restore_matches(const std::string& regex, Topics topics);
  [[nodiscard]] const Topics& matches(const std::string& regex) const { return regexes_.at(regex).topics; }
  [[nodiscard]] bool has_regex(const std::string& regex) const { return regexes_.contains(regex); }

  [[nodiscard]] bool includes(std::string_view topic) const;
  [[nodiscard]] bool includes(const kafka::SubscriptionValue& member, std::string_view topic) const;
  [[nodiscard]] std::set<std::string_view> topics() const;
  [[nodiscard]] Topics topics_of(const kafka::SubscriptionValue& member) const;
  // Changes when a subscribed topic is made, grown or deleted, and not when its leaders or replicas do.
  [[nodiscard]] std::int64_t metadata_hash(const ClusterView& view) const;
  // The one that most members ask for. Nothing if none asks.
  [[nodiscard]] std::optional<std::string> preferred_assignor() const;

  [[nodiscard]] std::size_t classic_count() const { return classic_count_; }
  [[nodiscard]] bool all_classic_members_support(std::string_view protocol) const;

 private:
  using Counts = std::map<std::string, std::size_t, std::less<>>;

  struct Regex {
    std::size_t subscribers = 0;
    Topics topics;
  };

  Counts names_;
  Counts assignors_;
  Counts classic_protocols_;
  std::size_t classic_count_ = 0;
  std::map<std::string, Regex> regexes_;
};

[[nodiscard]] inline bool has_regex(const kafka::SubscriptionValue& member) {
  return member.topic_regex && !member.topic_regex->empty();
}

}  // namespace understudy
