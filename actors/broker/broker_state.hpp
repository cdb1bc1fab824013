#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "actors/broker/cluster_view.hpp"

namespace understudy {

class Allowances;

// What a broker shares with its connections, which may be on other loops. No other node sees it.
class BrokerState {
 public:
  explicit BrokerState(SharedSettings settings);

  // As the broker started. The view has the dynamic ones.
  [[nodiscard]] const Settings& settings() const { return *settings_; }

  [[nodiscard]] std::shared_ptr<const ClusterView> view() const {
    const std::lock_guard lock(mutex_);
    return view_;
  }

  void publish(ClusterView view);

  // Whether this broker should hold the replica, but its log cannot be used.
  [[nodiscard]] bool is_offline(const PartitionId& partition) const {
    const std::lock_guard lock(mutex_);
    return offline_.contains(partition);
  }

  void set_offline(const PartitionId& partition, bool offline) {
    const std::lock_guard lock(mutex_);
    offline ? void(offline_.insert(partition)) : void(offline_.erase(partition));
  }

  // Counts a new connection, or else gives the reason to refuse it.
  [[nodiscard]] std::string admit(const std::string& address, Instant now);
  void count_closed(const std::string& address);

  // False after a burst of them, so that a client which keeps trying cannot fill the log.
  [[nodiscard]] bool may_log_refusal(Instant now);

  [[nodiscard]] Allowances& allowances() const { return *allowances_; }

  std::atomic<std::int32_t> fetch_sessions = 0;
  std::atomic<std::int64_t> session_partitions = 0;
  std::atomic<std::int64_t> fetch_bytes = 0;  // That the fetches under way hold, or are reading.
  std::atomic<bool> has_quotas = false;

 private:
  SharedSettings settings_;
  mutable std::mutex mutex_;
  std::shared_ptr<const ClusterView> view_ = std::make_shared<const ClusterView>(settings_);
  std::set<PartitionId> offline_;
  std::map<std::string, std::int32_t> connections_by_address_;
  std::int32_t connections_ = 0;
  Instant refusals_paid_until_;
  std::shared_ptr<Allowances> allowances_;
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
