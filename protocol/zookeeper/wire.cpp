// ZooKeeper's integers, byte strings and arrays are those of Kafka's oldest versions, so their codec serves here too.
#include "protocol/zookeeper/wire.hpp"

#include <algorithm>
#include <array>

#include "protocol/kafka/wire.hpp"

namespace understudy::zk {
namespace {

using kafka::Reader;
using kafka::Writer;

constexpr std::int32_t event_xid = -1;
constexpr std::int32_t no_opcode = -1;
constexpr std::int32_t connected_state = 3;
constexpr std::int32_t ephemeral_flag = 1;
constexpr std::int32_t sequential_flag = 2;

// Thrown for a request that is well formed.
struct Refusal {
  ZkError error;
};

constexpr Opcode opcode_of(ZkOpKind kind) { return static_cast<Opcode>(kind); }

ZkOpKind kind_of(Opcode opcode) {
  if (opcode == Opcode::create_with_stat) return ZkOpKind::create;
  if (opcode == Opcode::get_children_and_stat) return ZkOpKind::get_children;
  return static_cast<ZkOpKind>(opcode);
}

ZkAcl open_acl() { return {.permissions = 31, .scheme = "world", .id = "anyone"}; }

std::int32_t read_int(Reader& in) { return in.integer<std::int32_t>(); }
bool read_bool(Reader& in) { return in.integer<std::int8_t>() != 0; }
std::string read_text(Reader& in) { return std::string(in.bytes().value_or(Bytes()).text()); }

Opcode known_opcode(std::int32_t number) {
  if (number < INT8_MIN || number > INT8_MAX) throw Refusal{ZkError::unimplemented};
  return static_cast<Opcode>(number);
}

std::vector<std::string> read_texts(Reader& in) {
  std::vector<std::string> texts;
  for (auto left = in.array_size().value_or(0); left > 0; --left) texts.push_back(read_text(in));
  return texts;
}

void read_data(Reader& in, ZkOp& op) {
  const auto data = in.bytes();
  op.null_data = !data;
  if (data) op.data = data->text();
}

void read_acl(Reader& in, ZkOp& op) {
  for (auto left = in.array_size().value_or(0); left > 0; --left) {
    ZkAcl entry{read_int(in), read_text(in), read_text(in)};
    if (op.acl.empty() || op.acl.back() != entry) op.acl.push_back(std::move(entry));
  }
  if (op.acl.empty()) {
    op.acl.emplace_back();  // The tree refuses this one, in the order of its other checks.
  } else if (op.acl.size() == 1 && op.acl.front() == open_acl()) {
    op.acl.clear();
  }
}

ZkOp read_op(Reader& in, Opcode opcode) {
  using enum ZkOpKind;
  constexpr std::array served{create,       remove,   exists,        get_data,       set_data,       get_acl,
                              set_acl,      check,    check_watches, remove_watches, get_ephemerals, count_descendants,
                              get_children, add_watch};
  ZkOp op{kind_of(opcode)};
  if (std::ranges::count(served, op.kind) == 0) throw Refusal{ZkError::unimplemented};
  op.path = read_text(in);
  if (op.kind == create || op.kind == set_data) read_data(in, op);
  if (op.kind == create || op.kind == set_acl) read_acl(in, op);
  if (op.kind == remove || op.kind == set_data || op.kind == set_acl || op.kind == check) op.version = read_int(in);
  if (op.kind == exists || op.kind == get_data || op.kind == get_children) op.watch = read_bool(in);
  if (op.kind == create) {
    const auto flags = read_int(in);
    // The others are containers and znodes with a time to live.
    if ((flags & ~(ephemeral_flag | sequential_flag)) != 0) throw Refusal{ZkError::unimplemented};
    op.ephemeral = (flags & ephemeral_flag) != 0;
    op.sequential = (flags & sequential_flag) != 0;
  } else if (op.kind == add_watch) {
    const auto mode = read_int(in);
    if (mode != 0 && mode != 1) throw Refusal{ZkError::bad_arguments};
    op.watch_kind = mode == 0 ? ZkWatchKind::persistent : ZkWatchKind::recursive;
  } else if (op.kind == check_watches || op.kind == remove_watches) {
    const auto type = read_int(in);
    if (type < raw(ZkWatchKind::children) || type > raw(ZkWatchKind::recursive)) throw Refusal{ZkError::bad_arguments};
    op.watch_kind = static_cast<ZkWatchKind>(type);
  }
  return op;
}

void read_multi(Reader& in, Request& request) {
  using enum ZkOpKind;
  request.body.atomic = request.shape.opcode == Opcode::multi;
  while (true) {
    const auto number = read_int(in);
    const bool done = read_bool(in);
    read_int(in);  // An error, in replies.
    if (done) return;
    const auto opcode = request.shape.parts.emplace_back(known_opcode(number));
    auto& op = request.body.ops.emplace_back(read_op(in, opcode));
    op.watch = false;  // ZooKeeper ignores it here.
    const bool writes = op.kind == create || op.kind == remove || op.kind == set_data || op.kind == check;
    const bool reads = op.kind == get_data || op.kind == get_children;
    if (request.body.atomic ? !writes : !reads) throw Refusal{ZkError::bad_arguments};
  }
}

void read_body(Reader& in, Request& request) {
  switch (const auto opcode = request.shape.opcode) {
    case Opcode::close_session:
    case Opcode::ping:
    case Opcode::auth:
      return;
    case Opcode::sync:
      return request.body.ops.push_back({ZkOpKind::exists, read_text(in)});
    case Opcode::multi:
    case Opcode::multi_read:
      return read_multi(in, request);
    case Opcode::set_watches:
    case Opcode::set_watches_2:
      request.watches = {in.integer<Zxid>(), read_texts(in), read_texts(in), read_texts(in)};
      if (opcode == Opcode::set_watches) return;
      request.watches.persistent = read_texts(in);
      request.watches.recursive = read_texts(in);
      return;
    default:
      return request.body.ops.push_back(read_op(in, opcode));
  }
}

void write_int(Writer& out, std::int32_t value) { out.integer(value); }

void write_text(Writer& out, std::string_view text) { out.bytes(std::array{Bytes::copy_of(text)}); }

void write_stat(Writer& out, const ZnodeStat& stat) {
  for (const auto number : {stat.czxid, stat.mzxid, stat.ctime, stat.mtime}) out.integer(number);
  for (const auto number : {stat.version, stat.cversion, stat.acl_version}) out.integer(number);
  out.integer(raw(stat.ephemeral_owner));
  out.integer(stat.data_length);
  out.integer(stat.child_count);
  out.integer(stat.pzxid);
}

void write_acl(Writer& out, const std::vector<ZkAcl>& acl) {
  out.array_size(acl.size());
  for (const auto& entry : acl) {
    out.integer(entry.permissions);
    write_text(out, entry.scheme);
    write_text(out, entry.id);
  }
}

void write_result(Writer& out, Opcode opcode, const ZkResult& result) {
  using enum ZkOpKind;
  const auto kind = kind_of(opcode);
  if (kind == create || kind == get_data || opcode == Opcode::sync) {
    result.null_data ? out.null_array_or_bytes() : write_text(out, result.data);
  } else if (kind == get_children || kind == get_ephemerals) {
    out.array_size(result.children.size());
    for (const auto& child : result.children) write_text(out, child);
  } else if (kind == get_acl) {
    write_acl(out, result.acl.empty() ? std::vector{open_acl()} : result.acl);
  } else if (kind == count_descendants) {
    write_int(out, result.stat.child_count);
  } else if (kind == add_watch) {
    write_int(out, raw(ZkError::ok));
  }
  if (opcode != opcode_of(kind) || kind == exists || kind == get_data || kind == set_data || kind == get_acl ||
      kind == set_acl) {
    write_stat(out, result.stat);
  }
}

void write_part_header(Writer& out, std::int32_t opcode, bool done, std::int32_t error) {
  out.integer(opcode);
  out.integer<std::int8_t>(done ? 1 : 0);
  out.integer(error);
}

void write_multi(Writer& out, const RequestShape& shape, std::span<const ZkResult> results) {
  const bool rolled_back = shape.opcode == Opcode::multi && !std::ranges::all_of(results, &ZkResult::ok);
  for (auto opcode = shape.parts.begin(); const auto& result : results) {
    if (rolled_back || !result.ok()) {
      write_part_header(out, no_opcode, false, raw(result.error));
      write_int(out, raw(result.error));
    } else {
      write_part_header(out, raw(*opcode), false, raw(ZkError::ok));
      write_result(out, *opcode, result);
    }
    ++opcode;
  }
  write_part_header(out, no_opcode, true, -1);
}

Writer start_reply(std::int32_t xid, Zxid zxid, ZkError error) {
  Writer out;
  out.integer(xid);
  out.integer(zxid);
  write_int(out, raw(error));
  return out;
}

}  // namespace

Handshake decode_handshake(Bytes frame) {
  Reader in(std::move(frame));
  if (read_int(in) != 0) throw Malformed("the protocol version is not 0");
  in.integer<Zxid>();  // The last that the client saw. No client sees one before it is synced.
  return {read_int(in), ZkSessionId{in.integer<std::int64_t>()}, read_text(in)};
}

BytesList encode_handshake(const Handshake& handshake) {
  Writer out;
  write_int(out, 0);  // The protocol version.
  out.integer(handshake.timeout_ms);
  out.integer(raw(handshake.session));
  write_text(out, handshake.password);
  out.integer<std::int8_t>(0);  // Not read-only.
  return std::move(out).finish();
}

Request decode_request(Bytes frame) {
  Reader in(std::move(frame));
  Request request{{read_int(in)}};
  try {
    request.shape.opcode = known_opcode(read_int(in));
    read_body(in, request);
  } catch (const Refusal& refusal) {
    return {{request.shape.xid}, refusal.error};
  }
  return request;
}

BytesList encode_reply(const RequestShape& shape, Zxid zxid, std::span<const ZkResult> results) {
  const bool multi = shape.opcode == Opcode::multi || shape.opcode == Opcode::multi_read;
  const auto error = multi || results.empty() ? ZkError::ok : results.front().error;
  auto out = start_reply(shape.xid, zxid, error);
  if (multi) {
    write_multi(out, shape, results);
  } else if (!results.empty() && error == ZkError::ok) {
    write_result(out, shape.opcode, results.front());
  }
  return std::move(out).finish();
}

BytesList encode_refusal(std::int32_t xid, Zxid zxid, ZkError error) { return start_reply(xid, zxid, error).finish(); }

BytesList encode_event(const ZkEvent& event) {
  auto out = start_reply(event_xid, -1, ZkError::ok);
  write_int(out, raw(event.kind));
  write_int(out, connected_state);
  write_text(out, event.path);
  return std::move(out).finish();
}

}  // namespace understudy::zk
