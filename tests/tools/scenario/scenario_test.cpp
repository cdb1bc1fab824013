// The language of scenarios, and how one is checked and run.
#include "tools/scenario/scenario.hpp"

#include <gtest/gtest.h>

#include "runtime/text.hpp"

namespace understudy::scenario {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view text) {
  return read_lines(text).at(0).expand([](const std::string& reference) { return "<" + reference + ">"; });
}

std::string mistake_in(std::string_view text) {
  try {
    const Scenario scenario(text);
  } catch (const LineError& error) {
    return fmt::format("{}: {}", error.line(), error.what());
  }
  return "none";
}

std::string failure_of(std::string_view text) {
  const auto outcome = Scenario(text).run();
  return outcome.ok() ? "none" : fmt::format("{}: {}", outcome.line, outcome.failure);
}

testing::AssertionResult says(const std::string& text, const std::string& line, const std::string& words) {
  if (text.starts_with(line + ": ") && text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << text;
}

TEST(ScenarioLines, QuoteAsAShellDoes) {
  EXPECT_EQ(words_of(R"(a 'b $c' "d $e\"" f\ g '' h#i # j)"), (Words{"a", "b $c", "d <e>\"", "f g", "", "h#i"}));
  EXPECT_EQ(words_of("a $b.c.0. ${d}e 'x'$ $1"), (Words{"a", "<b.c.0>.", "<d>e", "x$", "$1"}));
}

TEST(ScenarioLines, KeepJsonWholeAcrossLines) {
  const auto* text = "a {\"b\": \"} \\\" #\",\n \"c\": {\"d\": $e}} f\ng";
  EXPECT_EQ(words_of(text), (Words{"a", "{\"b\": \"} \\\" #\",\n \"c\": {\"d\": <e>}}", "f"}));
  EXPECT_EQ(read_lines(text).at(1).number, 3);
}

TEST(ScenarioLines, DoNotDependOnHowTheFileWasSaved) {
  for (const auto* text : {"\xef\xbb\xbfheal 1", "\r\n\r\n\theal  1 \r\n", "# c\rheal 1\r", "heal\xc2\xa0\\ \r\n 1"}) {
    EXPECT_EQ(words_of(text), (Words{"heal", "1"})) << text;
  }
}

TEST(ScenarioLines, HaveMarksOnlyWhereTheyAreNotQuoted) {
  const auto line = read_lines("name = eventually ! heal&").at(0);
  EXPECT_TRUE(line.name == "name" && line.repeats && line.must == Line::Must::fail && line.background);
  EXPECT_EQ(words_of("'!' '=' a&b '&'"), (Words{"!", "=", "a&b", "&"}));
}

TEST(ScenarioLines, ReadBackAnyWordThatWasWritten) {
  for (const std::string word : {"", "=", "&", "it's", "$a", "{", "#", "a b", "\\", "\"", "é"}) {
    EXPECT_EQ(words_of("x " + write_word(word)), (Words{"x", word}));
  }
}

TEST(ScenarioCheck, NamesTheLineAndSuggests) {
  EXPECT_TRUE(says(mistake_in("up\n\nprodce --topic a"), "3", "did you mean produce?"));
  EXPECT_TRUE(says(mistake_in("heal\nproduce --topic a --cuont 1"), "2", "did you mean --count?"));
  EXPECT_TRUE(says(mistake_in("heal\nfault kil broker:1"), "2", "did you mean kill?"));
  EXPECT_TRUE(says(mistake_in("expect lots 1"), "1", "did you mean lost?"));
  EXPECT_TRUE(says(mistake_in("heal\nexpect error NOT_ENOUGH_REPLICA"), "2", "did you mean NOT_ENOUGH_REPLICAS?"));
  EXPECT_TRUE(says(mistake_in("request Metadata {\"topic\": []}"), "1", "did you mean topics?"));
  EXPECT_TRUE(says(mistake_in("dead = fault kill all\nheal $daed"), "2", "did you mean dead?"));
  EXPECT_TRUE(says(mistake_in("\nup --set min.insync.replica=1"), "2", "did you mean min.insync.replicas?"));
}

TEST(ScenarioCheck, RefusesWhatCannotRun) {
  EXPECT_TRUE(says(mistake_in("# nothing"), "1", "no command"));
  EXPECT_TRUE(says(mistake_in("heal\nup"), "2", "first command"));
  EXPECT_TRUE(says(mistake_in("exec true"), "1", "cannot run inside"));
  EXPECT_TRUE(says(mistake_in("produce --topic a"), "1", "no standard input"));
  EXPECT_TRUE(says(mistake_in("topics --list --bootstrap-server=127.0.0.1:1"), "1", "leave out --bootstrap-server"));
  EXPECT_TRUE(says(mistake_in("up --data here"), "1", "leave out --data"));
  EXPECT_TRUE(says(mistake_in("heal && heal"), "1", "its own line"));
  EXPECT_TRUE(says(mistake_in("heal\nheal 'a\nheal"), "2", "not closed"));
  EXPECT_TRUE(says(mistake_in("heal\nrequest Metadata {\nheal"), "2", "not closed"));
  EXPECT_TRUE(says(mistake_in("heal &\nexpect error NONE"), "2", "must follow a command"));
  EXPECT_TRUE(says(mistake_in("a = fault kill all &\nheal $a"), "2", "join a"));
  EXPECT_TRUE(says(mistake_in("a = status\nheal $a"), "2", "not a fault"));
}

constexpr std::string_view lossy = R"(
# With acks=1, a leader that is cut off acknowledges records that will be lost.
up --brokers 3
topics --create --topic orders --replica-assignment 1:2:3
produce --topic orders --count 100 --acks all
fault isolate broker:1
produce --topic orders --count 20 --acks 1 --broker 1
wait leader orders-0 --not 1
heal
wait healthy
expect lost 20
)";

TEST(ScenarioRun, PassesOnEverySeedAndLive) {
  const Scenario scenario(lossy);
  for (std::uint64_t seed = 1; seed <= 20; ++seed) EXPECT_EQ(scenario.run({.seed = seed}).failure, "") << seed;
  EXPECT_EQ(scenario.run({.live = true}).failure, "");
}

TEST(ScenarioRun, ASeedReplays) {
  const Scenario scenario(lossy);
  EXPECT_EQ(scenario.run({.seed = 7}).trace_hash, scenario.run({.seed = 7}).trace_hash);
  EXPECT_NE(scenario.run({.seed = 7}).trace_hash, scenario.run({.seed = 8}).trace_hash);
}

TEST(ScenarioRun, AFailureComesWithTheLinesAndEventsBeforeIt) {
  const auto outcome = Scenario(std::string(lossy) + "expect lost 19\nsleep 1h").run();
  EXPECT_EQ(outcome.line, 12);
  EXPECT_EQ(outcome.failure, "expected 19 lost records, but found 20");
  const auto story = join(outcome.events, "\n");
  EXPECT_LT(story.find("fault isolate broker:1"), story.rfind("Leads in epoch 1")) << story;
  EXPECT_LT(story.rfind("Leads in epoch 1"), story.find("expect lost 19")) << story;
  EXPECT_LT(outcome.elapsed, 1h);
}

TEST(ScenarioRun, EachExpectationCanFail) {
  const std::string start =
      "topics --create --topic t --replica-assignment 1:2\nwait healthy\nproduce --topic t --count 3 --prefix m\n";
  const std::vector<std::pair<std::string, std::string>> right_and_wrong{
      {"healthy", "offline t-0"},
      {"lost 0", "lost 1.."},
      {"duplicated 0..1", "duplicated 1"},
      {"error NONE", "error NOT_ENOUGH_REPLICAS"},
      {"output Wrote 3", "output 3 Wrote"},
      {"field delivered 3", "field delivered 4"},
      {"field failed 0", "field missing 0"},
      {"records t-0 m1..3", "records t-0 m1..2"},
      {"records t-0 m1 m2..3 --committed", "records t-0 m1 m3 m2"},
      {"partition t-0 --leader 1 --isr 2,1", "partition t-0 --leader 2"},
      {"partition t-0 --replicas 1,2", "partition t-0 --replicas 2,1"},
      {"partition t-0 --high-watermark 3", "partition t-0 --end 4"},
      {"replica t-0 1 --leads --end 3", "replica t-0 2 --leads"},
      {"replica t-0 3 --absent", "replica t-0 2 --absent"}};
  for (const auto& [right, wrong] : right_and_wrong) {
    EXPECT_EQ(failure_of(fmt::format("{}expect {}", start, right)), "none") << right;
    EXPECT_TRUE(says(failure_of(fmt::format("{}expect {}", start, wrong)), "4", "")) << wrong;
  }
}

TEST(ScenarioRun, ALineMaySayThatItFails) {
  EXPECT_TRUE(says(failure_of("fault kill broker:9"), "1", "9"));
  EXPECT_EQ(failure_of("! fault kill broker:9\n? fault kill broker:9\n? heal\n! expect offline none-0"), "none");
  EXPECT_TRUE(says(failure_of("! heal"), "1", "must fail"));
  const std::string refused =
      "up --topic t\nfault kill broker:2,3\nwait leader t-0\nwait isr t-0 --size 1\n"
      "produce --topic t --count 1 --retries 0\nexpect error ";
  EXPECT_EQ(failure_of(refused + "REQUEST_TIMED_OUT NOT_ENOUGH_REPLICAS"), "none");
  EXPECT_TRUE(says(failure_of(refused + "NOT_ENOUGH_REPLICAS_AFTER_APPEND"), "6", "failed with"));
}

TEST(ScenarioRun, ANameHealsOneFaultOrGivesAField) {
  EXPECT_EQ(failure_of("a = fault kill broker:1\nb = fault kill broker:2\nheal $a\nstatus\n"
                       "expect field faults.0.nodes $b.nodes.0\n! expect field faults.1.id $b"),
            "none");
  EXPECT_TRUE(says(failure_of("a = status\n! heal $a.missing"), "2", "no field"));
}

TEST(ScenarioRun, BackgroundLinesRunBesideTheRest) {
  EXPECT_EQ(
      failure_of("up --topic t\nread = consume --topic t --from-beginning --max-messages 2 &\n"
                 "consume --topic t &\nproduce --topic t --record a --record b\njoin read\nexpect field 1.value b"),
      "none");
  EXPECT_TRUE(says(failure_of("wait offline t-0 --timeout 1s &\nsleep 1h"), "1", "timed out"));
}

TEST(ScenarioRun, EventuallyRepeatsALineWithItsExpectations) {
  const std::string start = "fault kill broker:1 --for 5s\n";
  EXPECT_EQ(failure_of(start + "eventually status\nexpect field brokers.0.state up"), "none");
  EXPECT_TRUE(says(failure_of(start + "status\nexpect field brokers.0.state up"), "3", "down"));
  EXPECT_TRUE(says(failure_of("eventually ! expect healthy"), "1", "tried for 30s"));
}

TEST(ScenarioRun, ALineThatNeverEndsIsNamed) {
  const auto outcome = Scenario("up --topic t\nconsume --topic t").run({.time_limit = 1min});
  EXPECT_EQ(outcome.line, 2);
  EXPECT_TRUE(outcome.failure.starts_with("the scenario did not end in 1m")) << outcome.failure;
}

TEST(Scenario, AWaitIsNotHeldUpByAControllerThatCannotStore) {
  const Scenario scenario(R"(up --set replica.lag.time.max.ms=100
make-controller 1
topics --create --topic orders --replica-assignment 1:2:3
wait healthy
fault isolate broker:1
produce --topic orders --count 1 --acks 1 --broker 1
wait leader orders-0 --not 1)");
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const auto outcome = scenario.run({.seed = seed});
    EXPECT_EQ(outcome.failure, "");
    EXPECT_LT(outcome.elapsed, 4s) << seed;
  }
}

}  // namespace
}  // namespace understudy::scenario
