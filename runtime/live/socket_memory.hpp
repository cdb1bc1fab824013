// Bounds what one loop holds for its clients: requests that are arriving or unanswered, and replies that are unsent.
#pragma once

#include <map>
#include <set>

#include "runtime/core/loop.hpp"

namespace understudy {

class SocketMemory {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // The bytes that it asked for are now counted as its own.
    virtual void granted(SocketId socket) = 0;
    // It must `forget` the socket.
    virtual void evict(SocketId socket, const std::string& reason) = 0;
  };

  SocketMemory(Loop& loop, Owner& owner, std::size_t limit) : loop_(loop), owner_(owner), limit_(limit) {}

  // For bytes that are not here yet. If it gives false, `granted` follows, to the smallest request first.
  [[nodiscard]] bool ask(SocketId socket, std::size_t bytes);
  // For bytes that are here already.
  void take(SocketId socket, std::size_t bytes);
  // A socket that has not made `progress` for some time is evicted if others wait.
  void give_back(SocketId socket, std::size_t bytes, bool progress);
  void forget(SocketId socket);
  // Call when the sockets have sent what they can. Past twice the limit, nobody is given time.
  void enforce();

 private:
  struct Holder {
    std::size_t bytes = 0;
    Instant since;
  };

  [[nodiscard]] bool fits(std::size_t bytes) const { return total_ == 0 || total_ + bytes <= limit_; }
  void grant();
  void watch_for_stalls();
  // Gives false if none has held its bytes since `cutoff`.
  bool evict_largest(Instant cutoff);

  Loop& loop_;
  Owner& owner_;
  std::size_t limit_;
  std::size_t total_ = 0;
  std::map<SocketId, Holder> holders_;
  std::set<std::pair<std::size_t, SocketId>> waiting_;
  std::map<SocketId, std::size_t> asked_;
  bool is_watching_ = false;
};

}  // namespace understudy
