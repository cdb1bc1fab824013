#include <librdkafka/rdkafkacpp.h>

#include <memory>
#include <string>
#include <understudy/gtest.hpp>

namespace {

class Orders : public understudy::ClusterTest {
 protected:
  [[nodiscard]] std::string cluster_options() const override { return "--brokers 3 --topic orders"; }

  void send(std::string value) {
    std::string error;
    const std::unique_ptr<RdKafka::Conf> settings(RdKafka::Conf::create(RdKafka::Conf::CONF_GLOBAL));
    settings->set("bootstrap.servers", cluster().bootstrap(), error);
    const std::unique_ptr<RdKafka::Producer> producer(RdKafka::Producer::create(settings.get(), error));
    ASSERT_NE(producer, nullptr) << error;
    producer->produce("orders", 0, RdKafka::Producer::RK_MSG_COPY, value.data(), value.size(), nullptr, 0, 0, nullptr);
    ASSERT_EQ(producer->flush(30'000), RdKafka::ERR_NO_ERROR);
  }

  std::string orders() { return cluster().run("consume --topic orders --from-beginning --exit-at-end"); }
};

TEST_F(Orders, AnOrderSurvivesItsLeader) {
  send("first");
  cluster().fault("kill leader:orders-0");
  cluster().wait("leader orders-0");
  send("second");
  EXPECT_EQ(orders(), "first\nsecond\n");
}

TEST_F(Orders, EachTestStartsClean) {
  cluster().wait("healthy");
  EXPECT_EQ(orders(), "");
}

}  // namespace
