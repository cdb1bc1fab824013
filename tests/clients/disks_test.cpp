// What librdkafka sees of several log directories, and of damage to real files.
#include <filesystem>
#include <fstream>

#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using RdKafka::ERR_NO_ERROR;

class Disks : public RunningCluster {
 protected:
  void SetUp() override { start(two_disks); }

  [[nodiscard]] std::filesystem::path first_disk() const { return std::filesystem::path(data()) / "broker-1/dir-one"; }

  void expect_on_broker_1(const rdkafka::Records& records) {
    command("wait healthy");
    command("fault kill broker:2,3");
    command("wait leader orders-0");
    EXPECT_TRUE(rdkafka::Consumer(broker(1), topic).read() == records);
  }

  const Words two_disks{"--set", "log.dirs=/one,/two"};
};

TEST_P(Disks, AProducerOutlivesAFullDirectoryAndAWipedOne) {
  create_topic();
  const auto records = numbered("record ", 100);
  command("fault disk broker:1 --full --directory /one");
  ASSERT_EQ(rdkafka::Producer(bootstrap(), topic, {{"enable.idempotence", "true"}}).write(records), ERR_NO_ERROR);
  command("wait leader orders-0 --not 1");
  command("topics --create --topic other --replica-assignment 1");
  EXPECT_EQ(rdkafka::Producer(bootstrap(), "other").write(records), ERR_NO_ERROR);
  stop();

  const auto refused = run_understudy({"up", "--port", "0", "--data", data()});
  EXPECT_EQ(refused.status, 1);
  EXPECT_NE(refused.err.find("log.dirs no longer names it"), std::string::npos) << refused.err;

  ASSERT_GT(std::filesystem::remove_all(first_disk()), 1);
  start(two_disks);
  expect_on_broker_1(records);
  EXPECT_EQ(rdkafka::Consumer(broker(1), "other").read(), records);
}

TEST_P(Disks, AConsumerReadsPastABatchThatRotsUnderItsLeader) {
  create_topic();
  const auto records = numbered(std::string(10'000, 'x'), 50);
  ASSERT_EQ(rdkafka::Producer(bootstrap(), topic).write(records), ERR_NO_ERROR);
  // So that the records are in a segment, and not in memory.
  stop();
  start(two_disks);
  command("wait healthy");
  for (const auto& file : std::filesystem::recursive_directory_iterator(first_disk())) {
    if (file.path().extension() == ".log") std::fstream(file.path()).seekp(250'000).put('y');
  }
  EXPECT_TRUE(rdkafka::Consumer(bootstrap(), topic).read() == records);
  command("wait leader orders-0 --not 1");
  expect_on_broker_1(records);
}

WITH_ONE_LOOP_AND_FOUR(Disks);

}  // namespace
}  // namespace understudy
