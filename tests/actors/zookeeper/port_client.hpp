// A client of ZooKeeper's port in a simulated cluster. It pings only when told to.
#pragma once

#include <array>

#include "actors/zookeeper/ops.hpp"
#include "protocol/zookeeper/wire.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {

// The fields of a frame: integers, bools, strings and lists of strings.
class Jute {
 public:
  template <class... Fields>
  explicit Jute(const Fields&... fields) {
    (add(fields), ...);
  }

  void add(std::integral auto number) { out_.integer(number); }
  void add(bool flag) { out_.integer<std::int8_t>(flag ? 1 : 0); }
  void add(const std::string& text) { out_.bytes(std::array{Bytes::copy_of(text)}); }
  void add(const Jute& fields) { out_.splice(fields.frame()); }

  void add(const std::vector<std::string>& texts) {
    out_.array_size(texts.size());
    for (const auto& text : texts) add(text);
  }

  void add(const ZkOp& op) {
    using enum ZkOpKind;
    add(op.path);
    if (op.kind == create || op.kind == set_data) add(op.data);
    if (op.kind == create) {
      add(Jute(1, 31, std::string("world"), std::string("anyone"), (op.ephemeral ? 1 : 0) + (op.sequential ? 2 : 0)));
    } else if (op.kind == remove || op.kind == set_data || op.kind == check) {
      add(op.version);
    } else {
      add(op.watch);
    }
  }

  [[nodiscard]] BytesList frame() const { return kafka::Writer(out_).finish(); }

 private:
  kafka::Writer out_;
};

class PortClient {
 public:
  struct Reply {
    ZkError error;
    kafka::Reader body;
  };

  static SimulatedCluster::Connection dial(SimulatedCluster& cluster) {
    std::int32_t port = 0;
    cluster.run([&](Script& script) -> Task<> { port = (co_await cluster_spec(script)).zookeeper_port; });
    return {cluster, {"127.0.0.1", port}};
  }

  explicit PortClient(SimulatedCluster& cluster, const zk::Handshake& asked = {40'000}) : socket(dial(cluster)) {
    socket.send_frame(Jute(0, Zxid{0}, asked.timeout_ms, raw(asked.session), asked.password).frame());
    kafka::Reader in(socket.receive_frame().value());
    in.integer<std::int32_t>();
    session = {in.integer<std::int32_t>(), ZkSessionId{in.integer<std::int64_t>()}, text(in)};
  }

  void send(std::int32_t opcode, const Jute& body = Jute()) { socket.send_frame(Jute(++sent_, opcode, body).frame()); }

  // Notes the events that come before it.
  Reply receive() {
    while (true) {
      kafka::Reader in(socket.receive_frame().value());
      const auto xid = in.integer<std::int32_t>();
      const auto zxid = in.integer<Zxid>();
      const auto error = static_cast<ZkError>(in.integer<std::int32_t>());
      if (xid != -1) {
        if (xid != ++answered_) throw std::runtime_error("a reply is out of order");
        last_zxid = zxid;
        return {error, std::move(in)};
      }
      const auto kind = static_cast<ZkEventKind>(in.integer<std::int32_t>());
      in.integer<std::int32_t>();
      events.emplace_back(kind, text(in));
    }
  }

  Reply call(std::int32_t opcode, const Jute& body = Jute()) {
    send(opcode, body);
    return receive();
  }

  ZkError run(const ZkOp& op) { return call(raw(op.kind), Jute(op)).error; }
  void ping() { call(raw(zk::Opcode::ping)); }

  // True if it took effect.
  bool multi(const std::vector<ZkOp>& ops) {
    Jute body;
    for (const auto& op : ops) body.add(Jute(std::int32_t{raw(op.kind)}, false, -1, op));
    return call(raw(zk::Opcode::multi), Jute(body, -1, true, -1)).body.integer<std::int32_t>() != -1;
  }

  std::optional<std::string> get(const std::string& path) {
    auto reply = call(raw(ZkOpKind::get_data), Jute(zk::get_data(path)));
    return reply.error == ZkError::ok ? std::optional(text(reply.body)) : std::nullopt;
  }

  using Events = std::vector<std::pair<ZkEventKind, std::string>>;

  SimulatedCluster::Connection socket;
  zk::Handshake session;
  Zxid last_zxid = 0;
  Events events;

 private:
  static std::string text(kafka::Reader& in) { return std::string(in.bytes().value().text()); }

  std::int32_t sent_ = 0;
  std::int32_t answered_ = 0;
};

}  // namespace understudy
