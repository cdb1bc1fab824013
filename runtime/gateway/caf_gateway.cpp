// The gateway's sockets, in a CAF broker on a thread of CAF's I/O module. CAF's own `publish` and `remote_actor` would
// not keep the contract of a link: docs/distributed.md says why.
#include <sys/socket.h>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/send.hpp>
#include <future>
#include <mutex>
#include <thread>

#include "protocol/messages/codec.hpp"
#include "runtime/core/gateway.hpp"
#include "runtime/core/world.hpp"
#include "runtime/gateway/peer_links.hpp"

namespace understudy {
namespace {

constexpr std::size_t read_bytes_min = std::size_t{8} << 10;
constexpr std::size_t read_bytes_max = std::size_t{128} << 10;
// Less than this waits for the end of the turn, so that many messages share a system call.
constexpr std::size_t gathered_bytes_max = std::size_t{64} << 10;
constexpr Duration call_timeout = 1s;

using WorkAtom = caf::atom_constant<caf::atom("work")>;
using TickAtom = caf::atom_constant<caf::atom("tick")>;
using HangUpAtom = caf::atom_constant<caf::atom("hangup")>;
using QuitAtom = caf::atom_constant<caf::atom("quit")>;
using Handle = caf::io::connection_handle;

struct IoConfig : caf::actor_system_config {
  IoConfig() {
    load<caf::io::middleman>();
    // The default scheduler polls, with a thread for each core.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
    // So that a busy lane cannot keep the thread from the others.
    set("middleman.max-consecutive-reads", 4);
  }
};

class CafGateway final : public Gateway, private PeerLinks::Wires {
 public:
  CafGateway(World& world, const GatewayOptions& options)
      : world_(world), node_(options.card.id), links_(world, *this, options) {
    const int listener = listen_for_nodes({options.listen_host, options.card.link.port});
    system_.emplace(config_);
    system_->await_actors_before_shutdown(false);
    // With no argument to pass on, CAF would dereference a null pointer.
    actor_ = system_->middleman().spawn_broker(
        [this](caf::io::broker* self, int socket) { return behave(self, socket); }, listener);
  }

  ~CafGateway() override {
    const auto stopped = stopped_.get_future();
    post([this] {
      calls_.clear();
      is_stopping_ = true;
      after_this_turn(broker_, QuitAtom::value);
    });
    stopped.wait();
    actor_ = nullptr;
    system_.reset();
  }

  void send(Parcel parcel) override {
    auto& [message, sender, is_answer] = parcel.delivery;
    // Every process has an operator, and to the others it is part of that process's node.
    if (sender.address.node == operator_node) sender.address = {node_, sender.address.role, {}, sender.address.index};
    const auto lane = message.type().lane;
    auto frame = pack_frame({parcel.to, sender.address, sender.tag, is_answer}, std::move(message));
    post([this, to = parcel.to.node, lane, frame = std::move(frame)] { links_.send(to, lane, frame); });
  }

  void locate(NodeId node, const Endpoint& link) override {
    post([this, node, link] { links_.locate(node, link); });
  }

  void follow(Incarnation incarnation) override {
    post([this, incarnation] { links_.follow(incarnation); });
  }

 private:
  void post(std::function<void()> work) {
    std::unique_lock lock(mutex_);
    inbox_.push_back(std::move(work));
    const bool is_first = inbox_.size() == 1;
    lock.unlock();
    if (is_first) after_this_turn(actor_, WorkAtom::value);
  }

  // CAF leaks a socket that is opened and closed in one turn of its loop. ThreadSanitizer, too, can follow this way in
  // from another thread, and not CAF's mailbox.
  void after_this_turn(caf::actor broker, auto... message) {
    system_->middleman().backend().post(
        [broker = std::move(broker), message...] { caf::anon_send(broker, message...); });
  }

  // The rest runs on CAF's thread.

  caf::behavior behave(caf::io::broker* self, int listener) {
    broker_ = self;
    self->add_doorman(listener);
    self->send(self, TickAtom::value);
    return {
        [this](WorkAtom /*work*/) { guarded([this] { take_inbox(); }); },
        [this](TickAtom tick) {
          guarded([this] { links_.tick(); });
          broker_->delayed_send(broker_, PeerLinks::tick_interval / 1ms * 1ms, tick);
        },
        [this](HangUpAtom /*hang_up*/, std::int64_t wire) {
          if (const auto handle = forget(WireId{wire})) broker_->close(*handle);
        },
        [this](QuitAtom /*quit*/) {
          broker_->quit();
          stopped_.set_value();
        },
        [this](const caf::io::new_connection_msg& opened) { guarded([&] { links_.accepted(start(opened.handle)); }); },
        [this](const caf::io::new_data_msg& data) {
          // CAF fills its whole buffer with zeros after each read.
          const bool is_bulk = data.buf.size() >= read_bytes_min;
          broker_->configure_read(data.handle,
                                  caf::io::receive_policy::at_most(is_bulk ? read_bytes_max : read_bytes_min));
          guarded([&] { links_.received(wires_.at(data.handle), as_bytes({data.buf.data(), data.buf.size()})); });
        },
        [this](const caf::io::data_transferred_msg& sent) {
          if (sent.remaining == 0) backlogged_.erase(sent.handle);
        },
        [this](const caf::io::connection_closed_msg& closed) {
          guarded([&] {
            const auto wire = wires_.find(closed.handle);
            if (wire == wires_.end()) return;
            const auto id = wire->second;
            links_.closed(id);
            forget(id);
          });
        },
        [this](const caf::io::acceptor_closed_msg& /*closed*/) {
          guarded([] { throw std::runtime_error("the port for other nodes has failed"); });
        },
    };
  }

  // CAF would end just this actor, silently.
  void guarded(const auto& work) {
    if (is_stopping_) return;
    try {
      work();
      for (const auto& handle : std::exchange(unflushed_, {})) send_unsent(handle);
    } catch (...) {
      world_.fail(std::current_exception());
    }
  }

  void take_inbox() {
    std::unique_lock lock(mutex_);
    const auto taken = std::exchange(inbox_, {});
    lock.unlock();
    for (const auto& work : taken) {
      if (!is_stopping_) work();
    }
  }

  WireId start(Handle handle) {
    broker_->configure_read(handle, caf::io::receive_policy::at_most(read_bytes_max));
    broker_->ack_writes(handle, true);
    last_wire_ = successor(last_wire_);
    handles_[last_wire_] = handle;
    return wires_[handle] = last_wire_;
  }

  [[nodiscard]] Handle handle_of(WireId wire) const { return handles_.at(wire); }

  std::optional<Handle> forget(WireId wire) {
    const auto entry = handles_.extract(wire);
    if (!entry) return std::nullopt;
    wires_.erase(entry.mapped());
    unflushed_.erase(entry.mapped());
    backlogged_.erase(entry.mapped());
    return entry.mapped();
  }

  // CAF would first ask to be told when the socket has room, which takes three more system calls. So it gets only what
  // the socket does not take at once, and then all that follows until it has sent that. It also notices any failure.
  void send_unsent(Handle handle) {
    auto& unsent = broker_->wr_buf(handle);
    if (unsent.empty()) return;
    if (!backlogged_.contains(handle)) {
      const auto sent =
          ::send(static_cast<int>(handle.id()), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent > 0) unsent.erase(unsent.begin(), unsent.begin() + sent);
      if (unsent.empty()) return;
    }
    backlogged_.insert(handle);
    broker_->flush(handle);
  }

  void call(NodeId node, const Endpoint& link) override {
    calls_[node] = std::jthread([this, node, link](const std::stop_token& stop) {
      post([this, node, outcome = call_node(link, call_timeout, stop)] { links_.called(node, outcome); });
    });
  }

  WireId adopt(int socket) override { return start(broker_->add_scribe(socket)); }
  std::vector<char>& unsent(WireId wire) override { return broker_->wr_buf(handle_of(wire)); }
  void flush(WireId wire) override {
    unsent(wire).size() < gathered_bytes_max ? void(unflushed_.insert(handle_of(wire))) : send_unsent(handle_of(wire));
  }
  void hang_up(WireId wire) override { after_this_turn(broker_, HangUpAtom::value, raw(wire)); }
  std::string peer_address(WireId wire) override { return broker_->remote_addr(handle_of(wire)); }

  World& world_;
  NodeId node_;
  PeerLinks links_;
  IoConfig config_;
  std::optional<caf::actor_system> system_;
  caf::actor actor_;
  caf::io::broker* broker_ = nullptr;
  // A handle is a descriptor's number, which a new connection may have by the time an old one's hang-up is seen to.
  std::map<WireId, Handle> handles_;
  std::map<Handle, WireId> wires_;
  std::set<Handle> unflushed_;
  std::set<Handle> backlogged_;
  WireId last_wire_{};
  std::map<NodeId, std::jthread> calls_;
  bool is_stopping_ = false;
  std::promise<void> stopped_;
  std::mutex mutex_;
  std::vector<std::function<void()>> inbox_;
};

}  // namespace

std::unique_ptr<Gateway> make_gateway(World& world, const GatewayOptions& options) {
  return std::make_unique<CafGateway>(world, options);
}

}  // namespace understudy
