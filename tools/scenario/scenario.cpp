#include "tools/scenario/scenario.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "runtime/reports/recorder.hpp"
#include "runtime/runtime.hpp"
#include "tools/audit/audit.hpp"
#include "tools/commands/process.hpp"
#include "tools/scenario/program.hpp"
#include "tools/simulation/watcher.hpp"

namespace understudy::scenario {
namespace {

constexpr Duration eventually_timeout = default_wait_timeout;
constexpr std::size_t output_shown_max = 2000;
// Only actors that spin without the clock moving reach it.
constexpr std::uint64_t steps_at_one_time_max = 20'000'000;

// A line did not do what it must.
struct Miss {
  const Line* line = nullptr;
  std::string reason;
  std::string output;
};

std::string last_lines(const std::string& output) {
  if (output.size() <= output_shown_max) return output;
  const auto tail = output.substr(output.size() - output_shown_max);
  return "...\n" + tail.substr(trim(tail).find('\n') == std::string_view::npos ? 0 : tail.find('\n') + 1);
}

std::optional<Miss> verdict(const Instruction& line, const Result& result, const Result& about) {
  if (line.must == Line::Must::finish || result.ok == (line.must == Line::Must::succeed)) return std::nullopt;
  std::vector<std::string> reasons;
  for (auto reason : split(trim(result.error), '\n')) {
    if (constexpr std::string_view prefix = "understudy: "; reason.starts_with(prefix))
      reason.remove_prefix(prefix.size());
    if (!reason.empty()) reasons.push_back(printable(reason));
  }
  if (result.ok) reasons = {line.is_expectation ? "it holds, but must not" : "it succeeded, but must fail"};
  return Miss{&line, reasons.empty() ? "it failed" : join(reasons, "; "), about.out};
}

class Run {
 public:
  Run(const Program& program, const RunOptions& options)
      : program_(program), options_(options), spec_(program.cluster.spec) {}

  Outcome simulate() && {
    const auto runtime = make_simulated_runtime({.seed = options_.seed,
                                                 .pack_messages = options_.seed % 2 == 1,
                                                 .log_level = options_.log_level,
                                                 .observer = &audit_});
    Duration now{};
    std::uint64_t steps = 0;
    const auto is_over = [&] {
      steps = runtime->elapsed() == now ? steps + 1 : 0;
      now = runtime->elapsed();
      return ended_ || steps > steps_at_one_time_max;
    };
    drive(*runtime, [&] { runtime->run_until(is_over, options_.time_limit + 1s); });
    outcome_.trace_hash = runtime->trace_hash();
    return std::move(outcome_);
  }

  Outcome run_live() && {
    // Only a running runtime takes signals, so that one cannot leave the directory behind.
    hold_stop_signals(true);
    {
      DataDirectory directory(std::nullopt);
      directory.claim({});
      const auto runtime = make_live_runtime({.loops = spec_.settings->network_threads,
                                              .data_directory = directory.path(),
                                              .really_sync = false,
                                              .log_level = options_.log_level,
                                              .observer = &audit_,
                                              .on_signal = [this] { interrupt(); }});
      drive(*runtime, [&] {
        hold_stop_signals(false);
        runtime->run();
      });
      hold_stop_signals(true);
    }
    hold_stop_signals(false);
    return std::move(outcome_);
  }

 private:
  // What lasts only as long as the script.
  struct Player {
    Script& script;
    Signal changed{script};  // A line in the background has ended, or the scenario has.
    TaskGroup tasks{script};
  };

  void drive(Runtime& runtime, const std::function<void()>& run) {
    runtime_ = &runtime;
    try {
      program_.cluster.arguments.reserve_ports(runtime, spec_);
      start_cluster(runtime, spec_, [this](Script& script) { return supervise(script); });
      run();
      end(Miss{current_, "the cluster spins, and time does not pass"});
    } catch (const std::exception& error) {
      end(Miss{current_, fmt::format("the cluster crashed: {}", error.what())});
    }
  }

  void interrupt() {
    outcome_.interrupted = true;
    end(Miss{current_, "interrupted"});
    runtime_->quit();
  }

  Task<> supervise(Script& script) {
    Player player{script};
    const auto deadline = script.now() + options_.time_limit;
    player.tasks.start_unjoined(play(player));
    while (!ended_ && script.now() < deadline) co_await player.changed.wait(deadline - script.now());
    end(Miss{current_, fmt::format("the scenario did not end in {}; --timeout allows it longer, and a line with no end "
                                   "of its own needs a limit or a closing &",
                                   duration_text(options_.time_limit))});
    runtime_->quit();
  }

  Task<> play(Player& player) {
    if (program_.up.number > 0) announce(program_.up);
    std::optional<Miss> miss;
    try {
      CapturedOutput output;
      co_await await_ready(player.script, spec_.topics, *spec_.settings, output);
    } catch (const std::runtime_error& error) {
      miss = Miss{current_, error.what()};
    }
    co_await show_step(player, program_.up, false);
    const std::span lines(program_.instructions);
    for (std::size_t index = 0; index < lines.size() && !miss && !ended_; ++index) {
      const auto& line = lines[index];
      announce(*(current_ = &line));
      if (line.background) {
        ++running_[line.name];
        player.tasks.start_unjoined(perform_behind(player, line));
        // So that it has begun before the next line does.
        co_await player.script.sleep(0s);
        co_await show_step(player, line, false);
        continue;
      }
      miss = co_await perform(player, lines.subspan(index, 1 + line.judges), last_);
      co_await show_step(player, line, !line.is_expectation);
      index += line.judges;
    }
    end(miss);
    player.changed.notify();
  }

  Task<> show_step(Player& player, const Line& line, bool has_output) {
    if (options_.watcher == nullptr) co_return;
    auto output = has_output ? last_.out + last_.error : std::string();
    co_await options_.watcher->stepped(player.script, line.number, line.text, std::move(output));
  }

  Task<> perform_behind(Player& player, const Instruction& line) {
    Result result;
    const auto miss = co_await perform(player, std::span(&line, 1), result);
    if (miss) end(miss);
    if (--running_[line.name] == 0) running_.erase(line.name);
    player.changed.notify();
  }

  // A line, and the expectations about what it gave.
  Task<std::optional<Miss>> perform(Player& player, std::span<const Instruction> lines, Result& last) {
    const auto began = player.script.now();
    while (true) {
      std::optional<Miss> miss;
      for (const auto& line : lines) {
        const auto result = co_await execute(player, line, last);
        if (!line.is_expectation) last = result;
        if (!line.name.empty()) named_[line.name] = result;
        miss = verdict(line, result, &line == &lines.front() ? result : last);
        if (miss) break;
      }
      const auto waited = player.script.now() - began;
      if (!miss || !lines.front().repeats || waited >= eventually_timeout) {
        if (miss && lines.front().repeats)
          miss->reason += fmt::format(" (tried for {})", duration_text(eventually_timeout));
        if (options_.transcript != nullptr && !lines.front().is_expectation)
          options_.transcript->write(last.out + last.error);
        co_return miss;
      }
      co_await player.script.sleep(std::clamp<Duration>(waited / 8, 2ms, 100ms));
    }
  }

  Task<Result> execute(Player& player, const Instruction& line, const Result& last) {
    CapturedOutput output;
    try {
      const auto words = line.expand([this](const std::string& reference) { return value_of(reference); });
      const auto action = parse_action(words, program_.directory);
      if (action.command) {
        action.command->json |= line.wants_json;
        CommandContext context{player.script, output, control_, false};
        const auto status = co_await action.command->run(context);
        output.result.ok = status == ExitStatus::done;
      } else if (action.step) {
        Stage stage{player.script, output, *runtime_, spec_, audit_, last};
        co_await action.step->run(stage);
      } else {
        while (words.size() > 1 ? running_.contains(words[1]) : !running_.empty()) co_await player.changed.wait();
        if (words.size() > 1) output.result = named_[words[1]];
      }
    } catch (const std::invalid_argument& error) {
      // A mistake in the line is not the failure that a ! asks for.
      end(Miss{&line, error.what()});
    } catch (const std::runtime_error& error) {
      output.error_line("{}", error.what());
      output.result.ok = false;
    }
    co_return std::move(output.result);
  }

  std::string value_of(const std::string& reference) {
    const auto dot = reference.find('.');
    try {
      return field_of(named_[reference.substr(0, dot)], dot == std::string::npos ? "id" : reference.substr(dot + 1));
    } catch (const std::runtime_error& error) {
      throw std::invalid_argument(fmt::format("${}: {}", reference, error.what()));
    }
  }

  void announce(const Line& line) {
    const auto now = runtime_->recorder().now();
    const auto text = fmt::format("{:10.3f}s  line {:<7}  {}", std::chrono::duration<double>(now).count(), line.number,
                                  printable(line.text));
    if (options_.transcript != nullptr) options_.transcript->line("{}", text);
    begun_.emplace_back(now, text);
    if (begun_.size() > options_.events_shown) begun_.pop_front();
  }

  // Only the first call counts.
  void end(const std::optional<Miss>& miss) {
    if (std::exchange(ended_, true)) return;
    outcome_.elapsed = runtime_->recorder().now();
    if (!miss) return;
    outcome_.failure = miss->reason;
    outcome_.line = miss->line->number;
    outcome_.line_text = printable(miss->line->text);
    outcome_.output = last_lines(miss->output);
    auto story = begun_;
    const auto page = runtime_->recorder().events({.limit = options_.events_shown});
    for (const auto& event : page.entries) story.emplace_back(event.time, event_line(event));
    std::ranges::stable_sort(story, {}, &Moment::first);
    while (story.size() > options_.events_shown) story.pop_front();
    for (auto& moment : story) outcome_.events.push_back(std::move(moment.second));
  }

  using Moment = std::pair<Duration, std::string>;

  const Program& program_;
  const RunOptions& options_;
  ClusterSpec spec_;
  Audit audit_;
  LocalControlClient control_;
  Runtime* runtime_ = nullptr;
  const Line* current_ = &program_.up;
  Result last_;
  std::map<std::string, Result> named_;
  std::map<std::string, int> running_;  // Lines in the background, by name. Those with none are counted together.
  std::deque<Moment> begun_;
  bool ended_ = false;
  Outcome outcome_;
};

Outcome replay(simulation::SavedRun saved, const RunOptions& options) {
  if (options.live) return {.failure = "a scenario that begins with `simulate` cannot run live"};
  saved.options.order += options.seed - 1;
  saved.options.events_shown = options.events_shown;
  saved.options.show_logs = options.log_level != LogLevel::off;
  saved.options.watcher = options.watcher;
  auto result = simulation::run_seed(saved.seed, saved.options);
  const auto last = result.moves.size();
  return {.failure = result.ok() ? "" : result.invariant + ": " + result.detail,
          .line = saved.line_numbers.at(last),
          .line_text = last == 0 ? "simulate" : printable(result.moves.back()),
          .events = std::move(result.events),
          .elapsed = result.simulated,
          .trace_hash = result.trace_hash};
}

}  // namespace

Scenario::Scenario(std::string_view text, const std::string& directory, std::optional<Mode> mode) {
  auto saved = simulation::read_saved_run(text);
  program_ = std::make_shared<const Program>(saved ? Program{.saved_run = std::move(saved)}
                                                   : check_program(text, directory, mode));
}

Mode Scenario::mode() const {
  return program_->saved_run ? program_->saved_run->options.mode : program_->cluster.spec.settings->mode;
}

const std::string& Scenario::notes() const { return program_->cluster.notes; }

Outcome Scenario::run(const RunOptions& options) const {
  if (program_->saved_run) return replay(*program_->saved_run, options);
  return options.live ? Run(*program_, options).run_live() : Run(*program_, options).simulate();
}

}  // namespace understudy::scenario
