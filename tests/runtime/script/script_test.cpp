#include "runtime/script/script.hpp"

#include <gtest/gtest.h>

#include "runtime/script/socket.hpp"
#include "tests/support/recording_context.hpp"

namespace understudy {
namespace {

struct Question {};
struct Answer {
  int value = 0;
};

class ScriptTest : public testing::Test {
 protected:
  void begin(ScriptBody body) {
    script_ = std::make_unique<Script>(context_, std::move(body));
    script_->receive(context_.sent.front().message, {context_.self()});
    context_.sent.pop_front();
  }
  void deliver(Message message, Tag tag = 0) { RecordingContext::deliver(*script_, std::move(message), {peer_, tag}); }
  Tag question_tag() {
    Sender recipient;
    EXPECT_TRUE(context_.take<Question>(&recipient));
    return recipient.tag;
  }
  Task<> note_after(Script& script, Duration delay, int note) {
    co_await script.sleep(delay);
    notes_.push_back(note);
  }

  Address peer_{.node = operator_node, .role = Role::cluster};
  RecordingContext context_{{.node = operator_node, .role = Role::script}};
  std::vector<int> notes_;
  std::unique_ptr<Script> script_;
};

Task<int> one() { co_return 1; }

Task<> fail() {
  throw std::runtime_error("failed");
  co_return;
}

TEST_F(ScriptTest, ChildrenRunTogetherAndAreJoined) {
  begin([&](Script& script) -> Task<> {
    TaskGroup children(script);
    children.start(note_after(script, 2s, 2));
    children.start(note_after(script, 1s, 1));
    co_await children.join();
    notes_.push_back(3);
  });
  context_.advance(*script_, 1s);
  EXPECT_FALSE(context_.stopped);
  context_.advance(*script_, 1s);
  EXPECT_EQ(notes_, (std::vector{1, 2, 3}));
  EXPECT_TRUE(context_.stopped);
}

TEST_F(ScriptTest, JoinThrowsAChildsExceptionAndTheRestAreCancelled) {
  begin([&](Script& script) -> Task<> {
    try {
      TaskGroup children(script);
      children.start(note_after(script, 1s, 1));
      children.start(fail());
      co_await children.join();
    } catch (const std::runtime_error&) {
      notes_.push_back(2);
    }
    co_await script.sleep(5s);
  });
  context_.advance(*script_, 5s);
  EXPECT_EQ(notes_, std::vector{2});
}

TEST_F(ScriptTest, AnUnjoinedExceptionEndsTheRun) {
  EXPECT_THROW(begin([](Script& /*script*/) { return fail(); }), std::runtime_error);
}

TEST_F(ScriptTest, TasksThatNeverSuspendDoNotGrowTheStack) {
  int sum = 0;
  begin([&](Script& /*script*/) -> Task<> {
    while (sum < 300'000) sum += co_await one();
  });
  EXPECT_EQ(sum, 300'000);
}

TEST_F(ScriptTest, AskGivesNothingOnATimeoutOrAMissingActorAndDropsLateReplies) {
  begin([&](Script& script) -> Task<> {
    script.on<Answer>([](Answer&, const Sender&) { ADD_FAILURE(); });
    while (true) {
      Message question = Question{};
      const auto answer = co_await script.ask<Answer>(peer_, std::move(question), 1s);
      notes_.push_back(answer ? answer->value : -1);
    }
  });
  const auto late = question_tag();
  context_.advance(*script_, 1s);
  deliver(Answer{5}, late);
  deliver(NoSuchActor{}, question_tag());
  deliver(Answer{7}, question_tag());
  EXPECT_EQ(notes_, (std::vector{-1, -1, 7}));
}

TEST_F(ScriptTest, AHandlerTakesRequestsAndSignalsATask) {
  begin([&](Script& script) -> Task<> {
    Signal asked(script);
    script.on<Question>([&](Question&, const Sender&) { asked.notify(); });
    while (true) {
      const bool woken = co_await asked.wait(1s);
      notes_.push_back(woken ? 1 : 0);
    }
  });
  deliver(Question{}, 1);
  context_.advance(*script_, 1s);
  deliver(Question{});
  EXPECT_EQ(notes_, (std::vector{1, 0, 1}));
}

TEST_F(ScriptTest, ASocketGivesItsFramesBeforeItsClose) {
  std::string heard;
  begin([&](Script& script) -> Task<> {
    Socket socket(script, {"127.0.0.1", 1}, 100);
    co_await script.sleep(1s);
    while (const auto frame = co_await socket.read()) heard += frame->text();
    heard += socket.close_reason();
  });
  deliver(Frame{{}, Bytes::copy_of("one ")});
  deliver(SocketClosed{{}, "reset"});
  context_.advance(*script_, 1s);
  EXPECT_EQ(heard, "one reset");
}

TEST_F(ScriptTest, DestroyingAScriptDestroysItsSuspendedTasks) {
  std::weak_ptr<int> watched;
  begin([&](Script& script) -> Task<> {
    const auto local = std::make_shared<int>();
    watched = local;
    script.start(note_after(script, 1s, 1));
    co_await note_after(script, forever, 2);
  });
  EXPECT_FALSE(watched.expired());
  script_.reset();
  EXPECT_TRUE(watched.expired());
  EXPECT_TRUE(notes_.empty());
}

}  // namespace
}  // namespace understudy
