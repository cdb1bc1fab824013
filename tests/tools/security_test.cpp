// `up` with listeners, TLS, logins and a token. tests/clients/security_test.py has real clients.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/runtime.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/settings/sources.hpp"
#include "tests/support/cluster_process.hpp"
#include "tools/commands/host.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;
using testing::Not;

class Notes final : public Output {
 public:
  void write(std::string_view /*text*/) override {}
  void write_error(std::string_view text) override { errors += text; }
  std::string errors;
};

// In the simulator, so that nothing really listens off loopback.
ClusterSpec placed(std::vector<const char*> environment, Notes& notes, const UpArguments& arguments = {}) {
  environment.push_back(nullptr);
  auto spec = arguments.plan(new_shape({}, 3), {}, environment.data(), notes);
  arguments.reserve_ports(*make_simulated_runtime({}), spec);
  return spec;
}

TEST(Listeners, AComposeFilesVariablesServeTheHostAndContainers) {
  Notes notes;
  const auto spec = placed(
      {"KAFKA_NODE_ID=1", "KAFKA_PROCESS_ROLES=broker,controller",
       "KAFKA_LISTENERS=INSIDE://:9093,CONTROLLER://:29093,PLAINTEXT_HOST://0.0.0.0:9092",
       "KAFKA_ADVERTISED_LISTENERS=INSIDE://kafka:9093,PLAINTEXT_HOST://localhost:19092",
       "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,INSIDE:SASL_PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT",
       "KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER", "KAFKA_INTER_BROKER_LISTENER_NAME=INSIDE",
       "KAFKA_CONTROLLER_QUORUM_VOTERS=1@kafka:29093", "KAFKA_CFG_SASL_ENABLED_MECHANISMS=SCRAM-SHA-256",
       "KAFKA_LISTENER_NAME_INSIDE_SCRAM___SHA___256_CONNECTIONS_MAX_REAUTH_MS=5"},
      notes);
  const decltype(listener_addresses(spec)) expected{
      {"PLAINTEXT_HOST", "localhost:19092,localhost:19094,localhost:19096"},
      {"INSIDE", "kafka:9093,kafka:9095,kafka:9097"}};
  EXPECT_EQ(listener_addresses(spec), expected);
  EXPECT_EQ(spec.brokers.back().port, 9096);
  EXPECT_EQ(spec.settings->security->listeners.back().mechanisms.at(0).session_max, 5ms);
  EXPECT_EQ(spec.zookeeper_port, 0);
  EXPECT_THAT(notes.errors, HasSubstr("PLAINTEXT_HOST lets in anyone who reaches 0.0.0.0"));
}

TEST(Listeners, TheOptionsWinOverTheSettings) {
  Notes notes;
  UpArguments arguments;
  arguments.listen = "localhost";
  arguments.port = 7000;
  const auto spec = placed({"KAFKA_LISTENERS=PLAINTEXT://:9092"}, notes, arguments);
  EXPECT_EQ(bootstrap_servers(spec), "127.0.0.1:7000,127.0.0.1:7001,127.0.0.1:7002");
  EXPECT_EQ(spec.listen_hosts, Words{"localhost"});
  EXPECT_EQ(notes.errors, "");
}

class SecuredUp : public testing::Test {
 protected:
  void start(const Words& options) {
    cluster_.reset();
    cluster_.emplace(Words{"--data", directory_ / "data", "--topic", "orders"} + options);
  }

  [[nodiscard]] ProcessResult as_owner(const Words& words) const {
    const auto token = read_text_file(ready_field(cluster_->ready, "token_file"), 1);
    return run_understudy(
        words, {},
        {.environment = {"UNDERSTUDY_CONTROL=" + cluster_->control, "UNDERSTUDY_TOKEN=" + std::string(trim(token)),
                         "UNDERSTUDY_COMMAND_CONFIG=" + ready_field(cluster_->ready, "client_config")}});
  }

  // With the owner's client settings, but for these.
  ProcessResult list_topics(Properties settings) {
    settings.merge(read_properties_file(ready_field(cluster_->ready, "client_config")));
    directory_.write("client", properties_text(settings));
    return run_understudy({"consume", "--topic", "orders", "--max-messages", "1", "--timeout", "300ms",
                           "--bootstrap-server", cluster_->bootstrap, "--command-config", directory_ / "client"});
  }

  TemporaryDirectory directory_;
  std::optional<ClusterProcess> cluster_;
};

TEST_F(SecuredUp, LeavesNoWayRoundTheAclsAndShowsNoSecret) {
  start({"--tls", "--user", "alice:hunter2", "--acls", "--brokers", "4"});
  EXPECT_THAT(cluster_->ready, Not(HasSubstr("zookeeper")));
  EXPECT_THAT(cluster_->run({"log", "orders-0"}).err, HasSubstr("needs its token"));
  std::string shown = cluster_->ready;
  for (const auto& words :
       {Words{"produce", "--topic", "orders", "--count", "3"},
        Words{"configs", "--alter", "--broker", "1", "--add-config", "listener.name.a.ssl.key.password=hunter2"},
        Words{"broker", "drain", "1"}, Words{"configs", "--describe", "--broker", "1", "--all"}, Words{"events"},
        Words{"requests"}, Words{"save"}}) {
    const auto result = as_owner(words);
    EXPECT_EQ(result.status, 0) << words.front() << ": " << result.err;
    shown += result.out + result.err;
  }
  shown += cluster_->stop().err;
  EXPECT_THAT(shown, Not(testing::AnyOf(HasSubstr("hunter2"), HasSubstr("PRIVATE KEY"))));
  EXPECT_THAT(run_understudy({"up", "--ephemeral", "--port", "0", "--tls", "--acls", "--zookeeper-port", "0"}).err,
              HasSubstr("a way round the ACLs"));
}

TEST_F(SecuredUp, ACommandWithoutTheSettingsIsToldToGiveThem) {
  start({"--user", "alice:hunter2"});
  EXPECT_THAT(cluster_->run({"produce", "--topic", "orders", "--count", "1", "--timeout", "300ms"}).err,
              HasSubstr("--command-config"));
}

TEST_F(SecuredUp, AUserInTheSettingsNeverLeavesTheClusterOpen) {
  start({"--set", "sasl.user.alice=hunter2"});
  const Words produce{"produce", "--topic", "orders", "--count", "1", "--timeout", "300ms"};
  const std::string settings = ready_field(cluster_->ready, "client_config");
  EXPECT_EQ(cluster_->run(produce).status, 1);
  EXPECT_EQ(cluster_->run({"topics", "--list", "--command-config", settings}).out, "orders\n");
  EXPECT_EQ(read_properties_file(settings).at("bootstrap.servers"), cluster_->bootstrap);

  const Words up{"up", "--ephemeral", "--port", "0", "--exit-on-stdin-close", "--set", "sasl.user.alice=hunter2"};
  EXPECT_THAT(run_understudy(up + Words{"--set", "listeners=PLAINTEXT://localhost:0"}).err, HasSubstr("log in"));
  EXPECT_THAT(run_understudy(up + Words{"--set", "sasl.user.bob=x", "--acls"}).err, HasSubstr("super.users"));
  EXPECT_THAT(run_understudy(up + Words{"--set", "sasl.user.bob:hunter2"}).err,
              testing::AllOf(HasSubstr("KEY=VALUE"), Not(HasSubstr("hunter2"))));
}

TEST_F(SecuredUp, CommandsSayWhyTheyCannotGetIn) {
  start({"--tls", "--user", "alice:secret"});
  EXPECT_THAT(list_topics({{"sasl.jaas.config", "a required username=alice password=wrong;"}}).err,
              HasSubstr("cannot log in as 'alice'"));
  EXPECT_THAT(list_topics({{"sasl.mechanism", "OAUTHBEARER"},
                           {"sasl.jaas.config", "a required unsecuredLoginStringClaim_sub=alice;"}})
                  .err,
              HasSubstr("it offers only SCRAM-SHA-256"));
  EXPECT_THAT(list_topics({{"ssl.truststore.location", ""}}).err, HasSubstr("certificate is refused"));
}

TEST_F(SecuredUp, KeepsItsAuthorityAndDemandsACertificateWhenToldTo) {
  start({"--tls"});
  const auto authority = read_text_file(directory_ / "data/authority.pem", 1);
  start({"--tls", "--acls", "--set", "ssl.client.auth=required"});
  EXPECT_EQ(read_text_file(directory_ / "data/authority.pem", 1), authority);
  EXPECT_EQ(as_owner({"produce", "--topic", "orders", "--count", "1"}).status, 0);
  EXPECT_EQ(list_topics({{"ssl.keystore.location", ""}}).status, 1);
  EXPECT_THAT(cluster_->process.read_errors_until("TLS"), HasSubstr("certificate"));
  start({});
  EXPECT_FALSE(std::filesystem::exists(directory_ / "data/client.properties"));
}

TEST(SecuredExec, GivesItsCommandTheWayIn) {
  const auto result = run_understudy({"exec", "--tls", "--user", "alice:secret", "--acls", "--", UNDERSTUDY_PROGRAM,
                                      "produce", "--topic", "orders", "--count", "2"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("2 records acknowledged"));
}

}  // namespace
}  // namespace understudy
