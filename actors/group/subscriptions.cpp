#include "actors/group/subscriptions.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "runtime/random.hpp"

#include "actors/access/permissions.hpp"

namespace understudy {
namespace {

void count_down(auto& counts, const std::string& name) {
  const auto count = counts.find(name);
  if (--count->second == 0) counts.erase(count);
}

}  // namespace

Failure check_topic_regex(const std::string& regex) {
  const RE2 pattern(regex, RE2::Quiet);
  if (pattern.ok()) return {};
  return {ErrorCode::invalid_regular_expression,
          fmt::format("SubscribedTopicRegex `{}` is not a valid regular expression: {}.", regex, pattern.error())};
}

void Subscriptions::add(const kafka::SubscriptionValue& member) {
  for (const auto& name : member.topic_names) ++names_[name];
  for (const auto& protocol : member.classic.protocols) ++classic_protocols_[protocol.name];
  if (member.classic.present) ++classic_count_;
  if (member.server_assignor) ++assignors_[*member.server_assignor];
  if (understudy::has_regex(member)) ++regexes_[*member.topic_regex].subscribers;
}

bool Subscriptions::remove(const kafka::SubscriptionValue& member) {
  for (const auto& name : member.topic_names) count_down(names_, name);
  for (const auto& protocol : member.classic.protocols) count_down(classic_protocols_, protocol.name);
  if (member.classic.present) --classic_count_;
  if (member.server_assignor) count_down(assignors_, *member.server_assignor);
  if (!understudy::has_regex(member) || --regexes_.at(*member.topic_regex).subscribers > 0) return false;
  regexes_.erase(*member.topic_regex);
  return true;
}

std::vector<std::string> Subscriptions::resolve(const ClusterView& view, const Permissions* permissions) {
  std::vector<std::string> changed;
  for (auto& [text, regex] : regexes_) {
    const RE2 pattern(text, RE2::Quiet);
    Topics topics;
    for (const auto& topic : view.topics()) {
      const auto& name = topic->info.name;
      if (!RE2::FullMatch(name, pattern)) continue;
      if (permissions == nullptr || permissions->allow(AclOperation::describe, AclResource::topic, name))
        topics.push_back(name);
    }
    if (topics == regex.topics) continue;
    regex.topics = std::move(topics);
    changed.push_back(text);
  }
  return changed;
}

void Subscriptions::restore_matches(const std::string& regex, Topics topics) {
  std::ranges::sort(topics);
  if (const auto known = regexes_.find(regex); known != regexes_.end()) known->second.topics = std::move(topics);
}

bool Subscriptions::includes(std::string_view topic) const {
  return names_.contains(topic) || std::ranges::any_of(regexes_, [topic](const auto& regex) {
           return std::ranges::binary_search(regex.second.topics, topic);
         });
}

bool Subscriptions::includes(const kafka::SubscriptionValue& member, std::string_view topic) const {
  return std::ranges::binary_search(member.topic_names, topic) ||
         (understudy::has_regex(member) && std::ranges::binary_search(matches(*member.topic_regex), topic));
}

Subscriptions::Topics Subscriptions::topics_of(const kafka::SubscriptionValue& member) const {
  if (!understudy::has_regex(member)) return member.topic_names;
  Topics topics;
  std::ranges::set_union(member.topic_names, matches(*member.topic_regex), std::back_inserter(topics));
  return topics;
}

std::set<std::string_view> Subscriptions::topics() const {
  std::set<std::string_view> names;
  for (const auto& [name, count] : names_) names.insert(name);
  for (const auto& [text, regex] : regexes_) names.insert(regex.topics.begin(), regex.topics.end());
  return names;
}

std::int64_t Subscriptions::metadata_hash(const ClusterView& view) const {
  std::uint64_t hash = 0;
  for (const auto name : topics()) {
    const auto* topic = view.topic(name);
    if (topic == nullptr) continue;
    const std::uint64_t size = topic->partitions.size();
    for (const auto word : {topic->info.id.high, topic->info.id.low, size}) hash = Random(hash ^ word).next();
  }
  return static_cast<std::int64_t>(hash);
}

bool Subscriptions::all_classic_members_support(std::string_view protocol) const {
  const auto supporters = classic_protocols_.find(protocol);
  return (supporters == classic_protocols_.end() ? 0 : supporters->second) == classic_count_;
}

std::optional<std::string> Subscriptions::preferred_assignor() const {
  if (assignors_.empty()) return std::nullopt;
  return std::ranges::max_element(assignors_, {}, &Counts::value_type::second)->first;
}

}  // namespace understudy
