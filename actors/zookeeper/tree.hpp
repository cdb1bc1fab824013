// ZooKeeper's data model: znodes, sessions and watches, with no clock, disk or network.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "protocol/messages/zookeeper.hpp"

namespace understudy {

struct ZkSessionOpened {
  ZkSessionId id = no_zk_session;
  NodeId node = no_node;
  Incarnation incarnation{};
  std::int64_t timeout_ms = 0;
  UNDERSTUDY_FIELDS(id, node, incarnation, timeout_ms)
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
    UNDERSTUDY_FIELDS(path, data, stat)
  };

  Zxid last_zxid = 0;
  std::vector<ZkSessionOpened> sessions;
  std::vector<Entry> znodes;  // Parents first.
  UNDERSTUDY_FIELDS(last_zxid, sessions, znodes)
};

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

  ZnodeTree();
  // Throws Malformed.
  explicit ZnodeTree(ZkSnapshot snapshot);
  // Repeats a stored transaction. Throws Malformed if it does not fit the tree.
  void replay(ZkTransaction transaction);
  [[nodiscard]] ZkSnapshot snapshot() const;

  void open_session(const ZkSessionOpened& session);
  // Deletes its ephemeral znodes and its watches.
  void close_session(ZkSessionId id);
  void drop_watches(ZkSessionId id);
  [[nodiscard]] const std::map<ZkSessionId, Session>& sessions() const { return sessions_; }

  // Gives a result for each operation.
  std::vector<ZkResult> execute(ZkSessionId session, ZkRequest request, Timestamp now);

  [[nodiscard]] Zxid last_zxid() const { return last_zxid_; }
  // What the calls since the last taking left to store, and the watches that they fired.
  [[nodiscard]] std::vector<ZkTransaction> take_transactions() { return std::exchange(transactions_, {}); }
  [[nodiscard]] std::vector<Fired> take_fired() { return std::exchange(fired_, {}); }

 private:
  struct Znode {
    std::string data;
    ZnodeStat stat;
    std::set<std::string, std::less<>> children;
  };

  // A step of the transaction under way: enough to undo it, or to fire its watches.
  struct Step {
    ZkEventKind kind;
    std::string path;
    std::string old_data;
    ZnodeStat old_stat;
    ZnodeStat old_parent_stat;
  };

  using Watches = std::map<std::string, std::set<ZkSessionId>, std::less<>>;

  [[nodiscard]] Znode* find(const std::string& path);
  ZkResult read(ZkSessionId session, const ZkOp& op);
  std::vector<ZkResult> transact(ZkWritten written);
  ZkResult write(const ZkOp& op, ZkSessionId session, Timestamp now);
  ZkResult create(const ZkOp& op, ZkSessionId session, Timestamp now);
  void remove(const std::string& path);
  void link(const std::string& path, Znode znode, Znode& parent);
  Znode unlink(const std::string& path, Znode& parent);
  void commit(ZkTransaction transaction);
  void roll_back();
  void fire(ZkEventKind kind, const std::string& path);

  std::unordered_map<std::string, Znode> znodes_;
  std::map<ZkSessionId, Session> sessions_;
  Watches data_watches_;
  Watches child_watches_;
  Zxid last_zxid_ = 0;
  std::vector<Step> steps_;
  std::vector<ZkTransaction> transactions_;
  std::vector<Fired> fired_;
};

}  // namespace understudy
