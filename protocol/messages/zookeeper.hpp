// ZooKeeper's operations, and the messages between a registrar (Role::registrar) and the emulator (Role::zookeeper).
//
// A link reset loses some messages while later ones still arrive. So a client numbers its connections, each side
// numbers what it sends on one, and a gap ends that connection. The session outlives it; its watches do not.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/ids.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

using Zxid = std::int64_t;
enum class ZkSessionId : std::int64_t {};

inline constexpr ZkSessionId no_zk_session{0};
inline constexpr std::int32_t any_znode_version = -1;

// These three have the numbers of ZooKeeper's wire protocol.
enum class ZkError : std::int8_t {
  ok = 0,
  not_attempted = -2,  // It follows the operation that failed a multi.
  connection_lost = -4,
  unimplemented = -6,
  bad_arguments = -8,
  no_znode = -101,
  no_auth = -102,
  bad_version = -103,
  no_children_for_ephemerals = -108,
  znode_exists = -110,
  not_empty = -111,
  session_expired = -112,
  invalid_acl = -114,
  session_moved = -118,
  no_watcher = -121,
  quota_exceeded = -125,
};

enum class ZkOpKind : std::uint8_t {
  create = 1,
  remove,
  exists,
  get_data,
  set_data,
  get_acl,
  set_acl,
  get_children,
  check = 13,
  check_watches = 17,
  remove_watches,
  get_ephemerals = 103,  // The session's own whose paths start with `path`, as `children`.
  count_descendants,     // As the `child_count` of the result's stat.
  add_watch = 106,
};

enum class ZkEventKind : std::uint8_t { created = 1, deleted, data_changed, children_changed };

// The first two fire once. A recursive watch sees no children_changed. `any` only checks and removes.
enum class ZkWatchKind : std::uint8_t { children = 1, data, any, persistent, recursive };

struct ZkAcl {
  std::int32_t permissions = 0;
  std::string scheme;
  std::string id;
  UNDERSTUDY_FIELDS(permissions, scheme, id)

  friend bool operator==(const ZkAcl&, const ZkAcl&) = default;
};

struct ZnodeStat {
  Zxid czxid = 0;
  Zxid mzxid = 0;
  Zxid pzxid = 0;
  Timestamp ctime = 0;
  Timestamp mtime = 0;
  std::int32_t version = 0;
  std::int32_t cversion = 0;
  ZkSessionId ephemeral_owner = no_zk_session;
  std::int32_t data_length = 0;
  std::int32_t child_count = 0;
  std::int32_t acl_version = 0;
  UNDERSTUDY_FIELDS(czxid, mzxid, pzxid, ctime, mtime, version, cversion, ephemeral_owner, data_length, child_count,
                    acl_version)
};

struct ZkOp {
  ZkOpKind kind = ZkOpKind::exists;
  std::string path;
  std::string data;
  std::int32_t version = any_znode_version;
  bool ephemeral = false;
  bool sequential = false;
  bool watch = false;
  bool null_data = false;  // Clients tell it from empty data.
  ZkWatchKind watch_kind = ZkWatchKind::any;
  std::vector<ZkAcl> acl;  // Empty stands for the one that allows everyone everything.
  UNDERSTUDY_FIELDS(kind, path, data, version, ephemeral, sequential, watch, null_data, watch_kind, acl)
};

struct ZkResult {
  ZkError error = ZkError::ok;
  std::string data;  // For a create, the path that it made.
  ZnodeStat stat;
  std::vector<std::string> children;
  std::vector<ZkAcl> acl;
  bool null_data = false;
  UNDERSTUDY_FIELDS(error, data, stat, children, acl, null_data)

  [[nodiscard]] bool ok() const { return error == ZkError::ok; }
};

// Operations that run in order. Atomic ones are a multi: writes and checks, of which all take effect or none.
struct ZkRequest {
  std::vector<ZkOp> ops;
  bool atomic = false;
  UNDERSTUDY_FIELDS(ops, atomic)
};

struct ZkEvent {
  ZkEventKind kind = ZkEventKind::created;
  std::string path;
  UNDERSTUDY_FIELDS(kind, path)
};

// Resumes `session` if it still lives, and otherwise opens a new one. Repeating it counts as a heartbeat.
struct ZkConnect {
  std::uint64_t connection = 0;  // Rises from 1 within the client's incarnation.
  ZkSessionId session = no_zk_session;
  std::int64_t timeout_ms = 0;
  UNDERSTUDY_FIELDS(connection, session, timeout_ms)
};

struct ZkConnected {
  std::uint64_t connection = 0;
  ZkSessionId session = no_zk_session;
  UNDERSTUDY_FIELDS(connection, session)
};

// The connection had a gap, or its session is gone.
struct ZkDisconnected {
  std::uint64_t connection = 0;
  UNDERSTUDY_FIELDS(connection)
};

// Answered only by ZkDisconnected, so that an idle cluster stays quiet.
struct ZkHeartbeat {
  std::uint64_t connection = 0;
  std::uint64_t calls_sent = 0;
  UNDERSTUDY_FIELDS(connection, calls_sent)
};

struct ZkCall {
  std::uint64_t connection = 0;
  std::uint64_t number = 0;
  ZkRequest request;
  UNDERSTUDY_FIELDS(connection, number, request)
};

// Replies come in the order of the calls. They and notifications share one numbering.
struct ZkReply {
  std::uint64_t connection = 0;
  std::uint64_t number = 0;
  std::vector<ZkResult> results;
  UNDERSTUDY_FIELDS(connection, number, results)
};

struct ZkNotification {
  std::uint64_t connection = 0;
  std::uint64_t number = 0;
  std::vector<ZkEvent> events;
  UNDERSTUDY_FIELDS(connection, number, events)
};

using ZooKeeperMessages =
    MessageList<ZkConnect, ZkConnected, ZkDisconnected, ZkHeartbeat, ZkCall, ZkReply, ZkNotification>;

}  // namespace understudy
