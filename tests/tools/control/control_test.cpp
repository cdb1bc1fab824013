// The commands that operate a running cluster, and the HTTP calls behind them.
#include <gtest/gtest.h>

#include "actors/cluster/fault_options.hpp"
#include "tests/tools/control/served_cluster.hpp"
#include "tools/commands/command.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

TEST_F(Control, AKilledLeaderIsReplacedAndHealed) {
  const auto leader = json({"status", "--topic", "orders"})["partitions"][0]["leader"];
  EXPECT_EQ(json({"fault", "kill", "leader:orders-0"}), (Json{{"id", 1}, {"nodes", {leader}}}));
  EXPECT_NE(json({"wait", "leader", "orders-0", "--not", leader.dump()})["partitions"][1]["leader"], leader);
  json({"wait", "isr", "orders-0", "--size", "2"});
  EXPECT_EQ(json({"status", "--under-replicated", "--topic", "orders"})["partitions"].size(), 1);
  EXPECT_EQ(cluster_.run({"heal", "1"}).out, "healed fault 1: kill broker:" + leader.dump() + " (fired once)\n");
  json({"wait", "healthy"});
  EXPECT_EQ(json({"status", "--under-replicated"})["partitions"].size(), 0);
}

TEST_F(Control, AStreamOfEventsGoesOnUntilTheClusterStops) {
  const HttpCall stream(cluster_.control, request("GET /v1/events?follow=true&kind=fault%2Cheal"));
  EXPECT_TRUE(mentions(stream.read_all("\r\n\r\n"), "application/x-ndjson"));
  json({"fault", "isolate", "broker:2"});
  EXPECT_EQ(Json::parse(stream.read_all("\n"))["node"], "broker:2");
  json({"heal"});
  EXPECT_EQ(Json::parse(stream.read_all("\n"))["kind"], "heal");
  EXPECT_EQ(cluster_.stop().status, 0);
  EXPECT_TRUE(mentions(stream.read_all(), "the cluster stopped"));
}

TEST_F(Control, AMalformedQueryIsRefused) {
  for (const std::string target :
       {"events?sinse=1", "events?since=-1", "events?since=1&since=2", "events?topic=%4", "events?follow=maybe",
        "events?wait=soon", "log?partition=orders-0&limit=1001", "explain"}) {
    EXPECT_EQ(http(request("GET /v1/" + target)).status, 400) << target;
  }
}

TEST_F(Control, AnOfflinePartitionShowsUnknownOffsets) {
  json({"fault", "power-cut", "leader:lonely-0"});
  json({"wait", "offline", "lonely-0"});
  const auto offline = json({"status", "--offline"})["partitions"];
  ASSERT_EQ(offline.size(), 1);
  EXPECT_EQ(offline[0]["leader"], -1);
  EXPECT_TRUE(offline[0]["high_watermark"].is_null());
  EXPECT_TRUE(mentions(cluster_.run({"status"}).out, "unknown"));
}

TEST_F(Control, AWaitThatTimesOutSaysWhatItSaw) {
  json({"fault", "isolate", "broker:2"});
  const auto result = cluster_.run({"wait", "healthy", "--timeout", "20ms"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err, "understudy: timed out: broker:2 is isolated (waited 20ms)\n");
  EXPECT_TRUE(mentions(result.out, "fault 1: isolate broker:2")) << result.out;
  EXPECT_EQ(http(request("POST /v1/wait", R"({"condition":"healthy","timeout":"0s"})")).status, 408);
}

TEST_F(Control, ATargetThatNamesNothingFailsAndAMalformedOneIsWrongUsage) {
  const std::vector<std::pair<Words, int>> cases = {
      {{"fault", "kill", "broker:9"}, 1},
      {{"fault", "start", "broker:1"}, 1},
      {{"heal", "7"}, 1},
      {{"status", "--topic", "absent"}, 1},
      {{"fault", "kil", "broker:1"}, 2},
      {{"fault", "kill"}, 2},
      {{"fault", "kill", "broker:1", "broker:2"}, 2},
      {{"fault", "kill", "broker:1", "--for", "5"}, 2},
      {{"wait", "leader"}, 2},
      {{"wait", "healthy", "--size", "2"}, 2},
      {{"statsu"}, 2},
  };
  for (const auto& [words, status] : cases) {
    const auto result = cluster_.run(words);
    EXPECT_EQ(result.status, status) << result.err;
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }
  json({"wait", "healthy", "--timeout", "0s"});
}

TEST_F(Control, AFaultMeansTheSameFromTheCommandLineAndOverHttp) {
  const auto typed = cluster_.run({"fault", "slow", "leader:lonely-0", "clients", "--one-way", "--bandwidth", "1KB"});
  const auto posted =
      http(request("POST /v1/faults",
                   R"({"kind":"slow","target":"leader:lonely-0","peer":"clients","one_way":true,"bandwidth":1000})"));
  EXPECT_EQ(posted.body["peers"], Json::array({"clients"}));
  const auto text = "slow broker:" + posted.body["nodes"][0].dump() + " clients --one-way --bandwidth 1000";
  EXPECT_EQ(typed.out, "fault 1: " + text + "\n");
  EXPECT_EQ(cluster_.run({"fault", "clock", "all", "--skew", "-5m"}).out,
            "fault 3: clock all --skew=-5m (zookeeper, broker:1, broker:2, broker:3)\n");
  json({"heal", "1"});
  const auto faults = json({"faults"})["faults"];
  ASSERT_EQ(faults.size(), 3);
  EXPECT_EQ(faults[0]["in_force"], false);
  EXPECT_EQ(faults[1]["text"], text);
  EXPECT_TRUE(mentions(cluster_.run({"faults"}).out, "1   ended     0      " + text));
}

TEST_F(Control, AWaitSeesAFaultFireAndResetHealsIt) {
  json({"fault", "hold", "broker:2", "zookeeper", "--message", "zkheartbeat"});
  json({"wait", "fired", "1"});
  json({"wait", "reassigned"});
  json({"fault", "pause", "broker:3"});
  EXPECT_TRUE(mentions(cluster_.run({"status"}).out, "up, paused"));
  EXPECT_EQ(http(request("DELETE /v1/faults/2", R"({"discard":true})")).status, 409);
  EXPECT_EQ(http(request("POST /v1/wait", R"({"condition":"fired 3"})")).status, 409);
  EXPECT_EQ(http(request("POST /v1/faults", R"({"kind":"pause","target":"all","one_way":true})")).status, 400);
  EXPECT_EQ(cluster_.run({"wait", "fired"}).status, 2);
  json({"reset"});
  EXPECT_EQ(json({"wait", "healthy", "--timeout", "0s"})["faults"].size(), 0);
}

TEST_F(Control, OpenApiDescribesEveryKindOfFaultAndOption) {
  const auto schemas = http(request("GET /v1/openapi.json")).body["components"]["schemas"];
  auto kinds = Json::array();
  for (const auto& kind : fault_kinds()) kinds.push_back(kind.name);
  EXPECT_EQ(schemas["FaultKind"]["enum"], kinds);
  Words keys{"kind"};
  for (const auto& option : fault_options()) std::ranges::replace(keys.emplace_back(option.name), '-', '_');
  Words described;
  for (const auto& [key, schema] : schemas["NewFault"]["properties"].items()) described.push_back(key);
  EXPECT_EQ(described, keys);
}

TEST_F(Control, FaultsWorkOverHttp) {
  const auto applied = http(request("POST /v1/faults", R"({"kind":"kill","target":"all","for":"1h"})"));
  EXPECT_EQ(applied.body.dump(), R"({"id":1,"nodes":["zookeeper",1,2,3]})");
  EXPECT_TRUE(http(request("GET /v1/cluster")).body["controller"].is_null());
  EXPECT_EQ(http(request("DELETE /v1/faults/1")).status, 200);
  EXPECT_EQ(http(request("POST /v1/wait", R"({"condition":"isr orders-0 --size 3"})")).status, 200);
}

TEST_F(Control, BadCallsGetJsonErrorsAndChangeNothing) {
  const std::string kill = R"({"kind":"kill","target":"all"})";
  const std::vector<std::pair<std::string, int>> cases = {
      {request("POST /v1/faults", kill, "Host: evil.example\r\nConnection: close\r\n"), 403},
      {request("POST /v1/faults", kill, "Host: localhost\r\nOrigin: http://evil.example\r\nConnection: close\r\n"),
       403},
      {request("POST /v1/shutdown", "", "Host: localhost\r\nOrigin: null\r\nConnection: close\r\n"), 403},
      {request("POST /v1/faults", "{"), 400},
      {request("POST /v1/faults", std::string(60'000, '[')), 400},
      {request("POST /v1/faults", R"({"kind":"kill","target":2})"), 400},
      {request("POST /v1/faults", R"({"kind":"kill","target":"all","fro":"1s"})"), 400},
      {request("POST /v1/faults", R"({"kind":"kill","target":"rack:none"})"), 409},
      {request("POST /v1/faults", std::string(100'000, ' ') + kill), 413},
      {request("POST /v1/wait", R"({"condition":"--help"})"), 400},
      {request("DELETE /v1/faults/"), 400},
      {request("DELETE /v1/faults/9"), 404},
      {request("GET /\xff"), 404},
      {request("GET /v1/shutdown"), 405},
      {request("GET /v1/cluster", "", "X: " + std::string(10'000, 'x') + "\r\n"), 431},
      {std::string(20, '\0') + "\r\n\r\n", 400},
  };
  for (const auto& [bytes, status] : cases) {
    const auto answer = http(bytes);
    EXPECT_EQ(answer.status, status) << bytes.substr(0, 150);
    EXPECT_TRUE(answer.body.contains("error"));
  }
  json({"wait", "healthy", "--timeout", "0s"});
}

TEST_F(Control, AConnectionCarriesSeveralCalls) {
  const HttpCall call(cluster_.control,
                      request("DELETE /v1/faults", "", "Host: [::1]:1\r\n") + request("GET /v1/cluster"));
  const auto text = call.read_all();
  EXPECT_TRUE(mentions(text, "\"healed\"") && mentions(text, "\"brokers\"")) << text;
}

TEST_F(Control, AWaitEndsWhenItsCallerOrTheClusterGoes) {
  const auto endless = request("POST /v1/wait", R"({"condition":"offline orders-0","timeout":"1d"})");
  const HttpCall patient(cluster_.control, endless);
  const HttpCall abandoned(cluster_.control, endless);
  abandoned.hang_up();
  EXPECT_EQ(abandoned.answer().status, 408);
  EXPECT_EQ(cluster_.run({"down"}).status, 0);
  EXPECT_EQ(patient.answer().status, 503);
  EXPECT_EQ(cluster_.process.wait().status, 0);
}

TEST_F(Control, EveryDescribedCallExists) {
  const auto paths = http(request("GET /v1/openapi.json")).body["paths"];
  EXPECT_TRUE(paths.contains("/v1/cluster"));
  for (const auto& [path, calls] : paths.items()) {
    Words methods;
    for (const auto& [method, description] : calls.items()) methods.push_back(method);
    const auto answer = http(request("PUT " + path));
    EXPECT_EQ(answer.status, 405);
    EXPECT_TRUE(lower_case(answer.body.value("error", "")).ends_with(" takes " + join(methods, " or "))) << answer.body;
  }
}

TEST(Help, BashCompletesCommandsAndTheirOptions) {
  const auto complete = [](const Words& typed) {
    const auto* script = R"(source <("$0" completion bash); COMP_WORDS=(understudy "$@"); COMP_CWORD=$#
                            _understudy; echo "${COMPREPLY[@]}")";
    return run_process(Words{"bash", "-c", script, UNDERSTUDY_PROGRAM} + typed).out;
  };
  EXPECT_EQ(complete({"fa"}), "fault faults\n");
  EXPECT_EQ(complete({"up", "--tls", "--ep"}), "--ephemeral\n");
  EXPECT_EQ(complete({"fault", "iso"}), "isolate\n");
  EXPECT_EQ(complete({"wait", "l"}), "leader lag\n");
  EXPECT_EQ(complete({"up", "--mode", ""}), "zookeeper kraft\n");
  EXPECT_EQ(complete({"status", "--con"}), "--control\n");
  EXPECT_EQ(complete({"status", "--ep"}), "\n");
  EXPECT_EQ(run_understudy({"completion", "csh"}).status, 2);
}

TEST(Help, EveryCommandHasExamples) {
  const auto overview = run_understudy({"--help"});
  EXPECT_EQ(overview.status, 0);
  for (const auto& entry : command_list()) {
    const std::string name(entry.name);
    const auto help = run_understudy({name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(mentions(overview.out, "  " + name + " ")) << name;
    EXPECT_TRUE(mentions(help.out, "  understudy " + name)) << help.out;
  }
}

}  // namespace
}  // namespace understudy
