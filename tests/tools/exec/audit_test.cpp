#include "tools/audit/audit.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/offsets.hpp"
#include "runtime/request_faults.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;
using Values = std::vector<std::string>;

constexpr auto named = SimulatedCluster::named_topics_version;

class Audited : public testing::Test {
 protected:
  void start(const std::vector<int>& replicas = {1, 2, 3}, const Properties& topic = {},
             const Properties& brokers = {}) {
    cluster.emplace(3, brokers, 1, std::vector<std::string>(), LogStoreLimits(), &audit);
    cluster->create_topic("orders", {replicas}, topic);
  }

  void write(const Values& values, std::int16_t acks = -1, int broker = 1, const BatchOptions& options = {}) {
    ASSERT_EQ(cluster->produce(broker, "orders", batch_of(values, options), acks).error_code, ErrorCode::none);
  }

  void write_unanswered(const Values& values, const BatchOptions& options = {},
                        RequestEffect effect = RequestEffect::drop_response) {
    cluster->runtime().request_faults().add({.id = ++last_rule, .effect = effect, .count = 1});
    auto connection = cluster->connect(1);
    connection.send(SimulatedCluster::produce_request("orders", batch_of(values, options), 1), named);
    ASSERT_FALSE(connection.receive_frame(200ms));
  }

  void await_leader_other_than(int broker) {
    cluster->wait({.kind = Condition::Kind::leader, .partition = {"orders", 0}, .other_than = NodeId{broker}});
  }

  void commit(Offset offset) {
    const kafka::OffsetCommitRequest request{.group_id = "billing", .topics = {{"orders", {}, {{0, offset}}}}};
    for (int attempt = 0; attempt < 100; ++attempt, cluster->pass(100ms)) {
      const auto found = cluster->call(3, kafka::FindCoordinatorRequest{"billing"}, 3);
      if (found.error_code != ErrorCode::none) continue;
      if (cluster->call(raw(found.node_id), request, 8).topics.at(0).partitions.at(0).error_code == ErrorCode::none)
        return;
    }
    FAIL() << "the commit was never taken";
  }

  // Broker 1 alone commits two records, and then broker 2 leads without them.
  void lose_by_unclean_election(const std::function<void()>& meanwhile = [] {}) {
    start({1, 2}, {{"unclean.leader.election.enable", "true"}, {"min.insync.replicas", "1"}});
    write({"a"});
    cluster->inject(FaultKind::kill, "broker:2");
    write({"b", "c"});
    meanwhile();
    cluster->inject(FaultKind::kill, "broker:1");
    cluster->inject(FaultKind::start, "broker:2");
    await_leader_other_than(1);
  }

  AuditFinding only_finding() const {
    const auto report = audit.report();
    EXPECT_EQ(report.findings.size(), 1U) << audit_text(report);
    return report.findings.at(0);
  }

  void expect_no_findings() const { EXPECT_TRUE(audit.report().findings.empty()) << audit_text(audit.report()); }

  Duration time{};
  Audit audit{[this] { return time; }};
  std::optional<SimulatedCluster> cluster;
  std::int64_t last_rule = 1000;
};

TEST_F(Audited, ALeaderThatIsCutOffLosesWhatItAloneAcknowledged) {
  start();
  write({"a"}, 1);
  cluster->pass(1s);
  cluster->inject(FaultKind::isolate, "broker:1");
  write({"b", "c\n"}, 1);
  expect_no_findings();
  await_leader_other_than(1);
  EXPECT_EQ(audit.report().lost, 2);
  cluster->heal();
  write({"d", "e"}, -1, 2);

  const auto finding = only_finding();
  EXPECT_EQ(finding.kind, AuditFinding::Kind::lost);
  EXPECT_EQ(finding.client_id, "test");
  EXPECT_EQ(finding.offsets, (std::vector<OffsetRange>{{1, 2}}));
  EXPECT_EQ(finding.samples, (Values{"b", "c\n"}));
  EXPECT_THAT(finding.fault, HasSubstr("isolate broker:1"));
  EXPECT_EQ(finding.setting, "acks=all");
  EXPECT_THAT(audit_text(audit.report()), HasSubstr("5 records acknowledged, 2 lost, 0 duplicated"));
  EXPECT_THAT(audit_text(audit.report()), testing::Not(HasSubstr("c\n")));
  EXPECT_THAT(audit_json(audit.report()), HasSubstr(R"("topic":"orders","partition":0,"records":2,)"));
}

TEST_F(Audited, ARecordWhoseAcknowledgementNeverLeftIsNotLost) {
  start();
  cluster->inject(FaultKind::isolate, "broker:1");
  write_unanswered({"a"});
  await_leader_other_than(1);
  write({"a"}, 1, 2);
  cluster->heal();
  expect_no_findings();
  EXPECT_EQ(audit.report().acknowledged, 1);
}

TEST_F(Audited, ALostRetryCostsNothingIfTheFirstCopySurvives) {
  start();
  write_unanswered({"a"});
  cluster->pass(100ms);
  ASSERT_EQ(cluster->fetch(1, "orders", 0).high_watermark, 1);
  cluster->inject(FaultKind::isolate, "broker:1");
  write({"a"}, 1);
  await_leader_other_than(1);
  expect_no_findings();
}

TEST_F(Audited, AnUncleanElectionLosesCommittedRecordsAndStrandsACommit) {
  lose_by_unclean_election([this] { commit(3); });
  const auto report = audit.report();
  EXPECT_EQ(report.lost, 2);
  EXPECT_EQ(report.committed_past_log, 1);
  for (const auto& finding : report.findings) {
    EXPECT_EQ(finding.setting, "unclean.leader.election.enable=false");
    EXPECT_EQ(finding.offsets, (std::vector<OffsetRange>{{1, 2}}));
  }
}

TEST_F(Audited, RecordsComeBackIfTheirLeaderDoes) {
  lose_by_unclean_election();
  EXPECT_EQ(audit.report().lost, 2);
  cluster->inject(FaultKind::kill, "broker:2");
  cluster->inject(FaultKind::start, "broker:1");
  await_leader_other_than(2);
  EXPECT_EQ(values_of(cluster->fetch(1, "orders", 0).records), (Values{"a", "b", "c"}));
  expect_no_findings();
}

TEST_F(Audited, APowerCutLosesWhatWasNotSynced) {
  start({1}, {}, {{"log.sync", "lazy"}});
  for (int count = 0; count < 20; ++count) write({std::to_string(count)});
  const Fault power_cut{.kind = FaultKind::power_cut, .target = parse_target("broker:1"), .lose_all = true};
  cluster->run([&](Script& script) -> Task<> { co_await inject_fault(script, power_cut); });
  cluster->heal();
  EXPECT_EQ(only_finding().records, 20 - std::ssize(values_of(cluster->fetch(1, "orders", 0).records)));
  EXPECT_EQ(only_finding().setting, "log.sync=always");
}

TEST_F(Audited, WipingTheOnlyReplicaLosesWhatWasNotDeleted) {
  start({1});
  write({"a", "b", "c"});
  cluster->call(1, kafka::DeleteRecordsRequest{{{"orders", {{0, 1}}}}, 1000});
  cluster->inject(FaultKind::kill, "broker:1");
  const Fault wipe{FaultKind::start, parse_target("broker:1"), {}, true};
  cluster->run([&](Script& script) -> Task<> { co_await inject_fault(script, wipe); });
  cluster->pass(5s);
  EXPECT_EQ(only_finding().samples, (Values{"b", "c"}));
  EXPECT_EQ(only_finding().setting, "replication.factor=3");
}

TEST_F(Audited, FailoversAndDeletionLoseNothing) {
  start();
  write({"a", "b"});
  cluster->inject(FaultKind::power_cut, "all");
  cluster->heal();
  cluster->inject(FaultKind::kill, "leader:orders-0");
  cluster->heal();
  cluster->call(1, kafka::DeleteTopicsRequest{.topic_names = {"orders"}, .timeout_ms = 1000}, 5);
  cluster->wait();
  expect_no_findings();
  EXPECT_EQ(audit.report().acknowledged, 2);
}

TEST_F(Audited, ARetryIsADuplicateHoweverItIsRegrouped) {
  start({1, 2, 3}, {{"message.timestamp.type", "LogAppendTime"}});
  write_unanswered({"a", "b", "b"}, {.compression = Compression::gzip});
  write({"a"});
  write({"b", "b", "b", "c"});
  const auto finding = only_finding();
  EXPECT_EQ(finding.kind, AuditFinding::Kind::duplicated);
  EXPECT_EQ(finding.offsets, (std::vector<OffsetRange>{{3, 5}}));
  EXPECT_THAT(finding.fault, HasSubstr("drop-response"));
  EXPECT_EQ(finding.setting, "enable.idempotence=true");
}

TEST_F(Audited, AHeldRequestThatLandsAfterItsRetryIsADuplicate) {
  start();
  write_unanswered({"a"}, {}, RequestEffect::hold_request);
  write({"a"});
  expect_no_findings();
  cluster->runtime().request_faults().remove(last_rule);
  cluster->pass(1s);
  EXPECT_EQ(audit.report().duplicated, 1);
}

TEST_F(Audited, RecordsSentTwiceOnPurposeAreNotDuplicates) {
  start();
  write({"a", "a"});
  write({"a"});
  write_unanswered({"b"});
  cluster->produce(1, "orders", batch_of({"b"}, {}, 1'700'000'000'001));
  auto another = cluster->connect(1);
  another.send_frame(
      kafka::encode_request(SimulatedCluster::produce_request("orders", batch_of({"b"})), named, 0, "another"));
  ASSERT_TRUE(another.receive_frame());
  expect_no_findings();
}

TEST_F(Audited, AnAnswerSentAsItsBrokerBreaksNeverArrivedIfTheRecordComesAgain) {
  start();
  write({"on purpose"});
  time += 1s;
  write({"heard"});
  write({"unheard"});
  cluster->inject(FaultKind::disconnect, "broker:1");
  write({"on purpose", "unheard"});
  EXPECT_EQ(only_finding().samples, Values{"unheard"});
  EXPECT_THAT(only_finding().fault, HasSubstr("disconnect"));
  EXPECT_EQ(audit.report().acknowledged, 4);
}

TEST_F(Audited, AnIdempotentRetryAcknowledgesTheFirstCopy) {
  start();
  const BatchOptions idempotent{.producer_id = 7, .producer_epoch = 0, .base_sequence = 0};
  write_unanswered({"a"}, idempotent);
  EXPECT_EQ(audit.report().acknowledged, 0);
  write({"a"}, -1, 1, idempotent);
  expect_no_findings();
  EXPECT_EQ(audit.report().acknowledged, 1);
}

TEST_F(Audited, ACommitBeyondTheEndIsNamed) {
  start();
  write({"a"});
  commit(1);
  expect_no_findings();
  commit(3);
  EXPECT_EQ(only_finding().group, "billing");
  EXPECT_EQ(only_finding().records, 2);
}

}  // namespace
}  // namespace understudy
