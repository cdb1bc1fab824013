#include "actors/broker/cluster_view.hpp"

#include <algorithm>
#include <map>

#include "actors/access/access_rules.hpp"

namespace understudy {
namespace {

using SharedTopic = ClusterView::SharedTopic;
// A null topic has been deleted.
using ChangedTopics = std::map<TopicId, std::shared_ptr<TopicView>>;

std::string_view name_of(const SharedTopic& topic) { return topic->info.name; }
TopicId id_of(const SharedTopic& topic) { return topic->info.id; }

const TopicView* find(const std::vector<SharedTopic>& sorted, const auto& key, auto key_of) {
  const auto topic = std::ranges::lower_bound(sorted, key, {}, key_of);
  return topic != sorted.end() && key_of(*topic) == key ? topic->get() : nullptr;
}

std::vector<SharedTopic> merge(const std::vector<SharedTopic>& sorted, const ChangedTopics& changed, auto key_of) {
  std::vector<SharedTopic> merged;
  merged.reserve(sorted.size() + changed.size());
  std::ranges::copy_if(sorted, std::back_inserter(merged),
                       [&](const SharedTopic& topic) { return !changed.contains(topic->info.id); });
  const auto kept = std::ssize(merged);
  for (const auto& [id, topic] : changed) {
    if (topic) merged.push_back(topic);
  }
  std::ranges::sort(merged.begin() + kept, merged.end(), {}, key_of);
  std::ranges::inplace_merge(merged, merged.begin() + kept, {}, key_of);
  return merged;
}

}  // namespace

ClusterView::ClusterView(SharedSettings static_settings) : settings(std::move(static_settings)) {
  static const auto no_rules = std::make_shared<const AccessRules>();
  access = no_rules;
}

const TopicView* ClusterView::topic(std::string_view name) const { return find(by_name_, name, name_of); }
const TopicView* ClusterView::topic(const TopicId& id) const { return find(by_id_, id, id_of); }

const BrokerInfo* ClusterView::broker(NodeId id) const {
  const auto found = std::ranges::find(brokers, id, &BrokerInfo::id);
  return found == brokers.end() ? nullptr : &*found;
}

const Properties& ClusterView::group_overrides(std::string_view group) const {
  static const Properties none;
  const auto found = groups_->find(group);
  return found == groups_->end() ? none : found->second;
}

void ClusterView::take_settings(UpdateMetadata& update) {
  if (!update.full && update.settings.empty()) return;
  auto defaults = update.full ? Properties{} : settings->dynamic_default;
  auto own = update.full ? Properties{} : settings->dynamic_broker;
  auto groups = update.full ? GroupOverrides{} : *groups_;
  std::optional<AccessRules> rules;
  if (update.full) access = ClusterView(settings).access;
  for (auto& [type, name, overrides] : update.settings) {
    if (type == ResourceType::access) {
      (rules ? *rules : rules.emplace(*access)).replace(name, overrides);
    } else if (type == ResourceType::broker) {
      (name.empty() ? defaults : own) = std::move(overrides);
    } else if (overrides.empty()) {
      groups.erase(name);
    } else {
      groups[name] = std::move(overrides);
    }
  }
  if (rules) access = std::make_shared<const AccessRules>(std::move(*rules));
  groups_ = std::make_shared<const GroupOverrides>(std::move(groups));
  if (defaults == settings->dynamic_default && own == settings->dynamic_broker) return;
  settings = std::make_shared<const Settings>(with_dynamic(*settings, std::move(defaults), std::move(own)));
}

ClusterView ClusterView::after(UpdateMetadata update) const {
  ClusterView view(settings);
  view.groups_ = groups_;
  view.access = access;
  view.take_settings(update);

  const ClusterView nothing(settings);
  const auto& before = update.full ? nothing : *this;
  ChangedTopics changed;
  const auto edit = [&](const TopicId& id) -> std::shared_ptr<TopicView>& {
    auto [entry, first] = changed.try_emplace(id);
    const auto* known = first ? before.topic(id) : nullptr;
    if (known != nullptr) entry->second = std::make_shared<TopicView>(*known);
    return entry->second;
  };
  // Every topic inherits the broker's settings.
  if (view.settings != settings) {
    for (const auto& topic : before.by_id_) {
      edit(topic->info.id)->settings =
          std::make_shared<const TopicSettings>(topic_settings(*view.settings, topic->info.overrides));
    }
  }
  for (auto& info : update.topics) {
    auto& topic = edit(info.id);
    if (!topic) topic = std::make_shared<TopicView>();
    topic->settings = std::make_shared<const TopicSettings>(topic_settings(*view.settings, info.overrides));
    topic->info = std::move(info);
  }
  for (auto& state : update.partitions) {
    // A link reset may have lost the topic itself. A full update follows.
    const auto& topic = edit(state.id.topic);
    if (!topic) continue;
    const auto index = static_cast<std::size_t>(state.id.index);
    if (topic->partitions.size() <= index) topic->partitions.resize(index + 1);
    topic->partitions[index] = std::make_shared<const PartitionState>(std::move(state));
  }
  for (const auto& id : update.deleted_topics) changed[id] = nullptr;

  view.cluster_id = cluster_id;
  view.controller = update.stamp.controller;
  view.brokers = std::move(update.live_brokers);
  view.by_name_ = merge(before.by_name_, changed, name_of);
  view.by_id_ = merge(before.by_id_, changed, id_of);
  return view;
}

}  // namespace understudy
