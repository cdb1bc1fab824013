// Makes the topics that a cluster is started with.
#pragma once

#include "actors/cluster/cluster.hpp"

namespace understudy {

// Asks through `broker`, and leaves alone those that exist. Throws ClusterError.
Task<> create_topics(Script& script, NodeId broker, std::vector<TopicRequest> topics, const Settings& settings);

// Returns once each broker that `status` shows in touch with the controller has obeyed all that the controller had
// decided before this call. One that fails meanwhile is passed over: it gets the full state when it returns.
Task<> await_commands(Script& script, const ClusterStatus& status);

// The broker most likely to reach the controller.
[[nodiscard]] NodeId broker_near_controller(const ClusterStatus& status);

}  // namespace understudy
