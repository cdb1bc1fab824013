// `understudy exec`: a cluster for the length of one command, and an audit of what the command wrote.
#include "tools/commands/exec.hpp"

#include <cerrno>
#include <chrono>
#include <fstream>
#include <random>
#include <system_error>

#include "actors/cluster/cluster.hpp"
#include "runtime/runtime.hpp"
#include "tools/audit/audit.hpp"
#include "tools/commands/up.hpp"
#include "tools/control/json.hpp"
#include "tools/exec/chaos.hpp"
#include "tools/exec/program.hpp"

namespace understudy {
namespace {

// For elections that are under way when the program ends, since they decide what was lost.
constexpr Duration settling_time_max = 5s;

struct ProgramEnded {};

class Exec final : public Command, public Guest {
 public:
  void describe(Options& options) override {
    host_->describe(options);
    options.flag("--chaos", chaos_, "Break the cluster, in ways that a correctly configured client survives");
    options.value("--seed", "N", seed_, "Chooses the faults of --chaos (default: a random one, which is printed)");
    options.flag("--allow-loss", allow_loss_, "Do not fail because acknowledged records were lost");
    options.value("--report", "FILE", report_path_, "Also write the audit to this file, as JSON");
    options.value("command", "WORD", words_, "The program to run and its arguments, after --");
  }

  ExitStatus run_alone(Output& output) override {
    if (words_.empty()) throw std::invalid_argument("name a command to run, as in `understudy exec -- pytest`");
    if (seed_ && !chaos_) throw std::invalid_argument("--seed chooses the faults of --chaos, so give that too");
    if (chaos_ && !seed_) seed_ = std::random_device()() % 1'000'000;
    output_ = &output;
    // An earlier run's report must not pass for this one's, and a bad path should not cost a whole run.
    write_report("");
    program_.emplace(words_);
    host_->run_alone(output);
    const auto ending = program_->wait();
    if (ending.start_error != 0) {
      const bool searched = ending.start_error == ENOENT && words_.front().find('/') == std::string::npos;
      output.error_line("understudy: cannot run {}: {}", quote(words_.front()),
                        searched ? "no such command in PATH" : std::generic_category().message(ending.start_error));
    }
    return static_cast<ExitStatus>(ending.started ? conclude(ending.status) : ending.status);
  }

  [[nodiscard]] Observer& observer() override { return audit_; }

  Task<> visit(Script& script, const Welcome& welcome) override {
    const auto began = script.now();
    Chaos chaos(seed_.value_or(0), [&](const AppliedFault& fault, const std::string& aim) {
      announce(fault, aim, std::chrono::duration_cast<Milliseconds>(script.now() - began));
    });
    if (chaos_) {
      output_->error_line(
          "understudy: chaos with --seed {}. A seed replays the schedule, but not a real client's timing.", *seed_);
      co_await chaos.prepare(script);
    }

    script.on<ProgramEnded>([this](ProgramEnded& /*news*/, const Sender& /*sender*/) {
      ended_ = true;
      if (ending_ != nullptr) ending_->notify();
    });
    const Listening listening(*this, script, welcome.runtime);
    program_->start(welcome.environment);
    TaskGroup breaking(script);
    if (chaos_) breaking.start_unjoined(chaos.run(script));
    while (!ended_) co_await ending_->wait();
    breaking.cancel();

    const auto healed = co_await heal(script);
    const Condition healthy;
    if (chaos_ || !healed.empty()) co_await wait_for(script, healthy, settling_time_max);
  }

 private:
  // The program may outlast the cluster, if it runs `down`.
  class Listening {
   public:
    Listening(Exec& exec, Script& script, Runtime& runtime) : exec_(exec), signal_(script) {
      exec_.ending_ = &signal_;
      exec_.program_->when_ended([&runtime] { runtime.post(first_script_address, ProgramEnded{}); });
    }
    Listening(const Listening&) = delete;
    Listening& operator=(const Listening&) = delete;
    ~Listening() {
      exec_.program_->when_ended(nullptr);
      exec_.ending_ = nullptr;
    }

   private:
    Exec& exec_;
    Signal signal_;
  };

  void announce(const AppliedFault& fault, const std::string& aim, Milliseconds time) {
    output_->error_line("understudy: {:5.1f}s  fault {}: {}{}", static_cast<double>(time.count()) / 1000, raw(fault.id),
                        printable(fault.text()), aim.empty() ? "" : ", " + printable(aim));
    faults_.push_back(Json{{"id", raw(fault.id)}, {"time_ms", time.count()}, {"fault", fault.text()}, {"aim", aim}});
  }

  int conclude(int command_status) {
    const auto report = audit_.report();
    const int status =
        command_status == 0 && report.lost > 0 && !allow_loss_ ? raw(ExitStatus::failed) : command_status;
    Json summary{{"exit_status", status}, {"command_status", command_status}};
    if (chaos_) summary["chaos"] = Json{{"seed", *seed_}, {"faults", faults_}};
    summary.update(Json::parse(audit_json(report)));
    const auto line = json_text(summary) + '\n';
    json ? output_->write(line) : output_->write_error("understudy: " + audit_text(report));
    if (!json && chaos_ && report.acknowledged == 0) {
      output_->error_line(
          "understudy: no record was acknowledged; does the command connect to $KAFKA_BOOTSTRAP_SERVERS?");
    }
    if (!json && status != command_status) {
      output_->error_line("\nunderstudy: failed, because acknowledged records were lost; --allow-loss accepts that");
    }
    write_report(line);
    return status;
  }

  void write_report(const std::string& text) const {
    if (!report_path_) return;
    std::ofstream file(*report_path_);
    if ((file << text).flush()) return;
    throw std::system_error(errno, std::generic_category(), "cannot write the report to " + quote(*report_path_));
  }

  Audit audit_{[] { return std::chrono::steady_clock::now().time_since_epoch(); }};
  std::unique_ptr<Command> host_ = make_host(*this);
  bool chaos_ = false;
  std::optional<std::uint64_t> seed_;
  bool allow_loss_ = false;
  std::optional<std::string> report_path_;
  std::vector<std::string> words_;

  Output* output_ = nullptr;
  std::optional<Program> program_;
  Json faults_ = Json::array();
  Signal* ending_ = nullptr;
  bool ended_ = false;
};

}  // namespace

CommandEntry exec_command() {
  return {"exec", "Run a command against a cluster of its own, and audit what it wrote",
          "The command gets KAFKA_BOOTSTRAP_SERVERS and UNDERSTUDY_CONTROL. The exit status is the command's, or 1 if "
          "it\nsucceeded but acknowledged records were lost.\n\n"
          "Examples:\n"
          "  understudy exec -- pytest\n"
          "  understudy exec --topic orders:3 --chaos --seed 7 -- ./order-service",
          make_command<Exec>};
}

}  // namespace understudy
