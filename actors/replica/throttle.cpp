#include "actors/replica/throttle.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "runtime/machine.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::uint32_t refill_timer = 0;
// A grant, and what an idle throttle saves up, are each this long's worth of its rate.
constexpr Seconds slice = 100ms;
constexpr double grant_bytes_max = 1 << 20;
// Replicas in sync cannot run up a longer debt than this, which is about the window of Kafka's quota.
constexpr Seconds spared_debt_max = 10s;
constexpr Seconds wait_min = 1ms;
constexpr Seconds wait_max = 1h;

// A token bucket that may go into debt.
class Throttle final : public TypedMachine<Throttle, ThrottleRate, AskThrottle, ThrottleSpent, Timer> {
 public:
  Throttle(Context& context, std::int64_t rate) : TypedMachine(context), rate_(rate) {}

  void on(ThrottleRate& change, const Sender& /*sender*/) {
    if (change.bytes_a_second == rate_) return;
    refill();
    if (std::exchange(rate_, change.bytes_a_second) == unthrottled) balance_ = 0;
    grant();
  }

  void on(AskThrottle& /*request*/, const Sender& replica) {
    waiting_.push_back(replica.address);
    grant();
  }

  void on(ThrottleSpent& spent, const Sender& /*sender*/) {
    refill();
    const auto after = balance_ + static_cast<double>(spent.granted) - static_cast<double>(spent.moved);
    balance_ = spent.granted > 0 ? after : std::max(after, std::min(balance_, -worth(spared_debt_max)));
    grant();
  }

  void on(Timer& /*timer*/, const Sender& /*sender*/) { grant(); }

 private:
  [[nodiscard]] double worth(Seconds time) const { return static_cast<double>(rate_) * time.count(); }

  void refill() {
    const auto now = context_.now();
    balance_ = std::min(balance_ + worth(now - std::exchange(refilled_at_, now)), worth(slice));
  }

  void grant() {
    refill();
    const auto side = static_cast<ThrottleSide>(context_.self().index);
    const auto bytes = static_cast<std::size_t>(std::clamp(worth(slice), 1.0, grant_bytes_max));
    for (; !waiting_.empty() && (balance_ > 0 || rate_ == unthrottled); waiting_.pop_front()) {
      balance_ -= static_cast<double>(bytes);
      context_.send(waiting_.front(), ThrottleGrant{side, bytes});
    }
    if (waiting_.empty() || rate_ == 0) return context_.cancel_timer(refill_timer);
    const auto wait = std::clamp(Seconds(-balance_ / static_cast<double>(rate_)), wait_min, wait_max);
    context_.set_timer(refill_timer, std::chrono::ceil<Duration>(wait));
  }

  std::int64_t rate_;
  double balance_ = 0;
  Instant refilled_at_ = context_.now();
  std::deque<Address> waiting_;  // Each replica asks once at a time.
};

}  // namespace

MachineFactory throttle_actor(std::int64_t bytes_a_second) { return make_factory<Throttle>(bytes_a_second); }

void Allowance::ask() {
  if (!std::exchange(asked_, true)) context_.send(throttle_address(context_.node(), side_), AskThrottle{});
}

void Allowance::settle(std::size_t granted, std::span<const Batch> moved) {
  ThrottleSpent spent{.granted = granted};
  for (const auto& batch : moved) spent.moved += batch.bytes.size();
  if (spent.moved != granted) context_.send(throttle_address(context_.node(), side_), spent);
}

}  // namespace understudy
