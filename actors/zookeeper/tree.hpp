// ZooKeeper's data model: znodes, sessions and watches, with no clock, disk or network.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "actors/zookeeper/watches.hpp"
#include "protocol/messages/zookeeper.hpp"
#include "protocol/zookeeper/wire.hpp"

namespace understudy {

struct ZkSessionOpened {
  ZkSessionId id = no_zk_session;
  NodeId node = no_node;  // None for a client of the port.
  Incarnation incarnation{};
  std::int64_t timeout_ms = 0;
  std::string password;
  UNDERSTUDY_FIELDS(id, node, incarnation, timeout_ms, password)
};

struct ZkSessionClosed {
  ZkSessionId id = no_zk_session;
  UNDERSTUDY_FIELDS(id)
};

struct ZkWritten {
  ZkSessionId session = no_zk_session;
  Timestamp time = 0;
  std::vector<ZkOp> ops;
  UNDERSTUDY_FIELDS(session, time, ops)
};

// One change, which takes one zxid. Stored: add alternatives at the end only.
using ZkTransaction = std::variant<ZkSessionOpened, ZkSessionClosed, ZkWritten>;

struct ZkSnapshot {
  struct Entry {
    std::string path;
    std::string data;
    ZnodeStat stat;
    bool null_data = false;
    std::vector<ZkAcl> acl;
    UNDERSTUDY_FIELDS(path, data, stat, null_data, acl)
  };

  Zxid last_zxid = 0;
  std::vector<ZkSessionOpened> sessions;
  std::vector<Entry> znodes;  // Parents first.
  UNDERSTUDY_FIELDS(last_zxid, sessions, znodes)
};

// The results of `count` operations, of which one failed and so undid those before it.
[[nodiscard]] std::vector<ZkResult> failed_multi(std::size_t count, std::size_t failed, ZkError error);

class ZnodeTree {
 public:
  struct Session {
    ZkSessionOpened opened;
    std::set<std::string> ephemerals;
  };

  struct Fired {
    ZkSessionId session;
    ZkEvent event;
  };

  struct Size {
    std::size_t znodes = 0;
    std::size_t bytes = 0;  // Roughly what they take in memory.
  };

  ZnodeTree();
  // Throws Malformed.
  explicit ZnodeTree(ZkSnapshot snapshot);
  // Repeats a stored transaction. Throws Malformed if it does not fit the tree.
  void replay(ZkTransaction transaction);
  [[nodiscard]] ZkSnapshot snapshot() const;

  void open_session(const ZkSessionOpened& session);
  // Deletes its ephemeral znodes and its watches.
  void close_session(ZkSessionId id);
  void limit_watches(std::size_t bytes_max) { watches_.limit(bytes_max); }
  void drop_watches(ZkSessionId id) { watches_.drop(id); }
  // Fires those that missed a change, and sets the others.
  void restore_watches(ZkSessionId id, const zk::HeldWatches& held);
  [[nodiscard]] const std::map<ZkSessionId, Session>& sessions() const { return sessions_; }

  // Gives a result for each operation.
  std::vector<ZkResult> execute(ZkSessionId session, ZkRequest request, Timestamp now);
  // A znode's children, or else its data, with no session and no watch.
  ZkResult peek(const std::string& path, bool children) {
    return read(no_zk_session, {children ? ZkOpKind::get_children : ZkOpKind::get_data, path});
  }

  [[nodiscard]] bool contains(const std::string& path) const { return znodes_.contains(path); }
  [[nodiscard]] Size measure() const { return {znodes_.size(), bytes_}; }
  [[nodiscard]] std::size_t watch_count() const { return watches_.count(); }
  [[nodiscard]] Zxid last_zxid() const { return last_zxid_; }
  // What the calls since the last taking left to store, and the watches that they fired.
  [[nodiscard]] std::vector<ZkTransaction> take_transactions() { return std::exchange(transactions_, {}); }
  [[nodiscard]] std::vector<Fired> take_fired() { return std::exchange(fired_, {}); }

 private:
  struct Content {
    std::string data;
    ZnodeStat stat;
    bool null_data = false;
    std::vector<ZkAcl> acl;

    [[nodiscard]] std::size_t bytes() const;
  };

  struct Znode : Content {
    std::set<std::string, std::less<>> children;
  };

  // A step of the transaction under way: enough to undo it, or to fire its watches.
  struct Step {
    ZkEventKind kind;
    std::string path;
    Content old;
    ZnodeStat old_parent_stat;
    bool silent = false;  // No watch sees a change of ACL.
  };

  [[nodiscard]] Znode* find(const std::string& path);
  ZkResult read(ZkSessionId session, const ZkOp& op);
  ZkResult read_session(ZkSessionId session, const ZkOp& op);
  [[nodiscard]] std::int32_t count_below(const std::string& path) const;
  std::vector<ZkResult> transact(ZkWritten written);
  ZkResult write(const ZkOp& op, ZkSessionId session, Timestamp now);
  ZkResult create(const ZkOp& op, ZkSessionId session, Timestamp now);
  void remove(const std::string& path);
  Content replace(Znode& znode, Content content);
  void link(const std::string& path, Content content, Znode& parent);
  Content unlink(const std::string& path, Znode& parent);
  void commit(ZkTransaction transaction);
  void roll_back();
  void fire(ZkEventKind kind, std::string_view path);

  std::unordered_map<std::string, Znode> znodes_;
  std::map<ZkSessionId, Session> sessions_;
  Watches watches_;
  std::size_t bytes_ = 0;
  Zxid last_zxid_ = 0;
  std::vector<Step> steps_;
  std::vector<ZkTransaction> transactions_;
  std::vector<Fired> fired_;
};

}  // namespace understudy
