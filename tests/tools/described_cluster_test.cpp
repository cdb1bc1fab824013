#include "tools/commands/described_cluster.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "runtime/text.hpp"

namespace understudy {
namespace {

// Each partition as LEADER/REPLICAS, and then the settings.
std::string summary(std::string_view text) {
  std::vector<std::string> words;
  for (const auto& topic : parse_described_cluster(text).topics) {
    words.push_back(topic.name);
    for (const auto& each : topic.layout)
      words.push_back(fmt::format("{}/{}", raw(each.leader), join(each.replicas, ",")));
    for (const auto& [name, value] : topic.overrides) words.push_back(fmt::format("{}={}", name, value));
  }
  return join(words, " ");
}

std::string refusal(std::string_view text) {
  try {
    return "accepted: " + summary(text);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

TEST(DescribedCluster, EveryReleasesLayoutGivesTheSameShape) {
  for (const auto* text : {
           "Topic:Orders\tPartitionCount:2\tReplicationFactor:2\tConfigs:cleanup.policy=compact,delete,retention.ms=5\n"
           "\tTopic: Orders\tPartition: 0\tLeader: 0\tReplicas: 7,0\tIsr: 0\n"
           "\tTopic: Orders\tPartition: 1\tLeader: -1\tReplicas: 12,7\tIsr: \n",

           "$ kafka-topics --describe\r\n[2024-01-01 10:00:00,000] WARN Connection to node 7 failed\r\n\r\n"
           "Topic: Orders TopicId: ASNFZ4mrze_-3LqYdlQyEA PartitionCount: 2  ReplicationFactor: 2    Configs: "
           "cleanup.policy=compact,delete,message.format.version=2.8-IV1,retention.ms=5\r\n"
           "\u00a0 Topic:\u00a0Orders   Partition: 1    Leader: none    Replicas: 12,7  Isr: 12\r\n"
           "    Topic: Orders   Partition: 0    Leader: 0       Replicas: 7,0   Isr: 0\r\nadmin@host:~$ ",

           "Topic: Orders\tTopicId: ASNFZ4mrze_-3LqYdlQyEA\tPartitionCount: 2\tReplicationFactor: 2\tConfigs: "
           "retention.ms=5,remote.storage.enable=true,cleanup.policy=compact,delete\n"
           "\tTopic: Orders\tPartition: 0\tLeader: 0\tReplicas: 7,0\tIsr: 0\tElr: \tLastKnownElr: \n"
           "\tTopic: Orders\tPartition: 1\tLeader: 0\tReplicas: 12,7,0\tIsr: 0\tAdding Replicas: 12\tRemoving "
           "Replicas: 0"
           "\tElr: N/A\tLastKnownElr: N/A\n"
           "Topic: old\tPartitionCount: 1\tReplicationFactor: 1\tConfigs: \tMarkedForDeletion: true\n",
       }) {
    EXPECT_EQ(summary(text), "Orders 0/7,0 12/12,7 cleanup.policy=compact,delete retention.ms=5") << text;
    const auto cluster = parse_described_cluster(text);
    EXPECT_EQ(join(cluster.brokers, ","), "0,7,12");
    EXPECT_TRUE(cluster.has_displaced_leader);
  }
}

TEST(DescribedCluster, WhatIsNotCopiedIsNamed) {
  const auto cluster = parse_described_cluster(
      "Topic: a PartitionCount: 1 ReplicationFactor: 1 Configs: vendor.rule={\"racks\": [1, 2]},segment.bytes=9\n"
      "Topic: a Partition: 0 Leader: none Replicas: 1 Isr: 1 Offline: 1\n");
  EXPECT_TRUE(cluster.topics.at(0).overrides.empty());
  ASSERT_EQ(cluster.notes.size(), 2U);
  EXPECT_TRUE(cluster.notes[0].ends_with(R"(: 'segment.bytes=9', 'vendor.rule={"racks": [1,2]}')")) << cluster.notes[0];
  EXPECT_TRUE(cluster.notes[1].ends_with(": a-0")) << cluster.notes[1];
}

TEST(DescribedCluster, EachMistakeNamesItsLine) {
  const std::string heading = "\nTopic: a PartitionCount: 2 ReplicationFactor: 2 Configs:\n";
  const std::string first = "Topic: a Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1\n";
  const std::string start = heading + first + "Topic: a Partition: 1 ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"orders\npayments\n", "it describes no topic"},
      {heading + first, "line 2: partition 1 of a is missing"},
      {heading + first + first, "line 4: a-0 is described twice"},
      {heading + heading, "line 4: a is already described, from line 2"},
      {heading + "ntion.ms=5\n" + first, "line 3: 'ntion.ms=5' does not start with Topic:"},
      {start + "Leader: 1 Replicas: 1", "line 4: it has no Isr: field"},
      {start + "Leader: 3 Replicas: 1,2 Isr: 1", "line 4: the leader of a-1 is not one of its replicas"},
      {start + "Leader: 1 Replicas: 1,1 Isr: 1", "line 4: '1,1' names a broker twice"},
      {start + "Leader: 1 Replicas: 1,x Isr: 1", "line 4: 'x' is not a broker id"},
      {start + "Leader: 1 Replicas: 1 Isr: 1 " + first, "line 4: it has Topic: twice"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(refusal(text).starts_with(message)) << refusal(text);
  }
}

}  // namespace
}  // namespace understudy
