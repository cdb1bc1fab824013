#include "runtime/live/socket_memory.hpp"

namespace understudy {
namespace {

constexpr Duration stall_time = 2s;
constexpr Duration stall_check_interval = 250ms;

}  // namespace

bool SocketMemory::ask(SocketId socket, std::size_t bytes) {
  if (fits(bytes)) {
    take(socket, bytes);
    return true;
  }
  waiting_.emplace(bytes, socket);
  asked_[socket] = bytes;
  watch_for_stalls();
  return false;
}

void SocketMemory::take(SocketId socket, std::size_t bytes) {
  holders_.try_emplace(socket, Holder{0, loop_.now()}).first->second.bytes += bytes;
  total_ += bytes;
}

void SocketMemory::give_back(SocketId socket, std::size_t bytes, bool progress) {
  const auto holder = holders_.find(socket);
  if (holder == holders_.end()) return;
  total_ -= bytes;
  holder->second.bytes -= bytes;
  if (progress) holder->second.since = loop_.now();
  if (holder->second.bytes == 0) holders_.erase(holder);
  // Not now, since the caller may be in the middle of a socket's work.
  if (!waiting_.empty() && fits(waiting_.begin()->first)) loop_.post([this] { grant(); });
}

void SocketMemory::forget(SocketId socket) {
  if (const auto asked = asked_.extract(socket)) waiting_.erase({asked.mapped(), socket});
  if (const auto holder = holders_.find(socket); holder != holders_.end())
    give_back(socket, holder->second.bytes, true);
}

void SocketMemory::enforce() {
  while (total_ > 2 * limit_ && holders_.size() > 1) evict_largest(Instant::max());
}

void SocketMemory::grant() {
  while (!waiting_.empty() && fits(waiting_.begin()->first)) {
    const auto [bytes, socket] = waiting_.extract(waiting_.begin()).value();
    asked_.erase(socket);
    take(socket, bytes);
    owner_.granted(socket);
  }
}

void SocketMemory::watch_for_stalls() {
  if (std::exchange(is_watching_, true)) return;
  // In a turn, so that the loop's clock is fresh and it sets its timer.
  loop_.post([this] {
    loop_.schedule(stall_check_interval, [this] {
      is_watching_ = false;
      for (grant(); !waiting_.empty() && evict_largest(loop_.now() - stall_time);) grant();
      if (!waiting_.empty()) watch_for_stalls();
    });
  });
}

bool SocketMemory::evict_largest(Instant cutoff) {
  std::pair<std::size_t, SocketId> largest{};
  for (const auto& [socket, holder] : holders_) {
    if (holder.since <= cutoff) largest = std::max(largest, {holder.bytes, socket});
  }
  if (largest.first == 0) return false;
  owner_.evict(largest.second,
               fmt::format("it held {} bytes of requests and unread replies while queued.max.request.bytes was used up",
                           largest.first));
  return true;
}

}  // namespace understudy
