#include "runtime/script/socket.hpp"

namespace understudy {

Socket::Socket(Script& script, const Endpoint& endpoint, std::size_t frame_bytes_max, const TlsContext* tls)
    : script_(script),
      id_(script.context().connect(endpoint, frame_bytes_max, tls)),
      readable_(script),
      writable_(script) {
  script_.sockets_.emplace(id_, this);
}

Socket::~Socket() {
  script_.sockets_.erase(id_);
  close({});
}

void Socket::write(BytesList parts) {
  if (open_) script_.context().write_frame(id_, std::move(parts));
}

Task<std::optional<Bytes>> Socket::read(Duration timeout) {
  if (unread_.empty() && open_) co_await readable_.wait(timeout);
  if (unread_.empty()) co_return std::nullopt;
  if (unread_.size() == unread_frames_max && open_) script_.context().pause_reading(id_, false);
  auto frame = std::move(unread_.front());
  unread_.pop_front();
  co_return frame;
}

Task<bool> Socket::drain(Duration timeout) {
  if (!open_ || !script_.context().was_backlogged(id_)) co_return open_;
  const bool woken = co_await writable_.wait(timeout);
  co_return woken ? open_ : false;
}

void Socket::close(std::string reason) {
  if (!open_) return;
  if (!script_.dying_) script_.context().close(id_);
  SocketClosed closed{id_, std::move(reason)};
  on(closed);
}

void Socket::on(Frame& frame) {
  if (!open_) return;
  unread_.push_back(std::move(frame.bytes));
  if (unread_.size() == unread_frames_max) script_.context().pause_reading(id_, true);
  readable_.notify();
}

void Socket::on(SocketDrained& /*drained*/) { writable_.notify(); }

void Socket::on(SocketClosed& closed) {
  if (!std::exchange(open_, false)) return;
  close_reason_ = std::move(closed.reason);
  readable_.notify();
  writable_.notify();
}

}  // namespace understudy
