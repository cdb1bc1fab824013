// The process that runs a simulation.
#include "tools/control/stepping.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <ranges>

#include "tools/control/body.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/query.hpp"
#include "tools/scenario/scenario.hpp"
#include "tools/simulation/simulation.hpp"
#include "tools/simulation/watcher.hpp"

namespace understudy {
namespace {

constexpr std::size_t kept_steps_max = 1000;
constexpr off_t kept_bytes_max = 16 << 20;
constexpr std::size_t step_output_bytes_max = 4 << 10;
constexpr std::size_t explanations_max = 24;  // Of one step.
constexpr int lowest_priority = 19;

struct SimulationOrder {
  std::optional<std::string> scenario;
  std::uint64_t seed = 1;
  std::optional<Mode> mode;
};

SimulationOrder read_order(const std::string& text) {
  const Body body(text, {"scenario", "seed", "mode"});
  SimulationOrder order{body.optional_text("scenario"),
                        static_cast<std::uint64_t>(body.optional_number("seed").value_or(1))};
  if (const auto mode = body.optional_text("mode")) order.mode = parse_mode(*mode);
  return order;
}

void emit(std::string_view text) {
  if (::write(STDOUT_FILENO, text.data(), text.size()) != std::ssize(text)) ::_exit(1);
}

void confine() {
  const auto limit = [](auto resource, rlim_t value) {
    rlimit bound{};
    ::getrlimit(resource, &bound);
    bound.rlim_cur = bound.rlim_max = std::min(value, bound.rlim_max);
    if (::setrlimit(resource, &bound) != 0) ::_exit(1);
  };
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::setpriority(PRIO_PROCESS, 0, lowest_priority);
  // A sanitizer has mapped terabytes by now.
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  limit(RLIMIT_AS, pages * static_cast<rlim_t>(::getpagesize()) + stepping_memory_bytes_max);
  limit(RLIMIT_CPU, stepping_cpu_time_max / 1s);
  limit(RLIMIT_FSIZE, 2 * kept_bytes_max);
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_NOFILE, 0);
}

std::string explain_confinement(std::string message) {
  const auto reword = [&message](std::string_view symptom, std::string_view cause) {
    if (const auto place = message.find(symptom); place != std::string::npos)
      message.replace(place, symptom.size(), cause);
  };
  reword(std::strerror(EMFILE), "a scenario that is sent to the control API cannot use files");
  reword(std::bad_alloc().what(),
         fmt::format("it needs more than the {} MiB that it may use here", stepping_memory_bytes_max >> 20));
  return message;
}

// Asking a simulated cluster anything changes all that its seed does next. So at each step the process forks, and only
// the copy asks.
class StepWriter final : public simulation::Watcher {
 public:
  Task<> stepped(Script& script, int line, std::string text, std::string output) override {
    complete_ = complete_ && steps_ < kept_steps_max && ::lseek(STDOUT_FILENO, 0, SEEK_CUR) < kept_bytes_max;
    if (!complete_ || is_copy_) co_return;
    const ControlRequest news{"GET", fmt::format("/v1/events?since={}&limit={}", next_event_, history_limit_max)};
    const auto page = co_await serve_control_request(script, news);
    const auto history = Json::parse(page.body);
    next_event_ = history.at("next");
    emit(fmt::format(R"({}{{"line":{},"text":{},"output":{},"history":{},)", steps_++ == 0 ? R"({"steps":[)" : ",",
                     line, json_text(text), json_text(output.substr(0, step_output_bytes_max)), page.body));
    const auto copy = ::fork();
    if (copy == 0) {
      is_copy_ = true;
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      const auto seen = co_await look(script, history.at("events"));
      emit(seen);
      ::_exit(0);
    }
    int status = 1;
    if (copy > 0) ::waitpid(copy, &status, 0);
    emit(status == 0 ? "}" : R"("cluster":null,"explanations":{}})");
  }

  [[noreturn]] void finish(const std::string& failure, const std::vector<std::string>& last_events, Duration simulated,
                           std::uint64_t trace_hash) const {
    if (is_copy_) ::_exit(1);
    Json outcome;
    outcome["complete"] = complete_;
    outcome["failure"] = failure.empty() ? Json() : Json(explain_confinement(failure));
    outcome["last_events"] = last_events;
    outcome["simulated_s"] = in_milliseconds(simulated) / 1000;
    outcome["trace_hash"] = fmt::format("{:016x}", trace_hash);
    emit(fmt::format("{}],{}", steps_ == 0 ? R"({"steps":[)" : "", json_text(outcome).substr(1)));
    ::_exit(0);
  }

 private:
  static Task<std::string> look(Script& script, const Json& events) {
    const ControlRequest survey{"GET", "/v1/cluster"};
    const auto cluster = co_await serve_control_request(script, survey);
    std::vector<std::string> explanations;
    for (const auto& event : std::views::reverse(events)) {
      if (!event.contains("leader_epoch") || explanations.size() == explanations_max) continue;
      Query query;
      query.set("partition", event.at("topic").get<std::string>() + "-" + event.at("partition").dump());
      query.set("epoch", event.at("leader_epoch").dump());
      const ControlRequest why{"GET", query.target("/v1/explain")};
      const auto answer = co_await serve_control_request(script, why);
      if (answer.status == 200)
        explanations.push_back(fmt::format(R"("{}":{})", event.at("number").dump(), answer.body));
    }
    co_return fmt::format(R"("cluster":{},"explanations":{{{}}})", cluster.body, join(explanations, ","));
  }

  std::size_t steps_ = 0;
  std::uint64_t next_event_ = 0;
  bool complete_ = true;
  bool is_copy_ = false;
};

}  // namespace

void check_simulation_body(const std::string& body) { read_order(body); }

void step_through() {
  const auto order = read_order({std::istreambuf_iterator(std::cin), {}});
  confine();
  StepWriter writer;
  if (!order.scenario) {
    const auto result =
        simulation::run_seed(order.seed, {.mode = order.mode.value_or(Mode::zookeeper), .watcher = &writer});
    writer.finish(result.ok() ? "" : result.invariant + ": " + result.detail, result.events, result.simulated,
                  result.trace_hash);
  }
  try {
    const auto outcome =
        scenario::Scenario(*order.scenario, {}, order.mode).run({.seed = order.seed, .watcher = &writer});
    writer.finish(outcome.ok() ? "" : fmt::format("line {}: {}", outcome.line, outcome.failure), outcome.events,
                  outcome.elapsed, outcome.trace_hash);
  } catch (const scenario::LineError& error) {
    emit(error_response(400, fmt::format("line {}: {}", error.line(), explain_confinement(error.what()))).body);
    ::_exit(2);
  }
}

}  // namespace understudy
