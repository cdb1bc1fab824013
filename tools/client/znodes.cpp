#include "tools/client/znodes.hpp"

#include "protocol/zookeeper/client_wire.hpp"
#include "runtime/script/socket.hpp"

namespace understudy::client {
namespace {

constexpr Milliseconds session_timeout = 5s;

}  // namespace

Task<std::optional<ZkError>> write_znode(Script& script, Endpoint zookeeper, ZkOp write) {
  Socket socket(script, zookeeper, zk::frame_bytes_max);
  socket.write(zk::encode_greeting({static_cast<std::int32_t>(session_timeout.count())}, 0));
  const auto greeting = co_await socket.read(session_timeout);
  if (!greeting) co_return std::nullopt;
  socket.write(zk::encode_operation(1, write));
  const auto reply = co_await socket.read(session_timeout);
  if (!reply) co_return std::nullopt;
  co_return zk::decode_reply(*reply).error;
}

}  // namespace understudy::client
