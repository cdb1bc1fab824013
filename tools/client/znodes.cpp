#include "tools/client/znodes.hpp"

#include <array>

#include "protocol/kafka/wire.hpp"
#include "protocol/zookeeper/wire.hpp"
#include "runtime/script/socket.hpp"

namespace understudy::client {
namespace {

constexpr Milliseconds session_timeout = 5s;

void add_text(kafka::Writer& out, std::string_view text) { out.bytes(std::array{Bytes::copy_of(text)}); }

BytesList handshake() {
  kafka::Writer out;
  out.integer<std::int32_t>(0);  // The protocol's version.
  out.integer<Zxid>(0);
  out.integer(static_cast<std::int32_t>(session_timeout.count()));
  out.integer(raw(no_zk_session));
  add_text(out, std::string(zk::password_size, '\0'));
  return std::move(out).finish();
}

BytesList request(const ZkOp& write) {
  kafka::Writer out;
  out.integer<std::int32_t>(1);
  out.integer<std::int32_t>(raw(write.kind));
  add_text(out, write.path);
  if (write.kind != ZkOpKind::remove) add_text(out, write.data);
  if (write.kind == ZkOpKind::create) {
    constexpr std::int32_t all_permissions = 31;
    out.array_size(1);
    out.integer(all_permissions);
    add_text(out, "world");
    add_text(out, "anyone");
  }
  out.integer<std::int32_t>(write.kind == ZkOpKind::create ? 0 : write.version);
  return std::move(out).finish();
}

}  // namespace

Task<std::optional<ZkError>> write_znode(Script& script, Endpoint zookeeper, ZkOp write) {
  Socket socket(script, zookeeper, zk::frame_bytes_max);
  socket.write(handshake());
  const auto greeting = co_await socket.read(session_timeout);
  if (!greeting) co_return std::nullopt;
  socket.write(request(write));
  const auto reply = co_await socket.read(session_timeout);
  if (!reply) co_return std::nullopt;
  kafka::Reader in(*reply);
  in.integer<std::int32_t>();
  in.integer<Zxid>();
  co_return static_cast<ZkError>(in.integer<std::int32_t>());
}

}  // namespace understudy::client
