#include <gtest/gtest.h>

#include "runtime/machine.hpp"
#include "runtime/runtime.hpp"

namespace understudy {
namespace {

constexpr std::int64_t players = 2000;
constexpr int backlog = 4000;

struct Ball {};

struct Score {
  Runtime* runtime = nullptr;
  std::int64_t passes = 0;
  std::int64_t passes_during_backlog = 0;
};

Address player(std::int64_t index) { return {.node = operator_node, .role = Role::replica, .index = index}; }

// Always has a little to do.
class Player final : public TypedMachine<Player, Ball> {
 public:
  Player(Context& context, Score* score) : TypedMachine(context), score_(score) {}

  void on(Ball& ball, const Sender& /*sender*/) {
    ++score_->passes;
    context_.send(player(context_.self().index ^ 1), ball);
  }

 private:
  Score* score_;
};

void start_crowd(Context& context, Score* score) {
  for (std::int64_t index = 0; index < players; ++index) context.spawn(player(index), make_factory<Player>(score));
  for (std::int64_t index = 0; index < players; index += 2) context.send(player(index), Ball{});
}

// A registrar or ZooKeeper, answering the other.
class Heart final : public TypedMachine<Heart, Ball> {
 public:
  static constexpr int beats = 100;

  Heart(Context& context, Score* score) : TypedMachine(context), score_(score) {
    if (context.self().role != Role::registrar) return;
    start_crowd(context, score);
    context.spawn(context.local(Role::zookeeper), make_factory<Heart>(score));
    context.send(context.local(Role::zookeeper), Ball{});
  }

  void on(Ball& ball, const Sender& sender) {
    if (++heard_ < beats) return context_.reply(sender, ball);
    score_->passes_during_backlog = score_->passes;
    score_->runtime->quit();
  }

 private:
  Score* score_;
  int heard_ = 0;
};

class Hub final : public TypedMachine<Hub, Ball> {
 public:
  Hub(Context& context, Score* score) : TypedMachine(context), score_(score) {
    start_crowd(context, score);
    for (int count = 0; count < backlog; ++count) context.send(context.self(), Ball{});
  }

  void on(Ball& /*ball*/, const Sender& /*sender*/) {
    if (++handled_ < backlog) return;
    score_->passes_during_backlog = score_->passes;
    score_->runtime->quit();
  }

 private:
  Score* score_;
  int handled_ = 0;
};

template <class Measured>
std::int64_t passes_until_done(Role role) {
  Score score;
  const auto runtime = make_live_runtime({});
  score.runtime = runtime.get();
  runtime->start_node(operator_node, role, make_factory<Measured>(&score));
  runtime->run();
  return score.passes_during_backlog;
}

TEST(LiveScheduling, AnActorWithABacklogKeepsUpWithACrowdOfBusyOnes) {
  const auto passes = passes_until_done<Hub>(Role::script);
  EXPECT_GT(passes, 0);
  EXPECT_LT(passes, 3 * backlog);
}

TEST(LiveScheduling, AHeartbeatDoesNotWaitForTheCrowd) {
  const auto passes = passes_until_done<Heart>(Role::registrar);
  EXPECT_GT(passes, 0);
  EXPECT_LT(passes, Heart::beats * players / 10);
}

}  // namespace
}  // namespace understudy
