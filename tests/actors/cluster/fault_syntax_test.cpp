#include "tests/actors/cluster/fault_fixture.hpp"

namespace understudy {
namespace {

std::string complaint(std::string_view line) {
  try {
    check_options(fault_of(line));
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return {};
}

TEST(FaultLines, EveryKindAndOptionPrintsAsItWasTyped) {
  std::string all;
  for (const std::string line : {
           "kill broker:1,3 --for 5s",
           "power-cut rack:east --lose-all",
           "start random --wipe",
           "isolate controller",
           "stop leader:my-orders-0",
           "pause coordinator:billing --for 0.25ms",
           "cut follower:orders-2 zookeeper --one-way",
           "slow clients all --delay 200ms --jitter 1s --bandwidth 1000",
           "hold broker:1 broker:2 --message LeaderAndIsr",
           "expire-session broker:1",
           "disk broker:1 --full --directory /data/a",
           "disk broker:1 --fail",
           "disk broker:1 --slow --delay 1h",
           "disk broker:1 --corrupt",
           "clock broker:1 --skew 5m",
           "error --api Produce --code NOT_ENOUGH_REPLICAS --topic orders --partition 0 --after 2 --count 3",
           "delay broker:2 --api Heartbeat --by 2s --group billing --client-id app",
           "drop-response --api Produce",
           "disconnect",
           "evict group:billing --client-id app",
       }) {
    EXPECT_EQ(complaint(line), "");
    EXPECT_EQ(fault_line(fault_of(line)), "fault " + line);
    all += " " + line + " ";
  }
  for (const auto& kind : fault_kinds()) EXPECT_NE(all.find(" " + std::string(kind.name) + " "), std::string::npos);
  for (const auto& option : fault_options().subspan(2)) EXPECT_NE(all.find(option.word()), std::string::npos);
}

TEST(FaultLines, AwkwardValuesAreQuotedAndNamesRespelt) {
  EXPECT_EQ(fault_line({.kind = FaultKind::evict, .target = parse_target("group:it's mine"), .client_id = ""}),
            R"(fault evict 'group:it'\''s mine' --client-id '')");
  EXPECT_EQ(fault_line(fault_of("clock all --skew -90s")), "fault clock all --skew=-90s");
  EXPECT_EQ(fault_line(fault_of("error --api produce --code 19")),
            "fault error --api Produce --code NOT_ENOUGH_REPLICAS");
  EXPECT_EQ(fault_of("slow all all --bandwidth 1.5KiB/s").bandwidth, 1536);
}

TEST(FaultLines, AMistakeIsNamedWithTheWayOut) {
  for (const auto& [line, advice] : std::vector<std::pair<std::string, std::string>>{
           {"puase all", "did you mean pause?"},
           {"kill leadr:orders-0", "did you mean leader?"},
           {"kill", "needs a target"},
           {"kill clients", "try cut"},
           {"kill group:billing", "coordinator:GROUP"},
           {"kill broker:1 broker:2", "takes one target"},
           {"kill all --delay 1s", "which is for slow, disk"},
           {"evict broker:1", "needs a group"},
           {"evict group:g --for 1s", "nothing to heal"},
           {"cut broker:1", "needs two ends"},
           {"cut clients clients", "needs a node"},
           {"slow broker:1 broker:2", "needs --delay"},
           {"slow broker:1 broker:2 --bandwidth 0", "is not a rate"},
           {"hold broker:1 broker:2 --message LeaderAndISRs", "did you mean LeaderAndIsr?"},
           {"hold broker:1 broker:2 --message DescribeBroker", "is not a message between nodes"},
           {"hold broker:1 broker:2 --api Fetch", "use --message"},
           {"hold clients broker:2 --message FollowerFetch", "by --api"},
           {"hold clients zookeeper", "not zookeeper"},
           {"disk all", "needs one of"},
           {"disk all --full --fail", "needs one of"},
           {"disk all --full --delay 1s", "only with --slow"},
           {"clock all", "needs --skew"},
           {"error --api Prodce --code 19", "did you mean Produce?"},
           {"error --api Produce --code NOT_ENOUGH_REPLICA", "did you mean NOT_ENOUGH_REPLICAS?"},
           {"error --api Produce --code NONE", "needs --code"},
           {"error --code 19", "needs --api"},
           {"delay --api Fetch", "needs --by"},
           {"drop-response --partition 1", "only with --topic"},
           {"drop-response --count 0", "from 1 up"},
           {"drop-response --api Heartbeat --topic orders", "names no topic"},
           {"drop-response --api Produce --group billing", "names no group"},
       }) {
    EXPECT_NE(complaint(line).find(advice), std::string::npos) << line << ": " << complaint(line);
  }
}

TEST(FaultLines, ValuesSetInCodeAreCheckedToo) {
  EXPECT_THROW(check_options({.kind = FaultKind::drop_response, .api = "Prodce"}), std::invalid_argument);
  EXPECT_THROW(check_options({.kind = FaultKind::delay, .duration = -1s, .by = 1s}), std::invalid_argument);
}

}  // namespace
}  // namespace understudy
