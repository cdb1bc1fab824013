#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/control/query.hpp"

namespace understudy {
namespace {

std::string node_state_text(const Json& node) {
  return cell(node.at("state")) + (node.at("isolated") == true ? ", isolated" : "") +
         (node.at("paused") == true ? ", paused" : "");
}

std::string partition_name(const Json& row) { return cell(row.at("topic")) + "-" + cell(row.at("partition")); }
std::string leader_text(const Json& leader) { return leader == raw(no_node) ? "none" : cell(leader); }

// In one broker's view, the offsets are those of its own replica.
std::string partitions_text(const Json& partitions, bool is_view = false) {
  if (partitions.empty()) return "No partitions.\n";
  std::vector<std::vector<std::string>> rows{
      {"PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "START", "HIGH WATERMARK", "END", ""}};
  for (const auto& row : partitions) {
    rows.push_back({partition_name(row), leader_text(row.at("leader"))});
    for (const auto* key : {"leader_epoch", "replicas", "isr", "log_start", "high_watermark", "log_end"}) {
      rows.back().push_back(is_view && row.at(key).is_null() ? "-" : cell(row.at(key)));
    }
    std::vector<std::string> notes;
    if (row.contains("adding_replicas")) {
      notes.push_back(fmt::format("reassigning: adding {}, removing {}", cell(row.at("adding_replicas")),
                                  cell(row.at("removing_replicas"))));
    }
    if (row.contains("offline_replicas"))
      notes.push_back("failed log directory on " + cell(row.at("offline_replicas")));
    if (row.contains("eligible")) notes.push_back("eligible to lead: " + cell(row.at("eligible")));
    if (row.contains("deposed_leaders")) notes.push_back(cell(row.at("deposed_leaders")) + " still acts as leader");
    if (is_view && !row.at("actual_leader").is_null() && row.at("actual_leader") != row.at("leader")) {
      notes.push_back((row.at("role") == "leader" ? "split brain: the leader is " : "stale: the leader is ") +
                      leader_text(row.at("actual_leader")));
    }
    rows.back().push_back(join(notes, "; "));
  }
  return table(rows);
}

std::string mailboxes_text(const Json& mailboxes) {
  std::vector<std::vector<std::string>> rows{{"MAILBOX", "DEPTH", "DEEPEST", "TAKEN", "MEAN WAIT", "LONGEST WAIT"}};
  for (const auto* name : {"control", "data"}) {
    const auto& mailbox = mailboxes.at(name);
    rows.push_back({name, cell(mailbox.at("depth")), cell(mailbox.at("greatest_depth")), cell(mailbox.at("taken")),
                    time_text(mailbox.at("mean_wait_ms")), time_text(mailbox.at("longest_wait_ms"))});
  }
  return table(rows);
}

std::string view_text(const Json& view) {
  const auto& controller = view.at("controller");
  const auto& actual = view.at("actual_controller");
  auto belief = controller.is_null()
                    ? "none"
                    : fmt::format("{}, epoch {}", cell(view.at("controller_node")), cell(view.at("controller_epoch")));
  if (actual != controller) {
    belief += actual.is_null()
                  ? "  (no controller answers)"
                  : fmt::format("  ({}: the controller is {})", controller == view.at("as") ? "split brain" : "stale",
                                cell(view.at("actual_controller_node")));
  }
  return table({{"As seen by", "broker:" + cell(view.at("as"))},
                {"Controller", belief},
                {"Live brokers", cell(view.at("live_brokers"))}}) +
         "\n" + partitions_text(view.at("partitions"), true);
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

class Status final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--topic", "NAME", topics_, "Only this topic's partitions; may be repeated");
    options.flag("--offline", offline_, "Only partitions with no leader");
    options.flag("--under-replicated", under_replicated_, "Only partitions whose ISR lacks a replica");
    options.flag("--reassigning", reassigning_, "Only partitions that are being reassigned");
    options.value("--as", "broker:ID", viewer_, "Show what this broker believes, which may be out of date");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    Query query;
    if (viewer_) query.set("node", *viewer_);
    const auto target = query.target(viewer_ ? "/v1/view" : "/v1/cluster");
    auto cluster = co_await call_control(context, "GET", target);
    auto& partitions = cluster.at("partitions").get_ref<Json::array_t&>();
    for (const auto& topic : topics_) {
      const auto is_of_topic = [&](const Json& partition) { return partition.at("topic") == topic; };
      if (!cluster.at("controller").is_null() && std::ranges::none_of(partitions, is_of_topic)) {
        throw std::runtime_error("there is no topic " + quote(topic));
      }
    }
    std::erase_if(partitions, [this](const Json& partition) { return !passes_filters(partition); });
    // Fifty rows for each internal topic would bury the user's own.
    const bool is_filtered = !topics_.empty() || offline_ || under_replicated_ || reassigning_;
    if (!json && !is_filtered) {
      std::erase_if(partitions, [](const Json& partition) { return is_internal_topic(cell(partition.at("topic"))); });
    }
    context.output.write(json ? json_text(cluster) + "\n" : (viewer_ ? view_text : status_text)(cluster));
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] bool passes_filters(const Json& partition) const {
    return (topics_.empty() || std::ranges::count(topics_, cell(partition.at("topic"))) > 0) &&
           (!reassigning_ || partition.contains("adding_replicas")) &&
           (!offline_ || partition.at("leader") == raw(no_node)) &&
           (!under_replicated_ || partition.at("isr").size() < partition.at("replicas").size());
  }

  std::vector<std::string> topics_;
  std::optional<std::string> viewer_;
  bool reassigning_ = false;
  bool offline_ = false;
  bool under_replicated_ = false;
};

}  // namespace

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
  if (cluster.contains("zookeeper")) {
    rows.push_back({"zookeeper", node_state_text(cluster.at("zookeeper"))});
    note_failure("zookeeper", cluster.at("zookeeper"));
  }
  for (const auto& voter : cluster.value("voters", Json::array())) {
    const auto name = cell(voter.at("node"));
    auto row = std::ranges::find(rows, name, [](const auto& cells) { return cells.front(); });
    if (row == rows.end()) {
      row = rows.insert(row, {name, node_state_text(voter), "-", "-", ""});
      note_failure(name, voter);
    }
    if (voter.at("role").is_null()) continue;
    row->back() =
        fmt::format("{}, epoch {}, log end {}", voter.at("id") == controller ? "controller" : cell(voter.at("role")),
                    cell(voter.at("epoch")), cell(voter.at("log_end")));
  }
  for (const auto& fault : cluster.at("faults")) notes += fault_text(fault) + "\n";
  return fmt::format("{}\n{}{}", table(rows), notes.empty() ? "" : notes + "\n",
                     controller.is_null() ? "No controller is active, so the partitions are unknown.\n"
                                          : mailboxes_text(cluster.at("mailboxes")) + "\n" +
                                                partitions_text(cluster.at("partitions")) + groups_text(cluster));
}

CommandEntry status_command() {
  return {"status", "Show the brokers, the controller, and each partition's leader, ISR and offsets",
          "Examples:\n"
          "  understudy status --topic orders\n"
          "  understudy status --as broker:2\n"
          "  understudy status --offline --json",
          make_command<Status>};
}

}  // namespace understudy
