// Distributed mode on loopback. tests/clients/distributed_test.py has real clients and real partitions.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>

#include "protocol/malformed.hpp"
#include "protocol/messages/codec.hpp"
#include "runtime/gateway/frame_stream.hpp"
#include "runtime/runtime.hpp"
#include "runtime/settings/sources.hpp"
#include "tests/support/cluster_process.hpp"
#include "tools/control/json.hpp"
#include "tools/node/node_config.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;

class UpProcesses : public testing::TestWithParam<Words> {};

TEST_P(UpProcesses, KeepsItsRecordsThroughAKillAndARestart) {
  const TemporaryDirectory directory;
  const auto options = Words{"--processes", "--data", directory / "data"} + GetParam();
  {
    ClusterProcess cluster(options);
    const auto must = [&cluster](const Words& words, const std::string& input = {}) {
      const auto result = cluster.run(words, input);
      EXPECT_EQ(result.status, 0) << result.err;
      return result.out;
    };
    must({"topics", "--create", "--topic", "orders", "--replica-assignment", "2:3:1"});
    must({"produce", "--topic", "orders"}, "first\n");
    const auto ready = Json::parse(cluster.ready);
    for (const auto& node : ready.at("nodes")) {
      if (node.at("node") == "broker:2") ::kill(node.at("pid").get<pid_t>(), SIGKILL);
    }
    must({"wait", "leader", "orders-0", "--not", "2"});
    must({"produce", "--topic", "orders"}, "second\n");
    EXPECT_THAT(must({"explain", "orders-0"}), HasSubstr("broker:2"));
    EXPECT_THAT(must({"events", "--topic", "orders"}), HasSubstr("orders-0"));
    EXPECT_EQ(cluster.stop().status, 0);
  }
  const ClusterProcess cluster(options);
  EXPECT_EQ(cluster.run({"consume", "--topic", "orders", "--from-beginning", "--max-messages", "2"}).out,
            "first\nsecond\n");
}

INSTANTIATE_TEST_SUITE_P(Stores, UpProcesses,
                         testing::Values(Words{}, Words{"--mode", "kraft"}, Words{"--mode", "kraft", "--combined"}));

// Broker 1, which is also the quorum's only voter, runs. The tests bring other nodes to it.
class JoiningNode : public testing::Test {
 protected:
  void SetUp() override {
    const auto ports = make_live_runtime({});
    for (int count = 0; count < 9; ++count) ports_.push_back(ports->reserve_port("127.0.0.1", 0));
    link_port_ = ports_.front();
  }

  std::string next_address() {
    ports_.push_back(ports_.front());
    ports_.pop_front();
    return fmt::format("127.0.0.1:{}", ports_.back());
  }

  Process& start(int id, Properties settings = {}) {
    const auto name = fmt::format("node-{}", nodes_.size());
    const auto link = next_address();
    settings.merge(Properties{{"cluster.id", "ours"},
                              {"node.id", std::to_string(id)},
                              {"process.roles", id == 1 ? "broker,controller" : "broker"},
                              {"controller.quorum.voters", fmt::format("1@127.0.0.1:{}", link_port_)},
                              {"controller.quorum.combined", "true"},
                              {"link.address", link},
                              {"listeners", "PLAINTEXT://" + next_address()},
                              {"control.port", "0"},
                              {"data.dir", name + ".data"},
                              {"data.sync", "false"}});
    directory_.write(name, properties_text(settings));
    return nodes_.emplace_back(Words{UNDERSTUDY_PROGRAM, "node", "--json", "--config", directory_ / name});
  }

  void start_voter(const Properties& settings = {}) {
    control_ = ready_field(start(1, settings).read_line(), "control");
  }

  ProcessResult ask(const Words& words) { return run_understudy(words + Words{"--control", control_}); }

  // The TLS settings that `init` gives a host of a new cluster.
  Properties certificates(const std::string& cluster, const std::string& host) {
    std::ignore = run_understudy({"init", "--hosts", "a,b", "--out", directory_ / cluster});
    const auto folder = cluster + "/" + host;
    return {{"link.tls.authority.file", folder + "/authority.pem"},
            {"link.tls.certificate.file", folder + "/node.pem"},
            {"link.tls.key.file", folder + "/node.key"}};
  }

  // Sends to the voter's link port, and gives whether it then hung up.
  [[nodiscard]] bool hangs_up_after(std::string_view bytes) const {
    const int stranger = ::socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(link_port_)), {htonl(INADDR_LOOPBACK)}};
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): the socket API wants it.
    EXPECT_EQ(::connect(stranger, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(::write(stranger, bytes.data(), bytes.size()), bytes.size());
    pollfd closed{stranger, POLLRDHUP};
    const bool hung_up = ::poll(&closed, 1, 60'000) == 1;
    ::close(stranger);
    return hung_up;
  }

  TemporaryDirectory directory_;
  std::list<std::int32_t> ports_;
  std::int32_t link_port_ = 0;
  std::list<Process> nodes_;
  std::string control_;
};

TEST_F(JoiningNode, JoinsARunningClusterAndLeavesOnSigterm) {
  start_voter();
  auto& second = start(2);
  second.read_line();
  ASSERT_EQ(ask({"topics", "--create", "--topic", "orders", "--replica-assignment", "2:1"}).status, 0);
  ASSERT_EQ(ask({"wait", "healthy"}).status, 0);
  second.signal(SIGTERM);
  EXPECT_EQ(second.wait().status, 0) << second.wait().err;
  EXPECT_EQ(ask({"wait", "leader", "orders-0", "--not", "2"}).status, 0);
  EXPECT_THAT(ask({"explain", "orders-0"}).out, HasSubstr("controlled"));
}

TEST_F(JoiningNode, IsRefusedWithAnotherClustersId) {
  start_voter();
  const auto result = start(2, {{"cluster.id", "theirs"}}).wait();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("has cluster.id 'ours'"));
}

TEST_F(JoiningNode, IsRefusedWithTheIdOfARunningNode) {
  start_voter();
  start(2).read_line();
  const auto result = start(2).wait();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("broker:2 is already running"));
  EXPECT_EQ(ask({"wait", "healthy"}).status, 0);
}

TEST_F(JoiningNode, NeedsACertificateOfTheClustersAuthority) {
  start_voter(certificates("ours", "a"));
  auto forged = certificates("theirs", "b");
  forged["link.tls.authority.file"] = "ours/b/authority.pem";
  start(3, forged);
  start(2, certificates("ours", "b")).read_line();
  EXPECT_THAT(nodes_.front().read_errors_until("Dropped the link"), HasSubstr("certificate"));
  EXPECT_EQ(ask({"topics", "--create", "--topic", "two", "--replication-factor", "2"}).status, 0);
  EXPECT_EQ(ask({"topics", "--create", "--topic", "three", "--replication-factor", "3"}).status, 1);
}

TEST_F(JoiningNode, CannotMakeTheVoterWaitForAHugeFrame) {
  start_voter();
  EXPECT_TRUE(hangs_up_after("\x7f\xff\xff\xff"));
  EXPECT_THAT(nodes_.front().read_errors_until("Dropped the link"), HasSubstr("did not greet"));
  EXPECT_TRUE(hangs_up_after(std::string_view("\0\0\0\4junk", 8)));
  start(2).read_line();
}

TEST_F(JoiningNode, IsRefusedWithAnotherLinkVersion) {
  start_voter();
  const auto frame = pack_greeting({.version = link_version + 1});
  const std::string prefix{0, 0, 0, static_cast<char>(frame.size())};
  EXPECT_TRUE(hangs_up_after(prefix + std::string(frame.text())));
  EXPECT_THAT(nodes_.front().read_errors_until("Refused a node"),
              HasSubstr("speaks link version 1, and its caller version 2; run one release on every node"));
}

TEST_F(JoiningNode, TakesNoFaultsUnlessTheyAreEnabled) {
  start_voter();
  const auto result = ask({"fault", "kill", "broker:1"});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("fault.injection.enable"));
}

TEST(FrameStream, CarriesFramesSplitAnywhereAndRefusesOnesOverTheLimit) {
  FrameStream sender(std::nullopt, true, 100);
  FrameStream receiver(std::nullopt, false, 5);
  std::vector<char> wire;
  std::vector<char> answer;
  sender.write({Bytes::copy_of("he"), Bytes::copy_of("llo")}, wire);
  sender.write({}, wire);
  Words frames;
  for (const char& byte : std::exchange(wire, {})) {
    for (const auto& frame : receiver.read(as_bytes({&byte, 1}), answer)) frames.emplace_back(frame.text());
  }
  EXPECT_EQ(frames, (Words{"hello", ""}));
  sender.write({Bytes::copy_of("longer")}, wire);
  EXPECT_THROW(std::ignore = receiver.read(as_bytes({wire.data(), 4}), answer), Malformed);
  EXPECT_THROW(receiver.write({Bytes::copy_of("longer")}, answer), Malformed);
}

TEST(NodeConfig, OffLoopbackNeedsTlsUnlessItIsTurnedOffByName) {
  Properties settings{{"cluster.id", "ours"}, {"process.roles", "zookeeper"}, {"link.address", "192.0.2.1:9093"}};
  EXPECT_THAT([&] { std::ignore = read_node_config(settings, {}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("mutual TLS")));
  settings["link.tls.enable"] = "false";
  EXPECT_FALSE(read_node_config(settings, {}).gateway.tls);
}

TEST(NodeConfig, AclsNeedATokenAndTlsBetweenNodes) {
  Properties settings{{"cluster.id", "ours"},
                      {"process.roles", "broker"},
                      {"node.id", "1"},
                      {"zookeeper.emulator", "127.0.0.1:1"},
                      {"link.address", "127.0.0.1:2"},
                      {"listeners", "PLAINTEXT://127.0.0.1:3"},
                      {"authorizer.class.name", "kafka.security.authorizer.AclAuthorizer"}};
  const auto read = [&] { std::ignore = read_node_config(settings, {}); };
  EXPECT_THAT(read, testing::ThrowsMessage<std::invalid_argument>(HasSubstr("mutual TLS")));
  settings["link.tls.enable"] = "false";
  EXPECT_THAT(read, testing::ThrowsMessage<std::invalid_argument>(HasSubstr("control.token.file")));
  settings["control.token.file"] = "token";
  EXPECT_NO_THROW(read());
}

TEST(NodeConfig, EveryExampleLoads) {
  int examples = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(UNDERSTUDY_SOURCE_DIR "/configs/hosts")) {
    if (file.path().extension() != ".properties") continue;
    EXPECT_TRUE(read_node_config(read_properties_file(file.path()), {}).ignored.empty()) << file;
    ++examples;
  }
  EXPECT_EQ(examples, 10);
}

TEST(Init, KeepsKeysPrivateAndNeverOverwrites) {
  const TemporaryDirectory directory;
  const Words init{"init", "--hosts", "a,b,c", "--out", directory / "hosts"};
  ASSERT_EQ(run_understudy(init).status, 0);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(directory / "hosts/a/node.key").permissions(),
            perms::owner_read | perms::owner_write);
  const auto before = directory.contents();
  EXPECT_EQ(run_understudy(init).status, 1);
  EXPECT_EQ(directory.contents(), before);
}

}  // namespace
}  // namespace understudy
