// What the commands show of a real client.
#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

bool mentions(const std::string& text, const std::string& words) { return text.find(words) != std::string::npos; }

TEST(Inspecting, AClientsRequestsAndItsGroupsRebalanceAppearAsTheyHappenAndStayText) {
  const ClusterProcess cluster({"--ephemeral", "--topic", "orders"});
  const Words follow{"--follow", "--control", cluster.control};
  Process requests(Words{UNDERSTUDY_PROGRAM, "requests", "--api", "Produce"} + follow);
  Process events(Words{UNDERSTUDY_PROGRAM, "events", "--kind", "group"} + follow);
  EXPECT_TRUE(mentions(requests.read_line(), "CLIENT"));

  rdkafka::Producer producer(cluster.bootstrap, "orders", {{"client.id", "till\x1b[2J"}});
  ASSERT_EQ(producer.write(numbered("sale", 3)), RdKafka::ERR_NO_ERROR);
  const auto request = requests.read_line();
  EXPECT_TRUE(mentions(request, "till\\x1b[2J") && request.ends_with("ok")) << request;
  EXPECT_TRUE(mentions(cluster.run({"log", "orders-0"}).out, "e0 sale2"));

  rdkafka::Member member(cluster.bootstrap, "audit\n", "orders");
  const auto deadline = std::chrono::steady_clock::now() + Process::patience;
  while (member.partition_count == 0 && std::chrono::steady_clock::now() < deadline) member.poll();
  const auto event = events.read_line();
  EXPECT_TRUE(mentions(event, "audit\\x0a: Rebalanced to generation 1, with 1 member(s)")) << event;
}

}  // namespace
}  // namespace understudy
