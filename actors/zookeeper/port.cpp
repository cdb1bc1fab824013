#include "actors/zookeeper/port.hpp"

#include <algorithm>

#include "actors/zookeeper/report.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t sessions_max = 1024;

// ZooKeeper's bounds with its usual tick of 2 s.
constexpr Milliseconds timeout_min = 4s;
constexpr Milliseconds timeout_max = 40s;
constexpr Milliseconds fast_timeout_min = 200ms;

// Tools parse this for the features that they may use.
constexpr std::string_view version = "3.8.0-understudy, built on 2022-02-25 00:00 UTC";

}  // namespace

PortSessions::PortSessions(Context& context, Server& server, ZnodeTree& tree, ZkPort port, const Settings& settings,
                           std::uint32_t timer_id)
    : context_(context),
      server_(server),
      tree_(tree),
      port_(port),
      profile_(settings.profile),
      tree_bytes_max_(static_cast<std::size_t>(settings.limits.znode_bytes)),
      timer_id_(timer_id),
      started_(context.now()) {
  tree_.limit_watches(tree_bytes_max_);
  for (const auto& [id, session] : tree_.sessions()) {
    if (session.opened.node != no_node) continue;
    sessions_[id].timeout = Milliseconds(session.opened.timeout_ms);
    touch(id);
  }
  if (port_.number != 0) context_.listen(zookeeper_listener(port_.number));
}

void PortSessions::on(const zk::Handshake& handshake, const Address& connection) {
  ++received_;
  const auto timeout = std::clamp(Milliseconds(handshake.timeout_ms),
                                  profile_ == Profile::fast ? fast_timeout_min : timeout_min, timeout_max);
  auto id = handshake.session;
  if (id == no_zk_session) {
    if (sessions_.size() >= sessions_max) {
      context_.log(LogLevel::warning, "Refused a client, since {} have sessions", sessions_.size());
      return send(connection, {.last = true});
    }
    id = open_session(timeout);
  } else if (!sessions_.contains(id) || tree_.sessions().at(id).opened.password != handshake.password) {
    return send(connection, {.frames = {zk::encode_handshake({})}, .last = true});
  }
  auto& session = sessions_[id];
  if (session.connection) send(*session.connection, {.last = true});
  detach(id);
  session.timeout = timeout;
  session.connection = connection;
  connections_[connection] = id;
  touch(id);
  const zk::Handshake accepted{static_cast<std::int32_t>(timeout.count()), id, tree_.sessions().at(id).opened.password};
  send(connection, {.frames = {zk::encode_handshake(accepted)}, .answers = true});
}

void PortSessions::on(zk::Request& request, const Address& connection) {
  const auto found = connections_.find(connection);
  if (found == connections_.end()) return;  // It has been told to close.
  const auto id = found->second;
  ++received_;
  touch(id);
  const auto& shape = request.shape;
  const auto results = execute(id, request);
  server_.notify_watchers();
  auto frame = request.refusal == ZkError::ok ? zk::encode_reply(shape, tree_.last_zxid(), results)
                                              : zk::encode_refusal(shape.xid, tree_.last_zxid(), request.refusal);
  send(connection, {.frames = {std::move(frame)}, .answers = true, .last = !sessions_.contains(id)});
}

void PortSessions::on(const FourLetterWord& word, const Address& connection) {
  ++received_;
  send(connection, {.frames = {{Bytes::copy_of(answer(word.text))}}, .last = true});
}

void PortSessions::on(const PortClosed& /*closed*/, const Address& connection) {
  if (const auto found = connections_.find(connection); found != connections_.end()) detach(found->second);
}

void PortSessions::expire_silent() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= context_.now()) {
    const auto id = deadlines_.begin()->second;
    context_.log(LogLevel::debug, "The session {:#x} of a client expired", raw(id));
    if (const auto connection = sessions_.at(id).connection) send(*connection, {.last = true});
    end_session(id);
    server_.notify_watchers();
  }
  if (!deadlines_.empty()) context_.set_timer(timer_id_, deadlines_.begin()->first - context_.now());
}

void PortSessions::notify(ZkSessionId session, std::vector<ZkEvent> events) {
  if (const auto& connection = sessions_.at(session).connection) send(*connection, {.events = std::move(events)});
}

ZkSessionId PortSessions::open_session(Milliseconds timeout) {
  ZkSessionOpened session{.id = server_.new_session_id(), .timeout_ms = timeout.count()};
  while (session.password.size() < zk::password_size) session.password += static_cast<char>(context_.random().next());
  tree_.open_session(session);
  return session.id;
}

void PortSessions::touch(ZkSessionId id) {
  auto& session = sessions_.at(id);
  deadlines_.erase({session.deadline, id});
  session.deadline = context_.now() + session.timeout;
  const auto entry = deadlines_.emplace(session.deadline, id).first;
  if (entry == deadlines_.begin()) context_.set_timer(timer_id_, session.timeout);
}

// Watches belong to a connection. A client sets them again on its next one.
void PortSessions::detach(ZkSessionId id) {
  if (const auto connection = std::exchange(sessions_.at(id).connection, std::nullopt)) connections_.erase(*connection);
  tree_.drop_watches(id);
}

void PortSessions::end_session(ZkSessionId id) {
  detach(id);
  deadlines_.erase({sessions_.at(id).deadline, id});
  sessions_.erase(id);
  tree_.close_session(id);
}

void PortSessions::send(const Address& connection, PortOutput output) {
  sent_ += output.frames.size() + output.events.size();
  server_.hold({connection}, std::move(output));
}

std::vector<ZkResult> PortSessions::execute(ZkSessionId session, zk::Request& request) {
  using enum zk::Opcode;
  auto& ops = request.body.ops;
  const auto opcode = request.shape.opcode;
  if (opcode == close_session) end_session(session);
  if (opcode == set_watches || opcode == set_watches_2) tree_.restore_watches(session, request.watches);
  if (opcode == sync) return {{.data = std::move(ops.front().path)}};
  for (std::size_t index = 0; index < ops.size(); ++index) {
    // A client that makes sure of a path's parents must hear that they exist. A multi may have deleted them by then.
    const auto& op = ops[index];
    if (ops.size() == 1 && op.kind == ZkOpKind::create && !op.sequential && tree_.contains(op.path)) continue;
    if (const auto error = admit(op); error != ZkError::ok) return failed_multi(ops.size(), index, error);
  }
  return tree_.execute(session, std::move(request.body), context_.wall_clock());
}

ZkError PortSessions::admit(const ZkOp& op) {
  const bool adds = op.kind == ZkOpKind::create || op.kind == ZkOpKind::set_data || op.kind == ZkOpKind::set_acl;
  if (!adds && op.kind != ZkOpKind::remove) return ZkError::ok;
  if (const auto reason = port_.guard == nullptr ? "" : port_.guard(op); !reason.empty()) {
    report_znode(context_, LogLevel::warning, {}, fmt::format("Refused a change to {}: {}", quote(op.path), reason));
    return ZkError::no_auth;
  }
  return adds && tree_.measure().bytes >= tree_bytes_max_ ? ZkError::quota_exceeded : ZkError::ok;
}

std::string PortSessions::answer(std::string_view word) const {
  const auto size = tree_.measure();
  if (word == "ruok") return "imok";
  if (word == "isro") return "rw";
  if (word == "envi") return fmt::format("Environment:\nzookeeper.version={}\n", version);
  if (word == "srvr") {
    // Scripts read these lines by position, so the two that nothing here measures keep their places.
    return fmt::format(
        "Zookeeper version: {}\nLatency min/avg/max: 0/0.0/0\nReceived: {}\nSent: {}\nConnections: {}\nOutstanding: 0\n"
        "Zxid: {:#x}\nMode: standalone\nNode count: {}\n",
        version, received_, sent_, connections_.size() + 1, tree_.last_zxid(), size.znodes);
  }
  if (word != "mntr") return fmt::format("{} is not executed because it is not in the whitelist.\n", printable(word));
  std::size_t ephemerals = 0;
  for (const auto& [id, session] : tree_.sessions()) ephemerals += session.ephemerals.size();
  return fmt::format(
      "zk_version\t{}\nzk_server_state\tstandalone\nzk_packets_received\t{}\nzk_packets_sent\t{}\n"
      "zk_num_alive_connections\t{}\nzk_znode_count\t{}\nzk_watch_count\t{}\nzk_ephemerals_count\t{}\n"
      "zk_approximate_data_size\t{}\nzk_global_sessions\t{}\nzk_uptime\t{}\n",
      version, received_, sent_, connections_.size() + 1, size.znodes, tree_.watch_count(), ephemerals, size.bytes,
      tree_.sessions().size(), std::chrono::duration_cast<Milliseconds>(context_.now() - started_).count());
}

}  // namespace understudy
