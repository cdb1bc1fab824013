// The controller's two queues of work, so that a flood of client requests cannot delay a failover.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <utility>

#include "protocol/messages/message.hpp"

namespace understudy {

template <class Work>
class Mailboxes {
 public:
  static constexpr std::size_t control_depth_max = 16'384;
  static constexpr std::size_t data_depth_max = 1024;
  // After this many control requests in a row, a waiting data request gets a turn.
  static constexpr int control_run_max = 16;

  [[nodiscard]] bool is_full(Lane lane) const {
    return lane == Lane::control ? control_.size() >= control_depth_max : data_.size() >= data_depth_max;
  }
  void put(Lane lane, Work work) { (lane == Lane::control ? control_ : data_).push_back(std::move(work)); }

  [[nodiscard]] bool has_work(bool data_allowed) const { return !control_.empty() || (data_allowed && !data_.empty()); }

  [[nodiscard]] std::optional<Work> take(bool data_allowed) {
    if (!has_work(data_allowed)) return std::nullopt;
    const bool data_turn = control_.empty() || (control_run_ >= control_run_max && !data_.empty());
    auto& queue = data_turn ? data_ : control_;
    control_run_ = data_turn || data_.empty() ? 0 : control_run_ + 1;
    auto work = std::move(queue.front());
    queue.pop_front();
    return work;
  }

 private:
  std::deque<Work> control_;
  std::deque<Work> data_;
  int control_run_ = 0;  // Taken while a data request waited.
};

}  // namespace understudy
