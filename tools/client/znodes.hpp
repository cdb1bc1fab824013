#pragma once

#include <optional>

#include "protocol/messages/zookeeper.hpp"
#include "runtime/script/script.hpp"

namespace understudy::client {

// Creates, sets or deletes one znode through ZooKeeper's port, in a session of its own. Gives nothing if the outcome is
// unknown.
Task<std::optional<ZkError>> write_znode(Script& script, Endpoint zookeeper, ZkOp write);

}  // namespace understudy::client
