#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "protocol/messages/control.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

struct AccessRules;

struct TopicView {
  TopicInfo info;
  std::shared_ptr<const TopicSettings> settings;
  std::vector<std::shared_ptr<const PartitionState>> partitions;

  [[nodiscard]] const PartitionState* partition(std::int32_t index) const {
    return index >= 0 && index < std::ssize(partitions) ? partitions[static_cast<std::size_t>(index)].get() : nullptr;
  }
};

// What one broker believes about the cluster. It never changes, so every loop can read it.
class ClusterView {
 public:
  using SharedTopic = std::shared_ptr<const TopicView>;

  explicit ClusterView(SharedSettings static_settings);

  // Shares what `update` leaves alone.
  [[nodiscard]] ClusterView after(UpdateMetadata update) const;

  [[nodiscard]] const TopicView* topic(std::string_view name) const;
  [[nodiscard]] const TopicView* topic(const TopicId& id) const;
  [[nodiscard]] const std::vector<SharedTopic>& topics() const { return by_name_; }
  // Only a live one.
  [[nodiscard]] const BrokerInfo* broker(NodeId id) const;
  [[nodiscard]] const Properties& group_overrides(std::string_view group) const;

  SharedSettings settings;                    // With the dynamic ones. Replaced only when they change.
  std::shared_ptr<const AccessRules> access;  // Likewise.
  std::string cluster_id;
  NodeId controller = no_node;
  std::vector<BrokerInfo> brokers;

 private:
  using GroupOverrides = std::map<std::string, Properties, std::less<>>;

  void take_settings(UpdateMetadata& update);

  std::shared_ptr<const GroupOverrides> groups_ = std::make_shared<const GroupOverrides>();
  std::vector<SharedTopic> by_name_;
  std::vector<SharedTopic> by_id_;
};

}  // namespace understudy
