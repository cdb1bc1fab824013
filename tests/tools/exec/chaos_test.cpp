// Whole schedules of chaos in the simulator, with the audit checked against what the log really holds.
#include "tools/exec/chaos.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "tests/support/simulated_cluster.hpp"
#include "tools/audit/audit.hpp"
#include "tools/client/producer.hpp"

namespace understudy {
namespace {

constexpr int records = 400;

class ChaosRun {
 public:
  ChaosRun(std::uint64_t seed, const client::ProducerOptions& options) {
    SimulatedCluster cluster(3, {}, seed, {}, {}, &audit);
    cluster.create_topic("idle", {{3, 2, 1}});
    cluster.create_topic("orders");
    cluster.run([&](Script& script) { return write(script, seed, options); });
    cluster.heal();
    cluster.pass(1s);
    const auto leader = cluster.status().partitions_of("orders").front().state.leader;
    for (auto& value : values_of(cluster.fetch(raw(leader), "orders", 0).records)) stored.insert(std::move(value));
  }

  [[nodiscard]] std::int64_t missing() const {
    return std::ranges::count_if(acknowledged, [this](const std::string& value) { return !stored.contains(value); });
  }
  [[nodiscard]] std::int64_t repeated() const {
    return std::ssize(stored) - std::ssize(std::set(stored.begin(), stored.end()));
  }

  Audit audit;
  std::vector<std::string> faults;
  std::vector<std::string> acknowledged;
  std::multiset<std::string> stored;

 private:
  Task<> write(Script& script, std::uint64_t seed, client::ProducerOptions options) {
    const auto spec = co_await cluster_spec(script);
    client::ClientOptions servers;
    for (const auto& broker : spec.brokers) servers.bootstrap.push_back(broker.advertised);
    client::Client client(script, servers);
    client::Producer producer(client, options);
    Chaos chaos(seed, [this](const AppliedFault& fault, const std::string& aim) {
      faults.push_back(fault.text() + " " + aim);
    });
    co_await chaos.prepare(script);
    TaskGroup breaking(script);
    breaking.start_unjoined(chaos.run(script));
    for (int number = 0; number < records; ++number) {
      send(producer, std::to_string(number));
      co_await script.sleep(50ms);
    }
    co_await producer.flush();
  }

  void send(client::Producer& producer, const std::string& value) {
    producer.send({"orders", 0}, {.timestamp = 1'700'000'000'000, .value = Bytes::copy_of(value)},
                  [this, value](const client::Delivery& delivery) {
                    if (!delivery.failure) acknowledged.push_back(value);
                  });
  }
};

TEST(Chaos, TheAuditOfACarelessProducerAgreesWithTheLog) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const ChaosRun run(seed, {.acks = client::Acks::leader, .idempotent = false});
    const auto report = run.audit.report();
    EXPECT_GT(report.lost, 0) << seed;
    EXPECT_GT(report.duplicated, 0) << seed;
    EXPECT_EQ(report.lost, run.missing()) << seed;
    EXPECT_EQ(report.duplicated, run.repeated()) << seed;
  }
}

TEST(Chaos, ACarefulProducerSurvivesEveryFault) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const ChaosRun run(seed, {});
    EXPECT_GT(run.faults.size(), 12U) << seed;
    EXPECT_EQ(std::ssize(run.acknowledged), records) << seed;
    EXPECT_EQ(std::ssize(run.stored), records) << seed;
    EXPECT_EQ(run.missing(), 0) << seed;
    EXPECT_TRUE(run.audit.report().findings.empty()) << audit_text(run.audit.report());
  }
}

TEST(Chaos, ASeedFixesTheScheduleAndItSparesIdleTopics) {
  const auto faults = ChaosRun(1, {}).faults;
  EXPECT_EQ(ChaosRun(1, {}).faults, faults);
  EXPECT_NE(ChaosRun(2, {}).faults, faults);
  for (const auto& fault : faults) EXPECT_EQ(fault.find("idle"), std::string::npos) << fault;
}

}  // namespace
}  // namespace understudy
