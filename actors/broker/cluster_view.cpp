#include "actors/broker/cluster_view.hpp"

#include <algorithm>
#include <map>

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

const TopicView* ClusterView::topic(std::string_view name) const { return find(by_name_, name, name_of); }
const TopicView* ClusterView::topic(const TopicId& id) const { return find(by_id_, id, id_of); }

const BrokerInfo* ClusterView::broker(NodeId id) const {
  const auto found = std::ranges::find(brokers, id, &BrokerInfo::id);
  return found == brokers.end() ? nullptr : &*found;
}

ClusterView ClusterView::after(UpdateMetadata update, const Settings& settings) const {
  const ClusterView nothing;
  const auto& before = update.full ? nothing : *this;
  ChangedTopics changed;
  const auto edit = [&](const TopicId& id) -> std::shared_ptr<TopicView>& {
    auto [entry, first] = changed.try_emplace(id);
    const auto* known = first ? before.topic(id) : nullptr;
    if (known != nullptr) entry->second = std::make_shared<TopicView>(*known);
    return entry->second;
  };
  for (auto& info : update.topics) {
    auto& topic = edit(info.id);
    if (!topic) topic = std::make_shared<TopicView>();
    topic->settings = std::make_shared<const TopicSettings>(topic_settings(settings, info.overrides));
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

  ClusterView view;
  view.cluster_id = cluster_id;
  view.controller = update.stamp.controller;
  view.brokers = std::move(update.live_brokers);
  view.by_name_ = merge(before.by_name_, changed, name_of);
  view.by_id_ = merge(before.by_id_, changed, id_of);
  return view;
}

}  // namespace understudy
