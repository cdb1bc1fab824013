// The promises of Context and Runtime, each checked in the simulator and live with one loop and with four.
#include "runtime/runtime.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <numeric>
#include <system_error>

#include "runtime/disk/file_system.hpp"
#include "runtime/script/socket.hpp"

namespace understudy {
namespace {

constexpr NodeId one{1};
constexpr NodeId two{2};
constexpr Duration patience = 1min;

// Runs inside the actor that receives it.
struct Do {
  std::function<void(Context&)> action;
};

struct Number {
  int value = 0;
};

struct Report {};

struct Seen {
  std::vector<int> numbers;
  std::vector<LinkReset::Cause> resets;
};

class Probe final : public TypedMachine<Probe, Do, Number, Report, LinkReset, Timer, Frame, SocketClosed> {
 public:
  using TypedMachine::TypedMachine;

  void on(Do& request, const Sender& sender) {
    request.action(context_);
    context_.reply(sender, Number{});
  }
  void on(Number& number, const Sender& /*sender*/) { seen_.numbers.push_back(number.value); }
  void on(Timer& timer, const Sender& /*sender*/) { seen_.numbers.push_back(static_cast<int>(timer.id)); }
  void on(LinkReset& reset, const Sender& /*sender*/) { seen_.resets.push_back(reset.cause); }
  void on(Report& /*request*/, const Sender& sender) { context_.reply(sender, seen_); }
  void on(Frame& frame, const Sender& /*sender*/) { context_.write_frame(frame.socket, {frame.bytes}); }
  void on(SocketClosed& /*closed*/, const Sender& /*sender*/) { context_.stop(); }

 private:
  Seen seen_;
};

Address main_of(NodeId node) { return {node, Role::broker}; }
// With four loops, this one is not on the first.
Address replica_of(NodeId node) { return replica_address(node, {{0, 1}, 0}); }

Task<> within(Script& script, Address actor, std::function<void(Context&)> action) {
  Do request{std::move(action)};
  const auto done = co_await script.ask<Number>(actor, std::move(request), patience);
  EXPECT_TRUE(done);
}

Task<Seen> seen_by(Script& script, Address actor, std::size_t numbers = 0, std::size_t resets = 0) {
  while (true) {
    const Report report;
    const auto seen = co_await script.ask<Seen>(actor, report, patience);
    if (seen.value().numbers.size() >= numbers && seen.value().resets.size() >= resets) co_return seen.value();
  }
}

Task<> start(Script& script, Runtime& runtime, NodeId node) {
  runtime.start_node(node, Role::broker, make_factory<Probe>());
  return within(script, main_of(node), [node](Context& context) {
    context.watch_links();
    context.spawn(replica_of(node), make_factory<Probe>());
  });
}

Task<> send_numbers(Script& script, Address from, Address to, int first, int count) {
  return within(script, from, [=](Context& context) {
    for (int value = first; value < first + count; ++value) context.send(to, Number{value});
  });
}

Task<> listen(Script& script, std::int32_t port) {
  return within(script, main_of(one), [port](Context& context) {
    context.listen(
        {port, 1 << 22, [](Context& owner, SocketId, const Endpoint&) { return std::make_unique<Probe>(owner); }});
  });
}

std::vector<int> up_to(int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// The parameter is the number of loops, with 0 for the simulator.
class Runtimes : public testing::TestWithParam<int> {
 protected:
  ~Runtimes() override {
    runtime.reset();
    std::filesystem::remove_all(directory);
  }

  void run(const ScriptBody& body) {
    bool finished = false;
    runtime->start_node(operator_node, Role::script, script_factory([&](Script& script) -> Task<> {
                          co_await start(script, *runtime, one);
                          co_await start(script, *runtime, two);
                          co_await body(script);
                          finished = true;
                          runtime->quit();
                        }));
    runtime->run();
    EXPECT_TRUE(finished);
  }

  std::filesystem::path directory = testing::TempDir() + "understudy-runtime-" + std::to_string(getpid());
  std::unique_ptr<Runtime> runtime =
      GetParam() == 0 ? make_simulated_runtime({.seed = 1}) : make_live_runtime({GetParam(), directory});
};

TEST_P(Runtimes, MessagesArriveInOrder) {
  run([](Script& script) -> Task<> {
    co_await send_numbers(script, main_of(one), replica_of(two), 0, 1000);
    const auto seen = co_await seen_by(script, replica_of(two), 1000);
    EXPECT_EQ(seen.numbers, up_to(1000));
  });
}

TEST_P(Runtimes, ACutStallsOneDirectionUntilEveryCutIsMended) {
  run([this](Script& script) -> Task<> {
    runtime->cut(one, two);
    runtime->cut(one, two);
    co_await send_numbers(script, main_of(one), replica_of(two), 0, 3);
    runtime->mend(one, two);
    co_await send_numbers(script, replica_of(two), main_of(one), 0, 1);
    co_await seen_by(script, main_of(one), 1);
    auto seen = co_await seen_by(script, replica_of(two));
    EXPECT_TRUE(seen.numbers.empty());
    runtime->mend(one, two);
    seen = co_await seen_by(script, replica_of(two), 3);
    EXPECT_EQ(seen.numbers, up_to(3));
  });
}

TEST_P(Runtimes, AResetLosesWhatWasStalledAndIsHeardOnlyThroughAnOpenLink) {
  run([this](Script& script) -> Task<> {
    runtime->cut(one, two);
    co_await send_numbers(script, main_of(one), main_of(two), 7, 3);
    runtime->reset_link(one, two);
    auto seen = co_await seen_by(script, main_of(one), 0, 2);
    EXPECT_EQ(seen.resets.back(), LinkReset::Cause::dropped);
    seen = co_await seen_by(script, main_of(two));
    EXPECT_TRUE(seen.resets.empty());
    runtime->mend(one, two);
    co_await send_numbers(script, main_of(one), main_of(two), 0, 1);
    seen = co_await seen_by(script, main_of(two), 1, 1);
    EXPECT_EQ(seen.numbers, up_to(1));
  });
}

TEST_P(Runtimes, AKilledNodeHandlesNothingMoreAndItsNextLifeGetsNoOldMail) {
  run([this](Script& script) -> Task<> {
    Address old_life;
    const auto note_address = [&](Context& context) { old_life = context.self(); };
    co_await within(script, main_of(one), note_address);
    int handled = 0;
    for (int count = 0; count < 1000; ++count) script.context().send(main_of(one), Do{[&](Context&) { ++handled; }});
    runtime->stop_node(one, Death::kill);
    co_await start(script, *runtime, one);
    co_await send_numbers(script, main_of(two), old_life, 7, 1);
    co_await send_numbers(script, main_of(two), main_of(one), 0, 1);
    auto seen = co_await seen_by(script, main_of(one), 1);
    EXPECT_EQ(seen.numbers, up_to(1));
    EXPECT_EQ(handled, 0);
    seen = co_await seen_by(script, main_of(two), 0, 2);
    EXPECT_EQ(seen.resets, (std::vector{LinkReset::Cause::peer_died, LinkReset::Cause::peer_started}));
  });
}

TEST_P(Runtimes, AMissingActorIsReportedToItsOwnNode) {
  run([](Script& script) -> Task<> {
    const Report report;
    const auto reply = co_await script.ask_any(replica_of(operator_node), report, forever);
    EXPECT_FALSE(reply);
  });
}

TEST_P(Runtimes, TimersRingInOrderUnlessReplacedOrCancelled) {
  run([](Script& script) -> Task<> {
    const auto set = [](Context& context) {
      context.set_timer(2, 1ms);
      context.set_timer(9, 1ms);
      context.set_timer(1, 2ms);
      context.set_timer(0, 0ms);
      context.set_timer(2, 3ms);
      context.cancel_timer(9);
    };
    co_await within(script, replica_of(one), set);
    const auto seen = co_await seen_by(script, replica_of(one), 3);
    EXPECT_EQ(seen.numbers, up_to(3));
  });
}

TEST_P(Runtimes, JobsRunInOrderAndTheirFilesSurviveAPowerCutOnceSynced) {
  run([this](Script& script) -> Task<> {
    const auto write = [](Context& context) {
      for (int position = 0; position < 20; ++position) {
        context.run_job(JobQueue::write, [position](FileSystem& files) {
          const ByteSpan part = as_bytes("x");
          files.append("file", static_cast<std::uint64_t>(position), {&part, 1});
          files.sync("file");
          files.sync_directory("");
          return Number{position};
        });
      }
    };
    co_await within(script, replica_of(one), write);
    auto seen = co_await seen_by(script, replica_of(one), 20);
    EXPECT_EQ(seen.numbers, up_to(20));

    runtime->stop_node(one, Death::power_cut);
    co_await start(script, *runtime, one);
    const auto measure = [](Context& context) {
      context.run_job(JobQueue::read,
                      [](FileSystem& files) { return Number{static_cast<int>(files.size("file").value())}; });
    };
    co_await within(script, main_of(one), measure);
    seen = co_await seen_by(script, main_of(one), 1);
    EXPECT_EQ(seen.numbers, std::vector{20});
  });
}

TEST_P(Runtimes, FramesOfEverySizeComeBackWholeAndAnOversizedOneCloses) {
  const Endpoint endpoint{"127.0.0.1", runtime->reserve_port("localhost", 0)};
  run([&](Script& script) -> Task<> {
    co_await listen(script, endpoint.port);
    Socket socket(script, endpoint, 1 << 22);
    std::vector<Bytes> frames;
    for (const std::size_t size : {0, 1, 16379, 16380, 16381, 5, 1 << 22, 1 << 22, 16384, 7}) {
      std::string text(size, 'x');
      for (std::size_t index = 0; index < size; index += 97) text[index] = static_cast<char>(index + size);
      socket.write({frames.emplace_back(Bytes::copy_of(text))});
    }
    for (const auto& sent : frames) {
      const auto echo = co_await socket.read(patience);
      EXPECT_TRUE(echo == sent);
    }
    socket.write({Bytes::copy_of(std::string((1 << 22) + 1, 'x'))});
    const auto echo = co_await socket.read(patience);
    EXPECT_FALSE(echo || socket.is_open());
  });
}

TEST_P(Runtimes, ADeadNodesPortStaysReservedAndRefusesConnections) {
  const Endpoint endpoint{"127.0.0.1", runtime->reserve_port("localhost", 0)};
  run([&](Script& script) -> Task<> {
    for (int life = 0; life < 3; ++life) {
      co_await listen(script, endpoint.port);
      Socket before(script, endpoint, 100);
      before.write({Bytes::copy_of("hello")});
      auto echo = co_await before.read(patience);
      EXPECT_TRUE(echo);

      runtime->stop_node(one, Death::kill);
      echo = co_await before.read(patience);
      EXPECT_FALSE(before.is_open());
      Socket after(script, endpoint, 100);
      echo = co_await after.read(patience);
      EXPECT_EQ(after.close_reason(), "Connection refused");
      EXPECT_THROW(runtime->reserve_port("localhost", endpoint.port), std::system_error);
      co_await start(script, *runtime, one);
    }
  });
}

TEST_P(Runtimes, AnUnexpectedMessageEndsTheRun) {
  EXPECT_THROW(run([](Script& script) -> Task<> {
                 script.context().send(replica_of(one), Seen{});
                 co_await script.sleep(patience);
               }),
               InvariantViolation);
}

INSTANTIATE_TEST_SUITE_P(Loops, Runtimes, testing::Values(0, 1, 4));

}  // namespace
}  // namespace understudy
