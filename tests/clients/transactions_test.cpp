// librdkafka's transactions, through the death of their coordinator.
#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using RdKafka::ERR_NO_ERROR;

class Transactions : public RunningCluster {
 protected:
  // Broker 3 is the coordinator.
  void SetUp() override {
    RunningCluster::SetUp();
    command("topics --create --topic __transaction_state --replica-assignment 3:1:2");
    create_topic("--replica-assignment 1:2:3,3:2:1");
  }

  static void begin_with(rdkafka::Producer& producer, const rdkafka::Records& records) {
    ASSERT_EQ(producer.begin_transaction(), ERR_NO_ERROR);
    for (const auto& record : records) {
      for (const int partition : {0, 1}) producer.send(record, partition);
    }
    producer.settle();
  }

  rdkafka::Records read(const char* isolation_level, int partition) {
    return rdkafka::Consumer(bootstrap(), topic, {{"isolation.level", isolation_level}}).read(partition, 0, true);
  }

  // A commit is answered before its markers are written, and a new producer has to wait for them.
  void await_markers() { ASSERT_EQ(rdkafka::Producer(bootstrap(), topic, config).init_transactions(), ERR_NO_ERROR); }

  rdkafka::Config config{{"transactional.id", "checkout"}};
};

TEST_P(Transactions, CommitAndAbortOutliveTheCoordinator) {
  rdkafka::Producer producer(bootstrap(), topic, config);
  ASSERT_EQ(producer.init_transactions(), ERR_NO_ERROR);
  const auto committed = numbered("committed ", 10);
  begin_with(producer, committed);
  command("fault kill broker:3");
  ASSERT_EQ(producer.end_transaction(true), ERR_NO_ERROR);

  command("heal");
  command("wait healthy");
  const auto aborted = numbered("aborted ", 10);
  begin_with(producer, aborted);
  command("fault kill leader:__transaction_state-0");
  ASSERT_EQ(producer.end_transaction(false), ERR_NO_ERROR);

  const auto last = numbered("last ", 10);
  begin_with(producer, last);
  ASSERT_EQ(producer.end_transaction(true), ERR_NO_ERROR);
  await_markers();
  for (const int partition : {0, 1}) {
    EXPECT_EQ(read("read_committed", partition), joined(committed, last));
    EXPECT_EQ(read("read_uncommitted", partition), joined(joined(committed, aborted), last));
  }
}

TEST_P(Transactions, ASuccessorFencesAZombieAndConsumeHidesItsRecords) {
  rdkafka::Producer zombie(bootstrap(), topic, config);
  ASSERT_EQ(zombie.init_transactions(), ERR_NO_ERROR);
  begin_with(zombie, numbered("zombie ", 1));

  rdkafka::Producer successor(bootstrap(), topic, config);
  ASSERT_EQ(successor.init_transactions(), ERR_NO_ERROR);
  EXPECT_EQ(zombie.end_transaction(true), RdKafka::ERR__FENCED);
  begin_with(successor, numbered("committed ", 1));
  ASSERT_EQ(successor.end_transaction(true), ERR_NO_ERROR);
  begin_with(successor, numbered("open ", 1));

  const auto consume = [&](const std::string& isolation_level) {
    return run_understudy({"consume", "--bootstrap-server", bootstrap(), "--topic", topic, "--partition", "0",
                           "--from-beginning", "--exit-at-end", "--isolation-level", isolation_level});
  };
  EXPECT_EQ(consume("read_committed").out, "committed 0\n");
  EXPECT_EQ(consume("read_uncommitted").out, "zombie 0\ncommitted 0\nopen 0\n");
  EXPECT_EQ(consume("serializable").status, 2);
}

WITH_ONE_LOOP_AND_FOUR(Transactions);

}  // namespace
}  // namespace understudy
