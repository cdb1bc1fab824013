// `prefer` and `broker`, which work through the control API.
#include <algorithm>
#include <array>

#include "tools/commands/broker_list.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/commands/data_directory.hpp"

namespace understudy {
namespace {

// These calls wait in several steps, each of which gives up with its own reason.
constexpr Duration operation_patience = 5 * control_patience;

class Prefer final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("partition", "TOPIC-N", partition_, "The partition, such as orders-0").required = true;
    options.value("broker", "ID", broker_, "One of its in-sync replicas").required = true;
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto partition = parse_partition_name(partition_).text();
    const Json request{{"partition", partition}, {"broker", parse_broker_id(broker_)}};
    const auto answer = co_await call_control(context, "POST", "/v1/prefer", json_text(request), operation_patience);
    context.output.line("{}", json ? json_text(answer)
                                   : fmt::format("broker {} leads {}, whose replicas are {}", cell(answer.at("leader")),
                                                 partition, cell(answer.at("replicas"))));
    co_return ExitStatus::done;
  }

 private:
  std::string partition_;
  std::string broker_;
};

class Broker final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("action", "add|drain|remove", action_, "What to do; see below").required = true;
    options.value("broker", "ID", subject_, "Which broker; see below");
    options.number("--port", port_, 1, UINT16_MAX, "With add (default: the one after the highest, or a free one)");
    options.number("--throttle", throttle_, 1, INT64_MAX, "With drain: the bytes a second that each broker may copy");
    options.flag("--allow-fewer-replicas", may_shrink_, "With drain: drop a replica that no other broker can take");
    options.value("--timeout", "TIME", timeout_, "With drain: stop waiting after this long (default: 10m)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    constexpr std::array<std::string_view, 3> actions{"add", "drain", "remove"};
    if (std::ranges::count(actions, action_) == 0) {
      throw std::invalid_argument(quote(action_) + " is not add, drain or remove" + suggestion(action_, actions));
    }
    if (action_ != "add" && subject_.empty()) throw std::invalid_argument("name the broker to " + action_);
    if (action_ != "add" && port_) throw std::invalid_argument("--port goes with add");
    if (action_ != "drain" && (throttle_ || may_shrink_ || timeout_)) {
      throw std::invalid_argument("--throttle, --allow-fewer-replicas and --timeout go with drain");
    }
    if (action_ == "add") co_await add(context);
    if (action_ == "drain") co_await drain(context);
    if (action_ == "remove") co_await remove(context);
    co_return ExitStatus::done;
  }

 private:
  static constexpr Duration default_drain_timeout = 10min;

  Task<> add(CommandContext& context) {
    auto request = Json::object();
    ClusterShape named;
    if (!subject_.empty()) add_broker(named, subject_);
    for (const auto& [id, rack] : named) {
      request["id"] = id;
      if (rack) request["rack"] = *rack;
    }
    if (port_) request["port"] = *port_;
    const auto answer = co_await call_control(context, "POST", "/v1/brokers", json_text(request), operation_patience);
    context.output.line("{}",
                        json ? json_text(answer)
                             : fmt::format("added broker {} at {}", cell(answer.at("id")), cell(answer.at("address"))));
  }

  Task<> remove(CommandContext& context) {
    const auto path = fmt::format("/v1/brokers/{}", raw(parse_broker_id(subject_)));
    const auto answer = co_await call_control(context, "DELETE", path, "", operation_patience);
    context.output.line("{}", json ? json_text(answer) : "removed broker " + cell(answer.at("removed")));
    if (!json && answer.contains("warning")) context.output.error_line("understudy: {}", cell(answer.at("warning")));
  }

  Task<> drain(CommandContext& context) {
    const auto brokers = parse_broker_list(subject_);
    const auto timeout = timeout_.value_or(default_drain_timeout);
    const auto began = context.script.now();
    Json request{{"brokers", brokers}, {"allow_fewer_replicas", may_shrink_}};
    if (throttle_) request["throttle"] = *throttle_;
    Json answer;
    Json shown;
    do {
      request["timeout"] =
          duration_text(std::clamp(timeout - (context.script.now() - began), Duration(), progress_interval));
      answer = co_await call_control(context, "POST", "/v1/drain", json_text(request), operation_patience);
      request.erase("throttle");
      if (!json && answer.contains("error") &&
          std::exchange(shown, answer.at("replicas_left")) != answer.at("replicas_left")) {
        context.output.line("replicas left to move: {}", cell(shown));
      }
    } while (answer.contains("error") && context.script.now() - began < timeout);

    if (json) context.output.line("{}", json_text(answer));
    if (answer.contains("error")) {
      throw std::runtime_error(fmt::format("{} (waited {}); the moves go on, and the same command waits for them again",
                                           cell(answer.at("error")), duration_text(timeout)));
    }
    if (!json) context.output.line("drained broker{} {}", brokers.size() == 1 ? "" : "s", join(brokers, ","));
    if (answer.value("throttle_stays", false)) {
      context.output.error_line(
          "understudy: the throttle stays while other reassignments run; repeat this command after them to remove it");
    }
  }

  std::string action_;
  std::string subject_;
  std::optional<std::int32_t> port_;
  std::optional<std::int64_t> throttle_;
  bool may_shrink_ = false;
  std::optional<Duration> timeout_;
};

}  // namespace

CommandEntry prefer_command() {
  return {"prefer", "Make a broker a partition's preferred replica and its leader, moving no data",
          "Examples:\n"
          "  understudy prefer orders-0 3",
          make_command<Prefer>};
}

CommandEntry broker_command() {
  return {"broker", "Add a broker to the running cluster, move its replicas off it, or remove it",
          "Actions:\n"
          "  add [ID[:RACK]]    Starts an empty broker, by default with the next id\n"
          "  drain ID[,ID...]   Moves their replicas to the other brokers, and waits\n"
          "  remove ID          Stops a broker that holds no replica, for good\n\n"
          "Examples:\n"
          "  understudy broker add 4:east\n"
          "  understudy broker drain 2 --throttle 10000000 && understudy broker remove 2",
          make_command<Broker>};
}

}  // namespace understudy
