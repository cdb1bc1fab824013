#include <gtest/gtest.h>

#include "runtime/runtime.hpp"
#include "tests/support/cluster_process.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {
namespace {

// In the simulator, so that nothing really listens off loopback.
bool opens(const std::string& listen, std::optional<std::int32_t> asked = {}) {
  UpArguments arguments;
  arguments.listen = listen;
  arguments.zookeeper_port = asked;
  ClusterSpec spec{.settings = std::make_shared<const Settings>()};
  arguments.reserve_ports(*make_simulated_runtime({}), spec);
  return spec.zookeeper_port != 0;
}

TEST(ZooKeeperPortOption, OffLoopbackThePortOpensOnlyOnRequest) {
  for (const auto* host : {"localhost", "127.0.0.1", "127.0.0.2", "::1"}) EXPECT_TRUE(opens(host)) << host;
  for (const auto* host : {"0.0.0.0", "::", "192.0.2.1", "127.example"}) {
    EXPECT_FALSE(opens(host)) << host;
    EXPECT_TRUE(opens(host, 0)) << host;
  }
}

TEST(ZooKeeperPortOption, APortThatWasAskedForAndIsTakenIsNamed) {
  const Words up{"up", "--ephemeral", "--brokers", "1", "--port", "0", "--json", "--exit-on-stdin-close"};
  Process first(Words{UNDERSTUDY_PROGRAM} + up);
  const auto address = ready_field(first.read_line(), "zookeeper");
  const auto port = address.substr(address.find(':') + 1);
  const auto second = run_understudy(up + Words{"--zookeeper-port", port});
  EXPECT_EQ(second.status, 1);
  EXPECT_EQ(second.err, "understudy: port " + port + ", for ZooKeeper, is in use; choose another --zookeeper-port\n");
  first.close_input();
  EXPECT_EQ(first.wait().status, 0);
}

}  // namespace
}  // namespace understudy
