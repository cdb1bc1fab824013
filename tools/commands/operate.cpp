// The commands that work through the control API: down, status, wait, fault, heal and reset.
#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/messages/address.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/condition_arguments.hpp"
#include "tools/control/http.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

constexpr Duration patience = 30s;
constexpr Duration shutdown_patience = 5min;
constexpr int timed_out = 408;

// Gives the answer to a call that succeeded or whose wait timed out, and throws for any other.
Task<Json> call(CommandContext& context, const char* method, std::string path, std::string body = {},
                Duration limit = patience) {
  ControlRequest request{.method = method, .path = std::move(path), .body = std::move(body)};
  const auto response = co_await context.control.call(context.script, std::move(request), limit);
  auto answer = Json::parse(response.body, nullptr, false);
  if (!answer.is_object() || (response.status != 200 && !answer.contains("error"))) {
    throw std::runtime_error("what answered is not understudy's control API; check --control");
  }
  if (response.status == 200 || response.status == timed_out) co_return answer;
  const auto message = printable(answer.value("error", ""));
  if (response.status == 400) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

std::string cell(const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  for (const auto& item : value) items.push_back(cell(item));
  return items.empty() ? "none" : join(items, ",");
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text += fmt::format("{}\n", trim(line));
  }
  return text;
}

std::string node_state_text(const Json& node) {
  return cell(node.at("state")) + (node.at("isolated") == true ? ", isolated" : "");
}

std::string fault_text(const Json& fault) {
  std::vector<std::string> names;
  for (const auto& node : fault.at("nodes")) {
    names.push_back(node.is_number() ? node_name(NodeId{node.get<std::int32_t>()}) : cell(node));
  }
  return fmt::format("fault {}: {} {}", cell(fault.at("id")), cell(fault.at("kind")), join(names, ", "));
}

std::string partitions_text(const Json& partitions) {
  if (partitions.empty()) return "No partitions.\n";
  std::vector<std::vector<std::string>> rows{
      {"PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "START", "HIGH WATERMARK", "END"}};
  for (const auto& row : partitions) {
    rows.push_back({cell(row.at("topic")) + "-" + cell(row.at("partition")),
                    row.at("leader") == raw(no_node) ? "none" : cell(row.at("leader"))});
    for (const auto* key : {"leader_epoch", "replicas", "isr", "log_start", "high_watermark", "log_end"}) {
      rows.back().push_back(cell(row.at(key)));
    }
  }
  return table(rows);
}

std::string groups_text(const Json& cluster) {
  if (!cluster.contains("groups")) return {};
  std::vector<std::vector<std::string>> rows{{"GROUP", "TYPE", "STATE", "GENERATION", "MEMBERS", "COORDINATOR", "LAG"}};
  for (const auto& group : cluster.at("groups")) {
    auto& row = rows.emplace_back();
    for (const auto* key : {"group", "type", "state", "generation", "members", "coordinator", "lag"}) {
      row.push_back(cell(group.at(key)));
    }
  }
  return (rows.size() > 1 ? "\n" + table(rows) : "") +
         (cluster.at("groups_complete") == true ? "" : "\nA coordinator does not answer, so its groups are unknown.\n");
}

std::string status_text(const Json& cluster) {
  const auto& controller = cluster.at("controller");
  std::string notes;
  const auto note_failure = [&notes](const std::string& name, const Json& node) {
    if (node.contains("failure")) notes += fmt::format("{} failed: {}\n", name, cell(node.at("failure")));
  };
  std::vector<std::vector<std::string>> rows{{"NODE", "STATE", "ADDRESS", "RACK", "ROLE"}};
  for (const auto& broker : cluster.at("brokers")) {
    rows.push_back({"broker:" + cell(broker.at("id")), node_state_text(broker), cell(broker.at("address")),
                    broker.at("rack").is_null() ? "-" : cell(broker.at("rack")),
                    broker.at("id") == controller ? "controller, epoch " + cell(cluster.at("controller_epoch")) : ""});
    note_failure(rows.back().front(), broker);
  }
  rows.push_back({"zookeeper", node_state_text(cluster.at("zookeeper"))});
  note_failure("zookeeper", cluster.at("zookeeper"));
  for (const auto& fault : cluster.at("faults")) notes += fault_text(fault) + "\n";
  return fmt::format("{}\n{}{}", table(rows), notes.empty() ? "" : notes + "\n",
                     controller.is_null() ? "No controller is active, so the partitions are unknown.\n"
                                          : partitions_text(cluster.at("partitions")) + groups_text(cluster));
}

class Down final : public ScriptCommand {
 public:
  void describe(Options& /*options*/) override {}

  Task<ExitStatus> run(CommandContext& context) override {
    const auto answer = co_await call(context, "POST", "/v1/shutdown", "", shutdown_patience);
    context.output.line("{}", json ? json_text(answer) : "stopped");
    co_return ExitStatus::done;
  }
};

class Status final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--topic", "NAME", topics_, "Only this topic's partitions; may be repeated");
    options.flag("--offline", offline_, "Only partitions with no leader");
    options.flag("--under-replicated", under_replicated_, "Only partitions whose ISR lacks a replica");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    auto cluster = co_await call(context, "GET", "/v1/cluster");
    auto& partitions = cluster.at("partitions").get_ref<Json::array_t&>();
    for (const auto& topic : topics_) {
      const auto is_of_topic = [&](const Json& partition) { return partition.at("topic") == topic; };
      if (!cluster.at("controller").is_null() && std::ranges::none_of(partitions, is_of_topic)) {
        throw std::runtime_error("there is no topic " + quote(topic));
      }
    }
    std::erase_if(partitions, [this](const Json& partition) { return !passes_filters(partition); });
    // Fifty rows for each internal topic would bury the user's own.
    const bool is_filtered = !topics_.empty() || offline_ || under_replicated_;
    if (!json && !is_filtered) {
      std::erase_if(partitions, [](const Json& partition) { return is_internal_topic(cell(partition.at("topic"))); });
    }
    context.output.write(json ? json_text(cluster) + "\n" : status_text(cluster));
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] bool passes_filters(const Json& partition) const {
    return (topics_.empty() || std::ranges::count(topics_, cell(partition.at("topic"))) > 0) &&
           (!offline_ || partition.at("leader") == raw(no_node)) &&
           (!under_replicated_ || partition.at("isr").size() < partition.at("replicas").size());
  }

  std::vector<std::string> topics_;
  bool offline_ = false;
  bool under_replicated_ = false;
};

class WaitFor final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    condition_.describe(options);
    options.value("--timeout", "TIME", timeout_, "Give up after this long (default: " + duration_text(timeout_) + ")");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto deadline = context.script.now() + timeout_;
    Json request{{"condition", condition_.text()}, {"timeout", duration_text(timeout_)}};
    Json answer;
    // The cluster may still be starting.
    while (answer.is_null()) {
      try {
        answer = co_await call(context, "POST", "/v1/wait", json_text(request), timeout_ + patience);
      } catch (const ClusterUnreachable&) {
        if (context.script.now() + reconnect_pause >= deadline) throw;
      }
      if (answer.is_null()) co_await context.script.sleep(reconnect_pause);
      request["timeout"] = duration_text(std::max(deadline - context.script.now(), 0ns));
    }
    if (json) context.output.line("{}", json_text(answer));
    if (!answer.contains("error")) co_return ExitStatus::done;
    if (!json) context.output.write(status_text(answer));
    throw std::runtime_error(fmt::format("{} (waited {})", cell(answer.at("error")), duration_text(timeout_)));
  }

 private:
  static constexpr Duration reconnect_pause = 10ms;

  ConditionArguments condition_;
  Duration timeout_ = default_wait_timeout;
};

class InjectFault final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("kind", "WORD", kind_, "What to do; see below").required = true;
    options.value("target", "NODES", target_, "Which nodes; see below").required = true;
    options.value("--for", "TIME", duration_, "Heal the fault after this long, such as 500ms or 5s");
    options.flag("--wipe", wipe_, "With start: come back with an empty disk");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    // Wrong usage is reported as such even when no cluster is running.
    check_options({parse_fault_kind(kind_), parse_target(target_), duration_, wipe_});
    Json request{{"kind", kind_}, {"target", target_}, {"wipe", wipe_}};
    if (duration_) request["for"] = duration_text(*duration_);
    auto answer = co_await call(context, "POST", "/v1/faults", json_text(request));
    if (!json) answer["kind"] = kind_;
    context.output.line("{}", json ? json_text(answer) : fault_text(answer));
    co_return ExitStatus::done;
  }

 private:
  std::string kind_;
  std::string target_;
  std::optional<Duration> duration_;
  bool wipe_ = false;
};

class Heal final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.number("id", id_, 1, INT64_MAX, "The id that `fault` printed (default: every fault)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto path = id_ ? fmt::format("/v1/faults/{}", *id_) : "/v1/faults";
    const auto answer = co_await call(context, "DELETE", path);
    std::string text;
    for (const auto& fault : answer.at("healed")) text += fmt::format("healed {}\n", fault_text(fault));
    if (text.empty()) text = "no fault was in force\n";
    context.output.write(json ? json_text(answer) + "\n" : text);
    co_return ExitStatus::done;
  }

 private:
  std::optional<std::int64_t> id_;
};

class Reset final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--prefix", "TEXT", prefix_, "Delete only the topics and groups whose names start with this");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    auto request = Json::object();
    if (prefix_) request["prefix"] = *prefix_;
    const auto answer = co_await call(context, "POST", "/v1/reset", json_text(request), 4 * patience);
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
    const auto cluster = co_await call(context, "GET", "/v1/cluster");
    for (const auto& broker : cluster.at("brokers")) brokers.push_back(parse_endpoint(cell(broker.at("address"))));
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

CommandEntry status_command() {
  return {"status", "Show the brokers, the controller, and each partition's leader, ISR and offsets",
          "Examples:\n"
          "  understudy status --topic orders\n"
          "  understudy status --offline --json",
          make_command<Status>};
}

CommandEntry wait_command() {
  return {"wait", "Block until a condition holds",
          "Examples:\n"
          "  understudy wait healthy                 Every node is up, and every partition has a full ISR\n"
          "  understudy wait leader orders-0 --not 2 A running broker other than 2 leads it\n"
          "  understudy wait offline orders-0        It has no leader\n"
          "  understudy wait isr orders-0 --size 2   Its ISR has two members\n"
          "  understudy wait controller --not 1      A running broker other than 1 is the controller",
          make_command<WaitFor>};
}

CommandEntry fault_command() {
  return {
      "fault", "Break a node, or start it again",
      "Kinds:\n"
      "  kill       The node dies: sockets reset, memory gone, written files kept\n"
      "  power-cut  As kill; unsynced bytes may be lost too, and the last write torn\n"
      "  start      A dead node comes back, with its data or with --wipe\n"
      "  isolate    The node is cut off from the other nodes; clients still reach it\n\n"
      "Targets:\n"
      "  broker:2  broker:1,3  rack:NAME  controller  leader:orders-0  follower:orders-0  zookeeper  random  all\n\n"
      "Examples:\n"
      "  understudy fault kill leader:orders-0\n"
      "  understudy fault isolate controller --for 5s\n"
      "  understudy fault start broker:2 --wipe",
      make_command<InjectFault>};
}

CommandEntry heal_command() {
  return {"heal", "Undo one fault or all, and restart what was killed",
          "Examples:\n"
          "  understudy heal\n"
          "  understudy heal 2 && understudy wait healthy",
          make_command<Heal>};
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
