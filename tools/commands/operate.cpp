// The commands that work through the control API: down, wait and reset.
#include <algorithm>

#include "protocol/messages/address.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/condition_arguments.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/control/http.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

class Down final : public ScriptCommand {
 public:
  void describe(Options& /*options*/) override {}

  Task<ExitStatus> run(CommandContext& context) override {
    const auto answer = co_await call_control(context, "POST", "/v1/shutdown", "", shutdown_patience);
    context.output.line("{}", json ? json_text(answer) : "stopped");
    co_return ExitStatus::done;
  }
};

class WaitFor final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    condition_.describe(options);
    options.value("--timeout", "TIME", timeout_, "Give up after this long (default: " + duration_text(timeout_) + ")");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto deadline = context.script.now() + timeout_;
    const auto step_max = context.output.shows_progress() ? progress_interval : timeout_;
    Json request{{"condition", condition_.text()}};
    Json answer;
    while (true) {
      const auto left = std::max(deadline - context.script.now(), 0ns);
      request["timeout"] = duration_text(std::min(left, step_max));
      answer = co_await ask(context, json_text(request), deadline);
      if (answer.is_null()) {
        co_await context.script.sleep(reconnect_pause);
        continue;
      }
      if (!answer.contains("error") || left <= step_max) break;
      const auto error = cell(answer.at("error"));
      context.output.progress("Waiting" + error.substr(error.find(':')));
    }
    if (json) context.output.line("{}", json_text(answer));
    if (!answer.contains("error")) co_return ExitStatus::done;
    if (!json) context.output.write(status_text(answer));
    throw std::runtime_error(fmt::format("{} (waited {})", cell(answer.at("error")), duration_text(timeout_)));
  }

 private:
  static constexpr Duration reconnect_pause = 10ms;

  // Gives null while the cluster may still be starting.
  Task<Json> ask(CommandContext& context, std::string request, Instant deadline) const {
    try {
      co_return co_await call_control(context, "POST", "/v1/wait", std::move(request), timeout_ + control_patience);
    } catch (const ClusterUnreachable&) {
      if (context.script.now() + reconnect_pause >= deadline) throw;
    }
    co_return Json();
  }

  ConditionArguments condition_;
  Duration timeout_ = default_wait_timeout;
};

class Reset final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--prefix", "TEXT", prefix_, "Delete only the topics and groups whose names start with this");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    auto request = Json::object();
    if (prefix_) request["prefix"] = *prefix_;
    const auto answer = co_await call_control(context, "POST", "/v1/reset", json_text(request), 4 * control_patience);
    context.output.line("{}", json ? json_text(answer) : "reset");
    co_return ExitStatus::done;
  }

 private:
  std::optional<std::string> prefix_;
};

}  // namespace

Task<std::vector<Endpoint>> find_brokers(CommandContext& context, std::string bootstrap_servers) {
  std::vector<Endpoint> brokers;
  if (bootstrap_servers.empty()) {
    const auto cluster = co_await call_control(context, "GET", "/v1/cluster");
    for (const auto& broker : cluster.at("brokers")) {
      if (!broker.at("address").is_null()) brokers.push_back(parse_endpoint(cell(broker.at("address"))));
    }
    if (brokers.empty()) throw std::runtime_error("the node reaches no broker");
  } else {
    for (const auto server : split(bootstrap_servers, ',')) brokers.push_back(parse_endpoint(trim(server)));
  }
  co_return brokers;
}

CommandEntry down_command() {
  return {"down", "Stop a cluster, and return once its ports are free",
          "Examples:\n"
          "  understudy down\n"
          "  understudy down --control http://127.0.0.1:41234",
          make_command<Down>};
}

CommandEntry wait_command() {
  return {"wait", "Block until a condition holds",
          "Examples:\n"
          "  understudy wait healthy                 Every node is up, and every partition has a full ISR\n"
          "  understudy wait leader orders-0 --not 2 A running broker other than 2 leads it\n"
          "  understudy wait offline orders-0        It has no leader\n"
          "  understudy wait isr orders-0 --size 2   Its ISR has two members\n"
          "  understudy wait controller --not 1      A running broker other than 1 is the controller\n"
          "  understudy wait reassigned              No partition is being reassigned\n"
          "  understudy wait fired 3 --count 2       Fault 3 has struck twice",
          make_command<WaitFor>};
}

CommandEntry reset_command() {
  return {"reset", "Give the cluster a clean slate, on the same ports",
          "Heals every fault, deletes every topic, group, transaction and dynamic setting, and makes the topics of\n"
          "`up --topic` again. With --prefix, it heals nothing and leaves other names alone.\n\n"
          "Examples:\n"
          "  understudy reset\n"
          "  understudy reset --prefix test42-",
          make_command<Reset>};
}

}  // namespace understudy
