#pragma once

#include <vector>

#include "runtime/core/loop.hpp"
#include "runtime/machine.hpp"

namespace understudy {

// What a CAF actor holds: it feeds a machine its messages and carries out its effects, both through the node's gate.
class Actor final : public Recipient, public Context {
 public:
  Actor(Loop& loop, SharedLife life, const Address& address, std::uint64_t instance);
  ~Actor() override;

  // The machine is made when the actor first runs.
  void start(Mailbox& mailbox, MachineFactory factory);
  void own(SocketId socket) { sockets_.push_back(socket); }

  void handle(Delivery& delivery) noexcept override;

  [[nodiscard]] const Address& self() const override { return address_; }
  [[nodiscard]] Instant now() const override { return loop_.now(); }
  [[nodiscard]] Instant detector_now() const override { return loop_.detector_now(); }
  [[nodiscard]] Timestamp wall_clock() const override;
  [[nodiscard]] Random& random() override { return loop_.random(); }
  [[nodiscard]] Observer& observer() override;
  [[nodiscard]] RequestFaults& request_faults() override;

  void send(const Address& to, Message message, Tag tag) override;
  void reply(const Sender& to, Message message) override;
  void locate(NodeId node, const Endpoint& link) override;
  void watch_links() override { loop_.watch_links(address_); }

  void set_timer(std::uint32_t id, Duration delay) override;
  void cancel_timer(std::uint32_t id) override;
  [[nodiscard]] bool timer_is_set(std::uint32_t id) const override { return timers_.contains(id); }

  void spawn(const Address& address, MachineFactory factory) override;
  void stop() override { stopping_ = true; }
  void run_job(JobQueue queue, Job job, Tag tag) override;

  void listen(Listener listener) override;
  [[nodiscard]] SocketId connect(const Endpoint& endpoint, std::size_t frame_bytes_max, const TlsContext* tls) override;
  [[nodiscard]] std::string nonce() override { return loop_.nonce(); }
  void write_frame(SocketId socket, BytesList parts) override;
  [[nodiscard]] bool was_backlogged(SocketId socket) override;
  void pause_reading(SocketId socket, bool paused) override {
    loop_.sockets().pause_reading(socket, paused, Sockets::Pauser::owner);
  }
  void close(SocketId socket) override;

 private:
  [[nodiscard]] bool logs(LogLevel level) const override;
  void write_log(LogLevel level, const std::string& text) override;

  void dispatch(Delivery& delivery);
  void dispatch_unless_paused(Delivery& delivery);
  // False for what was queued before its timer was replaced or its socket closed.
  [[nodiscard]] bool still_wanted(const Message& message);
  void post(Address to, Delivery delivery);
  void release();
  void close_socket(SocketId socket);

  Loop& loop_;
  SharedLife life_;
  Address address_;
  std::uint64_t instance_;
  std::unique_ptr<Machine> machine_;
  std::map<std::uint32_t, std::optional<Loop::Alarms::iterator>> timers_;  // Nothing once it has rung.
  std::vector<SocketId> sockets_;
  // While its node is paused. Links and sockets stall then, so only its own timers and jobs add to what it had.
  std::vector<Delivery> held_;
  bool stopping_ = false;
};

}  // namespace understudy
