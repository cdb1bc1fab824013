// Metrics, health and readiness.
#include <fstream>

#include "runtime/text.hpp"
#include "tests/tools/control/served_cluster.hpp"
#include "tools/control/exposition.hpp"

namespace understudy {
namespace {

class Monitoring : public Control {
 protected:
  std::string scrape() {
    const auto text = HttpCall(cluster_.control, request("GET /metrics")).read_all();
    EXPECT_TRUE(mentions(text, "Content-Type: text/plain; version=0.0.4"));
    return text.substr(text.find("\r\n\r\n") + 4);
  }

  std::optional<double> metric(const std::string& series) {
    const auto text = scrape();
    const auto start = "\nunderstudy_" + series + " ";
    if (!mentions(text, start)) return std::nullopt;
    return std::stod(text.substr(text.find(start) + start.size()));
  }

  // The server keeps an answer for a moment.
  void await_readiness(int status) {
    while (http(request("GET /readyz")).status != status) json({"faults"});
  }
};

TEST_F(Monitoring, AFailoverIsCountedAndTimed) {
  json({"topics", "--create", "--topic", "pair", "--replica-assignment", "1:2"});
  json({"topics", "--delete", "--topic", "orders|lonely"});
  json({"wait", "healthy"});
  EXPECT_EQ(metric("under_replicated_partitions"), 0);
  json({"fault", "kill", "broker:1"});
  json({"wait", "leader", "pair-0", "--not", "1"});
  EXPECT_EQ(metric("leader_election_seconds_count"), 1);
  EXPECT_EQ(metric(R"(failover_seconds_bucket{le="+Inf"})"), 1);
  EXPECT_GT(metric("failover_seconds_sum"), metric("leader_election_seconds_sum"));
  EXPECT_EQ(metric("under_replicated_partitions"), 1);
  EXPECT_EQ(metric("preferred_replica_imbalance"), 1);
  EXPECT_EQ(metric("isr_shrinks_total"), 1);
  EXPECT_EQ(metric(R"(broker_up{broker="1"})"), 0);
  EXPECT_EQ(metric(R"(broker_leaders{broker="2"})"), 1);

  json({"fault", "kill", "broker:2"});
  json({"wait", "offline", "pair-0"});
  EXPECT_EQ(metric("offline_partitions"), 1);
  EXPECT_EQ(metric("unclean_leader_elections_total"), 0);
  json({"configs", "--alter", "--topic", "pair", "--add-config", "unclean.leader.election.enable=true"});
  json({"heal", "1"});
  json({"wait", "leader", "pair-0"});
  EXPECT_EQ(metric("unclean_leader_elections_total"), 1);
  json({"heal"});
  json({"wait", "healthy"});
  EXPECT_GE(metric("isr_expands_total"), 1);
}

TEST_F(Monitoring, RequestsAndLagAreMeasured) {
  const auto leader = json({"status", "--topic", "orders"})["partitions"][0]["leader"].dump();
  json({"fault", "error", "--api", "Produce", "--code", "NOT_ENOUGH_REPLICAS", "--count", "1"});
  json({"produce", "--topic", "orders", "--count", "10"});
  json({"groups", "--reset-offsets", "--group", "billing", "--topic", "orders", "--to-offset", "3", "--execute"});
  const auto labels = R"({broker=")" + leader + R"(",api="Produce")";
  EXPECT_GE(metric("request_seconds_count" + labels + "}"), 2);
  EXPECT_EQ(metric("request_errors_total" + labels + R"(,error="NOT_ENOUGH_REPLICAS"})"), 1);
  json({"wait", "healthy"});
  EXPECT_EQ(metric(R"(consumer_group_lag{group="billing",topic="orders",partition="0"})"), 7);
  EXPECT_EQ(http(request("GET /v1/group?id=billing")).body["partitions"].dump(),
            R"([{"topic":"orders","partition":0,"committed":3,"high_watermark":10,"lag":7}])");
  EXPECT_EQ(http(request("GET /v1/group?id=absent")).status, 409);
}

TEST_F(Monitoring, ADeadClusterIsAliveButNotReadyAndReportsNoPartitions) {
  EXPECT_EQ(http(request("GET /readyz")).status, 200);
  json({"fault", "kill", "all"});
  await_readiness(503);
  EXPECT_TRUE(HttpCall(cluster_.control, request("HEAD /healthz")).read_all().starts_with("HTTP/1.1 200"));
  EXPECT_EQ(metric("active_controllers"), 0);
  EXPECT_EQ(metric("offline_partitions"), std::nullopt);
  json({"heal"});
  await_readiness(200);
}

TEST_F(Monitoring, TheManualListsExactlyTheSeriesServed) {
  std::set<std::string> served;
  const auto text = scrape();
  for (const auto line : split(text, '\n')) {
    if (line.starts_with("# TYPE ")) served.emplace(split_words(line)[2]);
  }
  std::set<std::string> listed;
  std::ifstream manual(UNDERSTUDY_SOURCE_DIR "/docs/metrics.md");
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("| `")) line.erase(0, 3);
    if (line.starts_with("understudy_")) listed.insert(line.substr(0, line.find_first_of("`{")));
  }
  EXPECT_EQ(listed, served);
}

TEST(Exposition, AClientsNameCannotForgeASample) {
  Exposition out;
  out.family("lag", "gauge", "Lag.");
  out.sample(3, {{"group", "a\"} 1\nb\\\xff"}});
  EXPECT_TRUE(std::move(out).text().ends_with("\nunderstudy_lag{group=\"a\\\"} 1\\nb\\\\\xef\xbf\xbd\"} 3"));
}

}  // namespace
}  // namespace understudy
