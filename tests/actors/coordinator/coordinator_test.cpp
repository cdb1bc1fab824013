// The coordinator against a replica that the test plays.
#include "actors/coordinator/coordinator.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"
#include "tests/support/recording_context.hpp"

namespace understudy {
namespace {

struct Put {
  std::string key;
};
struct PutInTransaction {};
struct Get {};
struct Park {};
struct Keys {
  std::string all;
};

// Remembers every key, in order.
class KeyList final : public CoordinatorState {
 public:
  explicit KeyList(Coordinator& coordinator) : coordinator_(coordinator) {}

  [[nodiscard]] bool is_request(const Message& message) const override {
    return message.visit<Put, PutInTransaction, Get, Park>([](auto&) {});
  }
  void replay(const Batch& batch) override {
    for (const auto& record : read_records(batch)) keys_ += record.key.value().text();
  }
  void loaded() override {}
  void receive(Message& message, const Sender& sender) override {
    if (const auto* change = message.get_if<TopicsChanged>())
      return void(keys_ += std::string(change->deleted.size(), '-'));
    if (message.get_if<Park>() != nullptr) return;
    if (const auto* put = message.get_if<Put>()) keys_ += put->key;
    // The reply comes first, to show that the order within a message does not matter.
    coordinator_.reply(sender, Keys{keys_});
    if (const auto* put = message.get_if<Put>()) coordinator_.write(Bytes::copy_of(put->key), Bytes());
    if (message.get_if<PutInTransaction>() != nullptr) {
      coordinator_.write(AppendRecords{.records = {.batch = build_marker_batch(1, 0, {}, 0)}});
    }
  }

 private:
  Coordinator& coordinator_;
  std::string keys_;
};

class CoordinatorTest : public testing::Test {
 protected:
  static constexpr NodeId node{1};
  static constexpr PartitionId partition{{1, 1}, 0};
  static constexpr LeaderEpoch epoch{5};
  using Answers = std::vector<std::string>;

  template <class Request>
  Request answer_replica(Message answer) {
    Sender replica;
    auto request = context_.take<Request>(&replica).value();
    RecordingContext::deliver(coordinator_, std::move(answer), replica);
    last_asked_ = replica;
    return request;
  }

  void tell_bounds(Offset end) {
    answer_replica<FindOffset>(OffsetFound{.match = TimestampMatch{end}});
    answer_replica<FindOffset>(OffsetFound{.match = TimestampMatch{0}});
  }

  void give(const std::string& keys, Offset first) {
    RecordsRead read{.high_watermark = first + std::ssize(keys)};
    for (const char key : keys) {
      const Record record{.key = Bytes::copy_of(std::string(1, key))};
      stamp_batch(read.batches.emplace_back(build_batch({&record, 1})), first++, epoch);
    }
    answer_replica<ReadRecords>(std::move(read));
  }

  void load(const std::string& keys = "") {
    tell_bounds(std::ssize(keys));
    if (!keys.empty()) give(keys, 0);
  }

  void ask(Message request) {
    RecordingContext::deliver(coordinator_, std::move(request), {{node, Role::connection}, ++tag_});
  }

  // Delivers what the coordinator sent itself.
  void drain_mailbox() {
    const auto to_self = std::ranges::find(context_.sent, context_.self(), &RecordingContext::Sent::to);
    if (to_self == context_.sent.end()) return;
    auto message = std::move(to_self->message);
    context_.sent.erase(to_self);
    RecordingContext::deliver(coordinator_, std::move(message), {context_.self()});
  }

  void put(const std::string& key) {
    ask(Put{key});
    drain_mailbox();
  }

  Answers answers() {
    Answers all;
    while (const auto keys = context_.take<Keys>()) all.push_back(keys->all);
    while (const auto refusal = context_.take<CoordinatorRefusal>()) all.push_back(error_name(refusal->error));
    return all;
  }

  RecordingContext context_{partition_address(node, Role::group_coordinator, partition)};
  Coordinator coordinator_{
      context_, std::make_shared<BrokerState>(std::make_shared<const Settings>(make_settings(Profile::fast, 3))), epoch,
      [](Coordinator& host) -> std::unique_ptr<CoordinatorState> { return std::make_unique<KeyList>(host); }};
  Sender last_asked_;
  Tag tag_ = 0;
};

TEST_F(CoordinatorTest, ServesNothingUntilTheHighWatermarkCoversTheWholeLog) {
  tell_bounds(2);
  give("a", 0);
  give("", 1);
  ask(Get{});
  context_.advance(coordinator_, 300ms);
  EXPECT_EQ(answers(), Answers{"COORDINATOR_LOAD_IN_PROGRESS"});

  ask(Get{});
  RecordingContext::deliver(coordinator_, LogAdvanced{}, last_asked_);
  give("b", 1);
  EXPECT_EQ(answers(), Answers{"ab"});
}

TEST_F(CoordinatorTest, AFailedReadStartsTheLoadAgainFromNothing) {
  tell_bounds(2);
  give("a", 0);
  answer_replica<ReadRecords>(RecordsRead{.error = ErrorCode::kafka_storage_error});
  context_.advance(coordinator_, 1s);
  load("ab");
  ask(Get{});
  EXPECT_EQ(answers(), Answers{"ab"});
}

TEST_F(CoordinatorTest, TopicsDeletedDuringTheLoadAreHeardOfAfterIt) {
  RecordingContext::deliver(coordinator_, TopicsChanged{{{1, 2}}});
  RecordingContext::deliver(coordinator_, TopicsChanged{{{1, 3}}});
  load("a");
  ask(Get{});
  EXPECT_EQ(answers(), Answers{"a--"});
}

TEST_F(CoordinatorTest, WritesArePipelinedAndEachReplyWaitsForWhatItSaw) {
  load("a");
  put("b");
  ask(Get{});
  put("c");
  EXPECT_EQ(answers(), Answers{});

  const auto first = answer_replica<AppendRecords>(RecordsAppended{});
  EXPECT_EQ(answers(), (Answers{"ab", "ab"}));
  const auto second = answer_replica<AppendRecords>(RecordsAppended{});
  EXPECT_EQ(answers(), Answers{"abc"});
  EXPECT_EQ(first.acks, Acks::all);
  EXPECT_EQ(first.fence.value().leader_since, epoch);
  EXPECT_EQ(first.fence.value().log_end, 1);
  EXPECT_EQ(second.fence.value().log_end, 2);
}

TEST_F(CoordinatorTest, RequestsThatArriveTogetherShareABatch) {
  load();
  ask(Put{"a"});
  put("b");
  EXPECT_EQ(answer_replica<AppendRecords>(RecordsAppended{}).records.batch.header.record_count, 2);
  EXPECT_EQ(answers(), (Answers{"a", "ab"}));
}

TEST_F(CoordinatorTest, AFailedWriteRefusesEveryoneAndIsForgotten) {
  load("a");
  ask(Park{});
  put("b");
  answer_replica<AppendRecords>(RecordsAppended{.failure = {ErrorCode::not_enough_replicas}});
  EXPECT_EQ(answers(), Answers(2, "COORDINATOR_NOT_AVAILABLE"));
  load("a");
  ask(Get{});
  EXPECT_EQ(answers(), Answers{"a"});
}

TEST_F(CoordinatorTest, AfterAWriteTimesOutTheLogDecidesWhetherItHappened) {
  load();
  put("a");
  context_.advance(coordinator_, 5s);
  EXPECT_EQ(answers(), Answers{"COORDINATOR_NOT_AVAILABLE"});
  answer_replica<AppendRecords>(RecordsAppended{});
  load("a");
  ask(Get{});
  EXPECT_EQ(answers(), Answers{"a"});
}

TEST_F(CoordinatorTest, OnlyTheSenderOfARejectedBatchIsToldWhy) {
  load();
  ask(PutInTransaction{});
  ask(Get{});
  answer_replica<AppendRecords>(RecordsAppended{.failure = {ErrorCode::invalid_producer_epoch}});
  EXPECT_EQ(answers(), (Answers{"INVALID_PRODUCER_EPOCH", "COORDINATOR_NOT_AVAILABLE"}));
}

TEST_F(CoordinatorTest, ResigningSendsEveryWaitingClientElsewhere) {
  load();
  ask(Park{});
  put("a");
  RecordingContext::deliver(coordinator_, ResignCoordinator{});
  EXPECT_EQ(answers(), Answers(2, "NOT_COORDINATOR"));
  EXPECT_TRUE(context_.stopped);
}

TEST_F(CoordinatorTest, AnIdleCoordinatorHasNoTimer) {
  load("a");
  EXPECT_FALSE(context_.has_timers());
  put("b");
  answer_replica<AppendRecords>(RecordsAppended{});
  context_.advance(coordinator_, 5s);
  EXPECT_FALSE(context_.has_timers());
}

TEST(Partitioning, HashesUtf16UnitsAsJavaDoes) {
  EXPECT_EQ(java_hash(""), 0);
  EXPECT_EQ(java_hash("hello"), 99162322);
  EXPECT_EQ(java_hash("\u00e9\u20ac"), 0xe9 * 31 + 0x20ac);
  EXPECT_EQ(java_hash("\U0001F600"), 0xd83d * 31 + 0xde00);
  EXPECT_EQ(java_hash("\xe2\x82"), 0xfffd);
}

TEST(Partitioning, TakesTheAbsoluteValueAndZeroForTheLowestHash) {
  ASSERT_EQ(java_hash("polygenelubricants"), INT32_MIN);
  EXPECT_EQ(coordinator_partition("polygenelubricants", 50), 0);
  ASSERT_EQ(java_hash("Hello World"), -862545276);
  EXPECT_EQ(coordinator_partition("Hello World", 50), 26);
}

}  // namespace
}  // namespace understudy
