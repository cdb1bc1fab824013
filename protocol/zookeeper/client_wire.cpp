#include "protocol/zookeeper/client_wire.hpp"

#include <algorithm>
#include <array>

#include "protocol/invariant.hpp"
#include "protocol/kafka/wire.hpp"

namespace understudy::zk {
namespace {

constexpr std::int32_t all_permissions = 31;
constexpr std::int32_t recursive_mode = 1;
constexpr std::int32_t failed_part = -1;

void put_text(kafka::Writer& out, std::string_view text) { out.bytes(std::array{Bytes::copy_of(text)}); }
void put_flag(kafka::Writer& out, bool flag) { out.integer<std::int8_t>(flag ? 1 : 0); }
std::string take_text(kafka::Reader& in) { return std::string(in.bytes().value_or(Bytes()).text()); }

kafka::Writer begin_request(std::int32_t xid, auto opcode) {
  kafka::Writer out;
  out.integer(xid);
  out.integer<std::int32_t>(raw(opcode));
  return out;
}

void put_operation(kafka::Writer& out, const ZkOp& op) {
  using enum ZkOpKind;
  put_text(out, op.path);
  if (op.kind == create || op.kind == set_data) put_text(out, op.data);
  if (op.kind == create) {
    out.array_size(1);
    out.integer(all_permissions);
    put_text(out, "world");
    put_text(out, "anyone");
    out.integer<std::int32_t>((op.ephemeral ? 1 : 0) | (op.sequential ? 2 : 0));
  } else if (op.kind == remove || op.kind == set_data || op.kind == check) {
    out.integer(op.version);
  } else if (op.kind == exists || op.kind == get_data || op.kind == get_children) {
    put_flag(out, op.watch);
  } else if (op.kind == add_watch) {
    out.integer(op.watch_kind == ZkWatchKind::recursive ? recursive_mode : 0);
  } else {
    INVARIANT(op.kind == remove_watches);
    out.integer<std::int32_t>(raw(op.watch_kind));
  }
}

void put_part_header(kafka::Writer& out, std::int32_t opcode, bool is_end) {
  out.integer(opcode);
  put_flag(out, is_end);
  out.integer<std::int32_t>(-1);
}

ZnodeStat take_stat(kafka::Reader& in) {
  ZnodeStat stat;
  for (auto* field : {&stat.czxid, &stat.mzxid, &stat.ctime, &stat.mtime}) *field = in.integer<std::int64_t>();
  for (auto* field : {&stat.version, &stat.cversion, &stat.acl_version}) *field = in.integer<std::int32_t>();
  stat.ephemeral_owner = ZkSessionId{in.integer<std::int64_t>()};
  for (auto* field : {&stat.data_length, &stat.child_count}) *field = in.integer<std::int32_t>();
  stat.pzxid = in.integer<Zxid>();
  return stat;
}

ZkResult take_result(kafka::Reader& in, ZkOpKind kind) {
  using enum ZkOpKind;
  ZkResult result;
  if (kind == create || kind == get_data) result.data = take_text(in);
  if (kind == get_children) {
    for (auto left = in.array_size().value_or(0); left > 0; --left) result.children.push_back(take_text(in));
    std::ranges::sort(result.children);
  }
  if (kind == exists || kind == get_data || kind == set_data || kind == get_children) result.stat = take_stat(in);
  return result;
}

}  // namespace

BytesList encode_greeting(const Handshake& handshake, Zxid seen) {
  kafka::Writer out;
  out.integer<std::int32_t>(0);  // The protocol's version.
  out.integer(seen);
  out.integer(handshake.timeout_ms);
  out.integer(raw(handshake.session));
  put_text(out, handshake.password);
  put_flag(out, false);  // A server that can only be read will not do.
  return std::move(out).finish();
}

Handshake decode_greeting(Bytes frame) {
  kafka::Reader in(std::move(frame));
  in.integer<std::int32_t>();
  return {in.integer<std::int32_t>(), ZkSessionId{in.integer<std::int64_t>()}, take_text(in)};
}

BytesList encode_operation(std::int32_t xid, const ZkOp& op) {
  auto out = op.kind == ZkOpKind::get_children ? begin_request(xid, Opcode::get_children_and_stat)
                                               : begin_request(xid, op.kind);
  put_operation(out, op);
  return std::move(out).finish();
}

BytesList encode_multi(std::int32_t xid, std::span<const ZkOp> ops) {
  auto out = begin_request(xid, Opcode::multi);
  for (const auto& op : ops) {
    put_part_header(out, raw(op.kind), false);
    put_operation(out, op);
  }
  put_part_header(out, -1, true);
  return std::move(out).finish();
}

BytesList encode_sync(std::int32_t xid) {
  auto out = begin_request(xid, Opcode::sync);
  put_text(out, "/");
  return std::move(out).finish();
}

BytesList encode_ping() { return begin_request(ping_xid, Opcode::ping).finish(); }

Reply decode_reply(Bytes frame) {
  kafka::Reader in(std::move(frame));
  return {in.integer<std::int32_t>(), in.integer<Zxid>(), static_cast<ZkError>(in.integer<std::int32_t>()), in.rest()};
}

std::optional<ZkEvent> decode_event(const Reply& reply) {
  kafka::Reader in(reply.body);
  const auto kind = in.integer<std::int32_t>();
  in.integer<std::int32_t>();  // The connection's state.
  if (kind < raw(ZkEventKind::created) || kind > raw(ZkEventKind::children_changed)) return std::nullopt;
  return ZkEvent{static_cast<ZkEventKind>(kind), take_text(in)};
}

ZkResult decode_result(const Reply& reply, ZkOpKind kind) {
  kafka::Reader in(reply.body);
  return reply.error == ZkError::ok ? take_result(in, kind) : ZkResult{reply.error};
}

std::vector<ZkResult> decode_multi(const Reply& reply) {
  kafka::Reader in(reply.body);
  std::vector<ZkResult> results;
  while (true) {
    const auto opcode = in.integer<std::int32_t>();
    if (in.integer<std::int8_t>() != 0) return results;
    in.integer<std::int32_t>();
    results.push_back(opcode == failed_part ? ZkResult{static_cast<ZkError>(in.integer<std::int32_t>())}
                                            : take_result(in, static_cast<ZkOpKind>(opcode)));
  }
}

}  // namespace understudy::zk
