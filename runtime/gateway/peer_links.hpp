// A node's links to the nodes of other processes, apart from the sockets that carry them. One thread uses it.
//
// A link is two connections, one for each lane, that one side has opened together. Losing either ends both.
#pragma once

#include <map>
#include <set>

#include "runtime/core/links.hpp"
#include "runtime/gateway/calls.hpp"
#include "runtime/gateway/frame_stream.hpp"
#include "runtime/gateway_options.hpp"

namespace understudy {

class World;

enum class WireId : std::int64_t {};

class PeerLinks {
 public:
  class Wires {
   public:
    virtual ~Wires() = default;
    // `called` follows.
    virtual void call(NodeId node, const Endpoint& link) = 0;
    [[nodiscard]] virtual WireId adopt(int socket) = 0;
    // What has not yet been handed to the socket. `flush` sends what has been added.
    [[nodiscard]] virtual std::vector<char>& unsent(WireId wire) = 0;
    virtual void flush(WireId wire) = 0;
    virtual void hang_up(WireId wire) = 0;
    [[nodiscard]] virtual std::string peer_address(WireId wire) = 0;
  };

  static constexpr Duration tick_interval = 250ms;

  // Throws TlsError.
  PeerLinks(World& world, Wires& wires, GatewayOptions options);

  void follow(Incarnation incarnation);
  void locate(NodeId node, const Endpoint& link);
  void send(NodeId to, Lane lane, const BytesList& frame);
  void tick();

  void called(NodeId node, const CallOutcome& outcome);
  void accepted(WireId wire);
  void received(WireId wire, ByteSpan bytes);
  void closed(WireId wire) { drop(wire); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Wire {
    FrameStream stream;
    NodeId peer = no_node;
    bool is_greeted = false;
    Clock::time_point last_heard = Clock::now();
  };

  struct Peer {
    Endpoint address;
    NodeCard card;  // As it last greeted.
    std::uint64_t session = 0;
    std::uint64_t dead_session = 0;
    std::array<std::optional<WireId>, 2> lanes;
    bool is_mine = false;  // This side opened the lanes.
    bool is_calling = false;
    bool is_up = false;
    Incarnation known_life = any_incarnation;  // The last that actors were told of, until they hear of its death.
    Clock::time_point down_since = Clock::now();
    Clock::time_point last_call;
    std::optional<Clock::time_point> duplicate_since;
  };

  void call(NodeId node, Peer& peer);
  void take(WireId id, const Bytes& frame);
  void answer_greeting(WireId id, const Greeting& greeting);
  [[nodiscard]] Greeting judge(const Greeting& greeting);
  void take_answer(WireId id, const Greeting& answer);
  void come_up_if_whole(Peer& peer);
  void come_up(Peer& peer);
  void declare_dead(NodeId node, Peer& peer);
  void deliver(const Peer& peer, const Bytes& frame);

  void write(WireId id, const BytesList& frame);
  void fail(WireId id, const std::string& reason);
  void drop(WireId id);
  void drop_link(NodeId node, Peer& peer);
  void tell_actors(NodeId node, LinkReset::Cause cause, Incarnation incarnation);
  void warn_once(const std::string& text);
  [[nodiscard]] bool is_alive() const { return options_.card.incarnation != any_incarnation; }

  World& world_;
  Wires& wires_;
  GatewayOptions options_;
  std::optional<TlsContext> tls_;
  Random random_;
  std::map<WireId, Wire> open_;
  std::map<NodeId, Peer> peers_;
  std::set<std::string> warnings_;
};

}  // namespace understudy
