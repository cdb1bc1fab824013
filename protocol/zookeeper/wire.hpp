// The server's side of ZooKeeper's client protocol, as of ZooKeeper 3.8. Decoding throws Malformed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/messages/zookeeper.hpp"

namespace understudy::zk {

// The default of jute.maxbuffer.
inline constexpr std::size_t frame_bytes_max = 0xfffff;
inline constexpr std::size_t password_size = 16;

// The first frame each way. A session that has expired is answered with the default of this.
struct Handshake {
  std::int32_t timeout_ms = 0;
  ZkSessionId session = no_zk_session;
  std::string password = std::string(password_size, '\0');
};

// Those that have no ZkOpKind. Other numbers occur too.
enum class Opcode : std::int8_t {
  close_session = -11,
  sync = 9,
  ping = 11,
  get_children_and_stat = 12,
  multi = 14,
  create_with_stat = 15,
  multi_read = 22,
  auth = 100,
  set_watches = 101,
  set_watches_2 = 105,
};

// What a client that reconnects was watching, and the last change that it saw.
struct HeldWatches {
  Zxid seen = 0;
  std::vector<std::string> data;
  std::vector<std::string> absent;
  std::vector<std::string> children;
  std::vector<std::string> persistent;
  std::vector<std::string> recursive;
};

// All of a request that its reply depends on.
struct RequestShape {
  std::int32_t xid = 0;
  Opcode opcode{};
  std::vector<Opcode> parts;  // Of a multi.
};

struct Request {
  RequestShape shape;
  ZkError refusal = ZkError::ok;  // If it is well formed but cannot be served.
  ZkRequest body;                 // For a sync, an `exists` of its path.
  HeldWatches watches;
};

[[nodiscard]] Handshake decode_handshake(Bytes frame);
[[nodiscard]] BytesList encode_handshake(const Handshake& handshake);

[[nodiscard]] Request decode_request(Bytes frame);
// `results` has one for each operation. That of a sync holds its path.
[[nodiscard]] BytesList encode_reply(const RequestShape& shape, Zxid zxid, std::span<const ZkResult> results);
[[nodiscard]] BytesList encode_refusal(std::int32_t xid, Zxid zxid, ZkError error);
[[nodiscard]] BytesList encode_event(const ZkEvent& event);

}  // namespace understudy::zk
