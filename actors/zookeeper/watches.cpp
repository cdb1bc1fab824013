#include "actors/zookeeper/watches.hpp"

#include "runtime/sort_unique.hpp"

namespace understudy {
namespace {

// Enough for a watch on the state of each of 200,000 partitions.
constexpr std::size_t session_watch_bytes_max = std::size_t{128} << 20;
// However many the others have, so that a broker can always set its own.
constexpr std::size_t session_watch_bytes_min = 16 << 10;
constexpr std::size_t watch_overhead_bytes = 256;

constexpr unsigned bits_of(ZkWatchKind kind) { return kind == ZkWatchKind::any ? ~0U : 1U << raw(kind); }

// As in ZooKeeper 3.8, a persistent watch counts as one on the data and one on the children.
constexpr unsigned bits_named_by(ZkWatchKind kind) {
  const bool one_shot = kind == ZkWatchKind::data || kind == ZkWatchKind::children;
  return bits_of(kind) | (one_shot ? bits_of(ZkWatchKind::persistent) : 0);
}

std::size_t bytes_of(std::string_view path) { return 2 * path.size() + watch_overhead_bytes; }

}  // namespace

bool Watches::add(ZkSessionId session, const std::string& path, ZkWatchKind kind) {
  auto& watcher = by_session_[session];
  if (!watcher.paths.contains(path)) {
    const bool is_crowded = bytes_ >= bytes_max_ && watcher.bytes >= session_watch_bytes_min;
    if (is_crowded || watcher.bytes + bytes_of(path) > session_watch_bytes_max) return false;
    watcher.bytes += bytes_of(path);
    bytes_ += bytes_of(path);
    watcher.paths.insert(path);
  }
  by_path_[path][session] |= bits_of(kind);
  return true;
}

bool Watches::has(ZkSessionId session, const std::string& path, ZkWatchKind kind) const {
  const auto watchers = by_path_.find(path);
  if (watchers == by_path_.end()) return false;
  const auto watch = watchers->second.find(session);
  return watch != watchers->second.end() && (watch->second & bits_named_by(kind)) != 0;
}

void Watches::remove(ZkSessionId session, const std::string& path, ZkWatchKind kind) {
  if (has(session, path, kind)) clear(session, path, bits_named_by(kind));
}

void Watches::drop(ZkSessionId session) {
  const auto watcher = by_session_.extract(session);
  if (!watcher) return;
  bytes_ -= watcher.mapped().bytes;
  for (const auto& path : watcher.mapped().paths) {
    const auto watchers = by_path_.find(path);
    watchers->second.erase(session);
    if (watchers->second.empty()) by_path_.erase(watchers);
  }
}

std::vector<ZkSessionId> Watches::trigger(ZkEventKind kind, std::string_view path) {
  std::vector<ZkSessionId> sessions;
  const auto gather = [&](std::string_view watched, Kinds kinds) {
    const auto watchers = by_path_.find(watched);
    if (watchers == by_path_.end()) return;
    for (const auto& [session, held] : watchers->second) {
      if ((held & kinds) != 0) sessions.push_back(session);
    }
  };
  const bool of_children = kind == ZkEventKind::children_changed;
  const auto spent = (of_children ? 0 : bits_of(ZkWatchKind::data)) |
                     (of_children || kind == ZkEventKind::deleted ? bits_of(ZkWatchKind::children) : 0);
  gather(path, spent | bits_of(ZkWatchKind::persistent));
  for (const auto session : sessions) clear(session, path, spent);
  if (of_children) return sessions;

  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) gather(path, bits_of(ZkWatchKind::recursive));
  gather("/", bits_of(ZkWatchKind::recursive));
  sort_unique(sessions);
  return sessions;
}

std::size_t Watches::count() const {
  std::size_t count = 0;
  for (const auto& [session, watcher] : by_session_) count += watcher.paths.size();
  return count;
}

void Watches::clear(ZkSessionId session, std::string_view path, Kinds kinds) {
  const auto watchers = by_path_.find(path);
  auto& left = watchers->second.at(session);
  left &= ~kinds;
  if (left != 0) return;
  watchers->second.erase(session);
  if (watchers->second.empty()) by_path_.erase(watchers);
  auto& watcher = by_session_.at(session);
  watcher.bytes -= bytes_of(path);
  bytes_ -= bytes_of(path);
  watcher.paths.erase(watcher.paths.find(path));
}

}  // namespace understudy
