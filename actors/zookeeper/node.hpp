#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

struct ZkOp;

// Where clients reach ZooKeeper.
struct ZkPort {
  std::int32_t number = 0;  // From Runtime::reserve_port, or 0 for none.
  // Says why a client may not make this change, or nothing.
  std::string_view (*guard)(const ZkOp&) = nullptr;
};

// The first actor of the ZooKeeper node, at Role::zookeeper. It reports NodeServing or NodeFailed to the cluster.
//
// `running_brokers` were running before this node started, and keep their stored sessions for a fresh timeout. Other
// brokers' sessions end at once, so that they never delay a restart. With no list, any may be running.
[[nodiscard]] MachineFactory zookeeper_node_actor(SharedSettings settings,
                                                  std::optional<std::vector<NodeId>> running_brokers, ZkPort port = {});

}  // namespace understudy
