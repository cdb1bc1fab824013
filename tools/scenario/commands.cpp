// `scenario` and `save`.
#include "tools/scenario/commands.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>

#include "runtime/settings/sources.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/scenario/scenario.hpp"

namespace understudy {
namespace {

using WallClock = std::chrono::steady_clock;

constexpr std::size_t file_mebibytes_max = 32;

double seconds(Duration duration) { return static_cast<double>(duration / 1ms) / 1000; }

void write_file(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if ((file << text).flush()) return;
  throw std::runtime_error(fmt::format("cannot write {}: {}", printable(path), std::generic_category().message(errno)));
}

// XML can hold neither control characters nor bytes that are not UTF-8.
std::string xml_text(const std::string& text) {
  const std::map<char, std::string> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\n', "&#10;"}};
  std::string escaped;
  const auto valid = Json::parse(json_text(text)).get<std::string>();
  for (const char letter : valid) {
    escaped += entities.contains(letter) ? entities.at(letter) : printable({&letter, 1});
  }
  return escaped;
}

class RunScenarios final : public Command {
 public:
  void describe(Options& options) override {
    options.value("files", "FILE", paths_, "Scenarios, or directories of *.scenario files").required = true;
    options.value("--seed", "N", first_, "Run this seed; with --seeds, the first to run (default 1)");
    options.number("--seeds", count_, 1, INT32_MAX, "Run each file on this many seeds, or live this many times");
    options.flag("--live", options_.live, "Use real threads, sockets, files and time, and not the simulator");
    options.add({"--mode", "zookeeper|kraft", "Run in this mode, and skip the files that name the other", false, false,
                 [this](const std::string& name) { mode_ = parse_mode(name); }});
    options.flag("--check", check_only_, "Only check the files");
    options.value("--junit", "FILE", junit_, "Also write the results as JUnit XML");
    options.value("--timeout", "TIME", timeout_, "Fail a run that takes longer (default 24h simulated, or 10m live)");
    options.number("--events", options_.events_shown, 0, 50'000, "Events to show for a failure (default 40)");
    options.flag("-v,--verbose", verbose_, "Show each line as it runs, and what it prints");
    options.flag("--logs", logs_, "Show the nodes' logs on standard error");
  }

  ExitStatus run_alone(Output& output) override {
    if (options_.live && first_) throw std::invalid_argument("a live run has no seed; leave out --seed or --live");
    if (verbose_ && json) throw std::invalid_argument("give --verbose or --json, not both");
    options_.time_limit = timeout_.value_or(options_.live ? 10min : options_.time_limit);
    options_.log_level = logs_ ? LogLevel::debug : LogLevel::off;
    options_.transcript = verbose_ ? &output : nullptr;
    if (junit_ && junit_->ends_with(".scenario"))
      throw std::invalid_argument("--junit would write over " + quote(*junit_));
    // An earlier run's results must not stand for this one's.
    if (junit_ && !check_only_) write_file(*junit_, "");
    if (!load_all(output)) return ExitStatus::wrong_usage;
    if (check_only_) return ExitStatus::done;

    for (const auto& file : files_) {
      if (!interrupted_) mode_&& mode_ != file.scenario.mode() ? skip_file(file, output) : run_file(file, output);
    }
    if (junit_) {
      write_file(*junit_, fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                                      "<testsuite name=\"understudy\" tests=\"{}\" failures=\"{}\">\n{}"
                                      "</testsuite>\n</testsuites>\n",
                                      passed_ + failed_ + skipped_, failed_, test_cases_));
    }
    if (!json && files_.size() > 1) {
      output.line("{} of {} scenarios passed{}.", passed_, std::ssize(files_) - skipped_,
                  skipped_ == 0 ? "" : fmt::format(", and {} more need the other mode", skipped_));
    }
    return failed_ == 0 ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  struct File {
    std::string path;
    scenario::Scenario scenario;
  };

  // Names the first mistake of every file.
  bool load_all(Output& output) {
    bool valid = true;
    for (const auto& path : expand_directories()) {
      try {
        const auto directory = std::filesystem::path(path).parent_path();
        files_.push_back({path, scenario::Scenario(read_text_file(path, file_mebibytes_max), directory, mode_)});
        output.write_error(files_.back().scenario.notes());
        continue;
      } catch (const scenario::LineError& error) {
        output.error_line("{}:{}: {}", printable(path), error.line(), error.what());
      } catch (const std::invalid_argument& error) {
        output.error_line("understudy: {}: {}", printable(path), error.what());
      }
      valid = false;
    }
    return valid;
  }

  [[nodiscard]] std::vector<std::string> expand_directories() const {
    std::vector<std::string> files;
    for (const auto& path : paths_) {
      if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
        files.push_back(path);
        continue;
      }
      const auto before = std::ssize(files);
      for (const auto& entry : std::filesystem::directory_iterator(path)) {
        if (entry.path().extension() == ".scenario") files.push_back(entry.path());
      }
      if (std::ssize(files) == before) throw std::invalid_argument(quote(path) + " has no *.scenario file");
      std::sort(files.begin() + before, files.end());
    }
    return files;
  }

  void skip_file(const File& file, Output& output) {
    ++skipped_;
    const auto reason = fmt::format("needs --mode {}", mode_name(file.scenario.mode()));
    test_cases_ +=
        fmt::format(R"(<testcase name="{}"><skipped message="{}"/></testcase>{})", xml_text(file.path), reason, '\n');
    output.line("{}", json ? json_text({{"file", file.path}, {"skipped", reason}})
                           : fmt::format("SKIP {} ({})", printable(file.path), reason));
  }

  // Stops at the first seed that fails.
  void run_file(const File& file, Output& output) {
    const auto began = WallClock::now();
    scenario::Outcome outcome;
    for (std::uint64_t index = 0; index < count_ && outcome.ok(); ++index) {
      options_.seed = first_.value_or(1) + index;
      output.progress(fmt::format("{}: run {} of {}", file.path, index + 1, count_));
      const auto run_began = WallClock::now();
      outcome = file.scenario.run(options_);
      if (json) output.line("{}", json_text(json_of(file, outcome, WallClock::now() - run_began)));
    }
    const auto wall = seconds(WallClock::now() - began);
    ++(outcome.ok() ? passed_ : failed_);
    interrupted_ = outcome.interrupted;

    const auto story = outcome.ok() ? "" : failure_text(file, outcome);
    test_cases_ += fmt::format(R"(<testcase classname="{}" name="{}" time="{:.3f}">)",
                               options_.live ? "live" : "simulated", xml_text(file.path), wall);
    if (!outcome.ok()) {
      test_cases_ += fmt::format(R"(<failure message="{}">{}</failure>)", xml_text(outcome.failure), xml_text(story));
    }
    test_cases_ += "</testcase>\n";
    if (json) return;
    auto runs = options_.live ? "live" : fmt::format("seed {}", options_.seed);
    if (outcome.ok() && count_ > 1) runs = fmt::format("{} {}", count_, options_.live ? "live runs" : "seeds");
    output.line("{} {} ({}, {:.2f} s)", outcome.ok() ? "PASS" : "FAIL", printable(file.path), runs, wall);
    output.write(story);
  }

  [[nodiscard]] std::string replay(const File& file) const {
    return fmt::format("understudy scenario {}{} {}", scenario::write_word(file.path),
                       mode_ ? fmt::format(" --mode {}", mode_name(*mode_)) : "",
                       options_.live ? "--live" : fmt::format("--seed {}", options_.seed));
  }

  [[nodiscard]] std::string failure_text(const File& file, const scenario::Outcome& outcome) const {
    auto text =
        fmt::format("{}:{}: {}\n  {}\n", printable(file.path), outcome.line, outcome.failure, outcome.line_text);
    if (!outcome.output.empty()) {
      text += "The command printed:\n";
      for (const auto line : split(trim(outcome.output), '\n')) text += fmt::format("  {}\n", printable(line));
    }
    if (!outcome.events.empty()) text += fmt::format("What led to it:\n{}\n", join(outcome.events, "\n"));
    return text + fmt::format("{}: {}\n", options_.live ? "Run it again with" : "Replay it with", replay(file));
  }

  [[nodiscard]] Json json_of(const File& file, const scenario::Outcome& outcome, Duration wall) const {
    Json line{{"file", file.path}, {"ok", outcome.ok()}, {"live", options_.live}, {"wall_s", seconds(wall)}};
    if (!options_.live) {
      line["seed"] = options_.seed;
      line["trace_hash"] = fmt::format("{:016x}", outcome.trace_hash);
      line["simulated_s"] = seconds(outcome.elapsed);
    }
    if (outcome.ok()) return line;
    line["line"] = outcome.line;
    line["command"] = outcome.line_text;
    line["error"] = outcome.failure;
    line["output"] = outcome.output;
    line["events"] = outcome.events;
    line["replay"] = replay(file);
    return line;
  }

  std::vector<std::string> paths_;
  std::optional<std::uint64_t> first_;
  std::uint64_t count_ = 1;
  std::optional<Mode> mode_;
  bool check_only_ = false;
  std::optional<std::string> junit_;
  std::optional<Duration> timeout_;
  bool verbose_ = false;
  bool logs_ = false;
  scenario::RunOptions options_;

  std::vector<File> files_;
  int passed_ = 0;
  int failed_ = 0;
  int skipped_ = 0;
  bool interrupted_ = false;
  std::string test_cases_;
};

class Save final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("file", "FILE", path_, "Where to write it (default: standard output)");
    options.flag("--force", force_, "Write over a file that exists");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    if (path_ && !force_ && std::filesystem::is_regular_file(*path_)) {
      throw std::invalid_argument(quote(*path_) + " exists; name another file, or add --force");
    }
    const auto answer = co_await call_control(context, "GET", "/v1/scenario");
    const auto text = answer.at("scenario").get<std::string>();
    if (path_) write_file(*path_, text);
    if (json) context.output.line("{}", json_text(answer));
    if (!json && !path_) context.output.write(text);
    if (answer.at("complete") == false) {
      context.output.error_line("understudy: the cluster has done too much to keep, so only the beginning is saved");
    }
    co_return ExitStatus::done;
  }

 private:
  std::optional<std::string> path_;
  bool force_ = false;
};

}  // namespace

CommandEntry scenario_command() {
  return {"scenario", "Run files of commands and expectations, in the simulator or live",
          "Examples:\n"
          "  understudy scenario configs/scenarios --seeds 20\n"
          "  understudy scenario failover.scenario --seed 7 --verbose\n"
          "  understudy scenario failover.scenario --live --junit results.xml",
          make_command<RunScenarios>};
}

CommandEntry save_command() {
  return {"save", "Write the faults and operations of a running cluster as a scenario",
          "Examples:\n"
          "  understudy save rehearsal.scenario\n"
          "  understudy scenario rehearsal.scenario --seeds 100",
          make_command<Save>};
}

}  // namespace understudy
