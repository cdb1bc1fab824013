#include "actors/zookeeper/tree.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/invariant.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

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

bool is_read(ZkOpKind kind) {
  return kind == ZkOpKind::exists || kind == ZkOpKind::get_data || kind == ZkOpKind::get_children;
}

}  // namespace

ZnodeTree::ZnodeTree() { znodes_["/"]; }

ZnodeTree::ZnodeTree(ZkSnapshot snapshot) : last_zxid_(snapshot.last_zxid) {
  for (const auto& session : snapshot.sessions) sessions_[session.id].opened = session;
  znodes_.reserve(snapshot.znodes.size());
  auto& root = znodes_["/"];
  for (auto& [path, data, stat] : snapshot.znodes) {
    Znode znode{std::move(data), stat};
    if (path == "/") {
      root = std::move(znode);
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
    snapshot.znodes.push_back({std::move(path), znode.data, znode.stat});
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

void ZnodeTree::drop_watches(ZkSessionId id) {
  for (auto* watches : {&data_watches_, &child_watches_}) {
    for (auto& [path, watchers] : *watches) watchers.erase(id);
    std::erase_if(*watches, [](const auto& watch) { return watch.second.empty(); });
  }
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
  if (!is_valid_path(op.path)) return {ZkError::bad_arguments};
  const auto* znode = find(op.path);
  if (op.watch && (znode != nullptr || op.kind == ZkOpKind::exists)) {
    (op.kind == ZkOpKind::get_children ? child_watches_ : data_watches_)[op.path].insert(session);
  }
  if (znode == nullptr) return {ZkError::no_znode};
  ZkResult result{.stat = znode->stat};
  if (op.kind == ZkOpKind::get_data) result.data = znode->data;
  if (op.kind == ZkOpKind::get_children) result.children.assign(znode->children.begin(), znode->children.end());
  return result;
}

std::vector<ZkResult> ZnodeTree::transact(ZkWritten written) {
  std::vector<ZkResult> results;
  results.reserve(written.ops.size());
  for (const auto& op : written.ops) {
    auto result = write(op, written.session, written.time);
    if (!result.ok()) {
      roll_back();
      results.assign(results.size(), {});
      results.push_back(std::move(result));
      results.resize(written.ops.size(), {ZkError::not_attempted});
      return results;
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
  auto* znode = find(op.path);
  if (znode == nullptr) return {ZkError::no_znode};
  auto& stat = znode->stat;
  if (op.version != any_znode_version && op.version != stat.version) return {ZkError::bad_version};
  if (op.kind == ZkOpKind::remove) {
    if (!znode->children.empty()) return {ZkError::not_empty};
    remove(op.path);
    return {};
  }
  if (op.kind == ZkOpKind::set_data) {
    steps_.push_back({ZkEventKind::data_changed, op.path, std::exchange(znode->data, op.data), stat});
    stat.mzxid = last_zxid_ + 1;
    stat.mtime = now;
    stat.data_length = static_cast<std::int32_t>(op.data.size());
    ++stat.version;
  }
  return {.stat = stat};
}

ZkResult ZnodeTree::create(const ZkOp& op, ZkSessionId session, Timestamp now) {
  if (!is_valid_path(op.sequential ? op.path + '0' : op.path)) return {ZkError::bad_arguments};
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
  link(path, {op.data, stat}, *parent);
  parent->stat.pzxid = zxid;
  ++parent->stat.cversion;
  ++parent->stat.child_count;
  return {.data = std::move(path), .stat = stat};
}

void ZnodeTree::remove(const std::string& path) {
  auto& parent = znodes_.at(parent_of(path));
  auto znode = unlink(path, parent);
  steps_.push_back({ZkEventKind::deleted, path, std::move(znode.data), znode.stat, parent.stat});
  parent.stat.pzxid = last_zxid_ + 1;
  ++parent.stat.cversion;
  --parent.stat.child_count;
}

void ZnodeTree::link(const std::string& path, Znode znode, Znode& parent) {
  if (znode.stat.ephemeral_owner != no_zk_session) sessions_.at(znode.stat.ephemeral_owner).ephemerals.insert(path);
  parent.children.insert(name_of(path));
  znodes_.emplace(path, std::move(znode));
}

ZnodeTree::Znode ZnodeTree::unlink(const std::string& path, Znode& parent) {
  auto znode = std::move(znodes_.extract(path).mapped());
  if (znode.stat.ephemeral_owner != no_zk_session) sessions_.at(znode.stat.ephemeral_owner).ephemerals.erase(path);
  parent.children.erase(name_of(path));
  return znode;
}

void ZnodeTree::commit(ZkTransaction transaction) {
  ++last_zxid_;
  transactions_.push_back(std::move(transaction));
  for (const auto& step : steps_) {
    fire(step.kind, step.path);
    if (step.kind != ZkEventKind::data_changed) fire(ZkEventKind::children_changed, parent_of(step.path));
  }
  steps_.clear();
}

void ZnodeTree::roll_back() {
  for (; !steps_.empty(); steps_.pop_back()) {
    auto& step = steps_.back();
    if (step.kind == ZkEventKind::data_changed) {
      auto& znode = znodes_.at(step.path);
      znode.data = std::move(step.old_data);
      znode.stat = step.old_stat;
      continue;
    }
    auto& parent = znodes_.at(parent_of(step.path));
    parent.stat = step.old_parent_stat;
    if (step.kind == ZkEventKind::created) {
      unlink(step.path, parent);
    } else {
      link(step.path, {std::move(step.old_data), step.old_stat}, parent);
    }
  }
}

void ZnodeTree::fire(ZkEventKind kind, const std::string& path) {
  std::set<ZkSessionId> watchers;
  const auto take_from = [&](Watches& watches) {
    if (auto watch = watches.extract(path)) watchers.merge(watch.mapped());
  };
  if (kind != ZkEventKind::children_changed) take_from(data_watches_);
  if (kind == ZkEventKind::children_changed || kind == ZkEventKind::deleted) take_from(child_watches_);
  for (const auto session : watchers) fired_.push_back({session, {kind, path}});
}

}  // namespace understudy
