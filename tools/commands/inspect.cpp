// The commands that show what happened and why: events, requests, explain and log.
#include <algorithm>
#include <map>

#include "actors/cluster/fault.hpp"
#include "runtime/reports/recorder.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/query.hpp"

namespace understudy {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string broker_name(const Json& id) { return node_name(NodeId{id.get<std::int32_t>()}); }
std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : std::string(); }

// Lists one of the recorder's histories.
class HistoryCommand : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.flag("-f,--follow", follow_, "Go on, and show each as it comes");
    options.number("--limit", limit_, 0, history_limit_max,
                   fmt::format("Show the last N, or the first N after --since (default: {})", default_history_limit));
    options.number("--since", since_, 0, INT64_MAX, "Only those after this number, which --json shows");
  }

  Task<ExitStatus> run(CommandContext& context) final {
    query_.set("limit", std::to_string(limit_));
    if (since_) query_.set("since", std::to_string(*since_));
    if (!json) context.output.write(heading());
    while (true) {
      const auto target = query_.target("/v1/" + name_);
      const auto page = co_await call_control(context, "GET", target);
      if (page.at("missed") != 0) {
        context.output.error_line("understudy: {} {} are no longer kept", cell(page.at("missed")), name_);
      }
      std::string text;
      for (const auto& entry : page.at(name_)) text += (json ? json_text(entry) : line(entry)) + "\n";
      context.output.write(text);
      if (!follow_) co_return ExitStatus::done;
      query_.set("since", cell(page.at("next")));
      query_.set("limit", std::to_string(history_limit_max));
      query_.set("wait", duration_text(control_patience / 3));
    }
  }

 protected:
  explicit HistoryCommand(std::string name) : name_(std::move(name)) {}

  // An option that the control API takes as `key`, and checks. A flag has no placeholder.
  void filter(Options& options, std::string name, std::string placeholder, const std::string& key, std::string help) {
    options.add({std::move(name), std::move(placeholder), std::move(help), false, false,
                 [this, key](const std::string& value) { query_.set(key, value); }});
  }

 private:
  [[nodiscard]] virtual std::string heading() const { return {}; }
  [[nodiscard]] virtual std::string line(const Json& entry) const = 0;

  std::string name_;
  Query query_;
  bool follow_ = false;
  std::int64_t limit_ = default_history_limit;
  std::optional<std::int64_t> since_;
};

class Events final : public HistoryCommand {
 public:
  Events() : HistoryCommand("events") {}

  void describe(Options& options) override {
    HistoryCommand::describe(options);
    filter(options, "--kind", "KIND,...", "kind", "Only these kinds; see below");
    filter(options, "--node", "NODE", "node", "Only those about a node, such as broker:2");
    filter(options, "--topic", "NAME", "topic", "Only those about a topic and its partitions");
    filter(options, "--partition", "TOPIC-N", "partition", "Only those about a partition");
    filter(options, "--group", "NAME", "group", "Only those about a group");
  }

 private:
  [[nodiscard]] std::string line(const Json& event) const override {
    auto subject = text_of(event.at(event.at("group").is_null() ? "topic" : "group"));
    if (!event.at("partition").is_null()) subject += "-" + cell(event.at("partition"));
    return event_line(event.at("time_s").get<double>(), text_of(event.at("kind")), text_of(event.at("node")), subject,
                      text_of(event.at("text")));
  }
};

class Requests final : public HistoryCommand {
 public:
  Requests() : HistoryCommand("requests") {}

  void describe(Options& options) override {
    HistoryCommand::describe(options);
    filter(options, "--broker", "ID", "broker", "Only those sent to a broker");
    filter(options, "--client-id", "ID", "client_id", "Only a client's");
    filter(options, "--api", "NAME", "api", "Only those of an API, such as Produce");
    filter(options, "--errors", "", "errors", "Only those answered with an error");
    filter(options, "--faulted", "", "faulted", "Only those that a fault hit");
  }

 private:
  // The widths are fixed, since more rows may follow.
  static constexpr std::string_view layout = "{:>11}  {:<6}  {:<24}  {:<26}  {:>12}  {}";

  [[nodiscard]] std::string heading() const override {
    return fmt::format(layout, "TIME", "BROKER", "CLIENT", "API", "TOOK", "OUTCOME\n");
  }

  [[nodiscard]] std::string line(const Json& request) const override {
    std::vector<std::string> outcome;
    if (!request.at("error").is_null()) outcome.push_back(cell(request.at("error")));
    if (request.at("answered") == false) outcome.emplace_back("no answer");
    if (outcome.empty()) outcome.emplace_back("ok");
    if (!request.at("fault").is_null()) {
      outcome.push_back(fmt::format("fault {}: {}", cell(request.at("fault")), cell(request.at("fault_kind"))));
    }
    const auto client = cell(request.at("client_id"));
    return fmt::format(layout, fmt::format("{:.3f}s", request.at("time_s").get<double>()), cell(request.at("broker")),
                       client.empty() ? "-" : client, cell(request.at("api")) + " v" + cell(request.at("version")),
                       time_text(request.at("took_ms")), join(outcome, ", "));
  }
};

// Asks about one partition.
class PartitionCommand : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("partition", "TOPIC-N", partition_, "Such as orders-0").required = true;
  }

  Task<ExitStatus> run(CommandContext& context) final {
    Query query;
    query.set("partition", parse_partition_name(partition_).text());
    const auto path = target(query);
    const auto answer = co_await call_control(context, "GET", path);
    context.output.write(json ? json_text(answer) + "\n" : text(answer));
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] virtual std::string target(Query& query) const = 0;
  [[nodiscard]] virtual std::string text(const Json& answer) const = 0;

  std::string partition_;
};

class Explain final : public PartitionCommand {
  [[nodiscard]] std::string target(Query& query) const override { return query.target("/v1/explain"); }

  [[nodiscard]] std::string text(const Json& answer) const override {
    auto text = fmt::format("{}\nReplicas {}; ISR {}\n", cell(answer.at("summary")), cell(answer.at("replicas")),
                            cell(answer.at("isr")));
    if (const auto& election = answer.at("election"); !election.is_null()) {
      text += "\n" + reasons(election) + "\n" +
              times(election.at("times_ms"), answer.at("leader") != raw(no_node) && !answer.contains("distributed"));
    }
    if (!answer.at("advice").empty()) text += "\n";
    for (const auto& advice : answer.at("advice")) text += cell(advice) + "\n";
    return text;
  }

  static std::string reasons(const Json& election) {
    Rows rows{{"Election", fmt::format("at {:.3f}s, by the controller on {}", election.at("time_s").get<double>(),
                                       cell(election.at("controller_node")))}};
    if (election.at("old_leader") != raw(no_node))
      rows.push_back({"Old leader", broker_name(election.at("old_leader"))});
    if (!election.at("fault").is_null()) rows.push_back({"Fault", cell(election.at("fault"))});
    rows.push_back({"Trigger", cell(election.at("trigger_text"))});
    rows.push_back({"Strategy", fmt::format("{}{}: {}", cell(election.at("strategy")),
                                            election.at("unclean") == true ? ", unclean" : "",
                                            cell(election.at("strategy_text")))});
    for (const auto& other : election.at("passed_over")) {
      rows.push_back({"Passed over", broker_name(other.at("broker")) + " " + cell(other.at("text"))});
    }
    return table(rows);
  }

  static std::string times(const Json& times, bool awaits_leader) {
    Rows rows;
    const auto add = [&](const char* phase, const char* meaning) {
      rows.push_back({phase, fmt::format("{:>12}", time_text(times.at(lower_case(phase)))), meaning});
    };
    if (!times.at("noticing").is_null()) add("Noticing", "from the fault until the controller knew");
    add("Queueing", "until the controller got to it");
    add("Deciding", "with every other partition of the same decision");
    add("Storing", "until the decision was durable");
    if (!times.at("telling").is_null()) {
      add("Telling", "until the new leader took over");
    } else if (awaits_leader) {
      rows.push_back({"Telling", fmt::format("{:>12}", "unfinished"), "the new leader has not taken over"});
    }
    add("Total", "");
    return table(rows);
  }
};

class Log final : public PartitionCommand {
 public:
  void describe(Options& options) override {
    PartitionCommand::describe(options);
    options.number("--from", from_, 0, INT64_MAX, "The first offset (default: near where the logs diverge, or end)");
    options.number("--limit", limit_, 0, log_limit_max,
                   fmt::format("How many offsets to show (default: {})", default_log_limit));
  }

 private:
  static constexpr std::size_t record_width_max = 32;
  static constexpr std::size_t shown_epochs_max = 4;

  [[nodiscard]] std::string target(Query& query) const override {
    if (from_) query.set("from", std::to_string(*from_));
    query.set("limit", std::to_string(limit_));
    return query.target("/v1/log");
  }

  [[nodiscard]] std::string text(const Json& answer) const override {
    Rows rows{{cell(answer.at("topic")) + "-" + cell(answer.at("partition"))},
              {"Role"},
              {"Epoch@start"},
              {"Start"},
              {"High watermark"},
              {"End"}};
    const auto& logs = answer.at("logs");
    std::map<Offset, std::vector<std::string>> records;
    std::string notes;
    for (std::size_t column = 0; column < logs.size(); ++column) {
      const auto& log = logs.at(column);
      const auto name = broker_name(log.at("broker"));
      rows[0].push_back(name);
      if (log.at("answered") == false) {
        for (std::size_t row = 1; row < rows.size(); ++row) rows[row].emplace_back("unknown");
        continue;
      }
      rows[1].push_back(role(answer, log));
      rows[2].push_back(epochs(log.at("epochs")));
      rows[3].push_back(cell(log.at("log_start")));
      rows[4].push_back(cell(log.at("high_watermark")));
      rows[5].push_back(cell(log.at("log_end")));
      for (const auto& record : log.at("records")) {
        auto& row = records[record.at("offset").get<Offset>()];
        row.resize(logs.size() + 1);
        row.front() = cell(record.at("offset"));
        row[column + 1] = record_text(log, record);
      }
      if (log.at("unreadable") == true) notes += fmt::format("{} could not read all of these records.\n", name);
      if (log.at("diverges_at").is_null()) continue;
      notes += fmt::format("{} diverges from {} at offset {}, and loses the records marked ! if it follows that log.\n",
                           name, broker_name(answer.at("reference")), cell(log.at("diverges_at")));
    }
    if (!records.empty()) rows.emplace_back();
    for (auto& [offset, row] : records) rows.push_back(std::move(row));
    return table(rows) + (notes.empty() ? "" : "\n" + notes);
  }

  static std::string role(const Json& answer, const Json& log) {
    const auto& isr = answer.at("isr");
    if (log.at("leads") == true) {
      return fmt::format("{}leader, epoch {}", log.at("broker") == answer.at("leader") ? "" : "deposed ",
                         cell(log.at("leader_epoch")));
    }
    return std::count(isr.begin(), isr.end(), log.at("broker")) > 0 ? "follower" : "follower, out of sync";
  }

  static std::string epochs(const Json& epochs) {
    std::vector<std::string> spans;
    if (epochs.size() > shown_epochs_max) spans.emplace_back("...");
    for (auto index = epochs.size() - std::min(epochs.size(), shown_epochs_max); index < epochs.size(); ++index) {
      spans.push_back(cell(epochs.at(index).at("epoch")) + "@" + cell(epochs.at(index).at("start")));
    }
    return spans.empty() ? "none" : join(spans, " ");
  }

  static std::string record_text(const Json& log, const Json& record) {
    std::string content = record.at("value").is_null() ? "null" : text_of(record.at("value"));
    if (!record.at("key").is_null()) content = text_of(record.at("key")) + "=" + content;
    if (record.contains("marker")) content = "(" + text_of(record.at("marker")) + ")";
    // Records are often not text at all, and only ASCII keeps the columns straight.
    std::ranges::replace_if(content, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '.');
    if (content.size() > record_width_max) content = content.substr(0, record_width_max - 3) + "...";
    const auto& offset = record.at("offset");
    const bool diverges = !log.at("diverges_at").is_null() && offset >= log.at("diverges_at");
    const auto* mark = offset >= log.at("high_watermark") ? "?" : "";
    return fmt::format("{}e{} {}", diverges ? "!" : mark, cell(record.at("epoch")), content);
  }

  std::optional<Offset> from_;
  std::int64_t limit_ = default_log_limit;
};

}  // namespace

CommandEntry events_command() {
  return {
      "events", "Show what happened, in order",
      "Kinds:\n"
      "  node  fault  heal  session  controller  topic  election  isr  reassignment  truncation  group  znode  disk\n\n"
      "Examples:\n"
      "  understudy events --follow\n"
      "  understudy events --partition orders-0\n"
      "  understudy events --kind fault,controller --json",
      make_command<Events>};
}

CommandEntry requests_command() {
  return {"requests", "Show what clients sent, how it was answered, and any fault that hit it",
          "Examples:\n"
          "  understudy requests --follow --api Produce\n"
          "  understudy requests --errors --client-id billing",
          make_command<Requests>};
}

CommandEntry explain_command() {
  return {"explain", "Say why a replica leads, why the others do not, and where the failover's time went",
          "Examples:\n"
          "  understudy explain orders-0",
          make_command<Explain>};
}

CommandEntry log_command() {
  return {"log", "Show a partition's replicas side by side, and where they diverge",
          "Each record is shown with its leader epoch, as e2. A ? marks one that the replica does not know to be\n"
          "committed, and a ! one that is not in the leader's log.\n\n"
          "Examples:\n"
          "  understudy log orders-0\n"
          "  understudy log orders-0 --from 100 --limit 50",
          make_command<Log>};
}

}  // namespace understudy
