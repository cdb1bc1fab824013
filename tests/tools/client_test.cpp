// The Kafka client, against a simulated cluster.
#include <gtest/gtest.h>

#include "tests/support/simulated_cluster.hpp"
#include "tools/client/admin.hpp"
#include "tools/client/consumer.hpp"
#include "tools/client/producer.hpp"

namespace understudy::client {
namespace {

// Topic "orders" has one partition, which broker 1 leads.
class KafkaClient : public testing::Test {
 protected:
  KafkaClient() {
    cluster_.create_topic("orders");
    ClientOptions options{.request_timeout = 1s};
    for (const auto& broker : cluster_.status().brokers) options.bootstrap.push_back(broker.address);
    cluster_.run([&](Script& script) -> Task<> {
      client_.emplace(script, options);
      co_await client_->await_topic("orders", Instant::max());
    });
  }

  void send(Producer& producer, const std::string& value) {
    producer.send(orders_, {.value = Bytes::copy_of(value)},
                  [this](const Delivery& each) { deliveries_.push_back(each); });
  }
  void flush(Producer& producer) {
    cluster_.run([&](Script& /*script*/) { return producer.flush(); });
  }
  std::vector<Fetched> poll(Consumer& consumer) {
    std::vector<Fetched> polled;
    cluster_.run([&](Script& /*script*/) -> Task<> { polled = co_await consumer.poll(20s); });
    return polled;
  }
  std::vector<std::string> log() {
    const auto leader = cluster_.status().partitions.at(0).state.leader;
    return values_of(cluster_.fetch(raw(leader), "orders", 0).records);
  }

  SimulatedCluster cluster_{3, {{"unclean.leader.election.enable", "true"}}};
  TopicPartition orders_{"orders", 0};
  std::optional<Client> client_;
  std::vector<Delivery> deliveries_;
};

TEST(PartitionForKey, AgreesWithTheJavaClient) {
  EXPECT_EQ(partition_for_key(as_bytes("21"), INT32_MAX), -973932308 & INT32_MAX);
  EXPECT_EQ(partition_for_key(as_bytes("foobar"), INT32_MAX), -790332482 & INT32_MAX);
  EXPECT_EQ(partition_for_key(as_bytes("abc"), INT32_MAX), 479470107);
}

TEST_F(KafkaClient, AnIdempotentProducerWritesOnceAndInOrderThroughAFailover) {
  Producer producer(*client_, {.batch_bytes = 1});
  std::vector<std::string> values;
  for (int number = 0; number < 200; ++number) send(producer, values.emplace_back(std::to_string(number)));
  cluster_.run([&](Script& script) -> Task<> {
    while (deliveries_.size() < 20) co_await script.sleep(100us);
  });
  cluster_.inject(FaultKind::kill, "broker:1");
  flush(producer);
  EXPECT_EQ(log(), values);
  ASSERT_EQ(deliveries_.size(), values.size());
  EXPECT_EQ(deliveries_.back().offset, 199);
}

TEST_F(KafkaClient, AWriteThatTimesOutIsIndefiniteAndTheProducerGoesOn) {
  Producer producer(*client_, {.delivery_timeout = 500ms});
  send(producer, "first");
  flush(producer);
  cluster_.inject(FaultKind::isolate, "broker:1");
  send(producer, "unsure");
  flush(producer);
  EXPECT_TRUE(deliveries_.at(1).indefinite);
  cluster_.pass(3s);
  cluster_.heal();
  send(producer, "last");
  flush(producer);
  EXPECT_FALSE(deliveries_.at(2).failure);
  EXPECT_EQ(log(), (std::vector<std::string>{"first", "last"}));
}

TEST_F(KafkaClient, AWriteThatWasOnlyRefusedIsDefinite) {
  cluster_.inject(FaultKind::kill, "broker:2,3");
  cluster_.wait({.kind = Condition::Kind::isr, .partition = {"orders", 0}, .size = 1});
  Producer producer(*client_, {.delivery_timeout = 1s});
  send(producer, "refused");
  flush(producer);
  EXPECT_EQ(deliveries_.at(0).failure.code, ErrorCode::not_enough_replicas);
  EXPECT_FALSE(deliveries_.at(0).indefinite);
}

TEST_F(KafkaClient, AConsumerGoesBackAfterAnUncleanElection) {
  cluster_.produce(1, "orders", batch_of({"kept"}));
  cluster_.inject(FaultKind::kill, "broker:3");
  cluster_.produce(1, "orders", batch_of({"lost", "lost"}));
  Consumer consumer(*client_, {});
  consumer.assign(orders_, 0);
  EXPECT_EQ(poll(consumer).at(0).records.size(), 3);

  cluster_.inject(FaultKind::kill, "broker:1,2");
  cluster_.inject(FaultKind::start, "broker:3");
  cluster_.wait({.kind = Condition::Kind::leader, .partition = {"orders", 0}});
  EXPECT_EQ(poll(consumer).at(0).truncated_at, 1);
  EXPECT_EQ(consumer.position(orders_), 1);
}

TEST_F(KafkaClient, AnOffsetOutOfRangeIsAnError) {
  Consumer consumer(*client_, {});
  consumer.assign(orders_, 5);
  bool refused = false;
  cluster_.run([&](Script& /*script*/) -> Task<> {
    try {
      co_await consumer.poll(5s);
    } catch (const ClientError& error) {
      refused = std::string(error.what()).ends_with("OFFSET_OUT_OF_RANGE");
    }
  });
  EXPECT_TRUE(refused);
}

}  // namespace
}  // namespace understudy::client
