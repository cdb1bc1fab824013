// The actor that owns a client's socket to ZooKeeper's port. It decodes, and passes on to Role::zookeeper a
// FourLetterWord, or else a zk::Handshake, each zk::Request and at last PortClosed.
#pragma once

#include <string>
#include <vector>

#include "protocol/zookeeper/wire.hpp"
#include "runtime/context.hpp"

namespace understudy {

[[nodiscard]] Listener zookeeper_listener(std::int32_t port);

struct FourLetterWord {
  std::string text;
};

struct PortClosed {};

// To a connection.
struct PortOutput {
  std::vector<BytesList> frames;
  std::vector<ZkEvent> events;
  bool answers = false;  // One of the things that it passed on.
  bool last = false;
};

}  // namespace understudy
