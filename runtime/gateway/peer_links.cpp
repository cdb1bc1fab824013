#include "runtime/gateway/peer_links.hpp"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "protocol/malformed.hpp"
#include "protocol/messages/codec.hpp"
#include "runtime/core/world.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t strangers_max = 256;
constexpr std::size_t warnings_max = 256;
// A node that has been gone for long is called less often.
constexpr Duration eager_calling_time = 10s;
constexpr Duration slow_call_interval = 1s;

constexpr Address cluster_actor{operator_node, Role::cluster};

std::string voters_text(const std::vector<NodeId>& voters) {
  return voters.empty() ? "none" : join(std::views::transform(voters, node_name), ", ");
}

// Why two nodes cannot be in one cluster, in words that hold on both sides.
std::string mismatch_between(const Greeting& caller, const NodeCard& own) {
  const auto& card = caller.card;
  const auto here = fmt::format("{} at {}", node_name(own.id), own.link.text());
  if (caller.version != link_version) {
    return fmt::format("{} speaks link version {}, and its caller version {}; run one release on every node", here,
                       link_version, caller.version);
  }
  const auto there = printable(fmt::format("{} at {}", node_name(card.id), card.link.text()));
  if (card.cluster_id != own.cluster_id) {
    return fmt::format("{} has cluster.id {}, but {} has {}", here, quote(own.cluster_id), there,
                       quote(card.cluster_id));
  }
  if (card.voters != own.voters) {
    return fmt::format(
        "{} has the voters {}, but {} has {}; compare their controller.quorum.voters and controller.quorum.combined",
        here, voters_text(own.voters), there, voters_text(card.voters));
  }
  if (card.id == own.id) return fmt::format("{} and {} have the same node.id", here, there);
  return caller.wanted == own.id ? ""
                                 : fmt::format("{} looked for {}, and found {}", there, node_name(caller.wanted), here);
}

}  // namespace

PeerLinks::PeerLinks(World& world, Wires& wires, GatewayOptions options)
    : world_(world), wires_(wires), options_(std::move(options)), random_(std::random_device()()) {
  if (const auto& files = options_.tls) {
    tls_.emplace(
        TlsOptions{read_pem_file(files->authority), read_pem_file(files->certificate), read_pem_file(files->key)});
  }
  for (const auto& [node, link] : options_.seeds) locate(node, link);
}

void PeerLinks::follow(Incarnation incarnation) {
  options_.card.incarnation = any_incarnation;
  while (!open_.empty()) drop(open_.begin()->first);
  options_.card.incarnation = incarnation;
  for (auto& [node, peer] : peers_) call(node, peer);
}

void PeerLinks::locate(NodeId node, const Endpoint& link) {
  if (node == options_.card.id) return;
  auto& peer = peers_[node];
  if (std::exchange(peer.address, link) != link) call(node, peer);
}

void PeerLinks::tick() {
  const auto now = Clock::now();
  std::vector<WireId> ids;
  std::ranges::copy(std::views::keys(open_), std::back_inserter(ids));
  for (const auto id : ids) {
    const auto wire = open_.find(id);
    if (wire == open_.end()) continue;
    // TCP would go on trying for minutes, with pauses that outlast the partition.
    if (now - wire->second.last_heard > options_.silence_max) {
      drop(id);
    } else if (wire->second.is_greeted) {
      write(id, {});
    }
  }
  for (auto& [node, peer] : peers_) {
    if (now - peer.down_since < eager_calling_time || now - peer.last_call >= slow_call_interval) call(node, peer);
  }
}

// Opening a link.

void PeerLinks::call(NodeId node, Peer& peer) {
  if (!is_alive() || peer.session != 0 || peer.address.port == 0 || std::exchange(peer.is_calling, true)) return;
  peer.last_call = Clock::now();
  wires_.call(node, peer.address);
}

void PeerLinks::called(NodeId node, const CallOutcome& outcome) {
  auto& peer = peers_.at(node);
  peer.is_calling = false;
  if (outcome.refused && peer.session == 0) declare_dead(node, peer);
  if (outcome.sockets[0] < 0) return;
  if (peer.session != 0 || !is_alive()) {
    for (const int socket : outcome.sockets) ::close(socket);
    return;
  }
  peer.session = random_.next() | 1U;
  peer.is_mine = true;
  for (const auto lane : {Lane::control, Lane::data}) {
    const auto id = wires_.adopt(outcome.sockets.at(raw(lane)));
    open_.emplace(id, Wire{{tls_, true, options_.frame_bytes_max}, node});
    peer.lanes.at(raw(lane)) = id;
  }
  for (const auto lane : {Lane::control, Lane::data}) {
    const Greeting greeting{.card = options_.card, .wanted = node, .session = peer.session, .lane = lane};
    if (const auto id = peer.lanes.at(raw(lane))) write(*id, {pack_greeting(greeting)});
  }
}

void PeerLinks::accepted(WireId wire) {
  const auto is_stranger = [](const auto& entry) { return entry.second.peer == no_node; };
  if (static_cast<std::size_t>(std::ranges::count_if(open_, is_stranger)) >= strangers_max) {
    // The longest wait goes, so that idle connections cannot keep a node out.
    const auto age = [](const auto& entry) { return std::pair(entry.second.peer != no_node, entry.second.last_heard); };
    drop(std::ranges::min_element(open_, {}, age)->first);
  }
  open_.emplace(wire, Wire{{tls_, false, options_.frame_bytes_max}});
}

Greeting PeerLinks::judge(const Greeting& greeting) {
  if (auto reason = mismatch_between(greeting, options_.card); !reason.empty()) {
    return {.verdict = LinkVerdict::mismatch, .reason = std::move(reason)};
  }
  if (!is_alive()) return {.verdict = LinkVerdict::down};
  const auto& peer = peers_[greeting.card.id];
  if (peer.is_up && peer.card.incarnation != greeting.card.incarnation) {
    return {
        .verdict = LinkVerdict::duplicate,
        .reason = printable(fmt::format("{} is already running at {}; give the node at {} another node.id",
                                        node_name(peer.card.id), peer.card.link.text(), greeting.card.link.text()))};
  }
  // When both sides call at once, the call of the greater id stands.
  const bool is_crossed = peer.session != 0 && peer.is_mine && !peer.is_up && options_.card.id > greeting.card.id;
  return {.verdict =
              is_crossed || greeting.session == peer.dead_session ? LinkVerdict::crossed : LinkVerdict::accepted};
}

void PeerLinks::answer_greeting(WireId id, const Greeting& greeting) {
  auto answer = judge(greeting);
  if (answer.verdict != LinkVerdict::accepted) {
    if (answer.verdict == LinkVerdict::mismatch) warn_once("Refused a node: " + answer.reason);
    write(id, {pack_greeting(answer)});
    return drop(id);
  }
  const auto node = greeting.card.id;
  auto& peer = peers_.at(node);
  if (peer.session != greeting.session) {
    answer.abandoned_session = peer.session;
    // The call that this makes must find the new session, and so be given up.
    const bool was_calling = std::exchange(peer.is_calling, true);
    drop_link(node, peer);
    peer.is_calling = was_calling;
    peer.session = greeting.session;
    peer.is_mine = false;
  }
  auto& lane = peer.lanes.at(greeting.lane == Lane::control ? 0 : 1);
  if (lane || greeting.session == 0) return drop(id);
  lane = id;
  peer.card = greeting.card;
  peer.address = greeting.card.link;
  auto& wire = open_.at(id);
  wire.peer = node;
  wire.is_greeted = true;
  answer.card = options_.card;
  write(id, {pack_greeting(answer)});
  come_up_if_whole(peer);
}

void PeerLinks::take_answer(WireId id, const Greeting& answer) {
  auto& wire = open_.at(id);
  const auto node = wire.peer;
  auto& peer = peers_.at(node);
  if (answer.verdict == LinkVerdict::accepted) {
    wire.is_greeted = true;
    peer.card = answer.card;
    peer.card.id = node;
    if (answer.abandoned_session != 0) peer.dead_session = answer.abandoned_session;
    return come_up_if_whole(peer);
  }
  drop(id);
  if (answer.verdict == LinkVerdict::down) declare_dead(node, peer);
  // The peer may only be yet to notice that this node's last process has gone.
  const auto now = Clock::now();
  if (answer.verdict == LinkVerdict::duplicate && !peer.duplicate_since) peer.duplicate_since = now;
  if (answer.verdict == LinkVerdict::mismatch ||
      (answer.verdict == LinkVerdict::duplicate &&
       now - *peer.duplicate_since > options_.silence_max + 2 * tick_interval)) {
    world_.post(cluster_actor, LinkRefused{printable(answer.reason)});
  }
}

void PeerLinks::come_up_if_whole(Peer& peer) {
  const auto is_greeted = [this](const std::optional<WireId>& id) { return id && open_.at(*id).is_greeted; };
  if (std::ranges::all_of(peer.lanes, is_greeted)) come_up(peer);
}

void PeerLinks::come_up(Peer& peer) {
  if (std::exchange(peer.is_up, true)) return;
  const auto& card = peer.card;
  const bool is_known = peer.known_life == card.incarnation;
  if (!is_known) declare_dead(card.id, peer);
  peer.known_life = card.incarnation;
  peer.duplicate_since.reset();
  tell_actors(card.id, is_known ? LinkReset::Cause::dropped : LinkReset::Cause::peer_started, card.incarnation);
  world_.post(cluster_actor, PeerChanged{card, true});
}

void PeerLinks::declare_dead(NodeId node, Peer& peer) {
  const auto life = std::exchange(peer.known_life, any_incarnation);
  if (life != any_incarnation) tell_actors(node, LinkReset::Cause::peer_died, life);
}

// Using it.

void PeerLinks::send(NodeId to, Lane lane, const BytesList& frame) {
  const auto peer = peers_.find(to);
  if (peer != peers_.end() && peer->second.is_up) write(*peer->second.lanes.at(raw(lane)), frame);
}

void PeerLinks::write(WireId id, const BytesList& frame) {
  auto& unsent = wires_.unsent(id);
  try {
    if (unsent.size() > 2 * options_.frame_bytes_max) throw Malformed("it does not keep up");
    open_.at(id).stream.write(frame, unsent);
  } catch (const std::runtime_error& error) {
    return fail(id, error.what());
  }
  wires_.flush(id);
}

void PeerLinks::received(WireId wire, ByteSpan bytes) {
  const auto found = open_.find(wire);
  if (found == open_.end()) return;
  // A stranger cannot stay by sending a byte now and then.
  if (found->second.is_greeted) found->second.last_heard = Clock::now();
  try {
    const auto frames = found->second.stream.read(bytes, wires_.unsent(wire));
    wires_.flush(wire);
    for (const auto& frame : frames) {
      if (open_.contains(wire)) take(wire, frame);
    }
  } catch (const std::runtime_error& error) {
    fail(wire, error.what());
  }
}

void PeerLinks::take(WireId id, const Bytes& frame) {
  const auto& wire = open_.at(id);
  if (!wire.is_greeted) {
    const auto greeting = unpack_greeting(frame.span());
    return wire.peer == no_node ? answer_greeting(id, greeting) : take_answer(id, greeting);
  }
  if (frame.empty()) return;
  auto& peer = peers_.at(wire.peer);
  if (!peer.is_up && !peer.is_mine) throw Malformed("a message came before its link was whole");
  // The other side has both lanes, though its answer on the other is still on its way.
  come_up(peer);
  deliver(peer, frame);
}

void PeerLinks::deliver(const Peer& peer, const Bytes& frame) {
  auto [envelope, message] = unpack_frame(frame);
  auto& to = envelope.to;
  if (envelope.from.node != peer.card.id || to.node != options_.card.id) throw Malformed("a message is misaddressed");
  if (to.role == Role::cluster || to.role == Role::script) to = {operator_node, to.role, {}, to.index};
  world_.loop_of(to).post(Parcel{to, {std::move(message), {envelope.from, envelope.tag}, envelope.is_answer}});
}

// Losing it.

void PeerLinks::fail(WireId id, const std::string& reason) {
  const auto wire = open_.find(id);
  if (wire == open_.end()) return;
  const auto peer = wire->second.peer;
  warn_once(fmt::format("Dropped the link with {}: {}", peer == no_node ? wires_.peer_address(id) : node_name(peer),
                        printable(reason)));
  wires_.flush(id);
  drop(id);
}

void PeerLinks::drop(WireId id) {
  const auto wire = open_.find(id);
  if (wire == open_.end()) return;
  if (const auto node = wire->second.peer; node != no_node) return drop_link(node, peers_.at(node));
  open_.erase(wire);
  wires_.hang_up(id);
}

void PeerLinks::drop_link(NodeId node, Peer& peer) {
  peer.session = 0;
  for (const auto id : std::exchange(peer.lanes, {})) {
    if (id && open_.erase(*id) > 0) wires_.hang_up(*id);
  }
  if (!std::exchange(peer.is_up, false)) return;
  peer.down_since = Clock::now();
  tell_actors(node, LinkReset::Cause::dropped, peer.card.incarnation);
  world_.post(cluster_actor, PeerChanged{peer.card, false});
  // If the call is refused, the node has died.
  call(node, peer);
}

void PeerLinks::tell_actors(NodeId node, LinkReset::Cause cause, Incarnation incarnation) {
  world_.first_loop().post(Parcel{{.node = options_.card.id}, {LinkReset{node, cause, incarnation}, {{.node = node}}}});
}

void PeerLinks::warn_once(const std::string& text) {
  if (warnings_.size() >= warnings_max || !warnings_.insert(text).second) return;
  auto& logger = world_.logger();
  if (logger.logs(LogLevel::warning)) logger.write(LogLevel::warning, options_.card.id, {}, text);
}

}  // namespace understudy
