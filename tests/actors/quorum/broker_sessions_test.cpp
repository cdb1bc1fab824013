#include "actors/quorum/broker_sessions.hpp"

#include <gtest/gtest.h>

#include "runtime/random.hpp"

namespace understudy {
namespace {

using Epochs = std::map<int, std::int64_t>;

class Sessions : public testing::Test {
 protected:
  static BrokerHeartbeat beat(int id, std::uint8_t life = 1, BrokerEpoch epoch = no_broker_epoch) {
    BrokerHeartbeat heartbeat;
    heartbeat.broker.info.id = NodeId{id};
    heartbeat.broker.info.epoch = epoch;
    heartbeat.broker.life = Random(life).uuid();
    return heartbeat;
  }

  // Each live broker's epoch, once the controller has recorded what changed. New registrations get `epoch`.
  Epochs settle(std::int64_t epoch) {
    if (auto live = sessions_->settle(now_, BrokerEpoch{epoch})) image_.apply(LiveBrokersRecord{std::move(*live)});
    Epochs epochs;
    RegistrationsHandledRecord handled;
    for (const auto& [id, broker] : image_.live_brokers()) {
      epochs[raw(id)] = raw(broker.info.epoch);
      handled.registrations.push_back({id, broker.info.epoch});
    }
    image_.apply(handled);
    return epochs;
  }

  void begin_term() { sessions_.emplace(image_, settings_, now_); }

  void SetUp() override {
    begin_term();
    sessions_->heard(beat(1), now_);
    sessions_->heard(beat(2), now_);
    ASSERT_EQ(settle(10), (Epochs{{1, 10}, {2, 10}}));
  }

  Settings settings_ = make_settings(Profile::kafka, 3, {}, Mode::kraft);
  Duration timeout_ = settings_.session_timeout();
  Instant now_{};
  ClusterImage image_;
  std::optional<BrokerSessions> sessions_;
};

TEST_F(Sessions, ASilentBrokerIsFencedAndReturnsInItsEpoch) {
  now_ += timeout_ - 1ms;
  sessions_->heard(beat(1), now_);
  EXPECT_EQ(settle(11), (Epochs{{1, 10}, {2, 10}}));
  now_ += 1ms;
  EXPECT_EQ(settle(12), (Epochs{{1, 10}}));
  sessions_->heard(beat(2, 1, BrokerEpoch{10}), now_);
  EXPECT_EQ(settle(13), (Epochs{{1, 10}, {2, 10}}));
}

TEST_F(Sessions, ARestartedBrokerWaitsOutItsLastSessionAsInKafka) {
  now_ += timeout_ / 2;
  sessions_->heard(beat(1), now_);
  sessions_->heard(beat(2, 2), now_);
  EXPECT_EQ(settle(11), (Epochs{{1, 10}, {2, 10}}));
  now_ += timeout_ / 2;
  EXPECT_EQ(settle(12), (Epochs{{1, 10}, {2, 12}}));
}

TEST_F(Sessions, ABrokerThatLeavesNeedsNoTimeout) {
  auto last = beat(2);
  last.leaving = true;
  sessions_->heard(last, now_);
  EXPECT_EQ(settle(11), (Epochs{{1, 10}}));
}

TEST_F(Sessions, ANewControllerGivesEveryLiveBrokerAWholeSession) {
  now_ += 10 * timeout_;
  begin_term();
  EXPECT_EQ(settle(11), (Epochs{{1, 10}, {2, 10}}));
  EXPECT_EQ(sessions_->next_deadline(now_), now_ + timeout_);
}

TEST_F(Sessions, BrokersThatStartTogetherRegisterInOneDecision) {
  auto third = beat(3);
  third.starting_together = {NodeId{3}, NodeId{4}};
  sessions_->heard(third, now_);
  EXPECT_EQ(settle(11).size(), 2);
  sessions_->heard(beat(4), now_);
  EXPECT_EQ(settle(12), (Epochs{{1, 10}, {2, 10}, {3, 12}, {4, 12}}));
}

}  // namespace
}  // namespace understudy
