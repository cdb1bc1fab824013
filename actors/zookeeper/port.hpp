// The sessions of the clients that come through ZooKeeper's port. Part of the ZooKeeper actor.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "actors/zookeeper/connection.hpp"
#include "actors/zookeeper/node.hpp"
#include "actors/zookeeper/tree.hpp"

namespace understudy {

class PortSessions {
 public:
  class Server {
   public:
    virtual ~Server() = default;
    // Sends the message once every change so far is synced.
    virtual void hold(const Sender& to, Message message) = 0;
    virtual void notify_watchers() = 0;
    [[nodiscard]] virtual ZkSessionId new_session_id() = 0;
  };

  // Takes the actor's timer with this id. Stored sessions get a fresh timeout.
  PortSessions(Context& context, Server& server, ZnodeTree& tree, ZkPort port, const Settings& settings,
               std::uint32_t timer_id);

  void on(const zk::Handshake& handshake, const Address& connection);
  void on(zk::Request& request, const Address& connection);
  void on(const FourLetterWord& word, const Address& connection);
  void on(const PortClosed& closed, const Address& connection);
  void expire_silent();
  // Does nothing for a session that has no connection.
  void notify(ZkSessionId session, std::vector<ZkEvent> events);

 private:
  struct Session {
    Duration timeout{};
    Instant deadline;
    std::optional<Address> connection;
  };

  [[nodiscard]] ZkSessionId open_session(Milliseconds timeout);
  void touch(ZkSessionId id);
  void detach(ZkSessionId id);
  void end_session(ZkSessionId id);
  void send(const Address& connection, PortOutput output);
  [[nodiscard]] std::vector<ZkResult> execute(ZkSessionId session, zk::Request& request);
  [[nodiscard]] ZkError admit(const ZkOp& op);
  [[nodiscard]] std::string answer(std::string_view word) const;

  Context& context_;
  Server& server_;
  ZnodeTree& tree_;
  ZkPort port_;
  Profile profile_;
  std::size_t tree_bytes_max_;  // Clients may add nothing to a tree of this size. Brokers still may.
  std::uint32_t timer_id_;
  Instant started_;
  std::map<ZkSessionId, Session> sessions_;
  std::map<Address, ZkSessionId> connections_;
  std::set<std::pair<Instant, ZkSessionId>> deadlines_;
  std::uint64_t received_ = 0;
  std::uint64_t sent_ = 0;
};

}  // namespace understudy
