#pragma once

#include <array>
#include <deque>
#include <map>

#include "runtime/context.hpp"
#include "runtime/core/rules.hpp"

namespace understudy {

class Loop;

// Stands between one loop's accepted sockets and their actors while a fault cuts or slows the link to clients, or
// pauses the node. It works above the sockets, so it is the same for TCP and in memory.
class ClientLinks {
 public:
  ClientLinks(Loop& loop, Rules& rules) : loop_(loop), rules_(rules) {}

  [[nodiscard]] bool may_divert() const { return rules_.any() || !detours_.empty(); }

  // Each of these three says whether it has taken the matter over. If not, the caller goes on as usual.
  [[nodiscard]] bool receive(const Address& owner, Message& event);
  [[nodiscard]] bool write(const Address& owner, SocketId socket, BytesList& parts);
  [[nodiscard]] bool close(const Address& owner, SocketId socket);

  // As Context's, for what waits here.
  [[nodiscard]] bool was_backlogged(SocketId socket);
  void rule_lifted();
  void drop_node(NodeId node);

 private:
  enum Way : std::uint8_t { inward, outward };

  struct Item {
    Message event;
    std::size_t bytes = 0;
    Instant entered;
    Lateness lateness;
  };

  struct Queue {
    std::deque<Item> items;
    std::size_t entered = 0;  // How many at the front have their times.
    std::size_t bytes = 0;
  };

  struct Detour {
    Address owner;
    std::array<Queue, 2> queues;
    Instant wake_at = Instant::max();
    bool wants_drained = false;
  };

  [[nodiscard]] static std::pair<NodeId, NodeId> ends(const Address& owner, Way way);
  [[nodiscard]] bool diverts(const Address& owner, SocketId socket, Way way) const;
  void add(const Address& owner, SocketId socket, Way way, Message event, std::size_t bytes);
  void advance(SocketId socket);
  // Gives when the next item is due.
  Instant advance(SocketId socket, Detour& detour, Way way);

  Loop& loop_;
  Rules& rules_;
  std::map<SocketId, Detour> detours_;
};

}  // namespace understudy
