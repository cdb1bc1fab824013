#include <gtest/gtest.h>

#include "tests/actors/zookeeper/port_client.hpp"

namespace understudy {
namespace {

using enum ZkEventKind;
using Events = PortClient::Events;
using Paths = std::vector<std::string>;

class ZooKeeperPort : public testing::Test {
 protected:
  std::string say(std::string_view word) {
    auto socket = PortClient::dial(cluster);
    socket.send_frame({Bytes::copy_of(word)});
    const auto answer = socket.receive_frame().value();
    EXPECT_FALSE(socket.receive_frame());
    return std::string(answer.text());
  }

  SimulatedCluster cluster{1};
  PortClient client{cluster};
};

TEST_F(ZooKeeperPort, ATimeoutIsNegotiatedWithinBounds) {
  EXPECT_EQ(PortClient(cluster, {1}).session.timeout_ms, 200);
  EXPECT_EQ(PortClient(cluster, {6000}).session.timeout_ms, 6000);
  EXPECT_EQ(PortClient(cluster, {INT32_MAX}).session.timeout_ms, 40'000);
}

TEST_F(ZooKeeperPort, PingsKeepASessionAndSilenceEndsIt) {
  PortClient owner(cluster, {2000});
  ASSERT_EQ(owner.run(zk::create_ephemeral("/e")), ZkError::ok);
  for (int beat = 0; beat < 5; ++beat) {
    cluster.pass(1500ms);
    owner.ping();
  }
  EXPECT_EQ(client.run(zk::watching(zk::exists("/e"))), ZkError::ok);
  cluster.pass(2100ms);
  EXPECT_FALSE(owner.socket.is_open());
  EXPECT_FALSE(client.get("/e"));
  EXPECT_EQ(client.events, (Events{{deleted, "/e"}}));
  EXPECT_EQ(PortClient(cluster, owner.session).session.timeout_ms, 0);
}

TEST_F(ZooKeeperPort, ClosingASessionDeletesItsEphemeralsAtOnce) {
  PortClient owner(cluster);
  owner.run(zk::create_ephemeral("/e"));
  EXPECT_EQ(owner.call(raw(zk::Opcode::close_session)).error, ZkError::ok);
  EXPECT_FALSE(client.get("/e"));
  EXPECT_FALSE(owner.socket.receive_frame());
}

TEST_F(ZooKeeperPort, OnlyThePasswordResumesASessionAndTheOldConnectionThenCloses) {
  auto guess = client.session;
  guess.password[0] ^= 1;
  EXPECT_EQ(PortClient(cluster, guess).session.session, no_zk_session);
  EXPECT_EQ(client.run(zk::create_ephemeral("/e", "mine")), ZkError::ok);

  PortClient again(cluster, client.session);
  EXPECT_EQ(again.session.session, client.session.session);
  EXPECT_EQ(again.get("/e"), "mine");
  EXPECT_FALSE(client.socket.receive_frame());
}

TEST_F(ZooKeeperPort, ASessionOutlivesAPowerCutAndItsWatchesCatchUp) {
  for (const auto* path : {"/same", "/changed", "/gone", "/parent"}) client.run(zk::create(path));
  client.run(zk::create_ephemeral("/e"));
  cluster.inject(FaultKind::power_cut, "zookeeper");
  cluster.heal();
  PortClient other(cluster);
  ASSERT_TRUE(other.multi({zk::set_data("/changed", "x"), zk::remove("/gone"), zk::create("/parent/new")}));

  PortClient again(cluster, client.session);
  again.call(raw(zk::Opcode::set_watches), Jute(client.last_zxid, Paths{"/same", "/changed", "/gone"},
                                                Paths{"/parent/new", "/never"}, Paths{"/parent", "/same"}));
  EXPECT_EQ(
      std::exchange(again.events, {}),
      (Events{
          {data_changed, "/changed"}, {deleted, "/gone"}, {created, "/parent/new"}, {children_changed, "/parent"}}));
  ASSERT_TRUE(other.multi({zk::create("/never"), zk::remove("/same"), zk::set_data("/changed", "y")}));
  EXPECT_TRUE(again.get("/e"));
  EXPECT_EQ(again.events, (Events{{created, "/never"}, {deleted, "/same"}}));
}

TEST_F(ZooKeeperPort, ARecursiveWatchLastsUntilItIsRemoved) {
  client.call(raw(ZkOpKind::add_watch), Jute(std::string("/a"), 1));
  client.multi(
      {zk::create("/a"), zk::create("/ab"), zk::create("/a/b"), zk::set_data("/a/b", "x"), zk::remove("/a/b")});
  EXPECT_EQ(std::exchange(client.events, {}),
            (Events{{created, "/a"}, {created, "/a/b"}, {data_changed, "/a/b"}, {deleted, "/a/b"}}));
  const Jute any_watch(std::string("/a"), 3);
  EXPECT_EQ(client.call(raw(ZkOpKind::check_watches), any_watch).error, ZkError::ok);
  EXPECT_EQ(PortClient(cluster).call(raw(ZkOpKind::check_watches), any_watch).error, ZkError::no_watcher);
  EXPECT_EQ(client.call(raw(ZkOpKind::remove_watches), any_watch).error, ZkError::ok);
  EXPECT_EQ(client.call(raw(ZkOpKind::remove_watches), any_watch).error, ZkError::no_watcher);
  client.run(zk::remove("/a"));
  EXPECT_TRUE(client.events.empty());
}

TEST_F(ZooKeeperPort, PipelinedRequestsAreAnsweredInOrderWhileTheClientLags) {
  const std::string large(500'000, 'x');
  client.run(zk::create("/a", large));
  for (int version = 0; version < 100; ++version) {
    client.send(raw(ZkOpKind::get_data), Jute(zk::get_data("/a")));
    client.send(raw(ZkOpKind::set_data), Jute(zk::set_data("/a", version < 20 ? large : "", version)));
  }
  cluster.pass(1s);
  for (int reply = 0; reply < 200; ++reply) ASSERT_EQ(client.receive().error, ZkError::ok);
}

TEST_F(ZooKeeperPort, AnUnknownOperationIsUnimplementedAndTheConnectionGoesOn) {
  for (const std::int32_t opcode : {0, 16, 19, 21, 102, 257, -5}) {
    EXPECT_EQ(client.call(opcode).error, ZkError::unimplemented) << opcode;
  }
  EXPECT_TRUE(client.get("/controller"));
}

TEST_F(ZooKeeperPort, AFrameOverTheLimitClosesItsConnectionButKeepsTheSession) {
  EXPECT_EQ(client.run(zk::create("/a", std::string(zk::frame_bytes_max - 100, 'x'))), ZkError::ok);
  client.send(raw(ZkOpKind::set_data), Jute(zk::set_data("/a", std::string(zk::frame_bytes_max, 'x'))));
  EXPECT_FALSE(client.socket.receive_frame(1s));
  EXPECT_FALSE(client.socket.is_open());
  EXPECT_EQ(PortClient(cluster, client.session).get("/a").value().size(), zk::frame_bytes_max - 100);
}

TEST_F(ZooKeeperPort, MalformedInputClosesOnlyItsConnection) {
  Random random(1);
  const auto whole = Bytes::join(
      Jute(1, 14, Jute(1, false, -1, zk::create("/a", "x")), Jute(5, false, -1, zk::set_data("/a", "y")), -1, true, -1)
          .frame());
  int closed = 0;
  for (int round = 0; round < 300; ++round) {
    auto frame = Bytes::copy_of(whole.span().first(random.one_in(3) ? random.below(whole.size()) : whole.size()));
    if (!frame.empty()) frame.writable()[random.below(frame.size())] = static_cast<std::uint8_t>(random.next());
    PortClient careless(cluster, {1000});
    careless.socket.send_frame({frame});
    if (!careless.socket.receive_frame()) ++closed;
    auto ungreeted = PortClient::dial(cluster);
    ungreeted.send_frame({frame});
    ungreeted.receive_frame();
    client.ping();
  }
  EXPECT_GT(closed, 100);
  cluster.wait();
}

TEST_F(ZooKeeperPort, AConnectionThatSaysNothingIsClosed) {
  auto socket = PortClient::dial(cluster);
  cluster.pass(11s);
  EXPECT_FALSE(socket.is_open());
}

TEST_F(ZooKeeperPort, FourLetterWordsNeedNoSession) {
  client.run(zk::create_ephemeral("/e"));
  EXPECT_EQ(say("ruok"), "imok");
  EXPECT_NE(say("srvr").find(fmt::format("Zxid: {:#x}\nMode: standalone\n", client.last_zxid)), std::string::npos);
  EXPECT_NE(say("mntr").find("zk_ephemerals_count\t3\n"), std::string::npos);
  EXPECT_EQ(say("dump"), "dump is not executed because it is not in the whitelist.\n");
}

TEST_F(ZooKeeperPort, AChangeThatNoControllerCouldUndoIsRefused) {
  for (const auto& op :
       {zk::set_data("/controller_epoch", "0"), zk::remove("/controller_epoch"), zk::set_data("/controller", "{}"),
        zk::remove("/cluster/id"), zk::set_data("/latest_producer_id_block", ""), zk::create("/brokers/ids/7"),
        zk::set_data("/brokers/ids/1", "{}"), zk::remove("/understudy/brokers/1"), zk::remove("/admin/delete_topics"),
        zk::create_ephemeral("/brokers/topics/t"), zk::create("/brokers/topics/t/x"),
        zk::create("/config/brokers/1")}) {
    EXPECT_EQ(client.run(op), ZkError::no_auth) << op.path;
  }
  EXPECT_EQ(client.run(zk::create("/brokers/ids")), ZkError::znode_exists);
  EXPECT_FALSE(client.multi({zk::create("/a"), zk::remove("/cluster/id")}));
  EXPECT_FALSE(client.get("/a"));
  EXPECT_FALSE(client.multi({zk::remove("/controller"), zk::create("/controller")}));
  EXPECT_FALSE(client.multi({zk::remove("/brokers/ids/1"), zk::create("/brokers/ids/1")}));
}

}  // namespace
}  // namespace understudy
