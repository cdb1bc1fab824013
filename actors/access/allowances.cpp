#include "actors/access/allowances.hpp"

#include <algorithm>

namespace understudy {

Duration Allowances::spend(QuotaKind kind, const AccessRules::Quota& quota, double amount, Instant now) {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds wait_max = 1h;
  const auto key = std::hash<std::string>()(quota.shared_by.text());
  const std::lock_guard lock(mutex_);
  if (spent_.size() >= meters_max) {
    // Forgetting a meter forgives its debt, so those that owe most stay.
    std::vector<double> debts;
    debts.reserve(spent_.size());
    for (const auto& [owner, meter] : spent_) debts.push_back(meter.first);
    const auto median = debts.begin() + std::ssize(debts) / 2;
    std::ranges::nth_element(debts, median);
    std::erase_if(spent_, [median](const auto& entry) { return entry.second.first <= *median; });
  }
  auto& [spent, reckoned] = spent_.try_emplace({kind, key}, 0, now).first->second;
  const Seconds passed = std::max(now - reckoned, Duration::zero());
  spent = std::max(0.0, spent - passed.count() * quota.rate) + amount;
  reckoned = std::max(reckoned, now);
  return std::chrono::duration_cast<Duration>(std::clamp(Seconds(spent / quota.rate) - burst, Seconds(0), wait_max));
}

}  // namespace understudy
