// librdkafka's consumers in a group.
#include <set>

#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using rdkafka::Member;

class ConsumerGroup : public RunningCluster {
 protected:
  static constexpr const char* group = "billing";
  static constexpr int partitions = 4;

  void write(const std::string& prefix) {
    rdkafka::Producer producer(bootstrap(), topic, {{"enable.idempotence", "true"}});
    int count = 0;
    for (const auto& record : numbered(prefix, 100)) {
      producer.send(record, count++ % partitions);
      written_.insert(record.value.value_or(""));
    }
    producer.settle();
  }

  static void poll_until(const std::vector<Member*>& members, const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + Process::patience;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the members never got there");
      for (auto* member : members) member->poll();
    }
  }

  void run_through_the_coordinators_death(const std::string& strategy) {
    create_topic("--partitions 4");
    const rdkafka::Config config{{"partition.assignment.strategy", strategy}};
    std::multiset<std::string> read;
    {
      Member first(bootstrap(), group, topic, config);
      Member second(bootstrap(), group, topic, config);
      const auto read_and_commit = [&] {
        poll_until({&first, &second}, [&] { return first.values.size() + second.values.size() >= written_.size(); });
        for (auto* member : {&first, &second}) poll_until({&first, &second}, [member] { return member->commit(); });
        command("wait lag billing --max 0");
      };
      poll_until({&first, &second}, [&] { return first.partition_count == 2 && second.partition_count == 2; });
      command("wait group billing --members 2");
      write("before ");
      read_and_commit();
      const auto rebalances = first.rebalances + second.rebalances;

      // The group's id falls in this partition.
      command("fault kill leader:__consumer_offsets-9");
      write("after ");
      read_and_commit();
      EXPECT_EQ(first.rebalances + second.rebalances, rebalances);
      read.insert(first.values.begin(), first.values.end());
      read.insert(second.values.begin(), second.values.end());
    }

    command("wait group billing --members 0");
    stop();
    start();
    write("restarted ");
    Member successor(bootstrap(), group, topic, config);
    poll_until({&successor}, [&] { return read.size() + successor.values.size() >= written_.size(); });
    read.insert(successor.values.begin(), successor.values.end());
    EXPECT_EQ(read, written_);
  }

  std::multiset<std::string> written_;
};

TEST_P(ConsumerGroup, EagerMembersReadEachRecordOnceThroughTheCoordinatorsDeath) {
  run_through_the_coordinators_death("range");
}

TEST_P(ConsumerGroup, CooperativeMembersReadEachRecordOnceThroughTheCoordinatorsDeath) {
  run_through_the_coordinators_death("cooperative-sticky");
}

WITH_ONE_LOOP_AND_FOUR(ConsumerGroup);

}  // namespace
}  // namespace understudy
