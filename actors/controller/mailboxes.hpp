// The controller's two queues of work, so that a flood of client requests cannot delay a failover.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "protocol/messages/operation.hpp"
#include "runtime/time.hpp"

namespace understudy {

template <class Work>
class Mailboxes {
 public:
  static constexpr std::size_t control_depth_max = 16'384;
  static constexpr std::size_t data_depth_max = 1024;
  // After this many control requests in a row, a waiting data request gets a turn.
  static constexpr int control_run_max = 16;

  // If they are not separate, all work is taken in the order of its arrival.
  explicit Mailboxes(bool separate = true) : separate_(separate) {}

  [[nodiscard]] std::size_t depth(Lane lane) const { return (lane == Lane::control ? control_ : data_).queue.size(); }
  [[nodiscard]] bool is_full(Lane lane) const {
    return depth(lane) >= (lane == Lane::control ? control_depth_max : data_depth_max);
  }
  [[nodiscard]] const MailboxView& view(Lane lane) const { return (lane == Lane::control ? control_ : data_).view; }

  void put(Lane lane, Work work, Instant now = {}) {
    auto& [queue, view] = lane == Lane::control ? control_ : data_;
    queue.push_back({std::move(work), now, ++arrivals_});
    view.greatest_depth = std::max(view.greatest_depth, ++view.depth);
  }

  [[nodiscard]] bool has_work(bool data_allowed) const {
    return data_is_first() ? data_allowed : !control_.queue.empty();
  }

  [[nodiscard]] std::optional<Work> take(bool data_allowed, Instant now = {}) {
    if (!has_work(data_allowed)) return std::nullopt;
    const bool data_waits = !data_.queue.empty();
    const bool data_turn = data_is_first() || (separate_ && data_waits && control_run_ >= control_run_max);
    control_run_ = data_turn || !data_waits ? 0 : control_run_ + 1;
    auto& [queue, view] = data_turn ? data_ : control_;
    auto entry = std::move(queue.front());
    queue.pop_front();
    const std::int64_t waited = std::chrono::duration_cast<std::chrono::microseconds>(now - entry.filed).count();
    --view.depth;
    ++view.taken;
    view.total_wait_us += waited;
    view.longest_wait_us = std::max(view.longest_wait_us, waited);
    return std::move(entry.work);
  }

 private:
  struct Entry {
    Work work;
    Instant filed;
    std::uint64_t arrival = 0;
  };

  struct Mailbox {
    std::deque<Entry> queue;
    MailboxView view;
  };

  [[nodiscard]] bool data_is_first() const {
    if (data_.queue.empty()) return false;
    return control_.queue.empty() || (!separate_ && data_.queue.front().arrival < control_.queue.front().arrival);
  }

  bool separate_;
  Mailbox control_;
  Mailbox data_;
  std::uint64_t arrivals_ = 0;
  int control_run_ = 0;  // Taken while a data request waited.
};

}  // namespace understudy
