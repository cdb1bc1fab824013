#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "actors/broker/cluster_view.hpp"

namespace understudy {

// What a broker shares with its connections, which may be on other loops. No other node sees it.
class BrokerState {
 public:
  explicit BrokerState(SharedSettings settings) : settings_(std::move(settings)) {}

  // As the broker started. The view has the dynamic ones.
  [[nodiscard]] const Settings& settings() const { return *settings_; }

  [[nodiscard]] std::shared_ptr<const ClusterView> view() const {
    const std::lock_guard lock(mutex_);
    return view_;
  }

  void publish(ClusterView view) {
    auto published = std::make_shared<const ClusterView>(std::move(view));
    const std::lock_guard lock(mutex_);
    view_.swap(published);
  }

  // Whether this broker should hold the replica, but its log cannot be used.
  [[nodiscard]] bool is_offline(const PartitionId& partition) const {
    const std::lock_guard lock(mutex_);
    return offline_.contains(partition);
  }

  void set_offline(const PartitionId& partition, bool offline) {
    const std::lock_guard lock(mutex_);
    offline ? void(offline_.insert(partition)) : void(offline_.erase(partition));
  }

  std::atomic<std::int32_t> fetch_sessions = 0;

 private:
  SharedSettings settings_;
  mutable std::mutex mutex_;
  std::shared_ptr<const ClusterView> view_ = std::make_shared<const ClusterView>(settings_);
  std::set<PartitionId> offline_;
};

// From connections to Role::broker. Neither is answered if `timeout` passes first.

// Answered with ForwardedResponse.
struct AskController {
  ForwardedRequest request;
  Duration timeout{};
};

// Answered with a ProducerIdBlock of one.
struct TakeProducerId {
  Duration timeout{};
};

}  // namespace understudy
