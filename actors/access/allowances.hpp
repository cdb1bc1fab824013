// What clients have used of their quotas on one broker. Any loop may call it.
#pragma once

#include <mutex>

#include "actors/access/access_rules.hpp"

namespace understudy {

class Allowances {
 public:
  // Like Kafka's window, this lets a client that has been quiet use this long's worth at once.
  static constexpr std::chrono::duration<double> burst = 10s;

  // Gives how long the client must now wait to be within its quota.
  [[nodiscard]] Duration spend(QuotaKind kind, const AccessRules::Quota& quota, double amount, Instant now);

 private:
  // A client may take a new id for each request.
  static constexpr std::size_t meters_max = 50'000;

  std::mutex mutex_;
  std::map<std::pair<QuotaKind, std::size_t>, std::pair<double, Instant>> spent_;  // And when that was last reckoned.
};

}  // namespace understudy
