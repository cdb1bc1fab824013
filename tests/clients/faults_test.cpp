// What librdkafka sees when brokers, disks or the whole process fail.
#include <future>
#include <random>

#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using RdKafka::ERR_NO_ERROR;

using Replication = RunningCluster;

TEST_P(Replication, AcksAllIsRefusedWithTwoOfThreeBrokersDown) {
  create_topic();
  rdkafka::Producer producer(broker(1), topic, {{"retries", "0"}});
  const auto before = numbered("three up ", 10);
  ASSERT_EQ(producer.write(before), ERR_NO_ERROR);

  command("fault kill broker:3");
  command("wait isr orders-0 --size 2");
  const auto during = numbered("two up ", 10);
  ASSERT_EQ(producer.write(during), ERR_NO_ERROR);

  command("fault kill broker:2");
  command("wait isr orders-0 --size 1");
  EXPECT_EQ(producer.write(numbered("refused ", 10)), RdKafka::ERR_NOT_ENOUGH_REPLICAS);
  const auto unsafe = numbered("acks=1 ", 10);
  EXPECT_EQ(rdkafka::Producer(broker(1), topic, {{"acks", "1"}}).write(unsafe), ERR_NO_ERROR);

  command("heal");
  command("wait healthy");
  const auto after = numbered("healed ", 10);
  ASSERT_EQ(producer.write(after), ERR_NO_ERROR);
  EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(), joined(joined(before, during), joined(unsafe, after)));
}

TEST_P(Replication, AnIsolatedLeadersAcks1RecordsAreTruncatedWhenItReturns) {
  create_topic();
  // This producer learns that broker 1 leads, and gets no reason to ask again.
  rdkafka::Producer stale(broker(1), topic, {{"acks", "1"}, {"retries", "0"}});
  const auto first = numbered("first ", 1);
  ASSERT_EQ(stale.write(first), ERR_NO_ERROR);
  const auto committed = numbered("committed ", 99);
  ASSERT_EQ(rdkafka::Producer(bootstrap(), topic).write(committed), ERR_NO_ERROR);

  command("fault isolate broker:1");
  ASSERT_EQ(stale.write(numbered("lost ", 20)), ERR_NO_ERROR);
  EXPECT_EQ(stale.deliveries().back().offset, 119);
  command("wait leader orders-0 --not 1");
  const auto replacing = numbered("replacing ", 5);
  ASSERT_EQ(rdkafka::Producer(broker(2), topic).write(replacing), ERR_NO_ERROR);

  command("heal");
  command("wait healthy");
  const auto expected = joined(joined(first, committed), replacing);
  EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(), expected);

  // Only by leading again does broker 1 show its own log.
  command("fault kill broker:2");
  command("wait leader orders-0 --not 2");
  command("wait leader orders-0 --not 3");
  const auto last = numbered("last ", 1);
  ASSERT_EQ(rdkafka::Producer(broker(1), topic).write(last), ERR_NO_ERROR);
  EXPECT_EQ(rdkafka::Consumer(broker(1), topic).read(), joined(expected, last));
}

WITH_ONE_LOOP_AND_FOUR(Replication);

class Durability : public RunningCluster {
 protected:
  static constexpr std::int32_t partitions = 3;

  void SetUp() override {
    RunningCluster::SetUp();
    create_topic("--partitions 3 --replication-factor 3 --config internal.segment.bytes=1000000");
  }

  [[nodiscard]] rdkafka::Producer idempotent_producer() const {
    return {bootstrap(), topic, {{"enable.idempotence", "true"}, {"linger.ms", "0"}, {"batch.num.messages", "5"}}};
  }

  // Returns with many records still on their way. A few are large, since those take another path to the disk.
  void start_writing(rdkafka::Producer& producer) {
    constexpr std::size_t in_flight = 200;
    const auto count = 2 * in_flight + random_() % 500;
    for (std::size_t sent = 0; sent < count; ++sent) {
      producer.settle(in_flight);
      const std::string padding(random_() % 200 == 0 ? 300'000 : random_() % 200, ' ');
      producer.send({.value = std::to_string(next_number_++) + padding}, static_cast<std::int32_t>(sent % partitions));
    }
  }

  // Gives the number of records that were not acknowledged.
  std::size_t note_acknowledged(const rdkafka::Producer& producer) {
    const auto before = acknowledged_.size();
    std::ranges::copy_if(producer.deliveries(), std::back_inserter(acknowledged_),
                         [](const auto& delivery) { return delivery.error == ERR_NO_ERROR; });
    return producer.deliveries().size() - (acknowledged_.size() - before);
  }

  void expect_nothing_lost_doubled_or_reordered() {
    ASSERT_FALSE(acknowledged_.empty());
    rdkafka::Consumer consumer(bootstrap(), topic);
    for (std::int32_t partition = 0; partition < partitions; ++partition) {
      SCOPED_TRACE(partition);
      const auto log = consumer.read(partition);
      for (std::int64_t previous = -1; const auto& record : log) {
        const auto number = std::stoll(record.value.value_or(""));
        ASSERT_GT(number, std::exchange(previous, number));
      }
      for (const auto& delivery : acknowledged_) {
        if (delivery.partition != partition) continue;
        ASSERT_LT(delivery.offset, std::ssize(log));
        ASSERT_TRUE(log.at(static_cast<std::size_t>(delivery.offset)).value == delivery.value) << delivery.offset;
      }
    }
  }

 private:
  std::minstd_rand random_{static_cast<unsigned>(GetParam())};
  std::int64_t next_number_ = 0;
  std::vector<rdkafka::Delivery> acknowledged_;
};

TEST_P(Durability, KillingTheProcessDuringWritesFiftyTimesLosesNoAcknowledgedRecord) {
  std::size_t interrupted = 0;
  for (int round = 0; round < 50; ++round) {
    auto producer = idempotent_producer();
    start_writing(producer);
    stop(SIGKILL);
    producer.give_up();
    interrupted += note_acknowledged(producer);
    start();
  }
  EXPECT_GT(interrupted, 0) << "no kill came during a write";
  command("wait healthy");
  expect_nothing_lost_doubled_or_reordered();
}

// By the end no broker has any file that it started with.
TEST_P(Durability, DeletingEachBrokersDirectoryInTurnLosesNoAcknowledgedRecord) {
  for (const auto* name : {"broker-1", "broker-2", "broker-3"}) {
    SCOPED_TRACE(name);
    {
      auto producer = idempotent_producer();
      start_writing(producer);
      producer.settle();
      ASSERT_EQ(note_acknowledged(producer), 0);
    }
    stop();
    ASSERT_GT(std::filesystem::remove_all(std::filesystem::path(data()) / name), 1);
    start();
    command("wait healthy");
    expect_nothing_lost_doubled_or_reordered();
  }
}

TEST_P(Durability, APowerCutOfEveryNodeDuringWritesLosesAndDoublesNothing) {
  auto producer = idempotent_producer();
  for (int round = 0; round < 5; ++round) {
    // The command takes milliseconds to start, and the writes must outlast that.
    auto cut = std::async(std::launch::async, [this] {
      command("fault power-cut all");
      command("heal");
    });
    while (cut.wait_for(std::chrono::seconds(0)) != std::future_status::ready) start_writing(producer);
    cut.get();
    command("wait healthy");
  }
  producer.settle();
  ASSERT_EQ(note_acknowledged(producer), 0);
  expect_nothing_lost_doubled_or_reordered();
}

WITH_ONE_LOOP_AND_FOUR(Durability);

}  // namespace
}  // namespace understudy
