// The calls that the dashboard needs. tests/clients/dashboard_test.py drives the page itself.
#include <filesystem>

#include "tests/tools/control/served_cluster.hpp"

namespace understudy {
namespace {

class DashboardRoutes : public Control {
 protected:
  Answer simulate(const std::string& scenario) {
    return http(request("POST /v1/simulations", Json{{"scenario", scenario}}.dump()));
  }
};

TEST_F(DashboardRoutes, ThePageComesWithItsPolicy) {
  const auto page = HttpCall(cluster_.control, request("GET /")).read_all();
  EXPECT_TRUE(mentions(page, "Content-Security-Policy: default-src 'none'") && mentions(page, "<title>")) << page;
  EXPECT_TRUE(mentions(HttpCall(cluster_.control, request("GET /dashboard/main.js")).read_all(), "text/javascript"));
  for (const std::string path : {"/dashboard/absent.js", "/dashboard/../v1/cluster", "/main.js"}) {
    EXPECT_EQ(http(request("GET " + path)).status, 404) << path;
  }
}

TEST_F(DashboardRoutes, AnEarlierElectionIsExplainedByItsEpoch) {
  const auto replicas = json({"status", "--topic", "orders"})["partitions"][0]["replicas"];
  json({"prefer", "orders-0", replicas[1].dump()});
  json({"prefer", "orders-0", replicas[2].dump()});
  const auto events = http(request("GET /v1/events?kind=election&partition=orders-0")).body["events"];
  ASSERT_EQ(events.size(), 2);
  const auto explain = "GET /v1/explain?partition=orders-0&epoch=";
  const auto first = http(request(explain + events[0]["leader_epoch"].dump())).body;
  EXPECT_EQ(first["election"]["leader"], replicas[1]);
  EXPECT_EQ(first["leader"], replicas[2]);
  EXPECT_TRUE(http(request(explain + std::string("99"))).body["election"].is_null());
}

TEST_F(DashboardRoutes, APartitionIsReassigned) {
  const auto reassign = [this](const char* body) { return http(request("POST /v1/reassign", body)).status; };
  EXPECT_EQ(reassign(R"({"partition":"lonely-0","replicas":[3,1]})"), 200);
  EXPECT_EQ(json({"wait", "reassigned"})["partitions"][0]["replicas"].dump(), "[3,1]");
  EXPECT_EQ(reassign(R"({"partition":"lonely-0","replicas":[1,1]})"), 409);
  EXPECT_EQ(reassign(R"({"partition":"lonely-0","replicas":[9]})"), 409);
  EXPECT_EQ(reassign(R"({"partition":"lonely-7","replicas":[1]})"), 409);
  EXPECT_EQ(reassign(R"({"partition":"lonely-0","replicas":[]})"), 400);
}

TEST_F(DashboardRoutes, ZnodesAreShownButNotThoseWithSecrets) {
  const auto znode = [this](const std::string& path) { return http(request("GET /v1/znode?path=" + path)); };
  EXPECT_EQ(znode("/brokers/ids").body["children"].dump(), R"(["1","2","3"])");
  EXPECT_EQ(znode("/controller").body["ephemeral"], true);
  EXPECT_TRUE(mentions(znode("/controller").body["data"], "brokerid"));
  json({"configs", "--alter", "--broker", "1", "--add-config", "min.insync.replicas=1"});
  const auto settings = znode("/config/brokers/1").body;
  EXPECT_TRUE(settings["hidden"] == true && settings["data"].is_null()) << settings;
  EXPECT_EQ(znode("/config//brokers/1").status, 400);
  EXPECT_EQ(znode("/absent").status, 409);
  json({"fault", "kill", "zookeeper"});
  EXPECT_EQ(znode("/").status, 409);
}

TEST_F(DashboardRoutes, SteppingThroughASeedDoesNotChangeIt) {
  auto stepped = http(request("POST /v1/simulations", R"({"seed":7,"mode":"kraft"})")).body;
  const auto plain = Json::parse(run_understudy({"simulate", "--seed", "7", "--mode", "kraft", "--json"}).out);
  EXPECT_EQ(stepped["trace_hash"], plain["trace_hash"]);
  EXPECT_GT(stepped["steps"].size(), 5);
  EXPECT_EQ(stepped["steps"].back()["cluster"]["mode"], "kraft");
}

TEST_F(DashboardRoutes, AScenarioGivesTheClusterAfterEachLineUpToItsFailure) {
  auto run = simulate(
                 "topics --create --topic t --replica-assignment 1:2\nfault kill broker:1\n"
                 "wait leader t-0 --not 1\nexpect lost 5\nheal")
                 .body;
  EXPECT_TRUE(run["failure"].get<std::string>().starts_with("line 4: ")) << run["failure"];
  ASSERT_EQ(run["steps"].size(), 5);
  EXPECT_EQ(run["steps"][1]["cluster"]["partitions"][0]["leader"], 1);
  EXPECT_EQ(run["steps"][3]["cluster"]["partitions"][0]["leader"], 2);
  EXPECT_EQ(run["steps"][2]["explanations"].size() + run["steps"][3]["explanations"].size(), 1);
  EXPECT_EQ(json({"faults"})["faults"].size(), 0);
  EXPECT_TRUE(mentions(simulate("\nfault kil all").body["error"], "line 2: "));
}

TEST_F(DashboardRoutes, AScenarioCannotReadOrWriteFiles) {
  const auto written = std::filesystem::path(testing::TempDir()) / ("understudy-" + std::to_string(::getpid()));
  for (const auto& line : {"save " + written.string(), std::string("up --config " UNDERSTUDY_SOURCE_DIR "/LICENSE")}) {
    const auto answer = simulate(line).body.dump();
    EXPECT_TRUE(mentions(answer, "cannot use files")) << answer.substr(0, 200);
  }
  EXPECT_FALSE(std::filesystem::exists(written));
}

TEST_F(DashboardRoutes, ALongSimulationHoldsUpNothingAndEndsWithItsCaller) {
  const auto endless = request("POST /v1/simulations", R"({"scenario":"up --brokers 100\nsleep 23h"})");
  const HttpCall first(cluster_.control, endless);
  json({"produce", "--topic", "orders", "--count", "1"});
  EXPECT_EQ(simulate("heal").status, 503);
  first.hang_up();
  EXPECT_EQ(first.answer().status, 409);
  EXPECT_EQ(simulate("heal").status, 200);
}

}  // namespace
}  // namespace understudy
