#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/control_call.hpp"

namespace understudy {
namespace {

std::string node_state_text(const Json& node) {
  return cell(node.at("state")) + (node.at("isolated") == true ? ", isolated" : "") +
         (node.at("paused") == true ? ", paused" : "");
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

class Status final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--topic", "NAME", topics_, "Only this topic's partitions; may be repeated");
    options.flag("--offline", offline_, "Only partitions with no leader");
    options.flag("--under-replicated", under_replicated_, "Only partitions whose ISR lacks a replica");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    auto cluster = co_await call_control(context, "GET", "/v1/cluster");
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
  rows.push_back({"zookeeper", node_state_text(cluster.at("zookeeper"))});
  note_failure("zookeeper", cluster.at("zookeeper"));
  for (const auto& fault : cluster.at("faults")) notes += fault_text(fault) + "\n";
  return fmt::format("{}\n{}{}", table(rows), notes.empty() ? "" : notes + "\n",
                     controller.is_null() ? "No controller is active, so the partitions are unknown.\n"
                                          : partitions_text(cluster.at("partitions")) + groups_text(cluster));
}

CommandEntry status_command() {
  return {"status", "Show the brokers, the controller, and each partition's leader, ISR and offsets",
          "Examples:\n"
          "  understudy status --topic orders\n"
          "  understudy status --offline --json",
          make_command<Status>};
}

}  // namespace understudy
