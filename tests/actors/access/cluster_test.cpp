// Logins, ACLs and quotas on a simulated cluster, in both modes.
#include <gtest/gtest.h>

#include "actors/access/acl.hpp"
#include "protocol/kafka/all.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

constexpr auto named_version = SimulatedCluster::named_topics_version;

class SecuredCluster : public testing::TestWithParam<Mode> {
 protected:
  using Connection = SimulatedCluster::Connection;

  void start(Properties settings = {}, std::uint64_t seed = 1) {
    settings.merge(Properties{{"listeners", "SASL_PLAINTEXT://:0"},
                              {"sasl.enabled.mechanisms", "PLAIN"},
                              {"sasl.user.admin", "secret"},
                              {"sasl.user.bob", "secret"},
                              {"super.users", "User:admin"},
                              {"authorizer.class.name", "kafka.security.authorizer.AclAuthorizer"}});
    cluster_.emplace(3, settings, seed, std::vector<std::string>(), LogStoreLimits(), nullptr, Profile::fast,
                     GetParam());
    create("orders");
  }

  void create(const std::string& topic) {
    const std::vector replicas{NodeId{1}, NodeId{2}, NodeId{3}};
    as("admin", kafka::CreateTopicsRequest{{{.name = topic, .assignments = {{0, replicas}}}}});
    cluster_->wait();
  }

  static kafka::SaslAuthenticateResponse log_in(Connection& connection, const std::string& user,
                                                const std::string& password = "secret") {
    connection.call(kafka::SaslHandshakeRequest{"PLAIN"});
    return connection.call(kafka::SaslAuthenticateRequest{Bytes::copy_of('\0' + user + '\0' + password)});
  }

  template <class Request>
  typename Request::Response as(const std::string& user, const Request& request,
                                std::int16_t version = Request::api.max_version, int broker = 1) {
    auto connection = cluster_->connect(broker);
    EXPECT_EQ(log_in(connection, user).error_code, ErrorCode::none);
    return connection.call(request, version);
  }

  void allow_bob(AclOperation operation, const std::string& name, AclResource resource = AclResource::topic) {
    const kafka::CreateAclsRequest request{
        {{raw(resource), name, raw(AclPattern::literal), "User:bob", "*", raw(operation), raw(AclPermission::allow)}}};
    ASSERT_EQ(as("admin", request).results.at(0).error_code, ErrorCode::none);
    cluster_->pass(100ms);
  }

  void set_quota(const std::string& key, double rate) {
    ASSERT_EQ(
        as("admin", kafka::AlterClientQuotasRequest{{{{{"user", "admin"}}, {{key, rate}}}}}).entries.at(0).error_code,
        ErrorCode::none);
  }

  std::optional<SimulatedCluster> cluster_;
};

TEST_P(SecuredCluster, ServesNothingBeforeALogin) {
  start();
  auto early = cluster_->connect(1);
  EXPECT_EQ(early.call(kafka::ApiVersionsRequest{}, 0).error_code, ErrorCode::none);
  early.send(kafka::MetadataRequest{});
  EXPECT_FALSE(early.receive_frame());

  // Not even a request that was sent behind a wrong password.
  auto guessing = cluster_->connect(1);
  guessing.call(kafka::SaslHandshakeRequest{"PLAIN"});
  guessing.send(kafka::SaslAuthenticateRequest{Bytes::copy_of(std::string("\0bob\0wrong", 10))});
  guessing.send(kafka::MetadataRequest{});
  EXPECT_EQ(guessing.receive<kafka::SaslAuthenticateResponse>().error_code, ErrorCode::sasl_authentication_failed);
  EXPECT_FALSE(guessing.receive_frame());

  auto silent = cluster_->connect(1);
  cluster_->pass(31s);
  EXPECT_FALSE(silent.is_open());
}

TEST_P(SecuredCluster, TakesALoginWithoutHeadersAfterTheFirstHandshakeVersion) {
  start();
  auto connection = cluster_->connect(1);
  connection.call(kafka::SaslHandshakeRequest{"PLAIN"}, 0);
  connection.send_frame({Bytes::copy_of(std::string("\0admin\0secret", 13))});
  EXPECT_EQ(connection.receive_frame(), Bytes());
  EXPECT_EQ(connection.call(kafka::MetadataRequest{}).topics.size(), 1);
}

TEST_P(SecuredCluster, EndsASessionUnlessTheSameUserRenewsIt) {
  start({{"connections.max.reauth.ms", "10000"}});
  auto connection = cluster_->connect(1);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(log_in(connection, "bob").session_lifetime_ms, 10'000);
    cluster_->pass(9s);
    EXPECT_EQ(connection.call(kafka::MetadataRequest{}).brokers.size(), 3);
  }
  cluster_->pass(2s);
  connection.send(kafka::MetadataRequest{});
  EXPECT_FALSE(connection.receive_frame());

  auto climber = cluster_->connect(1);
  log_in(climber, "bob");
  EXPECT_EQ(log_in(climber, "admin").error_code, ErrorCode::sasl_authentication_failed);
}

TEST_P(SecuredCluster, KeepsEveryAcknowledgedAclThroughFaults) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    start({{"metadata.log.max.record.bytes.between.snapshots", "500"}}, seed);
    Random random(seed);
    const std::array<std::string_view, 4> targets{"controller", "random", "all", "broker:1"};
    for (std::size_t round = 1; round <= 6; ++round) {
      allow_bob(AclOperation::read, "topic \xff/" + std::to_string(round));
      cluster_->inject(random.one_in(2) ? FaultKind::kill : FaultKind::power_cut, random.pick(targets));
      cluster_->pass(random.between(0s, 3s));
      cluster_->heal();
      for (const int broker : {1, 2, 3}) {
        const kafka::DescribeAclsRequest all{.resource_type = 1, .pattern_type = 1, .operation = 1, .permission = 1};
        const auto resources = as("admin", all, 3, broker).resources;
        ASSERT_EQ(resources.size(), round) << "seed " << seed;
        EXPECT_EQ(resources.front().resource_name, "topic \xff/1");
      }
    }
  }
}

TEST_P(SecuredCluster, AFetchSessionDoesNotOutliveItsAcl) {
  start();
  allow_bob(AclOperation::read, "orders");
  auto bob = cluster_->connect(1);
  log_in(bob, "bob");
  auto first = SimulatedCluster::fetch_request("orders", 0);
  first.session_epoch = 0;
  const auto session = bob.call(first, named_version).session_id;
  as("admin", kafka::DeleteAclsRequest{{{.resource_type = 1, .pattern_type = 1, .operation = 1, .permission = 1}}});
  as("admin", SimulatedCluster::produce_request("orders", batch_of({"private"})), named_version);
  const auto result = bob.call(kafka::FetchRequest{.session_id = session, .session_epoch = 1}, named_version)
                          .topics.at(0)
                          .partitions.at(0);
  EXPECT_EQ(result.error_code, ErrorCode::topic_authorization_failed);
  EXPECT_TRUE(result.records.empty());
}

TEST_P(SecuredCluster, APatternMatchesOnlyWhatItsMemberMaySee) {
  start({{"offsets.topic.num.partitions", "1"}});
  create("other");
  allow_bob(AclOperation::read, "readers", AclResource::group);
  allow_bob(AclOperation::read, "orders");
  const auto coordinator = raw(as("bob", kafka::FindCoordinatorRequest{.key = "readers"}, 3).node_id);
  cluster_->wait();
  const auto assigned = [&] {
    const kafka::ConsumerGroupHeartbeatRequest join{.group_id = "readers",
                                                    .member_id = "member",
                                                    .rebalance_timeout_ms = 1000,
                                                    .subscribed_topic_regex = "o.*",
                                                    .owned_partitions = std::vector<kafka::TopicPartitions>()};
    return as("bob", join, 1, coordinator).assignment.value().topics.size();
  };
  EXPECT_EQ(assigned(), 1);
  allow_bob(AclOperation::read, "other");
  EXPECT_EQ(assigned(), 2);
}

TEST_P(SecuredCluster, QuotasHoldAClientThatIgnoresThemToTheirRates) {
  start();
  set_quota("producer_byte_rate", 10'000);
  set_quota("consumer_byte_rate", 5'000);
  auto connection = cluster_->connect(1);
  log_in(connection, "admin");
  const auto seconds_for = [&](const auto& request_for) {
    const auto start = cluster_->runtime().elapsed();
    std::int32_t throttle = 0;
    for (int count = 0; count < 50; ++count)
      throttle = connection.call(request_for(count), named_version).throttle_time_ms;
    EXPECT_GT(throttle, 0);
    return static_cast<double>((cluster_->runtime().elapsed() - start) / 1s);
  };
  // 500 KB each way, of which ten seconds' worth is free.
  EXPECT_NEAR(seconds_for([](int) {
                return SimulatedCluster::produce_request("orders", batch_of({std::string(10'000, 'x')}));
              }),
              40, 2);
  EXPECT_NEAR(seconds_for([](int offset) {
                auto request = SimulatedCluster::fetch_request("orders", offset);
                request.max_bytes = 1;
                return request;
              }),
              90, 3);
}

TEST_P(SecuredCluster, RefusesMutationsOverTheQuotaUntilTheDebtIsPaid) {
  start();
  set_quota("controller_mutation_rate", 1);
  const auto make = [&](const char* name) { return as("admin", kafka::CreateTopicsRequest{{{name, 15}}}); };
  EXPECT_EQ(make("first").throttle_time_ms, 5000);
  EXPECT_EQ(make("second").topics.at(0).error_code, ErrorCode::throttling_quota_exceeded);
  cluster_->pass(5s);
  EXPECT_EQ(make("second").topics.at(0).error_code, ErrorCode::none);
}

INSTANTIATE_TEST_SUITE_P(Modes, SecuredCluster, testing::Values(Mode::zookeeper, Mode::kraft),
                         [](const auto& mode) { return std::string(mode_name(mode.param)); });

}  // namespace
}  // namespace understudy
