// Short ways to write ZooKeeper's operations.
#pragma once

#include <string>
#include <utility>

#include "protocol/messages/zookeeper.hpp"

namespace understudy::zk {

[[nodiscard]] inline ZkOp create(std::string path, std::string data = {}) {
  return {ZkOpKind::create, std::move(path), std::move(data)};
}

[[nodiscard]] inline ZkOp create_ephemeral(std::string path, std::string data = {}) {
  return {.kind = ZkOpKind::create, .path = std::move(path), .data = std::move(data), .ephemeral = true};
}

[[nodiscard]] inline ZkOp set_data(std::string path, std::string data, std::int32_t version = any_znode_version) {
  return {ZkOpKind::set_data, std::move(path), std::move(data), version};
}

[[nodiscard]] inline ZkOp check(std::string path, std::int32_t version) {
  return {.kind = ZkOpKind::check, .path = std::move(path), .version = version};
}

[[nodiscard]] inline ZkOp remove(std::string path) { return {ZkOpKind::remove, std::move(path)}; }
[[nodiscard]] inline ZkOp exists(std::string path) { return {ZkOpKind::exists, std::move(path)}; }
[[nodiscard]] inline ZkOp get_data(std::string path) { return {ZkOpKind::get_data, std::move(path)}; }
[[nodiscard]] inline ZkOp get_children(std::string path) { return {ZkOpKind::get_children, std::move(path)}; }

// It lasts until it is removed, or the connection ends.
[[nodiscard]] inline ZkOp watch_subtree(std::string path) {
  return {.kind = ZkOpKind::add_watch, .path = std::move(path), .watch_kind = ZkWatchKind::recursive};
}

[[nodiscard]] inline ZkOp remove_watches(std::string path) { return {ZkOpKind::remove_watches, std::move(path)}; }

[[nodiscard]] inline ZkOp watching(ZkOp read) {
  read.watch = true;
  return read;
}

}  // namespace understudy::zk
