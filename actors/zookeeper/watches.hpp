// Which sessions watch which paths.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/messages/zookeeper.hpp"

namespace understudy {

class Watches {
 public:
  // For all sessions together.
  void limit(std::size_t bytes_max) { bytes_max_ = bytes_max; }
  // False if the session's watches already take all the room that it has.
  bool add(ZkSessionId session, const std::string& path, ZkWatchKind kind);
  [[nodiscard]] bool has(ZkSessionId session, const std::string& path, ZkWatchKind kind) const;
  void remove(ZkSessionId session, const std::string& path, ZkWatchKind kind);
  void drop(ZkSessionId session);

  // The sessions to tell of an event, each once. Their one-shot watches are spent.
  [[nodiscard]] std::vector<ZkSessionId> trigger(ZkEventKind kind, std::string_view path);

  [[nodiscard]] std::size_t count() const;

 private:
  using Kinds = unsigned;  // A bit for each ZkWatchKind.

  struct Watcher {
    std::set<std::string, std::less<>> paths;
    std::size_t bytes = 0;
  };

  void clear(ZkSessionId session, std::string_view path, Kinds kinds);

  std::map<std::string, std::map<ZkSessionId, Kinds>, std::less<>> by_path_;
  std::map<ZkSessionId, Watcher> by_session_;
  std::size_t bytes_ = 0;
  std::size_t bytes_max_ = SIZE_MAX;
};

}  // namespace understudy
