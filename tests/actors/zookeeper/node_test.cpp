#include "actors/zookeeper/node.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "actors/zookeeper/client.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/disk/file_system.hpp"
#include "runtime/runtime.hpp"
#include "tests/support/puppet.hpp"
#include "tests/support/recording_context.hpp"

namespace understudy {
namespace {

constexpr NodeId one{1};
constexpr NodeId two{2};
constexpr Milliseconds timeout = 1s;

SharedSettings settings_with(bool kill_ends_session) {
  return std::make_shared<Settings>(Settings{.kill_ends_session = kill_ends_session});
}

struct Client final : Machine, ZkClient::Listener {
  explicit Client(Context& context) : zookeeper(context, *this, timeout, 1) {}
  void receive(Message& message, const Sender& /*sender*/) override { EXPECT_TRUE(zookeeper.receive(message)); }
  void connected(ZkSessionId id) override { sessions.push_back(id); }
  void watches_fired(std::vector<ZkEvent> fired) override { events.insert(events.end(), fired.begin(), fired.end()); }

  std::vector<ZkSessionId> sessions;
  std::vector<ZkEvent> events;
  ZkClient zookeeper;
};

struct Ensemble {
  explicit Ensemble(std::uint64_t seed = 1, bool kill_ends_session = true)
      : settings(settings_with(kill_ends_session)),
        runtime(make_simulated_runtime({.seed = seed, .pack_messages = true})) {
    runtime->start_node(operator_node, Role::cluster, Puppet::factory(cluster, [this](Message& message, const Sender&) {
                          if (const auto* failed = message.get_if<NodeFailed>()) failure = failed->reason;
                          flushed = flushed || message.get_if<Flushed>() != nullptr;
                        }));
    start_zookeeper({});
    start(one);
    start(two);
  }

  void start_zookeeper(std::vector<NodeId> running) {
    runtime->start_node(zookeeper_node, Role::zookeeper, zookeeper_node_actor(settings, std::move(running)));
  }

  void start(NodeId node) {
    clients[node] = nullptr;
    runtime->start_node(node, Role::registrar, [this, node](Context& context) {
      auto client = std::make_unique<Client>(context);
      clients[node] = client.get();
      return client;
    });
    EXPECT_TRUE(runtime->run_until([&] { return clients[node] != nullptr && !clients[node]->sessions.empty(); }, 1s));
  }

  void restart_zookeeper(Death death, std::vector<NodeId> running = {one, two}) {
    runtime->stop_node(zookeeper_node, death);
    start_zookeeper(std::move(running));
    pass(timeout / 2);
  }

  void pass(Duration duration) {
    runtime->run_until([] { return false; }, duration);
  }

  ZkResult run(NodeId node, ZkOp op) {
    std::optional<ZkOutcome> answer;
    clients[node]->zookeeper.call({{std::move(op)}}, [&](ZkOutcome outcome) { answer.emplace(std::move(outcome)); });
    runtime->run_until([&] { return answer.has_value(); }, 10s);
    return answer.value().value().front();
  }

  SharedSettings settings;
  Context* cluster = nullptr;
  std::string failure;
  bool flushed = false;
  std::map<NodeId, Client*> clients;
  std::unique_ptr<SimulatedRuntime> runtime;
};

TEST(ZooKeeperNode, HeartbeatsKeepASessionAndSilenceEndsIt) {
  Ensemble test;
  test.run(one, zk::create_ephemeral("/e"));
  test.pass(10 * timeout);
  test.runtime->cut(one, zookeeper_node);
  test.pass(timeout / 2);
  EXPECT_TRUE(test.run(two, zk::watching(zk::exists("/e"))).ok());
  test.pass(timeout);
  ASSERT_EQ(test.clients[two]->events.size(), 1);
  EXPECT_EQ(test.clients[two]->events[0].kind, ZkEventKind::deleted);

  test.runtime->mend(one, zookeeper_node);
  test.pass(timeout);
  EXPECT_NE(test.clients[one]->sessions.back(), test.clients[one]->sessions.front());
  EXPECT_TRUE(test.run(one, zk::create_ephemeral("/e")).ok());
}

TEST(ZooKeeperNode, AKillEndsTheSessionAtOnceOnlyIfSoConfigured) {
  for (const bool at_once : {true, false}) {
    Ensemble test(1, at_once);
    test.run(one, zk::create_ephemeral("/e"));
    test.runtime->stop_node(one, Death::kill);
    test.pass(timeout / 4);
    EXPECT_EQ(test.run(two, zk::exists("/e")).ok(), !at_once);
  }
}

TEST(ZooKeeperNode, APastIncarnationNeverBlocksTheNextOne) {
  Ensemble test(1, false);
  test.run(one, zk::create_ephemeral("/e"));
  test.runtime->stop_node(one, Death::kill);
  test.start(one);
  EXPECT_TRUE(test.run(one, zk::create_ephemeral("/e")).ok());
}

TEST(ZooKeeperNode, ARestartKeepsOnlyTheSessionsOfRunningBrokers) {
  Ensemble test(1, false);
  test.run(one, zk::create_ephemeral("/one"));
  test.run(two, zk::create_ephemeral("/two"));
  test.runtime->stop_node(two, Death::kill);
  test.restart_zookeeper(Death::power_cut, {one});
  EXPECT_EQ(test.run(one, zk::get_children("/")).children, std::vector<std::string>{"one"});
  test.pass(3 * timeout);
  EXPECT_EQ(test.run(one, zk::exists("/one")).stat.ephemeral_owner, test.clients[one]->sessions.back());
}

TEST(ZooKeeperNode, NothingThatAClientSawIsLostInAPowerCut) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Ensemble test(seed);
    Random random(seed);
    const std::string large(30'000, 'x');  // So that some cuts fall inside a checkpoint.
    test.run(one, zk::create("/counter"));
    std::int32_t seen = 0;
    const auto note = [&seen](const ZkOutcome& outcome) {
      if (outcome) seen = std::max(seen, outcome->front().stat.version);
    };
    for (int cut = 0; cut < 3; ++cut) {
      for (auto writes = random.between(1, 20); writes > 0; --writes) {
        test.clients[one]->zookeeper.call({{zk::set_data("/counter", large)}}, note);
        test.clients[two]->zookeeper.call({{zk::exists("/counter")}}, note);
        test.pass(random.between(0ms, 2ms));
      }
      test.restart_zookeeper(Death::power_cut);
      ASSERT_EQ(test.failure, "");
      EXPECT_GE(test.run(two, zk::exists("/counter")).stat.version, seen);
    }
  }
}

TEST(ZooKeeperNode, CheckpointsBoundTheJournal) {
  Ensemble test;
  test.run(one, zk::create("/a"));
  for (int write = 0; write < 100; ++write) test.run(one, zk::set_data("/a", std::string(50'000, 'x')));
  test.restart_zookeeper(Death::kill);
  auto& files = test.runtime->files(zookeeper_node);
  std::uint64_t bytes = 0;
  for (const auto& name : files.list("")) bytes += files.size(name).value();
  EXPECT_LT(bytes, 1'000'000);
  EXPECT_EQ(test.run(one, zk::exists("/a")).stat.version, 100);
}

TEST(ZooKeeperNode, LinkResetsKeepTheSessionAndTheOrderOfRequests) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Ensemble test(seed);
    test.run(one, zk::create("/chain"));
    for (int index = 0; index < 20; ++index) {
      test.clients[one]->zookeeper.call({{zk::create("/chain/" + std::to_string(10 + index))}}, [](const auto&) {});
      if (index == 10) test.runtime->reset_link(one, zookeeper_node);
    }
    test.pass(timeout / 2);
    const auto made = test.run(one, zk::get_children("/chain")).children;
    if (!made.empty()) EXPECT_EQ(made.back(), std::to_string(9 + made.size())) << "a gap, with seed " << seed;
    EXPECT_EQ(test.clients[one]->sessions, std::vector(2, test.clients[one]->sessions.front()));
  }
}

TEST(ZooKeeperNode, NoSessionEndsAfterTheFlushForAStop) {
  Ensemble test;
  test.run(one, zk::create_ephemeral("/e"));
  test.run(two, zk::watching(zk::exists("/e")));
  test.cluster->send({zookeeper_node, Role::zookeeper}, FlushForStop{}, 1);
  ASSERT_TRUE(test.runtime->run_until([&] { return test.flushed; }, 1s));
  test.runtime->stop_node(one, Death::kill);
  test.pass(3 * timeout);
  EXPECT_TRUE(test.clients[two]->events.empty());
}

TEST(ZooKeeperNode, DamagedStorageFailsTheNodeAndNamesTheFile) {
  Ensemble test;
  for (const auto* path : {"/a", "/b", "/c"}) test.run(one, zk::create(path, std::string(10'000, 'x')));
  test.runtime->stop_node(zookeeper_node, Death::kill);
  test.pass(1s);
  auto& files = test.runtime->files(zookeeper_node);
  const auto largest = std::ranges::max(files.list(""), {}, [&](const auto& name) { return files.size(name); });
  files.truncate(largest, 5'000);
  test.start_zookeeper({one, two});
  test.pass(1s);
  EXPECT_NE(test.failure.find(largest), std::string::npos) << test.failure;
  EXPECT_EQ(files.size(largest), 5'000);
}

TEST(ZooKeeperNode, AStalledDiskHoldsRepliesButEndsNoSession) {
  Ensemble disk;
  RecordingContext context({zookeeper_node, Role::zookeeper});
  const auto zookeeper = zookeeper_node_actor(settings_with(true), std::vector<NodeId>())(context);
  const auto finish_jobs = [&] {
    for (; !context.jobs.empty(); context.jobs.pop_front()) {
      RecordingContext::deliver(*zookeeper, context.jobs.front().first(disk.runtime->files(one)));
    }
  };
  const Sender client{{.node = one, .role = Role::registrar, .incarnation = Incarnation{1}}};
  RecordingContext::deliver(*zookeeper, ZkConnect{1, no_zk_session, timeout.count()}, client);
  finish_jobs();
  ASSERT_TRUE(context.take<ZkConnected>());

  for (const std::uint64_t call : {1, 2, 3}) {
    RecordingContext::deliver(*zookeeper, ZkCall{1, call, {{zk::create("/" + std::to_string(call))}}}, client);
  }
  for (int beat = 0; beat < 20; ++beat) {
    context.advance(*zookeeper, timeout / 4);
    RecordingContext::deliver(*zookeeper, ZkHeartbeat{1, 3}, client);
  }
  EXPECT_FALSE(context.take<ZkReply>());
  EXPECT_EQ(context.jobs.size(), 1);
  finish_jobs();
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(context.take<ZkReply>());
  EXPECT_FALSE(context.take<ZkDisconnected>());
}

}  // namespace
}  // namespace understudy
