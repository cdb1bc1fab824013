#include "actors/zookeeper/tree.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "runtime/random.hpp"

namespace understudy {
namespace {

constexpr ZkSessionId alice{1};
constexpr ZkSessionId bob{2};

using Events = std::vector<std::pair<ZkEventKind, std::string>>;

ZkOp create_sequential(std::string path) {
  return {.kind = ZkOpKind::create, .path = std::move(path), .sequential = true};
}

std::string dump(const ZnodeTree& tree) {
  const auto snapshot = tree.snapshot();
  auto text = std::to_string(snapshot.last_zxid);
  for (const auto& znode : snapshot.znodes) {
    text += '\n' + znode.path + '=' + znode.data;
    znode.stat.fields([&text](auto... field) { ((text += ' ' + std::to_string(std::int64_t(field))), ...); });
  }
  for (const auto& [id, session] : tree.sessions()) {
    for (const auto& path : session.ephemerals) text += '\n' + std::to_string(raw(id)) + path;
  }
  return text;
}

class Tree : public testing::Test {
 protected:
  Tree() {
    tree.open_session({alice});
    tree.open_session({bob});
  }

  ZkResult run(ZkOp op, ZkSessionId session = alice) { return tree.execute(session, {{std::move(op)}}, ++now).front(); }

  Events events() {
    Events all;
    for (const auto& fired : tree.take_fired()) all.emplace_back(fired.event.kind, fired.event.path);
    return all;
  }

  ZnodeTree tree;
  Timestamp now = 0;
};

TEST_F(Tree, StatsFollowWritesToTheZnodeAndItsChildren) {
  const auto created = run(zk::create("/a", "one")).stat;
  const auto changed = run(zk::set_data("/a", "three")).stat;
  EXPECT_EQ(changed.czxid, created.czxid);
  EXPECT_EQ(changed.mzxid, created.czxid + 1);
  EXPECT_EQ(changed.pzxid, created.czxid);
  EXPECT_EQ(changed.ctime, 1);
  EXPECT_EQ(changed.mtime, 2);
  EXPECT_EQ(changed.version, 1);
  EXPECT_EQ(changed.data_length, 5);

  run(zk::create("/a/b"));
  run(zk::create("/a/c"));
  run(zk::remove("/a/b"));
  const auto listed = run(zk::get_children("/a"));
  EXPECT_EQ(listed.children, std::vector<std::string>{"c"});
  EXPECT_EQ(listed.stat.cversion, 3);
  EXPECT_EQ(listed.stat.child_count, 1);
  EXPECT_EQ(listed.stat.pzxid, tree.last_zxid());
  EXPECT_EQ(listed.stat.mzxid, changed.mzxid);
  EXPECT_EQ(run(zk::get_data("/a")).data, "three");
}

TEST_F(Tree, RefusedOperationsChangeNothing) {
  run(zk::create("/a"));
  run(zk::create_ephemeral("/a/e"));
  const auto before = dump(tree);
  EXPECT_EQ(run(zk::create("/a")).error, ZkError::znode_exists);
  EXPECT_EQ(run(zk::create("/")).error, ZkError::znode_exists);
  EXPECT_EQ(run(zk::create("/x/y")).error, ZkError::no_znode);
  EXPECT_EQ(run(zk::create("/a/e/child")).error, ZkError::no_children_for_ephemerals);
  EXPECT_EQ(run(zk::remove("/a")).error, ZkError::not_empty);
  EXPECT_EQ(run(zk::remove("/")).error, ZkError::bad_arguments);
  EXPECT_EQ(run(zk::set_data("/a", "x", 1)).error, ZkError::bad_version);
  EXPECT_EQ(run(zk::get_data("/x")).error, ZkError::no_znode);
  EXPECT_EQ(run(zk::create("/b"), ZkSessionId{9}).error, ZkError::session_expired);
  for (const auto* path : {"", "a", "/a/", "//a", "/a//b", "/a/.", "/a/../b", "/a\n"}) {
    EXPECT_EQ(run(zk::create(path)).error, ZkError::bad_arguments) << path;
  }
  EXPECT_EQ(dump(tree), before);
}

TEST_F(Tree, SequenceNumbersCountTheChildrenEverCreated) {
  run(zk::create("/q"));
  EXPECT_EQ(run(create_sequential("/q/n")).data, "/q/n0000000000");
  run(zk::remove("/q/n0000000000"));
  run(zk::create("/q/plain"));
  EXPECT_EQ(run(create_sequential("/q/")).data, "/q/0000000002");
}

TEST_F(Tree, EphemeralsAndWatchesEndWithTheirSession) {
  EXPECT_EQ(run(zk::create_ephemeral("/e")).stat.ephemeral_owner, alice);
  run(zk::create_ephemeral("/other"), bob);
  run(zk::watching(zk::exists("/e")));
  run(zk::watching(zk::exists("/e")), bob);
  tree.close_session(alice);
  const auto fired = tree.take_fired();
  ASSERT_EQ(fired.size(), 1);
  EXPECT_EQ(fired[0].session, bob);
  EXPECT_EQ(run(zk::get_children("/"), bob).children, std::vector<std::string>{"other"});
}

TEST_F(Tree, AWatchFiresOnce) {
  run(zk::watching(zk::exists("/a")));
  run(zk::watching(zk::get_children("/")));
  run(zk::create("/a"));
  run(zk::set_data("/a", "x"));
  EXPECT_EQ(events(), (Events{{ZkEventKind::created, "/a"}, {ZkEventKind::children_changed, "/"}}));

  run(zk::watching(zk::get_data("/a")));
  run(zk::watching(zk::get_children("/a")));
  run(zk::set_data("/a", "y"));
  EXPECT_EQ(events(), (Events{{ZkEventKind::data_changed, "/a"}}));

  run(zk::watching(zk::get_data("/a")));
  run(zk::remove("/a"));
  EXPECT_EQ(events(), (Events{{ZkEventKind::deleted, "/a"}}));
}

TEST_F(Tree, OnlyExistsWatchesAMissingZnode) {
  run(zk::watching(zk::get_data("/a")));
  run(zk::watching(zk::get_children("/a")));
  run(zk::create("/a"));
  run(zk::create("/a/b"));
  EXPECT_EQ(events(), Events{});
}

TEST_F(Tree, AMultiTakesOneZxidAndSeesItsOwnWrites) {
  const auto results =
      tree.execute(alice, {{zk::create("/a"), zk::create("/a/b"), zk::set_data("/a", "x", 0)}, true}, now);
  EXPECT_TRUE(std::ranges::all_of(results, &ZkResult::ok));
  EXPECT_EQ(results[1].stat.czxid, results[0].stat.czxid);
  EXPECT_EQ(results[2].stat.mzxid, tree.last_zxid());
}

TEST_F(Tree, AFailedMultiLeavesNoTraceAndFiresNothing) {
  run(zk::create("/a", "old"));
  run(zk::create_ephemeral("/e"));
  run(zk::watching(zk::get_data("/a")));
  const auto before = dump(tree);
  const auto results = tree.execute(
      alice,
      {{zk::set_data("/a", "new"), zk::remove("/e"), zk::create("/a/b"), zk::check("/a", 0), zk::create("/z")}, true},
      now);
  EXPECT_TRUE(results[2].ok());
  EXPECT_EQ(results[3].error, ZkError::bad_version);
  EXPECT_EQ(results[4].error, ZkError::not_attempted);
  EXPECT_EQ(dump(tree), before);
  EXPECT_EQ(events(), Events{});
}

TEST_F(Tree, ASnapshotAndTheTransactionsAfterItRebuildTheTree) {
  Random random(1);
  const std::vector<std::string> paths{"/a", "/a/b", "/a/b/c", "/d", "/d/e"};
  const auto churn = [&] {
    for (int round = 0; round < 400; ++round) {
      ZkRequest request{.atomic = random.one_in(2)};
      for (auto count = random.between(1, 3); count > 0; --count) {
        const auto& path = random.pick(paths);
        request.ops.push_back(random.pick(std::vector{zk::create(path), zk::create_ephemeral(path), zk::remove(path),
                                                      create_sequential("/s"), zk::set_data(path, path)}));
      }
      tree.execute(random.one_in(2) ? alice : bob, request, ++now);
      if (!random.one_in(20)) continue;
      tree.close_session(bob);
      tree.open_session({bob});
    }
  };
  churn();
  ZnodeTree rebuilt(tree.snapshot());
  EXPECT_FALSE(tree.take_transactions().empty());
  churn();
  for (auto& transaction : tree.take_transactions()) rebuilt.replay(std::move(transaction));
  EXPECT_EQ(dump(rebuilt), dump(tree));
}

TEST_F(Tree, StoredDataThatDoesNotFitIsMalformed) {
  EXPECT_THROW(ZnodeTree().replay(ZkWritten{alice, 0, {zk::create("/a")}}), Malformed);
  EXPECT_THROW(ZnodeTree(ZkSnapshot{.znodes = {{"/a/b"}}}), Malformed);
}

}  // namespace
}  // namespace understudy
