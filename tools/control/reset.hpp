// A clean slate for the cluster on the script's runtime, without a restart.
#pragma once

#include <optional>
#include <string>

#include "runtime/script/script.hpp"

namespace understudy {

// Heals every fault, and deletes every topic, group, transaction and dynamic setting. With a prefix, deletes only the
// topics and groups whose names start with it. Either way, the deleted topics that the cluster was started with are
// made again. Throws ClusterError.
Task<> reset_cluster(Script& script, std::optional<std::string> prefix);

}  // namespace understudy
