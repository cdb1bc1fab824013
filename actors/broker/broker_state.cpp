#include "actors/broker/broker_state.hpp"

#include <fmt/core.h>

#include "actors/access/allowances.hpp"

namespace understudy {

BrokerState::BrokerState(SharedSettings settings)
    : settings_(std::move(settings)), allowances_(std::make_shared<Allowances>()) {}

void BrokerState::publish(ClusterView view) {
  has_quotas = !view.access->quotas.empty();
  auto published = std::make_shared<const ClusterView>(std::move(view));
  const std::lock_guard lock(mutex_);
  view_.swap(published);
}

std::string BrokerState::admit(const std::string& address, Instant now) {
  const std::lock_guard lock(mutex_);
  const auto& limits = view_->settings->limits;
  const auto known = connections_by_address_.find(address);
  if (connections_ >= limits.connections) return fmt::format("the broker has max.connections, {}", limits.connections);
  if ((known == connections_by_address_.end() ? 0 : known->second) >= limits.connections_per_address) {
    return fmt::format("its address has max.connections.per.ip, {}", limits.connections_per_address);
  }
  if (const auto quota = view_->access->quota_of(QuotaKind::connection, {}, {}, address)) {
    if (allowances_->spend(QuotaKind::connection, *quota, 1, now) > Duration::zero()) {
      std::ignore = allowances_->spend(QuotaKind::connection, *quota, -1, now);
      return "its address is over its connection_creation_rate";
    }
  }
  ++connections_;
  ++connections_by_address_[address];
  return {};
}

bool BrokerState::may_log_refusal(Instant now) {
  constexpr Duration cost = 1s;
  constexpr Duration credit = 30 * cost;
  const std::lock_guard lock(mutex_);
  if (refusals_paid_until_ > now + credit) return false;
  refusals_paid_until_ = std::max(refusals_paid_until_, now) + cost;
  return true;
}

void BrokerState::count_closed(const std::string& address) {
  const std::lock_guard lock(mutex_);
  --connections_;
  if (--connections_by_address_.at(address) == 0) connections_by_address_.erase(address);
}

}  // namespace understudy
