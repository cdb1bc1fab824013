#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/core/client_links.hpp"
#include "runtime/core/life.hpp"
#include "runtime/core/links.hpp"
#include "runtime/core/scheduler.hpp"
#include "runtime/core/sockets.hpp"

namespace understudy {

class World;

// Has an actor look again at what it was sent while its node was paused.
struct Unpaused {};

// The actors, timers and links of one thread. A runtime adds the clock, the sockets, and the order in which things run.
class Loop {
 public:
  using Alarms = std::multimap<Instant, std::function<void()>>;

  Loop(World& world, ActorSystem& system, std::uint64_t seed);
  virtual ~Loop();

  // These two may be called from any thread. Work arrives in the order in which it was posted.
  virtual void post(std::function<void()> work) = 0;
  virtual void post(Parcel parcel) = 0;

  [[nodiscard]] World& world() { return world_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] Links& links() { return links_; }
  [[nodiscard]] ClientLinks& client_links() { return client_links_; }
  [[nodiscard]] Rules& rules() { return rules_; }
  [[nodiscard]] virtual Sockets& sockets() = 0;
  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] virtual Instant detector_now() const { return now_; }
  [[nodiscard]] virtual Timestamp wall_clock() const = 0;
  [[nodiscard]] virtual std::string nonce() { return random_.uuid().text(); }
  [[nodiscard]] virtual Duration link_delay() { return Duration::zero(); }
  // Called as an actor takes up a message.
  virtual void trace(const Address& /*actor*/, const Message& /*message*/) {}

  Alarms::iterator schedule(Duration delay, std::function<void()> action);
  void cancel(Alarms::iterator alarm) { alarms_.erase(alarm); }

  // From an actor of this loop, to any actor.
  void send(Parcel parcel);
  // To an actor of this loop, through a link if it comes from another node.
  void arrive(Parcel parcel);
  // Into the mailbox. A LinkReset goes to each watcher on the node.
  void deliver(Parcel parcel);
  // From the runtime itself, such as a frame.
  void notify(const Address& to, Message message) {
    if (client_links_.may_divert() && client_links_.receive(to, message)) return;
    deliver({to, {std::move(message), {to}}});
  }
  // Tells the sender that nobody is at `to`, if it is on that node and expects an answer.
  void bounce(const Address& to, const Delivery& delivery);

  void add_node(const SharedLife& life);
  void remove_node(NodeId node);
  void spawn(const SharedLife& life, Address address, MachineFactory factory, std::optional<SocketId> socket = {});
  // Makes the actor for an accepted socket, and gives its address.
  Address adopt(const SharedLife& life, const Listener& listener, SocketId socket, const Endpoint& peer);
  // Does nothing if a later actor has taken the address.
  void remove_actor(const Address& address, std::uint64_t instance);
  [[nodiscard]] bool holds(const Address& address, std::uint64_t instance);
  void watch_links(const Address& watcher);

  void impose(const SharedFaultRule& rule);
  void lift(const SharedFaultRule& rule, bool discard);
  // Asks for Unpaused when a pause is next lifted.
  void await_unpause(const Address& actor) { paused_actors_.push_back(actor); }

 protected:
  [[nodiscard]] std::optional<Instant> next_alarm() const;
  void ring_due_alarms();
  // Destroys every actor. A runtime calls it while its sockets still exist.
  void clear();
  // An actor now has mail.
  virtual void wake() {}
  [[nodiscard]] virtual Scheduler& scheduler_for(Role /*role*/) { return *scheduler_; }

  Instant now_{};
  std::optional<Scheduler> scheduler_;

 private:
  struct Resident {
    std::unique_ptr<Mailbox> mailbox;
    std::uint64_t instance = 0;
  };

  struct Key {
    explicit Key(const Address& address) : role(address.role), topic(address.topic), index(address.index) {}
    Role role;
    TopicId topic;
    std::int64_t index;
    friend bool operator==(const Key&, const Key&) = default;
  };

  struct KeyHash {
    std::size_t operator()(const Key& key) const noexcept {
      return IdHash()(key.topic) + static_cast<std::size_t>(key.index) * 16 + raw(key.role);
    }
  };

  struct Node {
    SharedLife life;
    std::unordered_map<Key, Resident, KeyHash> actors;
    std::vector<Address> link_watchers;
  };

  // The node that `address` is on, unless that incarnation is dead.
  [[nodiscard]] Node* living(const Address& address);

  World& world_;
  Random random_;
  Rules rules_;
  Links links_{*this, rules_};
  ClientLinks client_links_{*this, rules_};
  std::vector<Address> paused_actors_;
  Alarms alarms_;
  std::map<NodeId, Node> nodes_;
  std::uint64_t instances_ = 0;
};

}  // namespace understudy
