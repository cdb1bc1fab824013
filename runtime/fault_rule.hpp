// A fault as the runtime carries it out, live or simulated. Runtime::impose puts one in force.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "protocol/messages/address.hpp"
#include "protocol/messages/message.hpp"
#include "runtime/time.hpp"

namespace understudy {

// Every loop and worker may read one, so only its atomics and `transmit` change it once it is imposed.
struct FaultRule {
  enum class Effect : std::uint8_t {
    pause,
    skew,
    disconnect,  // Strikes once, and is never lifted.
    cut,
    slow,
    hold,
    disk_full,
    disk_fail,
    disk_slow,
    disk_corrupt,
  };

  Effect effect = Effect::pause;
  std::vector<NodeId> nodes;  // Sorted, like `peers`. A cut or a slow link may have clients_node at either end.
  std::vector<NodeId> peers;  // If empty, every broker and ZooKeeper.
  bool one_way = false;
  Duration delay{};
  Duration jitter{};
  std::int64_t bandwidth = 0;  // Bytes a second, for each lane in each direction. 0 has no limit.
  std::string message;         // The type that is held. If empty, all are.
  std::string folder;          // The part of the disk that is struck. If empty, all of it is.
  Duration skew{};

  std::atomic<std::int64_t> fired = 0;
  std::atomic<bool> lifted = false;

  [[nodiscard]] bool is_on_disks() const { return effect >= Effect::disk_full; }
  [[nodiscard]] bool is_on(NodeId node) const { return std::ranges::binary_search(nodes, node); }
  [[nodiscard]] bool is_on_link(NodeId from, NodeId to) const {
    return (is_on(from) && is_peer(to)) || (!one_way && is_on(to) && is_peer(from));
  }
  [[nodiscard]] bool holds(NodeId from, NodeId to, std::string_view type) const {
    return effect == Effect::hold && is_on_link(from, to) && (message.empty() || message == type);
  }

  // How long until `bytes` have gone through the lane at `bandwidth`, behind what it has been given before.
  [[nodiscard]] Duration transmit(NodeId from, NodeId to, Lane lane, std::size_t bytes, Instant now) {
    constexpr double seconds_max = 1e6;  // Keeps the sums far from overflow.
    const auto seconds = std::min(static_cast<double>(bytes) / static_cast<double>(bandwidth), seconds_max);
    const std::lock_guard lock(mutex_);
    auto& busy_until = busy_until_[{from, to, lane}];
    const auto backlog = std::clamp<Duration>(busy_until - now, 0s, 24h * 365);
    busy_until = now + backlog + std::chrono::round<Duration>(seconds * 1s);
    return busy_until - now;
  }

 private:
  [[nodiscard]] bool is_peer(NodeId node) const {
    return peers.empty() ? node != operator_node && node != clients_node : std::ranges::binary_search(peers, node);
  }

  std::mutex mutex_;
  std::map<std::tuple<NodeId, NodeId, Lane>, Instant> busy_until_;
};

using SharedFaultRule = std::shared_ptr<FaultRule>;

}  // namespace understudy
