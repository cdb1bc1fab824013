// With control.plane.separate=false, the controller's commands wait behind the client requests that came before them,
// as they did in Kafka's one request queue until KIP-291. Clients' requests are spread over many mailboxes here, so a
// marker follows them: through every connection, then through the replicas and the stores.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "runtime/context.hpp"

namespace understudy {

class HostedReplicas;

// From a connection to its broker, only if the mailboxes are merged.
struct ConnectionOpened {};
struct ConnectionClosed {};

// To a connection, which sends it back once the requests that it has read are past their handlers. One that waits for
// records, followers or a group is past its handler; one that a fault has slowed is not.
struct QueueMarker {};

class MergedMailbox {
 public:
  using Handler = std::function<void(Message&, const Sender&)>;

  MergedMailbox(Context& context, HostedReplicas& replicas, Handler handle)
      : context_(context), replicas_(replicas), handle_(std::move(handle)) {}

  // Takes a message of the controller's if it has to wait. Answers wait only behind commands, to keep their order.
  [[nodiscard]] bool hold(Message& message, const Sender& sender);

  void on(ConnectionOpened& /*news*/, const Sender& sender) { connections_.insert(sender.address); }
  void on(ConnectionClosed& /*news*/, const Sender& sender);
  void on(QueueMarker& /*marker*/, const Sender& sender) { note_passed(sender.address); }

 private:
  using Messages = std::deque<std::pair<Message, Sender>>;

  void send_markers();
  void note_passed(const Address& connection);
  void await_writes();

  Context& context_;
  HostedReplicas& replicas_;
  Handler handle_;
  std::set<Address> connections_;
  std::set<Address> awaited_;
  Messages marked_;  // Behind the markers that are out.
  Messages later_;   // These share the next markers.
};

}  // namespace understudy
