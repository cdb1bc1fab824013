#include "actors/zookeeper/tree.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/invariant.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

constexpr std::size_t znode_overhead_bytes = 256;

std::string parent_of(const std::string& path) { return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1)); }

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_valid_path(std::string_view path) {
  if (path == "/") return true;
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7f; };
  if (!path.starts_with('/') || std::ranges::any_of(path, is_control)) return false;
  while (!path.empty()) {
    const auto name = path.substr(1, path.find('/', 1) - 1);
    if (name.empty() || name == "." || name == "..") return false;
    path.remove_prefix(name.size() + 1);
  }
  return true;
}

bool is_valid_acl(const ZkAcl& acl) {
  if (acl.scheme == "world") return acl.id == "anyone";
  if (acl.scheme == "digest") return std::ranges::count(acl.id, ':') == 1;
  return (acl.scheme == "ip" || acl.scheme == "sasl") && !acl.id.empty();
}

bool is_read(ZkOpKind kind) {
  using enum ZkOpKind;
  return kind != create && kind != remove && kind != set_data && kind != set_acl && kind != check;
}

}  // namespace

std::vector<ZkResult> failed_multi(std::size_t count, std::size_t failed, ZkError error) {
  std::vector<ZkResult> results(failed);
  results.push_back({error});
  results.resize(count, {ZkError::not_attempted});
  return results;
}

std::size_t ZnodeTree::Content::bytes() const {
  auto bytes = data.size() + znode_overhead_bytes;
  for (const auto& entry : acl) bytes += sizeof entry + entry.id.size();
  return bytes;
}

ZnodeTree::ZnodeTree() : ZnodeTree(ZkSnapshot{}) {}

ZnodeTree::ZnodeTree(ZkSnapshot snapshot) : last_zxid_(snapshot.last_zxid) {
  for (const auto& session : snapshot.sessions) sessions_[session.id].opened = session;
  znodes_.reserve(snapshot.znodes.size());
  auto& root = znodes_["/"];
  bytes_ = root.bytes();
  for (auto& [path, data, stat, null_data, acl] : snapshot.znodes) {
    Content znode{std::move(data), stat, null_data, std::move(acl)};
    if (path == "/") {
      replace(root, std::move(znode));
      continue;
    }
    auto* parent = is_valid_path(path) ? find(parent_of(path)) : nullptr;
    if (parent == nullptr || (stat.ephemeral_owner != no_zk_session && !sessions_.contains(stat.ephemeral_owner))) {
      throw Malformed("a znode has no parent or no session");
    }
    link(path, std::move(znode), *parent);
  }
}

void ZnodeTree::replay(ZkTransaction transaction) {
  if (const auto* opened = std::get_if<ZkSessionOpened>(&transaction)) {
    if (!sessions_.contains(opened->id)) open_session(*opened);
  } else if (const auto* closed = std::get_if<ZkSessionClosed>(&transaction)) {
    close_session(closed->id);
  } else if (auto& written = std::get<ZkWritten>(transaction); sessions_.contains(written.session)) {
    transact(std::move(written));
  }
  if (transactions_.empty()) throw Malformed("a transaction does not fit those before it");
  transactions_.clear();
}

ZkSnapshot ZnodeTree::snapshot() const {
  ZkSnapshot snapshot{.last_zxid = last_zxid_};
  for (const auto& [id, session] : sessions_) snapshot.sessions.push_back(session.opened);
  snapshot.znodes.reserve(znodes_.size());
  for (std::vector<std::string> paths{"/"}; !paths.empty();) {
    auto path = std::move(paths.back());
    paths.pop_back();
    const auto& znode = znodes_.at(path);
    const auto prefix = path == "/" ? path : path + '/';
    for (const auto& child : znode.children) paths.push_back(prefix + child);
    snapshot.znodes.push_back({std::move(path), znode.data, znode.stat, znode.null_data, znode.acl});
  }
  return snapshot;
}

void ZnodeTree::open_session(const ZkSessionOpened& session) {
  INVARIANT(sessions_.emplace(session.id, Session{session}).second);
  commit(session);
}

void ZnodeTree::close_session(ZkSessionId id) {
  const auto session = sessions_.find(id);
  if (session == sessions_.end()) return;
  drop_watches(id);
  for (const auto& path : std::exchange(session->second.ephemerals, {})) remove(path);
  sessions_.erase(session);
  commit(ZkSessionClosed{id});
}

void ZnodeTree::restore_watches(ZkSessionId id, const zk::HeldWatches& held) {
  const auto restore = [&](const std::vector<std::string>& paths, Zxid ZnodeStat::* last_change, ZkEventKind change) {
    for (const auto& path : paths) {
      const auto* znode = find(path);
      if (znode == nullptr || znode->stat.*last_change > held.seen) {
        fired_.push_back({id, {znode == nullptr ? ZkEventKind::deleted : change, path}});
      } else {
        watches_.add(id, path, change == ZkEventKind::data_changed ? ZkWatchKind::data : ZkWatchKind::children);
      }
    }
  };
  restore(held.data, &ZnodeStat::mzxid, ZkEventKind::data_changed);
  for (const auto& path : held.absent) {
    if (contains(path)) {
      fired_.push_back({id, {ZkEventKind::created, path}});
    } else {
      watches_.add(id, path, ZkWatchKind::data);
    }
  }
  restore(held.children, &ZnodeStat::pzxid, ZkEventKind::children_changed);
  for (const auto& path : held.persistent) watches_.add(id, path, ZkWatchKind::persistent);
  for (const auto& path : held.recursive) watches_.add(id, path, ZkWatchKind::recursive);
}

std::vector<ZkResult> ZnodeTree::execute(ZkSessionId session, ZkRequest request, Timestamp now) {
  std::vector<ZkResult> results;
  if (!sessions_.contains(session)) {
    results.assign(request.ops.size(), {ZkError::session_expired});
    return results;
  }
  if (request.atomic) return transact({session, now, std::move(request.ops)});
  results.reserve(request.ops.size());
  for (auto& op : request.ops) {
    results.push_back(is_read(op.kind) ? read(session, op) : transact({session, now, {std::move(op)}}).front());
  }
  return results;
}

ZnodeTree::Znode* ZnodeTree::find(const std::string& path) {
  const auto found = znodes_.find(path);
  return found == znodes_.end() ? nullptr : &found->second;
}

ZkResult ZnodeTree::read(ZkSessionId session, const ZkOp& op) {
  using enum ZkOpKind;
  if (op.kind == get_ephemerals || op.kind == add_watch || op.kind == check_watches || op.kind == remove_watches) {
    return read_session(session, op);
  }
  if (!is_valid_path(op.path)) return {ZkError::bad_arguments};
  const auto* znode = find(op.path);
  if (op.watch && (znode != nullptr || op.kind == exists) &&
      !watches_.add(session, op.path, op.kind == get_children ? ZkWatchKind::children : ZkWatchKind::data)) {
    return {ZkError::quota_exceeded};
  }
  if (znode == nullptr) return {ZkError::no_znode};
  ZkResult result{.stat = znode->stat, .null_data = op.kind == get_data && znode->null_data};
  if (op.kind == get_data) result.data = znode->data;
  if (op.kind == get_children) result.children.assign(znode->children.begin(), znode->children.end());
  if (op.kind == get_acl) result.acl = znode->acl;
  if (op.kind == count_descendants) result.stat.child_count = count_below(op.path);
  return result;
}

ZkResult ZnodeTree::read_session(ZkSessionId session, const ZkOp& op) {
  if (op.kind == ZkOpKind::get_ephemerals) {
    ZkResult result;
    for (const auto& path : sessions_.at(session).ephemerals) {
      if (path.starts_with(op.path)) result.children.push_back(path);
    }
    return result;
  }
  if (!is_valid_path(op.path)) return {ZkError::bad_arguments};
  if (op.kind == ZkOpKind::add_watch) {
    return {watches_.add(session, op.path, op.watch_kind) ? ZkError::ok : ZkError::quota_exceeded};
  }
  if (!watches_.has(session, op.path, op.watch_kind)) return {ZkError::no_watcher};
  if (op.kind == ZkOpKind::remove_watches) watches_.remove(session, op.path, op.watch_kind);
  return {};
}

std::int32_t ZnodeTree::count_below(const std::string& path) const {
  std::int32_t count = 0;
  for (std::vector paths{path}; !paths.empty();) {
    const auto& znode = znodes_.at(paths.back());
    const auto prefix = paths.back() == "/" ? paths.back() : paths.back() + '/';
    paths.pop_back();
    count += znode.stat.child_count;
    for (const auto& child : znode.children) paths.push_back(prefix + child);
  }
  return count;
}

std::vector<ZkResult> ZnodeTree::transact(ZkWritten written) {
  std::vector<ZkResult> results;
  results.reserve(written.ops.size());
  for (const auto& op : written.ops) {
    auto result = write(op, written.session, written.time);
    if (!result.ok()) {
      roll_back();
      return failed_multi(written.ops.size(), results.size(), result.error);
    }
    results.push_back(std::move(result));
  }
  if (!steps_.empty()) commit(std::move(written));
  return results;
}

ZkResult ZnodeTree::write(const ZkOp& op, ZkSessionId session, Timestamp now) {
  if (op.kind == ZkOpKind::create) return create(op, session, now);
  if (is_read(op.kind) || !is_valid_path(op.path) || (op.kind == ZkOpKind::remove && op.path == "/")) {
    return {ZkError::bad_arguments};
  }
  if (!std::ranges::all_of(op.acl, is_valid_acl)) return {ZkError::invalid_acl};
  auto* znode = find(op.path);
  if (znode == nullptr) return {ZkError::no_znode};
  auto stat = znode->stat;
  auto& version = op.kind == ZkOpKind::set_acl ? stat.acl_version : stat.version;
  if (op.version != any_znode_version && op.version != version) return {ZkError::bad_version};
  if (op.kind == ZkOpKind::remove) {
    if (!znode->children.empty()) return {ZkError::not_empty};
    remove(op.path);
    return {};
  }
  if (op.kind == ZkOpKind::check) return {.stat = stat};
  ++version;
  const bool sets_data = op.kind == ZkOpKind::set_data;
  if (sets_data) {
    stat.mzxid = last_zxid_ + 1;
    stat.mtime = now;
    stat.data_length = static_cast<std::int32_t>(op.data.size());
  }
  auto old = replace(*znode, sets_data ? Content{op.data, stat, op.null_data, znode->acl}
                                       : Content{znode->data, stat, znode->null_data, op.acl});
  steps_.push_back({.kind = ZkEventKind::data_changed, .path = op.path, .old = std::move(old), .silent = !sets_data});
  return {.stat = stat};
}

ZkResult ZnodeTree::create(const ZkOp& op, ZkSessionId session, Timestamp now) {
  if (!is_valid_path(op.sequential ? op.path + '0' : op.path)) return {ZkError::bad_arguments};
  if (!std::ranges::all_of(op.acl, is_valid_acl)) return {ZkError::invalid_acl};
  auto* parent = find(parent_of(op.path));
  if (parent == nullptr) return {ZkError::no_znode};
  auto path = op.path;
  // The suffix counts the children ever created, while cversion counts creations and deletions.
  if (op.sequential) path += fmt::format("{:010}", (parent->stat.cversion + parent->stat.child_count) / 2);
  if (znodes_.contains(path)) return {ZkError::znode_exists};
  if (parent->stat.ephemeral_owner != no_zk_session) return {ZkError::no_children_for_ephemerals};

  const auto zxid = last_zxid_ + 1;
  const ZnodeStat stat{.czxid = zxid,
                       .mzxid = zxid,
                       .pzxid = zxid,
                       .ctime = now,
                       .mtime = now,
                       .ephemeral_owner = op.ephemeral ? session : no_zk_session,
                       .data_length = static_cast<std::int32_t>(op.data.size())};
  steps_.push_back({.kind = ZkEventKind::created, .path = path, .old_parent_stat = parent->stat});
  link(path, {op.data, stat, op.null_data, op.acl}, *parent);
  parent->stat.pzxid = zxid;
  ++parent->stat.cversion;
  ++parent->stat.child_count;
  return {.data = std::move(path), .stat = stat};
}

void ZnodeTree::remove(const std::string& path) {
  auto& parent = znodes_.at(parent_of(path));
  steps_.push_back({ZkEventKind::deleted, path, unlink(path, parent), parent.stat});
  parent.stat.pzxid = last_zxid_ + 1;
  ++parent.stat.cversion;
  --parent.stat.child_count;
}

ZnodeTree::Content ZnodeTree::replace(Znode& znode, Content content) {
  bytes_ += content.bytes() - znode.bytes();
  return std::exchange<Content>(znode, std::move(content));
}

void ZnodeTree::link(const std::string& path, Content content, Znode& parent) {
  if (const auto owner = content.stat.ephemeral_owner; owner != no_zk_session)
    sessions_.at(owner).ephemerals.insert(path);
  bytes_ += path.size() + content.bytes();
  parent.children.insert(name_of(path));
  znodes_.emplace(path, Znode{std::move(content)});
}

ZnodeTree::Content ZnodeTree::unlink(const std::string& path, Znode& parent) {
  Content content = std::move(static_cast<Content&>(znodes_.extract(path).mapped()));
  if (const auto owner = content.stat.ephemeral_owner; owner != no_zk_session)
    sessions_.at(owner).ephemerals.erase(path);
  bytes_ -= path.size() + content.bytes();
  parent.children.erase(name_of(path));
  return content;
}

void ZnodeTree::commit(ZkTransaction transaction) {
  ++last_zxid_;
  transactions_.push_back(std::move(transaction));
  for (const auto& step : steps_) {
    if (step.silent) continue;
    fire(step.kind, step.path);
    if (step.kind != ZkEventKind::data_changed) fire(ZkEventKind::children_changed, parent_of(step.path));
  }
  steps_.clear();
}

void ZnodeTree::roll_back() {
  for (; !steps_.empty(); steps_.pop_back()) {
    auto& step = steps_.back();
    if (step.kind == ZkEventKind::data_changed) {
      replace(znodes_.at(step.path), std::move(step.old));
      continue;
    }
    auto& parent = znodes_.at(parent_of(step.path));
    parent.stat = step.old_parent_stat;
    if (step.kind == ZkEventKind::created) {
      unlink(step.path, parent);
    } else {
      link(step.path, std::move(step.old), parent);
    }
  }
}

void ZnodeTree::fire(ZkEventKind kind, std::string_view path) {
  for (const auto session : watches_.trigger(kind, path)) fired_.push_back({session, {kind, std::string(path)}});
}

}  // namespace understudy
