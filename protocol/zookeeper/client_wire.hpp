// The client's side of ZooKeeper's protocol, for the operations that brokers use. Decoding throws Malformed.
#pragma once

#include <optional>

#include "protocol/zookeeper/wire.hpp"

namespace understudy::zk {

inline constexpr std::int32_t ping_xid = -2;

// The server refuses a client that has `seen` a later change than it has itself.
[[nodiscard]] BytesList encode_greeting(const Handshake& handshake, Zxid seen);
[[nodiscard]] Handshake decode_greeting(Bytes frame);

[[nodiscard]] BytesList encode_operation(std::int32_t xid, const ZkOp& op);
[[nodiscard]] BytesList encode_multi(std::int32_t xid, std::span<const ZkOp> ops);
// Has the server catch up with its ensemble's leader.
[[nodiscard]] BytesList encode_sync(std::int32_t xid);
[[nodiscard]] BytesList encode_ping();

struct Reply {
  std::int32_t xid = 0;
  Zxid zxid = 0;
  ZkError error = ZkError::ok;
  Bytes body;

  [[nodiscard]] bool is_event() const { return xid == -1; }
};

[[nodiscard]] Reply decode_reply(Bytes frame);
// Nothing for one that is about the connection, or a watch.
[[nodiscard]] std::optional<ZkEvent> decode_event(const Reply& reply);
[[nodiscard]] ZkResult decode_result(const Reply& reply, ZkOpKind kind);
[[nodiscard]] std::vector<ZkResult> decode_multi(const Reply& reply);

}  // namespace understudy::zk
