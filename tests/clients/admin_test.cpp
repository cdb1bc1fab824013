// librdkafka's admin client, and its consumer in a rack.
#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <span>

#include "tests/clients/librdkafka.hpp"
#include "tests/support/cluster_process.hpp"

namespace understudy {
namespace {

constexpr int patience_ms = 30'000;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class LibrdkafkaAdmin : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cluster_.run({"topics", "--create", "--topic", "orders", "--replica-assignment", "1:2"}).status, 0);
    ASSERT_EQ(cluster_.run({"wait", "healthy"}).status, 0);
  }

  // A consumer in broker 2's rack.
  Owned<rd_kafka_t> connect() {
    auto* config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "bootstrap.servers", cluster_.bootstrap.c_str(), nullptr, 0);
    rd_kafka_conf_set(config, "client.rack", "west", nullptr, 0);
    return {rd_kafka_new(RD_KAFKA_CONSUMER, config, error_.data(), error_.size()), rd_kafka_destroy};
  }

  Owned<rd_kafka_event_t> result() {
    Owned<rd_kafka_event_t> event(rd_kafka_queue_poll(queue_.get(), patience_ms), rd_kafka_event_destroy);
    if (!event || rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw std::runtime_error(event ? rd_kafka_event_error_string(event.get()) : "no result");
    }
    return event;
  }

  rd_kafka_resp_err_t grow(std::size_t count) {
    const Owned<rd_kafka_NewPartitions_t> growth(
        rd_kafka_NewPartitions_new("orders", count, error_.data(), error_.size()), rd_kafka_NewPartitions_destroy);
    auto* list = growth.get();
    rd_kafka_CreatePartitions(client_.get(), &list, 1, nullptr, queue_.get());
    std::size_t size = 0;
    return rd_kafka_topic_result_error(*rd_kafka_CreatePartitions_result_topics(result().get(), &size));
  }

  rd_kafka_resp_err_t set(rd_kafka_ResourceType_t type, const char* name, const char* setting, const char* value) {
    const Owned<rd_kafka_ConfigResource_t> resource(rd_kafka_ConfigResource_new(type, name),
                                                    rd_kafka_ConfigResource_destroy);
    auto* list = resource.get();
    rd_kafka_ConfigResource_set_config(list, setting, value);
    rd_kafka_AlterConfigs(client_.get(), &list, 1, nullptr, queue_.get());
    std::size_t size = 0;
    return rd_kafka_ConfigResource_error(*rd_kafka_AlterConfigs_result_resources(result().get(), &size));
  }

  // As SOURCE=VALUE.
  std::string describe_broker_1(std::string_view setting) {
    const Owned<rd_kafka_ConfigResource_t> resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, "1"),
                                                    rd_kafka_ConfigResource_destroy);
    auto* list = resource.get();
    rd_kafka_DescribeConfigs(client_.get(), &list, 1, nullptr, queue_.get());
    const auto event = result();
    std::size_t size = 0;
    const auto* described = *rd_kafka_DescribeConfigs_result_resources(event.get(), &size);
    const auto* entries = rd_kafka_ConfigResource_configs(described, &size);
    for (const auto* entry : std::span(entries, size)) {
      if (rd_kafka_ConfigEntry_name(entry) != setting) continue;
      return std::string(rd_kafka_ConfigSource_name(rd_kafka_ConfigEntry_source(entry))) + "=" +
             rd_kafka_ConfigEntry_value(entry);
    }
    return {};
  }

  ClusterProcess cluster_{{"--ephemeral", "--broker", "1:east", "--broker", "2:west", "--set",
                           "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector"}};
  std::array<char, 256> error_{};
  Owned<rd_kafka_t> client_ = connect();
  Owned<rd_kafka_queue_t> queue_{rd_kafka_queue_new(client_.get()), rd_kafka_queue_destroy};
};

TEST_F(LibrdkafkaAdmin, AnAddedPartitionTakesRecords) {
  EXPECT_EQ(grow(1), RD_KAFKA_RESP_ERR_INVALID_PARTITIONS);
  ASSERT_EQ(grow(3), RD_KAFKA_RESP_ERR_NO_ERROR);
  ASSERT_EQ(cluster_.run({"wait", "healthy"}).status, 0);
  rdkafka::Producer producer(cluster_.bootstrap, "orders");
  producer.send({.value = "new"}, 2);
  producer.settle();
  EXPECT_EQ(rdkafka::Consumer(cluster_.bootstrap, "orders").read(2), rdkafka::Records{{.value = "new"}});
}

TEST_F(LibrdkafkaAdmin, AChangedSettingIsDescribedAndBindsAConnectedProducer) {
  rdkafka::Producer producer(cluster_.bootstrap, "orders");
  const rdkafka::Records large{{.value = std::string(2000, 'x')}};
  EXPECT_EQ(producer.write(large), RdKafka::ERR_NO_ERROR);
  ASSERT_EQ(set(RD_KAFKA_RESOURCE_BROKER, "1", "message.max.bytes", "1000"), RD_KAFKA_RESP_ERR_NO_ERROR);
  EXPECT_EQ(describe_broker_1("message.max.bytes"), "DYNAMIC_BROKER_CONFIG=1000");
  EXPECT_EQ(producer.write(large), RdKafka::ERR_MSG_SIZE_TOO_LARGE);
  EXPECT_EQ(set(RD_KAFKA_RESOURCE_BROKER, "1", "num.partitions", "2"), RD_KAFKA_RESP_ERR_INVALID_REQUEST);
  EXPECT_EQ(set(RD_KAFKA_RESOURCE_TOPIC, "orders", "retention.ms", "soon"), RD_KAFKA_RESP_ERR_INVALID_CONFIG);
}

TEST_F(LibrdkafkaAdmin, AConsumerReadsFromTheFollowerInItsRack) {
  ASSERT_EQ(rdkafka::Producer(cluster_.bootstrap, "orders").write({{.value = "near"}}), RdKafka::ERR_NO_ERROR);
  const Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_.get(), "orders", nullptr), rd_kafka_topic_destroy);
  ASSERT_EQ(rd_kafka_consume_start(topic.get(), 0, 0), 0);
  const Owned<rd_kafka_message_t> message(rd_kafka_consume(topic.get(), 0, patience_ms), rd_kafka_message_destroy);
  rd_kafka_consume_stop(topic.get(), 0);
  ASSERT_NE(message, nullptr);
  EXPECT_EQ(message->err, RD_KAFKA_RESP_ERR_NO_ERROR);
  EXPECT_EQ(rd_kafka_message_broker_id(message.get()), 2);
}

}  // namespace
}  // namespace understudy
