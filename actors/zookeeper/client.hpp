// A session with ZooKeeper, kept alive across link resets, restarts of ZooKeeper and expiry.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "protocol/messages/zookeeper.hpp"
#include "runtime/context.hpp"

namespace understudy {

// Empty if the connection was lost, so that the request may or may not have run. It will not run later.
using ZkOutcome = std::optional<std::vector<ZkResult>>;

// Part of an actor, which passes it every message first.
class ZkSession {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // At each new connection. No watch is left, and a new id means that the last session has ended.
    virtual void connected(ZkSessionId session) = 0;
    virtual void watches_fired(std::vector<ZkEvent> events) = 0;
  };

  using Callback = std::function<void(ZkOutcome)>;

  virtual ~ZkSession() = default;

  // False if the message is not for the session.
  virtual bool receive(Message& message) = 0;

  // Requests run, and are answered, in order. Without a connection, `done` is called at once.
  virtual void call(ZkRequest request, Callback done) = 0;
};

// With the emulator, by messages between nodes.
class ZkClient final : public ZkSession {
 public:
  // Takes the actor's timer with this id.
  ZkClient(Context& context, Listener& listener, Milliseconds session_timeout, std::uint32_t timer_id);

  bool receive(Message& message) override;
  void call(ZkRequest request, Callback done) override;

 private:
  void on(const ZkConnected& connected);
  void on(const ZkDisconnected& disconnected);
  void on(ZkReply& reply);
  void on(ZkNotification& notification);
  void on(const LinkReset& reset);
  bool is_next(std::uint64_t connection, std::uint64_t number);
  void reconnect();
  void beat();

  Context& context_;
  Listener& listener_;
  Milliseconds session_timeout_;
  std::uint32_t timer_id_;
  ZkSessionId session_ = no_zk_session;
  std::uint64_t connection_ = 0;
  bool connected_ = false;
  std::uint64_t calls_sent_ = 0;
  std::uint64_t messages_received_ = 0;
  std::deque<Callback> waiting_;  // Callers bound what they have in flight.
};

}  // namespace understudy
