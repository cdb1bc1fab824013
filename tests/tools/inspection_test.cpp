// events, requests, explain, log and status --as, against a simulated cluster.
#include "actors/cluster/inspection.hpp"

#include <gtest/gtest.h>

#include "protocol/kafka/leadership.hpp"
#include "tests/support/simulated_cluster.hpp"
#include "tools/commands/command.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

testing::AssertionResult says(const std::string& text, const std::string& words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << words << "' in:\n" << text;
}

struct Screen final : Output {
  void write(std::string_view more) override { text += more; }
  void write_error(std::string_view more) override { text += more; }
  std::string text;
};

class Inspection : public testing::Test {
 protected:
  Inspection() { cluster_.create_topic("orders"); }

  // Gives what the command printed, or its complaint.
  std::string run(const std::string& line) {
    const auto views = split_words(line);
    Screen screen;
    LocalControlClient control;
    const auto command = parse_command({views.begin(), views.end()}, screen);
    cluster_.run([&](Script& script) -> Task<> {
      CommandContext context{script, screen, control};
      try {
        co_await dynamic_cast<ScriptCommand&>(*command).run(context);
      } catch (const std::exception& error) {
        screen.text += error.what();
      }
    });
    return screen.text;
  }

  Json json(const std::string& line) { return Json::parse(run(line + " --json")); }

  // Broker 1 is cut off, and takes a record that broker 2, its successor, never gets.
  void split_the_brain() {
    cluster_.produce(1, "orders", batch_of({"shared"}));
    run("fault isolate broker:1");
    cluster_.produce(1, "orders", batch_of({"doomed"}), 1);
    ASSERT_EQ(run("wait leader orders-0 --not 1"), "");
  }

  SimulatedCluster cluster_;
};

TEST_F(Inspection, EventsTellAFailoverInOrder) {
  split_the_brain();
  cluster_.heal();
  const auto events = run("events");
  std::size_t place = 0;
  for (const auto* words :
       {"Is the controller in epoch 1", "orders: Created with 1 partition(s)", "isolate broker:1",
        "broker:1   Its ZooKeeper session ended", "orders-0: The ISR went from 1,2,3 to 2,3",
        "broker:2   orders-0: Leads in epoch 1 in place of broker:1", "heal ", "truncation ", "from 2,3 to "}) {
    place = events.find(words, place);
    ASSERT_NE(place, std::string::npos) << words << " is not next in:\n" << events;
  }
  EXPECT_EQ(json("events --kind election --partition orders-0")["node"], "broker:2");
  EXPECT_EQ(run("events --topic absent"), "");
}

TEST_F(Inspection, EventsTellOfNodesStoppingAndStarting) {
  const auto since = json("events --limit 1")["number"].dump();
  run("fault kill broker:3");
  cluster_.heal();
  const auto events = run("events --kind node,fault --node broker:3 --since " + since);
  EXPECT_TRUE(says(events, "kill broker:3"));
  EXPECT_TRUE(says(events, "Serving"));
}

TEST_F(Inspection, RequestsAreNarrowedByEachFilter) {
  cluster_.produce(1, "orders", batch_of({"a"}));
  cluster_.produce(2, "orders", batch_of({"b"}));
  const auto failed = json("requests --errors");
  EXPECT_EQ(failed["broker"], 2);
  EXPECT_EQ(failed["error"], "NOT_LEADER_OR_FOLLOWER");
  const auto written = json("requests --api produce --broker 1 --client-id test");
  EXPECT_TRUE(written["error"].is_null());
  EXPECT_GT(written["took_ms"], 0);
  EXPECT_EQ(run("requests --client-id other --json"), "");
  EXPECT_EQ(run("requests --faulted --json"), "");
}

TEST_F(Inspection, ExplainGivesTheReasonsAndTimesOfAFailover) {
  EXPECT_TRUE(says(run("explain orders-0"), "first live replica in the assignment"));
  split_the_brain();
  const auto election = json("explain orders-0")["election"];
  EXPECT_EQ(election["strategy"], "offline");
  EXPECT_EQ(election["old_leader"], 1);
  EXPECT_EQ(election["passed_over"][0]["reason"], "broker-down");
  EXPECT_EQ(election["passed_over"][1]["reason"], "later-in-assignment");
  // A session lasts a second from its last heartbeat.
  EXPECT_GT(election["times_ms"]["noticing"], 500);
  EXPECT_LT(election["times_ms"]["noticing"], 1100);
  EXPECT_GT(election["times_ms"]["storing"], 0);
  EXPECT_GT(election["times_ms"]["telling"], 0);
  EXPECT_TRUE(says(run("explain orders-0"), "broker:1 still acts as the leader, in epoch 0"));
}

TEST_F(Inspection, ExplainsAdviceGivesAnOfflinePartitionALeader) {
  cluster_.create_topic("pair", {{1, 2}});
  run("fault kill broker:2");
  run("wait isr pair-0 --size 1");
  run("fault kill broker:1");
  run("fault start broker:2");
  cluster_.pass(2s);
  const auto offline = json("explain pair-0");
  EXPECT_EQ(offline["summary"], "pair-0 has no leader, because no member of its ISR can lead.");
  ASSERT_EQ(offline["advice"].size(), 2);
  EXPECT_TRUE(says(offline["advice"][0], "understudy fault start broker:1"));
  const std::string unclean = offline["advice"][1];
  run(unclean.substr(unclean.find("elect --")));
  const auto after = json("explain pair-0");
  EXPECT_EQ(after["leader"], 2);
  EXPECT_EQ(after["election"]["trigger"], "unclean-requested");
  EXPECT_EQ(after["election"]["unclean"], true);
}

TEST_F(Inspection, LogShowsWhereReplicasDivergeUntilTheyAgreeAgain) {
  split_the_brain();
  EXPECT_EQ(json("log orders-0")["logs"][0]["diverges_at"], 1);
  cluster_.produce(2, "orders", batch_of(std::vector<std::string>(100, "kept\x1b")));
  const auto shown = run("log orders-0");
  for (const auto* words : {"deposed leader, epoch 0", "!e0 doomed", "e1 kept.", "0@0 1@1", "at offset 1"}) {
    EXPECT_TRUE(says(shown, words));
  }
  cluster_.heal();
  const auto healed = json("log orders-0");
  EXPECT_EQ(healed["from"], 81);
  for (const auto& log : healed["logs"]) {
    EXPECT_TRUE(log["diverges_at"].is_null());
    EXPECT_EQ(log["records"].size(), 20);
  }
  EXPECT_EQ(json("log orders-0 --from 0 --limit 1")["logs"][0]["records"][0]["value"], "shared");
}

TEST_F(Inspection, LogAndExplainWorkWithoutAController) {
  cluster_.produce(1, "orders", batch_of({"a"}, {.compression = Compression::zstd}));
  run("fault kill zookeeper");
  run("fault kill controller");
  EXPECT_TRUE(says(run("log orders-0"), "e0 a"));
  EXPECT_TRUE(says(run("log orders-0"), "unknown"));
  EXPECT_TRUE(says(run("explain orders-0"), "No controller is active"));
}

TEST_F(Inspection, AnIsolatedLeaderStillBelievesThatItLeads) {
  split_the_brain();
  EXPECT_TRUE(says(run("status --as broker:1"), "split brain: the leader is 2"));
  EXPECT_EQ(json("status --as broker:1")["partitions"][0]["log_end"], 2);
  EXPECT_EQ(json("status --as broker:3")["partitions"][0]["leader"], 2);
  EXPECT_TRUE(says(run("status"), "1 still acts as leader"));
}

TEST_F(Inspection, AnIsolatedControllerStillBelievesThatItIsOne) {
  const auto old = json("status")["controller"].dump();
  run("fault isolate controller");
  run("wait controller --not " + old);
  EXPECT_TRUE(says(run("status --as broker:" + old), "split brain: the controller is broker:"));
}

TEST_F(Inspection, StatusShowsReassignmentsAndMailboxes) {
  cluster_.create_topic("moving", {{1, 2}});
  run("fault kill broker:3");
  run("wait isr orders-0 --size 2");
  kafka::AlterPartitionReassignmentsRequest move{.topics = {{.name = "moving"}}};
  move.topics[0].partitions.push_back({.index = 0, .replicas = {{NodeId{1}, NodeId{3}}}});
  cluster_.call(1, move);
  EXPECT_TRUE(says(run("status"), "reassigning: adding 3, removing 2"));
  const auto status = json("status --reassigning");
  EXPECT_EQ(status["partitions"].size(), 1);
  EXPECT_GT(status["mailboxes"]["control"]["taken"], 0);
  EXPECT_GT(status["mailboxes"]["data"]["taken"], 0);
}

TEST_F(Inspection, WhatNamesNothingIsRefused) {
  run("fault kill broker:3");
  run("wait controller --not 3");
  EXPECT_EQ(run("explain orders-1"), "there is no partition 'orders-1'");
  EXPECT_EQ(run("log absent-0"), "there is no partition 'absent-0'");
  EXPECT_EQ(run("status --as broker:9"), "there is no broker:9");
  EXPECT_EQ(run("status --as broker:3"), "broker:3 does not answer; it is down");
  EXPECT_TRUE(says(run("status --as 3"), "such as broker:2"));
  EXPECT_TRUE(says(run("events --kind elections"), "the kinds are node, fault"));
  EXPECT_TRUE(says(run("requests --api Produse --json"), "did you mean Produce?"));
}

InspectedLog log_of(std::vector<EpochSpan> epochs, int leads_in = -1) {
  const auto start = epochs.empty() ? 0 : epochs.front().start;
  const auto end = epochs.empty() ? 0 : epochs.back().end;
  return {.leads = leads_in >= 0,
          .leader_epoch = LeaderEpoch{leads_in},
          .start = start,
          .end = end,
          .epochs = std::move(epochs)};
}

TEST(Divergence, BeginsWhereEpochsDifferAndNotWhereALogIsOnlyShorter) {
  constexpr LeaderEpoch first{0};
  constexpr LeaderEpoch second{1};
  constexpr LeaderEpoch third{2};
  const auto leader = log_of({{first, 5, 10}, {third, 10, 20}}, 2);
  EXPECT_EQ(find_divergence(leader, leader), std::nullopt);
  EXPECT_EQ(find_divergence(log_of({}), leader), std::nullopt);
  EXPECT_EQ(find_divergence(log_of({{first, 0, 3}}), leader), std::nullopt);
  EXPECT_EQ(find_divergence(log_of({{first, 0, 10}, {third, 10, 25}}), leader), std::nullopt);
  EXPECT_EQ(find_divergence(log_of({{first, 0, 12}}), leader), 10);
  EXPECT_EQ(find_divergence(log_of({{first, 0, 7}, {second, 7, 9}}), leader), 7);
  EXPECT_EQ(find_divergence(log_of({{first, 0, 4}}), log_of({}, 1)), 0);
}

}  // namespace
}  // namespace understudy
