// What librdkafka sees of each kind of fault on the live runtime.
#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using RdKafka::ERR_NO_ERROR;
using Clock = std::chrono::steady_clock;

class LiveFaults : public RunningCluster {
 protected:
  [[nodiscard]] rdkafka::Producer idempotent_producer() const {
    return {bootstrap(), topic, {{"enable.idempotence", "true"}, {"linger.ms", "0"}, {"retry.backoff.ms", "10"}}};
  }

  void send(rdkafka::Producer& producer, const std::string& prefix, int count = 20) {
    for (const auto& record : numbered(prefix, count)) producer.send(written_.emplace_back(record));
  }

  void expect_each_record_once(rdkafka::Producer& producer) {
    producer.settle();
    for (const auto& delivery : producer.deliveries()) ASSERT_EQ(delivery.error, ERR_NO_ERROR);
    command("wait healthy");
    EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(), written_);
  }

 private:
  rdkafka::Records written_;
};

TEST_P(LiveFaults, AnIdempotentProducerOutlastsAPausedAStoppedAndAnExpiredLeader) {
  create_topic();
  auto producer = idempotent_producer();
  send(producer, "first ");
  producer.settle();
  command("fault pause leader:orders-0");
  send(producer, "paused ");
  command("wait leader orders-0 --not 1");
  command("heal");
  producer.settle();
  command("wait healthy");
  for (const std::string kind : {"stop", "expire-session", "disconnect"}) {
    send(producer, "before " + kind);
    command("fault " + kind + " leader:orders-0");
    send(producer, "after " + kind);
    producer.settle();
    command("heal");
    command("wait healthy");
  }
  expect_each_record_once(producer);
}

TEST_P(LiveFaults, WritesWaitOutCutsHoldsAndAStalledDisk) {
  create_topic();
  auto producer = idempotent_producer();
  send(producer, "first ");
  producer.settle();
  int id = 0;
  for (const std::string fault : {"cut clients broker:1", "cut broker:1 clients --one-way", "cut broker:1 broker:2",
                                  "hold broker:1 all --message FollowerFetchReply", "slow broker:1 clients --delay 1h",
                                  "disk broker:1 --slow --delay 1h"}) {
    command("fault " + fault);
    // More than the link to clients keeps for one connection.
    send(producer, fault + std::string(id == 0 ? 200'000 : 0, ' '));
    command("wait fired " + std::to_string(++id));
    command(fault.starts_with("hold") ? "heal --discard" : "heal");
    producer.settle();
  }
  expect_each_record_once(producer);
}

TEST_P(LiveFaults, SlowLinksAndDisksTakeAtLeastTheirTime) {
  create_topic();
  auto producer = idempotent_producer();
  send(producer, "first ");
  producer.settle();
  for (const std::string fault : {"slow clients all --delay 50ms", "slow broker:1 broker:3 --delay 50ms --jitter 5ms",
                                  "disk broker:2 --slow --delay 100ms"}) {
    command("fault " + fault);
    const auto began = Clock::now();
    send(producer, fault, 1);
    producer.settle();
    EXPECT_GE(Clock::now() - began, std::chrono::milliseconds(95)) << fault;
    command("heal");
  }
  expect_each_record_once(producer);
}

TEST_P(LiveFaults, ALeaderWithAFullDiskIsReplacedAndComesBack) {
  create_topic();
  auto producer = idempotent_producer();
  send(producer, "first ");
  producer.settle();
  command("fault disk broker:1 --full");
  send(producer, "full ");
  producer.settle();
  command("wait leader orders-0 --not 1");
  command("heal 1");
  expect_each_record_once(producer);
}

TEST_P(LiveFaults, AnEvictedMemberJoinsAgain) {
  create_topic();
  rdkafka::Member member(bootstrap(), "billing", topic, {{"client.id", "app"}, {"heartbeat.interval.ms", "50"}});
  const auto await_rebalances = [&member](int count) {
    const auto deadline = Clock::now() + Process::patience;
    while ((member.rebalances < count || member.partition_count == 0) && Clock::now() < deadline) member.poll();
    return member.rebalances >= count;
  };
  ASSERT_TRUE(await_rebalances(1));
  command("fault evict group:billing --client-id app");
  EXPECT_TRUE(await_rebalances(member.rebalances + 1));
  command("wait group billing --members 1 --after-generation 1");
}

WITH_ONE_LOOP_AND_FOUR(LiveFaults);

}  // namespace
}  // namespace understudy
